"""The files that differ between snapshots, summed over a run's segments."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from my_agent.git.run import Git, merge
from my_agent.i18n import msg
from my_agent.models.evidence import FileChange, Segment
from my_agent.snapshots.archive import Archive, SnapshotError
from my_agent.snapshots.entries import EMPTY_TREE, FILE, FOLDER, UNLISTED, UNSEEN, UNSTORED, TreeEntry, digest_of

_Pair = tuple[TreeEntry | None, TreeEntry | None]
TOO_LARGE = b"\0too large: "
MIXED = "mixed"
"""Someone else changed the file between two of the run's changes."""
MERGED = "merged"
"""The run settled a conflict in it with someone else's commit."""


class FileVersion(NamedTuple):
    """One side of a change; as text, it is the reference in a `FileChange`."""

    entry: TreeEntry
    folders: tuple[int, ...] = ()
    """The modes of the folders around it, innermost first, that exist only on this side."""
    shared: str = ""
    """`MIXED` or `MERGED`, if putting the file back would lose someone else's work."""

    @classmethod
    def parse(cls, ref: str) -> "FileVersion":
        try:
            entry, folders, shared = ref.split(";")
            return cls(TreeEntry.parse(entry), tuple(int(mode, 8) for mode in folders.split()), shared)
        except (ValueError, IndexError):
            raise SnapshotError(msg("{name!r} is not a reference to a snapshot's file.", name=ref)) from None

    def __str__(self) -> str:
        return f"{self.entry};{' '.join(f'{mode:o}' for mode in self.folders)};{self.shared}"

    def content(self, archive: Archive, limit: int | None = None) -> bytes:
        """The file's bytes, or a link's target. If not stored or over `limit`, a note that differs when it does."""
        if self.entry.is_folder:
            return b""
        if self.entry.kind == UNSTORED or (limit and archive.is_larger(self.entry.digest, limit)):
            return TOO_LARGE + self.entry.digest.encode()
        return archive.get(self.entry.digest)


def sides(change: FileChange) -> tuple[FileVersion | None, FileVersion | None]:
    return FileVersion.parse(change.old) if change.old else None, FileVersion.parse(change.new) if change.new else None


def net_changes(archive: Archive, root: Path, segments: Sequence[Segment], raw: bool = False) -> list[FileChange]:
    """The net effect of the segments, by path.

    A folder's path ends in a slash. It is listed only if no file tells of it: it is empty, or has a new mode.
    Unless `raw`, what git brought in from other commits is applied to the old side too, and so is no change.
    """
    net: dict[str, _Pair] = {}
    shared: dict[str, str] = {}
    old_side_of: dict[tuple[str, TreeEntry | None], TreeEntry | None] = {}
    for segment in segments:
        later = set(segment.later)
        for path, old, new in compare(archive, segment.before, segment.after):
            first, last = net.get(path, (old, old))
            if segment.between_runs:
                if (path, new) in old_side_of:  # An undo, which is nobody's new work.
                    net[path] = old_side_of[path, new], new
                elif path in net:
                    first, conflict = _rebased(archive, root, first, old, new) if new else (None, False)
                    net[path] = first, new
                    shared |= {path: MIXED} if conflict and not path.endswith("/") else {}
                continue
            foreign = segment.paused or path in later
            if (segment.paused and first == last) or (foreign and path.endswith("/")):
                continue
            if first == last:
                # The run had left it as it found it, so what came next is the starting point.
                first = old
                shared.pop(path, None)
            elif last != old and not path.endswith("/"):
                shared[path] = MIXED
            if foreign:
                shared[path] = MIXED
            net[path], old_side_of[path, old] = (first, new), first
        for step in () if raw or segment.between_runs else archive.transition(segment.before, segment.after).steps:
            if step.path in net and not (segment.paused and net[step.path][0] == net[step.path][1]):
                first, last = net[step.path]
                old, new = (TreeEntry.parse(text) if text else None for text in (step.old, step.new))
                first, conflict = _rebased(archive, root, first, old, new)
                net[step.path] = first, last
                if conflict and step.clean:
                    shared.setdefault(step.path, MERGED)

    def refer(path: str, side: int) -> str | None:
        entry = net[path][side]
        if entry is None:
            return None
        folders, parent = [], path.rstrip("/")
        while parent := parent.rpartition("/")[0]:
            pair = net.get(parent + "/", (None, None))
            if (only := pair[side]) is None or pair[1 - side] is not None:
                break
            folders.append(only.mode)
        return str(FileVersion(entry, tuple(folders), shared.get(path, "")))

    return [
        FileChange(
            path=path,
            status="added" if old is None else "deleted" if new is None else "modified",
            old=refer(path, 0),
            new=refer(path, 1),
        )
        for path, (old, new) in sorted(net.items())
        if old != new and (not path.endswith("/") or _folder_counts(old, new))
    ]


def _rebased(
    archive: Archive, root: Path, first: TreeEntry | None, old: TreeEntry | None, new: TreeEntry | None
) -> tuple[TreeEntry | None, bool]:
    """What someone else's edit would have made of the file had the run not touched it, and whether they conflict."""
    if (first and first.digest) in (old and old.digest, new and new.digest):
        return new, False
    if not (first and new and first.kind == new.kind == FILE and (old is None or old.kind == FILE)):
        return first, True
    data, conflict = _merged(archive, root, old.digest if old else None, first.digest, new.digest)
    archive.put(digest_of(data), data)
    return new._replace(digest=digest_of(data)), conflict


@lru_cache(maxsize=64)
def _merged(archive: Archive, root: Path, *digests: str | None) -> tuple[bytes, bool]:
    with tempfile.TemporaryDirectory() as folder:
        return merge(Git(Path(folder), root), *(archive.get(digest) if digest else b"" for digest in digests))


def _folder_counts(old: TreeEntry | None, new: TreeEntry | None) -> bool:
    if old and new:
        return old.mode != new.mode and FOLDER in (old.kind, new.kind)
    return any(entry and entry.kind == FOLDER and entry.digest == EMPTY_TREE for entry in (old, new))


def compare(
    archive: Archive, before: str | None, after: str | None, prefix: str = ""
) -> Iterator[tuple[str, TreeEntry | None, TreeEntry | None]]:
    if before == after:
        return
    olds, news = archive.tree(before), archive.tree(after)
    for name in {name for name, _ in olds.items() ^ news.items()}:
        texts = olds.get(name), news.get(name)
        if texts[0] == UNLISTED and (texts[1] is None or texts[1].endswith(EMPTY_TREE)):
            texts = UNLISTED, None
        elif UNSEEN in texts or UNLISTED in texts:
            continue
        entries = [TreeEntry.parse(text) if text else None for text in texts]
        old, new = (entry if entry and not entry.is_folder else None for entry in entries)
        if old or new:
            yield prefix + name, old, new
        old, new = (entry if entry and entry.is_folder else None for entry in entries)
        if old or new:
            yield f"{prefix}{name}/", old, new
            yield from compare(archive, old.digest if old else None, new.digest if new else None, f"{prefix}{name}/")
