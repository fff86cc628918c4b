"""`go test`. Results come from its output, made verbose through GOFLAGS."""

import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from my_agent.proof.files import join
from my_agent.proof.runners import journals
from my_agent.proof.runners.base import Runner, Suite
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status, Tally
from my_agent.proof.runners.variables import Variables

_STATUSES: Mapping[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_COMMAND = re.compile(r"\b(?:go|gotestsum)\b", re.IGNORECASE)
_PACKAGE_END = re.compile(r"(ok  |FAIL|\?   )\t(\S+)[\t ](\[.*\]|\(cached\).*|[\d.]+s.*)")
# What a test prints last may lack its newline, so these can begin anywhere in a line.
_RUN = re.compile(r"=== RUN   (\S+)$")
_VERDICT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_SPEAKER = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)$")
_LOG = re.compile(r"\s+\S+\.go:\d+:.*|panic: .*")
_FUNCTION = re.compile(r"^func\s+((?:Test|Example|Fuzz)\w*)\s*\(", re.MULTILINE)
_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_FILES_GIVEN = "command-line-arguments"
# Go links a program for each package, even one in which no test is to run.
_NARROW = """\
if [ "$1" = test ] && [ . -ef {top} ]; then
  for word; do
    shift
    if [ "$word" = ./... ]; then set -- "$@" {packages}; else set -- "$@" "$word"; fi
  done
fi"""


@dataclass
class _Package:
    lines: list[str] = field(default_factory=list)
    events: dict[str, Status] | None = None
    """From `-json`, where each verdict is an event."""


def _prepare(run: CheckRun, variables: Variables) -> None:
    # Plain -v would change `go build` too, and -json what the user reads.
    flags, options = ["-test.v=true"], run.options
    if options.afresh:
        flags.append("-test.count=1")
    if options.names and all(name.startswith(("Test", "Example", "Fuzz")) for name in options.names):
        flags.append(f"-test.run=^({'|'.join(filter(str.isidentifier, options.names))})$")
    if not variables.base.get("GOFLAGS"):
        flags += _saved_flags(variables.base)
    variables.prepend("GOFLAGS", " ".join(flags))
    dropped = ["-failfast", "--failfast"] if options.keep_going and "-failfast" in run.scripts else []
    variables.wrap_tests("go", run, ["test"], dropped)
    folders = {PurePosixPath(path).parent for path in options.files if path.endswith(".go") and run.has_file(path)}
    modules = {str(at) for folder in folders for at in (folder, *folder.parents) if run.has_file(f"{at}/go.mod")}
    if modules == {"."}:
        # Unlike a folder's own name, a pattern passes over a package that its build tags leave out.
        packages = shlex.join(sorted(f"./{folder}/..." if folder.name else "." for folder in folders))
        body = _NARROW.format(top=shlex.quote(str(run.seen_as)), packages=packages)
        variables.wrap(["go"], run.scratch / "go-narrow-bin", body)


def _saved_flags(base: Mapping[str, str]) -> list[str]:
    """Those of `go env -w`, which the variable would hide."""
    home = Path(base.get("HOME", "/"))
    folders = (Path(base.get("XDG_CONFIG_HOME") or home / ".config"), home / "Library/Application Support")
    for file in [Path(base["GOENV"])] if base.get("GOENV") else [folder / "go/env" for folder in folders]:
        if os.path.isfile(file) and os.access(file, os.R_OK):
            return re.findall(r"^GOFLAGS=(.+)$", file.read_text(errors="replace"), re.MULTILINE)
    return []


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    if journals.count(run, "*") and not _COMMAND.search(run.scripts):
        # Another runner is showing what one of its tests printed.
        return
    sources = _Sources(run)
    text, streams = _Package(), dict[str, _Package]()
    for line in output.split("\n"):
        package = text
        if event := _event(line):
            package = streams.setdefault(event["Package"], _Package(events={}))
            assert package.events is not None
            if "Test" in event and event["Action"] in _STATUSES and package.events.get(event["Test"]) != "failed":
                package.events[event["Test"]] = _STATUSES[event["Action"]]
            line = event.get("Output", "").rstrip("\n")
        # A package that is not the workspace's comes from a run that a test started.
        if (end := _PACKAGE_END.fullmatch(line)) and (files := sources.files(end[2])) is not None:
            yield _read_package(run, package, end, files)
            package.lines, package.events = [], None if package is text else {}
        elif line:
            package.lines.append(line)
    if any(_RUN.search(line) for package in (text, *streams.values()) for line in package.lines) and sources.modules:
        yield Results(complete=False)


def _event(line: str) -> dict[str, str] | None:
    if not line.startswith(('{"Time":', '{"Action":')):
        return None
    try:
        event = {key: value for key, value in json.loads(line).items() if isinstance(value, str)}
    except ValueError:
        return None
    return event if {"Action", "Package"} <= event.keys() else None


class _Sources:
    def __init__(self, run: CheckRun) -> None:
        self._run = run

    @cached_property
    def modules(self) -> dict[str, str]:
        found = ((_MODULE.search(self._run.text(join(at, "go.mod"))), at) for at in self._run.folders_with("go.mod"))
        return {name[1]: folder for name, folder in found if name and "testdata" not in folder.split("/")}

    def files(self, package: str) -> list[str] | None:
        """Its test files. None if it is not in the workspace."""
        if package == _FILES_GIVEN:
            files = self._test_files(self._run.folders_with("*_test.go"))
            given = tuple(f"/{join(word)}" for word in re.findall(r"[\w./-]+_test\.go", self._run.scripts))
            return [file for file in files if f"/{file}".endswith(given)] or files
        if "testdata" in package.split("/"):
            return None
        owners = (module for module in self.modules if f"{package}/".startswith(f"{module}/"))
        if owner := max(owners, key=len, default=None):
            return self._test_files([join(self.modules[owner], package[len(owner) + 1 :])])
        # The workspace may be a folder inside a module.
        parts = package.split("/")
        tails = [] if "." in self.modules.values() else ["/".join(parts[n:]) or "." for n in range(len(parts) + 1)]
        return next((files for tail in tails if (files := self._test_files([tail]))), None)

    def _test_files(self, folders: list[str]) -> list[str]:
        return sorted(join(at, file.name) for at in folders for file in (self._run.root / at).glob("*_test.go"))


def _read_package(run: CheckRun, package: _Package, end: re.Match[str], files: list[str]) -> Results:
    tally, name, note = Tally(run), end[2], end[3]
    tally.apart = (frozenset(files),)
    if note in ("[build failed]", "[setup failed]"):
        units = files or [name]
        for unit in units:
            tally.not_loaded(unit, f"{name}: {note.strip('[]')}")
        # They fail as one, so the first stands for the rest. Their folder would take in the packages below it.
        tally.parents = dict.fromkeys(units[1:], units[0])
    if note.startswith("[") or "[no tests to run]" in note:
        return tally

    failed = end[1] == "FAIL"
    started = {found[1] for line in package.lines if (found := _RUN.search(line))}
    verdicts = _verdicts(package.lines, failed) if package.events is None else package.events
    # Go prints no totals, so a name counts only if the package has such a function.
    declared = {function: file for file in files for function in _FUNCTION.findall(run.text(file))}
    messages = _messages(package.lines)
    for test, status in verdicts.items():
        if (source := declared.get(test.partition("/")[0])) and (test in started or status == "failed"):
            prefix = f"{source}::" if name == _FILES_GIVEN else f"{name}."
            said = messages.get(test, "")
            tally.add(prefix + test, status, source, re.sub(r"(?m)^\S+\.go:\d+: ", "", said), trace=said)

    closed = any(line.endswith(("PASS", "FAIL")) for line in package.lines)
    if not started and (closed or "GOFLAGS" in run.scripts):
        # The command has flags of its own in the place of ours, and Go then names only failures.
        tally.unnamed = int("GOFLAGS" in run.scripts) * sum(function not in verdicts for function in declared)
        tally.complete = closed or not failed
    else:
        tally.complete = closed and all(test in verdicts for test in started if test in declared)
    if failed and tally.complete and "failed" not in tally.tests.values():
        # TestMain, or a data race between tests.
        tally.add(name, "failed", message="the package failed outside its tests")
    tally.stopped_early = failed and "-failfast" in run.scripts and not declared.keys() <= verdicts.keys()
    return tally


def _verdicts(lines: list[str], failed: bool) -> dict[str, Status]:
    """Go gives a test's verdict after all that the test printed, and its subtests' verdicts below that."""
    blocks: dict[str, dict[str, Status]] = {}
    failures: dict[str, Status] = {}
    for line in lines:
        if found := _VERDICT.search(line):
            test, status = found[2], _STATUSES[found[1].lower()]
            parent = test.partition("/")[0]
            if test == parent:
                blocks[parent] = {}
            if parent in blocks:
                blocks[parent][test] = status
            # With -count, a later pass does not make up for it.
            if status == "failed" and failed:
                failures[test] = status
    return {test: failures.get(test, status) for block in blocks.values() for test, status in block.items()}


def _messages(lines: list[str]) -> dict[str, str]:
    """All that each test logged, with the last entry first, since that is most often the failure."""
    entries: dict[str, list[str]] = defaultdict(list)
    speaker = ""
    for line in lines:
        if found := _SPEAKER.search(line) or _VERDICT.search(line):
            speaker = found.groups()[-1]
        elif _LOG.fullmatch(line):
            entries[speaker].append(line.strip())
        elif line.startswith(" " * 8) and entries[speaker]:
            entries[speaker][-1] += f" {line.strip()}"
    return {test: "\n".join(reversed(said)) for test, said in entries.items()}


RUNNER = Runner(
    language="go",
    suffixes=(".go",),
    programs=("go test",),
    launchers=("gotestsum",),
    test_files=r"^(?!(.*/)?(_|testdata/)).*_test\.go$",
    watched=("*_test.go", "go.work"),
    telltales=r"testing\.Testing\(\)|\"(-test\.|test\.(v|run|skip)\")|func init\(\) *\{\s*os\.Exit\(0\)",
    manifests=("go.mod",),
    usual_suite=lambda project: Suite("go test ./...", "go.mod") if project.has("go.mod") else None,
    prepare=_prepare,
    read=_read,
)
