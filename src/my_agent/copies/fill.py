"""Filling a check's copy with the workspace's files. In a kept copy, only what differs on either side is copied."""

import os
import shutil
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from my_agent.copies.slots import CopySlot, Stamps
from my_agent.models.evidence import FileChange
from my_agent.snapshots.archive import Archive
from my_agent.snapshots.entries import FILE, FOLDER, TreeEntry, identity_of, is_settled
from my_agent.snapshots.store import Snapshots
from my_agent.workspace import skipped_folders
from my_agent.workspace.removal import remove

MAX_IGNORED_BYTES = 200_000_000
"""How much is copied of an ignored folder, counting at least a block for each file."""
_BLOCK = 16_384
_NEVER = skipped_folders.REPOSITORIES | skipped_folders.CACHES
_UNREADABLE = (PermissionError, FileNotFoundError, NotADirectoryError)
"""What cannot be read or has just gone is no use to a check either."""
_NO_STAMP = 0


class Filler:
    """Decides what is copied and what is lent.

    Dependency folders are lent. Other ignored folders are copied if small, since old code must not build into them.
    """

    def __init__(self, snapshots: Snapshots, archive: Archive, changes: Iterable[FileChange]) -> None:
        self.dependencies: list[str] = []
        self.large: list[str] = []
        self._layout = layout = snapshots.layout
        self._limit = snapshots.limit
        self._archive = archive
        self._changed = {str(folder) for change in changes for folder in (layout.root / change.path).parents}
        self._withheld = set(map(str, (*layout.hidden, *layout.own, layout.spill, snapshots.directory)))
        self._started = time.time_ns()
        self._known: Stamps = {}
        self._stamps: Stamps = {}

    def fill(self, slot: CopySlot, copy: Path, snapshot: str) -> None:
        """Make the copy equal to the workspace. `snapshot` is of the workspace now, and tells what is ignored."""
        self._known = slot.open(copy)
        self._fill_folder(str(self._layout.root), str(copy), snapshot)
        slot.keep(self._stamps)

    def _fill_folder(self, folder: str, copy: str, tree: str | None) -> None:
        os.chmod(copy, 0o700)
        entries, known = self._archive.tree(tree), self._known.get(folder, {})
        stamps = self._stamps[folder] = {}
        left_over = {item.name: item for item in os.scandir(copy)}
        for source in list(os.scandir(folder)):
            name, target = source.name, f"{copy}/{source.name}"
            if name in _NEVER or source.path in self._withheld:
                continue
            entry, there = entries.get(name, ""), left_over.pop(name, None)
            try:
                if source.is_dir(follow_symlinks=False):
                    self._take_folder(source.path, target, entry, there)
                elif self._is_copied(source, entry):
                    stamps[name] = self._take_file(source, target, there, known.get(name))
                else:
                    remove(target)
            except _UNREADABLE:
                remove(target)
        for item in left_over.values():
            remove(item.path)
        shutil.copymode(folder, copy)

    def _is_copied(self, source: os.DirEntry[str], entry: str) -> bool:
        found = source.stat(follow_symlinks=False)
        if not stat.S_ISREG(found.st_mode):
            return stat.S_ISLNK(found.st_mode)
        if found.st_size <= self._limit or entry.startswith(FILE):
            return True
        self.large.append(self._layout.show(Path(source)))
        return False

    def _take_file(self, source: os.DirEntry[str], copy: str, there: os.DirEntry[str] | None, known: int | None) -> int:
        """Copy a file unless its stamp holds. Equal content is not enough, since `make` goes by files' times."""
        found = source.stat(follow_symlinks=False)
        if there:
            if known == _stamp(found, there.stat(follow_symlinks=False)):
                return known
            remove(copy)
        shutil.copy2(source.path, copy, follow_symlinks=False)
        return _stamp(found, os.lstat(copy)) if is_settled(found, self._started) else _NO_STAMP

    def _take_folder(self, source: str, copy: str, entry: str, there: os.DirEntry[str] | None) -> None:
        is_recorded = entry.startswith(FOLDER)
        names = () if is_recorded else os.listdir(source)
        is_named_so = os.path.basename(source) in skipped_folders.DEPENDENCIES
        if not is_recorded and (is_named_so or skipped_folders.is_environment(names)):
            remove(copy)
            os.symlink(source, copy)
            self.dependencies.append(self._layout.show(Path(source)))
        elif skipped_folders.is_tagged_cache(names):
            remove(copy)
        elif is_recorded or source in self._changed or _is_small(source):
            if not (there and there.is_dir(follow_symlinks=False)):
                remove(copy)
                os.mkdir(copy)
            self._fill_folder(source, copy, TreeEntry.parse(entry).digest if is_recorded else None)
        else:
            remove(copy)
            self.large.append(self._layout.show(Path(source)))


def _stamp(original: os.stat_result, copy: os.stat_result) -> int:
    return hash((identity_of(original), identity_of(copy)))


def _is_small(folder: str) -> bool:
    size = 0
    for place, _, files in os.walk(folder):
        size += sum(max(os.lstat(os.path.join(place, name)).st_size, _BLOCK) for name in files)
        if size > MAX_IGNORED_BYTES:
            return False
    return True
