"""What happened between two snapshots that their contents do not show: files moved, and commits that git applied."""

import contextlib
import os
from collections import deque
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from my_agent.git.reflog import Head, Reflog, read_head
from my_agent.git.repository import git_directory
from my_agent.git.run import Git, GitError
from my_agent.models.evidence import Segment
from my_agent.snapshots import moves
from my_agent.snapshots.archive import Archive, GitStep, Transition
from my_agent.snapshots.changes import compare
from my_agent.snapshots.from_git import as_step
from my_agent.workspace import skipped_folders
from my_agent.workspace.walk import as_folder, repository_top

MAX_FOLDERS, MAX_NAMES = 200, 5000
_REMEMBERED = 8


class _Seen(NamedTuple):
    unrecorded: Mapping[str, moves.Identity]
    heads: dict[str, Head]
    ignored: Mapping[str, moves.Identity]


class Tracker:
    """Records transitions. Only this process's last few snapshots can begin one."""

    def __init__(self, archive: Archive, root: Path, limit: int) -> None:
        self._archive = archive
        self._root = root
        self._limit = limit
        self._seen: dict[str, _Seen] = {}
        self._histories: dict[tuple[str, Path], Reflog] = {}

    def carry(self, since: str, snapshot: str) -> None:
        """Let a snapshot that looked at only a few files take over what `since` saw."""
        if since in self._seen:
            self._remember(snapshot, self._seen[since])

    def observe(
        self, since: str | None, snapshot: str, unrecorded: Mapping[str, moves.Identity], folders: Iterable[str]
    ) -> None:
        """Record what moved, and what git did, between `since` and `snapshot`.

        `unrecorded` holds each ignored name that the scan met, and each `.git`. `folders` are the folders among them.
        """
        git_dirs, base = self._git_dirs(unrecorded), as_folder(self._root)
        heads = {prefix: read_head(folder) for prefix, folder in git_dirs.items()}
        old = self._seen.get(since or "")
        new = _Seen(unrecorded, heads, _files_in(base, folders))
        self._remember(snapshot, new)
        if since is None or old is None or old == new:
            return
        segment, steps = Segment(before=since, after=snapshot), list[GitStep]()
        for prefix, head in new.heads.items():
            if old.heads.get(prefix, head) != head:
                fresh = Reflog(Git(self._root / prefix, self._root), git_dirs[prefix])
                history = self._histories.setdefault((prefix, git_dirs[prefix]), fresh)
                with contextlib.suppress(GitError):
                    steps += self._steps(history, prefix, segment, old.heads[prefix], head)
        inner = {path: was for path, was in old.ignored.items() if not os.path.lexists(base + path)}
        moved = moves.detect(self._archive, self._root, segment, old.unrecorded, unrecorded, inner, self._limit)
        if since != snapshot and (moved or steps):
            self._archive.put_transition(since, snapshot, Transition(moved, steps))

    def _steps(self, history: Reflog, prefix: str, segment: Segment, before: Head, after: Head) -> list[GitStep]:
        if not (pairs := history.moves(before, after)):
            return []
        found = compare(self._archive, segment.before, segment.after)
        changed = {path.removeprefix(prefix): (old, new) for path, old, new in found if path.startswith(prefix)}
        if not changed:
            return []
        with history.git.blob_reader() as read:
            applied = history.applied(pairs, before, changed)
            steps = [as_step(self._archive, each, read, changed[each.path]) for each in applied]
        return [step._replace(path=prefix + step.path) for step in steps]

    def _remember(self, snapshot: str, seen: _Seen) -> None:
        self._seen.pop(snapshot, None)
        self._seen[snapshot] = seen
        if len(self._seen) > _REMEMBERED:
            del self._seen[next(iter(self._seen))]

    def _git_dirs(self, unrecorded: Iterable[str]) -> dict[str, Path]:
        """The git directories, by the folder that each repository begins at, which is empty or ends in a slash."""
        markers = {path[:-4]: f"{self._root}/{path}" for path in unrecorded if f"/{path[-5:]}".endswith("/.git")}
        if "" not in markers and (top := repository_top(self._root)):
            markers[""] = f"{top}/.git"
        return {prefix: git_directory(Path(marker)) for prefix, marker in markers.items()}


def _files_in(base: str, ignored_folders: Iterable[str]) -> dict[str, moves.Identity]:
    """The files inside, the shallowest first. They are known by identity only, so that a move out can be undone."""
    files = {}
    pending, folders_left, names_left = deque(ignored_folders), MAX_FOLDERS, MAX_NAMES
    while pending and folders_left and names_left:
        folder = pending.popleft()
        if folder.rpartition("/")[2] in skipped_folders.GENERATED:
            continue
        with contextlib.suppress(OSError), os.scandir(base + folder) as scan:
            entries = {entry.name: entry for entry in islice(scan, names_left)}
            folders_left -= 1
            if skipped_folders.is_environment(entries) or skipped_folders.is_tagged_cache(entries):
                continue
            names_left -= len(entries)
            for name, entry in sorted(entries.items()):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}/{name}")
                else:
                    files[f"{folder}/{name}"] = moves.identity(entry.stat(follow_symlinks=False))
    return files
