"""The files inside ignored folders, known by name and identity only, so that a move out of one can be undone."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from my_agent.snapshots.moves import Identity, identity
from my_agent.workspace import skipped_folders

MAX_FOLDERS, MAX_NAMES = 200, 5000


class Listing(NamedTuple):
    stamp: tuple[int, int]
    files: Mapping[str, Identity]
    folders: list[str]


def list_ignored(base: str, tops: Iterable[str], earlier: Mapping[str, Listing]) -> dict[str, Listing]:
    """Listings by path from `base`, the shallowest first. A folder that is as in `earlier` is not read again."""
    found: dict[str, Listing] = {}
    pending, room = deque(tops), MAX_NAMES
    while pending and room > 0 and len(found) < MAX_FOLDERS:
        path = pending.popleft()
        if path.rpartition("/")[2] in skipped_folders.GENERATED:
            continue
        with suppress(OSError):
            status, known = os.lstat(base + path), earlier.get(path)
            stamp = status.st_ino, status.st_ctime_ns
            listing = found[path] = known if known and known.stamp == stamp else _read(base + path, stamp, room)
            pending += (f"{path}/{name}" for name in listing.folders)
            room -= len(listing.files) + len(listing.folders)
    return found


def files_gone(base: str, old: Mapping[str, Listing], new: Mapping[str, Listing]) -> Iterator[tuple[str, Identity]]:
    for folder, listing in old.items():
        if (now := new.get(folder)) is not listing:
            for name, was in listing.files.items():
                if not (now and name in now.files) and not os.path.lexists(f"{base}{folder}/{name}"):
                    yield f"{folder}/{name}", was


def _read(folder: str, stamp: tuple[int, int], room: int) -> Listing:
    with os.scandir(folder) as scan:
        entries = {entry.name: entry for entry in islice(scan, room)}
    if skipped_folders.is_environment(entries) or skipped_folders.is_tagged_cache(entries):
        return Listing(stamp, {}, [])
    folders = {name for name, entry in entries.items() if entry.is_dir(follow_symlinks=False)}
    files = {name: identity(entries[name].stat(follow_symlinks=False)) for name in entries.keys() - folders}
    return Listing(stamp, files, sorted(folders))
