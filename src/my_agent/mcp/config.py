"""MCP servers as people declare them, here and for other clients."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, PositiveFloat, ValidationError
from pydantic.alias_generators import to_camel

from my_agent.i18n import msg
from my_agent.models.base import Frozen
from my_agent.models.errors import UsageError, explain
from my_agent.permissions.trust import scripts
from my_agent.ports import Warn
from my_agent.workspace.envfile import read_env
from my_agent.workspace.jsonfile import read_json

Transport = Literal["stdio", "http", "sse"]

_TYPES: dict[str, Transport] = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_BRACED = r"\$\{(?:(?P<kind>env|input):)?(?P<name>[^{}:]+)(?::-(?P<default>[^{}]*))?\}"
_BRACED_OR_BARE = _BRACED + r"|(?<!\S)\$(?P<bare>[A-Z_][A-Z0-9_]*)\b"

Word = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]


class OAuthOptions(Frozen):
    """Login settings, in our spelling or Claude Code's. A server that registers clients needs none."""

    model_config = ConfigDict(coerce_numbers_to_str=True, alias_generator=to_camel, validate_by_name=True)

    client_id: str = ""
    client_secret: str = Field("", repr=False)
    client_metadata_url: str = ""
    issuer: str = ""
    scopes: Annotated[tuple[str, ...] | None, BeforeValidator(lambda v: v.split() if isinstance(v, str) else v)] = None
    callback_port: int = Field(0, ge=0, le=65535)


class _Entry(Frozen):
    """One server's keys as written. Those that only other clients understand are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    type: str = Field("", validation_alias=AliasChoices("type", "transport"))
    command: str = ""
    args: tuple[Word, ...] = ()
    env: dict[str, Word] | None = None
    env_file: str = Field("", alias="envFile")
    cwd: str = ""
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl"))
    http_url: str = Field("", alias="httpUrl")
    headers: dict[str, Word] | None = None
    oauth: OAuthOptions | bool = True
    timeout: PositiveFloat = 120
    enabled: bool = True
    disabled: bool = False
    include_tools: tuple[str, ...] | None = Field(None, alias="includeTools")
    exclude_tools: tuple[str, ...] = Field((), alias="excludeTools")


@dataclass(frozen=True, repr=False)
class ServerConfig:
    """One server, with its variables put in. It can hold keys, so it is never shown."""

    transports: tuple[Transport, ...]
    """To be tried in order."""
    command: str
    args: tuple[str, ...]
    env: dict[str, str]
    cwd: Path
    workspace: Path
    url: str
    headers: dict[str, str]
    oauth: OAuthOptions | None
    """None where the entry brings credentials of its own, and over stdio."""
    timeout: float
    include_tools: tuple[str, ...] | None
    exclude_tools: tuple[str, ...]

    def offers(self, tool: str) -> bool:
        return tool not in self.exclude_tools and (self.include_tools is None or tool in self.include_tools)


@dataclass(frozen=True, repr=False)
class Declaration:
    """A server as written, so that one with a mistake can be reported by name like one that fails."""

    entry: Any
    folder: Path
    """Where `./` and `../` start."""
    workspace: Path
    variables: Mapping[str, str]

    def resolve(self) -> ServerConfig | None:
        """The server's configuration, or None if it is switched off."""
        if not isinstance(self.entry, dict):
            raise UsageError("its entry must be an object with `command` or `url`")
        try:
            entry = _Entry.model_validate({key: value for key, value in self.entry.items() if value is not None})
        except ValidationError as error:
            raise UsageError(explain(error)) from None
        if entry.disabled or not entry.enabled:
            return None
        url = self._expand(entry.http_url or entry.url)
        headers = {key: value.strip() for key, value in self._expand_values(entry.headers).items()}
        for key, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise UsageError(f"the header {key} has a character that is not printable ASCII")
        command, *args = map(self._locate, self._command_line(entry))
        transports = _transports(entry, url)
        has_credentials = "authorization" in map(str.lower, headers) or re.match(r"[^/]*//[^/?#]*@", url)
        return ServerConfig(
            transports=transports,
            command=command,
            args=tuple(args),
            env=self._env_file(entry.env_file) | self._expand_values(entry.env),
            cwd=self.workspace / self._locate(entry.cwd),
            workspace=self.workspace,
            url=url,
            headers=headers,
            oauth=None if has_credentials or "stdio" in transports else self._oauth(entry.oauth),
            # Gemini CLI writes milliseconds under the same key.
            timeout=entry.timeout / 1000 if entry.timeout >= 1000 else entry.timeout,
            include_tools=entry.include_tools,
            exclude_tools=entry.exclude_tools,
        )

    def scripts(self) -> dict[str, str]:
        """By file, a digest of the workspace's code that it names."""
        cwd = str(self.entry.get("cwd", "")) if isinstance(self.entry, dict) else ""
        folders = (str(self.folder), str(self.workspace / re.sub(_BRACED, ".", cwd)))
        return scripts(self.entry, self.workspace, folders)

    def _oauth(self, given: OAuthOptions | bool) -> OAuthOptions | None:
        if isinstance(given, bool):
            return OAuthOptions() if given else None
        return given.model_copy(update={key: self._expand(value) for key, value in given if isinstance(value, str)})

    def _command_line(self, entry: _Entry) -> list[str]:
        """The program and its arguments. `command` may hold a whole command line, or a path with spaces."""
        if " " not in entry.command.strip() or os.path.exists(self.workspace / self._locate(entry.command)):
            return [entry.command, *entry.args]
        try:
            return [*shlex.split(entry.command), *entry.args]
        except ValueError as error:
            raise UsageError(f"its `command` cannot be split into words: {error}") from None

    def _env_file(self, name: str) -> dict[str, str]:
        return read_env(self.workspace / self._locate(name), os.environ, file_first=True) if name else {}

    def _locate(self, text: str) -> str:
        if text.startswith("~/"):
            text = "${userHome}" + text[1:]
        text = self._expand(text)
        return str(self.folder / text) if text.startswith(("./", "../")) and (self.folder / text).exists() else text

    def _expand_values(self, values: dict[str, str] | None) -> dict[str, str]:
        # Only here is a bare `$NAME` a variable: in arguments it may be meant for a shell.
        return {key: re.sub(_BRACED_OR_BARE, self._look_up, value) for key, value in (values or {}).items()}

    def _expand(self, text: str) -> str:
        return re.sub(_BRACED, self._look_up, text)

    def _look_up(self, match: re.Match[str]) -> str:
        name = match["name"] or match["bare"]
        if match["kind"] == "input":  # VS Code would prompt for it.
            name = re.sub(r"\W", "_", name).upper()
        known = {
            "workspaceFolder": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "CLAUDE_PROJECT_DIR": str(self.workspace),
            "userHome": self.variables.get("HOME"),
            "pathSeparator": "/",
            "/": "/",
        }
        value = known.get(name) or self.variables.get(name)
        if not value and match["default"] is not None:
            return match["default"]
        if value is None:
            raise UsageError(f"it needs the variable {name}; set it in the environment or in .env")
        return value


def entries_in(table: Mapping[str, Any], *, wrapped_only: bool = False) -> dict[str, Any]:
    """Servers by name, with or without a `mcpServers` or `servers` wrapper."""
    wrappers = [
        key for key in ("servers", "mcpServers") if isinstance(table.get(key), dict) and not _is_entry(table[key])
    ]
    entries = {name: entry for key in wrappers for name, entry in table[key].items()}
    if wrapped_only:
        return entries
    beside = {name: entry for name, entry in table.items() if name not in (*wrappers, "inputs", "$schema")}
    return entries | {name: entry for name, entry in beside.items() if not wrappers or _is_entry(entry)}


def read_entries(file: Path, warn: Warn) -> dict[str, Any]:
    if not file.is_file():
        return {}
    try:
        # Gemini CLI's file holds all its other settings too.
        return entries_in(read_json(file), wrapped_only=file.name == "settings.json")
    except UsageError as error:
        warn(msg("MCP servers skipped. {why}", why=error))
        return {}


def _is_entry(value: Any) -> bool:
    keys = ("command", "url", "httpUrl", "serverUrl")
    return isinstance(value, dict) and any(isinstance(value.get(key), str) for key in keys)


def _transports(entry: _Entry, url: str) -> tuple[Transport, ...]:
    kind = _TYPES.get(re.sub(r"[-_ ]", "", entry.type.lower()))
    if entry.type and kind is None:
        raise UsageError(f"its type {entry.type!r} is not one of stdio, http and sse")
    if kind == "stdio" or (kind is None and not url):
        if not entry.command:
            raise UsageError("it needs `command`" if kind else "it needs `command` or `url`")
        return ("stdio",)
    if not re.match(r"(?i)https?://[^/\s]", url):
        raise UsageError("it needs a `url` that starts with http:// or https://")
    if kind or entry.http_url:
        return (kind or "http",)
    # A bare `url` is Streamable HTTP to Cursor and SSE to Gemini CLI.
    return ("sse", "http") if urlsplit(url).path.rstrip("/").endswith("/sse") else ("http", "sse")
