"""Telling the user why a snapshot is slow."""

import time
from collections import Counter

from my_agent.i18n import msg
from my_agent.ports import Warn

FIRST_SECONDS = 2.0
REPEAT_SECONDS = 10.0
_FILE_BYTES = 20_000
"""Opening and storing a file takes about as long as reading this much."""
_WORTH_BYTES = 10_000_000
"""With less read, the machine is slow and no folder is to blame."""


class Progress:
    """Counts what one scan reads, and reports it once the scan has become slow."""

    def __init__(self, tell: Warn) -> None:
        self._tell = tell
        self._due = time.monotonic() + FIRST_SECONDS
        self._told = False
        self._files = Counter[str]()
        self._bytes = Counter[str]()

    def add(self, path: str, size: int) -> None:
        """Count a file that has been read, for the folder at the top of its path."""
        place = "".join(path.partition("/")[:2])
        self._files[place] += 1
        self._bytes[place] += size
        if time.monotonic() >= self._due and self._bytes.total() + _FILE_BYTES * self._files.total() >= _WORTH_BYTES:
            self._due, self._told = time.monotonic() + REPEAT_SECONDS, True
            self._tell(msg("Recording the workspace for undo: {amount} so far. Largest: {places}.", **self._facts()))

    def finish(self) -> None:
        if self._told:
            self._tell(
                msg("Recorded {amount}. Largest: {places}. What `.gitignore` names is passed over.", **self._facts())
            )

    def _facts(self) -> dict[str, str]:
        largest = sorted(self._files, key=lambda place: -self._bytes[place] - _FILE_BYTES * self._files[place])[:3]
        places = ", ".join(f"{place} ({_amount(self._files[place], self._bytes[place])})" for place in largest)
        return {"amount": _amount(self._files.total(), self._bytes.total()), "places": places}


def _amount(files: int, size: int) -> str:
    megabytes = f"{size / 1e6:,.0f} MB"
    return msg("{size} in {count} files", size=megabytes, count=f"{files:,}") if files > 1 else megabytes
