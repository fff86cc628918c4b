"""A throwaway copy of the workspace, for running a check on another version of the code."""

import shlex
import stat
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from platformdirs import user_cache_path

from my_agent.copies import cargo_cache, imports
from my_agent.copies.fill import Filler
from my_agent.copies.lend import outside_environments, place_for, surround, top_of
from my_agent.copies.packages import Packages, names_in
from my_agent.copies.slots import CopySlot
from my_agent.copies.spare_home import SpareHome
from my_agent.models.evidence import FileChange
from my_agent.process.mounts import Substitute, package_caches
from my_agent.snapshots.archive import Archive
from my_agent.snapshots.entries import digest_of
from my_agent.snapshots.restore import Restorer
from my_agent.snapshots.store import Snapshots
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.layout import Layout
from my_agent.workspace.programs import temp_folders
from my_agent.workspace.removal import remove
from my_agent.workspace.walk import project_top

# Every side runs with the dependencies that are installed now, and none builds into a shared folder.
_VARIABLES = {"UV_NO_SYNC": "1", "CARGO_TARGET_DIR": "target"}


@dataclass
class Copy:
    """A copy of `original` at `path`. Pass it to `Shell.run` to run a command there."""

    original: Path
    path: Path
    packages: Packages
    releases: ExitStack
    large: Sequence[str] = ()
    """The files and ignored folders that were too large to copy, and are lent."""
    variables: Mapping[str, str] = field(default_factory=_VARIABLES.copy)
    home: SpareHome | None = None

    @property
    def launcher(self) -> tuple[str, ...]:
        return (*(self.home.launcher if self.home else ()), *self.packages.launcher)

    def add_spare_home(self) -> None:
        scratch = Path(mkdtemp(prefix="my-agent-")).resolve()
        self.releases.callback(remove, scratch)
        self.home = SpareHome(scratch)

    def mounted(self, command: str, variables: Mapping[str, str]) -> Substitute:
        """Make ready for a sandbox, which mounts the copy at the original's path, among its siblings and `.git`."""
        outside = [*outside_environments(self.original, command, variables).values()]
        if any(self.original.glob("pyproject.toml")) or any(self.original.glob("*/pyproject.toml")):
            outside += filter(Path.is_dir, [user_cache_path("pypoetry").resolve() / "virtualenvs"])
        writable = [*temp_folders(), *package_caches()]
        exposed = [real for real in outside if any(map(real.is_relative_to, writable))]
        self.packages.place(is_mounted=True, lent={self._place_for(real): real for real in exposed})
        sources = self.packages.sources.items()
        folders = tuple((source, place) for place, source in sources if not source.is_relative_to(self.original))
        mounts = Substitute(((self.original, self.path), *folders), tuple(self.original / name for name in self.large))
        return self.home.added_to(mounts) if self.home else mounts

    def unmounted(
        self, command: str, variables: Mapping[str, str], originals: Sequence[Path]
    ) -> tuple[str, dict[str, str]]:
        outside = outside_environments(self.original, command, variables)
        lent = surround(self.original, self.path, self.large)
        self.packages.place(is_mounted=False, lent=lent | {self._place_for(real): real for real in outside.values()})
        for name, real in outside.items():
            if (place := self._place_for(real)) in self.packages.sources:
                command, variables = imports.move([name], self._plain(place), command, variables)
        command, variables = imports.redirect(originals, self.path, command, variables, is_check=True)
        top = top_of(self.original, self.path)
        self.releases.callback(remove, prefix := top.with_name(f"{top.name}.pip"))
        variables |= {"MY_AGENT_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{variables['PATH']}"}
        # Git must not take a repository around the copy for the copy's own.
        return command, variables | {"GIT_CEILING_DIRECTORIES": str(top.parent)}

    def _place_for(self, environment: Path) -> Path:
        """Beside the repository, unless a link in the copy already leads to it."""
        linked = (place for place, real in self.packages.sources.items() if real == environment)
        return next(linked, top_of(self.original, self.path).with_name(digest_of(bytes(environment))[:12]))

    def _plain(self, place: Path) -> Path:
        """A name for it that needs no quotes, as one in macOS's `Application Support` does."""
        if shlex.quote(str(place)) == str(place):
            return place
        link = Path(self.releases.enter_context(TemporaryDirectory()), "env")
        link.symlink_to(place)
        return link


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
        packages = Packages(layout.root, path, filler.dependencies, store, filler.withheld)
        releases.callback(packages.release)
        releases.callback(imports.point_back, top_of(layout.root, path), project_top(layout.root))
        variables = _VARIABLES | releases.enter_context(cargo_cache.lent(layout.root, path, store))
        return Copy(layout.root, path, packages, releases, filler.large, variables)

    try:
        snapshot = None if changes is None else await snapshots.take()
        yield await snapshots.work(make)
    finally:
        await snapshots.work(lambda _: releases.close())


def overwrite(copy: Copy, files: Mapping[str, bytes], without: Sequence[str] = ()) -> None:
    """Give files that the copy holds another content, and take others out, with any large folder that holds one.

    A name that ends in a slash is a folder's, which is taken out if that leaves it empty.
    """
    copy.large = [lent for lent in copy.large if not any(Path(name).is_relative_to(lent) for name in without)]
    for name in sorted(without, reverse=True):
        if (path := copy.path / name).parent != path.parent.resolve():  # A link may lead to the original.
            continue
        if not name.endswith("/"):
            path.unlink(missing_ok=True)
        elif path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()
    for name, data in files.items():
        if not (copy.path / name).parent.resolve().is_relative_to(copy.path.resolve()):
            raise PermissionError(f"{name} lies outside the copy")
        replace_file(copy.path / name, data, stat.S_IMODE((copy.path / name).stat().st_mode))
