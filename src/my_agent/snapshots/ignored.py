"""Keeping ignored files for undo.

A snapshot only names them, so they count for nothing in diffs, findings and the freshness of checks.
Its full snapshot is the same tree with their content filled in.
"""

import contextlib
import json
import os
import stat
import time
from collections import Counter, deque
from collections.abc import Container, Mapping
from itertools import islice

from my_agent.snapshots.archive import Archive
from my_agent.snapshots.entries import (
    FOLDER,
    UNLISTED,
    UNSEEN,
    UNSTORED,
    TreeEntry,
    identity_of,
    is_settled,
    read_entry,
)
from my_agent.snapshots.moves import Identity, identity
from my_agent.workspace import skipped_folders

MAX_NEW_BYTES = 100_000_000
MAX_NAMES = 5000
"""Listed below one folder at the workspace's top. All of them together get twice as many."""
_FILE_BYTES = 20_000
_FOLDER_NAMES = 5
"""What opening a file and listing a folder cost, in the units of those limits."""
_LEFT_OUT = skipped_folders.GENERATED | {".cache", ".next", ".nuxt", ".svelte-kit", ".dart_tool", "Pods"}

Found = dict[str, os.stat_result]


class IgnoredFiles:
    """The ignored files as they were last scanned. `withheld` holds the absolute paths that are never read."""

    def __init__(self, archive: Archive, base: str, limit: int, withheld: Container[str]) -> None:
        self.unrecorded: dict[str, Identity] = {}
        """The names that a full snapshot does not look into."""
        self.unstored: dict[str, Identity] = {}
        self._archive = archive
        self._base = base
        self._limit = limit
        self._withheld = withheld
        self._key = os.fsencode(f"ignored:{limit}:{base}")
        self._files: dict[str, tuple[int, str]] = {}
        """Each file's stamp and entry."""
        self._entries: dict[str, str] = {}
        self._parents: set[str] = set()
        self._filled: dict[tuple[str, str], str] = {}
        self._last = ""

    def scan(self, snapshot: str, unseen: Found, ignored: Container[str]) -> str:
        """Store what is new, and return the full snapshot. Of the names out of view, only `ignored` may be read."""
        started = time.time_ns()
        if not self._archive.has_snapshot(self._last):  # Another process may have pruned it.
            row = self._archive.recall(self._key)
            self._files = {path: tuple(known) for path, known in json.loads(row[1]).items()} if row else {}
            self._entries, self._filled = {}, {}
        found, entries, folders = self._list(unseen, ignored)
        files = self._store({path: found[path] for path in found.keys() - entries.keys() - folders.keys()}, started)
        entries |= {path: entry for path, (_, entry) in files.items()}
        for path in entries:
            if entries[path].startswith(UNSTORED) and not skipped_folders.BUILT.isdisjoint(path.split("/")):
                entries[path] = UNSEEN  # It can be built again, so its going is no loss.
        self.unrecorded = {path: identity(found[path]) for path in entries if entries[path] in (UNSEEN, UNLISTED)}
        self.unstored = {path: identity(found[path]) for path in files if entries[path].startswith(UNSTORED)}
        for path, names in reversed(folders.items()):
            tree = self._archive.put_tree({name: entries[f"{path}/{name}"] for name in names})
            entries[path] = str(TreeEntry(FOLDER, stat.S_IMODE(found[path].st_mode), tree))
        if entries != self._entries:
            self._entries, self._filled, self._parents = entries, {}, set()
            for path in entries:
                while (path := path.rpartition("/")[0]) not in self._parents:
                    self._parents.add(path)
        self._last = self._fill(snapshot, "")
        if files != self._files:
            self._files = files
            self._archive.remember(self._key, self._last, json.dumps(files))
        return self._last

    def filled_in(self, snapshot: str) -> str:
        """The full snapshot, without a new look at the ignored files."""
        return self._fill(snapshot, "") if self._archive.has_snapshot(self._last) else snapshot

    def _list(self, unseen: Found, ignored: Container[str]) -> tuple[Found, dict[str, str], dict[str, list[str]]]:
        """All that was found, the entries of what is not looked into, and each folder's names, shallowest first."""
        found, closed, folders = dict(unseen), dict[str, str](), dict[str, list[str]]()
        pending, used, left = deque(sorted(unseen)), Counter[str](), 2 * MAX_NAMES
        while pending:
            path = pending.popleft()
            is_barred = (path in unseen and path not in ignored) or self._base + path in self._withheld
            if is_barred or path.rpartition("/")[2] in _LEFT_OUT:
                # The history of an ignored repository may exist nowhere else.
                closed[path] = UNLISTED if path.endswith("/.git") and not is_barred else UNSEEN
            elif stat.S_ISDIR(found[path].st_mode):
                top = path.partition("/")[0]
                room = min(MAX_NAMES - used[top], left) - _FOLDER_NAMES
                inside = _listing(self._base + path, room) if room > 0 else UNLISTED
                if isinstance(inside, str):
                    closed[path] = inside
                    left -= max(room, 0) // 5 if inside == UNLISTED else 0  # Counting its names took time too.
                    continue
                used[top] += len(inside) + _FOLDER_NAMES
                left -= len(inside) + _FOLDER_NAMES
                folders[path] = sorted(inside)
                found |= {f"{path}/{name}": status for name, status in inside.items()}
                pending += (f"{path}/{name}" for name in folders[path])
        return found, closed, folders

    def _store(self, found: Found, started: int) -> dict[str, tuple[int, str]]:
        """Read the files that have changed. One that finds no room is not tried again until it changes."""
        stamps = {path: hash(identity_of(status)) for path, status in found.items()}
        files = {path: known for path, known in self._files.items() if known[0] == stamps.get(path)}
        # Each folder at the top gets an equal share, for its smallest files, so a data set crowds out no database.
        shares, turns = Counter[str](), {}
        for path in sorted(found.keys() - files.keys(), key=lambda path: (found[path].st_size, path)):
            shares[top := path.partition("/")[0]] += found[path].st_size + _FILE_BYTES
            turns[path] = shares[top]
        room = max(MAX_NEW_BYTES, self._limit + _FILE_BYTES)
        for path in sorted(turns, key=turns.__getitem__):
            entry, data = read_entry(self._base + path, found[path], min(self._limit, room - _FILE_BYTES))
            if data is not None:
                room -= len(data) + _FILE_BYTES
                self._archive.put(entry.digest, data)
                self._archive.put_time(path, entry.digest, found[path].st_mtime_ns)
            files[path] = stamps[path] if data is None or is_settled(found[path], started) else 0, str(entry)
        return files

    def _fill(self, tree: str, path: str) -> str:
        if (tree, path) not in self._filled:
            entries = self._archive.tree(tree)
            for name, text in entries.items():
                if text == UNSEEN:
                    entries[name] = self._entries.get(path + name, UNSEEN)
                elif path + name in self._parents and (entry := TreeEntry.parse(text)).is_folder:
                    entries[name] = str(entry._replace(digest=self._fill(entry.digest, f"{path}{name}/")))
            self._filled[tree, path] = self._archive.put_tree(entries)
        return self._filled[tree, path]


def _listing(folder: str, most: int) -> Mapping[str, os.stat_result] | str:
    """The files, links and folders inside, or else the folder's entry."""
    try:
        with os.scandir(folder) as scan:
            items = {item.name: item for item in islice(scan, most + 1)}
    except OSError:
        return UNSEEN
    if skipped_folders.is_environment(items) or skipped_folders.is_tagged_cache(items):
        return UNSEEN
    if len(items) > most:
        return UNLISTED
    inside = {}
    for name, item in items.items():
        with contextlib.suppress(OSError):
            if name not in skipped_folders.CACHES and (item.is_symlink() or item.is_file() or item.is_dir()):
                inside[name] = item.stat(follow_symlinks=False)
    return inside
