"""The folders in a snapshot store that hold copies. A large copy stays in its slot for the next check."""

import contextlib
import itertools
import json
import stat
import time
from pathlib import Path

from my_agent.snapshots.archive import DAY_SECONDS
from my_agent.workspace.locks import locked
from my_agent.workspace.removal import remove

KEEP_FROM_FILES = 200
_PREFIX = "stand-in-"
_STAMPS = "stamps-v3.json"

Stamps = dict[str, dict[str, int]]
"""By folder and name, a hash of the identities that a file and its copy had when the two were the same."""


class CopySlot:
    """A folder for one copy, which nobody else uses until `release`."""

    def __init__(self, store: Path, kind: str = "") -> None:
        self._lock = contextlib.ExitStack()
        self._is_kept = False
        for number in itertools.count():
            self.folder, self._is_first = store / f"{_PREFIX}{kind}{number}", number == 0
            with contextlib.suppress(BlockingIOError):
                self._lock.enter_context(_lock(self.folder))
                break

    def open(self, copy: Path) -> Stamps:
        """Make the folder `copy` if need be, alone in the slot. Returns the stamps of what it holds."""
        stamps, file = {}, self.folder / _STAMPS
        if self.folder.is_symlink():
            self.folder.unlink()
        with contextlib.suppress(OSError, ValueError):
            if stat.S_ISREG(file.lstat().st_mode):
                stamps = json.loads(file.read_bytes())
        self.folder.mkdir(exist_ok=True)
        inner = self.folder
        for name in copy.relative_to(self.folder).parts:
            inner /= name
            for other in inner.parent.iterdir():  # A check may have left anything, such as a link in a folder's place.
                if other != inner or other.is_symlink() or not other.is_dir():
                    remove(other)
            inner.mkdir(exist_ok=True)
        return stamps

    def keep(self, stamps: Stamps, is_large: bool = False) -> None:
        """Keep the copy for the next check, if it is large enough for that to pay."""
        if self._is_first and (is_large or sum(map(len, stamps.values())) >= KEEP_FROM_FILES):
            (self.folder / _STAMPS).write_text(json.dumps(stamps))
            self._is_kept = True

    def keep_whole(self) -> None:
        """Keep what is no copy of anything, such as a cache."""
        self._is_kept = self._is_first

    def release(self) -> None:
        with self._lock:
            if self.folder.is_symlink() or not self._is_kept:
                remove(self.folder)


def prune_copies(stores: Path) -> None:
    """Delete the copies, of every workspace, that have not been used for a day."""
    for folder in stores.glob(f"*/{_PREFIX}*/"):
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - DAY_SECONDS:
                with _lock(folder):
                    remove(folder)


def _lock(folder: Path) -> contextlib.AbstractContextManager[int]:
    return locked(folder.with_name(f".{folder.name}.lock"), create=True, wait=0)
