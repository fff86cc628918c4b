"""Credentials taken out of whatever is stored."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from my_agent.i18n import edited

# Written in two pieces, so that this file can itself be edited by the agent.
MARKER = "[redacted-by-" + "my-agent]"
SHORTEST_SECRET = 8

_SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$", re.IGNORECASE)
_VALUE = r"""[^\s"'\\]"""
_QUOTE = r"""\\*["']"""
# Each row is (texts of which one must occur, in lower case; pattern whose group is kept). Most text needs no pattern.
_FORMS = (
    (("sk-",), r"((?<![\w-])|(?<=\\n))sk-(?=[\w-]{0,40}\d)[\w-]{16,}"),
    (("ghp_", "gho_", "ghs_", "ghu_", "github_pat_"), r"()(?:gh[posu]_|github_pat_)\w{20,}"),
    (("akia", "aiza", "xox", "glpat-"), r"()(?:AKIA[A-Z0-9]{16}|AIza[\w-]{35}|(?:xox[abp]|glpat)-[\w-]{16,})"),
    (("eyj",), r"(?<![\w-])()eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    (
        ("authorization",),
        rf"(?i)(authorization(?:{_QUOTE})?: *(?:{_QUOTE})?(?:basic|token|bearer) +)[\w.~+/=-]{{4,}}",
    ),
    (("bearer ",), r"(?i)(bearer )(?=[\w.~+/-]{0,40}\d)[\w.~+/-]{12,}=*"),
    (("api-key",), r"(?i)(api-key: *)[\w.-]{8,}"),
    (("://",), r"""(://[^\s:/@"'\\]{0,100}:)(?![$%{])[^\s/"'\\]{1,200}(?=@[\w\[])"""),
    (
        ("key=", "token=", "password=", "secret="),
        r"(?i)([?&](?:api_?key|access_token|token|password|secret)=)[\w.%-]{8,}",
    ),
    (
        ("key=", "token=", "secret=", "password=", "passwd="),
        rf"((?:API_?KEY|_KEY|TOKEN|SECRET|PASSWORD|PASSWD)=(?:{_QUOTE})?)(?![$%{{\[<])(?!{_VALUE}{{0,80}}[(\[]){_VALUE}{{4,}}",
    ),
    (
        ("password", "secret", "api_key", "apikey", "token"),
        rf"(?i)((?:password|secret|api_?key|token)(?:{_QUOTE})? *[:=] *{_QUOTE})"
        rf"(?![$%{{\[<])(?={_VALUE}{{0,40}}\d){_VALUE}{{8,}}(?={_QUOTE})",
    ),
    (("private key-----",), r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:[\w+/=\s]|\\[nr]|(?<=[\nn])-(?!-)){32,}"),
)
# Encoded bytes, and the names that a run is found and resumed by. A match by chance, as when a database's
# password is `postgres`, would ruin them.
_UNTOUCHED = frozenset({"base64", "opaque", "workspace", "protect", "user", "session_id"})


class Redactor:
    """Replaces known secrets, and text in the common forms of a credential, with `MARKER`."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        known = {secret.strip() for secret in (*self._secrets, *secrets)}
        self._secrets = sorted((secret for secret in known if len(secret) >= SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        return edited(text, self._redact)

    def _redact(self, text: str) -> str:
        if len(text) < SHORTEST_SECRET:
            return text
        for secret in self._secrets:
            text = text.replace(secret, MARKER)
        lower = text.lower()
        for hints, pattern in _FORMS:
            if any(hint in lower for hint in hints):
                text = re.sub(pattern, lambda match: match[1] + MARKER, text, flags=re.ASCII)
        return text


def redact_data(value: Any, redactor: Callable[[str], str]) -> Any:
    """Redact every string in JSON-like data."""
    if isinstance(value, str):
        return redactor(value)
    if isinstance(value, dict):
        return {key: inner if key in _UNTOUCHED else redact_data(inner, redactor) for key, inner in value.items()}
    if isinstance(value, list):
        return [redact_data(inner, redactor) for inner in value]
    return value


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The values of variables that are named like credentials. A path only points at one."""
    return [
        value for name, value in variables.items() if _SECRET_NAME.search(name) and not value.startswith(("/", "~"))
    ]
