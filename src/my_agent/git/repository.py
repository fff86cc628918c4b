"""Git repositories: where they are, and which of their files make git run programs."""

import contextlib
import os
import re
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from my_agent.git.run import Git, GitError
from my_agent.workspace.locks import locked
from my_agent.workspace.skipped_folders import GENERATED, is_environment, is_tagged_cache
from my_agent.workspace.walk import repository_top

MAX_FOLDERS = 20_000
MAX_NESTED = 200
"""The most inner repositories to guard. Each takes several mounts, and bubblewrap takes only so many."""
# Builds clone into these, and must be able to delete them again.
_NOT_SEARCHED = GENERATED | {"build", ".build", "_build", "target", "dist"}
_TRACKING = re.compile(
    r"branch\..+\.(remote|pushremote|merge|rebase|description|[\w-]+-merge-base)|submodule\..+\.(url|active)"
    r"|lfs\.(repositoryformatversion|.+\.(access|locksverify))"
)
_RUNS_NOTHING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf)"
    r"|remote\..+\.(url|pushurl|fetch|mirror|tagopt|promisor|partialclonefilter)|receive\.deny\w+|(commit|tag)\.gpgsign"
    rf"|(user|color|push|pull|extensions)\.\w+|gpg\.format|submodule\.active|{_TRACKING.pattern}"
)


class Repository(NamedTuple):
    """A repository's own folders and files. With no folders it stands for no repository."""

    folders: tuple[Path, ...] = ()
    """Its git directory; for a worktree, the main one too."""
    settings: tuple[Path, ...] = ()
    """What makes git run programs, or sends it to another directory's settings."""


def find_repository(root: Path) -> Repository:
    """The repository that this folder lies in."""
    if (top := repository_top(root)) is None:
        return Repository()
    marker = top / ".git"
    private = Path(os.path.realpath(git_directory(marker)))
    # A command can write the pointer, so it opens up only a git directory that points back.
    if not os.path.isdir(private) or not (private == marker or _belongs_to(private, marker)):
        return Repository()
    common = private.parent.parent if private.parent.name == "worktrees" and private != marker else private
    if not (common / "objects").is_dir():
        return Repository()
    return Repository((common, private), _settings(common) + (() if marker.is_dir() else (marker,)))


def _settings(common: Path) -> tuple[Path, ...]:
    settings = []
    for folder in _git_directories(common):
        if (folder / "objects").is_dir():
            # Only what exists can be mounted read-only.
            with contextlib.suppress(OSError):
                (folder / "hooks").mkdir(exist_ok=True)
        settings += [(folder / name).resolve() for name in ("hooks", "config", "config.worktree", "commondir")]
    return tuple(settings)


def git_directory(marker: Path) -> Path:
    """What a `.git` stands for: itself or, in a worktree or a submodule, the directory that it names."""
    with contextlib.suppress(OSError):
        return read_pointer(marker) or marker
    return marker


def read_pointer(path: Path, prefix: str = "gitdir:") -> Path | None:
    """The place that a file names after `prefix`. None for anything but such a file. Raises `OSError`."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        text = os.fsdecode(file.read(4096)).partition("\0")[0]
    return path.parent / text.removeprefix(prefix).strip() if text.startswith(prefix) else None


def _belongs_to(private: Path, marker: Path) -> bool:
    """Whether a git directory names this owner: a worktree's does in `gitdir`, a submodule's in its settings."""
    try:
        if (owner := read_pointer(private / "gitdir", "")) and Path(os.path.realpath(owner)) == marker:
            return private.parent.name == "worktrees"
        named = re.search(rb"^\s*worktree\s*=\s*(.+?)\s*$", (private / "config").read_bytes(), re.MULTILINE)
    except OSError:
        return False
    return named is not None and (private / os.fsdecode(named[1])).resolve() == marker.parent


def _git_directories(folder: Path) -> Iterator[Path]:
    """A git directory, and those of its worktrees and submodules."""
    if (folder / "HEAD").is_file():
        yield folder
        inner = [*folder.glob("worktrees/*"), *folder.glob("modules/*")]
    else:
        inner = list(folder.glob("*"))
    for place in inner:
        if place.is_dir() and not place.is_symlink():
            yield from _git_directories(place)


def nested_repositories(root: Path) -> list[Repository]:
    """The repositories below the root, the shallowest first. A bare one counts if its name ends in `.git`."""
    found: list[Repository] = []
    pending = deque([str(root)])
    for _ in range(MAX_FOLDERS):
        if not pending or len(found) == MAX_NESTED:
            break
        folder = pending.popleft()
        try:
            with os.scandir(folder) as scan:
                is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in scan}
        except OSError:
            continue
        if folder != str(root):
            if ".git" in is_folder:
                found.append(find_repository(Path(folder)))
            elif folder.endswith(".git") and _is_git_directory(Path(folder)):
                found.append(Repository((Path(folder),) * 2, _settings(Path(folder))))
                continue
            if is_environment(is_folder) or is_tagged_cache(is_folder):
                continue
        pending += (os.path.join(folder, name) for name in is_folder if is_folder[name] and name not in _NOT_SEARCHED)
    return [repository for repository in found if repository.folders]


def _is_git_directory(folder: Path) -> bool:
    return os.path.lexists(folder / "HEAD") and any(os.path.lexists(folder / name) for name in ("objects", "commondir"))


def may_be_cloned_in(folder: Path) -> bool:
    """Whether git would use a git directory here that is not named `.git`. Only such a one can arrive with a clone."""
    for place in (folder, *folder.parents):
        if os.path.exists(place / ".git"):
            return False
        if _is_git_directory(place):
            return True
    return False


def common_directory(folder: Path, root: Path) -> Path | None:
    """The main git directory of the repository that git uses in this folder."""
    with contextlib.suppress(GitError):
        return (folder / os.fsdecode(Git(folder, root).run("rev-parse", "--git-common-dir")[:-1])).resolve()
    return None


def runs_nothing(folder: Path, root: Path) -> bool:
    """Whether the repository that git uses in this folder has no hook, and only settings that name no program."""
    common = common_directory(folder, root)
    if common is None:
        return False
    local = Git(folder, root).configuration("--local")
    hooks = [hook for hook in (common / "hooks").glob("*") if hook.suffix != ".sample"]
    return not hooks and "extensions.worktreeconfig" not in local and all(map(_RUNS_NOTHING.fullmatch, local))


@contextlib.contextmanager
def tracking_allowed(config: Path, root: Path, rejected: Callable[[Path], None]) -> Iterator[bool]:
    """Lay a draft in place of a repository's `config`, and afterwards keep it if only tracking changed.

    Git replaces the file, which would take the read-only mount off it in every sandbox that is still running. A mount
    follows its file through a rename, so the real one steps aside and comes back. Yields False if that cannot be done.
    """
    held, draft = config.with_name("config.held"), config.with_name("config.draft")
    with contextlib.ExitStack() as cleanup:
        try:
            cleanup.enter_context(locked(config.parent, wait=0))
            before = config.read_bytes()
            draft.unlink(missing_ok=True)
            with open(draft, "xb") as file:
                file.write(before)
            shutil.copymode(config, draft)
            config.rename(held)
        except OSError:
            yield False
            return
        try:
            draft.rename(config)
            yield True
        finally:
            try:
                after = config.read_bytes() if config.is_file() else before
                if after != before and _only_tracking_differs(before, after, root):
                    held.write_bytes(after)
                elif after != before:
                    rejected(config.rename(config.with_name("config.rejected")))
            finally:
                held.replace(config)


def _only_tracking_differs(before: bytes, after: bytes, root: Path) -> bool:
    old, new = (Git(Path("/"), root).configuration("--file", "-", stdin=text) for text in (before, after))
    return bool(new) and all(_TRACKING.fullmatch(key) for key in {*old, *new} if old.get(key) != new.get(key))
