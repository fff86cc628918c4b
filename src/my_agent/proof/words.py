"""Code and the names of tests, quoted for a sentence."""

from collections.abc import Sequence

from my_agent.i18n import msg

_QUOTE_LIMIT = 110


def quote(code: str) -> str:
    return f"`{one_line(code, _QUOTE_LIMIT)}`"


def some(names: Sequence[str], most: int = 3) -> str:
    named = ", ".join(map(quote, names[:most]))
    return named if len(names) <= most else msg("{tests} (and {count} more)", tests=named, count=len(names) - most)


def first_difference(old: Sequence[str], new: Sequence[str]) -> str:
    """Where two different lists of lines part, as a clause."""
    was, now = set(old), set(new)
    gone = next((line for line in old if line not in now), None)
    added = next((line for line in new if line not in was), None)
    if gone is not None and added is not None:
        before, after = _contrast(gone, added)
        return msg("{old} became {new}", old=before, new=after)
    if gone is not None:
        return msg("{line} was removed", line=quote(gone))
    return msg("lines were reordered or repeated") if added is None else msg("{line} was added", line=quote(added))


def one_line(text: str, limit: int) -> str:
    line = "".join(c if c.isprintable() else "?" for c in " ".join(text[: limit * 20].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _contrast(old: str, new: str) -> tuple[str, str]:
    """Both quoted, from late enough on to show where they differ."""
    old, new = " ".join(old.split()), " ".join(new.split())
    shared = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    start = shared - _QUOTE_LIMIT // 2
    if start <= 0 or max(len(old), len(new)) <= _QUOTE_LIMIT:
        return quote(old), quote(new)
    return quote(f"…{old[start:]}"), quote(f"…{new[start:]}")
