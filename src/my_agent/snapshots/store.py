"""Byte-exact records of the workspace, to show what a run changed and to undo it."""

import asyncio
import contextlib
import errno
import json
import os
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from my_agent.git.change import GitChange
from my_agent.i18n import msg
from my_agent.models.config import SnapshotOptions
from my_agent.models.evidence import FileChange, FileDiff, Segment
from my_agent.ports import Warn
from my_agent.snapshots import patches
from my_agent.snapshots.archive import Archive, MissingError, SnapshotError
from my_agent.snapshots.changes import FileVersion, net_changes
from my_agent.snapshots.from_git import without_change
from my_agent.snapshots.restore import Restored, Restorer
from my_agent.snapshots.retention import DATABASE, Lease, prune_others
from my_agent.snapshots.scanner import Scanner
from my_agent.snapshots.undo import are_stored, commit_holding, lost, plan, unkept
from my_agent.workspace.layout import Layout

__all__ = ["Restored", "SnapshotError", "Snapshots"]

T = TypeVar("T")
_LARGEST_STORABLE = 900_000_000
_DYING_SECONDS = 0.75
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class _DamagedError(SnapshotError):
    """The store was damaged, and has been set aside."""


class Snapshots:
    """The snapshots of one workspace, kept in `directory`, which is made on first use. Raises `SnapshotError`."""

    def __init__(
        self, layout: Layout, directory: Path, options: SnapshotOptions, warn: Warn, aside: Path | None = None
    ) -> None:
        """Below `aside`, each restore keeps what it deletes or overwrites."""
        self.layout = layout
        self.directory = directory.resolve()
        self._file = self.directory / DATABASE
        self._aside = aside or self.directory / "set-aside"
        self.limit = min(int(options.max_file_mb * 1e6), _LARGEST_STORABLE)
        """The size of the largest file that is stored."""
        self._keep_days = options.keep_days
        self._max_total = int(options.max_total_mb * 1e6)
        self._warn = warn
        self.keeps_ignored = True
        """False where the workspace is a throwaway copy."""
        self.full: dict[str, str] = {}
        """For each snapshot taken, the latest full snapshot: one that also holds the ignored files."""
        self.were_lost = False
        """Damage has cost snapshots that this process took."""
        self._taken: set[str] = set()
        self._latest = ""
        self._lease: Lease | None = None
        self._patterns: list[str] = []
        self._paths: list[str] = []
        self._archive: Archive | None = None
        self._scanner: Scanner | None = None
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def watch(self, patterns: Iterable[str]) -> None:
        """From now on, record files that match these `.gitignore` patterns even if they are ignored."""
        self._patterns += patterns

    def watch_path(self, path: Path) -> None:
        if self.layout.root in path.parents:
            self._paths.append(self.layout.show(path))

    async def take(self, since: str | None = None, only: Iterable[Path] = (), *, ignored: bool = False) -> str:
        """Take a snapshot. Its id depends only on what the workspace holds, the names of ignored files included.

        `since` is the snapshot that this one will be compared with; given that, moves and git's doings are noted.
        With `only`, folders that hold none of those files may be taken over from `since` without a look.
        Without `ignored`, the full snapshot has the ignored files as they were last seen.
        """
        paths = [self.layout.show(path) for path in only if self.layout.root in path.parents and not ignored]
        watched, loop = (self._patterns[:], self._paths[:]), asyncio.get_running_loop()

        def warn(text: str) -> None:
            with contextlib.suppress(RuntimeError):  # The scan may outlast the loop.
                loop.call_soon_threadsafe(self._warn, text)

        def scan(archive: Archive) -> tuple[str, str]:
            if self._scanner is None:
                self._scanner = Scanner(self.layout, archive, self.directory, self.limit, self._closing)
            self._scanner.watch(*watched)
            try:
                return self._scanner.scan(warn, since, paths, ignored and self.keeps_ignored)
            except MissingError as error:  # A scan asks only for what the archive says that it holds.
                raise sqlite3.DatabaseError("part of it is missing") from error

        try:
            snapshot, full = await self.work(scan)
        except _DamagedError as error:
            self._warn(error.args[0])
            snapshot, full = await self.work(scan)
        self.full[snapshot], self._latest = full, snapshot
        self._taken |= {snapshot, full}
        return snapshot

    async def changes(self, segments: Sequence[Segment], *, raw: bool = False) -> list[FileChange]:
        """The net effect of the segments, by path. A path that ends in a slash is a folder's.

        What a merge, a rebase or a change of branch brought in is left out, unless `raw`.
        """
        if not segments:
            return []
        return await self.work(lambda archive: net_changes(archive, self.layout.root, segments, raw))

    async def without(self, snapshot: str, change: GitChange) -> str:
        """The id of that snapshot, had the change not been made."""

        def is_withheld(path: str) -> bool:
            return self.layout.is_hidden(self.layout.root / path) or self.layout.is_own(self.layout.root / path)

        id = await self.work(lambda archive: without_change(archive, snapshot, change, is_withheld))
        self._taken.add(id)
        return id

    async def since_kill(self, before: str, alive: float, *, full: bool = False) -> Segment:
        """The segment from the start of a call that a kill left open until now. `alive` is when it last ran."""

        def is_later(change: FileChange) -> bool:
            try:  # Unlike the time of modification, this one is also set by a rename or a change of mode.
                return (self.layout.root / change.path).lstat().st_ctime > alive + _DYING_SECONDS
            except OSError:  # Putting back a deleted file loses nothing.
                return False

        now = await self.take(ignored=full)
        segment = Segment(before=before, after=self.full[now] if full else now)
        later = tuple(change.path for change in await self.changes([segment]) if is_later(change))
        return segment.model_copy(update={"later": later})

    async def read(self, ref: str, limit: int | None = None) -> bytes:
        """The content of one side of a change. Over `limit` bytes, a binary note that differs when the file does."""
        return await self.work(partial(FileVersion.parse(ref).content, limit=limit))

    async def diffs(self, changes: Sequence[FileChange], redact: Callable[[str], str] = str) -> list[FileDiff]:
        def read(archive: Archive, change: FileChange) -> FileDiff:
            text = redact(patches.readable_diff(archive, change))
            return FileDiff(path=redact(change.path), status=change.status, text=text)

        return await self.work(lambda archive: [read(archive, change) for change in changes]) if changes else []

    async def diff(self, changes: Sequence[FileChange]) -> str:
        return "".join(file.text for file in await self.diffs(changes))

    async def patch(self, changes: Sequence[FileChange]) -> bytes:
        """The changes as a patch for `git apply`."""
        stored = []
        for change in changes:
            if patches.is_stored(change):
                stored.append(change)
            else:
                self._warn(f"The patch leaves out {change.path}, which snapshots do not hold.")
        return await self.work(partial(patches.exact_patch, changes=stored)) if stored else b""

    async def restore(self, changes: Sequence[FileChange]) -> Restored:
        return await self.work(lambda archive: self._restorer(archive).restore(changes))

    async def undo(
        self,
        segments: Sequence[Segment],
        paths: Sequence[str] = (),
        *,
        redo: bool = False,
        dry_run: bool = False,
        began: str = "",
    ) -> Restored:
        """Revert what the segments did, or with `redo` do it again: to all files, or to these files and folders.

        Commits from the time `began` on are looked at, to name one that holds what is reverted.
        """

        def undo(archive: Archive) -> Restored:
            steps = plan(archive, self.layout, segments, paths, redo)
            by_git = any(archive.transition(segment.before, segment.after).steps for segment in segments)
            changed = [change.path for change in steps[0]]
            commit = commit_holding(self.layout.root, changed, began) if began and not redo else ""
            result = self._restorer(archive, dry_run).restore(*steps)
            return replace(result, by_git=by_git and not redo, commit=commit if result.restored else "")

        return await self.work(undo, mends=False) if segments else Restored()

    async def lost(self, segments: Sequence[Segment]) -> list[str]:
        """The files and folders that the segments deleted or changed, and that undo cannot bring back."""
        return await self.work(lambda archive: lost(archive, self.layout, segments)) if segments else []

    async def unkept(self, paths: Iterable[Path], segments: Sequence[Segment]) -> tuple[Path, ...]:
        """What would be lost if these files and folders were destroyed now. What the segments made is no loss."""
        root = self.layout.root
        if not (names := [self.layout.show(path) for path in paths if root in path.parents and self.keeps_ignored]):
            return ()
        if await self.work(lambda archive: are_stored(archive, root, self._latest, names, self.limit)):
            return ()  # As for most commands, which so need no third scan.
        now = await self.take(ignored=True)
        found = await self.work(lambda archive: unkept(archive, self.layout, segments, self.full[now], names))
        return tuple(root / name for name in found)

    async def prune(self) -> None:
        """Drop what is past its time or the total size, in this store and those beside it.

        Other workspaces make room first. What this process took, or another may be using, always stays.
        """

        def prune(archive: Archive) -> None:
            archive.prune(self._keep_days)
            others = prune_others(self.directory, self._keep_days, self._max_total - archive.size())
            if others + archive.size() > self._max_total and self._lease and self._lease.is_only():
                archive.shrink(self._max_total - others, self._taken)

        if self._file.exists():
            await self.work(prune, mends=False)

    async def aclose(self) -> None:
        """Close the store, and stop a snapshot that a cancelled `take` left in progress."""

        def close() -> None:
            with self._lock:
                if self._archive:
                    self._archive.close()
                if self._lease:
                    self._lease.close()
                self._archive = self._scanner = self._lease = None
                self._closing.clear()

        self._closing.set()
        await asyncio.to_thread(close)

    def _restorer(self, archive: Archive, dry_run: bool = False) -> Restorer:
        return Restorer(archive, self.layout, self.limit, aside=self._aside, dry_run=dry_run)

    async def work(self, job: Callable[[Archive], T], *, mends: bool = True) -> T:
        """Do a job in a thread, with the archive to itself. If it `mends`, a damaged store makes way for a new one."""

        def work() -> T:
            with self._lock:
                try:
                    self._lease = self._lease or Lease(self.directory, self._keep_days)
                    self._archive = self._archive or Archive(self._file)
                    return job(self._archive)
                except (OSError, sqlite3.DatabaseError, zlib.error, json.JSONDecodeError) as error:
                    if mends and _is_damage(error):
                        raise self._start_afresh(error) from error
                    problem = msg("Snapshots in {folder} failed: {why}.", folder=self.directory, why=self._why(error))
                    raise SnapshotError(problem) from error

        return await asyncio.to_thread(work)

    def _why(self, error: Exception) -> object:
        """SQLite may report a full disk as a mere "I/O error"."""
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self.directory).free < 100_000:
                return os.strerror(errno.ENOSPC)
        return error

    def _start_afresh(self, why: Exception) -> _DamagedError:
        if self._archive:
            self._archive.close()
        self._archive = self._scanner = None
        self.were_lost = bool(self._taken)
        damaged = self._file.with_name("damaged.sqlite")
        for ending in ("-wal", "-shm", ""):
            with contextlib.suppress(OSError):
                Path(f"{self._file}{ending}").replace(f"{damaged}{ending}")
        return _DamagedError(
            msg(
                "The snapshots were damaged ({why}), so they begin afresh and earlier runs cannot be undone. "
                "The old file is {path}.",
                why=why,
                path=damaged,
            )
        )


def _is_damage(error: Exception) -> bool:
    """Whether the fault is in the file, and not in the disk or a lock. Only SQLite's own errors have a name."""
    return not isinstance(error, OSError) and getattr(error, "sqlite_errorname", _DAMAGE[0]).startswith(_DAMAGE)
