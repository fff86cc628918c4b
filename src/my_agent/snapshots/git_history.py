"""The files that a merge, a rebase or a change of branch brought in, told apart from the run's own changes.

HEAD's reflog says what git did between two snapshots. Git is started only when that was more than a commit.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from my_agent.git.run import Blob, Git, as_blob
from my_agent.snapshots.archive import Archive, GitStep
from my_agent.snapshots.entries import FILE, LINK, UNSTORED, TreeEntry, digest_of

_TAIL_BYTES = 8192
_LINE = re.compile(rb"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t]*\t?([^:]*)")
_OWN = ("commit", "cherry-pick", "revert", "am")
_OTHERS = ("checkout", "merge", "pull", "rebase")
_LFS_POINTER = b"version https://git-lfs"

Changed = dict[str, tuple[TreeEntry | None, TreeEntry | None]]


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


def read_head(git_dir: str) -> Head:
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
    """Of one repository. `git.folder` is its top, or the workspace if that lies below the top."""

    def __init__(self, git: Git, git_dir: str) -> None:
        self._git = git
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
                pairs.append((self._git.text("merge-base", old, f"{new}^2"), f"{new}^2"))
            elif action.startswith(_OWN):
                self._own.append((old, new))
            elif action.startswith(_OTHERS) or (action == "reset" and self._commits(old, new)):
                pairs.append((old, new))
        return pairs + (self._unfinished(after) if before[1:] != after[1:] else [])

    def steps(
        self, archive: Archive, pairs: list[tuple[str, str]], before: Head, changed: Changed
    ) -> Iterator[GitStep]:
        """What each pair did to the files in `changed`."""
        start = before.commit or next((old for old, _, _ in self._entries(before)), "HEAD")
        committed = self._git.blobs(start, changed)
        own = [(self._commits(f"{new}^", new), self._differences(old, new)) for old, new in self._own]
        with self._git.blob_reader() as read:
            for old, new in pairs:
                arriving = self._commits(old, new) - self._commits(new, old) if own else set()
                mine = {path for commits, paths in own if commits & arriving for path in paths}
                for path, blobs in self._differences(old, new).items():
                    if path in changed and path not in mine:
                        yield _step(archive, read, path, [*blobs, committed.get(path)], changed[path])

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
            return [(self._git.text("merge-base", head.commit or "HEAD", head.merging), head.merging)]
        return [(f"{head.picking}^", head.picking)] if head.picking else []

    def _commits(self, old: str, new: str) -> set[str]:
        """Those that `new` has and `old` lacks, by author's time and subject, which outlast a rebase."""
        lines = self._git.text("rev-list", "--format=%at %s", new, f"^{old}", "--").split("\n")
        return set(lines[1::2])

    def _differences(self, old: str, new: str) -> dict[str, tuple[Blob | None, Blob | None]]:
        fields = self._git.text("diff-tree", "-r", "-z", "--no-renames", "--relative", old, new, "--").split("\0")
        found = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_id, new_id, _ = facts[1:].split()
            found[path] = as_blob(old_mode, old_id), as_blob(new_mode, new_id)
        return found


def _step(
    archive: Archive,
    read: Callable[[str], bytes],
    path: str,
    blobs: list[Blob | None],
    disk: tuple[TreeEntry | None, TreeEntry | None],
) -> GitStep:
    """`blobs` are the file before the step, after it, and in the commit that the segment began at."""
    large = any(entry and entry.kind == UNSTORED for entry in disk)
    contents = {} if large else {blob: read(blob.id) for blob in set(blobs) if blob}
    if large or any(data.startswith(_LFS_POINTER) for data in contents.values()):
        (was, now), clean = disk, True  # There is no content to compare, so all of the change counts as git's.
    else:
        was, now, committed = (as_entry(archive, blob, contents[blob], disk) if blob else None for blob in blobs)
        clean = (committed and committed.digest) == (disk[0] and disk[0].digest)
    return GitStep(path, str(was) if was else None, str(now) if now else None, clean)


def as_entry(
    archive: Archive, blob: Blob, data: bytes, disk: tuple[TreeEntry | None, TreeEntry | None], converts: bool = True
) -> TreeEntry:
    """The blob as git writes it here: with the mode on disk and, if it `converts` them, the line endings."""
    if stat.S_ISLNK(blob.mode):
        kind, mode = LINK, 0
    else:
        like = disk[1] or disk[0]
        kind, mode = FILE, like.mode if like and like.kind == FILE else stat.S_IMODE(blob.mode)
        known = any(entry and entry.digest == digest_of(data) for entry in disk)
        if converts and like and not known and b"\r" not in data and b"\0" not in data:
            written = archive.get(like.digest)
            if 0 < written.count(b"\r\n") == written.count(b"\n"):
                data = data.replace(b"\n", b"\r\n")
    archive.put(digest_of(data), data)
    return TreeEntry(kind, mode, digest_of(data))
