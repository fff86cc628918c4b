"""Paths that a sandboxed command may write, may only read, and may not see."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from my_agent.workspace.programs import holds_home, is_writable

# The program, the variable that moves its folder, that folder's usual place in the home, and the caches in it.
_PACKAGE_CACHES = (
    ("sh", "XDG_CACHE_HOME", ".cache", ("",)),
    ("uv", "UV_CACHE_DIR", None, ("",)),
    ("pip", "PIP_CACHE_DIR", None, ("",)),
    ("npm", "npm_config_cache", ".npm", ("",)),
    ("npm", "NPM_CONFIG_CACHE", None, ("",)),
    ("pnpm", "PNPM_HOME", ".local/share/pnpm", ("store",)),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", ("",)),
    ("bun", "BUN_INSTALL", ".bun", ("install/cache",)),
    ("cargo", "CARGO_HOME", ".cargo", ("registry", "git")),
    ("cargo", "CARGO_TARGET_DIR", None, ("",)),
    ("go", "GOPATH", "go", ("pkg",)),
    ("go", "GOMODCACHE", None, ("",)),
    ("go", "GOCACHE", None, ("",)),
    ("java", "", ".m2", ("repository", "wrapper")),
    ("java", "GRADLE_USER_HOME", ".gradle", ("caches", "wrapper", "daemon", "native", ".tmp")),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", ("",)),
)
_DEVICES = Path("/dev")


class Mount(NamedTuple):
    option: str
    path: Path
    source: Path | None = None


class Substitute(NamedTuple):
    """A copy of the workspace, to mount in its place."""

    folders: tuple[tuple[Path, Path], ...]
    """Real folders, each with the one that stands in for it."""
    read_only: tuple[Path, ...]
    """The paths of the real workspace that show through."""
    hidden: tuple[Path, ...] = ()


class Isolation(NamedTuple):
    """What keeps a workspace that is one of several copies apart from the others, and from its original."""

    original: Path | None
    """The copy is also mounted here, so that editable installs and absolute paths lead to it."""
    private: Path
    """The folder that holds this copy."""
    shared: Path
    """The folder above every copy. All that lies in it outside `private` is hidden."""
    read_only: tuple[Path, ...] = ()
    shares_environment: bool = False
    """Whether a folder above the copy links to the original's virtual environment."""
    redirect: Callable[..., tuple[str, dict[str, str]]] | None = None
    """With no sandbox, it turns a command and its variables away from the original."""

    def hides(self, path: Path) -> bool:
        return path.is_relative_to(self.shared) and not path.is_relative_to(self.private)

    def mounts(self, usual: Sequence[Mount], root: Path) -> list[Mount]:
        own = [mount for mount in usual if mount.path.is_relative_to(self.private)]
        twins = [
            mount._replace(path=self.original / mount.path.relative_to(root))
            for mount in own
            if self.original and mount.path.is_relative_to(root)
        ]
        return [*usual, *twins, Mount("--tmpfs", self.shared), *own, Mount("--remount-ro", self.shared)]


def package_caches() -> list[Path]:
    """The caches of the installed package managers, made here because the sandbox could not make them."""
    caches = []
    for program, variable, usual, names in _PACKAGE_CACHES:
        moved = os.environ.get(variable, "").split(os.pathsep)[0]
        folder = Path(moved) if os.path.isabs(moved) else Path.home() / usual if usual else None
        if folder and shutil.which(program):
            caches += [(folder / name).resolve() for name in names]
    for cache in caches:
        with contextlib.suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    return caches


def program_folders(root: Path, writable: Sequence[Path], opened: Sequence[Path]) -> list[Path]:
    """The folders that programs are started from outside the sandbox, where commands could otherwise write them."""
    real = {name: Path(os.path.realpath(name)) for name in os.get_exec_path()}
    folders = [path for name, path in real.items() if _lies_below(path, writable) and not is_writable(name, root)]
    if not (own := Path(sys.prefix).resolve()).is_relative_to(root) or holds_home(root):
        folders.append(own)
    exposed = [
        folder
        for folder in folders
        if _lies_below(folder, writable)
        and not any(folder.is_relative_to(outer) and not holds_home(outer) for outer in opened)
        and not root.is_relative_to(folder)
    ]
    for folder in exposed:  # Only what exists can be mounted read-only.
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return exposed


def plan(
    writable: Sequence[Path], read_only: Sequence[Path], hidden: Sequence[Path], substitutes: Mapping[Path, Path]
) -> list[Mount]:
    """The mounts, in order. The rule for the innermost path wins, and on one path the stricter."""
    hidden = [path for path in hidden if os.path.exists(path)]
    mounts: dict[Path, list[Mount]] = {}
    for paths, option in ((writable, "--bind"), (read_only, "--ro-bind")):
        for path in paths:
            if os.path.exists(path) and not any(map(path.is_relative_to, hidden)):
                source = substitutes.get(path, path)
                mounts[path] = [Mount("--dev-bind" if path.is_char_device() else option, path, source)]
    if _DEVICES in mounts:  # In a workspace at the top of the disk, whose mount covers the sandbox's own.
        mounts[_DEVICES] = [Mount("--dev", _DEVICES)]
    for path in hidden:
        if not _lies_below(path, hidden):
            empty = [Mount("--tmpfs", path), Mount("--remount-ro", path)]
            mounts[path] = empty if path.is_dir() else [Mount("--ro-bind", path, Path(os.devnull))]
    # Renaming a folder above a guarded path would move it out from under the next sandbox's mount. A mount point
    # cannot be renamed, even one that later mounts cover, so these come first and change nothing else.
    pinned = {
        folder
        for path in (*read_only, *hidden)
        if path in mounts
        for folder in path.parents
        if _lies_below(folder, writable)
    }
    pins = [Mount("--ro-bind", folder, folder) for folder in sorted(pinned)]
    return pins + [mount for path in sorted(mounts) for mount in mounts[path]]


def _lies_below(path: Path, folders: Sequence[Path]) -> bool:
    return any(path != folder and path.parts[: len(folder.parts)] == folder.parts for folder in folders)
