"""How a project runs its tests, from a look at its manifests."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from my_agent.process.terminal import split_check
from my_agent.proof import test_paths
from my_agent.proof.files import Files, within
from my_agent.proof.runners.base import Suite
from my_agent.proof.runners.table import MANIFESTS, RUNNERS
from my_agent.proof.scripts.recipes import RECIPE_FILES


class _Found(NamedTuple):
    folder: str
    command: str
    language: str
    """Empty for a task runner, which may test any."""

    @property
    def package(self) -> tuple[str, str]:
        return self.folder, self.language


def how_tests_run(root: Path) -> list[str]:
    project = Files(root, {})
    suites = [_task(project), *(runner.usual_suite(project) for runner in RUNNERS)]
    return [f"`{suite.command}` ({suite.why})" for suite in suites if suite]


def find_suites(project: Files, start: str, changed: Iterable[str]) -> list[str]:
    """Those of the nearest package at or above `start`, and of changed packages whose tests those cannot run."""
    found = _nearest(project, start)
    languages = {suite.language for suite in found}
    if "" not in languages:
        folders = dict.fromkeys(posixpath.dirname(path) or "." for path in changed if not found or within(path, start))
        found += [suite for at in folders for suite in _nearest(project, at) if suite.language not in languages]
    return [in_folder(suite.folder, suite.command) for suite in dict.fromkeys(found)]


def suites_left_out(project: Files, changed: Iterable[str], done: Collection[str], tested: Iterable[str]) -> list[str]:
    """Those of changed packages in which no test ran. `done` are the suites so far, and `tested` their tests' files."""
    nearest = cache(partial(_nearest, project))
    reached = {suite.package for at in {posixpath.dirname(path) or "." for path in tested} for suite in nearest(at)}
    sources = (path for path in changed if not (test_paths.is_prose(path) or test_paths.is_fixture(path)))
    found = [suite for at in dict.fromkeys(posixpath.dirname(path) or "." for path in sources) for suite in nearest(at)]
    top_is_done = not all(command.startswith("cd ") for command in done)
    left_out = (suite for suite in found if suite.package not in reached and not (suite.folder == "." and top_is_done))
    return [
        command for command in dict.fromkeys(in_folder(s.folder, s.command) for s in left_out) if command not in done
    ]


def in_folder(folder: str, command: str) -> str:
    check, keys = split_check(command)
    moved = f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {check}"
    return command if folder == "." else moved if keys is None else command.removesuffix(check) + moved


def _nearest(project: Files, start: str) -> list[_Found]:
    for folder in map(str, (PurePosixPath(start), *PurePosixPath(start).parents)):
        if folder != "." and not any(project.has(f"{folder}/{name}") for name in (*MANIFESTS, "Makefile")):
            continue
        package = project.below(folder)
        by_language: dict[str, _Found] = {}
        for runner in RUNNERS:
            if suite := runner.usual_suite(package):
                by_language.setdefault(runner.language, _Found(folder, suite.command, runner.language))
        # `make test` is the project's own word. `make check` is as often a linter.
        if (task := _task(package)) and (task.command.endswith("test") or not by_language):
            return [_Found(folder, task.command, "")]
        if by_language:
            return list(by_language.values())
    return []


def _task(project: Files) -> Suite | None:
    for tool, names in RECIPE_FILES.items():
        for name in names:
            for target in ("test", "check"):
                if re.search(rf"^{target}\s*:(?!=)", project.text(name), re.M):
                    return Suite(f"{tool} {target}", f"{name} has that target")
    return None
