"""The `grep` tool."""

import math
import os
import re
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from threading import Event

import regex

from my_agent.models.errors import ToolError
from my_agent.models.tools import ToolResult, Traits
from my_agent.tools.base import Arguments
from my_agent.tools.read_base import SKIPPED_NOTE, ReadingTool, page
from my_agent.workspace.files import Target, read_bytes

MAX_LINES = 500
MAX_CONTEXT = 50
LINE_CHARS = 400
MAX_PATTERN_CHARS = 4000
MAX_REPEATS = 100_000
MAX_SLOW_FILES = 3
FILE_SECONDS = 2.0
SECONDS_PER_CHAR = 0.5e-6
SEARCH_SECONDS = 60.0

# Negated classes, dot-all, negative look-arounds and string anchors: in a whole text they see past their line.
_SEES_PAST_ITS_LINE = re.compile(r"\[\^|\[\\[sSdw]\\[sSDW]|\\[ADPWZz]|\(\?[a-z]*s|\(\?<?!")


class GrepArguments(Arguments):
    pattern: str
    path: str | None = None
    glob: str | None = None
    context: int | None = None


class GrepTool(ReadingTool[GrepArguments]):
    name = "grep"
    description = "Search by regex; (?i) ignores case. Skips ignored files."
    traits = Traits(kind="search", quiet=True)

    def _read(self, args: GrepArguments, target: Target, cancelled: Event) -> ToolResult:
        notes: list[str] = []
        unread: list[str] = []
        lines, more = page(self._lines(args, target, cancelled, notes, unread), MAX_LINES)
        if more:
            notes.append(f"[Stopped at {len(lines)} lines. Narrow the pattern, path or glob to see the others.]")
        if unread:
            notes.append(f"[Files not searched: {len(unread)}. {unread[0]}]")
        return ToolResult(text="\n".join([*(lines or [f"No matches. {SKIPPED_NOTE}"]), *notes]))

    def _lines(
        self, args: GrepArguments, target: Target, cancelled: Event, notes: list[str], unread: list[str]
    ) -> Iterator[str]:
        pattern = _compile(args.pattern, notes)
        context = min(max(args.context or 0, 0), MAX_CONTEXT)
        deadline, slow = time.monotonic() + SEARCH_SECONDS, 0
        for path, name in self._search(target, args.glob, cancelled):
            if time.monotonic() > deadline:
                notes.append(f"[Stopped at {name} after {SEARCH_SECONDS:g} seconds. Narrow the path or glob.]")
                return
            try:
                document = self._files.decode(read_bytes(path, name))
                hits = {} if document.is_binary else dict(islice(_hits(pattern, document.text), MAX_LINES + 1))
            except ToolError as error:
                unread.append(str(error))
            except TimeoutError:
                notes.append(f"[The pattern was too slow on {name}, which was not searched.]")
                if (slow := slow + 1) == MAX_SLOW_FILES:
                    notes.append("[Stopped there. Avoid nested repeats such as (a+)+, and a leading .*]")
                    return
            else:
                if hits and not self._files.is_denied(Path(os.path.realpath(path))):
                    yield from _show(name, document.text, hits, context)


def _compile(source: str, notes: list[str]) -> regex.Pattern[str]:
    if not 0 < len(source) <= MAX_PATTERN_CHARS:
        raise ToolError(f"The pattern must have 1 to {MAX_PATTERN_CHARS} characters.")
    # The library unrolls counted repeats as it compiles, where no timeout applies. Those of groups may multiply.
    counts = [(bool(group), int(count) or 1) for group, count in re.findall(r"(\)?)\{(\d+)[,}]", source)]
    single = sum(count for group, count in counts if not group) or 1
    if single * math.prod(count for group, count in counts if group) > MAX_REPEATS:
        raise ToolError(f"The pattern's counted repeats come to more than {MAX_REPEATS:,}.")
    try:
        return regex.compile(source, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        notes.append(f"[Not a valid regex ({error}), so it was searched for as plain text.]")
        return regex.compile(regex.escape(source))


def _hits(pattern: regex.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """The index of each matching line, and the column of its first match."""
    deadline = time.monotonic() + FILE_SECONDS + SECONDS_PER_CHAR * len(text)
    spans_lines = "\n" in pattern.pattern or "\\n" in pattern.pattern

    def search(subject: str, start: int = 0) -> int | None:
        if (remaining := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        found = pattern.search(subject, start, concurrent=len(subject) > 10_000, timeout=remaining)
        return found.start() if found else None

    if not text:
        return
    if not spans_lines and _SEES_PAST_ITS_LINE.search(pattern.pattern):
        columns = map(search, text.removesuffix("\n").split("\n"))
        yield from ((index, column) for index, column in enumerate(columns) if column is not None)
        return
    # One search of the whole text is far quicker than one for each line; what it finds is then tried on its line.
    position = index = 0
    size = len(text) - text.endswith("\n")
    while position <= size and (place := search(text, position)) is not None and place <= size:
        start, end = text.rfind("\n", 0, place) + 1, text.find("\n", place)
        end = len(text) if end < 0 else end
        index += text.count("\n", position, start)
        if (column := place - start if spans_lines else search(text[start:end])) is not None:
            yield index, column
        position, index = end + 1, index + 1


def _show(name: str, text: str, hits: dict[int, int], context: int) -> Iterator[str]:
    lines = text.removesuffix("\n").split("\n", max(hits) + context + 1)
    upcoming = 0
    for hit in hits:
        if context and upcoming and hit - context > upcoming:
            yield "--"
        for index in range(max(hit - context, upcoming), min(hit + context + 1, len(lines))):
            mark = ":" if index in hits else "-"
            yield f"{name}{mark}{index + 1}{mark}{_around(lines[index], hits.get(index, 0))}"
        upcoming = hit + context + 1


def _around(line: str, column: int) -> str:
    if len(line) <= LINE_CHARS:
        return line
    start = max(min(column - LINE_CHARS // 4, len(line) - LINE_CHARS), 0)
    end = start + LINE_CHARS
    return f"{line[start:end]} [characters {start + 1}-{end} of {len(line)}; read the line or use cut -c for more]"
