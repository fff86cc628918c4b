"""The paths that a shell command reads or writes."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice, pairwise, takewhile
from pathlib import Path

from my_agent.shell.folders import entered, possible_folders, resolve
from my_agent.shell.options import has_option, operands
from my_agent.shell.syntax import Command, Word

STREAMS = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}
_MAX_MATCHES = 2000

_TAKE_NO_FILES = {":", "true", "false", "echo", "printf", "tr", "seq", "expr", "sleep", "basename", "dirname", "date"}
# An argument of these that looks like a path is often a pattern, such as `/api/users`.
_TAKE_PATTERNS = {"grep", "egrep", "fgrep", "rg", "fd", "sed", "awk", "find", "git", "jq"}
_TAKE_DELIMITERS = {"cut", "sort", "paste", "join", "column", "awk"}
_WRITE_ALL = {"rm", "rmdir", "unlink", "shred", "mv", "touch", "mkdir", "tee", "truncate", "chmod", "chown", "chgrp"}
_WRITE_LAST = {"cp", "ln", "install", "rsync"}
_OUTPUT_OPTIONS = {
    "curl": ("-o", "--output"),
    "wget": ("-O", "-P"),
    "sort": ("-o", "--output"),
    "tar": ("-C", "--directory"),
    "unzip": ("-d",),
    "cp": ("-t", "--target-directory"),
}


@dataclass(frozen=True)
class Located:
    """A command, with the folders that it may run in: any `cd` before it may have failed or been skipped."""

    command: Command
    folders: tuple[Path, ...]
    """The folders, with links followed. The likeliest comes first."""
    lost: bool = False
    """An earlier `cd` could not be followed."""
    unkept: tuple[Path, ...] = ()
    """Files within its script's reach that nothing could bring back."""

    def resolve(self, text: str) -> Path:
        return resolve(self.folders[0], text)

    @cached_property
    def written(self) -> list[Path]:
        """What it visibly changes. Of a word such as `/etc/$name`, the part that is known counts."""
        words = {word.text: word for word in (*self.command.words, *self.command.writes)}
        texts = [*(word.text for word in self.command.writes), *_outputs(self.command)]
        return [
            resolve(folder, text)
            for folder in (self.folders if self.lost else self.folders[:1])
            for text in texts
            if text not in STREAMS and (words.get(text, Word(text)).known or text[:1] not in "$`")
        ]

    def named(self) -> Iterator[Path | None]:
        """Every file that it may be told to open; None for one that is only settled when it runs."""
        command = self.command
        takes_files = command.program not in _TAKE_NO_FILES
        if self.lost or command.program == "xargs":
            yield None
        if command.program == "cd":
            reached = [resolve(folder, str(place)) for folder in self.folders for place in entered(command, folder)]
            yield from dict.fromkeys(reached) or [None]
        for word in command.reads:
            yield from self._places(word, surely=True)
        for word in command.words[1:]:
            if word.text == "/" and command.program in _TAKE_DELIMITERS:
                continue
            if word.text.startswith("-") and word.known and takes_files:
                # The value in `--file=x` or `-fx`.
                value = word.text.partition("=")[2] or re.sub(r"^-[A-Za-z]*", "", word.text)
                yield from self._places(Word(value), surely=False) if value.strip("/") else ()
            elif takes_files or word.pattern:
                yield from self._places(word, surely=command.program not in _TAKE_PATTERNS)

    def _places(self, word: Word, *, surely: bool) -> Iterator[Path | None]:
        if word.text in STREAMS:
            return
        # Before bash 5.2, `.*` matches `..` too.
        if not word.known or any(
            part[:1] == "." != part and part != ".." and fnmatchcase("..", part)
            for part in (word.pattern or "").split("/")
        ):
            yield None
            return
        for folder in self.folders:
            if (surely and folder == self.folders[0]) or word.pattern or os.path.lexists(folder / word.text):
                yield resolve(folder, word.text)
            if word.pattern:
                found = list(islice(glob.iglob(word.pattern, root_dir=folder), _MAX_MATCHES + 1))
                yield from [None] if len(found) > _MAX_MATCHES else (resolve(folder, name) for name in found)


def locate(commands: Sequence[Command], root: Path) -> list[Located]:
    places = possible_folders(commands, root)
    return [Located(command, folders, lost) for command, (folders, lost) in zip(commands, places, strict=True)]


def searched(arguments: Sequence[str]) -> list[str]:
    """The folders that `find` starts from."""
    rest = [text for text in arguments if text not in ("-H", "-L", "-P")]
    return list(takewhile(lambda text: not text.startswith(("-", "(", "!")), rest)) or ["."]


def _outputs(command: Command) -> list[str]:
    program, arguments = command.program, command.arguments
    files = operands(arguments)
    found = []
    for option, value in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, attached = option.partition("=")
        if name in _OUTPUT_OPTIONS.get(program, ()) or (program, name) == ("dd", "of"):
            found.append(attached if equals else value)
    if program in _WRITE_ALL:
        return files
    if program in _WRITE_LAST:
        return found or files[-1:]
    if program in ("sed", "perl") and has_option(arguments, "i", "in-place"):
        scripts = {value for option, value in pairwise(arguments) if re.fullmatch(r"-[a-zA-Z]*e", option)}
        return [text for text in files if text not in scripts] if scripts else files[1:]
    if program == "find" and "-delete" in arguments:
        return searched(arguments)
    return found
