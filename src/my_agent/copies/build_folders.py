"""The folders in which CMake builds, one for each version of the workspace, so that probes and faults compile quickly.

Versions share nothing, since a build may miss a dependency, and would then give one's result to another.
"""

import os
from collections.abc import Awaitable, Callable, Collection, Hashable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from my_agent.workspace.removal import remove

VARIABLE = "MY_AGENT_BUILD"
"""It names the folder. The project's own would hold its path and the other side's objects."""
BUILT = "my-agent-built"
"""A file that the check makes there, between the build and the tests."""
_LOGS = "Testing"
T = TypeVar("T")


class BuildFolders:
    def __init__(self) -> None:
        self._snapshot: str | None = None
        self._kept: dict[Hashable, tuple[Path, set[str]]] = {}
        """Each with the sources that have ever been written over for it."""
        self._misses_changes = False

    async def run(
        self,
        snapshot: str | None,
        version: Hashable,
        top: Path,
        written: Collection[str],
        check: Callable[[Path], Awaitable[T]],
    ) -> T:
        """Run a check that builds `top`, which holds a version of the snapshot with some files `written` over."""
        if snapshot != self._snapshot:
            self.close()
        self._snapshot, kept = snapshot, self._kept.pop((version, top), None)
        folder, stale = kept or (Path(mkdtemp(prefix="my-agent-")).resolve(), set())
        with ExitStack() as cleanup:
            cleanup.callback(remove, folder)
            (folder / _LOGS).mkdir()
            began = (folder / _LOGS).stat().st_mtime_ns
            stale.update(written)
            for source in (top / name for name in stale):
                if source.is_file() and source == source.resolve():  # A link may lead to the original.
                    source.touch()  # `make` goes by files' times, and one that is put back is the older.
            outcome = await check(folder)
            if kept and (folder / BUILT).exists() and not _compiled(stale, folder, began):
                self._misses_changes = True
                return await self.run(snapshot, version, top, written, check)
            if not self._misses_changes and _is_as_built(folder):
                remove(folder / _LOGS)
                remove(folder / BUILT)
                self._kept[version, top] = folder, stale
                cleanup.pop_all()
            return outcome

    def close(self) -> None:
        while self._kept:
            remove(self._kept.popitem()[1][0])


def _compiled(sources: Collection[str], folder: Path, since: int) -> bool:
    """Whether the compiler has listed each of them as an input since then."""
    lists = (file for file in folder.rglob("*.d") if file.is_file() and file.stat().st_mtime_ns >= since)
    inputs = "".join(file.read_text("utf-8", "replace") for file in lists) if sources else ""
    return all(f"/{source}" in inputs for source in sources)


def _is_as_built(folder: Path) -> bool:
    """Whether the build ended, and the tests changed nothing that a later run could find, but for CTest's logs."""
    with suppress(OSError):
        built = (folder / BUILT).stat().st_mtime_ns
        for place, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if Path(place, name) != folder / _LOGS]
            if any(os.lstat(f"{place}/{name}").st_ctime_ns > built for name in (".", *folders, *files)):
                return False
        return True
    return False
