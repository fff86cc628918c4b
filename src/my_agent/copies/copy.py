"""A throwaway copy of the workspace, for running a check on another version of the code."""

import contextlib
import stat
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from my_agent.copies import imports
from my_agent.copies.fill import Filler
from my_agent.copies.lend import Loans, place_for
from my_agent.copies.slots import CopySlot
from my_agent.models.evidence import FileChange
from my_agent.process.mounts import Substitute
from my_agent.snapshots.archive import Archive
from my_agent.snapshots.restore import Restorer
from my_agent.snapshots.store import Snapshots
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.layout import Layout
from my_agent.workspace.skipped_folders import DEPENDENCIES

# Old code must not be installed among the real dependencies, nor built into a shared folder.
_VARIABLES = {"UV_NO_SYNC": "1", "CARGO_TARGET_DIR": "target"}


class Copy:
    """A copy of `original` that lies in `holder`. Pass it to `Shell.run` to run a command there."""

    def __init__(self, original: Path, holder: Path) -> None:
        self.path = place_for(original, holder / "copy")
        self.loans = Loans(original, self.path)
        self.variables: Mapping[str, str] = _VARIABLES

    def mounted(self) -> Substitute:
        return self.loans.as_mounts()

    def unmounted(
        self, command: str, variables: Mapping[str, str], originals: Sequence[Path]
    ) -> tuple[str, dict[str, str]]:
        top = self.loans.as_links()
        command, variables = imports.redirect(originals, self.path, command, variables, is_check=True)
        # Git must not take a repository around the copy for the copy's own.
        return command, variables | {"GIT_CEILING_DIRECTORIES": str(top.parent)}


@contextlib.asynccontextmanager
async def reverted_copy(
    snapshots: Snapshots, changes: Sequence[FileChange], *, is_still: bool = False
) -> AsyncIterator[Copy]:
    """A copy of the workspace with these changes reverted. Raises `SnapshotError` if it cannot be made.

    `is_still` says that nothing runs or waits here except in such copies, so the first one after a snapshot
    needs no scan of its own.
    """
    slot = await snapshots.work(lambda _: CopySlot(snapshots.directory))

    def make(archive: Archive) -> Copy:
        copy = Copy(snapshots.layout.root, slot.folder)
        Filler(snapshots, archive, copy.loans, changes).fill(slot, snapshot)
        Restorer(archive, Layout(copy.path, snapshots.layout.spill), snapshots.limit, is_copy=True).restore(changes)
        return copy

    try:
        snapshot = await snapshots.current(is_still)
        yield await snapshots.work(make)
    finally:
        await snapshots.work(lambda _: slot.release())


@contextlib.asynccontextmanager
async def empty_copy(layout: Layout) -> AsyncIterator[Copy]:
    """A copy that holds nothing but the installed dependencies."""
    with tempfile.TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True) as holder:
        copy = Copy(layout.root, Path(holder).resolve())
        copy.path.mkdir(parents=True)
        for name in (*DEPENDENCIES, "venv"):
            if (layout.root / name).is_dir():
                copy.loans.lend_dependencies(name)
        yield copy


def overwrite(copy: Copy, files: Mapping[str, bytes]) -> None:
    """Give files that the copy holds another content."""
    for name, data in files.items():
        replace_file(copy.path / name, data, stat.S_IMODE((copy.path / name).stat().st_mode))
