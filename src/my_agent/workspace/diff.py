"""Line matching and unified diffs."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import takewhile

CONTEXT = 3
"""Unchanged lines shown on each side of a change."""
THOROUGH_LINES = 500
MAX_DIFF_CHARS = 200_000


class _Matcher(SequenceMatcher[str]):
    """A line matcher for long files.

    difflib's search is quadratic, so long stretches are first cut at their ends or at a line that occurs once.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new
        self._only_at: dict[str, int] = {}
        for index, line in enumerate(new):
            self._only_at[line] = -1 if line in self._only_at else index

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        old, new = self._old, self._new
        ahi, bhi = len(old) if ahi is None else ahi, len(new) if bhi is None else bhi
        shared = range(min(ahi - alo, bhi - blo))
        if head := sum(1 for _ in takewhile(lambda n: old[alo + n] == new[blo + n], shared)):
            return Match(alo, blo, head)
        if tail := sum(1 for _ in takewhile(lambda n: old[ahi - 1 - n] == new[bhi - 1 - n], shared)):
            return Match(ahi - tail, bhi - tail, tail)
        if ahi - alo <= THOROUGH_LINES:
            return super().find_longest_match(alo, ahi, blo, bhi)
        middle = (alo + ahi) // 2
        for index in (*range(middle, ahi), *range(middle - 1, alo, -1)):
            if blo <= (place := self._only_at.get(old[index], -1)) < bhi:
                return Match(index, place, 1)
        return Match(alo, blo, 0)


def origins(old: Sequence[str], new: Sequence[str]) -> Iterator[int]:
    """For each new line, the index of the old line that it keeps, replaces or follows."""
    for _, old_start, old_end, new_start, new_end in _Matcher(old, new).get_opcodes():
        for offset in range(new_end - new_start):
            yield max(min(old_start + offset, old_end - 1), 0)


def differences(old: Sequence[str], new: Sequence[str]) -> list[tuple[slice, slice]]:
    """Each stretch of old lines that changed, with the new lines in its place."""
    opcodes = _Matcher(old, new).get_opcodes()
    return [(slice(*places[:2]), slice(*places[2:])) for tag, *places in opcodes if tag != "equal"]


def checksum(lines: Iterable[str]) -> int:
    """A number by which to know these lines again, whatever their line ends or byte order mark."""
    return zlib.crc32("\n".join(line.strip("\r\ufeff") for line in lines).encode())


def unified_diff(name: str, old: str | None, new: str) -> str:
    """A diff for people to read; `old` is None for a new file."""
    source = "/dev/null" if old is None else f"a/{name}"
    diff = f"--- {source}\n+++ b/{name}\n{hunks(old or '', new)}"
    if len(diff) > MAX_DIFF_CHARS:
        return f"{diff[:MAX_DIFF_CHARS]}\n[{len(diff) - MAX_DIFF_CHARS:,} more characters of this diff are not shown]\n"
    return diff


def hunks(old: str, new: str) -> str:
    """A unified diff without the lines that name the files."""
    before, after, out = _diff_lines(old), _diff_lines(new), []
    for hunk in _Matcher(before, after).get_grouped_opcodes(CONTEXT):
        out.append(f"@@ -{_extent(hunk[0][1], hunk[-1][2])} +{_extent(hunk[0][3], hunk[-1][4])} @@\n")
        for tag, old_start, old_end, new_start, new_end in hunk:
            out += [(" " if tag == "equal" else "-") + line for line in before[old_start:old_end]]
            out += [] if tag == "equal" else ["+" + line for line in after[new_start:new_end]]
    return "".join(out)


def _diff_lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last + "\n\\ No newline at end of file\n"] if last else [])


def _extent(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
