"""Locks between processes. The system releases them when their holder ends, however it ends."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_RETRY_SECONDS = 0.05


@contextmanager
def locked(path: Path, *, create: bool = False, shared: bool = False, wait: float | None = None) -> Iterator[int]:
    """Hold the lock on a file or folder, and yield its descriptor.

    With `create` it is a file, which is opened for writing, and made with its folders if it is missing.
    Raises `BlockingIOError` if another still holds it after `wait` seconds. None waits for as long as it takes.
    """
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW if create else os.O_RDONLY, 0o600)
    try:
        kind, deadline = fcntl.LOCK_SH if shared else fcntl.LOCK_EX, time.monotonic() + (wait or 0)
        while True:
            try:
                fcntl.flock(descriptor, kind if wait is None else kind | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise BlockingIOError(errno.EAGAIN, "it is in use by another process", str(path)) from None
                time.sleep(_RETRY_SECONDS)
        yield descriptor
    finally:
        os.close(descriptor)
