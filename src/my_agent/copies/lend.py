"""What a copy gets from its original: a place in the repository, siblings, `.git` and large data.

Without them a test that needs one would fail on the old code, and look fixed.
"""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from my_agent.git.repository import find_repository
from my_agent.workspace.skipped_folders import BUILT
from my_agent.workspace.walk import project_top

MAX_SIBLING_BYTES = 1_000_000
_BUILD_OUTPUT = BUILT - {"vendor"} | {"out", "_build", ".build", ".next", "obj", "bin"}
_OF_OTHER_CHECKOUTS = ("worktrees", "modules", "commondir", "gitdir", "config.worktree", "locked")
_ONLY_FOR_AN_OWNER = ("objects", "hooks", "logs", "lfs")


def surround(original: Path, copy: Path, large: Iterable[str]) -> list[Path]:
    """Give a check's copy what a sandbox would show around and in it. Returns the places that are lent, as links."""
    lent = [name for name in large if _BUILD_OUTPUT.isdisjoint(name.split("/"))]  # Old code must not build there.
    for name in lent:
        _link(original / name, copy / name)
    top, new_top = project_top(original), top_of(original, copy)
    if (top / ".git").exists() and not os.path.lexists(new_top / ".git"):
        copy_repository(top, new_top, owns=False)
    return [*(copy / name for name in lent), *link_siblings(original, copy)]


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
    links = []
    for _ in original.relative_to(project_top(original)).parts:
        for sibling in set(original.parent.iterdir()) - {original, original.with_name(".git"), *left_out}:
            target = copy.with_name(sibling.name)
            if os.path.lexists(target):
                continue
            if sibling.is_file() and not sibling.is_symlink() and sibling.stat().st_size <= MAX_SIBLING_BYTES:
                with contextlib.suppress(PermissionError):
                    shutil.copy2(sibling, target)
            else:
                _link(sibling, target)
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


def _link(target: Path, link: Path) -> None:
    """Make a link, unless its name is taken or lies behind another link."""
    if link.parent.is_dir() and link.parent == link.parent.resolve() and not os.path.lexists(link):
        link.symlink_to(target)
