"""Dangerous commands: those that never run, and those that undo cannot mend. See docs/security.md."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from pathlib import Path

from my_agent.git.subcommands import GitCall
from my_agent.i18n import msg
from my_agent.shell.options import has_option, operands
from my_agent.shell.paths import Located, locate, searched
from my_agent.shell.syntax import Command, UnreadableError, parse
from my_agent.shell.wrappers import unwrap

_SYSTEM = (
    *("/", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib64", "/opt", "/root", "/sbin", "/usr", "/var"),
    *("/Applications", "/Library", "/System", "/Users", "~"),
)
_DISK = re.compile(r"/dev/(?:[shv]d[a-z]|xvd[a-z]|nvme\d|mmcblk\d|r?disk|md\d|dm-\d|mapper/)")
_FORMATTERS = ("mkfs", "mke2fs", "mkswap", "wipefs", "blkdiscard")
_POWER = {"shutdown", "reboot", "halt", "poweroff"}

_PUBLISHES = "publishes"
_REMOTE = msg("changes things outside the workspace")
# A program, and the words that follow it.
_SUBCOMMANDS: dict[str, tuple[str, tuple[str, ...]]] = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), (_PUBLISHES, ("publish", "unpublish"))),
    **dict.fromkeys(("uv", "poetry", "pdm", "hatch", "flit", "gradle", "gradlew"), (_PUBLISHES, ("publish",))),
    **dict.fromkeys(("cargo", "gem"), (_PUBLISHES, ("publish", "push", "yank"))),
    **dict.fromkeys(("mvn", "mvnw"), (_PUBLISHES, ("deploy",))),
    "twine": (_PUBLISHES, ("upload",)),
    **dict.fromkeys(("docker", "podman"), (_REMOTE, ("push", "system prune", "volume rm", "volume prune"))),
    **dict.fromkeys(("terraform", "tofu"), (_REMOTE, ("apply", "destroy"))),
    "gh": (_REMOTE, ("release create", "release delete", "repo delete", "pr merge")),
    "kubectl": (_REMOTE, ("apply", "delete")),
    "helm": (_REMOTE, ("install", "upgrade", "uninstall")),
    "aws": (_REMOTE, ("s3 rm", "s3 rb")),
}


def blacklisted(located: Located) -> str | None:
    """What the command would do, if that is something no mode allows."""
    program, arguments = located.command.program, located.command.arguments
    files = operands(arguments)
    by_manager = (program == "systemctl" and _POWER & set(files)) or (program == "init" and files in (["0"], ["6"]))
    if program in _POWER or by_manager:
        return msg("stops the machine")
    if program == "kill" and "-1" in arguments[1:]:
        return msg("kills every process")
    targets = files if program.startswith(_FORMATTERS) else map(str, located.written)
    if any(map(_DISK.match, targets)):
        return msg("overwrites a disk")
    if any(_is_vital(located, text) for text in _trees(located.command)):
        return msg("destroys a system or home folder")
    return None


def irreversible(located: Located, root: Path) -> str | None:
    """What the command would do, if `undo` could not take it back."""
    command = located.command
    program, arguments = command.program, command.arguments
    if program == "git":
        return GitCall.parse(arguments).harm()
    if program in _SUBCOMMANDS and not any(re.fullmatch(r"--dry-run(=(?!false|none).*)?|--help", a) for a in arguments):
        effect, forms = _SUBCOMMANDS[program]
        own = takewhile(lambda word: word not in ("run", "exec", "test"), operands(arguments))
        words = f" {' '.join(own)} "
        return effect if any(f" {form} " in words for form in forms) else None
    if program in ("rm", "mv", "shred", "unlink"):
        sources = _moved(arguments) if program == "mv" else operands(arguments)
        if any(map(_names_git, sources)):
            return msg("removes git's own data")
    finds = program == "find" and {"-delete", "rm"} & set(arguments) and {"-prune", "-not", "!"}.isdisjoint(arguments)
    if finds and (any(map(_names_git, arguments)) or _trees(command) == ["."]):
        return msg("removes git's own data")
    if program == "rm" and any(root.is_relative_to(located.resolve(text)) for text in _trees(command) if text):
        return msg("removes the whole workspace")
    doomed = set(_destroyed(located)) if located.unkept else set()
    if lost := next((path for path in located.unkept if not doomed.isdisjoint((path, *path.parents))), None):
        return msg("destroys {path}, which is too large to keep a copy of", path=lost.relative_to(root))
    return None


def destroyed_by(text: str, root: Path) -> list[Path]:
    """The files and folders that a command visibly deletes or overwrites."""
    with suppress(UnreadableError):
        return [path for located in locate(unwrap(parse(text)).commands, root) for path in _destroyed(located)]
    return []


def _destroyed(located: Located) -> Iterator[Path]:
    command = located.command
    program, arguments = command.program, command.arguments
    patterns = {word.text: word.pattern for word in command.words if word.pattern}

    def expanded(texts: Iterable[str]) -> Iterator[str]:
        for text in texts:
            yield from glob.iglob(patterns[text], root_dir=located.folders[0]) if text in patterns else [text]

    if program == "find" and {"-delete", "rm"} & set(arguments):
        names = [f"**/{name}" for option, name in pairwise(arguments) if option == "-name" and "**" not in name]
        for place in map(located.resolve, searched(arguments)):
            yield from (path for name in names for path in place.glob(name)) if names else [place]
    packs = program in ("gzip", "bzip2", "xz") and not has_option(arguments, "cklt", "stdout", "keep", "list", "test")
    if packs or program in ("rm", "unlink", "shred"):
        for text in expanded(operands(arguments)):
            # Removing a link leaves what it leads to.
            if not os.path.islink(os.path.join(located.folders[0], text)) and os.path.exists(located.resolve(text)):
                yield located.resolve(text)
    targets = [located.resolve(word.text) for word in command.writes if word not in command.appends]
    if program in ("cp", "mv", "install", "ln", "rsync") and (sources := _moved(arguments)):
        for place in (located.resolve(text) for text in operands(arguments) if text not in sources):
            targets += [place, *(place / Path(text).name for text in expanded(sources))]
    elif program in ("truncate", "dd", "curl", "wget") or (
        program == "tee" and not has_option(arguments, "a", "append")
    ):
        targets += located.written
    yield from filter(os.path.isfile, targets)


def _names_git(text: str) -> bool:
    return any(part.startswith(".") and fnmatchcase(".git", part.lower()) for part in text.split("/"))


def _moved(arguments: list[str]) -> list[str]:
    """The sources of `mv`. Its destination comes last, unless an option names it."""
    for index, text in enumerate(arguments):
        if re.fullmatch(r"-[a-zA-Z]*t|--target-directory", text):
            return operands(arguments[:index] + arguments[index + 2 :])
    return operands(arguments)[: None if has_option(arguments, "t", "target-directory") else -1]


def _trees(command: Command) -> list[str]:
    """The folders that it would remove, move or re-own with all that they hold."""
    program, arguments = command.program, command.arguments
    if program in ("rm", "chmod", "chown", "chgrp") and has_option(
        arguments, "rR" if program == "rm" else "R", "recursive"
    ):
        return operands(arguments)
    if program == "mv":
        return _moved(arguments)
    if program == "find" and "-delete" in arguments:
        options = {text for text in arguments if text.startswith("-")}
        return searched(arguments) if options <= {"-delete", "-depth", "-mindepth", "-xdev"} else []
    return []


def _is_vital(located: Located, text: str) -> bool:
    if not text or (located.lost and not text.startswith("/")):
        return False
    path = located.resolve(text)
    folder = str(path.parent if path.name in ("*", ".*") else path)
    return any(folder == os.path.realpath(os.path.expanduser(place)) for place in _SYSTEM)
