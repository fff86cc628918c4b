"""Filling a check's copy with the workspace's files. In a kept copy, only what differs on either side is copied."""

import os
import shutil
import stat
import time
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from my_agent.copies.slots import Stamps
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


class Mirror:
    """Makes one folder equal to another, but for what is `withheld`. `known` holds the stamps of the last time."""

    def __init__(self, known: Stamps, withheld: Container[str]) -> None:
        self.stamps: Stamps = {}
        self.withheld = withheld
        self._known = known
        self._started = time.time_ns()

    def fill_folder(self, folder: str, copy: str, entries: Mapping[str, str] | None = None) -> None:
        """`entries` are the folder's in a snapshot, if it is in one."""
        os.chmod(copy, 0o700)
        known = self._known.get(copy, {})
        stamps = self.stamps[copy] = {}
        left_over = {item.name: item for item in os.scandir(copy)}
        for source in filter(self._is_wanted, list(os.scandir(folder))):
            name, target = source.name, f"{copy}/{source.name}"
            entry, there = entries.get(name, "") if entries else "", left_over.pop(name, None)
            try:
                if source.is_dir(follow_symlinks=False):
                    self._take_folder(source.path, target, entry, there)
                elif self._is_copied(source, entry):
                    stamps[name] = self._take_file(source, target, there, known.get(name))
                else:
                    remove(target)
            except _UNREADABLE:
                remove(target)
        for item in filter(self._is_litter, left_over.values()):
            remove(item.path)
        shutil.copymode(folder, copy)

    def _is_wanted(self, source: os.DirEntry[str]) -> bool:
        return source.path not in self.withheld

    def _is_litter(self, left_over: os.DirEntry[str]) -> bool:
        return True

    def _is_copied(self, source: os.DirEntry[str], entry: str) -> bool:
        return source.is_symlink() or source.is_file()

    def _take_file(self, source: os.DirEntry[str], copy: str, there: os.DirEntry[str] | None, known: int | None) -> int:
        """Copy a file unless its stamp holds. Equal content is not enough, since `make` goes by files' times."""
        found = source.stat(follow_symlinks=False)
        if there:
            if known == _stamp(found, there.stat(follow_symlinks=False)):
                return known
            remove(copy)
        self._copy_file(source, copy)
        return _stamp(found, os.lstat(copy)) if is_settled(found, self._started) else _NO_STAMP

    def _copy_file(self, source: os.DirEntry[str], copy: str) -> None:
        shutil.copy2(source.path, copy, follow_symlinks=False)

    def _take_folder(self, source: str, copy: str, entry: str, there: os.DirEntry[str] | None) -> None:
        if not (there and there.is_dir(follow_symlinks=False)):
            remove(copy)
            os.mkdir(copy)
        self.fill_folder(source, copy, self._entries(entry))

    def _entries(self, entry: str) -> Mapping[str, str] | None:
        return None


class Filler(Mirror):
    """Decides what is copied of the workspace, and what is lent.

    Dependency folders are left to `Packages`, and are links until then. Other ignored folders are copied if small,
    since old code must not build into them.
    """

    def __init__(self, snapshots: Snapshots, archive: Archive, changes: Iterable[FileChange], known: Stamps) -> None:
        self._layout = layout = snapshots.layout
        super().__init__(known, set(map(str, (*layout.hidden, *layout.own, layout.spill, snapshots.directory))))
        self.dependencies: list[str] = []
        self.large: list[str] = []
        self._limit = snapshots.limit
        self._archive = archive
        self._changed = {str(folder) for change in changes for folder in (layout.root / change.path).parents}

    def _is_wanted(self, source: os.DirEntry[str]) -> bool:
        return source.name not in _NEVER and super()._is_wanted(source)

    def _is_copied(self, source: os.DirEntry[str], entry: str) -> bool:
        found = source.stat(follow_symlinks=False)
        if not stat.S_ISREG(found.st_mode):
            links_to_packages = source.name in skipped_folders.DEPENDENCIES and os.path.isdir(source)
            if links_to_packages and not Path(source).resolve().is_relative_to(self._layout.root):
                self.dependencies.append(self._layout.show(Path(source)))
            return stat.S_ISLNK(found.st_mode)
        if found.st_size <= self._limit or entry.startswith(FILE):
            return True
        self.large.append(self._layout.show(Path(source)))
        return False

    def _take_folder(self, source: str, copy: str, entry: str, there: os.DirEntry[str] | None) -> None:
        is_recorded, name = entry.startswith(FOLDER), os.path.basename(source)
        names = () if is_recorded else os.listdir(source)
        is_named_so = name in skipped_folders.DEPENDENCIES or (name == "vendor" and source not in self._changed)
        if not is_recorded and (is_named_so or skipped_folders.is_environment(names)):
            remove(copy)
            os.symlink(source, copy)
            self.dependencies.append(self._layout.show(Path(source)))
        elif skipped_folders.is_tagged_cache(names):
            remove(copy)
        elif is_recorded or source in self._changed or is_small(source, MAX_IGNORED_BYTES):
            super()._take_folder(source, copy, entry, there)
        else:
            remove(copy)
            self.large.append(self._layout.show(Path(source)))

    def _entries(self, entry: str) -> Mapping[str, str] | None:
        return self._archive.tree(TreeEntry.parse(entry).digest) if entry.startswith(FOLDER) else None


def _stamp(original: os.stat_result, copy: os.stat_result) -> int:
    return hash((identity_of(original), identity_of(copy)))


def is_small(folder: str, limit: int) -> bool:
    size = os.path.getsize(folder) if os.path.isfile(folder) else 0
    for place, _, files in os.walk(folder):
        size += sum(max(os.lstat(os.path.join(place, name)).st_size, _BLOCK) for name in files)
        if size > limit:
            break
    return size <= limit
