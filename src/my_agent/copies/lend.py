"""What a copy gets from its original: a place in the repository, siblings, `.git` and large data.

Without them a test that needs one would fail on the old code, and look fixed.
"""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from my_agent.git.repository import find_repository
from my_agent.workspace.skipped_folders import BUILT
from my_agent.workspace.walk import project_top

MAX_SIBLING_BYTES = 1_000_000
_BUILD_OUTPUT = BUILT - {"vendor"} | {"out", "_build", ".build", ".next", "obj", "bin"}
_PATH = r"""(?<=['"])/[^'"]+|(?:~|\$HOME)?/[^\s:;&|()'"]+"""
_OF_OTHER_CHECKOUTS = ("worktrees", "modules", "commondir", "gitdir", "config.worktree", "locked")
_ONLY_FOR_AN_OWNER = ("objects", "hooks", "logs", "lfs")


def surround(original: Path, copy: Path, large: Iterable[str]) -> dict[Path, Path]:
    """Give a check's copy what a sandbox would show around it. Returns what is yet to be lent, by its place."""
    top, new_top = project_top(original), top_of(original, copy)
    if (top / ".git").exists() and not os.path.lexists(new_top / ".git"):
        copy_repository(top, new_top, owns=False)
    names = [name for name in large if _BUILD_OUTPUT.isdisjoint(name.split("/"))]  # It was built from other code.
    lent = {copy / name: original / name for name in names if not os.path.lexists(copy / name)}
    return lent | {link: link.readlink() for link in link_siblings(original, copy)}


def outside_environments(original: Path, command: str, variables: Mapping[str, str]) -> dict[str, Path]:
    """The virtual and conda environments outside the repository that a command may use, by its names for them."""
    chosen = [variables.get(name, "") for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")]
    paths = map(Path, (*chosen, *variables.get("PATH", "").split(os.pathsep), *re.findall(_PATH, command)))
    places = {str(place) for path in paths for place in (path, *path.parents) if str(place).startswith(("/", "~", "$"))}
    places -= {sys.prefix} - {*chosen}  # A launcher such as uvx puts my-agent's own on PATH.
    found = {name: Path(os.path.realpath(os.path.expandvars(os.path.expanduser(name)))) for name in places}
    return {
        name: real
        for name, real in found.items()
        if os.path.exists(real / "pyvenv.cfg") or (real.parent.name == "envs" and os.path.exists(real / "conda-meta"))
        if not real.is_relative_to(project_top(original)) and not original.is_relative_to(real)
    }


def place_for(original: Path, holder: Path) -> Path:
    """Where in `holder` a copy lies.

    It keeps the original's name, which some build tools go by, and a package keeps its place in the repository.
    """
    top = project_top(original)
    return holder / (top.name or "root") / original.relative_to(top)


def top_of(original: Path, copy: Path) -> Path:
    """The folder that is to a copy what the top of the project is to its original."""
    return (copy, *copy.parents)[len(original.relative_to(project_top(original)).parts)]


def link_siblings(original: Path, copy: Path, left_out: Collection[Path] = ()) -> list[Path]:
    """Link the rest of the repository around the copy of a package, and return the links.

    Small files are copied, since a check may write them and git follows no link to a `.gitignore`.
    """
    links, top = [], project_top(original)
    for _ in original.relative_to(top).parts:
        for sibling in set(original.parent.iterdir()) - {original, original.with_name(".git"), *left_out}:
            target = copy.with_name(sibling.name)
            if os.path.lexists(target):
                continue
            if sibling.is_symlink():
                target.symlink_to(aim(sibling, top))
            elif sibling.is_file() and sibling.stat().st_size <= MAX_SIBLING_BYTES:
                with contextlib.suppress(PermissionError):
                    shutil.copy2(sibling, target)
            else:
                target.symlink_to(sibling)
                links.append(target)
        original, copy = original.parent, copy.parent
    return links


def copy_repository(original: Path, copy: Path, *, owns: bool, left_out: Collection[Path] = ()) -> None:
    """Give a copy a real `.git`, also where the original's only points elsewhere, as in a worktree or a submodule.

    The index and refs are always the copy's own. Unless it `owns` them too, objects are read from the original.
    """
    folders, target = find_repository(original).folders, copy / ".git"
    if not folders or not set(left_out).isdisjoint(folders):
        return
    common, private = folders
    unwanted = _OF_OTHER_CHECKOUTS if owns else _OF_OTHER_CHECKOUTS + _ONLY_FOR_AN_OWNER

    def skipped(place: str, names: list[str]) -> list[str]:
        special = [name for name in names if not (Path(place, name).is_file() or Path(place, name).is_dir())]
        locks = [name for name in names if name.endswith(".lock")]
        return [*special, *locks, *(unwanted if Path(place) in folders else ())]

    for folder in dict.fromkeys(folders):
        shutil.copytree(folder, target, ignore=skipped, dirs_exist_ok=True)
    if not owns:
        (target / "objects/info").mkdir(parents=True)
        (target / "objects/info/alternates").write_bytes(os.fsencode(common / "objects"))
    config = target / "config"
    if common != private or (config.exists() and b"worktree" in config.read_bytes().lower()):
        with config.open("a") as file:  # The last value counts, and this path is relative to `.git`.
            file.write("\n[core]\n\tbare = false\n\tworktree = ..\n")


def aim(link: Path, root: Path) -> str:
    """The target for a link's copy: in the copy if it led into the workspace, and otherwise as before."""
    written = os.readlink(link)
    named = Path(os.path.normpath(link.parent / written))
    for target in (named, Path(os.path.realpath(link))):
        if target.is_relative_to(root):
            climbs = written.split("/").count("..") > len(link.parent.relative_to(root).parts)
            stays = target == named and not os.path.isabs(written) and not climbs
            return written if stays else os.path.relpath(target, link.parent)
    return str(named)
