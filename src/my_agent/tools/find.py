"""The tools that list files: `find` and `ls`."""

import os
from pathlib import Path
from threading import Event

from my_agent.models.errors import ToolError
from my_agent.models.tools import ToolResult, Traits
from my_agent.tools.base import Arguments
from my_agent.tools.read_base import SKIPPED_NOTE, ReadingTool, page
from my_agent.workspace.files import Target

MAX_FILES = 1000
MAX_ENTRIES = 1000


class FindArguments(Arguments):
    pattern: str
    path: str | None = None


class FindTool(ReadingTool[FindArguments]):
    name = "find"
    description = "Find files by glob: src/**/*.{js,ts}"
    traits = Traits(kind="search", quiet=True)

    def _read(self, args: FindArguments, target: Target, cancelled: Event) -> ToolResult:
        lines, more = page((name for _, name in self._search(target, args.pattern, cancelled)), MAX_FILES)
        if more:
            lines.append(f"[Stopped at {len(lines)} files. Narrow the pattern or path to see the others.]")
        return ToolResult(text="\n".join(lines) or f"No files match. {SKIPPED_NOTE}")


class LsArguments(Arguments):
    path: str | None = None


class LsTool(ReadingTool[LsArguments]):
    name = "ls"
    description = "List a folder."

    def _read(self, args: LsArguments, target: Target, cancelled: Event) -> ToolResult:
        if os.path.isfile(target.path):
            return ToolResult(text=f"{target.name} is a file of {target.path.stat().st_size:,} bytes.")
        try:
            entries = sorted(target.path.iterdir(), key=lambda path: (path.name.casefold(), path.name))
        except OSError as error:
            raise ToolError(f"Cannot list {target.name}: {error.strerror}.") from None
        lines, more = page((_label(path) for path in entries if not self._files.layout.is_hidden(path)), MAX_ENTRIES)
        if more:
            lines.append(f"[The first {len(lines)} of {len(entries):,} entries. Use find with a pattern for others.]")
        return ToolResult(text="\n".join(lines) or "[The folder is empty.]")


def _label(path: Path) -> str:
    name = f"{path.name}/" if os.path.isdir(path) else path.name
    return f"{name} -> {os.readlink(path)}" if os.path.islink(path) else name
