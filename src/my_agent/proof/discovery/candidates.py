"""The commands that may run the tests of one package, best first."""

import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from my_agent.i18n import msg
from my_agent.models.evidence import PAGE_CHECK
from my_agent.process.terminal import split_check
from my_agent.proof.discovery.environment import Ask, activated, interpreters, virtualenv
from my_agent.proof.discovery.written import Written, in_automation
from my_agent.proof.files import Files
from my_agent.proof.runners.base import Suite
from my_agent.proof.runners.node import package_scripts
from my_agent.proof.runners.table import RUNNERS
from my_agent.proof.scripts.recipes import RECIPE_FILES
from my_agent.proof.scripts.trace import Trace, is_runner
from my_agent.proof.versions import Version

MAX_CANDIDATES = 8
_PYTHON = re.compile(r"((?:^|&& )(?:\w+=\S* )*)python(?= )")


def candidates(project: Version, language: str, changed: Collection[str], ask: Ask) -> list[Suite]:
    """Its task runner, what its tox, nox or CI file runs, its manifests, and then whatever else may work."""
    runners = [runner for runner in RUNNERS if runner.language == language]
    usual = [suite for runner in runners if (suite := runner.usual_suite(project))]
    # `make check` is as often a linter.
    own = [task for task in tasks(project) if "check" not in task.command or not usual or _tests(project, task)]
    written = in_automation(project)
    if leading := _leading(written, language):
        direct = [leading, *usual]
    else:
        direct = [*usual, *_taken([*_steps(project, [*own, *usual]), *written], language)]
    direct += [suite for runner in runners for suite in runner.other_suites(project)]
    found = in_environment(project, own[:1], [suite for suite in direct if suite.command], ask)
    if build := next(filter(None, (runner.build(project, changed) for runner in runners)), ""):
        # These install into the active environment.
        step, is_task = [Suite(build, "")], build.startswith(("maturin ", "uv "))
        build = in_environment(project, step if is_task else [], step, ask)[0].command
        found = [_after(build, project, suite) for suite in found]
    return _distinct(found)


def how_tests_run(root: Path) -> list[str]:
    """For a model, from a glance at the top of the project. If it runs what we would, that run is not repeated."""
    project = Files(root, {})
    usual = [(runner.language, suite) for runner in RUNNERS if (suite := runner.usual_suite(project))]
    written = in_automation(project) if usual else []
    direct = [first if (first := _leading(written, language)) and first.command else suite for language, suite in usual]
    suites = in_environment(project, tasks(project)[:1], direct, lambda folder, command: "")
    return [f"`{suite.command}` ({suite.why})" for suite in suites]


def _leading(written: list[Written], language: str) -> Suite | None:
    """One of several commands may run just a part of the tests, and a `test` script is a task runner."""
    automated = list(_taken(written, language))
    return automated[0] if len({suite.command for suite in automated}) == 1 and language != "javascript" else None


def tasks(project: Files) -> list[Suite]:
    return [
        Suite(f"{tool} {target}", msg("{file} has that target", file=name))
        for target in ("test", "tests", "check")
        for tool, names in RECIPE_FILES.items()
        for name in names
        if re.search(rf"^{target}(?: [^:=\n]*)?:(?!=)", project.text(name), re.M)
    ]


def in_environment(project: Files, tasks: list[Suite], direct: list[Suite], ask: Ask) -> list[Suite]:
    """These, with the project's own Python behind each task and in the place of `python`."""
    environment = virtualenv(project, ask)
    if environment:
        tasks = [task._replace(command=f"{activated(environment)} {task.command}") for task in tasks]
    spelt = [_with(python, suite) for python in interpreters(project, environment) for suite in direct]
    return [*tasks, *_distinct(spelt)]


def _with(python: str, suite: Suite) -> Suite:
    return suite._replace(command=_PYTHON.sub(lambda found: found[1] + python, suite.command))


def in_folder(folder: str, command: str) -> str:
    if page := PAGE_CHECK.fullmatch(command):
        is_whole = folder == "." or page["target"].startswith("/") or "://" in page["target"]
        return command if is_whole else f"{command[: page.start('target')]}{folder}/{page['target']}"
    check, keys = split_check(command)
    moved = f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {check}"
    return command if folder == "." else moved if keys is None else command.removesuffix(check) + moved


def _distinct(suites: list[Suite]) -> list[Suite]:
    first: dict[str, Suite] = {}
    for suite in suites:
        first.setdefault(suite.command.removesuffix(" -q"), suite)
    return list(first.values())[:MAX_CANDIDATES]


def _taken(written: list[Written], language: str) -> Iterator[Suite]:
    for each in written:
        if (command := each.tests(language)) is not None:
            yield Suite(command, msg("{file} runs it", file=each.file))


def _steps(project: Version, suites: list[Suite]) -> list[Written]:
    """What scripts run, for when a linter among their steps keeps the tests from starting."""
    steps = Trace([suite.command for suite in suites], project, usual=False).steps.values()
    lines = [line for step in steps if "/" not in step.path for line in step.lines]
    scripts = package_scripts(project, "package.json")
    others = [text for name, text in scripts.items() if re.fullmatch(r"(tests?[:_-])?(unit|only|spec|node|run)", name)]
    joined = [Written(step.path, "\n".join(lines)) for step in list(steps)[:1]]
    return joined + [Written("package.json", text) for text in others]


def _tests(project: Version, suite: Suite) -> bool:
    return any(map(is_runner, Trace([suite.command], project, usual=False).commands))


def _after(build: str, project: Version, suite: Suite) -> Suite:
    """The suite with this build before it, unless it has that among its own steps."""
    calls = Trace([suite.command], project, usual=False).commands
    if any(call.words[1:] == tuple(build.split()[1:]) for call in calls):
        return suite
    return suite._replace(command=f"{build} && {suite.command}")
