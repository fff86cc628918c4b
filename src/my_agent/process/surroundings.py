"""Giving a copy of the workspace what a sandbox would mount for it: its repository, sibling folders and large data.

Without them a test that needs one would fail on the old code, and look fixed.
"""

import json
import os
import shutil
from pathlib import Path

from my_agent.git.repository import find_repository
from my_agent.workspace.skipped_folders import BUILT
from my_agent.workspace.stand_in import borrowed_by, project_top

_NOT_COPIED = ("objects", "hooks", "logs", "modules", "worktrees", "lfs", "commondir", "gitdir", "config.worktree")
_BUILD_OUTPUT = BUILT - {"vendor"} | {"out", "_build", ".build", ".next", "obj", "bin"}


def surround(original: Path, copy: Path) -> dict[str, str]:
    """Returns the variables that keep git from taking a repository around the copy for the copy's own."""
    for name in borrowed_by(copy).left:
        if _BUILD_OUTPUT.isdisjoint(name.split("/")):  # Old code must not build into the original.
            _link(original / name, copy / name)
    for _ in original.relative_to(project_top(original)).parts:
        original, copy = original.parent, copy.parent
        for name in set(os.listdir(original)) - {".git"}:
            _link(original / name, copy / name)
    if (original / ".git").exists() and not os.path.lexists(copy / ".git"):
        _lend_repository(original, copy)
    return {"GIT_CEILING_DIRECTORIES": str(copy.parent)}


def _link(target: Path, link: Path) -> None:
    if link.parent.is_dir() and link.parent == link.parent.resolve() and not os.path.lexists(link):
        link.symlink_to(target)


def _lend_repository(original: Path, copy: Path) -> None:
    """The index and refs are the copy's own, and objects are read from the original."""
    if not (folders := find_repository(original).folders):
        return

    def skipped(place: str, names: list[str]) -> list[str]:
        ordinary = (name for name in names if Path(place, name).is_file() or Path(place, name).is_dir())
        unwanted = _NOT_COPIED if Path(place) in folders else ()
        return [*unwanted, *set(names).difference(ordinary), *(name for name in names if name.endswith(".lock"))]

    for folder in dict.fromkeys(folders):
        shutil.copytree(folder, copy / ".git", ignore=skipped, dirs_exist_ok=True)
    (copy / ".git/objects/info").mkdir(parents=True)
    (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(folders[0] / "objects"))
    with (copy / ".git/config").open("ab") as config:
        config.write(os.fsencode(f"\n[core]\nbare = false\nworktree = {json.dumps(str(copy), ensure_ascii=False)}\n"))
