"""What happened between two snapshots that their contents do not show: files moved, and commits that git applied."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from my_agent.git.reflog import Head, Reflog
from my_agent.git.repository import git_directory
from my_agent.git.run import Git, GitError
from my_agent.models.evidence import Segment
from my_agent.snapshots import moves
from my_agent.snapshots.archive import Archive, GitStep, Transition
from my_agent.snapshots.changes import compare
from my_agent.snapshots.from_git import as_step
from my_agent.snapshots.ignored import IgnoredFiles
from my_agent.workspace.walk import repository_top

_REMEMBERED = 8


class _Seen(NamedTuple):
    full: str
    heads: dict[str, Head]
    unrecorded: Mapping[str, moves.Identity]
    unstored: Mapping[str, moves.Identity]


class Tracker:
    """Records transitions. Only this process's last few snapshots can begin one."""

    def __init__(self, archive: Archive, root: Path) -> None:
        self._archive = archive
        self._root = root
        self._seen: dict[str, _Seen] = {}
        self._histories: dict[tuple[str, Path], Reflog] = {}

    def carry(self, since: str, snapshot: str, full: str) -> None:
        """Let a snapshot that looked at only a few files take over what `since` saw."""
        if since in self._seen:
            self._remember(snapshot, self._seen[since]._replace(full=full))

    def observe(self, since: str | None, snapshot: str, full: str, unseen: Iterable[str], kept: IgnoredFiles) -> None:
        """Record what moved, and what git did, between `since` and `snapshot`. `unseen` holds each `.git`."""
        git_dirs = self._git_dirs([*unseen, *kept.unrecorded])
        heads = {prefix: self._history(prefix, folder).head() for prefix, folder in git_dirs.items()}
        old, new = self._seen.get(since or ""), _Seen(full, heads, kept.unrecorded, kept.unstored)
        self._remember(snapshot, new)
        if since is None or old is None or old == new:
            return
        segment, steps = Segment(before=old.full, after=full), list[GitStep]()
        for prefix, head in heads.items():
            if old.heads.get(prefix, head) != head:
                history = self._history(prefix, git_dirs[prefix])
                with contextlib.suppress(GitError):
                    steps += self._steps(history, prefix, segment, old.heads[prefix], head)
        inner = {path: was for path, was in old.unstored.items() if new.unstored.get(path) != was}
        moved = moves.detect(self._archive, self._root, segment, old.unrecorded, new.unrecorded, inner)
        if since != snapshot and steps:
            self._archive.put_transition(since, snapshot, Transition((), steps))
        if old.full != full and (moved or steps):
            self._archive.put_transition(old.full, full, Transition(moved, steps))

    def _history(self, prefix: str, git_dir: Path) -> Reflog:
        return self._histories.setdefault((prefix, git_dir), Reflog(Git(self._root / prefix, self._root), git_dir))

    def _steps(self, history: Reflog, prefix: str, segment: Segment, before: Head, after: Head) -> list[GitStep]:
        found = compare(self._archive, segment.before, segment.after)
        changed = {path.removeprefix(prefix): (old, new) for path, old, new in found if path.startswith(prefix)}
        if not (pairs := history.moves(before, after, bool(changed))) or not changed:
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

    def _git_dirs(self, unseen: Iterable[str]) -> dict[str, Path]:
        """The git directories, by the folder that each repository begins at, which is empty or ends in a slash."""
        markers = {path[:-4]: f"{self._root}/{path}" for path in unseen if f"/{path[-5:]}".endswith("/.git")}
        if "" not in markers and (top := repository_top(self._root)):
            markers[""] = f"{top}/.git"
        return {prefix: git_directory(Path(marker)) for prefix, marker in markers.items()}
