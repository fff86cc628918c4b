"""What my-agent knows of a test runner. Each field has a default, so a runner's module gives only what it has."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from my_agent.proof.files import Files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results
from my_agent.proof.runners.variables import Variables

NATIVE = re.compile(r"\.(c|cc|cpp|cxx|h|hpp|pyx|pxd|pxi|rs|f90)$")
"""The source of compiled extensions."""


class Suite(NamedTuple):
    """A command that runs a project's tests."""

    command: str
    why: str


class Section(NamedTuple):
    """A file of settings, or the part of one that matters. With neither `keys` nor `block`, it is the whole file."""

    name: str
    """A glob for the end of the path."""
    keys: str = ""
    """In a TOML, JSON, XML or INI file: a pattern for the start of the dotted keys."""
    block: str = ""
    """In a file of code: a pattern for what opens a block in braces."""

    def is_in(self, path: str) -> bool:
        return fnmatchcase(path if "/" in self.name else posixpath.basename(path), self.name) or (
            "/" in self.name and fnmatchcase(path, f"*/{self.name}")
        )


def whole_files(*names: str) -> Iterator[Section]:
    return map(Section, names)


def first_file(project: Files, folder: str, ending: str) -> str | None:
    return next((f"{folder}/{path}" for path in project.below(folder).files if path.endswith(ending)), None)


@dataclass(frozen=True)
class Runner:
    """The test runners of one language or build tool."""

    language: str = ""
    suffixes: tuple[str, ...] = ()
    """Of the language's source files."""
    programs: tuple[str, ...] = ()
    """What runs tests: a program, and after a space the argument that it needs for that."""
    launchers: tuple[str, ...] = ()
    """Likewise, what starts runners, or takes other arguments than the tests to run."""

    test_files: str = ""
    """A pattern for the paths in which it looks for tests when it is given no arguments."""
    is_included: Callable[[str, Files], bool] = lambda path, project: False
    """Whether another file brings this one's tests along."""
    support_files: tuple[str, ...] = ()
    """Globs for the names of test code that holds no tests."""
    watched: tuple[str, ...] = ()
    """Globs for other files beside a check that could change what it does. They are recorded even if ignored."""
    telltales: str = ""
    """A pattern for code that asks whether this runner is running it, or cuts the run short."""

    manifests: tuple[str, ...] = ()
    """Names of the files that make a folder a package."""
    settings: tuple[Section, ...] = ()
    """What decides which tests run, and what counts as passing."""
    dependencies: tuple[Section, ...] = ()
    """What names packages that are installed beforehand, and so are the same for the old code and the new."""
    usual_suite: Callable[[Files], Suite | None] = lambda project: None
    other_suites: Callable[[Files], Iterable[Suite]] = lambda project: ()
    """What to try when that runs no test."""
    build: Callable[[Files, Collection[str]], str] = lambda project, changed: ""
    """The command that must come before a suite, because tests read what it makes from these changed files."""

    prepare: Callable[[CheckRun, Variables], None] = lambda run, variables: None
    """Arrange, through the environment alone, for results by test and for the run's `Options`."""
    read: Callable[[CheckRun, str], Iterable[Results]] = lambda run, output: ()
    """What it reported in a finished run. Nothing if it did not run."""

    def looks_in(self, path: str, project: Files) -> bool:
        return bool(self.test_files and re.search(self.test_files, path)) or self.is_included(path, project)
