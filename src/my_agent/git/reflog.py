"""The files that a merge, a rebase or a change of branch brought in, told apart from the run's own changes.

HEAD's reflog says what git did between two snapshots. Git is started only when that was more than a commit.
"""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from my_agent.git.run import Blob, Git, as_blob

_TAIL_BYTES = 8192
_LINE = re.compile(rb"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t]*\t?([^:]*)")
_OWN = ("commit", "cherry-pick", "revert", "am")
_OTHERS = ("checkout", "merge", "pull", "rebase")


class Head(NamedTuple):
    """Where a repository stands."""

    line: bytes
    """The last line of HEAD's reflog."""
    merging: str | None
    picking: str | None
    """The commit at which a rebase has stopped."""

    @property
    def commit(self) -> str:
        return found[2].decode() if (found := _LINE.match(self.line)) else ""


class Applied(NamedTuple):
    """A change that git made to one file."""

    path: str
    old: Blob | None
    new: Blob | None
    at_start: Blob | None
    """The file in the commit that HEAD was at before all the moves."""


def read_head(git_dir: Path) -> Head:
    def read(name: str) -> bytes:
        try:
            descriptor = os.open(f"{git_dir}/{name}", os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            return b""
        try:
            return os.pread(descriptor, _TAIL_BYTES, max(0, os.fstat(descriptor).st_size - _TAIL_BYTES))
        except OSError:
            return b""
        finally:
            os.close(descriptor)

    def commit(name: str) -> str | None:
        return found[0].decode() if (found := re.match(rb"[0-9a-f]{40,64}", read(name))) else None

    # REBASE_HEAD can outlive its rebase.
    picking = commit("REBASE_HEAD")
    if picking and not any(os.path.isdir(f"{git_dir}/rebase-{kind}") for kind in ("merge", "apply")):
        picking = None
    return Head(read("logs/HEAD").rstrip(b"\n").rpartition(b"\n")[2], commit("MERGE_HEAD"), picking)


class Reflog:
    """The moves of one repository's HEAD. `git.folder` is its top, or the workspace if that lies below the top."""

    def __init__(self, git: Git, git_dir: Path) -> None:
        self.git = git
        self._git_dir = git_dir
        self._own: list[tuple[str, str]] = []
        """Commits made while this process watched, each after the one before it. They are nobody else's."""

    def moves(self, before: Head, after: Head) -> list[tuple[str, str]]:
        """The pairs of commits whose differences git applied to the files, in order."""
        entries, pairs = self._entries(before), []
        if (before.merging or before.picking) and before[1:] != after[1:]:
            if entries and re.search(r"^commit|\(continue\)$", entries[0][2]):
                del entries[0]  # Its files came when it stopped; whatever else the commit holds is the run's.
            else:
                pairs += [(new, old) for old, new in self._unfinished(before)]
        for old, new, action in entries:
            if old == new or not old.strip("0"):
                continue
            if action == "commit (merge)":
                pairs.append((self.git.text("merge-base", old, f"{new}^2"), f"{new}^2"))
            elif action.startswith(_OWN):
                self._own.append((old, new))
            elif action.startswith(_OTHERS) or (action == "reset" and self._commits(old, new)):
                pairs.append((old, new))
        return pairs + (self._unfinished(after) if before[1:] != after[1:] else [])

    def applied(self, pairs: list[tuple[str, str]], before: Head, paths: Collection[str]) -> Iterator[Applied]:
        """What each pair did to these files, less what the run's own commits did."""
        start = before.commit or next((old for old, _, _ in self._entries(before)), "HEAD")
        committed = self.git.blobs(start, paths)
        own = [(self._commits(f"{new}^", new), self._differences(old, new)) for old, new in self._own]
        for old, new in pairs:
            arriving = self._commits(old, new) - self._commits(new, old) if own else set()
            mine = {path for commits, changed in own if commits & arriving for path in changed}
            for path, blobs in self._differences(old, new).items():
                if path in paths and path not in mine:
                    yield Applied(path, *blobs, committed.get(path))

    def _entries(self, since: Head) -> list[tuple[str, str, str]]:
        try:
            lines = [b"", *Path(self._git_dir, "logs/HEAD").read_bytes().split(b"\n")[:-1]]
            later = lines[len(lines) - lines[::-1].index(since.line) :]
        except (OSError, ValueError):
            return []
        found = filter(None, map(_LINE.match, later))
        return [(entry[1].decode(), entry[2].decode(), entry[3].decode(errors="replace")) for entry in found]

    def _unfinished(self, head: Head) -> list[tuple[str, str]]:
        if head.merging:
            return [(self.git.text("merge-base", head.commit or "HEAD", head.merging), head.merging)]
        return [(f"{head.picking}^", head.picking)] if head.picking else []

    def _commits(self, old: str, new: str) -> set[str]:
        """The commits that `new` has and `old` lacks, by author's time and subject, which outlast a rebase."""
        lines = self.git.text("rev-list", "--format=%at %s", new, f"^{old}", "--").split("\n")
        return set(lines[1::2])

    def _differences(self, old: str, new: str) -> dict[str, tuple[Blob | None, Blob | None]]:
        fields = self.git.text("diff-tree", "-r", "-z", "--no-renames", "--relative", old, new, "--").split("\0")
        found = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_id, new_id, _ = facts[1:].split()
            found[path] = as_blob(old_mode, old_id), as_blob(new_mode, new_id)
        return found
