"""Files that were moved while snapshots held no copy of them: dependencies, keys, and what is too large.

Undo must move such a file back, since taking it away from its new place would leave the workspace without it.
"""

import contextlib
import os
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from my_agent.models.evidence import FileChange, Segment
from my_agent.snapshots.archive import Archive, Moved
from my_agent.snapshots.changes import FileVersion, compare, net_changes, sides
from my_agent.snapshots.entries import FILE, LINK, UNSEEN, UNSTORED, TreeEntry
from my_agent.snapshots.patches import is_stored

Identity = tuple[int, int, int]


class Rename(NamedTuple):
    source: str
    target: str
    emptied: int = 0
    """How many of the folders around `source` are to go with it."""
    before: tuple[FileChange, ...] = ()
    """Changes at its two ends that are to be reverted before it."""
    after: tuple[FileChange, ...] = ()
    """The same, for after it."""


def identity(found: os.stat_result) -> Identity:
    """What a rename keeps. The inode is not enough, as a new file often gets that of one just deleted."""
    return found.st_ino, found.st_mtime_ns, found.st_size


def detect(
    archive: Archive,
    root: Path,
    segment: Segment,
    old: Mapping[str, Identity],
    new: Mapping[str, Identity],
    inner: Mapping[str, Identity],
) -> list[Moved]:
    """The moves of unrecorded files during a segment. The workspace must be as `segment` left it.

    `old` and `new` are the names that are not recorded, at either end.
    `inner` holds the ignored files that were not stored, and are no longer as they were.
    """
    gone = {was[0]: path for path, was in old.items() if path not in new or new[path][0] != was[0]}
    if not (gone or inner):
        return []
    arrived = {path: (now, UNSEEN) for path, now in new.items() if path not in old}
    for path, before, after in compare(archive, segment.before, segment.after):
        if after and not (before and after.is_folder):
            with contextlib.suppress(OSError):
                arrived[path.rstrip("/")] = identity(os.lstat(root / path)), str(after)
    moves, left = list[Moved](), {was[0]: path for path, was in inner.items()}
    for target, (now, entry) in sorted(arrived.items()):
        source = gone.get(now[0], target)
        if source != target and _is_same(source, old[source], target, now):
            del gone[now[0]]
            if source not in new or old[source] == now:
                moves.append(Moved(source, target, entry))
        elif (
            left.get(now[0], target) != target
            and not entry.startswith(UNSTORED)  # Its entry alone tells where it came from.
            and _is_same(left[now[0]], inner[left[now[0]]], target, now)
            and not any(target.startswith(f"{move.target}/") for move in moves)
        ):
            moves.append(Moved(left.pop(now[0]), target, entry))
    return moves


def _is_same(source: str, was: Identity, target: str, now: Identity) -> bool:
    """Whether two files with one inode are the same. It may have been edited since it was last looked at."""
    return was == now or Path(source).name == Path(target).name


def with_moves(
    archive: Archive, root: Path, segments: Sequence[Segment], is_hidden: Callable[[str], bool]
) -> tuple[list[FileChange], list[Rename], list[Rename]]:
    """The changes, the moves that only a rename can revert, and the moves that the changes now stand for.

    A file that came into view at its new place is stored as it arrived, so its leaving counts as a deletion.
    """
    changes = net_changes(archive, root, segments)
    by_path = {change.path: change for change in changes}
    origins: dict[str, str] = {}
    arrivals: dict[str, int] = {}
    stored = []
    for number, segment in enumerate(segments):
        for move in archive.transition(segment.before, segment.after).moves:
            source = origins.pop(move.source, move.source)
            if move.entry[0] not in (FILE, LINK) or is_hidden(source):
                origins[move.target], arrivals[move.target] = source, number
                continue
            new = str(FileVersion(TreeEntry.parse(move.replacement))) if move.replacement else None
            new = by_path[source].new if source in by_path else new
            old = str(FileVersion(TreeEntry.parse(move.entry)))
            by_path[source] = FileChange(path=source, status="modified" if new else "deleted", old=old, new=new)
            stored.append(Rename(source, _last_place(changes, move)))
    until = cache(lambda number: net_changes(archive, root, segments[: number + 1]))
    since = cache(lambda number: net_changes(archive, root, segments[number + 1 :]))
    renames = [
        Rename(
            source,
            target,
            before=tuple(_displaced(until(arrivals[target]), target)),
            after=tuple(_at_its_ends(since(arrivals[target]), source, target)),
        )
        for target, source in origins.items()
        if source != target
    ]
    for rename in renames:
        if rename.source in by_path and not is_stored(by_path[rename.source]):
            del by_path[rename.source]  # An unlisted folder, which was not deleted after all.
    return list(by_path.values()), renames + _large_files_moved(changes), stored + _kept_files_moved(archive, changes)


def _last_place(changes: Sequence[FileChange], move: Moved) -> str:
    """Where a moved file ended up. Once in view, its further moves show only as its content under another name."""
    if any(change.path == move.target and change.new for change in changes):
        return move.target
    entry = TreeEntry.parse(move.entry)
    return next((change.path for change in changes if (new := sides(change)[1]) and new.entry == entry), move.target)


def _displaced(earlier: Sequence[FileChange], target: str) -> Iterator[FileChange]:
    """The deletions that made room for a move."""
    for change in earlier:
        if change.old and is_within(change.path, {target}):
            deletion = change.model_copy(update={"status": "deleted", "new": None})
            if is_stored(deletion):
                yield deletion


def _at_its_ends(later: Sequence[FileChange], source: str, target: str) -> Iterator[FileChange]:
    """What followed a move: any change at the new place, and new files at the old one."""
    for change in later:
        if is_stored(change) and is_within(change.path, {target} if change.old else {source, target}):
            yield change


def is_within(path: str, places: Container[str]) -> bool:
    """Whether `path` is one of `places`, which end in no slash, or lies below one."""
    while path and path not in places:
        path = path.rpartition("/")[0]
    return bool(path)


def _kept_files_moved(archive: Archive, changes: Sequence[FileChange]) -> list[Rename]:
    """Ignored files whose content is now under another name. No diff shows the old place, so the two go together."""
    came = {new.entry: change.path for change in changes if (new := sides(change)[1]) and new.entry.kind == FILE}
    left = ((change.path, old.entry) for change in changes if (old := sides(change)[0]) and old.entry in came)
    return [Rename(path, came[entry]) for path, entry in left if archive.ignored_time(path, entry.digest)]


def _large_files_moved(changes: Sequence[FileChange]) -> list[Rename]:
    """Such a file may have taken the place of another, and another may have taken its own."""
    left: dict[TreeEntry, FileChange] = {}
    came: dict[TreeEntry, FileChange] = {}
    for change in changes:
        for version, found in zip(sides(change), (left, came), strict=True):
            if version and version.entry.kind == UNSTORED:
                found[version.entry.without_change_time] = change
    renames = []
    for entry, source in left.items():
        if (target := came.get(entry, source)) is not source:
            successor = source.model_copy(update={"status": "added", "old": None})
            after = (successor,) if source.new and is_stored(successor) else ()
            renames.append(Rename(source.path, target.path, 0, tuple(_displaced([target], target.path)), after))
    return renames
