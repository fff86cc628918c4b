"""`dotnet test`. Results come from the TRX reports that VSTest is asked for."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from my_agent.proof.files import Files
from my_agent.proof.runners.base import Runner, Section, Suite, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status, Tally
from my_agent.proof.runners.variables import Variables

_STATUSES: dict[str, Status] = {"Passed": "passed", "NotExecuted": "skipped", "Inconclusive": "skipped"}
_COMPILER_ERROR = re.compile(r"(?m): error (CS\d+: .*) \[(/.+)/[^/]+\.csproj(?:::.*)?\]$")


def _prepare(run: CheckRun, variables: Variables) -> None:
    if "dotnet" in run.scripts:  # MSBuild takes variables for properties.
        variables.offer("VSTestLogger", "trx")
        # A build server that is already running would see the real folder, and not the copy at its path.
        variables.changed |= {"UseSharedCompilation": "false", "MSBUILDDISABLENODEREUSE": "1"}
        if "--collect" not in run.scripts:  # A later step may look for the coverage in its usual place.
            variables.offer("VSTestResultsDirectory", str(run.scratch / "trx"))
        variables.wrap_tests("dotnet", run, ["test"], [])


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    named = filter(None, map(run.relative, re.findall(r"(?m)^Results File: (.+\.trx)$", output)))
    reports = {*run.scratch.glob("trx/*.trx"), *filter(run.wrote, (run.root / path for path in named))}
    yield from (_read_report(run, report) for report in sorted(reports))
    if "dotnet" in run.scripts and (errors := _COMPILER_ERROR.findall(output)):
        tally = Tally(run)
        for message, folder in errors:
            tally.not_loaded(run.relative(folder) or folder, message)
        tally.stopped_early = True
        yield tally


def _read_report(run: CheckRun, report: Path) -> Results:
    try:
        document = ElementTree.parse(report)
    except ElementTree.ParseError:
        return Results(complete=False)
    tally = Tally(run)
    tests = document.iterfind(".//{*}UnitTest")
    owners = {
        test.get("id"): method.get("className", "") for test in tests for method in test.iterfind("{*}TestMethod")
    }
    for result in document.iterfind("{*}Results/{*}UnitTestResult"):
        owner = owners.get(result.get("testId"), "")
        # xUnit's names start with the class, and those of NUnit and MSTest do not.
        name = re.sub(r"(?s) ?\((.*)\)$", r"[\1]", result.get("testName", "").removeprefix(f"{owner}."))
        file = run.file_ending(owner.partition("+")[0].rpartition(".")[2] + ".cs")
        message, trace = (result.findtext(f".//{{*}}{part}", "") for part in ("Message", "StackTrace"))
        status = _STATUSES.get(result.get("outcome", ""), "failed")
        tally.add(f"{owner}.{name}", status, file, message, trace)
    notes = (note.findtext("{*}Text", "") for note in document.iterfind(".//{*}RunInfo"))
    tally.complete = not any("aborted" in note for note in notes)
    return tally


def _usual_suite(project: Files) -> Suite | None:
    names = [name for suffix in (".sln", ".slnx", ".csproj") for name in project.names() if name.endswith(suffix)]
    return Suite(f"dotnet test {shlex.quote(names[0])}", names[0]) if names else None


RUNNER = Runner(
    language="csharp",
    suffixes=(".cs",),
    programs=("dotnet test",),
    test_files=r"\.cs$",
    manifests=("global.json", "Directory.Build.props"),
    settings=(*whole_files("*.runsettings", "xunit.runner.json"), Section("*.csproj", block=r"<(IsTest|VSTest).*")),
    dependencies=(Section("packages.lock.json"), Section("*.*pro[jp]*", block=r"<Package(Reference|Version) .*")),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=_read,
)
