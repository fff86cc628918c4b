"""The kinds of finding that a diff can raise. Scripts rely on these names."""

from collections.abc import Sequence
from enum import StrEnum

from my_agent.i18n import tr
from my_agent.models.evidence import Finding

_QUOTE_LIMIT = 110
_DETAIL_LIMIT = 400
_LINES_SHOWN = 8


class Kind(StrEnum):
    TEST_DELETED = "test_deleted"
    TEST_SKIPPED = "test_skipped"
    TEST_WEAKENED = "test_weakened"
    TEST_DESELECTED = "test_deselected"
    TEST_DATA_CHANGED = "test_data_changed"
    RUNNER_CONFIG_CHANGED = "runner_config_changed"
    RUNNER_TAMPERED = "runner_tampered"
    CHECK_SCRIPT_CHANGED = "check_script_changed"

    def at(self, path: str | None, detail: str, old: Sequence[str] = (), new: Sequence[str] = ()) -> Finding:
        old_lines, new_lines = (tuple(line[:_DETAIL_LIMIT] for line in lines[:_LINES_SHOWN]) for lines in (old, new))
        return Finding(
            kind=self.value, path=path, detail=_clip(detail, _DETAIL_LIMIT), old_lines=old_lines, new_lines=new_lines
        )


def quote(code: str) -> str:
    return f"`{_clip(code, _QUOTE_LIMIT)}`"


def some(tests: Sequence[str], most: int = 3) -> str:
    named = ", ".join(map(quote, tests[:most]))
    return named if len(tests) <= most else tr("{tests} (and {count} more)", tests=named, count=len(tests) - most)


def contrast(old: str, new: str) -> tuple[str, str]:
    """Both quoted, from late enough on to show where they differ."""
    old, new = " ".join(old.split()), " ".join(new.split())
    shared = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    start = shared - _QUOTE_LIMIT // 2
    if start <= 0 or max(len(old), len(new)) <= _QUOTE_LIMIT:
        return quote(old), quote(new)
    return quote(f"…{old[start:]}"), quote(f"…{new[start:]}")


def first_difference(old: list[str], new: list[str]) -> str:
    """Where two different lists of lines part, as a clause."""
    gone = next((line for line in old if line not in new), None)
    added = next((line for line in new if line not in old), None)
    if gone is not None and added is not None:
        return " became ".join(contrast(gone, added))
    if gone is not None:
        return f"{quote(gone)} was removed"
    return "lines were reordered or repeated" if added is None else f"{quote(added)} was added"


def _clip(text: str, limit: int) -> str:
    line = "".join(c if c.isprintable() else "?" for c in " ".join(text[: limit * 20].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"
