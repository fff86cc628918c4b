"""The files that a merge, a rebase or a change of branch brought in, told apart from the run's own changes.

HEAD's reflog says what git did between two snapshots. Git is started only when HEAD has moved.
"""

import os
import re
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from my_agent.git.run import Blob, Git, GitError, as_blob

_TAIL_BYTES = 8192
_MAX_ENTRIES = 2000
_MAX_BRANCHES = 20
_LINE = re.compile(rb"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t]*\t?([^:]*)")
_OWN = ("commit", "cherry-pick", "revert", "am")
_OTHERS = ("checkout", "merge", "pull", "rebase")


class Head(NamedTuple):
    """Where a repository stands."""

    line: bytes
    """The last line of HEAD's reflog."""
    merging: str | None
    """The commit of a merge, squashed or not, that is still to be committed."""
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


class Reflog:
    """The moves of one repository's HEAD. `git.folder` is its top, or the workspace if that lies below the top."""

    def __init__(self, git: Git, git_dir: Path) -> None:
        self.git = git
        self._git_dir = git_dir
        self._own: list[tuple[str, str]] = []
        """Commits made while this process watched, each after the one before it. They are nobody else's."""
        self._from_tables = b"", b""
        """In a reftable repository, the list of tables and the log that they held."""

    def head(self) -> Head:
        def commit(*names: str) -> str | None:
            found = (re.search(rb"^(?:commit )?([0-9a-f]{40,64})$", self._read(name), re.MULTILINE) for name in names)
            return next((each[1].decode() for each in found if each), None)

        merging = commit("MERGE_HEAD", "SQUASH_MSG")
        picking = commit("rebase-merge/stopped-sha", "rebase-apply/original-commit")
        return Head(self._log(_TAIL_BYTES).rstrip(b"\n").rpartition(b"\n")[2], merging, picking)

    def moves(self, before: Head, after: Head, changed: bool) -> list[tuple[str, str]]:
        """The pairs of commits whose differences git applied to the files, in order. `changed` says that any differ."""
        entries, pairs = self._entries(before), []
        if (before.merging or before.picking) and before[1:] != after[1:]:
            if entries and re.search(r"^commit|\(continue\)$", entries[0][2]):
                del entries[0]  # Its files came when it stopped; whatever else the commit holds is the run's.
            else:
                pairs += [(new, old) for old, new in self._unfinished(before)]
        made_now = {new for _, new, action in entries if not action.startswith("checkout")}
        for old, new, action in entries:
            if old == new or not old.strip("0"):
                continue
            if action == "commit (merge)":
                pairs.append((self.git.text("merge-base", old, f"{new}^2"), f"{new}^2"))
            elif action == "commit" and changed and (squashed := self._squashed(old, new, made_now)):
                pairs.append(squashed)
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
            lines = [b"", *self._log().split(b"\n")[:-1]]
            later = lines[len(lines) - lines[::-1].index(since.line) :]
        except ValueError:
            return []
        found = filter(None, map(_LINE.match, later))
        return [(entry[1].decode(), entry[2].decode(), entry[3].decode(errors="replace")) for entry in found]

    def _unfinished(self, head: Head) -> list[tuple[str, str]]:
        if head.merging:
            return [(self.git.text("merge-base", head.commit or "HEAD", head.merging), head.merging)]
        return [(f"{head.picking}^", head.picking)] if head.picking else []

    def _squashed(self, old: str, new: str, but: Container[str]) -> tuple[str, str] | None:
        """The base and tip of a branch whose every changed line is in this commit. Git keeps no record of a squash."""

        def lines(*commits: str) -> set[bytes]:
            return set(re.findall(rb"^[-+].*", self.git.run("diff-tree", "-r", "-U0", *commits, "--"), re.MULTILINE))

        made = lines(old, new)
        newest = ("--sort=-committerdate", f"--count={_MAX_BRANCHES}", "--format=%(objectname)")
        for tip in self.git.text("for-each-ref", *newest, "--no-merged", new, "refs/heads", "refs/remotes").split():
            with suppress(GitError):  # It shares no history.
                if tip not in but and (theirs := lines("--merge-base", old, tip)) and theirs <= made:
                    return self.git.text("merge-base", old, tip), tip
        return None

    def _log(self, tail: int | None = None) -> bytes:
        """HEAD's reflog, or its last bytes. A reftable repository has no such file, so git is asked for its lines."""
        if not (tables := self._read("reftable/tables.list")):
            return self._read("logs/HEAD", tail)
        if tables != self._from_tables[0]:
            lines = []
            with suppress(GitError):  # There is no commit yet.
                walk = ("log", "-g", f"-{_MAX_ENTRIES}", "--no-show-signature", "--date=unix", "--format=%H %gd%x09%gs")
                lines = self.git.run(*walk, "HEAD", "--").split(b"\n")[-2::-1]
            olds = [b"0" * 40, *(line.partition(b" ")[0] for line in lines)]
            self._from_tables = tables, b"".join(b"%s %s\n" % pair for pair in zip(olds, lines, strict=False))
        return self._from_tables[1]

    def _read(self, name: str, tail: int | None = None) -> bytes:
        # Not blocking, since a command may have left a pipe there.
        with suppress(OSError), open(os.open(self._git_dir / name, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if tail:
                file.seek(max(0, os.fstat(file.fileno()).st_size - tail))
            return file.read() or b""
        return b""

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
