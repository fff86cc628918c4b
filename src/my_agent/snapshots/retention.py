"""Deleting the snapshot stores of other workspaces: those not opened for long, and those past the total size."""

import json
import os
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from my_agent.snapshots.archive import DAY_SECONDS
from my_agent.workspace.locks import locked

DATABASE = "snapshots.sqlite"
_MARK = "in-use.json"
_DOOMED = ".deleted-"


class Lease:
    """A hold on a store, which keeps other processes from deleting it. Its file says how long to keep the store."""

    def __init__(self, store: Path, keep_days: int) -> None:
        self._store = store
        self._keep_days = keep_days
        self._held = ExitStack()
        self._take()

    def is_only(self) -> bool:
        """Whether no other lease is held on the store."""
        self.close()
        try:
            with locked(self._store / _MARK, create=True, wait=0):
                return True
        except BlockingIOError:
            return False
        finally:
            self._take()

    def close(self) -> None:
        self._held.close()

    def _take(self) -> None:
        while True:
            self._store.mkdir(mode=0o700, parents=True, exist_ok=True)
            mark = self._held.enter_context(locked(self._store / _MARK, create=True, shared=True))
            with suppress(FileNotFoundError):  # The store was deleted while this waited.
                if os.path.samestat(os.fstat(mark), os.stat(self._store / _MARK)):
                    break
            self.close()
        os.write(mark, json.dumps({"version": 1, "keep_days": self._keep_days}).ljust(64).encode())


def prune_others(own: Path, keep_days: int, room: int) -> int:
    """Leave the stores beside `own` at most `room` bytes, deleting the least recently used. Returns what they take."""
    stores = []
    for database in own.parent.glob(f"*/{DATABASE}"):
        if (store := database.parent) != own:
            with suppress(OSError):
                files = [path.stat() for path in store.iterdir() if path.is_file()]
                stores.append((max(file.st_mtime for file in files), sum(file.st_size for file in files), store))
    total = sum(size for _, size, _ in stores)
    for used, size, store in sorted(stores):
        idle_days = (time.time() - used) / DAY_SECONDS
        # Ages are whole days, as within a store.
        unwanted = total > room or store.name.startswith(_DOOMED) or idle_days > _keep_days(store, keep_days) + 1
        if unwanted and _delete(store):
            total -= size
    return total


def _keep_days(store: Path, usual: int) -> int:
    """How long a store is to be kept. Its workspace may have a setting of its own."""
    try:
        return int(json.loads((store / _MARK).read_bytes())["keep_days"])
    except (OSError, ValueError, KeyError, TypeError):
        return usual


def _delete(store: Path) -> bool:
    with suppress(OSError), locked(store / _MARK, create=True, wait=0):
        # Out of the way in one step, so that a process that starts now makes a new store.
        shutil.rmtree(store.rename(store.with_name(_DOOMED + os.urandom(6).hex())), ignore_errors=True)
        return True
    return False
