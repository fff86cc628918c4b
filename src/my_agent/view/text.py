"""Text helpers: removing control characters, shortening, and formatting numbers."""

import re

from my_agent.i18n import display
from my_agent.workspace.text import without_escapes

# Controls other than tab and newline, the marks that reorder text, and lone surrogates.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_END = re.compile("\r+\n?|[\u2028\u2029]")


def printable(text: str) -> str:
    """The text to show: a sentence translated, no escapes or controls but tabs, and `\\n` for every line end."""
    return _CONTROL.sub("", _LINE_END.sub("\n", without_escapes(display(text))))


def spelled_out(text: str) -> str:
    """Write control characters as escapes. This is for what a person approves, where nothing may be hidden."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(display(text)[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int) -> str:
    """A number of tokens, such as 950, 12.3k or 1.2M."""
    if number < 1000:
        return str(number)
    return f"{number / 1e3:.1f}k" if number < 999_950 else f"{number / 1e6:.1f}M"


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def dollars(cost: float) -> str:
    return f"${cost:.2f}" if cost >= 1 else f"${cost:.4f}"
