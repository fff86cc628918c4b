"""Restoring files from a snapshot, without overwriting later edits or destroying anything."""

import contextlib
import os
import shutil
import stat
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from my_agent.models.evidence import FileChange
from my_agent.snapshots.archive import Archive
from my_agent.snapshots.changes import MERGED, FileVersion, sides
from my_agent.snapshots.entries import FILE, LINK, UNSTORED, TreeEntry, read_entry
from my_agent.snapshots.moves import Rename, is_within
from my_agent.workspace.atomic import copy_attributes, create, drafting
from my_agent.workspace.layout import Layout
from my_agent.workspace.removal import remove
from my_agent.workspace.skipped_folders import CACHES

Why = Literal["changed", "too_large", "merged", "unwritable", "taken"]


@dataclass
class Restored:
    """What a restore did. A path that already was as before is not named."""

    restored: list[str] = field(default_factory=list)
    removed: set[str] = field(default_factory=set)
    """Those of `restored` that are gone, since they did not exist before."""
    reasons: dict[str, Why] = field(default_factory=dict)
    """Why each of `kept` was."""
    moved: list[Rename] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    """What was deleted or overwritten. Each is in `folder`, at the same path."""
    folder: Path | None = None
    by_git: bool = False
    """A merge, a rebase or a change of branch altered files too, and that stays."""
    commit: str = ""
    """A commit that holds changes which were taken back, and stays."""

    @property
    def kept(self) -> list[str]:
        return sorted(self.reasons)


class _KeptError(Exception):
    """This path must stay as it is."""

    def __init__(self, why: Why) -> None:
        self.why = why


class _SetAside:
    """The folder in which one restore keeps what it deletes or overwrites. Made on first use, and never deleted."""

    def __init__(self, parent: Path, root: Path) -> None:
        self.folder: Path | None = None
        self._parent = parent
        self._root = root

    def take(self, path: Path) -> None:
        """Move a file, a link or a folder out of the workspace."""
        shutil.move(path, self._place(path))

    def keep(self, path: Path) -> None:
        """For a file that is about to be replaced, and must not be missing meanwhile."""
        place = self._place(path)
        if path.lstat().st_nlink == 1:
            # Unlike a copy, a link also gets what a program that has the file open writes from now on.
            with contextlib.suppress(OSError):
                os.link(path, place, follow_symlinks=False)
                return
        shutil.copy2(path, place, follow_symlinks=False)

    def _place(self, path: Path) -> Path:
        if self.folder is None:
            self._parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=self._parent))
        place = self.folder / path.relative_to(self._root)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place


class Restorer:
    """Reverts changes in the workspace, or in a copy of it."""

    def __init__(
        self,
        archive: Archive,
        layout: Layout,
        limit: int,
        *,
        aside: Path | None = None,
        is_copy: bool = False,
        dry_run: bool = False,
    ) -> None:
        """In a throwaway copy there is nobody's work to keep, and so no need for `aside`."""
        self._archive = archive
        self._layout = layout
        self._limit = limit
        self._aside = _SetAside(aside, layout.root) if aside else None
        self._is_copy = is_copy
        self._dry_run = dry_run
        self._result = Restored()
        self._made: set[Path] = set()
        self._emptied: set[Path] = set()
        self._modes: dict[Path, int] = {}
        """Folders get their modes last, since a mode can forbid the writing."""

    def restore(
        self, changes: Sequence[FileChange], renames: Sequence[Rename] = (), stored: Sequence[Rename] = ()
    ) -> Restored:
        """Revert the changes. The renames are made first, and each replaces the changes that it brings about.

        `stored` are moves that the changes revert, by writing the source and removing the target.
        """
        result = self._result
        # An expired snapshot is found out before anything is touched.
        for old, _ in map(sides, [*changes, *(own for rename in renames for own in (*rename.before, *rename.after))]):
            if old and old.entry.kind in (FILE, LINK):
                deque(self._archive.pieces(old.entry.digest), maxlen=0)
        for rename in renames:
            try:
                if self._rename(rename):
                    result.moved.append(rename)
            except (_KeptError, OSError) as error:
                is_taken = isinstance(error, _KeptError) and error.why == "taken"
                result.reasons[rename.source] = "taken" if is_taken else "unwritable"
        by_path = {change.path: change for change in changes}
        for move in stored:
            if move.source in by_path and self._tried([by_path[move.source]]).reasons:
                changes = [change for change in changes if change.path != move.source]
                if _status(self._layout.root / move.target):
                    result.reasons[move.target] = "taken"
        # What could not be moved must not be taken away either.
        settled = {*result.reasons, *(path for rename in result.moved for path in (rename.source, rename.target))}
        self._revert_in_order([change for change in changes if not (settled and is_within(change.path, settled))])
        for folder in sorted(self._modes, reverse=True):
            with contextlib.suppress(OSError):
                folder.chmod(self._modes[folder])
        result.restored.sort()
        result.folder = self._aside.folder if self._aside else None
        return result

    def _tried(self, changes: Sequence[FileChange]) -> Restored:
        return Restorer(self._archive, self._layout, self._limit, dry_run=True).restore(changes)

    def _revert_in_order(self, changes: Sequence[FileChange]) -> None:
        added = sorted((c for c in changes if c.old is None), key=lambda change: change.path, reverse=True)
        others = sorted((c for c in changes if c.old is not None), key=lambda change: change.path)
        self._revert_all(added)
        for folder in sorted(self._emptied, reverse=True):
            with contextlib.suppress(OSError, _KeptError):
                self._remove_folder(folder)
        self._emptied.clear()
        self._revert_all(others)

    def _revert_all(self, changes: Sequence[FileChange]) -> None:
        for change in changes:
            try:
                if self._revert(change):
                    self._result.restored.append(change.path)
                    if change.old is None:
                        self._result.removed.add(change.path)
            except (_KeptError, OSError) as error:
                self._result.reasons[change.path] = error.why if isinstance(error, _KeptError) else "unwritable"

    def _inside(self, name: str) -> Path:
        path = self._layout.root / name
        if ".." in path.parts or self._layout.root not in path.parents or self._layout.is_own(path):
            raise _KeptError("unwritable")
        return path

    def _rename(self, rename: Rename) -> bool:
        source, target = self._inside(rename.source), self._inside(rename.target)
        is_there, is_occupied = _status(source) is not None, _status(target) is not None
        if not (is_there or (rename.before and not is_occupied)):  # It is done.
            return False
        if rename.after and is_occupied and not ((left := self._tried(rename.after)).restored or left.reasons):
            return False  # It is done, and what followed has filled the old place again.
        if rename.before:
            removed = (self._inside(change.path) for change in rename.before if change.old is None)
            self._emptied.update(folder for path in removed for folder in path.parents if folder.is_relative_to(target))
            self._revert_in_order(rename.before)
        is_freed = self._dry_run and any(is_within(path, {rename.target}) for path in self._result.removed)
        if _status(target) and not is_freed:
            raise _KeptError("taken")
        if self._dry_run:
            self._foresee(rename.after)
            return True
        self._make_parents(target, ())
        self._unlock(source.parent)
        source.rename(target)
        self._emptied.update(source.parents[: rename.emptied])
        if rename.after:
            self._revert_in_order(rename.after)
        return True

    def _foresee(self, changes: Sequence[FileChange]) -> None:
        """Count changes as reverted, for a dry run, in which the files that they start from are not in place."""
        self._result.restored += [change.path for change in changes]
        self._result.set_aside += [change.path for change in changes if change.new]

    def _revert(self, change: FileChange) -> bool:
        path, (old, new) = self._inside(change.path), sides(change)
        if self._layout.is_hidden(path):
            raise _KeptError("unwritable")
        changed = (
            self._revert_folder(path, old, new) if change.path.endswith("/") else self._revert_file(path, old, new)
        )
        if new and _is_direct(path):
            self._emptied.update(path.parents[: len(new.folders)])
        return changed

    def _revert_file(self, path: Path, old: FileVersion | None, new: FileVersion | None) -> bool:
        found = _status(path)
        now = read_entry(str(path), found, self._limit)[0] if found and not stat.S_ISDIR(found.st_mode) else None
        if (now and now.without_change_time) == (old and old.entry.without_change_time):
            return False
        if any(version and version.entry.kind == UNSTORED for version in (old, None if self._is_copy else new)):
            raise _KeptError("too_large")
        shared = {version.shared for version in (old, new) if version and version.shared}
        if (shared or now != (new.entry if new else None)) and not self._is_copy:
            if new and not old and self._archive.ignored_time(self._layout.show(path), new.entry.digest):
                return False  # Such as a log or a report that the run began, and later commands have written on.
            raise _KeptError("merged" if MERGED in shared else "changed")
        if old and not self._dry_run:
            self._make_parents(path, old.folders)
            self._write(path, old.entry, found)
        elif not self._dry_run:
            self._unlock(path.parent)
            self._discard(path)
        if now:
            self._result.set_aside.append(self._layout.show(path))
        return True

    def _revert_folder(self, path: Path, old: FileVersion | None, new: FileVersion | None) -> bool:
        found = _status(path)
        mode = self._modes.get(path, stat.S_IMODE(found.st_mode)) if found and stat.S_ISDIR(found.st_mode) else None
        if mode == (old.entry.mode if old else None):
            return False
        if old is None:
            self._remove_folder(path)
            return True
        if mode != (new.entry.mode if new else None):
            raise _KeptError("changed")
        if self._dry_run:
            return True
        if mode is None:
            self._make_parents(path, old.folders)
            path.mkdir()
        self._modes[path] = old.entry.mode
        return True

    def _make_parents(self, path: Path, old_modes: Sequence[int]) -> None:
        modes = dict(zip(path.parents, old_modes, strict=False))
        for folder in reversed(path.parents[: len(path.relative_to(self._layout.root).parts) - 1]):
            if folder.is_symlink():
                raise _KeptError("changed")
            if not folder.is_dir():
                self._unlock(folder.parent)
                folder.mkdir()
                self._made.add(folder)
            if folder in self._made and folder in modes:
                self._modes[folder] = modes[folder]
        self._unlock(path.parent)

    def _remove_folder(self, folder: Path) -> None:
        """Remove a folder that holds nothing but tool caches."""
        inside = os.listdir(folder)
        if not CACHES.issuperset(inside):
            raise _KeptError("changed")
        if not self._dry_run:
            self._unlock(folder.parent)
            for name in inside:
                self._discard(folder / name)
            folder.rmdir()
            self._modes.pop(folder, None)

    def _discard(self, path: Path) -> None:
        if self._aside:
            self._aside.take(path)
        else:
            remove(path)

    def _unlock(self, folder: Path) -> None:
        if not os.access(folder, os.W_OK | os.X_OK):
            mode = stat.S_IMODE(folder.stat().st_mode)
            folder.chmod(mode | stat.S_IRWXU)
            self._modes.setdefault(folder, mode)

    def _write(self, path: Path, entry: TreeEntry, replaced: os.stat_result | None) -> None:
        owner = replaced or path.parent.stat()
        with drafting(path) as draft:
            if entry.kind == LINK:
                os.symlink(self._archive.get(entry.digest), draft)
            else:
                create(draft, self._archive.pieces(entry.digest), sync=False)
                copy_attributes(path, draft)
            with contextlib.suppress(OSError):
                os.lchown(draft, owner.st_uid, owner.st_gid)
            if entry.kind != LINK:
                draft.chmod(entry.mode)
                # With the time of now, old build output would pass for up to date.
                if not self._is_copy and (ns := self._archive.ignored_time(self._layout.show(path), entry.digest)):
                    os.utime(draft, ns=(ns, ns))
            # Last of all, so that it also gets what was saved since the file was looked at.
            if self._aside and (found := _status(path)) and not stat.S_ISDIR(found.st_mode):
                self._aside.keep(path)


def _is_direct(path: Path) -> bool:
    """Whether no link lies on the way. What is found behind one is not the file that was recorded."""
    return not any(map(os.path.islink, path.parents))


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.lstat() if _is_direct(path) else None
    except (FileNotFoundError, NotADirectoryError):
        return None
