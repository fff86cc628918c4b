"""The secret values in `.env` files and package managers' logins, which other programs have to be able to read."""

import os
import re
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import webencodings

from my_agent.models.errors import UsageError
from my_agent.snapshots.entries import identity_of
from my_agent.workspace.skipped_folders import GENERATED
from my_agent.workspace.text import read_bytes
from my_agent.workspace.walk import project_top

MAX_FOLDERS = 1000
_MAX_BYTES = 1_000_000
_LOGINS = (
    *(".npmrc", ".yarnrc.yml", ".netrc", ".pypirc", ".pgpass", ".git-credentials", ".cargo/credentials.toml"),
    *(".config/pip/pip.conf", ".pip/pip.conf", ".m2/settings.xml", ".gradle/gradle.properties"),
)
_FILE = re.compile(rf"\.env([._-].+)?|.+\.env|\.envrc|\.flaskenv|\.dev\.vars|{'|'.join(map(re.escape, _LOGINS))}")
_EXAMPLE = re.compile(r"example|sample|template|\.dist$")
# Each finds a `name` and a `value`. One that is commented out is often still valid.
_ASSIGNMENT = re.compile(
    r"""^[ \t#;]*(?:export +)?(?://\S*:)?(?P<name>[\w.-]+)[ \t]*(?:=|: )[ \t]*"""
    r"""(?P<quote>["'`])?(?P<value>(?(quote)(?:\\.|(?!(?P=quote))[^\\])*(?=(?P=quote))|[^\n]*?(?=[ \t]+#|[ \t]*$)))""",
    re.MULTILINE | re.DOTALL,
)
_SYNTAX = {
    ".netrc": re.compile(r"""\b(?P<name>password)\s+"?(?P<value>(?<=")[^"]*|\S+)"""),
    ".pgpass": re.compile(r"^(?P<name>)(?:(?:\\.|[^:\n\\])*:){4}(?P<value>.+)", re.MULTILINE),
    "settings.xml": re.compile(r"<(?P<name>password|passphrase)>(?P<value>[^<]*)"),
    ".git-credentials": re.compile(r"^(?P<name>)(?P<value>.+)", re.MULTILINE),
}
_SECRET_NAME = re.compile(
    r"^$|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(KEY|TOKEN|SALT|PEPPER|PWD|COOKIE)S?(?![A-Z])"
    r"|(?<![A-Z])(PASS|PW|PAT|PIN|AUTH|JWT|AK|SK)(?![A-Z])",
    re.IGNORECASE,
)
_ABOUT_ONE = re.compile(
    r"(?i)PUBLIC|PUBLISHABLE|MAX_|_(FILE|PATH|DIR|NAME|USER|HOST|PORT|DOMAIN|TYPE|MODE|HEADER|PREFIX|ALGORITHM|TTL"
    r"|PROVIDER|ISSUER|AUDIENCE|LENGTH|LIMIT|EXPIR\w*|LIFETIME|TIMEOUT|SECONDS|MINUTES|DAYS|ALG|HASHER)$"
    r"|(?<![A-Z])(MODEL|(CACHE|SORT|PRIMARY|PARTITION|ROUTING)_KEY)$"
)
_IS_ONE = re.compile(r"(?i)(^|SECRET|PASS|PASSWORD|PASSWD|PHRASE|PWD?|KEY|TOKEN)$")
# Such as `django-insecure-`, or the first line of a private key.
MERE_WORDS = re.compile(r"(?:[A-Z]?[a-z]{1,14}(?![a-z])|[-_ .:/]){,12}+|[A-Z\s-]+")
_NO_SECRET = re.compile(r"(?i)true|false|yes|no|on|off|null|none|\d{0,3}|\$\{\w+\}|\$\(.*\)|(?-i:\$[A-Z_]+)|[~.]+/.*")
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_INNER_PASSWORD = re.compile(r"(?i)(://[^\s:/@]*:)([^\s/]+)(?=@)|((?:password|pwd|secret|token|key)=)([^\s&;]+)")
# Hidden everywhere, these would take ordinary words out of the code that a model reads.
_COMMON = re.compile(
    r"(?i).{,5}|[a-z]{,7}|\d{,7}|(?:postgres(?:ql)?|mysql|mariadb|mongo|redis|minio|rabbitmq|root|admin|guest|user"
    r"|pass(?:word)?|secret|key|token|api|change|me|my|your|here|test(?:ing)?|dev(?:elopment)?|local(?:host)?"
    r"|example|default|dummy|placeholder|123(?:456(?:78)?)?|[-_ ])+"
)


class Secret(NamedTuple):
    before: str
    """What stands before it in its file, such as `DB_PASSWORD=`."""
    value: str
    is_distinct: bool
    """Whether it means the secret wherever it stands. `postgres`, or a value from `.env.example`, does not."""


def may_hold_secrets(path: str | Path) -> bool:
    return bool(_FILE.fullmatch(os.path.basename(path)))


class SecretFiles:
    """Finds the files in and above a workspace and in the home folder. `is_open` says which the model may see."""

    def __init__(self, root: Path, is_open: Callable[[Path], bool]) -> None:
        self._root, self._is_open = root, is_open
        top = project_top(root)
        self._fixed = [Path.home() / name for name in _LOGINS]
        self._above = [str(folder) for folder in root.parents if folder.is_relative_to(top)]
        self._listings: dict[str, tuple[object, list[str], list[Path]]] = {}
        self._read: dict[Path, object] = {}

    def look(self, text: str) -> Iterator[tuple[Secret, bool]]:
        """The secrets not read before, each with whether its file is open. `text`, such as a command, may name more."""
        # Commands get proxies and package indexes, with their passwords.
        for value in () if self._listings else os.environ.values():
            yield from ((secret, False) for secret in _within(value, ()) if "://" in secret.before)
        words = re.findall(r"[^\s'\"<>|;&()=@]+", text)
        named = [self._root / os.path.expanduser(word) for word in words if may_hold_secrets(word)]
        folders = [str(self._root)]
        for folder in folders:  # It grows, so the nearest come first.
            folders += self._listing(folder)[1][: MAX_FOLDERS - len(folders)]
        found = [file for folder in folders for file in self._listings[folder][2]]
        found += [file for folder in self._above for file in self._listing(folder)[2]]
        for file in (*self._fixed, *named, *found):
            with suppress(OSError, ValueError, UsageError):
                identity = identity_of(file.stat())
                # A password manager may serve the file through a pipe, which is for one reader.
                if self._read.get(file) == identity or _EXAMPLE.search(file.name) or not file.is_file():
                    continue
                self._read[file] = identity
                examples = (other for other in self._listing(str(file.parent))[2] if _EXAMPLE.search(other.name))
                public = {secret.value for other in filter(Path.is_file, examples) for secret in _secrets(other, ())}
                is_open = self._is_open(Path(os.path.normpath(file)))
                yield from ((secret, is_open) for secret in _secrets(file, public))

    def _listing(self, folder: str) -> tuple[object, list[str], list[Path]]:
        """A folder's identity, the folders in it, and its files of this kind."""
        listing = self._listings.setdefault(folder, (None, [], []))
        with suppress(OSError):
            if listing[0] != (identity := identity_of(os.stat(folder))):
                entries = [entry for entry in os.scandir(folder) if entry.name not in GENERATED]
                folders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
                files = [Path(entry) for entry in entries if _FILE.fullmatch(entry.name)]
                listing = self._listings[folder] = identity, folders, files
        return listing


def _secrets(file: Path, public: Collection[str]) -> Iterator[Secret]:
    # Not through dotenv: what matters is the text as it stands, also in a line or a file that dotenv would refuse.
    text = webencodings.decode(read_bytes(file, _MAX_BYTES), "utf-8")[0].replace("\r\n", "\n")
    matches = list(_SYNTAX.get(file.name, _ASSIGNMENT).finditer(text))
    # On a developer's machine, the password is often the name of the project, the user or the database.
    public = {*public, file.parent.name, *(m["value"] for m in matches if m["name"].endswith(("USER", "NAME", "_DB")))}
    for match in matches:
        name, value = match["name"], match["value"]
        yield from _within(value, public)
        if "://" in value:
            yield from (Secret("", token, token not in public) for token in _RANDOM.findall(value))
        elif not (_ABOUT_ONE.search(name) or _is_path(value, file)) and (
            _SECRET_NAME.search(name) or _RANDOM.search(value)
        ):
            before = text[match.start() : match.start("value")].lstrip(" \t#;").removeprefix("export ")
            # The value of `AUTH_BACKEND` is probably a name that the code uses too.
            is_setting = MERE_WORDS.fullmatch(value) and not _IS_ONE.search(name)
            yield from _secret(before, value, [value] if is_setting else public)


def _is_path(value: str, file: Path) -> bool:
    """Base64 has slashes too, so the first folder must exist."""
    first = re.match(r"/?[\w.-]+/", value)
    return first is not None and os.path.isdir(file.parent / first[0])


def _within(value: str, public: Container[str]) -> Iterator[Secret]:
    """The passwords in an address or a connection string."""
    for inner in _INNER_PASSWORD.finditer(value):
        yield from _secret(inner[1] or inner[3], inner[2] or inner[4], public)


def _secret(before: str, value: str, public: Container[str]) -> list[Secret]:
    return (
        []
        if _NO_SECRET.fullmatch(value)
        else [Secret(before, value, not (value in public or _COMMON.fullmatch(value)))]
    )
