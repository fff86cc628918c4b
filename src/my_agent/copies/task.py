"""A task's own copy of a workspace or of a revision, with no link or git pointer back to the original."""

import io
import os
import re
import shutil
import tarfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from my_agent.copies.lend import aim, copy_repository, link_siblings, place_for, top_of
from my_agent.git.repository import find_repository
from my_agent.git.run import Git, GitError
from my_agent.models.errors import UsageError
from my_agent.workspace.removal import remove
from my_agent.workspace.skipped_folders import BUILT, CACHES, DEPENDENCIES
from my_agent.workspace.walk import project_top

_AUTHOR = ("-c", "user.name=my-agent", "-c", "user.email=my-agent@localhost", "-c", "commit.gpgsign=false")


@dataclass(frozen=True)
class Source:
    """A folder as it stands, or one revision of the repository in a folder or at a URL."""

    folder: Path | None = None
    url: str | None = None
    revision: str | None = None
    archive: bytes | None = field(default=None, repr=False)
    """A ready copy of `folder`, for a machine that does not have it."""


def make_copy(source: Source, holder: Path, left_out: Collection[Path], alone: bool = False, head: str = "") -> Path:
    """Make a copy in `holder`, under the original's name, which some build tools go by.

    Unless it is to be `alone`, a package of a repository also keeps its place there, among links to the rest.
    With `head`, that commit replaces all but ignored files, such as installed packages; build output goes.
    """
    try:
        folder = None if alone or source.archive or source.revision else source.folder
        if folder and _repository(folder) and project_top(folder) != folder:
            return _copy_package(folder, holder, left_out)
        copy = _copy_alone(source, holder, left_out)
        if head:
            _reset(Git(copy, source.folder or copy), head)
        return copy
    except GitError as error:
        raise UsageError(f"git could not make the copy: {str(error)[-1000:]}") from None
    except (OSError, RecursionError, tarfile.TarError) as error:
        raise UsageError(f"Cannot copy {source.url or source.folder}: {error}") from None


def _reset(git: Git, commit: str) -> None:
    """Each submodule of a copy is a repository of its own, which git's own recursion would not find."""
    kept = (f"--exclude={name}" for name in DEPENDENCIES)
    # The index is read anew, since git leaves alone what it was told to assume unchanged.
    for words in (("read-tree", "HEAD"), ("checkout", "--force", "--detach", commit), ("clean", "-ffd", *kept)):
        git.write("-c", "submodule.recurse=false", "--git-dir=.git", "--work-tree=.", *words)
    for name in git.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"):
        # It was built from other code. Cargo's is a tagged cache, and is built again.
        if Path(name).name in BUILT - {"vendor"} and not (git.folder / name / "CACHEDIR.TAG").exists():
            remove(git.folder / name)
    for _, kind, id, path in (line.split(maxsplit=3) for line in git.fields("ls-tree", "-r", "-z", commit)):
        if kind == "commit" and (git.folder / path / ".git").is_dir():
            _reset(Git(git.folder / path, git.root), id)


def _copy_package(folder: Path, holder: Path, left_out: Collection[Path]) -> Path:
    copy = place_for(folder, holder)
    copy.mkdir(parents=True)
    _copy_folder(folder, folder, copy, set(left_out))
    _start_history(Git(top_of(folder, copy), folder), link_siblings(folder, copy, left_out))
    return copy


def _copy_alone(source: Source, holder: Path, left_out: Collection[Path]) -> Path:
    folder = source.folder
    name = folder.name if folder else (source.url or "").rstrip("/").rpartition("/")[2]
    copy = holder / (name.removesuffix(".git").strip(".") or "workspace")
    git = Git(copy, folder or Path.cwd())
    copy.mkdir(parents=True)
    if source.archive is not None:
        with tarfile.open(fileobj=io.BytesIO(source.archive)) as archive:
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python has it from 3.11.4.
            archive.extractall(copy)
    elif source.revision:
        _check_out(git, source.url or str(folder), source.revision)
        if folder:
            _redact_checkout(folder, copy, left_out)
    elif folder:
        _copy_folder(folder, folder, copy, set(left_out))
    # Git must not find a repository above the copy, and work that was in one should still be.
    if not (copy / ".git").exists() and (_repository(copy) or (not source.archive and _repository(folder))):
        _start_history(git)
    return copy


def _copy_folder(root: Path, folder: Path, copy: Path, left_out: Collection[Path]) -> None:
    """Copy all that a folder in the workspace `root` holds, but for caches, pipes, sockets and devices."""
    for entry in list(os.scandir(folder)):
        source, target = folder / entry.name, copy / entry.name
        if entry.name in CACHES or source in left_out:
            continue
        with suppress(FileNotFoundError):  # The user is at work in the original.
            if entry.name == ".git":
                copy_repository(folder, copy, owns=True, left_out=left_out)
            elif entry.is_symlink():
                target.symlink_to(aim(source, root))
            elif entry.is_dir():
                target.mkdir()
                _copy_folder(root, source, target, left_out)
                shutil.copymode(source, target)
            elif entry.is_file():
                shutil.copy2(source, target)


def _repository(folder: Path | None) -> tuple[Path, ...]:
    return find_repository(folder).folders if folder else ()


def _check_out(git: Git, address: str, revision: str) -> None:
    """Check out a revision. Only that commit is fetched where the server allows it: a later one may hold the answer."""
    git.write("init", "--quiet")
    try:
        git.write("fetch", "--quiet", "--depth=1", "--", address, revision)
    except GitError:  # Servers know full names only, and not `1a2b3c4` or `main~2`.
        whole = git.folder.with_name(f"{git.folder.name}.whole")
        git.write("clone", "--quiet", "--bare", "--", address, str(whole))
        commit = Git(whole, git.root).write("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", ok=1)
        if not commit:
            raise UsageError(f"{address} has no revision {revision}.") from None
        git.write("fetch", "--quiet", "--depth=1", "--", str(whole), commit)
        remove(whole)
    git.write("checkout", "--quiet", "--detach", "FETCH_HEAD")


def _redact_checkout(folder: Path, copy: Path, left_out: Collection[Path]) -> None:
    for place in left_out:
        inner = copy / place.relative_to(folder) if folder in place.parents else None
        if inner and inner.parent.resolve().is_relative_to(copy):
            remove(inner)
    if set(_repository(folder)).intersection(left_out):
        remove(copy / ".git")


def _start_history(git: Git, excluded: Collection[Path] = ()) -> None:
    copy = git.folder
    git.write("init", "--quiet")
    (copy / ".git/info").mkdir(exist_ok=True)
    names = (re.sub(r"\W", r"\\\g<0>", link.relative_to(copy).as_posix()).replace("\\/", "/") for link in excluded)
    (copy / ".git/info/exclude").write_bytes(os.fsencode("".join(f"/{name}\n" for name in names)))
    git.write("add", "--all", "--ignore-errors", ok=1)
    git.write(*_AUTHOR, "commit", "--quiet", "--allow-empty", "--message=The workspace as it was given")
