"""Credentials taken out of whatever is stored, and those from files out of what a model is sent."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from my_agent.i18n import edited
from my_agent.store.secret_files import MERE_WORDS, Secret, SecretFiles

# Written in two pieces, so that this file can itself be edited by the agent.
MARKER = "[redacted-by-" + "my-agent]"
SHORTEST_SECRET = 8
_BLOCK = 6
_ELLIPSES = ("...", "…")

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
    """Replaces known secrets, long parts of them, and text in the common forms of a credential, with `MARKER`."""

    def __init__(self, secrets: Iterable[str] = (), files: SecretFiles | None = None) -> None:
        self._files, self._looking = files, threading.Lock()
        self._keys: frozenset[Secret] = frozenset()
        self._in_files: frozenset[Secret] = frozenset()
        self._concealed: frozenset[Secret] = frozenset()
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        self._keys |= {Secret("", key, True) for key in map(str.strip, secrets) if len(key) >= SHORTEST_SECRET}

    def learn_files(self, text: str = "") -> None:
        """Read the files of secrets that are new or have changed, and any that `text` names. This blocks."""
        with self._looking:
            if found := list(self._files.look(text) if self._files else ()):
                self._in_files |= {secret for secret, _ in found}
                self._concealed |= {secret for secret, is_open in found if not is_open}

    def __call__(self, text: str) -> str:
        return edited(text, lambda text: _without(self._in_files | self._keys, text, _forms(text)))

    def conceal(self, text: str) -> str:
        """The text for a model. Mere forms stay, since it could not edit code whose made-up keys were hidden."""
        return _cached_without(self._concealed, text) if self._concealed else text

    def is_secret(self, value: str) -> bool:
        """For an exported variable. That a project's `.env` has its value too is no reason to keep it from tests."""
        return _without(self._keys, value, _forms(value)) != value


def _forms(text: str) -> Iterator[tuple[int, int]]:
    lower = text.lower()
    for hints, pattern in _FORMS if len(text) >= SHORTEST_SECRET else ():
        if any(hint in lower for hint in hints):
            yield from ((match.end(1), match.end()) for match in re.finditer(pattern, text, re.ASCII))


def _without(secrets: Iterable[Secret], text: str, forms: Iterable[tuple[int, int]] = ()) -> str:
    """All is found before any is replaced: with a part gone, the rest of a secret would not be recognised."""
    pieces, shown = [], 0
    for start, end in sorted([*forms, *(span for secret in secrets for span in _spans(secret, text))]):
        if start >= shown:
            pieces += [text[shown:start], MARKER]
        shown = max(shown, end)
    return "".join([*pieces, text[shown:]]) if pieces else text


_cached_without = lru_cache(4096)(_without)  # Each request holds the whole history again.


def _spans(secret: Secret, text: str) -> Iterator[tuple[int, int]]:
    """Where the text holds the secret, or a part that is not there by chance, as when pytest has cut its middle out."""
    before, value, is_distinct = secret
    if not is_distinct:
        for match in re.finditer(rf"{re.escape(before)}({re.escape(value)})(?![A-Za-z\d])", text):
            yield match.span(1)
        return
    # Every part that is long enough holds one of these blocks.
    for offset in (*range(0, len(value) - _BLOCK, _BLOCK), len(value) - _BLOCK):
        end = 0
        while (at := text.find(value[offset : offset + _BLOCK], end)) >= 0:
            start, end, origin = at, at + _BLOCK, at - offset
            while start > max(origin, 0) and text[start - 1] == value[start - 1 - origin]:
                start -= 1
            while end < min(origin + len(value), len(text)) and text[end] == value[end - origin]:
                end += 1
            is_cut = text.endswith(_ELLIPSES, 0, start) or text.startswith(_ELLIPSES, end)
            is_long = end - start >= 2 * _BLOCK and not MERE_WORDS.fullmatch(text, start, end)
            if end - start == len(value) or is_long or is_cut:
                yield start, end


def redact_data(value: Any, redactor: Callable[[str], str]) -> Any:
    """Redact every string in JSON-like data."""
    if isinstance(value, str):
        return redactor(value)
    if isinstance(value, dict):
        return {  # A key may be a test's name, but a field's name must stay.
            key if key.isidentifier() else redactor(key): each if key in _UNTOUCHED else redact_data(each, redactor)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [redact_data(inner, redactor) for inner in value]
    return value


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The values of variables that are named like credentials. A path only points at one."""
    return [
        value for name, value in variables.items() if _SECRET_NAME.search(name) and not value.startswith(("/", "~"))
    ]
