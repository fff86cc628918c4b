"""JUnit XML reports, through which a runner that has no module here can give results too."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from my_agent.proof.files import join
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status, Tally


class Case(NamedTuple):
    suite: str
    classname: str
    name: str
    file: str
    status: Status
    message: str
    trace: str


def read_cases(report: Path) -> list[Case] | None:
    """None if the report is cut short, or is no JUnit XML."""
    from junitparser import Attr, JUnitXml, JUnitXmlError, TestCase, TestSuite

    class CaseWithFile(TestCase):
        file = Attr("file")
        status = Attr("status")

    def own_cases(suite: TestSuite) -> Iterator[Case]:
        for case in suite.iterchildren(CaseWithFile):  # type: ignore[no-untyped-call]
            yield convert(suite.name or "", case)
        for inner in suite.testsuites():  # type: ignore[no-untyped-call]
            yield from own_cases(inner)

    def convert(suite: str, case: CaseWithFile) -> Case:
        # GoogleTest and CTest mark a disabled test by its status alone.
        skipped = case.is_skipped or case.status in ("notrun", "disabled", "skipped")
        status: Status = "failed" if case.is_failure or case.is_error else "skipped" if skipped else "passed"
        message = next((result.message or result.text or "" for result in case.result), "")
        trace = "\n".join(result.text or "" for result in case.result)
        return Case(suite, case.classname or "", case.name or "", case.file or "", status, message, trace)

    try:
        document = JUnitXml.fromstring(report.read_bytes().lstrip())
        cases = [convert("", case) for case in document.iterchildren(CaseWithFile)]  # type: ignore[no-untyped-call]
        cases += [case for suite in document for case in own_cases(suite)]
    except (OSError, SyntaxError, ValueError, LookupError, RecursionError, JUnitXmlError):
        return None
    return cases


class ConfiguredReports:
    """The reports at the user's globs. Only those that change after this is made are read."""

    def __init__(self, run: CheckRun, globs: Sequence[str]) -> None:
        self._run, self._globs = run, globs
        self._before = self._stamps()

    def read(self) -> Iterator[Results]:
        for path, stamp in self._stamps().items():
            if stamp != self._before.get(path):
                yield read_report(self._run, path)

    def _stamps(self) -> dict[Path, tuple[int, ...]]:
        root = self._run.root
        patterns = [(os.path.isabs(each) and self._run.relative(each)) or each for each in self._globs]
        paths = {root / path for each in patterns for path in glob.glob(each, root_dir=root, recursive=True)}
        stats = {path: path.stat() for path in sorted(paths) if path.is_file()}
        return {path: (stat.st_ctime_ns, stat.st_ino, stat.st_size) for path, stat in stats.items()}


def read_report(run: CheckRun, report: Path, rename: Callable[[str], str] = str) -> Results:
    tally, cases = Tally(run), read_cases(report)
    tally.complete = cases is not None
    for case in cases or ():
        file = run.relative(join(str(run.seen_as), case.file)) if case.file else None
        owner = case.classname or case.suite
        name = case.name if case.name.startswith(f"{owner} ") or owner in ("", case.name) else f"{owner}.{case.name}"
        tally.add(rename(name), case.status, file if file and run.has_file(file) else None, case.message, case.trace)
    return tally
