"""Files that hold output too long to show, for the model to read in pieces."""

import os
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

from my_agent.workspace.layout import Layout

MAX_CHARACTERS = 5_000_000
MAX_FILES = 50


def shorten(text: str, head: int, tail: int) -> str:
    """Keep about `head` characters from the start and `tail` from the end."""
    if len(text) <= head + tail:
        return text
    return join_ends(text[:head], text[-tail:], f"{len(text) - head - tail:,} characters")


def join_ends(head: str, tail: str, missing: str) -> str:
    """Both ends round a gap, cut at boundaries: half a line misleads, and half a secret escapes redaction."""
    near = 300
    end = next((at for mark in "\n " if (at := head.rfind(mark, -near)) >= 0), -near)
    start = next((at + 1 for mark in "\n " if (at := tail.find(mark, 0, near)) >= 0), near)
    return f"{head[:end]}\n[… about {missing} left out …]\n{tail[start:]}"


class Spill:
    def __init__(self, layout: Layout, redact: Callable[[str], str]) -> None:
        self._folder = layout.spill
        self._redact = redact
        self._saved: deque[Path] = deque()

    def save(self, text: str) -> Path:
        """Write the text, redacted and capped, to a new private file. The oldest files make room."""
        kept = self._redact(shorten(text, MAX_CHARACTERS * 4 // 5, MAX_CHARACTERS // 5))
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(".txt", "output-", self._folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(kept.encode(errors="replace"))
        self._saved.append(Path(name))
        if len(self._saved) > MAX_FILES:
            self._saved.popleft().unlink(missing_ok=True)
        return Path(name)
