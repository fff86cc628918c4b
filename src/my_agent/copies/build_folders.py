"""The folders in which CMake builds, one for each version of the workspace, so that probes and faults compile quickly.

Versions share nothing, since a build may miss a dependency, and would then give one's result to another.
"""

import os
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from my_agent.workspace.removal import remove

VARIABLE = "MY_AGENT_BUILD"
"""It names the folder. The project's own would hold its path and the other side's objects."""
BUILT = "my-agent-built"
"""A file that the check makes there, between the build and the tests."""


class BuildFolders:
    def __init__(self) -> None:
        self._snapshot: str | None = None
        self._kept: dict[Hashable, tuple[TemporaryDirectory[str], set[str]]] = {}
        """Each with the sources that have ever been written over for it."""

    @contextmanager
    def lent(self, snapshot: str | None, version: Hashable, top: Path, written: Collection[str]) -> Iterator[Path]:
        """A folder to build `top` in, which holds a version of the snapshot with some files `written` over."""
        if snapshot != self._snapshot:
            self.close()
        self._snapshot, key = snapshot, (version, top)
        kept = self._kept.pop(key, None)
        folder, stale = kept or (TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True), set())
        stale.update(written)
        for source in (top / name for name in stale):
            if source.is_file() and source == source.resolve():  # A link may lead to the original.
                source.touch()  # `make` goes by files' times, and one that is put back is the older.
        place = Path(folder.name).resolve()
        try:
            yield place
        finally:
            if _is_as_built(place):
                remove(place / "Testing")
                remove(place / BUILT)
                self._kept[key] = folder, stale
            else:
                folder.cleanup()

    def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1][0].cleanup()


def _is_as_built(folder: Path) -> bool:
    """Whether the build ended, and the tests left nothing that a later run could find. `Testing` is CTest's own."""
    with suppress(OSError):
        built = (folder / BUILT).stat().st_mtime_ns
        for place, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if Path(place, name) != folder / "Testing"]
            if any(os.lstat(f"{place}/{name}").st_ctime_ns > built for name in (*folders, *files)):
                return False
        return True
    return False
