"""Long output: its two ends in bounded memory, and files that hold it for the model to read in pieces."""

import asyncio
import codecs
import locale
import os
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

from my_agent.workspace.layout import Layout

MAX_CHARACTERS = 5_000_000
MAX_FILES = 50
HEAD_BYTES = 3_900_000
TAIL_BYTES = 1_000_000
WHOLE_MB = 64
"""How much is kept of output in which results are to be read."""
LIVE_BYTES = 8_000
LIVE_SECONDS = 0.05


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
        return self.keep(kept.encode(errors="replace"), ".txt")

    def keep(self, data: bytes, suffix: str) -> Path:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(suffix, "output-", self._folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        self._saved.append(Path(name))
        if len(self._saved) > MAX_FILES:
            self._saved.popleft().unlink(missing_ok=True)
        return Path(name)


def encoding() -> str:
    """The locale's encoding, in which programs read and write."""
    return locale.getpreferredencoding(False)


class Capture:
    def __init__(self, on_output: Callable[[str], None] | None = None, has_results: bool = False) -> None:
        self.total = 0
        """How many bytes have come since the last `take`."""
        self._room = WHOLE_MB * 1_000_000 - TAIL_BYTES if has_results else HEAD_BYTES
        self._head = bytearray()
        self._tail = bytearray()
        self._on_output = on_output
        self._live = b""
        self._decoder = codecs.getincrementaldecoder(encoding())("replace")
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = self._room - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-TAIL_BYTES]
        if self._on_output:
            self._live = (self._live + data[-LIVE_BYTES:])[-LIVE_BYTES:]
            self._timer = self._timer or asyncio.get_running_loop().call_later(LIVE_SECONDS, self._show)

    @property
    def is_cut(self) -> bool:
        return self.total > self._room + TAIL_BYTES

    def take(self) -> str:
        """What has come since the last call. It ends the live view."""
        self._show()
        self._on_output = None
        head, tail, missing = self._head, self._tail, self.total - len(self._head) - len(self._tail)
        self._head, self._tail, self.total = bytearray(), bytearray(), 0
        if not missing:
            return (head + tail).decode(encoding(), "replace")
        return join_ends(head.decode(encoding(), "replace"), tail.decode(encoding(), "replace"), f"{missing:,} bytes")

    def _show(self) -> None:
        if self._timer:
            self._timer.cancel()
        live, self._live, self._timer = self._live, b"", None
        if self._on_output and (text := self._decoder.decode(live)):
            self._on_output(text)
