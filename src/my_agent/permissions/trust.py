"""Which projects may load their own configuration, skills, hooks and MCP servers."""

import os
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from my_agent.models.base import Frozen
from my_agent.models.errors import UsageError, explain, failing_as
from my_agent.workspace.atomic import ORDINARY, replace_file
from my_agent.workspace.locks import locked
from my_agent.workspace.text import read_text

HOOK_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
PROJECT_FILES = (
    *(".my-agent", ".agents/skills", ".claude/skills", ".claude/agents", ".claude/commands", ".claude/hooks"),
    *HOOK_SETTINGS,
    *(".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json"),
)
_MAX_BYTES = 10_000_000


class _Trusted(Frozen):
    version: Literal[1] = 1
    workspaces: tuple[str, ...] = ()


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

    def trusts(self, workspace: Path) -> bool:
        return str(workspace.resolve()) in self._read()

    def grant(self, workspace: Path) -> None:
        with failing_as("Cannot save {path}: {why}.", self._file), locked(self._file.with_suffix(".lock"), create=True):
            trusted = _Trusted(workspaces=tuple(sorted({*self._read(), str(workspace.resolve())})))
            replace_file(self._file, trusted.model_dump_json(indent=2).encode() + b"\n", ORDINARY)

    def _read(self) -> tuple[str, ...]:
        if not os.path.exists(self._file):
            return ()
        try:
            return _Trusted.model_validate_json(read_text(self._file, _MAX_BYTES)).workspaces
        except ValidationError as error:
            raise UsageError(
                f"Cannot use {self._file} ({explain(error)}). Mend it, or delete it to trust no project."
            ) from None
