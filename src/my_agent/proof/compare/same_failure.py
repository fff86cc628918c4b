"""Whether two failures are the same, apart from what differs from one run to the next."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

_INCIDENTAL = re.compile(
    r"\b0x[0-9a-f]{4,}|(?<=\w)@[0-9a-f]{6,}\b"  # Addresses.
    r"|\b\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+|\b\d\d:\d\d:\d\d[\d.]*|\b(?:in|after|took) [\d.]+ ?m?s\b"  # Times.
    r"|(?<![\w.])/(?:private/)?(?:tmp|var/tmp|var/folders)/(?:[^\s'\"/]+/)*"  # Temporary folders.
    r"|\.[a-z]{1,4}(?::\d+(?::\d+)?|\"?, line \d+)",  # Line numbers.
    re.IGNORECASE,
)
_LAST_LINES = 20
# Long output loses its middle, and with it a part of the line on each side. A last line says where it all is.
_CUT = re.compile(r"(?m)^.*\n\[\.\.\. [\d,]+ characters cut \.\.\.\]\n.*|^\[The output was .*\Z")


def is_same_failure(new: str, old: str, old_again: str | None = None) -> bool:
    """Given two runs of the old code, whatever differs between those may differ in the new one too."""
    now, before = _words(new), _words(old)
    if now == before or old_again is None:
        return now == before
    position, may_differ = 0, False
    for kind, start, stop, _, _ in SequenceMatcher(None, before, _words(old_again), autojunk=False).get_opcodes():
        if kind != "equal":
            may_differ = True
            continue
        steady = before[start:stop]
        places = range(position, len(now) + 1) if may_differ else [position]
        if stop == len(before) and may_differ:
            places = [max(position, len(now) - len(steady))]
        if (found := next((at for at in places if now[at : at + len(steady)] == steady), None)) is None:
            return False
        position, may_differ = found + len(steady), False
    return may_differ or position == len(now)


def ends_the_same(new: str, old: str, passed: Collection[str]) -> bool:
    """For a step with no results by test: whether the last lines hold nothing new but numbers and these tests."""

    def lines(text: str) -> list[str]:
        words = (_words(re.sub(r"\d+|[.=]{2,}|\([\d.]+ ?m?s\)", "", line)) for line in text.splitlines())
        return [" ".join(each) for each in words]

    unknown = set(lines(_CUT.sub("", new))[-_LAST_LINES:]).difference(lines(old))
    # A runner may list a test by its title, after a tick.
    return {re.sub(r"^\W+", "", line) for line in unknown} <= set(lines("\n".join(passed)))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\S", _INCIDENTAL.sub("", text))
