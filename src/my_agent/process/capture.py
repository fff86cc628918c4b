"""A command's output in bounded memory: its start, its end, and a throttled live view."""

import asyncio
import codecs
import locale
from collections.abc import Callable

from my_agent.process.spill import join_ends

HEAD_BYTES = 3_900_000
TAIL_BYTES = 1_000_000
LIVE_BYTES = 8_000
LIVE_SECONDS = 0.05


def encoding() -> str:
    """The locale's encoding, in which programs read and write."""
    return locale.getpreferredencoding(False)


class Capture:
    def __init__(self, on_output: Callable[[str], None] | None = None) -> None:
        self.total = 0
        """How many bytes have come since the last `take`."""
        self._head = bytearray()
        self._tail = bytearray()
        self._on_output = on_output
        self._live = b""
        self._decoder = codecs.getincrementaldecoder(encoding())("replace")
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-TAIL_BYTES]
        if self._on_output:
            self._live = (self._live + data[-LIVE_BYTES:])[-LIVE_BYTES:]
            self._timer = self._timer or asyncio.get_running_loop().call_later(LIVE_SECONDS, self._show)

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
