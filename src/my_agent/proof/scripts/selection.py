"""Which tests a runner picks up, by its conventions and by what the checks name."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from my_agent.proof import test_paths
from my_agent.proof.files import is_passed_over, join, within
from my_agent.proof.runners.table import RUNNERS, runner_of
from my_agent.proof.scripts.commands import Invocation
from my_agent.proof.versions import Version

_FILTERS = (
    *("-k", "-m", "-t", "-g", "-run", "-skip", "-Dtest", "--grep", "--tests", "--skip", "--test", "--deselect"),
    *("--ignore", "--ignore-glob", "--exclude", "--testNamePattern", "--test-name-pattern", "--testPathIgnorePatterns"),
)
_OTHER_VALUES = {"-c", "-p", "-n", "-o", "-r", "-W", "--config", "--require", "--import", "--rootdir", "--cov", "--tb"}
_NOT_NAMES = {"and", "or", "not", "test", "run", "discover", "nextest", "verify", "clean", "py"}


class Selection(NamedTuple):
    """What one command of a runner asks for."""

    language: str
    paths: tuple[str, ...]
    words: tuple[str, ...]
    """From filters by name."""

    def covers(self, path: str) -> bool:
        return any(self._covers(wanted, path) for wanted in self.paths)

    def _covers(self, wanted: str, path: str) -> bool:
        if self.language == "go" and not wanted.endswith(".go"):
            folder = wanted.removesuffix("...").rstrip("/")
            return within(path, folder) if wanted.endswith("...") else (posixpath.dirname(path) or ".") == wanted
        if "*" in wanted:
            deep = "**" in wanted or path.count("/") == wanted.count("/")
            return deep and fnmatchcase(path, wanted.replace("**/", "*"))
        return within(path, wanted)


def _selection_of(command: Invocation, version: Version) -> Selection | None:
    if (runner := runner_of(command.program, command.arguments)) is None:
        return None
    paths, filters = [], []
    for word, previous in zip(command.arguments, ("", *command.arguments), strict=False):
        name, _, value = word.partition("=")
        if previous in _FILTERS and (command.program, previous) != ("node", "--test"):
            filters.append(word)
        elif name in _FILTERS:
            filters.append(value)
        elif not word.startswith("-") and previous not in _OTHER_VALUES and not word.isdigit():
            path, inner = _split_target(word, command, version)
            paths += [path] if path else []
            filters.append(inner)
    words = [word for text in filters for word in re.findall(r"\w+", text.lower()) if word not in _NOT_NAMES]
    return Selection(runner.language, tuple(paths or [command.folder]), tuple(words))


def _split_target(word: str, command: Invocation, version: Version) -> tuple[str | None, str]:
    """An operand as a path, and the names that it picks within that."""
    if command.program == "unittest":
        parts = word.split(".")
        for length in range(len(parts), 0, -1):
            if version.has(path := join(command.folder, "/".join(parts[:length]) + ".py")):
                return path, " ".join(parts[length:]).removeprefix("py")
    target, _, inner = word.partition("::")
    path = join(command.folder, target)
    if command.program != "cargo" and ("/" in target or "*" in target or version.has(path) or version.has_folder(path)):
        return path, inner
    return None, word


def narrows(command: Invocation, version: Version) -> bool:
    selection = _selection_of(command, version)
    if selection is None:
        return False
    tests = [p for p in version.tests if test_paths.language(p) == selection.language and is_discovered(p, version)]
    return bool(tests) and (bool(selection.words) or not all(map(selection.covers, tests)))


def is_discovered(path: str, version: Version) -> bool:
    """Whether the language's usual runner, given no arguments, would look in this file."""
    language = test_paths.language(path)
    if language is None or any(map(is_passed_over, path.split("/")[:-1])):
        return False
    return any(runner.looks_in(path, version) for runner in RUNNERS if runner.language == language)
