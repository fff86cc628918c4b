"""`cargo nextest`. Results come from its output, since only a project's own settings can ask for JUnit."""

import re
import shutil
from collections.abc import Iterator

from my_agent.proof.files import Files, join
from my_agent.proof.runners import cargo
from my_agent.proof.runners.base import Runner, Section, Suite
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status, Tally
from my_agent.proof.runners.variables import Variables

_TEST = re.compile(
    r"(?m)^ +(?:TRY \d+ )?(?!START|RETRY|DELAY|SETUP)([A-Z][A-Z +-]*) \[[ \d.s]*\] (?:\(.*?\) )? *(\S+) +(.+)$"
)
_STATUSES: dict[str, Status] = {"PASS": "passed", "LEAK": "passed", "SKIP": "skipped"}


def _prepare(run: CheckRun, variables: Variables) -> None:
    if "nextest" in run.scripts:
        variables.offer("NEXTEST_STATUS_LEVEL", "skip")
        variables.offer("NEXTEST_FAILURE_OUTPUT", "immediate")
        going = run.options.keep_going and "--max-fail" not in run.scripts
        dropped, added = (["--fail-fast", "--ff", "--nff"], "--no-fail-fast") if going else ([], "")
        variables.wrap_tests("cargo-nextest", run, ["run", "r"], dropped, added)


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    for found in cargo.NEXTEST_RUN.finditer(output):
        folders = {package.name: package.folder for package in cargo.packages_in(run)}
        tally, (_, *parts) = Tally(run), _TEST.split(found[0])
        for outcome, binary, name, printed in zip(*[iter(parts)] * 4, strict=True):
            package, _, target = binary.partition("::")
            paths = [f"tests/{target}.rs", f"tests/{target}/main.rs", f"src/{target}.rs", "src/main.rs"]
            sources = (join(folders.get(package, "."), path) for path in (paths if target else ["src/lib.rs"]))
            source = next(filter(run.has_file, sources), None)
            file = source and cargo.module_file(run, source, name)
            message = cargo.panic_message(printed) if "panicked at" in printed else outcome
            tally.add(f"{source or binary}::{name}", _STATUSES.get(outcome, "failed"), file, message, printed)
        ran, _, planned = (found["ran"] or "").partition("/")
        passed = int(found["passed"] or 0)
        tally.complete = bool(ran) and int(ran) - passed <= tally.count("failed")
        tally.stopped_early, tally.unnamed = bool(planned), max(0, passed - tally.count("passed"))
        tally.isolate_each_file()
        yield tally


def _usual_suite(project: Files) -> Suite | None:
    is_used = project.has(".config/nextest.toml") and shutil.which("cargo-nextest")
    return Suite("cargo nextest run --no-fail-fast", ".config/nextest.toml") if is_used else None


RUNNER = Runner(
    language="rust",
    programs=("cargo nextest",),
    settings=(Section("nextest.toml"),),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=_read,
)
