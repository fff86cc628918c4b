"""Copying a workspace, with no link or git pointer back to the original."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from my_agent.batch.workers.protocol import Source
from my_agent.batch.workers.workdirs import new_workdir
from my_agent.git.repository import find_repository
from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.process.credentials import credentials_in
from my_agent.workspace.programs import installed, search_path
from my_agent.workspace.removal import remove
from my_agent.workspace.skipped_folders import CACHES
from my_agent.workspace.stand_in import project_top

MAX_ARCHIVE_BYTES = 500_000_000
GIT_SECONDS = 1800
MAX_SIBLING_BYTES = 1_000_000
_GIT_OPTIONS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_AUTHOR = ("-c", "user.name=my-agent", "-c", "user.email=my-agent@localhost", "-c", "commit.gpgsign=false")
# Set inside a git hook, for instance. They would send our commands to the user's own repository.
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def withheld(settings: Settings, source: Source, secret: Collection[Path]) -> list[Path]:
    """What no copy gets: the batch's secrets, key files, and the records of other runs."""
    records = (settings.runs_dir, settings.cache_dir, settings.data_dir)
    folder = source.folder
    keys = [folder / ".my-agent" / ".env", *credentials_in(folder)] if folder else []
    return [p for p in (*secret, *settings.hidden, *keys, *records) if not (folder and folder.is_relative_to(p))]


def make_copy(source: Source, holder: Path, left_out: Collection[Path], alone: bool = False) -> Path:
    """The copy keeps the original's name, which some build tools go by.

    Unless it is to be `alone`, a package of a repository also keeps its place there, among links to the rest.
    """
    name = source.folder.name if source.folder else (source.url or "").rstrip("/").rpartition("/")[2]
    copy = holder / (name.removesuffix(".git").strip(".") or "workspace")
    folder = source.folder
    git = _Git(folder or Path.cwd())
    top = None if alone or source.archive or source.revision else _top_above(folder)
    if folder and top:
        copy = holder / folder.relative_to(top.parent)
    try:
        copy.mkdir(parents=True)
        if source.archive is not None:
            with tarfile.open(fileobj=io.BytesIO(source.archive)) as archive:
                archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python has it from 3.11.4.
                archive.extractall(copy)
        elif source.revision:
            _check_out(git, source.url or str(folder), source.revision, copy)
            if folder:
                _redact_checkout(folder, copy, left_out)
        elif folder:
            _Copier(git, folder, left_out).copy(folder, copy)
        # Git must not find a repository above the copy, and work that was in one should still be.
        if folder and top:
            _start_history(git, holder / top.name, _link_siblings(folder, top, holder / top.name, left_out))
        elif not (copy / ".git").exists() and (_repository(copy) or (not source.archive and _repository(folder))):
            _start_history(git, copy)
    except (OSError, RecursionError, tarfile.TarError) as error:
        raise UsageError(f"Cannot copy {source.url or folder}: {error}") from None
    return copy


def pack(source: Source, settings: Settings, secret: Collection[Path]) -> bytes:
    packed = io.BytesIO()

    def within_limit(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if packed.tell() + member.size > MAX_ARCHIVE_BYTES:
            raise UsageError(
                f"{source.folder} is larger than the {MAX_ARCHIVE_BYTES // 10**6} MB that can be sent to a worker. "
                "Name a git URL instead."
            )
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with (
        new_workdir(settings.data_dir) as workdir,
        tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive,
    ):
        archive.add(
            make_copy(source, workdir.work, withheld(settings, source, secret), alone=True), ".", filter=within_limit
        )
    return packed.getvalue()


class _Copier:
    def __init__(self, git: "_Git", root: Path, left_out: Collection[Path]) -> None:
        self._git = git
        self._root = root
        self._left_out = set(left_out)

    def copy(self, folder: Path, copy: Path) -> None:
        """Pipes, sockets and devices are passed over."""
        for entry in list(os.scandir(folder)):
            source, target = folder / entry.name, copy / entry.name
            if entry.name in CACHES or source in self._left_out:
                continue
            try:
                if entry.name == ".git":
                    self._copy_repository(folder, target)
                elif entry.is_symlink():
                    target.symlink_to(self._aim(source))
                elif entry.is_dir():
                    target.mkdir()
                    self.copy(source, target)
                    shutil.copymode(source, target)
                elif entry.is_file():
                    shutil.copy2(source, target)
            except FileNotFoundError:
                continue  # The user is at work in the original.

    def _aim(self, link: Path) -> str:
        """A link into the workspace leads into the copy, and any other to where it led before."""
        written = os.readlink(link)
        named = Path(os.path.normpath(link.parent / written))
        for target in (named, Path(os.path.realpath(link))):
            if target.is_relative_to(self._root):
                climbs = written.split("/").count("..") > len(link.parent.relative_to(self._root).parts)
                stays = target == named and not os.path.isabs(written) and not climbs
                return written if stays else os.path.relpath(target, link.parent)
        return str(named)

    def _copy_repository(self, folder: Path, target: Path) -> None:
        """A `.git` that only points elsewhere, as a worktree's or a submodule's does, becomes a real one."""
        if not (folders := _repository(folder)) or self._left_out.intersection(folders):
            return
        common, private = folders

        def skipped(place: str, names: list[str]) -> list[str]:
            shared = ("worktrees", "modules", "commondir", "gitdir", "config.worktree", "locked")
            inner = [name for name in names if name in shared and Path(place) in folders]
            special = [name for name in names if not (Path(place, name).is_file() or Path(place, name).is_dir())]
            return [*inner, *special, *(name for name in names if name.endswith(".lock"))]

        for place in dict.fromkeys((common, private)):
            shutil.copytree(place, target, ignore=skipped, dirs_exist_ok=True)
        config = (target / "config").read_bytes() if (target / "config").exists() else b""
        if b"worktree" in config.lower() or common != private:
            self._git(target.parent.parent, "config", "--file", str(target / "config"), "core.bare", "false")
            self._git(
                target.parent.parent, "config", "--file", str(target / "config"), "--unset", "core.worktree", ok=5
            )


def _repository(folder: Path | None) -> tuple[Path, ...]:
    return find_repository(folder).folders if folder else ()


def _top_above(folder: Path | None) -> Path | None:
    if folder is None or not _repository(folder):
        return None
    return None if (top := project_top(folder)) == folder else top


def _link_siblings(folder: Path, top: Path, new_top: Path, left_out: Collection[Path]) -> list[Path]:
    """Returns the links. Small files are copied, since git follows no link to a `.gitignore`."""
    links = []
    for inner in (folder, *folder.parents)[: len(folder.relative_to(top).parts)]:
        for entry in set(inner.parent.iterdir()) - {inner, inner.with_name(".git"), *left_out}:
            target = new_top / entry.relative_to(top)
            if entry.is_file() and not entry.is_symlink() and entry.stat().st_size <= MAX_SIBLING_BYTES:
                with contextlib.suppress(PermissionError):
                    shutil.copy2(entry, target)
            else:
                target.symlink_to(entry)
                links.append(target)
    return links


def _check_out(git: "_Git", address: str, revision: str, copy: Path) -> None:
    """Only that commit is fetched where the server allows it: a later one may hold the solution."""
    git(copy, "init", "--quiet")
    try:
        git(copy, "fetch", "--quiet", "--depth=1", "--", address, revision)
    except UsageError:  # Servers know full names only, and not `1a2b3c4` or `main~2`.
        whole = copy.with_name(f"{copy.name}.whole")
        git(copy, "clone", "--quiet", "--bare", "--", address, str(whole))
        commit = git(whole, "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", ok=1)
        if not commit:
            raise UsageError(f"{address} has no revision {revision}.") from None
        git(copy, "fetch", "--quiet", "--depth=1", "--", str(whole), commit)
        remove(whole)
    git(copy, "checkout", "--quiet", "--detach", "FETCH_HEAD")


def _redact_checkout(folder: Path, copy: Path, left_out: Collection[Path]) -> None:
    for place in left_out:
        inner = copy / place.relative_to(folder) if folder in place.parents else None
        if inner is None or not inner.parent.resolve().is_relative_to(copy):
            continue
        if inner.is_symlink() or inner.is_file():
            inner.unlink()
        else:
            remove(inner)
    if set(_repository(folder)).intersection(left_out):
        remove(copy / ".git")


def _start_history(git: "_Git", copy: Path, excluded: Collection[Path] = ()) -> None:
    git(copy, "init", "--quiet")
    (copy / ".git/info").mkdir(exist_ok=True)
    names = (re.sub(r"\W", r"\\\g<0>", link.relative_to(copy).as_posix()).replace("\\/", "/") for link in excluded)
    (copy / ".git/info/exclude").write_bytes(os.fsencode("".join(f"/{name}\n" for name in names)))
    git(copy, "add", "--all", "--ignore-errors", ok=1)
    git(copy, *_AUTHOR, "commit", "--quiet", "--allow-empty", "--message=The workspace as it was given")


@dataclass(frozen=True)
class _Git:
    """The installed git, and never one that a command left in the workspace."""

    workspace: Path

    def __call__(self, folder: Path, *arguments: str, ok: int = 0) -> str:
        """`ok` is a further exit code that is no failure."""
        options = [word for option in _GIT_OPTIONS for word in ("-c", option)]
        variables = {name: value for name, value in os.environ.items() if name not in _GIT_PLACES}
        variables |= {"GIT_TERMINAL_PROMPT": "0", "PATH": search_path(self.workspace)}
        try:
            command = [installed("git", self.workspace), *options, *arguments]
            done = subprocess.run(
                command, cwd=folder, env=variables, input=b"", capture_output=True, timeout=GIT_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UsageError(f"git could not make the copy: {error}") from None
        if done.returncode not in (0, ok):
            raise UsageError(f"git could not make the copy: {done.stderr.decode(errors='replace').strip()[-1000:]}")
        return done.stdout.decode().strip()
