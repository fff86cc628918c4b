"""The base class of the tools that read files, and the paging of their results."""

import asyncio
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from threading import Event

from my_agent.models.errors import ToolError
from my_agent.models.messages import clean
from my_agent.models.tools import Detail, Effect, Intent, ToolResult, Traits
from my_agent.tools.base import A, CallContext, Tool
from my_agent.workspace.files import Files, Target
from my_agent.workspace.patterns import selector
from my_agent.workspace.walk import as_folder, walk

PAGE_BYTES = 49_000
SKIPPED_NOTE = "Ignored files and dependency folders are skipped unless given as path."


class ReadingTool(Tool[A]):
    """A tool that only reads, in a thread. Its arguments have a `path`, and may have a `pattern`."""

    effect: Effect = "read"
    traits = Traits(kind="read", quiet=True)

    def __init__(self, files: Files) -> None:
        self._files = files

    async def intent(self, args: A) -> Intent:
        target = self._target(args)
        pattern = getattr(args, "pattern", None)
        subject = target.name if pattern is None else pattern if target.name == "." else f"{pattern} in {target.name}"
        return Intent(self.name, self.effect, subject=subject, paths=(target.path,))

    async def run(self, args: A, context: CallContext) -> ToolResult:
        return await self.look(args)

    async def look(self, args: A) -> ToolResult:
        target, cancelled = self._target(args), Event()
        try:
            result = await asyncio.to_thread(self._read, args, target, cancelled)
        finally:
            cancelled.set()
        return ToolResult(text=clean(target.note + result.text), images=result.images, detail=Detail(path=target.name))

    @abstractmethod
    def _read(self, args: A, target: Target, cancelled: Event) -> ToolResult: ...

    def _target(self, args: A) -> Target:
        return self._files.resolve(getattr(args, "path", None) or ".")

    def _search(self, target: Target, glob: str | None, cancelled: Event) -> Iterator[tuple[str, str]]:
        """The path and name of each file that `glob` selects, or, after a `!`, does not select."""
        layout = self._files.layout
        if not os.path.exists(target.path):
            raise ToolError(f"{target.name} does not exist.")
        if not target.path.is_relative_to(layout.spill) and layout.is_own(target.path):
            raise ToolError(f"{target.name} holds the agent's own records, which are not searched.")
        single = not target.path.is_dir()
        root, folder = as_folder(layout.root), as_folder(target.path.parent if single else target.path)
        wanted = not (glob and glob.startswith("!"))
        selects = selector(glob.removeprefix("!").removeprefix(root).removeprefix(folder)) if glob else None
        for path in [target.path.as_posix()] if single else walk(layout, target.path):
            if cancelled.is_set():
                return
            name, inner = path.removeprefix(root), path.removeprefix(folder)
            # Models write a glob from the folder that they search as often as from the root.
            if selects is None or (selects(inner) or (name != inner and selects(name))) == wanted:
                yield path, name


def page(lines: Iterable[str], max_lines: int) -> tuple[list[str], bool]:
    """The lines that fit on one page, and whether any were left over."""
    taken: list[str] = []
    room = PAGE_BYTES
    for line in lines:
        room -= len(line.encode(errors="replace")) + 1
        if room < 0 or len(taken) == max_lines:
            return taken, True
        taken.append(line)
    return taken, False
