"""The packages whose tests a change calls for."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.proof import test_paths
from my_agent.proof.discovery.candidates import candidates, in_environment, in_folder, tasks
from my_agent.proof.discovery.environment import Ask
from my_agent.proof.files import within
from my_agent.proof.runners.base import Suite
from my_agent.proof.runners.table import MANIFESTS, RUNNERS
from my_agent.proof.versions import Version

MAX_UNCHANGED = 3
_MARKERS = (*MANIFESTS, "Makefile")
_EXAMPLE = re.compile(r"(^|/)_?(examples?|demos?|docs?|bench(es|marks?)?|playgrounds?|fuzz|third_party|tests?/[^/]+)/")
_DEFINES_A_TEST = re.compile(r"^[ \t]*(async )?def test|^func Test", re.M)


class Package(NamedTuple):
    folder: str
    language: str
    """Empty for a task runner beside code in no known language."""
    inside: str | None = None
    """For a folder that has tests and no manifest: the folder of the package that it lies in."""


class Packages:
    """The old code says how its tests run, or a change could choose its own examiner. If it is silent, the new."""

    def __init__(self, old: Version, new: Version, changed: Iterable[str]) -> None:
        self._old, self._new = old, new
        self._changed = [path for path in changed if not test_paths.is_prose(path)]
        self._at = cache(self._read)

    def first(self, start: str) -> list[Package]:
        """Those nearest at or above `start`, or else those that changed, or else the uppermost."""
        if found := self._nearest(start) or self.left_out(()):
            return found
        folders = {_folder(path) for path in self._old.files if posixpath.basename(path) in _MARKERS}
        ranked = sorted((at for at in folders if not _EXAMPLE.search(f"{at}/")), key=lambda at: (at.count("/"), at))
        return list(islice((package for at in ranked for package in self._nearest(at)), MAX_UNCHANGED))

    def left_out(self, tested: Collection[str]) -> list[Package]:
        """The changed ones in which none of these test files lies."""
        folders = {(_folder(file), test_paths.language(file)) for file in tested}
        reached = {each for at, language in folders for each in self._nearest(at) if language in (each.language, None)}
        owners = {path: package for path in self._changed if (package := self._owner(path))}
        found = [package for package in owners.values() if package not in reached]
        loose = (self._loose(path, package) for path, package in owners.items() if package in reached)
        found += [each for each in loose if each and not any(within(at, each.folder) for at, _ in folders)]
        return list(dict.fromkeys(found))

    def candidates(self, package: Package, ask: Ask) -> list[Suite]:
        folder, language, inside = package
        if inside is None:
            changed = [posixpath.relpath(path, folder) for path in self._changed if within(path, folder)]
            found = candidates(self._at(folder)[0], language, changed, ask)
            return [suite._replace(command=in_folder(folder, suite.command)) for suite in found]
        why, below = msg("{folder} has tests that did not run", folder=folder), posixpath.relpath(folder, inside)
        ways = [(folder, "go test .")]
        if language == "python":
            ways = [(inside, f"python -m pytest -q {shlex.quote(f'./{below}')}"), (folder, "python -m pytest -q .")]
            ways.append((folder, "python -m unittest"))
        return [
            Suite(in_folder(at, suite.command), why)
            for at, command in ways
            for suite in in_environment(self._old.below(at), [], [Suite(command, why)], ask)[:1]
        ]

    def is_needed(self, package: Package) -> bool:
        """Whether it is in doubt that nothing broke, if its tests cannot run."""
        if _EXAMPLE.search(f"{package.folder}/"):
            return False
        if package.inside is not None:
            return True
        has_tests = package.language == "rust" or bool(self._at(package.folder)[0].tests)
        return has_tests and package in map(self._owner, self._changed)

    def _read(self, folder: str) -> tuple[Version, list[str]]:
        """The version of a folder that says how its tests run, and their languages."""
        is_fixture = test_paths.is_fixture(f"{folder}/")
        for side in (self._old,) if _EXAMPLE.search(f"{folder}/") else (self._old, self._new):
            project = side.below(folder)
            if folder == "." or (any(map(project.has, _MARKERS)) and not is_fixture):
                offering = (each for each in RUNNERS if each.usual_suite(project) or any(each.other_suites(project)))
                languages = list(dict.fromkeys(runner.language for runner in offering))
                if tasks(project):  # It tests the main language, though no runner is known for that.
                    languages = list(dict.fromkeys((next(iter(_by_size(project)), ""), *languages)))
                if languages:
                    return project, languages
        return project, []

    def _nearest(self, start: str) -> list[Package]:
        folder = next((at for at in _upwards(start) if self._at(at)[1]), ".")
        return [Package(folder, language) for language in self._at(folder)[1]]

    def _owner(self, path: str) -> Package | None:
        """The nearest package in the file's language. Any other file belongs to the language with most files."""
        nearest = self._nearest(_folder(path))
        own = [package for package in nearest if package.language == test_paths.language(path)]
        if own or len(nearest) < 2:
            return next(iter(own or nearest), None)
        ranked = _by_size(self._at(nearest[0].folder)[0])
        return next((package for language in ranked for package in nearest if package.language == language), nearest[0])

    def _loose(self, path: str, package: Package) -> Package | None:
        """The nearest folder between a file and its package that has tests of its own."""
        if package.language not in ("python", "go") or test_paths.language(path) != package.language:
            return None
        for folder in _upwards(_folder(path)):
            if folder == package.folder:
                break
            places = (folder, f"{folder}/tests", f"{folder}/test") if package.language == "python" else (folder,)
            files = filter(test_paths.holds_tests, (f"{at}/{name}" for at in places for name in self._new.names(at)))
            # A project chooses for itself which parts of its folder of tests to leave out.
            is_apart = test_paths.test_folder(f"{folder}/") or test_paths.is_fixture(path) or _EXAMPLE.search(path)
            if not is_apart and any(_DEFINES_A_TEST.search(self._new.text(file)) for file in files if file != path):
                return Package(folder, package.language, package.folder)
        return None


def _by_size(project: Version) -> list[str]:
    """Its languages, from that with most files."""
    return [language for language, _ in Counter(filter(None, map(test_paths.language, project.files))).most_common()]


def _folder(path: str) -> str:
    return posixpath.dirname(path) or "."


def _upwards(folder: str) -> list[str]:
    return [folder, *map(str, PurePosixPath(folder).parents)]
