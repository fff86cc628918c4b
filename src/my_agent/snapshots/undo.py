"""What an undo or a redo has to restore and to rename, and what it cannot."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from my_agent.git.run import Git, GitError
from my_agent.i18n import msg
from my_agent.models.evidence import FileChange, Segment
from my_agent.snapshots.archive import Archive, SnapshotError
from my_agent.snapshots.changes import sides
from my_agent.snapshots.entries import FILE, UNLISTED, UNSEEN, UNSTORED, TreeEntry
from my_agent.snapshots.moves import Rename, is_within, with_moves
from my_agent.workspace.layout import Layout


def plan(
    archive: Archive, layout: Layout, segments: Sequence[Segment], paths: Sequence[str], redo: bool
) -> tuple[list[FileChange], list[Rename], list[Rename]]:
    """The arguments for `Restorer.restore`. Naming either end of a move among `paths` takes in the other."""
    changes, renames, stored = with_moves(archive, layout.root, segments, lambda p: layout.is_hidden(layout.root / p))
    if paths:
        wanted = {posixpath.normpath(path) for path in paths}
        ends = [{move.source, move.target} for move in (*renames, *stored)]
        touched = {change.path for change in changes}.union(*ends)
        if unknown := [name for name in sorted(wanted) if not any(is_within(path, {name}) for path in touched)]:
            raise SnapshotError(msg("It did not change {path}.", path=unknown[0]))
        wanted = wanted.union(*(pair for pair in ends if any(is_within(path, wanted) for path in pair)))
        changes = [change for change in changes if is_within(change.path, wanted)]
        renames = [rename for rename in renames if is_within(rename.source, wanted)]
        stored = [move for move in stored if is_within(move.source, wanted)]
    following = {change.path for rename in renames for change in rename.after}
    changes = [change for change in changes if change.path not in following]
    if redo:
        back = {move.source for move in (*renames, *stored) if _may_be_back(archive, segments[-1].after, move)}
        changes, stored = [_reversed(change) for change in changes if change.new or change.path not in back], []
        renames = [
            rename._replace(before=tuple(map(_reversed, rename.before)), after=tuple(map(_reversed, rename.after)))
            for rename in renames
            if rename.source not in back
        ]
    else:
        renames = [Rename(move.target, move.source, before=move.after, after=move.before) for move in reversed(renames)]
    goal = segments[-1].after if redo else segments[0].before
    renames = [rename._replace(emptied=_missing_folders(archive, goal, rename.source)) for rename in renames]
    return changes, renames, stored


def lost(archive: Archive, layout: Layout, segments: Sequence[Segment]) -> list[str]:
    """What the segments deleted or changed while the archive held no copy of it."""
    changes, renames, _ = plan(archive, layout, segments, (), redo=False)
    back = {rename.target for rename in renames}
    unstored = (change.path for change in changes if (old := sides(change)[0]) and old.entry.kind == UNSTORED)
    return [path for path in unstored if not is_within(path, back)]


def are_stored(archive: Archive, root: Path, snapshot: str, paths: Sequence[str], limit: int) -> bool:
    """Whether all are files that the snapshot stored, and that the next will: they have not outgrown `limit`."""
    read = cache(archive.tree)
    with suppress(OSError):
        return archive.has_snapshot(snapshot) and all(
            TreeEntry.parse(_entry_at(read, snapshot, path) or UNSEEN).kind == FILE
            and (root / path).is_file()
            and (root / path).stat().st_size <= limit
            for path in paths
        )
    return False


def unkept(archive: Archive, layout: Layout, segments: Sequence[Segment], now: str, paths: Sequence[str]) -> list[str]:
    """The files at or below `paths` of which the archive has no copy, less those that the segments made."""

    def below(path: str, text: str | None) -> Iterator[str]:
        if (entry := TreeEntry.parse(text or UNSEEN)).kind == UNSTORED:
            yield path
        elif entry.is_folder:
            for name, inner in archive.tree(entry.digest).items():
                yield from below(f"{path}/{name}", inner)

    read = cache(archive.tree)
    found = [name for path in paths for name in below(path, _entry_at(read, now, path))]
    if not (found and segments):
        return found
    moved = {rename.source for rename in plan(archive, layout, segments, (), redo=False)[1]}
    return [path for path in found if _entry_at(read, segments[0].before, path) or is_within(path, moved)]


def commit_holding(root: Path, paths: Sequence[str], since: str) -> str:
    """The latest commit made after the time `since`, of those files that are now as HEAD has them."""
    git = Git(root, root)
    with suppress(GitError):
        top = git.text("rev-parse", "--show-prefix")
        uncommitted = {line[3:] for line in git.status(git.configuration().filters())}
        if names := [f":(literal){path}" for path in paths if top + path not in uncommitted][:1000]:
            return git.text("log", "-1", "--no-show-signature", "--format=%h", f"--since={since}", "--", *names)
    return ""


def _reversed(change: FileChange) -> FileChange:
    return change.model_copy(update={"old": change.new, "new": change.old})


def _may_be_back(archive: Archive, tree: str, move: Rename) -> bool:
    """Whether the file may have been moved back. A move into an ignored place is not recorded, so only this shows."""
    source, target = (_entry_at(archive.tree, tree, path) for path in (move.source, move.target))
    return target is None and source in (UNSEEN, UNLISTED)


def _entry_at(read: Callable[[str], dict[str, str]], tree: str, path: str) -> str | None:
    """The entry at a path. Everything inside an ignored folder counts as there."""
    name, _, rest = path.partition("/")
    text = read(tree).get(name)
    if not rest or text is None or text in (UNSEEN, UNLISTED):
        return text
    return _entry_at(read, entry.digest, rest) if (entry := TreeEntry.parse(text)).is_folder else None


def _missing_folders(archive: Archive, tree: str, path: str) -> int:
    """How many of the folders around `path` the snapshot lacks."""
    folders = path.split("/")[:-1]
    for depth, name in enumerate(folders):
        if (text := archive.tree(tree).get(name)) is None:
            return len(folders) - depth
        if not (entry := TreeEntry.parse(text)).is_folder:
            break
        tree = entry.digest
    return 0
