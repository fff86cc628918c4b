"""A throwaway copy of the workspace, for running a check on another version of the code."""

import stat
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from my_agent.copies import cargo_cache, imports
from my_agent.copies.fill import Filler
from my_agent.copies.lend import place_for, surround, top_of
from my_agent.copies.packages import Packages, names_in
from my_agent.copies.slots import CopySlot
from my_agent.models.evidence import FileChange
from my_agent.process.mounts import Substitute
from my_agent.snapshots.archive import Archive
from my_agent.snapshots.restore import Restorer
from my_agent.snapshots.store import Snapshots
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.layout import Layout
from my_agent.workspace.walk import project_top

# Every side runs with the dependencies that are installed now, and none builds into a shared folder.
_VARIABLES = {"UV_NO_SYNC": "1", "CARGO_TARGET_DIR": "target"}


@dataclass
class Copy:
    """A copy of `original` at `path`. Pass it to `Shell.run` to run a command there."""

    original: Path
    path: Path
    packages: Packages
    large: Sequence[str] = ()
    """The files and ignored folders that were too large to copy, and are lent."""
    variables: Mapping[str, str] = field(default_factory=_VARIABLES.copy)

    @property
    def launcher(self) -> tuple[str, ...]:
        return self.packages.launcher

    def mounted(self) -> Substitute:
        """Make ready for a sandbox, which mounts the copy at the original's path, among its siblings and `.git`."""
        self.packages.place(is_mounted=True)
        sources = self.packages.sources.items()
        outside = tuple((source, place) for place, source in sources if not source.is_relative_to(self.original))
        return Substitute(((self.original, self.path), *outside), tuple(self.original / name for name in self.large))

    def unmounted(
        self, command: str, variables: Mapping[str, str], originals: Sequence[Path]
    ) -> tuple[str, dict[str, str]]:
        self.packages.place(is_mounted=False, lent=surround(self.original, self.path, self.large))
        command, variables = imports.redirect(originals, self.path, command, variables, is_check=True)
        # Git must not take a repository around the copy for the copy's own.
        return command, variables | {"GIT_CEILING_DIRECTORIES": str(top_of(self.original, self.path).parent)}


def reverted_copy(snapshots: Snapshots, changes: Sequence[FileChange]) -> AbstractAsyncContextManager[Copy]:
    """A copy of the workspace with these changes reverted. Raises `SnapshotError` if it cannot be made."""
    return _copy(snapshots, changes)


def empty_copy(snapshots: Snapshots) -> AbstractAsyncContextManager[Copy]:
    """A copy that holds nothing but the installed dependencies."""
    return _copy(snapshots, None)


@asynccontextmanager
async def _copy(snapshots: Snapshots, changes: Sequence[FileChange] | None) -> AsyncIterator[Copy]:
    layout, store, releases = snapshots.layout, snapshots.directory, ExitStack()

    def make(archive: Archive) -> Copy:
        slot = CopySlot(store, "empty-" if changes is None else "")
        releases.callback(slot.release)
        path = place_for(layout.root, slot.folder / "copy")
        filler = Filler(snapshots, archive, changes or (), slot.open(path))
        if changes is None:
            filler.dependencies = names_in(layout.root)
        else:
            filler.fill_folder(str(layout.root), str(path), archive.tree(snapshot))
            slot.keep(filler.stamps)
            Restorer(archive, Layout(path, layout.spill), snapshots.limit, is_copy=True).restore(changes)
        packages = Packages(layout.root, path, filler.dependencies, store)
        releases.callback(packages.release)
        releases.callback(imports.point_back, top_of(layout.root, path), project_top(layout.root))
        variables = _VARIABLES | releases.enter_context(cargo_cache.lent(layout.root, path, store))
        return Copy(layout.root, path, packages, filler.large, variables)

    try:
        snapshot = None if changes is None else await snapshots.take()
        yield await snapshots.work(make)
    finally:
        await snapshots.work(lambda _: releases.close())


def overwrite(copy: Copy, files: Mapping[str, bytes], without: Sequence[str] = ()) -> None:
    """Give files that the copy holds another content, and take others out, with any large folder that holds one."""
    copy.large = [lent for lent in copy.large if not any(Path(name).is_relative_to(lent) for name in without)]
    for path in (copy.path / name for name in without):
        if path.parent == path.parent.resolve():  # A link may lead to the original.
            path.unlink(missing_ok=True)
    for name, data in files.items():
        if not (copy.path / name).parent.resolve().is_relative_to(copy.path.resolve()):
            raise PermissionError(f"{name} lies outside the copy")
        replace_file(copy.path / name, data, stat.S_IMODE((copy.path / name).stat().st_mode))
