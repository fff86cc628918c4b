"""Finding an edit's old text in a file, exactly or with loose white space, and indenting the new text to match."""

import re
from collections import Counter
from difflib import get_close_matches
from itertools import islice, pairwise

from my_agent.models.errors import ToolError
from my_agent.workspace.diff import origins
from my_agent.workspace.document import Splice
from my_agent.workspace.text import without_cjk_spaces

MAX_LISTED = 20
MAX_NEAREST_LINES = 40
MAX_COMPARED_LINES = 20_000
SHOWN_CHARS = 300

_GAP = r"[^\S\n]"
TAB = 4


def find_splices(text: str, old: str, new: str, replace_all: bool) -> tuple[list[Splice], bool]:
    """The splices that put `new` for `old`, and whether whitespace had to be overlooked to find them."""
    if not old:
        if text:
            raise ToolError("old_text is empty. Quote the text to replace, or use write to replace the whole file.")
        return [Splice(0, 0, new)], False
    exact = re.compile(re.escape(old))
    if first := exact.search(text):
        if not replace_all:
            _require_unique(text, exact, first, "Add nearby lines to pick one, or set replace_all.")
            start = text.rfind("\n", 0, first.start()) + 1
            if _is_too_shallow(text[start : first.start()], old, new) and (
                found := _loose_pattern(old).match(text, start)
            ):
                return [_fitted(text, found, old, new)], True
        return [Splice(*found.span(), new) for found in exact.finditer(text)], False
    if old.strip():
        old_core, new_core = _without_shared_blank_lines(old, new)
        loose = _loose_pattern(old_core)
        if found := loose.search(text):
            _require_unique(text, loose, found, "None is exact in its whitespace. Quote one exactly.")
            return [_fitted(text, found, old_core, new_core)], True
    raise ToolError(_describe_miss(text, old, new))


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _require_unique(text: str, pattern: re.Pattern[str], first: re.Match[str], advice: str) -> None:
    places = [first.start()]
    # Stepping by one character also finds occurrences that overlap.
    while len(places) <= MAX_LISTED and (found := pattern.search(text, places[-1] + 1)):
        places.append(found.start())
    if len(places) > 1:
        count = f"more than {MAX_LISTED}" if len(places) > MAX_LISTED else len(places)
        lines = ", ".join(str(line_at(text, place)) for place in places[:MAX_LISTED])
        raise ToolError(f"old_text occurs {count} times, at lines {lines}. {advice}")


def _is_too_shallow(before: str, old: str, new: str) -> bool:
    """Whether a match was quoted with too little indentation, so that new lines would not line up."""
    indent = indent_of(old)
    if not (before.isspace() and indent and old.strip()) or "\n" in old.rstrip("\n"):
        return False
    return any(line.strip() and indent_of(line) == indent for line in new.split("\n")[1:])


def _without_shared_blank_lines(old: str, new: str) -> tuple[str, str]:
    """Both texts without the blank lines round both, which need not be in the file."""
    olds, news = old.split("\n"), new.split("\n")
    for edge in (0, -1):
        while len(news) > 1 and not olds[edge].strip() and not news[edge].strip():
            del olds[edge], news[edge]
    return "\n".join(olds), "\n".join(news)


def _loose_pattern(old: str) -> re.Pattern[str]:
    """A pattern for the same words on the same lines. It never starts or ends inside a word."""
    body = rf"{_GAP}*+\n{_GAP}*+".join(map(_loose_line, old.removesuffix("\n").split("\n")))
    start = rf"^{_GAP}*+" if old[0].isspace() else r"\b" if re.match(r"\w", old, re.ASCII) else ""
    end = rf"{_GAP}*+(?:\n|\Z)" if old.endswith("\n") else r"\b" if re.match(r"\w", old.rstrip()[-1], re.ASCII) else ""
    return re.compile(start + body + end, re.MULTILINE)


def _loose_line(line: str) -> str:
    pattern = previous = ""
    for word in line.split():
        if previous:
            optional = " " not in without_cjk_spaces(f"{previous[-1]} {word[0]}")
            pattern += _GAP + ("*+" if optional else "++")
        pattern, previous = pattern + re.escape(word), word
    return pattern


def _fitted(text: str, found: re.Match[str], old: str, new: str) -> Splice:
    """Widen the match to the start of its line, so that every line has an indentation to go by."""
    start, end = text.rfind("\n", 0, found.start()) + 1, found.end()
    lead = text[start : found.start()].lstrip()
    if old.endswith("\n") and not found[0].endswith("\n"):
        old = old.removesuffix("\n")
    if old[-1] in " \t" and new.endswith((" ", "\t")):
        new = new.rstrip(" \t")  # The match stops short of the file's own spaces there.
    lines = reindent((lead + new).split("\n"), (lead + old).split("\n"), text[start:end].split("\n"), text)
    return Splice(start, end, "\n".join(lines))


def _describe_miss(text: str, old: str, new: str) -> str:
    message = "old_text was not found."
    if len(new.strip()) > 10 and new not in old and new in text:
        message += f" new_text is already at line {line_at(text, text.index(new))}."
    lines, wanted = text.split("\n"), [line.strip() for line in old.strip().split("\n")]
    start = _nearest([line.strip() for line in lines], wanted)
    if start is None:
        return f"{message} Nothing in the file is like it; read the file again."
    shown = lines[start : start + min(len(wanted) + 1, MAX_NEAREST_LINES)]
    quoted = "\n".join(line[:SHOWN_CHARS] + "…" if len(line) > SHOWN_CHARS else line for line in shown)
    return f"{message} The nearest lines are {start + 1}-{start + len(shown)}:\n{quoted}"


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """Where most of the wanted lines agree that they start, or else where the longest has its closest likeness."""
    offsets = {line: offset for offset, line in reversed(list(enumerate(wanted))) if line}
    votes: Counter[int] = Counter()
    for index, line in enumerate(lines):
        if line in offsets:
            votes[index - offsets[line]] += len(line)
    longest = max(wanted, key=len)
    candidates = [line[:SHOWN_CHARS] for line in islice(lines, MAX_COMPARED_LINES)]
    for close in get_close_matches(longest[:SHOWN_CHARS], set(candidates), n=1) if longest else ():
        votes[candidates.index(close) - offsets[longest]] += len(close) // 2
    return max(votes.most_common(1)[0][0], 0) if votes else None


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindent(new: list[str], old: list[str], found: list[str], text: str) -> list[str]:
    """Indent `new` as it would be, had the model written `old` the way it is `found` in `text`."""
    filled = [index for index, line in enumerate(old) if line.strip()]
    tabs = _uses_tabs("\n".join(found) if any(map(indent_of, found)) else text)
    theirs, ours = _step(old), _step(found)
    if not (theirs and ours):
        theirs = ours = TAB
        if tabs != _uses_tabs("\n".join(new)):
            theirs, ours = min(_step(new) or TAB, TAB), _step(text.split("\n")) or TAB
    lines = []
    for line, origin in zip(new, origins(old, new), strict=True):
        if line == old[origin]:
            lines.append(found[origin])
        elif not line.strip():
            lines.append("")
        else:
            width = _width(line)
            guide = min(filled, key=lambda index: (abs(_width(old[index]) - width), abs(index - origin)))
            indent = indent_of(found[guide])
            if width != _width(old[guide]):
                levels, rest = divmod(width - _width(old[guide]), theirs)
                columns = max(_width(indent) + levels * ours + rest, 0)
                indent = "\t" * (columns // TAB) + " " * (columns % TAB) if tabs else " " * columns
            lines.append(indent + line.lstrip(" \t"))
    return lines


def _width(line: str) -> int:
    return len(indent_of(line).expandtabs(TAB))


def _uses_tabs(text: str) -> bool:
    starts = re.findall(r"^(?:\t|  )", text, re.MULTILINE)
    return starts.count("\t") * 2 > len(starts)


def _step(lines: list[str]) -> int | None:
    """The most common width of one level."""
    widths = [_width(line) for line in lines if line.strip()]
    steps = Counter(abs(after - before) for before, after in pairwise(widths) if abs(after - before) > 1)
    return min(steps, key=lambda step: (-steps[step], step), default=None)
