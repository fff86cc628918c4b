"""A throwaway copy of the workspace, for running a check on the code as it was.

A large one is kept, and next time only what differs on either side is copied again.
"""

import contextlib
import itertools
import json
import os
import shutil
import stat
import tempfile
import time
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import NamedTuple

from my_agent.snapshots.archive import DAY_SECONDS, Archive
from my_agent.snapshots.entries import FILE, FOLDER, LINK, TreeEntry, identity_of, is_settled
from my_agent.workspace import skipped_folders
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.layout import Layout
from my_agent.workspace.locks import locked
from my_agent.workspace.removal import remove
from my_agent.workspace.stand_in import Borrowed, place_for

MAX_IGNORED_BYTES = 200_000_000
"""How much is copied of an ignored folder, counting at least a block for each file."""
KEEP_FROM_FILES = 1000
_BLOCK = 16_384
_PIECE = 65_536
_HOLDER = "stand-in-"
_STAMPS = "stamps-v2.json"
_RECORDED = (FILE, LINK, FOLDER)
_NEVER = skipped_folders.REPOSITORIES | skipped_folders.CACHES
_UNREADABLE = (PermissionError, FileNotFoundError, NotADirectoryError)
"""What cannot be read or has just gone is no use to a check either."""

Stamps = dict[str, int]
"""By name, the hash of a `_File` whose two sides are the same."""
Kept = tuple[int | None, int, dict[str, str], str]
"""Such a hash of a whole folder, its number of names, its folders' entries, and its `Stamps` as JSON."""


class _File(NamedTuple):
    original: int | None
    """A hash of its identity. None if it was written only just now, and so could change unnoticed."""
    copy: object
    """The copy's identity."""


class Holder:
    """A folder in the store for one copy, which nobody else uses until `release`."""

    def __init__(self, store: Path) -> None:
        self._lock = contextlib.ExitStack()
        for number in itertools.count():
            self.folder, self._is_first = store / f"{_HOLDER}{number}", number == 0
            with contextlib.suppress(BlockingIOError):
                self._lock.enter_context(_lock(self.folder))
                break
        self.worth_keeping = False

    def release(self) -> None:
        if self.folder.is_symlink():
            self.folder.unlink()
        elif not (self._is_first and self.worth_keeping):
            remove(self.folder)
        self._lock.close()


def prune_copies(stores: Path) -> None:
    """Of every workspace, those that have not been used for a day."""
    for folder in stores.glob(f"*/{_HOLDER}*/"):
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - DAY_SECONDS:
                with _lock(folder):
                    remove(folder)


def _lock(folder: Path) -> contextlib.AbstractContextManager[int]:
    return locked(folder.with_name(f".{folder.name}.lock"), create=True, wait=0)


class Copier:
    """Dependency folders are linked. Other ignored folders are copied if small: old code must not build into them."""

    def __init__(self, layout: Layout, archive: Archive, changed: Iterable[str], limit: int, store: Path) -> None:
        self._layout = layout
        self._archive = archive
        self._changed = {str(folder) for path in changed for folder in (layout.root / path).parents}
        self._limit = limit
        self._withheld = set(map(str, (*layout.hidden, *layout.own, layout.spill, store)))
        self._borrowed = Borrowed([], [])
        self._known: dict[str, Kept] = {}
        self._stamps: dict[str, Kept] = {}
        self._sources: Mapping[str, int] = {}
        self._started = self._files = 0

    def copy(self, snapshot: str, holder: Holder, sources: Mapping[str, int]) -> Path:
        """`snapshot` is of the workspace as it stands, and tells what is ignored.

        `sources` is from `Scanner.file_stamps`. Equal content is not enough, since `make` goes by files' times.
        """
        self._sources = sources
        stand_in, stamps = place_for(self._layout.root, holder.folder), holder.folder / _STAMPS
        self._started = time.time_ns()
        if holder.folder.is_symlink():
            holder.folder.unlink()
        with contextlib.suppress(OSError, ValueError):
            self._known = json.loads(stamps.read_bytes()) if stat.S_ISREG(stamps.lstat().st_mode) else {}
        holder.folder.mkdir(exist_ok=True)
        for inner in reversed((stand_in, *stand_in.parents)[: len(stand_in.relative_to(holder.folder).parts)]):
            # A check may have left anything here, such as a link in a folder's place.
            for other in inner.parent.iterdir():
                if other != inner or other.is_symlink() or not other.is_dir():
                    _delete(str(other))
            inner.mkdir(exist_ok=True)
        root = TreeEntry(FOLDER, stat.S_IMODE(self._layout.root.stat().st_mode), snapshot)
        self._copy_folder(str(self._layout.root), str(stand_in), root)
        self._borrowed.save(stand_in)
        if self._files >= KEEP_FROM_FILES:
            stamps.write_text(json.dumps(self._stamps))
            holder.worth_keeping = True
        return stand_in

    def _copy_folder(self, folder: str, copy: str, recorded: TreeEntry | None) -> None:
        whole, count, inner, known = kept = self._known.get(folder, (None, 0, {}, "{}"))
        source = self._sources.get(folder)
        if recorded and whole and whole == _folder_stamp(copy, recorded, source, {}):
            self._stamps[folder] = kept
            self._files += count
            for name, entry in inner.items():
                self._copy_folder(os.path.join(folder, name), f"{copy}/{name}", TreeEntry.parse(entry))
            return
        entries = self._archive.tree(recorded and recorded.digest)
        self._files += len(entries)
        files = self._mend_folder(folder, copy, entries, json.loads(known))
        is_plain = all(entry[0] in _RECORDED for entry in entries.values())
        is_as_scanned = source == hash(tuple(files[name].original for name in sorted(files)))
        whole = None
        if recorded and is_plain and is_as_scanned:
            whole = _folder_stamp(copy, recorded, source, files, entries.keys())
        inner = {name: entry for name, entry in entries.items() if entry[0] == FOLDER}
        stamps = {name: hash(file) for name, file in files.items() if file.original is not None}
        self._stamps[folder] = whole, len(entries), inner, json.dumps(stamps)

    def _mend_folder(self, folder: str, copy: str, entries: dict[str, str], known: Stamps) -> dict[str, _File]:
        os.chmod(copy, 0o700)
        files, folders, prefix = {}, [], os.path.join(folder, "")
        with _opened(folder) as old, _opened(copy) as new:
            with os.scandir(old) as sources, os.scandir(new) as listing:
                found, extra = list(sources), {item.name: item for item in listing}
            for source in found:
                name = source.name
                if name in _NEVER or prefix + name in self._withheld:
                    continue
                try:
                    if source.is_dir(follow_symlinks=False):
                        folders.append(name)
                    elif self._is_copied(folder, name, status := source.stat(follow_symlinks=False), entries):
                        original = hash(identity_of(status)) if is_settled(status, self._started) else None
                        there = extra.get(name)
                        file = there and _File(original, identity_of(there.stat(follow_symlinks=False)))
                        if not (file and original is not None and hash(file) == known.get(name)):
                            if there:
                                _delete(f"{copy}/{name}")
                                del extra[name]
                            file = _File(original, identity_of(_copy_file(name, status, old, new)))
                        files[name] = file
                        extra.pop(name, None)
                except _UNREADABLE:
                    continue
        for name in extra.keys() - folders:
            _delete(f"{copy}/{name}")
        for name in folders:
            try:
                self._take_folder(prefix + name, f"{copy}/{name}", entries.get(name, ""), name in extra)
            except _UNREADABLE:
                if os.path.lexists(f"{copy}/{name}"):
                    _delete(f"{copy}/{name}")
        shutil.copymode(folder, copy)
        return files

    def _is_copied(self, folder: str, name: str, found: os.stat_result, entries: dict[str, str]) -> bool:
        if not stat.S_ISREG(found.st_mode):
            return stat.S_ISLNK(found.st_mode)
        if found.st_size <= self._limit or entries.get(name, "").startswith(FILE):
            return True
        self._borrowed.left.append(self._layout.show(Path(folder, name)))
        return False

    def _take_folder(self, source: str, copy: str, entry: str, exists: bool) -> None:
        recorded = entry.startswith(FOLDER)
        names = () if recorded else os.listdir(source)
        is_named_so = os.path.basename(source) in skipped_folders.DEPENDENCIES
        shared = not recorded and (is_named_so or skipped_folders.is_environment(names))
        cache = skipped_folders.is_tagged_cache(names)
        copied = recorded or (not (shared or cache) and (source in self._changed or _is_small(source)))
        reused = copied and exists and stat.S_ISDIR(os.lstat(copy).st_mode)
        if exists and not reused:
            _delete(copy)
        if copied:
            if not reused:
                os.mkdir(copy)
            self._copy_folder(source, copy, TreeEntry.parse(entry) if recorded else None)
        elif shared:
            os.symlink(source, copy)
            self._borrowed.linked.append(self._layout.show(Path(source)))
        elif not cache:
            self._borrowed.left.append(self._layout.show(Path(source)))


@contextlib.contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _copy_file(name: str, found: os.stat_result, source: int, target: int) -> os.stat_result:
    """From one open folder to another. Returns the copy's status. On small files `shutil.copy2` is far slower."""
    if stat.S_ISLNK(found.st_mode):
        os.symlink(os.readlink(name, dir_fd=source), name, dir_fd=target)
        return os.lstat(name, dir_fd=target)
    old = os.open(name, os.O_RDONLY | os.O_NONBLOCK, dir_fd=source)  # By now it may have become a pipe.
    try:
        mode, size = stat.S_IMODE(found.st_mode), 0
        new = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=target)
        try:
            while piece := os.read(old, _PIECE):
                size += len(piece)
                is_last = len(piece) < _PIECE and size == found.st_size
                while piece:
                    piece = piece[os.write(new, piece) :]
                if is_last:
                    break
            os.utime(new, ns=(found.st_atime_ns, found.st_mtime_ns))
            if (made := os.fstat(new)).st_mode != found.st_mode:  # The umask took part of it.
                os.chmod(new, mode)
                made = os.fstat(new)
            return made
        finally:
            os.close(new)
    finally:
        os.close(old)


def _folder_stamp(
    copy: str, recorded: TreeEntry, source: int | None, files: Mapping[str, _File], expected: Set[str] | None = None
) -> int | None:
    """It differs once any name or file in the copy does. None unless that holds just the `expected` names.

    `files` have just been looked at."""
    if source is None:
        return None
    with contextlib.suppress(OSError), _opened(copy) as descriptor:
        names = sorted(os.listdir(descriptor))
        if expected is None or expected == set(names):
            each = [files[name].copy if name in files else _mark(name, descriptor) for name in names]
            own = zlib.crc32(os.fsencode("/".join(names))), os.fstat(descriptor).st_mode
            return hash((int(recorded.digest, 16), recorded.mode, source, *own, *each))
    return None


def _mark(name: str, folder: int) -> object:
    found = os.lstat(name, dir_fd=folder)
    return found.st_mode if found.st_mode & stat.S_IFDIR else identity_of(found)


def _delete(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        remove(Path(path))
    else:
        os.unlink(path)


@contextlib.asynccontextmanager
async def empty_copy(layout: Layout) -> AsyncIterator[Path]:
    """A copy that holds nothing but the installed dependencies."""
    with tempfile.TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True) as holder:
        copy = place_for(layout.root, Path(holder).resolve())
        copy.mkdir(parents=True)
        linked = [name for name in (*skipped_folders.DEPENDENCIES, "venv") if (layout.root / name).is_dir()]
        for name in linked:
            (copy / name).symlink_to(layout.root / name)
        Borrowed(linked, []).save(copy)
        yield copy


def overwrite(copy: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        replace_file(copy / name, data, stat.S_IMODE((copy / name).stat().st_mode))


def _is_small(folder: str) -> bool:
    size = 0
    for place, _, files in os.walk(folder):
        size += sum(max(os.lstat(os.path.join(place, name)).st_size, _BLOCK) for name in files)
        if size > MAX_IGNORED_BYTES:
            return False
    return True
