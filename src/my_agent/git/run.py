"""Running git. Only `Git.write` changes a repository or may start a program that its settings name."""

import os
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from my_agent.workspace.programs import installed, search_path
from my_agent.workspace.walk import repository_top

_PIECE = 1 << 20
_READ_SECONDS = 60
_WRITE_SECONDS = 1800
_USERS_SETTINGS = (
    "HOME",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "SUDO_UID",
)
# Set inside a git hook, for instance. They would send our commands to the user's own repository.
_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_NO_SIDE_JOBS = ("-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false")


class GitError(Exception):
    """Git is missing, or could not answer. The message is its own, if it gave one."""


class Blob(NamedTuple):
    mode: int
    id: str


def as_blob(mode: str, id: str) -> Blob | None:
    """The blob of an entry in a tree. None if there is nothing, or a submodule."""
    return Blob(int(mode, 8), id) if mode.startswith(("10", "12")) else None


class Configuration(dict[str, list[str]]):
    """Git's settings, each with all its values. One that is written without a value has an empty one."""

    def last(self, key: str, default: str) -> str:
        return self.get(key, [default])[-1].lower()

    def is_on(self, key: str, default: bool = False) -> bool:
        return self.last(key, str(default)) not in ("false", "no", "off", "0")

    def filters(self) -> set[str]:
        """The names of filters, such as LFS. They are programs, and what they store is not the file."""
        return {key.removeprefix("filter.").rpartition(".")[0] for key in self if key.startswith("filter.")}


class Git(NamedTuple):
    """Git in `folder`. It is never a program that a command left in the workspace, `root`."""

    folder: Path
    root: Path

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """The output of a command that only reads."""
        return self._output(arguments, _for_reading(), _READ_SECONDS, stdin)

    def write(self, *arguments: str, ok: int = 0) -> str:
        """The output of a command that changes a repository of ours, or fetches. `ok` is a further code of success.

        It gets the user's variables, since a fetch needs their credentials and proxies.
        """
        variables = {name: value for name, value in os.environ.items() if name not in _PLACES}
        variables |= {"GIT_TERMINAL_PROMPT": "0", "PATH": search_path(self.root)}
        return os.fsdecode(self._output((*_NO_SIDE_JOBS, *arguments), variables, _WRITE_SECONDS, ok=ok)).strip()

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).rstrip("\n")

    def fields(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`, split."""
        return os.fsdecode(self.run(*arguments, stdin=stdin)).split("\0")[:-1]

    def configuration(self, *source: str, stdin: bytes = b"") -> Configuration:
        """All settings that apply here, or those of a `source` such as `--local`. Empty if git fails."""
        found = Configuration()
        with suppress(GitError):
            for entry in self.fields("config", "-z", *source, "--list", stdin=stdin):
                key, _, value = entry.partition("\n")
                found.setdefault(key, []).append(value)
        return found

    def commit(self, name: str) -> str | None:
        """The id of the commit with this name, if there is one."""
        with suppress(GitError):
            return self.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        return None

    def status(self, filters: Iterable[str]) -> list[str]:
        """Lines of `--porcelain`, with paths from the top, and with these filters off."""
        settings = (f"filter.{name}.{key}=" for name in filters for key in ("clean", "process", "required"))
        off = [word for setting in settings for word in ("-c", setting)]
        return self.fields(*off, "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty")

    def blobs(self, commit: str, paths: Collection[str]) -> dict[str, Blob | None]:
        """The blobs of those `paths` that the commit has. The paths are relative to `folder`."""
        listed = (line.partition("\t") for line in self.fields("ls-tree", "-r", "-z", commit, "--"))
        return {path: as_blob(*facts.split()[::2]) for facts, _, path in listed if path in paths}

    @contextmanager
    def blob_reader(self, most: int = sys.maxsize) -> Iterator[Callable[[str], bytes]]:
        """A function from an object's id to its content, or to the first `most` bytes of that."""

        def read(id: str) -> bytes:
            assert process.stdin and process.stdout
            os.write(process.stdin.fileno(), f"{id}\n".encode())
            size = process.stdout.readline().rpartition(b" ")[2].strip()
            if not size.isdigit():
                raise GitError(f"the object {id} is missing, as in a partial clone")
            data = process.stdout.read(min(int(size), most))
            for left in range(int(size) + 1 - len(data), 0, -_PIECE):
                process.stdout.read(min(left, _PIECE))
            return data

        with self._started(("cat-file", "--batch"), _for_reading(), subprocess.DEVNULL) as process:
            yield read

    def pieces(self, id: str) -> Iterator[bytes]:
        """The content of a blob that is too large to hold."""
        with self._started(("cat-file", "blob", id), _for_reading(), subprocess.DEVNULL) as process:
            while process.stdout and (piece := process.stdout.read(_PIECE)):
                yield piece
            if process.wait():
                raise GitError(f"the object {id} could not be read")

    def _output(
        self, arguments: Sequence[str], variables: dict[str, str], seconds: int, stdin: bytes = b"", ok: int = 0
    ) -> bytes:
        with self._started(arguments, variables, subprocess.PIPE) as process:
            output, complaint = process.communicate(stdin, timeout=seconds)
        if process.returncode not in (0, ok):
            raise GitError(complaint.decode(errors="replace").strip())
        return output

    @contextmanager
    def _started(
        self, arguments: Sequence[str], variables: dict[str, str], stderr: int
    ) -> Iterator["subprocess.Popen[bytes]"]:
        pipe = subprocess.PIPE
        try:
            command = [installed("git", self.root), "-c", "core.fsmonitor=false", *arguments]
            process = subprocess.Popen(command, cwd=self.folder, env=variables, stdin=pipe, stdout=pipe, stderr=stderr)
        except OSError as error:
            raise GitError(error.strerror) from None
        except ValueError as error:  # A name holds a NUL.
            raise GitError(error) from None
        with process:
            try:
                yield process
            except (BrokenPipeError, subprocess.TimeoutExpired):
                raise GitError("git gave no answer") from None
            finally:
                process.kill()


def _for_reading() -> dict[str, str]:
    variables = {name: os.environ[name] for name in _USERS_SETTINGS if name in os.environ}
    trusted = _safe_directories()
    variables["GIT_CONFIG_COUNT"] = str(len(trusted))
    for number, folder in enumerate(trusted):
        variables |= {f"GIT_CONFIG_KEY_{number}": "safe.directory", f"GIT_CONFIG_VALUE_{number}": folder}
    # A file system monitor, and the fetch of what a partial clone lacks, are how plumbing could run a program.
    return variables | {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}


def _safe_directories() -> list[str]:
    """As the environment gives them, which is how containers do. No other setting is taken from there."""
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    numbers = range(min(int(count), len(os.environ)) if count.isdecimal() else 0)
    named = (n for n in numbers if os.environ.get(f"GIT_CONFIG_KEY_{n}", "").lower() == "safe.directory")
    return [os.environ.get(f"GIT_CONFIG_VALUE_{n}", "") for n in named]


def merge(git: Git, base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """Merge in `git.folder`, which is empty. Where the two conflict ours wins, and the second value is True."""
    for name, data in (("ours", ours), ("base", base), ("theirs", theirs)):
        (git.folder / name).write_bytes(data)
    try:
        one, other = (git.run("merge-file", "-p", side, "ours", "base", "theirs") for side in ("--ours", "--theirs"))
    except GitError:  # It refuses binary files.
        return ours, True
    return one, one != other


def current_branch(root: Path) -> str:
    """The branch's name. Empty outside git, and with a detached HEAD."""
    with suppress(GitError):
        return Git(root, root).text("branch", "--show-current") if repository_top(root) else ""
    return ""
