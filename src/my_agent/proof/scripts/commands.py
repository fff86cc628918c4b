"""The programs that a check starts, and in which folders. What only running would tell is left as typed."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from my_agent.proof.files import join
from my_agent.shell.folders import ExpectedFolder
from my_agent.shell.options import first_operand, operands
from my_agent.shell.syntax import Command, Script, UnreadableError, Word, parse
from my_agent.shell.wrappers import SHELLS, inside

_MAX_WRAPPERS = 12
_SCRIPT_FOLDER = re.compile(r"\$\((cd [^)]*)?dirname [^)]*\)([^)]*pwd\))?|\$\{0%/\*\}")
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)")


class Invocation(NamedTuple):
    words: tuple[str, ...]
    """Without wrappers such as `env` and `uv run`."""
    folder: str
    observed: bool
    """Its output goes on to another command or a file, so something else decides whether it was right."""

    @property
    def program(self) -> str:
        """`python3.12 -m pytest` and `.venv/bin/pytest` are both `pytest`."""
        return self.module or self.executable

    @property
    def executable(self) -> str:
        return re.sub(r"^(python|pypy)[\d.]*$", "python", posixpath.basename(self.words[0]).removesuffix(".exe"))

    @property
    def module(self) -> str | None:
        if self.executable == "python" and "-m" in self.words[:-1]:
            position = self.words.index("-m")
            if not any(word.endswith(".py") for word in self.words[:position]):
                return self.words[position + 1]
        return None

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[self.words.index("-m") + 2 :] if self.module else self.words[1:]

    def option(self, *names: str) -> str | None:
        for word, following in zip(self.arguments, (*self.arguments[1:], None), strict=False):
            name, equals, value = word.partition("=")
            if name in names:
                return value if equals else following
        return None


class Invocations:
    """Those of one script, whose own file is in the folder `home`."""

    def __init__(self, text: str, folder: str, home: str) -> None:
        self.found: list[Invocation] = []
        self.written: set[str] = set()
        self._home = home
        self._variables: dict[str, str] = {}
        self._read(text, folder, False, 0)

    def _read(self, text: str, start: str, captured: bool, depth: int) -> None:
        expected = ExpectedFolder(start)
        for script in _readable_parts(text):
            self._variables |= script.loops
            for command in script.commands:
                folder = expected.of(command)
                for name, _, value in (assignment.partition("=") for assignment in command.assignments):
                    self._variables[name] = self._expand(value, folder)
                self.written.update(join(folder, self._expand(word.text, folder)) for word in command.writes)
                words = tuple(Word(text) for word in command.words for text in self._values(word, folder))
                expanded = command._replace(words=words)
                if words and not expected.follow(expanded):
                    self._add(expanded, folder, captured or command.captured, depth)

    def _add(self, command: Command, folder: str, captured: bool, depth: int) -> None:
        own = Invocation(tuple(word.text for word in command.words), folder, captured)
        if own.program == "coverage" and own.arguments[:1] == ("run",):
            start = first_operand(rest := own.arguments[1:], ("--source", "--rcfile", "--include", "--omit"))
            own = own._replace(words=("python", *rest[min(start, [*rest, "-m"].index("-m")) :]))
        wrapped = [] if own.module or depth > _MAX_WRAPPERS else list(inside(command))
        if own.program == "xargs" and self.found and self.found[-1].observed:
            # In `ls *.sh | xargs -n 1 sh`, the words before the pipe are the best guess at what comes through it.
            piped = [Word(text) for text in operands(self.found[-1].arguments)]
            bare = [[w for w in each.words if w.text != "{}"] for each in wrapped if isinstance(each, Command)]
            wrapped += [Command((*words, word)) for words in bare for word in piped]
        if not wrapped or own.program in (*SHELLS, "find"):
            self.found.append(own)
        for inner in wrapped:
            if isinstance(inner, str):
                self._read(inner, folder, captured, depth + 1)
            elif inner.words:
                self._add(inner, folder, captured, depth + 1)

    def _values(self, word: Word, folder: str) -> list[str]:
        text = word.text if word.known else self._expand(word.text, folder)
        return text.split() if word.text.startswith("$") and not word.known else [text]

    def _expand(self, text: str, folder: str) -> str:
        text = _SCRIPT_FOLDER.sub(lambda _: posixpath.relpath("/" + self._home, "/" + folder), text)
        return _VARIABLE.sub(lambda m: self._variables.get(m[1] or m[3], m[2] or m[0]), text)


def _readable_parts(text: str) -> Iterator[Script]:
    """A script past the parser's limits is read in halves."""
    try:
        yield parse(text)
    except UnreadableError:
        if len(lines := text.split("\n")) > 1:
            for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
                yield from _readable_parts("\n".join(half))
