import json

import pytest

from my_agent.store.redaction import MARKER, Redactor, redact_data, secrets_in

SECRET = "q1w2e3r4t5y6u7i8o9p0"


@pytest.mark.parametrize(
    "form",
    [
        "sk-{}",
        "line\nsk-{}",
        "ghp_{}",
        "Authorization: Bearer {}",
        'headers = {{"Authorization": "Basic {}"}}',
        "curl -H 'x-api-key: {}'",
        "postgres://me:{}@db/x",
        "redis://:{}@cache",
        "https://host/path?access_token={}&x=1",
        "export DB_PASSWORD={}",
        'AWS_SECRET_ACCESS_KEY="{}"',
        '{{"password": "{}"}}',
        "-----BEGIN RSA PRIVATE KEY-----\n{0}\n{0}\n-----END RSA PRIVATE KEY-----",
        "------BEGIN PRIVATE KEY-----\n-{0}\n-{0}\n------END PRIVATE KEY-----",
    ],
)
def test_a_credential_goes_from_text_and_from_arguments_which_stay_json(form):
    text = form.format(SECRET)
    assert SECRET not in Redactor()(text) and MARKER in Redactor()(text)
    assert SECRET not in json.loads(Redactor()(json.dumps({"content": text})))["content"]


@pytest.mark.parametrize(
    "text",
    [
        "password = read_password()",
        "API_KEY=$OTHER_KEY",
        'API_KEY=os.environ["API_KEY"]',
        "git@host:me/task-runner-2024-edition.git",
        "http://localhost:8080/users/@me",
        '{"token": "identifier"}',
        "the bearer of bad news",
    ],
)
def test_ordinary_text_stays(text):
    assert Redactor()(text) == text


def test_values_of_variables_named_like_secrets_go_wherever_they_appear():
    variables = {"MY_TOKEN": "plainwords", "SSH_KEY": "/home/me/key", "EDITOR": "emacsclient", "A_KEY": "1"}
    assert Redactor(secrets_in(variables))(" ".join(variables.values())) == f"{MARKER} /home/me/key emacsclient 1"


def test_a_key_that_shares_a_part_with_a_known_one_is_hidden_whole():
    assert Redactor(["sk-known0123456789abcdef"])("use sk-other0123456789abcdefXYZ now") == f"use {MARKER} now"


def test_a_secret_in_the_name_of_a_failed_test_is_taken_out():
    stored = redact_data({"messages": {f"TestKey/{SECRET}": "no"}}, Redactor([SECRET, "messages"]))
    assert stored == {"messages": {f"TestKey/{MARKER}": "no"}}
