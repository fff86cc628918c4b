"""A throwaway copy of the workspace, for running a check on another version of the code."""

import contextlib
import stat
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from my_agent.copies import imports
from my_agent.copies.fill import Filler
from my_agent.copies.lend import place_for, surround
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


@dataclass
class Copy:
    """A copy of `original` at `path`. Pass it to `Shell.run` to run a command there."""

    original: Path
    path: Path
    dependencies: Sequence[str]
    """The folders of installed packages, which are links to the original's. A check's writes to them reach it."""
    large: Sequence[str] = ()
    """The files and ignored folders that were too large to copy, and are lent."""
    variables: Mapping[str, str] = field(default_factory=_VARIABLES.copy)

    def mounted(self) -> Substitute:
        """Make ready for a sandbox, which mounts the copy at the original's path, among its siblings and `.git`."""
        for name in self.dependencies:
            if (self.path / name).is_symlink():  # There it would lead to itself.
                (self.path / name).unlink()
        return Substitute(
            self.path,
            writable=tuple(self.original / name for name in self.dependencies),
            read_only=tuple(self.original / name for name in self.large),
        )

    def unmounted(
        self, command: str, variables: Mapping[str, str], originals: Sequence[Path]
    ) -> tuple[str, dict[str, str]]:
        top = surround(self.original, self.path, self.large)
        command, variables = imports.redirect(originals, self.path, command, variables, is_check=True)
        # Git must not take a repository around the copy for the copy's own.
        return command, variables | {"GIT_CEILING_DIRECTORIES": str(top.parent)}


@contextlib.asynccontextmanager
async def reverted_copy(snapshots: Snapshots, changes: Sequence[FileChange]) -> AsyncIterator[Copy]:
    """A copy of the workspace with these changes reverted. Raises `SnapshotError` if it cannot be made."""
    slot = await snapshots.work(lambda _: CopySlot(snapshots.directory))

    def make(archive: Archive) -> Copy:
        layout, filler = snapshots.layout, Filler(snapshots, archive, changes)
        path = place_for(layout.root, slot.folder / "copy")
        filler.fill(slot, path, snapshot)
        Restorer(archive, Layout(path, layout.spill), snapshots.limit, is_copy=True).restore(changes)
        return Copy(layout.root, path, filler.dependencies, filler.large)

    try:
        snapshot = await snapshots.take()
        yield await snapshots.work(make)
    finally:
        await snapshots.work(lambda _: slot.release())


@contextlib.asynccontextmanager
async def empty_copy(layout: Layout) -> AsyncIterator[Copy]:
    """A copy that holds nothing but the installed dependencies."""
    with tempfile.TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True) as holder:
        path = place_for(layout.root, Path(holder).resolve() / "copy")
        path.mkdir(parents=True)
        dependencies = [name for name in (*DEPENDENCIES, "venv") if (layout.root / name).is_dir()]
        for name in dependencies:
            (path / name).symlink_to(layout.root / name)
        yield Copy(layout.root, path, dependencies)


def overwrite(copy: Copy, files: Mapping[str, bytes], without: Sequence[str] = ()) -> None:
    """Give files that the copy holds another content, and take others out, with any large folder that holds one."""
    copy.large = [lent for lent in copy.large if not any(Path(name).is_relative_to(lent) for name in without)]
    for path in (copy.path / name for name in without):
        if path.parent == path.parent.resolve():  # A link may lead to the original.
            path.unlink(missing_ok=True)
    for name, data in files.items():
        replace_file(copy.path / name, data, stat.S_IMODE((copy.path / name).stat().st_mode))
