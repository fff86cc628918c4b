"""Results from pytest and unittest where the hooks cannot reach: `PYTHONPATH=src .venv/bin/python -m pytest`."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from my_agent.proof.files import join
from my_agent.proof.runners import journals
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.junit import read_cases
from my_agent.proof.runners.results import Results, Tally
from my_agent.proof.runners.variables import Variables

PYTEST_SECTIONS = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), "pytest"),
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
"""The files of settings in pytest's order of precedence, each with the section that it reads."""
_HOOKS_CUT_OFF = re.compile(r"PYTHONPATH|\bpython[\d.]* +-\w*[IE]")
_OWN_REPORT = re.compile(r"junit-?xml")
_PYTEST_TOTALS = re.compile(r"^(?:=+ )?(?:\d+ \w+|no tests ran)[\w, ]* in [\d.]+(?:s| seconds)", re.MULTILINE)
_PYTEST_STOPPED = re.compile(r"^!+ (?:stopping after|Interrupted|xdist\S*Interrupted)", re.MULTILINE)
_PYTEST_ABORTED = re.compile(r"^!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit)|^INTERNALERROR>", re.MULTILINE)
_UNITTEST_TOTALS = re.compile(r"^-{70}\nRan (\d+) tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)
_UNITTEST_FAILURE = re.compile(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.]+)\)", re.MULTILINE)


def prepare(run: CheckRun, variables: Variables) -> None:
    if not _HOOKS_CUT_OFF.search(run.scripts):
        return
    settings = [run.text(join(at, name)) for at in run.folders_with(*PYTEST_SECTIONS) for name in PYTEST_SECTIONS]
    # There can be only one report, and the user's comes first.
    if not _OWN_REPORT.search("\n".join([run.scripts, variables.base.get("PYTEST_ADDOPTS", ""), *settings])):
        # pytest fills in the variable, so that the report's path tells where it ran.
        variables.prepend("PYTEST_ADDOPTS", shlex.quote(f"--junitxml={run.scratch}/pytest/$PWD/report.xml"))


def read(run: CheckRun, output: str) -> Iterator[Results]:
    reports = sorted(run.scratch.glob("pytest/**/report.xml"))
    for report in reports:
        yield _read_pytest(run, report)
    if reports:
        # A second run in the same folder overwrites the first one's report.
        all_read = len(_PYTEST_TOTALS.findall(output)) <= len(reports) + journals.count(run, "pytest")
        stopped = bool(_PYTEST_STOPPED.search(output))
        yield Results(complete=all_read and not _PYTEST_ABORTED.search(output), stopped_early=stopped)
    elif not journals.count(run, "*") and _HOOKS_CUT_OFF.search(run.scripts) and "unittest" in run.scripts:
        position = 0
        for totals in _UNITTEST_TOTALS.finditer(output):
            yield _read_unittest(run, output[position : totals.start()], totals)
            position = totals.end()


def _read_pytest(run: CheckRun, report: Path) -> Results:
    tally, cases = Tally(run), read_cases(report)
    tally.complete = cases is not None
    folder = run.relative(f"/{report.parent.relative_to(run.scratch / 'pytest')}") or "."
    # Names start at pytest's root folder: where it ran, above that, or below at a file of settings.
    roots = [folder, *map(str, Path(folder).parents), *run.folders_with(*PYTEST_SECTIONS)]
    found = {}
    for case in cases or ():
        file, classes = _split(run, roots, case.classname or case.name)
        if not file:
            tally.complete = False
        elif not case.classname and case.status == "failed":
            tally.not_loaded(file, case.message)
        else:
            # A test that fails and then fails to clean up is listed twice.
            test_id = "::".join([file, *classes, case.name]) if case.classname else file
            if test_id not in found or case.status == "failed":
                found[test_id] = (case.status, file, case.message, case.trace)
    for test_id, outcome in found.items():
        tally.add(test_id, *outcome)
    return tally


def _split(run: CheckRun, roots: list[str], dotted: str) -> tuple[str | None, list[str]]:
    """The file that a dotted name starts with, and the rest of the name."""
    parts = dotted.split(".")
    for root in roots:
        for length in range(len(parts), 0, -1):
            if run.has_file(file := join(root, *parts[:length]) + ".py"):
                return file, parts[length:]
    return None, parts


def _read_unittest(run: CheckRun, output: str, totals: re.Match[str]) -> Results:
    """Its output names only failures for certain."""
    tally, failures = Tally(run), _UNITTEST_FAILURE.findall(output)
    counted = re.findall(r"(?<!expected )(?:failures|errors|unexpected successes)=(\d+)", totals[2])
    if len(failures) != sum(map(int, counted)):
        return Results(complete=False)
    for name, owner in dict.fromkeys(failures):
        if owner.startswith("unittest.loader."):
            module = owner.partition("_FailedTest.")[2] or name
            tally.not_loaded(_split(run, [".", "tests", "test"], module)[0] or module)
        else:
            test_id = f"{owner.removesuffix(f'.{name}')}.{name}"
            tally.add(test_id, "failed", _split(run, ["."], test_id)[0])
    tally.unnamed = max(
        0, int(totals[1]) - len({each for each in failures if not each[0].startswith(("setUp", "tearDown"))})
    )
    return tally
