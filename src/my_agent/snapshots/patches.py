"""Changes in git's diff format: to read, or to hand to `git apply`."""

import base64
import hashlib
import os
import string
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from my_agent.models.evidence import FileChange
from my_agent.snapshots.archive import Archive
from my_agent.snapshots.changes import TOO_LARGE, FileVersion, sides
from my_agent.snapshots.entries import LINK, UNSTORED
from my_agent.workspace.diff import hunks

MAX_SHOWN_BYTES = 2_000_000
_LINK_MODE = b"120000"


class _Side(NamedTuple):
    mode: bytes
    data: bytes


def readable_diff(archive: Archive, change: FileChange) -> str:
    if change.path.endswith("/"):
        what = "has a new mode" if change.status == "modified" else f"was {change.status}"
        return os.fsencode(f"Folder {change.path} {what}\n").decode(errors="replace")
    return b"".join(_file_diff(archive, change, exact=False)).decode(errors="replace")


def exact_patch(archive: Archive, changes: Sequence[FileChange]) -> bytes:
    """A patch for `git apply`. Git knows no empty folders, and of a mode only whether it is executable."""
    files = [change for change in changes if not change.path.endswith("/")]
    return b"".join(line for change in files for line in _file_diff(archive, change, exact=True))


def is_stored(change: FileChange) -> bool:
    return all(version.entry.kind != UNSTORED for version in sides(change) if version)


def _file_diff(archive: Archive, change: FileChange, exact: bool) -> Iterator[bytes]:
    old, new = (
        _side(archive, version, None if exact else MAX_SHOWN_BYTES) if version else None for version in sides(change)
    )
    path = os.fsencode(change.path)
    if old and new and (old.mode == _LINK_MODE) != (new.mode == _LINK_MODE):
        yield from _section(path, old, None, exact)
        yield from _section(path, None, new, exact)
    elif old != new:
        yield from _section(path, old, new, exact)
    elif not exact:
        yield b"File %s has a new mode\n" % path


def _side(archive: Archive, version: FileVersion, limit: int | None) -> _Side:
    mode = _LINK_MODE if version.entry.kind == LINK else b"100755" if version.entry.mode & 0o100 else b"100644"
    return _Side(mode, version.content(archive, limit))


def _section(path: bytes, old: _Side | None, new: _Side | None, exact: bool) -> Iterator[bytes]:
    source, target = _quote(b"a/" + path), _quote(b"b/" + path)
    yield b"diff --git %s %s\n" % (source, target)
    if old and new and old.mode != new.mode:
        yield b"old mode %s\nnew mode %s\n" % (old.mode, new.mode)
    elif new and not old:
        yield b"new file mode %s\n" % new.mode
    elif old and not new:
        yield b"deleted file mode %s\n" % old.mode
    before, after = old.data if old else b"", new.data if new else b""
    if before == after:
        return
    source, target = source if old else b"/dev/null", target if new else b"/dev/null"
    if exact:
        yield b"index %s..%s\n" % (_blob_id(old), _blob_id(new))
    if b"\0" not in before and b"\0" not in after:
        # The tab marks where a name with spaces ends.
        end = b"\t" if b" " in path else b""
        yield b"--- %s%s\n+++ %s%s\n" % (source, end if old else b"", target, end if new else b"")
        # Latin-1 gives each byte a character of its own, so any encoding passes through unchanged.
        yield hunks(before.decode("latin-1"), after.decode("latin-1")).encode("latin-1")
    elif exact:
        yield b"GIT binary patch\n"
        yield from _literal(after)
        yield from _literal(before)
    elif before.startswith(TOO_LARGE) or after.startswith(TOO_LARGE):
        yield b"Files %s and %s differ, and are too large to show\n" % (source, target)
    else:
        yield b"Binary files %s and %s differ\n" % (source, target)


def _literal(data: bytes) -> Iterator[bytes]:
    """Lines of up to 52 deflated bytes in base 85, each led by a letter that gives its length."""
    yield b"literal %d\n" % len(data)
    packed, lengths = zlib.compress(data), (string.ascii_uppercase + string.ascii_lowercase).encode()
    for start in range(0, len(packed), 52):
        piece = packed[start : start + 52]
        yield b"%c%s\n" % (lengths[len(piece) - 1], base64.b85encode(piece, pad=True))
    yield b"\n"


def _blob_id(side: _Side | None) -> bytes:
    if side is None:
        return b"0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(side.data), side.data), usedforsecurity=False).hexdigest().encode()


def _quote(name: bytes) -> bytes:
    escaped = b"".join(b"\\%03o" % byte if byte < 32 or byte in b'"\\\x7f' else bytes([byte]) for byte in name)
    return name if escaped == name else b'"%s"' % escaped
