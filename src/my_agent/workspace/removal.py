"""Deleting a throwaway folder or file."""

import contextlib
import os
import shutil
from pathlib import Path


def remove(path: Path | str) -> None:
    """Delete whatever is there, if anything. A link is not followed, and what cannot be deleted in a folder stays."""
    if os.path.islink(path) or not os.path.isdir(path):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):  # Some tools, Go among them, leave folders that are read-only.
        with contextlib.suppress(OSError):
            os.chmod(path, 0o700)
        for parent, names, _ in os.walk(path):
            for inner in (Path(parent, name) for name in names):
                with contextlib.suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
