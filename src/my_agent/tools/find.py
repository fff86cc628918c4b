"""The `find` tool."""

from threading import Event

from my_agent.models.tools import ToolResult, Traits
from my_agent.tools.base import Arguments
from my_agent.tools.read_base import SKIPPED_NOTE, ReadingTool, page
from my_agent.workspace.files import Target

MAX_FILES = 1000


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
