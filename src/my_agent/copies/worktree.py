"""A git worktree for a second piece of work, with its own copy of the project's dependencies."""

import os
import shutil
from pathlib import Path
from threading import Event

from my_agent.copies import imports
from my_agent.copies.lend import outside_environments
from my_agent.copies.packages import Mover, names_in
from my_agent.git.repository import git_directory
from my_agent.git.run import Git, GitError
from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.workspace.removal import remove
from my_agent.workspace.skipped_folders import DEPENDENCIES
from my_agent.workspace.walk import project_top

_FILLED = "my-agent"
"""A file in the worktree's git directory, there once it has its dependencies."""
_BORROWED = DEPENDENCIES | {"venv", "vendor", ".my-agent"}


def open_worktree(workspace: Path, name: str) -> Path:
    """The workspace's place in the worktree of the branch `name`. Both are made from HEAD if need be."""
    git = Git(top := project_top(workspace), workspace)
    try:
        git.run("check-ref-format", "--branch", name)
        listed = _worktrees(git).get(f"branch refs/heads/{name}")
        tree = listed or top.with_name(f"{top.name}-{name.replace('/', '-')}")
        if listed and not listed.exists():  # It was deleted by hand.
            git.write("worktree", "remove", str(listed))
        if not (listed and (listed / ".git").is_file()):
            is_known = git.commit(f"refs/heads/{name}")
            git.write("worktree", "add", "--quiet", str(tree), *([name] if is_known else ["-b", name, "HEAD"]))
        if not (mark := git_directory(tree / ".git") / _FILLED).exists():
            _fill(git, tree)
            mark.touch()
    except (GitError, OSError) as error:
        raise UsageError(msg("Cannot make the worktree {name}: {why}", name=name, why=error)) from None
    return tree / workspace.relative_to(top)


def redirect_variables(workspace: Path) -> None:
    """In such a worktree, turn this process's variables away from the other trees, as to an active `.venv`."""
    tree = project_top(workspace)
    if (tree / ".git").is_file() and (git_directory(tree / ".git") / _FILLED).exists():
        others = [other for other in _worktrees(Git(tree, workspace)).values() if not tree.is_relative_to(other)]
        if (active := _active(tree)) and (tree / ".venv").is_dir():
            os.environ.update(imports.move([active], tree / ".venv", "", os.environ)[1])
        os.environ.update(imports.redirect(others, tree, "", os.environ, is_check=False)[1] if others else {})
        os.environ["PIP_REQUIRE_VIRTUALENV"] = "1"  # Any other Python, such as conda's, is the main tree's too.


def _fill(git: Git, tree: Path) -> None:
    """Copy dependencies, and ignored files such as `.env`. Build folders stay behind: they name the original's code."""
    top = git.folder
    ignored = map(Path, git.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
    names = [name for name in ignored if name.name in _BORROWED or (top / name).is_file()] + names_in(top)
    sources = {tree / ".venv": active.resolve()} if (active := _active(top)) else {}
    sources |= {tree / name: (top / name).resolve() for name in names}
    for place, source in sorted(sources.items()):
        if os.path.lexists(place) or not place.parent.is_dir():
            continue
        if source.is_file():
            shutil.copy2(source, place)
            continue
        remove(partial := place.with_name(f"{place.name}.partial"))
        partial.mkdir()
        Mover(source, top, {source: place, top: tree}, {}, (), Event()).fill_folder(str(source), str(partial))
        (partial / ".gitignore").write_text("*\n")
        partial.rename(place)


def _active(top: Path) -> Path | None:
    """The active virtual environment, if it lies outside this tree."""
    name = os.environ.get("VIRTUAL_ENV", "")
    return Path(name) if name in outside_environments(top, "", os.environ) else None


def _worktrees(git: Git) -> dict[str, Path]:
    """Each worktree's folder, by the line of `git worktree list` that names its branch or says that it has none."""
    entries = (entry.splitlines() for entry in git.text("worktree", "list", "--porcelain").split("\n\n"))
    return {lines[2]: Path(lines[0].removeprefix("worktree ")) for lines in entries if len(lines) > 2}
