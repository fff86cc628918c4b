"""Which projects may load their own configuration, skills, hooks and MCP servers."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from my_agent.models.base import Frozen
from my_agent.models.errors import UsageError, explain, failing_as
from my_agent.workspace.atomic import PRIVATE, replace_file
from my_agent.workspace.jsonfile import read_json
from my_agent.workspace.locks import locked
from my_agent.workspace.skipped_folders import GENERATED
from my_agent.workspace.text import read_text

HOOK_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
SERVER_FILES = (".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json")
PROJECT_FILES = (
    *(".my-agent", ".agents/skills", ".claude/skills", ".claude/agents", ".claude/commands", ".claude/hooks"),
    *(*HOOK_SETTINGS, *SERVER_FILES),
)
_MAX_BYTES = 10_000_000
# Of a project's configuration, these run nothing, send nothing elsewhere and loosen nothing.
_HARMLESS = {"$schema", "version", "ui", "model", "thinking", "planning", "max_iterations", "requests"}
_BETWEEN_PATHS = r"""\$(?:\w+|\{.*?\})["']?/|[\s"'`;&|()<>=]"""  # A variable before a path may be the project.
_SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".php", ".jar")


class _Trusted(Frozen):
    version: Literal[1, 2] = 2
    workspaces: tuple[str, ...] = ()
    agreed: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each workspace, its `powers` when it was trusted. Version 1 has none, so its projects are asked again."""


def powers(workspace: Path) -> dict[str, str]:
    """By file, a digest of all in a project that can run outside the sandbox or loosen the policy."""
    own = workspace / ".my-agent"
    config = {key: value for key, value in _settings(own / "config.json").items() if key not in _HARMLESS}
    declared: dict[Path, Any] = {workspace / name: _settings(workspace / name) for name in SERVER_FILES}
    for name in (*HOOK_SETTINGS, ".gemini/settings.json"):
        keys = ("hooks", "disableAllHooks") if name in HOOK_SETTINGS else ("servers", "mcpServers")
        declared[workspace / name] = {key: value for key, value in _settings(workspace / name).items() if key in keys}
    commands = [*declared.values(), *(config.get(key) for key in ("hooks", "mcp_server_config", "mcpServers"))]
    code = _named(commands, (workspace, own))
    loaded = ["extensions", "../.claude/hooks", *_texts([config.get("extensions"), config.get("plugins")])]
    for place in (Path(os.path.normpath(own / name)) for name in loaded):
        inside = os.walk(place) if os.path.isdir(place) and place.is_relative_to(workspace) else ()
        code += [place, *(Path(folder, name) for folder, _, names in inside for name in names)]
    contents = {file: json.dumps(data, sort_keys=True).encode() for file, data in declared.items() if data}
    if config:
        contents[own / "config.json"] = json.dumps(config, sort_keys=True).encode()
    return _digests(workspace, [own / ".env", *filter(_is_code, code)], contents)


def scripts(command: object, workspace: Path, others: Iterable[str] = ()) -> dict[str, str]:
    """By file, a digest of the workspace's code that a command names, from there or from other folders."""
    return _digests(workspace, filter(_is_code, _named(command, [workspace, *map(Path, others)])), {})


def _named(commands: Any, folders: Iterable[Path]) -> list[Path]:
    words = {word for text in _texts(commands) for word in (text, *re.split(_BETWEEN_PATHS, text))}
    return [folder / word for folder in folders for word in words]


def _digests(workspace: Path, files: Iterable[Path], contents: dict[Path, bytes]) -> dict[str, str]:
    for file in map(Path, map(os.path.normpath, files)):
        if file.is_relative_to(workspace) and GENERATED.isdisjoint(file.relative_to(workspace).parts):
            with suppress(OSError):
                contents |= {file: file.read_bytes()} if file.is_file() else {}
    return {file.relative_to(workspace).as_posix(): sha256(data).hexdigest() for file, data in contents.items()}


def _settings(file: Path) -> dict[str, Any]:
    """What cannot be read is not loaded either."""
    with suppress(UsageError):
        return read_json(file) if os.path.isfile(file) else {}
    return {}


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for inner in data.values() if isinstance(data, dict) else data:
            yield from _texts(inner)


def _is_code(file: Path) -> bool:
    """Not a database or a log, which a hook or a server changes by running."""
    declares = file.name in (".mcp.json", "plugin.json", "hooks.json")
    return os.path.isfile(file) and (declares or file.suffix in _SCRIPTS or os.access(file, os.X_OK))


def project_files(workspace: Path) -> list[Path]:
    """What would load if the project were trusted."""
    found = []
    for name in PROJECT_FILES:
        path = workspace / name
        if name == ".my-agent" and os.path.isdir(path):
            found += sorted(path.glob("*"))
        elif os.path.exists(path) and (name not in HOOK_SETTINGS or _has_hooks(path)):
            found.append(path)
    return found


def _has_hooks(settings: Path) -> bool:
    """Whether Claude Code's settings hold hooks. Nothing else in them is read, and most hold only permissions."""
    try:
        return '"hooks"' in read_text(settings, _MAX_BYTES)
    except UsageError:
        return False


class Trust:
    """The folders that the user trusts. Those below one do not count: a repository cloned there is somebody else's."""

    def __init__(self, data_dir: Path) -> None:
        self._file = data_dir / "trust.json"

    def trusts(self, workspace: Path, copy: Path | None = None) -> bool:
        """Whether the project's files may load, or those of a `copy` of it."""
        return str(workspace.resolve()) in self._read().workspaces and not self.changed(workspace, copy)

    def changed(self, workspace: Path, copy: Path | None = None) -> list[str]:
        """The files of a once trusted project that the user has not agreed to as they are now."""
        trusted, name = self._read(), str(workspace.resolve())
        now = powers(copy or Path(name)) if name in trusted.workspaces else {}
        agreed = trusted.agreed.get(name, {})
        # What is gone cannot run, but a configuration that is emptied takes its deny rules with it.
        return sorted(file for file in {*now, ".my-agent/config.json"} if agreed.get(file) != now.get(file))

    def grant(self, workspace: Path) -> None:
        with failing_as("Cannot save {path}: {why}.", self._file), locked(self._file.with_suffix(".lock"), create=True):
            old, name = self._read(), str(workspace.resolve())
            agreed = old.agreed | {name: powers(Path(name))}
            trusted = _Trusted(workspaces=tuple(sorted({*old.workspaces, name})), agreed=agreed)
            replace_file(self._file, trusted.model_dump_json(indent=2).encode() + b"\n", PRIVATE)

    def _read(self) -> _Trusted:
        if not os.path.exists(self._file):
            return _Trusted()
        try:
            return _Trusted.model_validate_json(read_text(self._file, _MAX_BYTES))
        except ValidationError as error:
            raise UsageError(
                f"Cannot use {self._file} ({explain(error)}). Mend it, or delete it to trust no project."
            ) from None
