"""The entries of a folder's listing, stored as text: a kind, an octal mode, a colon and a digest."""

import hashlib
import os
import stat
from operator import attrgetter
from typing import NamedTuple

DIGEST_LENGTH = 40
FILE = "f"
LINK = "l"
FOLDER = "d"
INCIDENTAL = "i"
"""A folder that is ignored, or that holds only what is never recorded. Its coming and going is no change."""
UNSTORED = "x"
"""A file too large or unreadable. Its digest is of its size and times, so a change shows but cannot be undone."""
UNSEEN = "?0:"
"""The name exists but is out of view. Unlike absence, this lets nobody conclude that it was added or deleted."""
UNLISTED = "x0:folder"
"""An ignored folder with too many names. It is like `UNSEEN`, except that its going shows, as a loss."""


class TreeEntry(NamedTuple):
    kind: str
    mode: int
    digest: str

    @classmethod
    def parse(cls, text: str) -> "TreeEntry":
        mode, _, digest = text[1:].partition(":")
        return cls(text[0], int(mode, 8), digest)

    def __str__(self) -> str:
        return f"{self.kind}{self.mode:o}:{self.digest}"

    @property
    def is_folder(self) -> bool:
        return self.kind in (FOLDER, INCIDENTAL)

    @property
    def without_change_time(self) -> "TreeEntry":
        """This entry without what a rename changes: the change time of a file that is not stored."""
        return self._replace(digest=self.digest.rpartition("-")[0]) if self.kind == UNSTORED else self


# No program can set the change time, so restoring the modification time hides nothing.
identity_of = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


def is_settled(found: os.stat_result, now_ns: int) -> bool:
    """Whether the next write will show. Within one tick of the disk's clock, a file can keep its identity."""
    return found.st_ctime_ns + (50_000_000 if found.st_ctime_ns % 1_000_000_000 else 2_000_000_000) < now_ns


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]


def read_entry(path: str, found: os.stat_result, limit: int) -> tuple[TreeEntry, bytes | None]:
    """The entry of a link or a regular file, and its content unless that is over `limit` bytes or unreadable."""
    mode = stat.S_IMODE(found.st_mode)
    try:
        if stat.S_ISLNK(found.st_mode):
            data = os.fsencode(os.readlink(path))
            return TreeEntry(LINK, 0, digest_of(data)), data
        if stat.S_ISREG(found.st_mode) and found.st_size <= limit:
            # By now it may have become a link or a pipe.
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:  # For a small file, a file object would double the time.
                data = os.read(descriptor, found.st_size)
                while len(data) < found.st_size and (more := os.read(descriptor, found.st_size - len(data))):
                    data += more
            finally:
                os.close(descriptor)
            return TreeEntry(FILE, mode, digest_of(data)), data
    except OSError:
        pass
    return TreeEntry(UNSTORED, mode, f"{found.st_size}-{found.st_mtime_ns}-{found.st_ctime_ns}"), None


def encode_tree(entries: dict[str, str]) -> bytes:
    return os.fsencode("".join(f"{name}\0{entries[name]}\0" for name in sorted(entries)))


def decode_tree(data: bytes) -> dict[str, str]:
    fields = os.fsdecode(data).split("\0")
    return dict(zip(fields[:-1:2], fields[1::2], strict=True))


EMPTY_TREE = digest_of(b"")
