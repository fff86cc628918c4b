"""Finding programs to start outside the sandbox, passing over the folders that commands can write."""

import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from my_agent.workspace.skipped_folders import DEPENDENCIES

_HELPERS = (
    r"git(-(remote|credential|merge|lfs|upload|receive).*)?|(ssh|gpg|docker-cred).*|(ba)?sh|env|cat|head|tail|wc|grep"
)
_USED_BY_SCRIPTS = ("sed", "awk", "jq", "curl", "find", "xargs", "dirname", "npx", "uvx", "docker")


def temp_folders() -> list[Path]:
    names = ["/tmp", "/var/tmp"]
    with suppress(FileNotFoundError):  # On a full disk, Python finds none that it can write to.
        names.append(tempfile.gettempdir())
    return [Path(name).resolve() for name in names]


def home_folder() -> Path:
    return Path(os.path.expanduser("~")).resolve()


def holds_home(folder: Path) -> bool:
    return home_folder().is_relative_to(folder)


def is_writable(folder: str, root: Path) -> bool:
    """Whether commands may write this entry of PATH. The sandbox keeps every other entry read-only."""
    if not os.path.isabs(folder):
        return True
    cache = Path(os.path.abspath(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))).resolve()
    shared = (root, cache, *temp_folders())
    return any(
        path in shared
        or (path.is_relative_to(root) and not holds_home(root))
        or (_is_a_projects(path) and any(map(path.is_relative_to, shared)))
        for path in map(Path, {os.path.normpath(folder), os.path.realpath(folder)})
    )


def search_path(root: Path) -> str:
    """PATH with the writable folders last, so that nothing in them takes the place of an installed program."""
    return os.pathsep.join(
        sorted(os.get_exec_path(), key=lambda name: is_writable(name, root) or _is_a_projects(Path(name)))
    )


def hook_path(root: Path) -> str:
    """PATH for hooks and MCP servers, which may need the project's environment, such as its `python`.

    So a writable folder goes last only if it holds a namesake of a system program.
    """
    return os.pathsep.join(sorted(os.get_exec_path(), key=lambda name: _has_lookalike(name, root, _USED_BY_SCRIPTS)))


def without_lookalikes(path: str, root: Path, programs: Collection[str] = ()) -> str:
    """PATH, less any writable folder that holds one of these programs, or one that git and ssh start."""
    return os.pathsep.join(folder for folder in path.split(os.pathsep) if not _has_lookalike(folder, root, programs))


def _has_lookalike(folder: str, root: Path, programs: Collection[str]) -> bool:
    names = re.compile("|".join([_HELPERS, *programs]))
    return is_writable(folder, root) and any(names.fullmatch(entry.name) for entry in (root / folder).glob("*"))


def installed(name: str, root: Path) -> str:
    """The path of a program that no command, in this workspace or another, can have left. Raises `OSError`."""
    for folder in os.get_exec_path():
        found = shutil.which(os.path.join(folder or ".", name))
        if found and not _is_a_projects(Path(folder)):
            target = os.path.dirname(os.path.realpath(found))
            if not is_writable(folder, root) and not is_writable(target, root):
                return found
    raise FileNotFoundError(errno.ENOENT, f"{name} is not installed outside the workspace")


def _is_a_projects(folder: Path) -> bool:
    """Whether it belongs to a project's dependencies. The environment that my-agent itself runs in does not count."""
    above = folder.parent
    is_environment = os.path.exists(above / "pyvenv.cfg") or str(above) == os.environ.get("VIRTUAL_ENV")
    return (is_environment or above.name in DEPENDENCIES) and os.path.realpath(above) != os.path.realpath(sys.prefix)
