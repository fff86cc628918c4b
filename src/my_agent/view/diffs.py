"""A unified diff as numbered rows, with the words that changed."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import Literal

from my_agent.models.evidence import FileDiff, Hold

_HEADERS = ("diff --git ", "--- ", "+++ ", "index ", "new file mode ", "deleted file mode ")
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
# Chinese has no spaces, so outside ASCII each character counts as a word.
_WORD = re.compile(r"\w+|\s+|.", re.ASCII)
# Comparing words takes quadratic time, and says little once most of a line differs.
MAX_COMPARED_CHARACTERS = 600
MAX_COMPARED_LINES = 300
MIN_LIKENESS = 0.4


@dataclass
class Row:
    sign: Literal["+", "-", " ", "@", "#"]
    """`@` starts a hunk. `#` is any line outside one, such as a file's header."""
    text: str
    number: int | None = None
    changed: tuple[tuple[int, int], ...] = ()
    """The spans of `text` that differ from the line it replaces, or is replaced by."""
    hold: Hold | None = None
    gaps: tuple[str, ...] = ()


def rows_of(diff: str) -> list[Row]:
    rows: list[Row] = []
    old = new = old_left = new_left = 0
    for line in diff.removesuffix("\n").split("\n"):
        # Only the hunk's own counts tell a removed line `-- x` from a file's header.
        if line.startswith("-") and old_left:
            rows.append(Row("-", line[1:], old))
            old, old_left = old + 1, old_left - 1
        elif line.startswith("+") and new_left:
            rows.append(Row("+", line[1:], new))
            new, new_left = new + 1, new_left - 1
        elif line.startswith(" ") and old_left and new_left:
            rows.append(Row(" ", line[1:], new))
            old, old_left, new, new_left = old + 1, old_left - 1, new + 1, new_left - 1
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            rows.append(Row("@", line))
        else:
            rows.append(Row("#", line))
    runs = [list(run) for _, run in groupby((row for row in rows if row.sign != "#"), lambda row: row.sign)]
    replaced = [
        pair
        for before, after in pairwise(runs)
        if (before[0].sign, after[0].sign) == ("-", "+")
        for pair in zip(before, after, strict=False)
    ]
    for removed, added in replaced[:MAX_COMPARED_LINES]:
        _mark_words(removed, added)
    return rows


def body_of(diff: str) -> list[Row]:
    """The rows of one file's diff, without the header that names it."""
    return [row for row in rows_of(diff) if not (row.sign == "#" and row.text.startswith(_HEADERS))]


def count_lines(diff: str) -> tuple[int, int]:
    """How many lines one file's diff adds and removes."""
    hunks = "\n" + diff.partition("@@ -")[2]
    return hunks.count("\n+"), hunks.count("\n-")


def split_patch(patch: str) -> list[FileDiff]:
    """The files of a saved git patch."""
    return [
        FileDiff(path=found[1], status="added" if found[2] else "deleted" if found[3] else "modified", text=text)
        for text in re.split(r"(?m)^(?=diff --git )", patch)
        if (found := re.match(r'diff --git "?a/(.*?)"? "?b/.*\n(new file)?(deleted file)?', text))
    ]


def _mark_words(removed: Row, added: Row) -> None:
    if max(len(removed.text), len(added.text)) > MAX_COMPARED_CHARACTERS:
        return
    old, new = _WORD.findall(removed.text), _WORD.findall(added.text)
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    if matcher.ratio() >= MIN_LIKENESS:
        edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
        removed.changed = tuple(_span(old, start, end) for _, start, end, _, _ in edits if start < end)
        added.changed = tuple(_span(new, start, end) for _, _, _, start, end in edits if start < end)


def _span(words: list[str], start: int, end: int) -> tuple[int, int]:
    return sum(map(len, words[:start])), sum(map(len, words[:end]))
