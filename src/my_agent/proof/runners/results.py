"""The results of one run of a check, and the tally in which a reader gathers them."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from my_agent.proof.runners.check_run import CheckRun
from my_agent.workspace.text import without_escapes

Status = Literal["passed", "failed", "skipped"]

_PRECEDENCE: Sequence[Status] = ("skipped", "passed", "failed")
_MESSAGE_LENGTH = 300
_CAUSE_LENGTH = 4000


@dataclass
class Results:
    tests: dict[str, Status] = field(default_factory=dict)
    """By id, which is the same in every run and every copy of the workspace. An expected failure is skipped."""
    files: dict[str, str] = field(default_factory=dict)
    """Each test's file, relative to the workspace, where known."""
    messages: dict[str, str] = field(default_factory=dict)
    """Why a test failed, or an entry of `unloaded` did not load, where known."""
    unloaded: frozenset[str] = frozenset()
    """Files, folders or packages that failed to import, collect or build. Their tests are not in `tests`."""
    complete: bool = True
    """Every runner that started reached its own end, and its totals agree with what was read."""
    stopped_early: bool = False
    """A runner chose not to go on after a failure, so tests may be missing."""
    unnamed: int = 0
    """Tests that a runner counted as passed or skipped, but did not name. A missing test may be one of them."""

    causes: dict[str, str] = field(default_factory=dict)
    """For telling one failure from another: the whole message, and the lines of the test at which it failed."""
    parents: dict[str, str] = field(default_factory=dict)
    """For each subtest, the test that it is part of. That one fails if any of its subtests does."""
    apart: tuple[frozenset[str], ...] = ()
    """Groups of test files that shared no process with any other file."""
    can_list: bool = False
    """Its runners can name tests without running them, and no test chose to skip, perhaps for what others did."""
    in_order: bool = False
    """`tests` has the order in which they ran."""
    listed: dict[str, str] = field(default_factory=dict)
    """The tests that were only named, each with its file."""

    @property
    def has_files(self) -> bool:
        return self.files.keys() >= self.tests.keys()

    def is_unloaded(self, test_id: str, file: str | None) -> bool:
        """Whether a test known from another run belongs to something that failed to load here."""
        if test_id in self.tests:
            return False
        if file is not None:
            return any(unit in (file, ".") or file.startswith(f"{unit}/") for unit in self.unloaded)
        return any(unit == "." or test_id.startswith((f"{unit}.", f"{unit}::", f"{unit} > ")) for unit in self.unloaded)


def worse(one: Status, other: Status) -> Status:
    """The status of a test that ran twice."""
    return max(one, other, key=_PRECEDENCE.index)


def merge(parts: Sequence[Results]) -> Results:
    tests: dict[str, Status] = {}
    for part in parts:
        for test_id, status in part.tests.items():
            tests[test_id] = worse(status, tests.get(test_id, status))
    return Results(
        tests,
        {test_id: file for part in parts for test_id, file in part.files.items()},
        {test_id: message for part in parts for test_id, message in part.messages.items()},
        frozenset(unit for part in parts for unit in part.unloaded),
        all(part.complete for part in parts),
        any(part.stopped_early for part in parts),
        sum(part.unnamed for part in parts),
        {test_id: cause for part in parts for test_id, cause in part.causes.items()},
        {test_id: parent for part in parts for test_id, parent in part.parents.items()},
        tuple(group for part in parts for group in part.apart),
        all(part.can_list for part in parts),
        [part.in_order for part in parts if part.tests] == [True],
        {test_id: file for part in parts for test_id, file in part.listed.items()},
    )


def plain(text: str) -> str:
    """Without colours, links and carriage returns."""
    return without_escapes(text).replace("\x0f", "").replace("\r\n", "\n").replace("\r", "\n")


class Tally(Results):
    """For one run of one runner, in which a name that comes again is another test."""

    def __init__(self, run: CheckRun) -> None:
        super().__init__()
        self._run = run
        self._uses: Counter[str] = Counter()

    def add(
        self, name: str, status: Status, file: str | None = None, message: str = "", trace: str = "", parent: str = ""
    ) -> None:
        """`trace` is any text that names the lines at which it failed. `parent` is the id of a subtest's test."""
        test_id = name = self._clean(name)
        while test_id in self.tests:
            self._uses[name] += 1
            test_id = f"{name} #{self._uses[name] + 1}"
        self.tests[test_id] = status
        if file:
            self.files[test_id] = file
        if parent:
            self.parents[test_id] = self._clean(parent)
        if status == "failed":
            self._explain(test_id, message, self._lines_named(file, trace) if file else [])

    def isolate_each_file(self) -> None:
        self.apart = tuple(frozenset([file]) for file in sorted({*self.files.values(), *self.unloaded}))

    def count(self, status: Status) -> int:
        return list(self.tests.values()).count(status)

    def not_loaded(self, unit: str, message: str = "") -> None:
        self.unloaded |= {unit}
        self._explain(unit, message, [])

    def _clean(self, text: str) -> str:
        # A lone surrogate, which a JavaScript title may hold, could not be written to a log.
        return self._run.portable(text).encode(errors="backslashreplace").decode()

    def _explain(self, key: str, message: str, lines: list[str]) -> None:
        if message := " ".join(self._clean(plain(message[:_CAUSE_LENGTH])).split()):
            self.messages[key] = message[:_MESSAGE_LENGTH]
        self.causes[key] = "\n".join([message, *lines])

    def _lines_named(self, file: str, trace: str) -> list[str]:
        """Their text, which unlike their numbers is the same when lines are added above."""
        numbers = re.findall(
            rf'(?<!\w){re.escape(posixpath.basename(file))}(?:"?,? line |:(?:line )?)(\d{{1,9}})', plain(trace)
        )
        lines = self._run.text(file).split("\n") if numbers else []
        return [lines[n - 1].strip() for n in dict.fromkeys(map(int, numbers)) if 0 < n <= len(lines)]
