"""Scanning the workspace into a snapshot, at the cost of one `lstat` for each unchanged file."""

import contextlib
import json
import os
import re
import stat
import threading
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.ports import Warn
from my_agent.snapshots.archive import DAY_SECONDS, Archive, SnapshotError
from my_agent.snapshots.entries import FOLDER, INCIDENTAL, UNSEEN, TreeEntry, identity_of, is_settled, read_entry
from my_agent.snapshots.ignored import Found, IgnoredFiles
from my_agent.snapshots.transitions import Tracker
from my_agent.snapshots.watchlist import Watchlist, tracked_though_ignored
from my_agent.workspace import skipped_folders
from my_agent.workspace.atomic import DRAFT_PREFIX, sweep_draft
from my_agent.workspace.layout import Layout
from my_agent.workspace.patterns import Rules, is_ignored, read_rules
from my_agent.workspace.walk import as_folder, rules_above

MAX_NAMES = 500_000
MAX_DEPTH = 200
MAX_BYTES_READ = 2_000_000_000
_MAX_WARNINGS = 5
_NEVER = skipped_folders.REPOSITORIES | skipped_folders.CACHES

_UNSETTLED = 0
FIRST_SECONDS = 2.0
REPEAT_SECONDS = 10.0
_FILE_BYTES = 20_000
"""Opening and storing a file takes about as long as reading this much."""
_WORTH_BYTES = 10_000_000
"""With less read, the machine is slow and no folder is to blame."""


class _Scope(NamedTuple):
    """What a folder's place means for the names in it."""

    ignored: bool = False
    dependency: str | None = None


@dataclass
class _Folder:
    """What the last scan found in one folder."""

    tree: str | None = None
    files: list[str] = field(default_factory=list)
    stamps: list[int] = field(default_factory=list)
    """One for each of `files`. While it holds, so does the file's entry in `tree`."""
    folders: dict[str, _Scope] = field(default_factory=dict)
    held: dict[str, float] = field(default_factory=dict)
    """Names that are recorded though ignored, and since when. A later process carries them on for a day."""
    marked: bool = False
    """A marker in it says that a tool fills it."""
    unseen: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    omits: bool = False
    listed_under: object = None
    """Everything that the choice of names depended on."""
    rules: list[Rules] = field(default_factory=list)
    rules_stamp: int | None = None
    """None if it has no `.gitignore`."""
    children: dict[str, "_Folder"] = field(default_factory=dict)
    child_entries: dict[str, str] = field(default_factory=dict)


class Scanner:
    def __init__(self, layout: Layout, archive: Archive, store: Path, limit: int, stop: threading.Event) -> None:
        self._root = layout.root
        self._base = as_folder(layout.root)
        self._hidden = set(map(str, layout.hidden))
        self._own = set(map(str, (*layout.own, layout.spill, store)))
        self._archive = archive
        self._limit = limit
        self._stop = stop
        self._watchlist = Watchlist()
        for path in tracked_though_ignored(layout.root):
            self._watchlist.add_path(path)
        self._top: _Folder | None = None
        self._warned: set[str] = set()
        self._warnings: list[str] = []
        self._started = self._names = self._bytes = 0
        self._progress: Progress
        self._tracker = Tracker(archive, layout.root)
        self._inherited: list[Rules] = []
        self._ignored_files = IgnoredFiles(archive, self._base, limit, self._hidden | self._own)
        self._unseen: Found = {}
        self._ignored: set[str] = set()
        """Those of `_unseen` that are in no folder of dependencies."""
        self._only: set[str] = set()
        """If there are any, the folders that this scan looks at."""
        self._whole_under: object = None
        """The watched patterns at the last scan of everything."""

    def watch(self, patterns: Iterable[str], paths: Iterable[str]) -> None:
        self._watchlist.add_patterns(patterns)
        for path in filter(self._watchlist.add_path, paths):
            folder = self._top
            for name in path.split("/"):
                if folder:
                    folder.listed_under, folder = None, folder.children.get(name)

    def scan(self, warn: Warn, since: str | None, only: Sequence[str], ignored: bool) -> tuple[str, str]:
        """Store what is new, and return the snapshot and its full snapshot. `Snapshots.take` explains the rest."""
        top, self._top = self._top, None
        with self._archive.writing():
            # What was remembered may have been pruned by another process.
            if top is None or not self._archive.has_snapshot(top.tree or ""):
                top, only = self._recall(""), ()
            if since != top.tree or self._whole_under != self._watchlist.patterns:
                only = ()
            self._only = {path[: found.end()] for path in only for found in re.finditer("^|/", path)}
            self._progress = Progress(warn)
            if not only:
                self._inherited, self._whole_under = rules_above(self._root), self._watchlist.patterns
            self._started, self._names, self._bytes = time.time_ns(), 0, 0
            self._unseen, self._ignored = {}, set()
            if self._scan("", top, self._inherited, _Scope()) == UNSEEN or top.tree is None:
                raise SnapshotError(msg("The workspace {folder} cannot be read.", folder=self._root))
            kept = self._ignored_files
            full = kept.scan(top.tree, self._unseen, self._ignored) if ignored else kept.filled_in(top.tree)
            self._archive.keep(top.tree)
            self._archive.keep(full)
            if since and only:
                self._tracker.carry(since, top.tree, full)
            else:
                self._tracker.observe(since, top.tree, full, self._unseen, kept)
        self._top = top
        self._progress.finish()
        warnings, self._warnings = self._warnings, []
        for warning in warnings[:_MAX_WARNINGS]:
            warn(warning)
        if len(warnings) > _MAX_WARNINGS:
            warn(f"Snapshots leave out {len(warnings) - _MAX_WARNINGS:,} more files or folders.")
        return top.tree, full

    def _scan(self, path: str, folder: _Folder, inherited: list[Rules], scope: _Scope) -> str:
        """Scan a folder, and return its entry. `path` is relative and ends in a slash, or is empty."""
        self._stop_if_asked()
        if self._names > MAX_NAMES or path.count("/") > MAX_DEPTH:
            self._leave_out(path, f"they hold at most {MAX_NAMES:,} names, {MAX_DEPTH} folders deep")
            return UNSEEN
        try:
            descriptor = os.open((self._base + path)[:-1] or "/", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                self._leave_out(path, error.strerror or "it cannot be read")
            return UNSEEN
        try:
            found = os.fstat(descriptor)
            files, stamps = folder.files, folder.stamps
            listed = self._list(path, folder, descriptor, self._stamp(found), inherited, scope)
            current = None
            if stamps or not folder.files:  # Otherwise each is about to be read anyway.
                with contextlib.suppress(OSError):
                    current = [hash(identity_of(os.lstat(name, dir_fd=descriptor))) for name in folder.files]
            for name in () if self._only else (*folder.unseen, *folder.repositories):
                with contextlib.suppress(OSError):
                    self._unseen[path + name] = os.lstat(name, dir_fd=descriptor)
                    if not (scope.dependency or folder.marked):
                        self._ignored.add(path + name)
        finally:
            os.close(descriptor)
        self._names += len(folder.files) + len(folder.unseen) + len(folder.folders)

        rules = folder.rules + inherited if folder.rules else inherited
        child_entries = {}
        for name, inner in folder.folders.items():
            if self._only and name in folder.children and f"{path}{name}/" not in self._only:
                child_entries[name] = folder.child_entries[name]
                continue
            if name not in folder.children:
                folder.children[name] = self._recall(f"{path}{name}/")
            child_entries[name] = self._scan(f"{path}{name}/", folder.children[name], rules, inner)

        if listed or current != stamps or child_entries != folder.child_entries:
            folder.child_entries = child_entries
            self._record(path, folder, dict(zip(files, stamps, strict=True)), current)
        empty = not (folder.files or folder.unseen or folder.folders)
        kind = INCIDENTAL if scope.ignored or folder.marked or (empty and folder.omits) else FOLDER
        return str(TreeEntry(kind, stat.S_IMODE(found.st_mode), folder.tree or ""))

    def _list(
        self, path: str, folder: _Folder, descriptor: int, stamp: int, inherited: list[Rules], scope: _Scope
    ) -> bool:
        """Bring the folder's names up to date. False if they were."""
        absolute = self._base + path
        if folder.rules_stamp is not None:
            self._refresh_rules(absolute, folder)
        if stamp and folder.listed_under == (stamp, folder.rules, inherited, scope, self._watchlist.patterns):
            return False
        with os.scandir(descriptor) as listing:
            found = {
                item.name: item.is_dir(follow_symlinks=False)
                for item in listing
                if item.is_symlink() or item.is_file(follow_symlinks=False) or item.is_dir(follow_symlinks=False)
            }
        if ".gitignore" in found and folder.rules_stamp is None:
            self._refresh_rules(absolute, folder)
        self._choose(path, folder, found, folder.rules + inherited, scope)
        folder.listed_under = (stamp, folder.rules, inherited, scope, self._watchlist.patterns)
        return True

    def _refresh_rules(self, absolute: str, folder: _Folder) -> None:
        try:
            stamp = self._stamp(os.stat(absolute + ".gitignore"))
            if stamp == _UNSETTLED or stamp != folder.rules_stamp:
                folder.rules, folder.rules_stamp = read_rules(absolute), stamp
        except OSError:
            folder.rules, folder.rules_stamp = [], None

    def _choose(self, path: str, folder: _Folder, found: dict[str, bool], rules: list[Rules], scope: _Scope) -> None:
        """Sort names into those recorded, those only known to exist, and those left out."""
        known, held = {*folder.files, *folder.folders}, folder.held
        # A marker dropped into a folder of source hides nothing.
        has_marker = skipped_folders.is_environment(found) or skipped_folders.is_tagged_cache(found)
        folder.marked = bool(path) and has_marker and (folder.marked or not known)
        if folder.marked and not scope.dependency:
            scope = _Scope(True, path.split("/")[-2])
        folder.files, folder.folders, folder.unseen, folder.held, folder.omits = [], {}, [], {}, False
        folder.repositories = list(skipped_folders.REPOSITORIES.intersection(found))
        for name in sorted(found):
            relative, is_folder = path + name, found[name]
            absolute, slash = self._base + relative, "/" if is_folder else ""
            if name in _NEVER or absolute in self._own or (name.startswith(DRAFT_PREFIX) and sweep_draft(absolute)):
                folder.omits = True
                continue
            dependency = scope.dependency or (name if is_folder and name in skipped_folders.DEPENDENCIES else None)
            ignored = scope.ignored or bool(dependency) or is_ignored(rules, name + slash, absolute + slash)
            if ignored:
                watches = self._watchlist.may_be_in if is_folder else self._watchlist.has_file
                if watches(relative, dependency):
                    folder.held[name] = time.time()
                elif name in known:
                    # As in git, ignoring a file does not end its record.
                    folder.held[name] = held.get(name, time.time())
            if absolute in self._hidden or (ignored and name not in folder.held):
                folder.unseen.append(name)
            elif is_folder:
                folder.folders[name] = _Scope(ignored, dependency)
            else:
                folder.files.append(name)
        folder.children = {name: child for name, child in folder.children.items() if name in folder.folders}

    def _record(self, path: str, folder: _Folder, stamps: dict[str, int], current: list[int] | None) -> None:
        """Store the folder's tree, reading only the files whose stamps have changed."""
        before = self._archive.tree(folder.tree)
        entries = dict.fromkeys(folder.unseen, UNSEEN) | folder.child_entries
        folder.stamps = []
        for index, name in enumerate(folder.files):
            if current and current[index] == stamps.get(name):
                entries[name], stamp = before[name], current[index]
            else:
                entries[name], stamp = self._read(path + name)
            folder.stamps.append(stamp)
        if entries != before or folder.tree is None:
            folder.tree = self._archive.put_tree(entries)
        notes = [folder.files, folder.stamps, list(folder.folders), folder.held, folder.marked]
        if (row := (folder.tree, json.dumps(notes))) != self._archive.recall(key := self._key(path)):
            self._archive.remember(key, *row)

    def _read(self, path: str) -> tuple[str, int]:
        self._stop_if_asked()
        absolute = self._base + path
        try:
            found = os.lstat(absolute)
        except OSError:
            return UNSEEN, _UNSETTLED
        room = MAX_BYTES_READ - self._bytes
        entry, data = read_entry(absolute, found, min(self._limit, room))
        if data is not None:
            self._bytes += len(data)
            self._archive.put(entry.digest, data)
            self._progress.add(path, len(data))
        elif found.st_size > self._limit:
            self._leave_out(path, f"it is larger than snapshots.max_file_mb ({self._limit / 1e6:g} MB)")
        elif found.st_size > room:
            self._leave_out(path, f"one snapshot takes in at most {MAX_BYTES_READ / 1e9:g} GB")
        else:
            self._leave_out(path, "it cannot be read")
        return str(entry), self._stamp(found)

    def _stop_if_asked(self) -> None:
        if self._stop.is_set():
            raise SnapshotError(msg("The snapshot was interrupted."))

    def _stamp(self, found: os.stat_result) -> int:
        return hash(identity_of(found)) if is_settled(found, self._started) else _UNSETTLED

    def _recall(self, path: str) -> _Folder:
        row = self._archive.recall(self._key(path))
        if row is None:
            return _Folder()
        files, stamps, folders, held, marked = json.loads(row[1])
        expired = {name for name, since in held.items() if since < time.time() - DAY_SECONDS}
        kept = {name: stamp for name, stamp in zip(files, stamps, strict=True) if name not in expired}
        inner = {name: _Scope() for name in folders if name not in expired}
        return _Folder(row[0], list(kept), list(kept.values()), inner, held, marked)

    def _key(self, path: str) -> bytes:
        return os.fsencode(f"{self._limit}:{self._base}{path}")

    def _leave_out(self, path: str, reason: str) -> None:
        if path not in self._warned:
            self._warned.add(path)
            self._warnings.append(f"Snapshots leave out {path}, so undo cannot restore it: {reason}.")


class Progress:
    """Counts what one scan reads, and reports it once the scan has become slow."""

    def __init__(self, tell: Warn) -> None:
        self._tell = tell
        self._due = time.monotonic() + FIRST_SECONDS
        self._told = False
        self._files = Counter[str]()
        self._bytes = Counter[str]()

    def add(self, path: str, size: int) -> None:
        """Count a file that has been read, for the folder at the top of its path."""
        place = "".join(path.partition("/")[:2])
        self._files[place] += 1
        self._bytes[place] += size
        if time.monotonic() >= self._due and self._bytes.total() + _FILE_BYTES * self._files.total() >= _WORTH_BYTES:
            self._due, self._told = time.monotonic() + REPEAT_SECONDS, True
            self._tell(msg("Recording the workspace for undo: {amount} so far. Largest: {places}.", **self._facts()))

    def finish(self) -> None:
        if self._told:
            self._tell(
                msg("Recorded {amount}. Largest: {places}. What `.gitignore` names is passed over.", **self._facts())
            )

    def _facts(self) -> dict[str, str]:
        largest = sorted(self._files, key=lambda place: -self._bytes[place] - _FILE_BYTES * self._files[place])[:3]
        places = ", ".join(f"{place} ({_amount(self._files[place], self._bytes[place])})" for place in largest)
        return {"amount": _amount(self._files.total(), self._bytes.total()), "places": places}


def _amount(files: int, size: int) -> str:
    megabytes = f"{size / 1e6:,.0f} MB"
    return msg("{size} in {count} files", size=megabytes, count=f"{files:,}") if files > 1 else megabytes
