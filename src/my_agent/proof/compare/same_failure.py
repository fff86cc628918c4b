"""Whether two failures are the same, apart from what differs from one run to the next."""

import re
from difflib import SequenceMatcher

_INCIDENTAL = re.compile(
    r"\b0x[0-9a-f]{4,}|(?<=\w)@[0-9a-f]{6,}\b"  # Addresses.
    r"|\b\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+|\b\d\d:\d\d:\d\d[\d.]*|\b(?:in|after|took) [\d.]+ ?m?s\b"  # Times.
    r"|(?<![\w.])/(?:private/)?(?:tmp|var/tmp|var/folders)/(?:[^\s'\"/]+/)*"  # Temporary folders.
    r"|\.[a-z]{1,4}(?::\d+(?::\d+)?|\"?, line \d+)",  # Line numbers.
    re.IGNORECASE,
)
_LAST_LINES = 20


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


def ends_the_same(new: str, old: str) -> bool:
    """For output with no results by test: whether its last lines hold nothing new but numbers."""
    now, before = (
        [" ".join(_words(re.sub(r"\d+|[.=]{2,}", "", line))) for line in text.splitlines()] for text in (new, old)
    )
    return set(now[-_LAST_LINES:]) <= set(before)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\S", _INCIDENTAL.sub("", text))
