"""Append-only files of lines, with one writer."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from my_agent.i18n import msg
from my_agent.models.errors import UsageError, failing_as, os_reason
from my_agent.workspace.locks import locked


class BusyError(UsageError):
    """Another process is writing this log."""


def read_lines(path: Path) -> Iterator[bytes]:
    """Whole lines, split on the newline byte only. A torn last line is left out."""
    with path.open("rb") as file:
        for line in file:
            if line.endswith(b"\n") and not line.isspace():
                yield line


def lock_path(path: Path) -> Path:
    return path.parent / ".locks" / path.name


class JsonlWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with contextlib.ExitStack() as opened:
                opened.enter_context(locked(lock_path(path), create=True, wait=0))
                self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "a+b")
                self._lock = opened.pop_all()
        except BlockingIOError:
            raise BusyError(f"{path} is in use by another my-agent process.") from None
        except OSError as error:
            raise UsageError(msg("Cannot write {path}: {why}.", path=path, why=os_reason(error))) from None
        self._trim()

    def _trim(self) -> None:
        """Cut off a torn last line, which would otherwise swallow the next record."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        if (whole := self._file.read(size).rfind(b"\n") + 1) < size:
            self._file.truncate(whole)

    def append(self, line: bytes) -> None:
        """Add `line`, which has no newline of its own."""
        with failing_as("Cannot write {path}: {why}.", self._path):
            self._file.write(line + b"\n")
            self._file.flush()

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def touch(self) -> None:
        os.utime(self._file.fileno())

    def close(self) -> None:
        with contextlib.suppress(OSError):  # Only what `append` has already failed to write can be left to flush.
            self._file.close()
        self._lock.close()
