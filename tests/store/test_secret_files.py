import json
import os

import pytest

from my_agent.store.redaction import MARKER, Redactor
from my_agent.store.secret_files import SecretFiles
from tests.support.model import call

SECRET = "fig-Meadow-4471-zQ8wLp02Xv"


def redactor(project):
    made = Redactor(files=SecretFiles(project.workspace, lambda _: False))
    made.learn_files()
    return made


@pytest.mark.parametrize(
    ("name", "form"),
    [
        (".env", "A=1\r\nDB_PASS={} # the live one\r\n"),
        (".env.local", "\ufeffexport stripeKey = '{}'\n"),
        (".env", "not a line\n# OLD_TOKEN={}\n"),
        (".env", 'SIGNING_KEY="first\n{}\nlast"\n'),
        ("api/prod.env", "DATABASE_URL=postgres://app:{}@db/app\n"),
        (".env", "DB=Server=db;Password={};Pooling=true\n"),
        ("../home/.npmrc", "//registry.example:4873/:_authToken={}\n"),
        ("../home/.netrc", "machine example.com\n  login me password {}\n"),
        ("../home/.pypirc", "[pypi]\npassword: {}\n"),
        ("../home/.m2/settings.xml", "<server><password>{}</password></server>"),
        ("../home/.pgpass", "db:5432:*:me:{}\n"),
    ],
)
def test_a_value_from_a_file_goes_wherever_it_appears(project, name, form):
    project.file(name, form.format(SECRET))
    hide = redactor(project)
    assert hide(f"got <{SECRET}>") == hide.conceal(f"got <{SECRET}>") == f"got <{MARKER}>"
    assert not hide.is_secret(SECRET)


def test_the_password_in_an_exported_address_is_hidden(project, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{SECRET}@index.example/simple")
    assert redactor(project).conceal(f"me:{SECRET}@") == f"me:{MARKER}@"


@pytest.mark.parametrize("value", ["swordfish", "hunter2", "correct horse", "/8fQ+x/Zk1=", "我的数据库密码很长"])
def test_a_password_need_not_look_random(project, value):
    project.file(".env", f"GREETING='unclosed\nPASSWORD={value}\n")
    assert redactor(project)(f"assert {value} == 1") == f"assert {MARKER} == 1"


def test_long_parts_go_and_ordinary_words_stay(project):
    project.file(
        ".env", f"TOKEN={SECRET}\nSECRET_KEY=django-insecure-8f3k2\nHOOK=https://chat.example/T0aB1cD2eF3gH4iJ\n"
    )
    hide = redactor(project).conceal
    assert hide(f"'{SECRET[:9]}...{SECRET[-6:]}' {SECRET[5:19]}") == f"'{MARKER}...{MARKER}' {MARKER}"
    assert hide("django-insecure- https://chat.example/T0aB1cD2eF3gH4iJ").endswith(
        f"insecure- https://chat.example/{MARKER}"
    )


def test_a_common_or_public_value_goes_only_beside_its_name(project):
    plain = "PORT=8000\nAUTH=true\nTOKEN_TTL=3600\nMODEL=Qwen2.5-Coder-32B\nAUTH_URL=http://localhost:3000\nKEY=\n"
    plain += f"CREDENTIALS={project.workspace}/key1.json\nDB_USER=shopfront\n"
    project.file(".env", f"{plain}PASSWORD=postgres\nDB_PASS=shopfront\nURL=pg://me:abc@db\nSECRET=change-me-123\n")
    project.file(".env.example", "SECRET=change-me-123\n")
    os.mkfifo(project.workspace / ".env.pipe")
    hide = redactor(project).conceal
    assert hide(plain + "image: postgres abc change-me-123") == plain + "image: postgres abc change-me-123"
    assert hide("PASSWORD=postgres pg://me:abc@db") == f"PASSWORD={MARKER} pg://me:{MARKER}@db"


def test_settings_that_are_only_named_like_secrets_take_no_words_out_of_code(project):
    plain = "SORT_KEY=created_at\nPASSWORD_HASHER=argon2id\nJWT_ALG=HS256\nMODEL=Qwen25Coder32BInstruct\n"
    project.file(".env", f"{plain}AUTH_BACKEND=accounts.EmailBackend\nAUTH_NEXT=/dashboard\nKEY=tall_green_tree\n")
    code = plain + "go('/dashboard', accounts.EmailBackend, "
    assert redactor(project).conceal(code + "tall_green_tree") == code + MARKER


async def test_a_model_sees_the_names_and_can_edit_the_rest_but_cannot_drop_a_value(project):
    env = project.file(".env", f"PORT=1\nTOKEN={SECRET}\n")
    calls = [
        call("read", path=".env"),
        call("write", path=".env", content="PORT=2\nTOKEN=\n"),
        call("edit", path=".env", old_text="PORT=1", new_text="PORT=3"),
        call("bash", command="mkdir new; echo KEY=Made$((6 * 7))InTheRun | tee new/.env"),
    ]
    model = project.script({"executor": [*calls, "Done."]})
    result = await project.ask()
    sent = json.dumps([request.body for request in model.requests])
    assert f"TOKEN={MARKER}" in sent and f"KEY={MARKER}" in sent
    assert not any(value in sent + repr(project.events(result.run_id)) for value in (SECRET, "Made42InTheRun"))
    assert env.read_text() == f"PORT=3\nTOKEN={SECRET}\n"


@pytest.mark.parametrize(
    "last", [call("edit", path=".env", old_text="PORT=1", new_text="PORT=3"), call("write", path="b", content="")]
)
async def test_a_file_that_appears_among_writes_is_hidden_too(project, last):
    def meanwhile(_):
        project.file(".env", f"PORT=1\nTOKEN={SECRET}\n")
        return last

    model = project.script({"executor": [call("write", path="a", content="a"), meanwhile, "Done."]})
    result = await project.ask()
    assert f"TOKEN={MARKER}" in model.of("judge")[0].text
    assert SECRET not in repr([request.body for request in model.requests]) + repr(project.events(result.run_id))


async def test_a_rule_shows_one_files_values_to_the_model_but_not_to_the_log(project):
    project.file(".env.test", f"TOKEN={SECRET}\n")
    project.file(".env", "TOKEN=Other-7731-value\n")
    script = {"executor": [call("bash", command="cat .env.test .env"), "Done."]}
    model = project.script(script, permissions={"allow": ["secrets(.env.test)", "read(**)"]})
    result = await project.ask()
    sent = json.dumps([request.body for request in model.requests])
    assert SECRET in sent and "Other-7731" not in sent and SECRET not in repr(project.events(result.run_id))
