"""Keeping a check from running stale Python bytecode."""

import contextlib
import os
import shutil

from my_agent.workspace.layout import Layout
from my_agent.workspace.skipped_folders import GENERATED, is_environment


def discard_bytecode(layout: Layout) -> bool:
    """Delete the caches of the workspace's own code; dependencies keep theirs. False if one would not go.

    Python trusts a cached file if the source has the same size and the same second, or if the file says not to look.
    """
    withheld = set(map(str, (*layout.hidden, *layout.own)))
    clean = True
    for folder, folders, files in os.walk(layout.root):
        names = {*folders, *files}
        if "__pycache__" in names:
            cache = os.path.join(folder, "__pycache__")
            shutil.rmtree(cache, ignore_errors=True)
            with contextlib.suppress(OSError):
                os.unlink(cache)
            clean = clean and not os.path.lexists(cache)
        if is_environment(names) and folder != str(layout.root):
            folders.clear()
        folders[:] = [name for name in folders if name not in GENERATED and f"{folder}/{name}" not in withheld]
    return clean
