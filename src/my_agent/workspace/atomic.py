"""Atomic file writes: a failure or a kill leaves the old file whole."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PRIVATE = 0o600
ORDINARY = 0o666
"""The umask narrows it."""
DRAFT_PREFIX = ".my-agent-"
_DRAFT = re.compile(r"\.my-agent-(?:(\d{1,9})-)?[0-9a-f]{12}\.tmp")


def replace_file(path: Path, data: bytes, mode: int = PRIVATE) -> None:
    with drafting(path) as draft:
        create(draft, data, mode)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A free name beside `path`. What the block makes there takes the place of `path`, unless the block fails."""
    draft = path.with_name(f"{DRAFT_PREFIX}{os.getpid()}-{os.urandom(6).hex()}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def copy_attributes(path: Path, draft: Path) -> None:
    """Give a draft the extended attributes, and so the ACL, of the file that it replaces, as far as the user may."""
    with suppress(OSError, AttributeError):  # Python has these calls on Linux only.
        for name in os.listxattr(path, follow_symlinks=False):
            if name != "security.capability":  # A write in place would drop it too.
                with suppress(OSError):
                    os.setxattr(draft, name, os.getxattr(path, name, follow_symlinks=False))


def sweep_draft(path: str) -> bool:
    """Whether this is a name from `drafting`. If its writer was killed, it is deleted."""
    if not (found := _DRAFT.fullmatch(os.path.basename(path))):
        return False
    if not (found[1] and psutil.pid_exists(int(found[1]))):
        with suppress(OSError):
            os.unlink(path)
    return True


def create(path: Path, data: bytes | Iterator[bytes], mode: int = PRIVATE, *, sync: bool = True) -> None:
    """Write a file that does not exist yet. `sync` waits until it would outlast a power cut."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.writelines(data if isinstance(data, Iterator) else [data])
        if sync:
            file.flush()
            os.fsync(file.fileno())
