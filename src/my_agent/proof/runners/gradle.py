"""Gradle. Results come from the reports of its test tasks."""

import re
from collections.abc import Iterator
from pathlib import Path

from my_agent.proof.files import Files
from my_agent.proof.runners import jvm
from my_agent.proof.runners.base import Runner, Section, Suite, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results

_BUILD_FILES = ("build.gradle", "build.gradle.kts")
_TEST_BLOCK = r"(\btest|<Test>(\(\))?|\(Test\)|['\"]test['\"]\))[\w.]*\s*\{|\btest\.\w+.*"
_COMMAND = re.compile(r"\bgradlew?\b")
_TASK = re.compile(r"^(?:> Task )?(:[\w:.-]+)(?: (UP-TO-DATE|NO-SOURCE|SKIPPED|FAILED|FROM-CACHE))?$", re.MULTILINE)
_END = re.compile(r"^BUILD (?:SUCCESSFUL|FAILED)", re.MULTILINE)
_UNBUILT = re.compile(r"^Execution failed for task '[\w:.-]*:compile\w+'", re.MULTILINE)
_CRASH = re.compile(
    r"Gradle Test Executor \d+' finished with non-zero|Could not complete execution for Gradle Test|daemon disappeared"
)


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    if not ("> Task :" in output or _COMMAND.search(run.scripts)):
        return
    tasks = dict(_TASK.findall(output))
    folders = _report_folders(run)
    # Gradle has compared these tasks' inputs and reports with those of their last run, which passed.
    current = {_folder_of(task, folders) for task, outcome in tasks.items() if outcome == "UP-TO-DATE"}
    parts = []
    for folder, module in folders.items():
        if reports := [report for report in folder.glob("*.xml") if folder in current or run.wrote(report)]:
            parts.append(jvm.read_reports(run, module, reports))
    if _UNBUILT.search(output):
        parts.append(jvm.read_compiler_errors(run, output))
    crashed = bool(_CRASH.search(output))
    outcomes = {outcome for task, outcome in tasks.items() if task.endswith(":test")}
    if parts or crashed or (outcomes and outcomes <= {"NO-SOURCE", "SKIPPED"}):
        # A failed task keeps those after it from starting, and the output does not say whether there were any.
        more = len(list(run.folders_with("src/"))) > 1 and "--continue" not in run.scripts
        stopped = "FAILURE: Build" in output and (more or "--fail-fast" in run.scripts)
        yield from parts
        yield Results(complete=not crashed and (not tasks or bool(_END.search(output))), stopped_early=stopped)


def _report_folders(run: CheckRun) -> dict[Path, str]:
    """The folder of each test task's reports, with that of its project, which need not have a build file."""
    modules = run.folders_with("build/")
    return {folder: module for module in modules for folder in sorted((run.root / module).glob("build/test-results/*"))}


def _folder_of(task: str, folders: dict[Path, str]) -> Path | None:
    """None unless just one fits."""
    *projects, name = task.strip(":").split(":")
    fitting = [folder for folder in folders if folder.name == name]
    if projects:
        fitting = [folder for folder in fitting if folder.parents[2].parts[-len(projects) :] == tuple(projects)]
    elif len(fitting) > 1:
        fitting = [folder for folder in fitting if any(folder.parents[2].glob("settings.gradle*"))]
    return fitting[0] if len(fitting) == 1 else None


def _usual_suite(project: Files) -> Suite | None:
    name = next(filter(project.has, (*_BUILD_FILES, "settings.gradle", "settings.gradle.kts")), None)
    return Suite(f"{'./gradlew' if project.has('gradlew') else 'gradle'} test --continue", name) if name else None


def _other_suites(project: Files) -> Iterator[Suite]:
    if usual := _usual_suite(project):  # The wrapper must fetch Gradle first.
        yield usual._replace(command="gradle test --continue")


RUNNER = Runner(
    language="java",
    suffixes=(".java",),
    programs=("gradle", "gradlew"),
    test_files=jvm.TEST_FILES,
    manifests=_BUILD_FILES,
    settings=(
        *(Section(name, block=_TEST_BLOCK) for name in _BUILD_FILES),
        *whole_files(*jvm.SETTINGS),
    ),
    usual_suite=_usual_suite,
    other_suites=_other_suites,
    read=_read,
)
