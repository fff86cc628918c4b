"""`bun test`. Results come from its output, since no variable asks for JUnit and a flag misses a package's script."""

import re
from collections import Counter
from collections.abc import Iterator

from my_agent.proof.files import Files
from my_agent.proof.runners.base import Runner, Section, Suite
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.node import package_scripts
from my_agent.proof.runners.results import Results, Status, Tally
from my_agent.proof.runners.variables import Variables

_LINE = re.compile(
    r"(?m)^(?:(?:::group::)?(?P<file>\S.*\.[cm]?[jt]sx?):|(?P<outcome>\((?:pass|fail|skip|todo)\)|[✓✗»✎]) "
    r"(?P<name>.*?)"
    r"(?: \[[\d.]+m?s\])?|# Unhandled error between tests\n-+\n(?P<error>(?s:.*?))\n-{20,})$"
)
_RECAP = re.compile(r"(?m)^\d+ tests? (?:skipped|todo|failed):$|^ *\d+ pass$|^Ran \d+ tests? across")
_STATUSES: dict[str, Status] = {"(pass)": "passed", "✓": "passed", "(fail)": "failed", "✗": "failed"}


def _prepare(run: CheckRun, variables: Variables) -> None:
    if re.search(r"\bbun test\b", run.scripts):
        variables.wrap_tests("bun", run, ["test"], ["--bail", "--bail=*"] if run.options.keep_going else [])


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    for text in re.split(r"(?m)^bun test v\d.*$", output)[1:]:
        tally, file, position = Tally(run), "", 0
        for line in _LINE.finditer(_RECAP.split(text)[0]):
            said = line["error"] or text[position : line.start()]
            message = re.sub(r"(?m)^(\d+ \|.*| *\^| +at .*)$", "", said)
            if line["file"]:
                file = run.file_ending(line["file"]) or line["file"]
            elif line["error"]:
                tally.not_loaded(file, message)
            else:
                tally.add(f"{file} > {line['name']}", _STATUSES.get(line["outcome"], "skipped"), file, message, said)
            position = line.end()
        tally.stopped_early = "\nBailed out after" in text
        totals = Counter({word: int(n) for n, word in re.findall(r"(?m)^ *(\d+) (pass|fail|error)s?$", text)})
        has_every_failure = "fail" in totals and totals["fail"] - totals["error"] <= tally.count("failed")
        tally.complete = tally.stopped_early or has_every_failure
        tally.unnamed = max(0, totals["pass"] - tally.count("passed"))  # It can be told to name only its failures.
        yield tally


def _usual_suite(project: Files) -> Suite | None:
    name = next(filter(project.has, ("bunfig.toml", "bun.lock", "bun.lockb")), None)
    return Suite("bun test", name) if name and "test" not in package_scripts(project, "package.json") else None


RUNNER = Runner(
    language="javascript",
    programs=("bun test",),
    manifests=("bunfig.toml",),
    settings=(Section("bunfig.toml", r"test\.|preload"),),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=_read,
)
