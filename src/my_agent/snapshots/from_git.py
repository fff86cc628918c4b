"""Files from git's commits as entries of snapshots: a snapshot without a change, and the steps that git took."""

import stat
from collections import defaultdict
from collections.abc import Callable, Mapping

from my_agent.git.change import Committed, GitChange
from my_agent.git.reflog import Applied
from my_agent.git.run import Blob
from my_agent.snapshots.archive import Archive, GitStep
from my_agent.snapshots.entries import EMPTY_TREE, FILE, FOLDER, LINK, UNSEEN, UNSTORED, TreeEntry, digest_of

_LFS_POINTER = b"version https://git-lfs"


def without_change(archive: Archive, snapshot: str, change: GitChange, is_withheld: Callable[[str], bool]) -> str:
    """Store the snapshot with each changed file as the commit has it, and return its id."""
    with archive.writing():
        files = {path: old for path, old in change.old.items() if not is_withheld(path)}
        id = _graft(archive, snapshot, files, change.trusts_modes)
        archive.keep(id)
    return id


def _graft(archive: Archive, tree: str | None, files: Mapping[str, Committed | None], trusts_modes: bool) -> str:
    entries = archive.tree(tree)
    inner: dict[str, dict[str, Committed | None]] = defaultdict(dict)
    for path, old in files.items():
        name, _, rest = path.partition("/")
        if entries.get(name) == UNSEEN:
            continue
        now = TreeEntry.parse(entries[name]) if name in entries else None
        if rest:
            inner[name][rest] = old
        elif old:
            like = now if now and not now.is_folder and now.kind != UNSTORED else None
            entries[name] = str(_old_entry(archive, old, like, trusts_modes))
        elif now and not now.is_folder:
            del entries[name]
    for name, below in inner.items():
        if files.get(name):  # A file has become this folder.
            continue
        folder = TreeEntry.parse(entries[name]) if name in entries else TreeEntry(FOLDER, 0o755, EMPTY_TREE)
        digest = _graft(archive, folder.digest if name in entries else None, below, trusts_modes)
        if digest == EMPTY_TREE:
            entries.pop(name, None)
        else:
            entries[name] = str(folder._replace(digest=digest))
    return archive.put_tree(entries)


def _old_entry(archive: Archive, old: Committed, now: TreeEntry | None, trusts_modes: bool) -> TreeEntry:
    def as_on_disk(data: bytes) -> bytes:
        return data.replace(b"\n", b"\r\n") if old.crlf else data

    if old.pieces:
        return TreeEntry(FILE, stat.S_IMODE(old.blob.mode), archive.put_pieces(map(as_on_disk, old.pieces())))
    entry = _as_entry(archive, old.blob, as_on_disk(old.data), (None, now), converts=old.crlf is None)
    if trusts_modes and entry.kind == FILE and (entry.mode ^ old.blob.mode) & stat.S_IXUSR:
        return entry._replace(mode=stat.S_IMODE(old.blob.mode))
    return entry


def as_step(
    archive: Archive, applied: Applied, read: Callable[[str], bytes], disk: tuple[TreeEntry | None, TreeEntry | None]
) -> GitStep:
    """What git did to a file. `disk` holds the file in the snapshots before and after, and `read` reads a blob."""
    path, blobs = applied.path, (applied.old, applied.new, applied.at_start)
    large = any(entry and entry.kind == UNSTORED for entry in disk)
    contents = {} if large else {blob: read(blob.id) for blob in set(blobs) if blob}
    if large or any(data.startswith(_LFS_POINTER) for data in contents.values()):
        (was, now), clean = disk, True  # There is no content to compare, so all of the change counts as git's.
    else:
        was, now, committed = (_as_entry(archive, blob, contents[blob], disk) if blob else None for blob in blobs)
        clean = (committed and committed.digest) == (disk[0] and disk[0].digest)
    return GitStep(path, str(was) if was else None, str(now) if now else None, clean)


def _as_entry(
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
