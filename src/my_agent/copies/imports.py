"""Making a command in a copy import the copy's code, and not an original's."""

import glob
import os
import re
import shlex
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from my_agent.i18n import msg
from my_agent.models.errors import ToolError
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.skipped_folders import GENERATED

INSTALL_RECORD = re.compile(r".*(\.pth|editable.*\.py|\.egg-link)\Z")
_SITE = str(Path(__file__).with_name("python_site"))
_IGNORES_PATH = re.compile(
    r"\bpython[\d.]* +(?:-\w+ +)*?-[bBdOqsuv]*[IE]|\benv +(?:-i?\s|-u *PYTHONPATH)|unset PYTHONPATH"
)


def redirect(
    originals: Sequence[Path], copy: Path, command: str, variables: Mapping[str, str], *, is_check: bool
) -> tuple[str, dict[str, str]]:
    """The command and variables with which `copy` runs its own code. Raises `ToolError` if it would run an original's.

    It is for running with no sandbox, which would mount the copy over them. Only a check is rewritten or refused:
    the text of another command may end up in a file.
    """
    moved, variables = move(originals, copy, command, variables)
    earlier = variables.get("MY_AGENT_COPY", "").splitlines()[1:]  # The original may be a worktree.
    variables |= {"MY_AGENT_COPY": "\n".join(map(str, (copy, *originals, *earlier))), "MY_AGENT_SITE": _SITE}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, (_SITE, variables.get("PYTHONPATH"))))
    if not is_check:
        return command, variables
    if moved != command and shlex.quote(str(copy)) != str(copy):
        problem = msg("with no sandbox it would run in the original workspace, which it names. Use relative paths.")
        raise ToolError(problem)
    records, mention = _install_records(originals, variables), _mention(originals, copy)
    # meson-python's loader builds in the original's folder at each import.
    stuck = (file for file in records if _IGNORES_PATH.search(command) or file.name.endswith("_editable_loader.py"))
    if any(mention.search(os.fsdecode(file.read_bytes())) for file in stuck):
        raise ToolError(msg("with no sandbox it would import the original's code through an editable install."))
    for link in _linked_node_modules(originals[0], copy):
        _relink(link, originals[0], copy)
    return moved, variables


def move(
    old: Sequence[Path | str], new: Path, command: str, variables: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """The command and variables, with `new` wherever they name one of the `old` folders."""
    moved = partial(_mention(old, new).sub, lambda _: str(new))
    return moved(command), {name: value if name == "HOME" else moved(value) for name, value in variables.items()}


def _mention(old: Sequence[Path | str], new: Path) -> re.Pattern[str]:
    names = "|".join(re.escape(str(folder)) for folder in old)
    return re.compile(rf"(?<![\w./-])(?!{re.escape(str(new))})(?:{names})(?![^/\s:;&|)'\"])")


def point_back(copy: Path, original: Path) -> None:
    """Make editable installs of a copy, in environments that it shared, lead to the original: the copy is deleted."""
    for file in _install_records([original], os.environ):
        with suppress(OSError):
            if (old := os.fsencode(copy)) in (data := file.read_bytes()):
                replace_file(file, data.replace(old, os.fsencode(original)), stat.S_IMODE(file.stat().st_mode))


def _install_records(originals: Sequence[Path], variables: Mapping[str, str]) -> Iterator[Path]:
    """The files in which editable installs name their source, for each Python that a check is likely to use."""
    prefixes = [Path(folder).parent for folder in variables.get("PATH", "").split(os.pathsep)]
    prefixes += [Path(variables[name]) for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") if name in variables]
    for original in originals:
        prefixes += [*original.glob("*"), *(folder / ".venv" for folder in original.parents)]
    for lib in dict.fromkeys(os.path.realpath(f"{prefix}/lib") for prefix in (*prefixes, Path.home() / ".local")):
        names = glob.iglob("python*/*-packages/*", root_dir=lib)  # Unlike `Path.glob`, it skips what cannot be read.
        yield from (Path(lib, name) for name in names if INSTALL_RECORD.match(name.rpartition("/")[2]))


def _linked_node_modules(original: Path, copy: Path) -> list[Path]:
    above = zip((folder / "node_modules" for folder in copy.parents), original.parents, strict=False)
    found = [link for link, real in above if link.is_symlink() and link.readlink() == real / link.name]
    for folder, folders, _ in os.walk(copy):
        found += filter(Path.is_symlink, [Path(folder, "node_modules")])
        folders[:] = [name for name in folders if name not in GENERATED]
    return found


def _relink(link: Path, original: Path, copy: Path) -> None:
    """Turn a link to a folder of packages into a folder of links, where the workspace's own lead into the copy."""
    folder = link.resolve()
    if not folder.is_dir() or folder.is_relative_to(copy):
        return
    link.unlink()
    link.mkdir()
    for entry in folder.iterdir():
        target = entry.resolve()
        is_own = target.is_relative_to(original) and not target.is_relative_to(folder)
        is_own = is_own and "node_modules" not in target.relative_to(original).parts
        (link / entry.name).symlink_to(copy / target.relative_to(original) if is_own else entry)
        if entry.name == ".bin" or entry.name.startswith("@"):
            _relink(link / entry.name, original, copy)
