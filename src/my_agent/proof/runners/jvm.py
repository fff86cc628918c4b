"""What Maven and Gradle share: one JUnit XML report for each class, and the layout of the sources."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from my_agent.proof.files import join
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.junit import read_cases
from my_agent.proof.runners.results import Results, Tally

TEST_FILES = r"(^|/)(Test\w*|\w*Tests?|\w*TestCase)\.java$"
SETTINGS = ("junit-platform.properties", "testng.xml")
_LANGUAGES = {"java": "java", "kotlin": "kt", "groovy": "groovy", "scala": "scala"}
# The name of a parametrised test may show an object by its hash, which differs from run to run.
_IDENTITY = re.compile(r"(?<=[\w;])@[0-9a-f]{5,8}\b|\$\$Lambda[$/][\w/]*")
_COMPILER_ERROR = re.compile(
    r"^(?:\[ERROR\] |e: (?:file://)?)?(/.+?\.(?:java|kt|groovy|scala)):"
    r"(?:\[\d+,\d+\]|\d+: error:|\d+:\d+| \(\d+, \d+\):) (.*)",
    re.MULTILINE,
)


def read_reports(run: CheckRun, module: str, reports: Iterable[Path]) -> Results:
    tally = Tally(run)
    source_sets = sorted(path.name for path in (run.root / module).glob("src/*") if path.name != "main")

    @cache
    def source(classname: str) -> str | None:
        stem = classname.partition("$")[0].replace(".", "/")
        paths = (
            join(module, "src", source_set, folder, f"{stem}.{suffix}")
            for source_set in source_sets
            for folder in _LANGUAGES
            for suffix in _LANGUAGES.values()
        )
        return next((path for path in paths if run.has_file(path)), None)

    prefix = "" if module == "." else f"{module}:"
    for report in sorted(reports):
        cases = read_cases(report)
        tally.complete &= cases is not None
        for case in cases or ():
            owner = case.classname or case.suite
            name = _IDENTITY.sub("", case.name).removesuffix("()")
            test_id = owner if name in ("", owner) else f"{owner}.{name}"
            tally.add(prefix + test_id, case.status, source(owner) or source(case.suite), case.message, case.trace)
    return tally


def read_compiler_errors(run: CheckRun, output: str) -> Results:
    """A source set is compiled as a whole, and the main one is needed by all the tests of its module."""
    tally = Tally(run)
    for path, message in _COMPILER_ERROR.findall(output):
        if found := re.match(r"(|.*?/)src/([^/]+)/", run.relative(path) or ""):
            tally.not_loaded(join(found[1], "src", "" if found[2] == "main" else found[2]), message)
    tally.stopped_early = True
    tally.complete = bool(tally.unloaded)
    return tally
