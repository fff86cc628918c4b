"""A throwaway copy of the workspace, for running a check on the code as it was.

A large one is kept, and next time only what differs on either side is copied again.
"""

import contextlib
import fcntl
import itertools
import json
import os
import shutil
import stat
import tempfile
import time
import zlib
from collections.abc import AsyncIterator, Iterable, Mapping, Set
from pathlib import Path

from my_agent.snapshots.archive import DAY_SECONDS, Archive
from my_agent.snapshots.entries import (
    DIGITS,
    FILE,
    FOLDER,
    LINK,
    Entry,
    content_hash,
    digest_of,
    identity_of,
    is_settled,
)
from my_agent.workspace import skipped_folders
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.layout import Layout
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

Stamps = dict[str, int]
"""By name, a hash of a file's two sides when they were last the same."""
Kept = tuple[int | None, int, dict[str, str], str]
"""Such a hash of a whole folder, its number of names, its folders' entries, and its `Stamps` as JSON."""


class Holder:
    """A folder in the store for one copy, which nobody else uses until `release`."""

    def __init__(self, store: Path) -> None:
        for number in itertools.count():
            self.folder = store / f"{_HOLDER}{number}"
            if (lock := _lock(self.folder)) is not None:
                self._lock, self._is_first = lock, number == 0
                break
        self.worth_keeping = False

    def release(self) -> None:
        if self.folder.is_symlink():
            self.folder.unlink()
        elif not (self._is_first and self.worth_keeping):
            remove(self.folder)
        os.close(self._lock)


def prune_copies(stores: Path) -> None:
    """Of every workspace, those that have not been used for a day."""
    for folder in stores.glob(f"*/{_HOLDER}*/"):
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - DAY_SECONDS and (lock := _lock(folder)) is not None:
                remove(folder)
                os.close(lock)


def _lock(folder: Path) -> int | None:
    descriptor = os.open(folder.with_name(f".{folder.name}.lock"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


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
        self._unsettled: set[str] = set()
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
        root = Entry(FOLDER, stat.S_IMODE(self._layout.root.stat().st_mode), snapshot)
        self._copy_folder(str(self._layout.root), str(stand_in), root)
        self._borrowed.save(stand_in)
        if self._files >= KEEP_FROM_FILES:
            stamps.write_text(json.dumps(self._stamps))
            holder.worth_keeping = True
        return stand_in

    def _copy_folder(self, folder: str, copy: str, recorded: Entry | None) -> None:
        whole, count, inner, known = kept = self._known.get(folder, (None, 0, {}, "{}"))
        source = self._sources.get(folder)
        if recorded and whole and whole == _folder_stamp(copy, recorded, source):
            self._stamps[folder] = kept
            self._files += count
            for name, entry in inner.items():
                self._copy_folder(f"{folder}/{name}", f"{copy}/{name}", Entry.parse(entry))
            return
        entries = self._archive.tree(recorded and recorded.digest)
        self._files += len(entries)
        stamps = self._mend_folder(folder, copy, entries, json.loads(known))
        is_plain = folder not in self._unsettled and all(entry[0] in _RECORDED for entry in entries.values())
        whole = _folder_stamp(copy, recorded, source, entries.keys()) if recorded and is_plain else None
        inner = {name: entry for name, entry in entries.items() if entry[0] == FOLDER}
        self._stamps[folder] = whole, len(entries), inner, json.dumps(stamps)

    def _mend_folder(self, folder: str, copy: str, entries: dict[str, str], known: Stamps) -> Stamps:
        os.chmod(copy, 0o700)
        stamps: Stamps = {}
        with os.scandir(folder) as sources, os.scandir(copy) as listing:
            found, extra = list(sources), {item.name: item for item in listing}
        for source in found:
            name = source.name
            if name in _NEVER or source.path in self._withheld:
                continue
            try:
                entry, there = entries.get(name, ""), extra.get(name)
                # The snapshot has just looked at a recorded file, so its digest stands for its content.
                digest = int(entry[1:].replace(":", ""), 16) if entry.startswith(FILE) else None
                recorded = digest and hash((digest, source.stat(follow_symlinks=False).st_mtime_ns))
                if source.is_dir(follow_symlinks=False):
                    self._take_folder(source, f"{copy}/{name}", entry, extra.pop(name, None))
                elif (original := recorded or self._unrecorded(source)) is not None:
                    stamp = there and hash((original, identity_of(there.stat(follow_symlinks=False))))
                    if stamp is None or stamp != known.get(name):
                        if (copied := self._copy_file(source, f"{copy}/{name}", entry, bool(there))) is None:
                            self._unsettled.add(folder)
                        stamp = hash((original, copied))
                    stamps[name] = stamp
                    extra.pop(name, None)
            except (PermissionError, FileNotFoundError):
                continue  # What cannot be read or has just gone is no use to a check either.
        for item in extra.values():
            _delete(item.path)
        shutil.copymode(folder, copy)
        return stamps

    def _unrecorded(self, source: os.DirEntry[str]) -> int | None:
        """None if it is not to be copied."""
        found = source.stat(follow_symlinks=False)
        if stat.S_ISREG(found.st_mode) and found.st_size > self._limit:
            self._borrowed.left.append(self._layout.show(Path(source.path)))
        elif stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            return hash(identity_of(found))
        return None

    def _copy_file(self, source: os.DirEntry[str], copy: str, entry: str, exists: bool) -> object:
        """The copy's identity. None if what was copied may differ from what was seen of the source."""
        if exists:
            _delete(copy)
        if source.is_symlink():
            found, target = os.lstat(source), os.fsencode(os.readlink(source))
            os.symlink(target, copy)
            made, copied = os.lstat(copy), Entry(LINK, 0, digest_of(target))
        else:
            found, made, copied = _copy_regular(source.path, copy)
        is_same = str(copied) == entry if entry.startswith((FILE, LINK)) else is_settled(found, self._started)
        return identity_of(made) if is_same else None

    def _take_folder(self, source: os.DirEntry[str], copy: str, entry: str, there: os.DirEntry[str] | None) -> None:
        recorded = entry.startswith(FOLDER)
        names = () if recorded else os.listdir(source.path)
        shared = not recorded and (source.name in skipped_folders.DEPENDENCIES or skipped_folders.is_environment(names))
        cache = skipped_folders.is_tagged_cache(names)
        copied = recorded or (not (shared or cache) and (source.path in self._changed or _is_small(source.path)))
        reused = copied and there and there.is_dir(follow_symlinks=False)
        if there and not reused:
            _delete(copy)
        if copied:
            if not reused:
                os.mkdir(copy)
            self._copy_folder(source.path, copy, Entry.parse(entry) if recorded else None)
        elif shared:
            os.symlink(source.path, copy)
            self._borrowed.linked.append(self._layout.show(Path(source.path)))
        elif not cache:
            self._borrowed.left.append(self._layout.show(Path(source.path)))


def _copy_regular(source: str, copy: str) -> tuple[os.stat_result, os.stat_result, Entry]:
    """Both files' status afterwards, and what was copied. On small files `shutil.copy2` is far slower."""
    old = os.open(source, os.O_RDONLY | os.O_NONBLOCK)  # By now it may have become a pipe.
    try:
        found, new = os.fstat(old), os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            hashed = content_hash()
            while piece := os.read(old, _PIECE):
                hashed.update(piece)
                while piece:
                    piece = piece[os.write(new, piece) :]
            os.chmod(new, stat.S_IMODE(found.st_mode))
            os.utime(new, ns=(found.st_atime_ns, found.st_mtime_ns))
            return os.fstat(old), os.fstat(new), Entry(FILE, stat.S_IMODE(found.st_mode), hashed.hexdigest()[:DIGITS])
        finally:
            os.close(new)
    finally:
        os.close(old)


def _folder_stamp(copy: str, recorded: Entry, source: int | None, expected: Set[str] | None = None) -> int | None:
    """It differs once any name or file in the copy does. None unless that holds just the `expected` names."""
    if source is None:
        return None
    with contextlib.suppress(OSError):
        descriptor = os.open(copy, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            names = sorted(os.listdir(descriptor))
            if expected is None or expected == set(names):
                found = [os.lstat(name, dir_fd=descriptor) for name in names]
                each = [one.st_mode if one.st_mode & stat.S_IFDIR else identity_of(one) for one in found]
                own = zlib.crc32(os.fsencode("/".join(names))), os.fstat(descriptor).st_mode
                return hash((int(recorded.digest, 16), recorded.mode, source, *own, *each))
        finally:
            os.close(descriptor)
    return None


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
