"""Maven. Results come from the reports of its Surefire and Failsafe plugins."""

import re
from collections.abc import Iterator

from my_agent.proof.files import Files
from my_agent.proof.runners import jvm
from my_agent.proof.runners.base import Runner, Section, Suite, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results
from my_agent.proof.runners.variables import Variables

_COMMAND = re.compile(r"\bmvn[wd]?\b")
_BANNER = re.compile(r"\[INFO\] Scanning for projects|\[ERROR\] Failed to execute goal ")
_PLUGIN = re.compile(r"\[INFO\] --- (?:maven-)?(?:surefire|failsafe)")
_END = re.compile(r"\[INFO\] BUILD (?:SUCCESS|FAILURE)")
_UNBUILT = re.compile(r"\[ERROR\] Failed to execute goal \S+:(?:testCompile|test-compile|compile) ")
_CRASH = re.compile(
    r"\[ERROR\] .*(?:forked VM terminated|error in the forked process|timeout (?:or other error )?in the fork)"
)
_LEFT_OUT = re.compile(r"\[INFO\] .* \.* ?SKIPPED$|\[ERROR\] +mvn <\w+> -rf ", re.MULTILINE)


def _prepare(run: CheckRun, variables: Variables) -> None:
    if run.options.forgive:  # The modules that depend on one with a failed test are then built too.
        variables.prepend("MAVEN_OPTS", "-Dmaven.test.failure.ignore=true")


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    if not (_BANNER.search(output) or _COMMAND.search(run.scripts)):
        return
    parts = []
    for module in run.folders_with("pom.xml"):
        if reports := list(filter(run.wrote, (run.root / module).glob("target/*-reports/TEST-*.xml"))):
            parts.append(jvm.read_reports(run, module, reports))
    if _UNBUILT.search(output):
        parts.append(jvm.read_compiler_errors(run, output))
    crashed = bool(_CRASH.search(output))
    if parts or crashed or (_PLUGIN.search(output) and not _ran_tests(output)):
        cut_off = output.count("[INFO] Scanning for projects") > len(_END.findall(output))
        yield from parts
        yield Results(complete=not (crashed or cut_off), stopped_early=bool(_LEFT_OUT.search(output)))


def _ran_tests(output: str) -> bool:
    """If so and no report was found, the project keeps its reports elsewhere."""
    return bool(re.search(r"Tests run: [1-9]", output))


def _usual_suite(project: Files) -> Suite | None:
    return Suite(f"{'./mvnw' if project.has('mvnw') else 'mvn'} -q test", "pom.xml") if project.has("pom.xml") else None


def _other_suites(project: Files) -> Iterator[Suite]:
    if project.has("pom.xml"):  # The wrapper must fetch Maven first, and Maven may look for updates.
        yield from (Suite(command, "pom.xml") for command in ("mvn -q test", "mvn -q --offline test"))


RUNNER = Runner(
    language="java",
    suffixes=(".java",),
    programs=("mvn", "mvnw"),
    launchers=("JUnitCore",),
    test_files=jvm.TEST_FILES,
    manifests=("pom.xml",),
    settings=(
        Section(
            "pom.xml",
            r".*(surefire|failsafe).*\.(configuration|executions)\.|packaging"
            r"|.*\.(skipTests|skipITs|maven\.test\.\S*|testFailureIgnore|testSourceDirectory|test(Ex|In)cludes\b.*)$"
            r"|.*properties\.(test|groups|excludedGroups|surefire\.(?!version).*)$",
        ),
        *whole_files(".mvn/maven.config", *jvm.SETTINGS),
    ),
    usual_suite=_usual_suite,
    other_suites=_other_suites,
    prepare=_prepare,
    read=_read,
)
