"""Check results, findings, reviews and file changes."""

import re
from operator import not_
from typing import Literal

from pydantic import Field

from my_agent.models.base import Frozen, Words

PAGE_CHECK = re.compile(r"\s*page(?:\[(?P<keys>.*?)\])?:\s*(?P<target>.*?)\s*", re.DOTALL)
Assurance = Literal["checked", "reviewed", "unverified"]
Verdict = Literal["PASS", "REVISE", "NEEDS_INPUT"]
ProofLevel = Literal["proven", "unproven", "inconclusive", "refuted", "none"]
Purpose = Literal["compare", "confirm", "go_on", "variables", "built", "home", "trace", "fault"]
"""
confirm    a repetition, to see whether a difference holds
go_on      with the runners' failures forgiven, to reach the steps after them
variables  with made-up values for the variables that were withheld
built      without the ignored files that may have been built from the new code
home       with a home folder that it may write to, and that is thrown away
trace      with a probe before each changed statement, to see which the tests run
fault      with a fault planted, to see whether a test notices
"""
Why = Literal["no_code_changed", "tests_pass_both_ways", "tests_miss_the_change", "dependencies_changed"]
GapKind = Literal["suspect", "not_run", "not_loaded", "not_noticed", "only_old_tests"]
"""
suspect         it looks fitted to a test, hides errors, or checks less than it did
not_run         no test runs it
not_loaded      no test loads its file
not_noticed     the tests still pass with a fault planted in it
only_old_tests  beside a fix, only tests that the change left alone run it
"""
Hold = Literal["held", "run", "not_run"]
"""
held     a test that fails without the change runs the line, and no fault planted in it went unnoticed
run      tests run it, and that is all
not_run  no test runs it
"""
ExtraRun = Literal["before", "old_tests", "new_tests", "again", "empty"]
"""
before     A: the old tests on the old code
old_tests  B: the old tests on the new code
new_tests  C: the new tests on the old code
again      D a second time
empty      in an empty folder, to see whether it can fail
"""


class Finding(Frozen):
    """A fact that needs explaining."""

    id: str = ""
    kind: str
    path: str | None = None
    detail: Words
    old_lines: tuple[str, ...] = Field(default=(), exclude_if=not_)
    new_lines: tuple[str, ...] = Field(default=(), exclude_if=not_)
    key: str = Field(default="", exclude_if=not_)
    """For `verify --accept`. Unlike `id`, it is the same in every run on the same edits."""
    accepted_by_user: bool = Field(default=False, exclude_if=not_)


class Doubt(Frozen):
    """A reason why it cannot be told whether something broke."""

    kind: str
    cause: Words
    next_step: Words


class Comparison(Frozen):
    """One check with and without the change. With no results by test, it is one test, named by its command."""

    by_test: bool = False
    passed_before: bool | None = None
    passing: int = 0
    passing_before: int | None = None
    passing_in_all: int = 0
    """With the checks compared before this one, each test counted once."""
    ran_in_all: int = 0
    """Likewise, the named tests that passed or failed."""
    fixed: tuple[str, ...] = ()
    only_unloaded: tuple[str, ...] = ()
    """Those of `fixed` that on the old code only failed to load or build."""
    broken: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()
    """New tests that fail. Outside a suite, also those that `undecided` would hold."""
    undecided: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """A suite's failures that can be neither blamed on the change nor excused. `doubts` says why."""
    doubts: tuple[Doubt, ...] = Field(default=(), exclude_if=not_)
    messages: dict[str, Words] = Field(default_factory=dict)
    """Why the first few of `broken`, `failing` and `undecided` fail."""
    flaky: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    """Deleted tests that would still pass, where new ones appear."""
    vouches: bool = True
    """False for a model's check that ran no test, or was not shown able to fail."""
    findings: tuple[Finding, ...] = ()
    files_exercised: tuple[str, ...] = Field(default=(), alias="covered")
    """The edited test files on which these runs can speak."""
    not_known: tuple[Words, ...] = ()
    """Sentences that say what was not run or could not be read, and why."""


class Gap(Frozen):
    """Changed code that the tests do not hold."""

    path: str
    line: int
    kind: GapKind
    detail: Words


class Reach(Frozen):
    """How far the tests of all checks together reach into the change."""

    proves: bool = False
    """Whether a fixed test executes the change, or may, for all that could be measured."""
    why: Why | None = None
    """If not, which kind of change it is."""
    functions: tuple[str, ...] = ()
    """The changed functions that a fixed test enters."""
    gaps: tuple[Gap, ...] = ()
    """The most telling first."""
    lines: dict[str, dict[Hold, tuple[int, ...]]] = Field(default_factory=dict)
    """By path, the changed lines of code that were measured. They count from 1, in the new file."""
    checksums: dict[str, int] = Field(default_factory=dict)
    """By path, of the text of those lines in order, so that no other version of the file is marked."""
    unmeasured: tuple[str, ...] = ()
    """Files with changed code of which it is not known whether a test runs it."""
    faults_left: int = 0
    """Changed statements that tests run, and in which there was no time to plant a fault."""
    findings: tuple[Finding, ...] = ()
    not_known: tuple[Words, ...] = ()

    @property
    def untested(self) -> list[str]:
        """The files with changed code that no test was seen to run."""
        missed = (gap.path for gap in self.gaps if gap.kind in ("not_run", "not_loaded"))
        return list(dict.fromkeys((*missed, *self.unmeasured)))

    def count(self, *holds: Hold) -> int:
        return sum(len(lines.get(hold, ())) for lines in self.lines.values() for hold in holds)


class Proof(Frozen):
    """The comparisons of all checks together."""

    level: ProofLevel = "none"
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    passing: int = 0
    not_known: tuple[Words, ...] = ()
    failing: tuple[str, ...] = Field(default=(), exclude_if=not_)
    messages: dict[str, Words] = Field(default_factory=dict, exclude_if=not_)
    only_unloaded: tuple[str, ...] = Field(default=(), exclude_if=not_)
    undecided: tuple[str, ...] = Field(default=(), exclude_if=not_)
    doubts: tuple[Doubt, ...] = Field(default=(), exclude_if=not_)
    """These five are as in `Comparison`."""
    ran: int = Field(default=0, exclude_if=not_)
    """How many named tests passed or failed."""
    why: Why | None = None
    gaps: tuple[Gap, ...] = ()
    functions: tuple[str, ...] = Field(default=(), exclude_if=not_)
    unmeasured: tuple[str, ...] = Field(default=(), exclude_if=not_)
    faults_left: int = Field(default=0, exclude_if=not_)
    """These five are as in `Reach`."""
    lines_measured: int = Field(default=0, exclude_if=not_)
    lines_run: int = Field(default=0, exclude_if=not_)
    """Of the changed lines of code."""


class CheckResult(Frozen):
    command: str
    source: Literal["user", "model"]
    rewritten: str | None = None
    """What ran in its place, if a hook changed it."""
    suite: bool = False
    """It passes if its tests fail only as they did before."""
    passed: bool
    exit_code: int | None = None
    """None when it timed out or could not start."""
    output: Words = ""
    seconds: float = 0.0
    flaky: bool = False
    """It failed and then passed, with no change in between."""
    output_before: Words = ""
    comparison: Comparison | None = None
    """For a failure, against the old code. `check_compared` has the whole comparison."""

    @property
    def passed_before(self) -> bool | None:
        return self.comparison.passed_before if self.comparison else None


class Requirement(Frozen):
    """One thing that the request asks for, as the judge reads it."""

    text: str
    met: bool
    evidence: str = ""


class Review(Frozen):
    verdict: Verdict
    summary: Words = ""
    issues: tuple[Words, ...] = ()
    question: Words | None = None
    accepted_findings: tuple[str, ...] = ()
    requirements: tuple[Requirement, ...] = ()


class Base(Frozen):
    """The old code of a change that someone else made."""

    ref: str
    commit: str
    apart: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """Changed paths that cannot be taken back in a copy, such as submodules."""


class Segment(Frozen):
    """Two snapshots between which the workspace changed."""

    before: str
    after: str
    by_check: bool = False
    paused: bool = False
    """The run stood still, so this counts only for files that it had changed before."""
    later: tuple[str, ...] = ()
    """Files that were changed after a kill had ended the call, and so hold someone else's work."""
    between_runs: bool = Field(default=False, exclude_if=not_)
    """It is the user's work, which belongs to the old side too."""


class Unverified(Frozen):
    """The changes of a session's latest runs, none of which completed."""

    segments: tuple[Segment, ...] = ()
    started_at: str
    installed: dict[str, str]
    """These two are the first such run's."""

    def until(self, snapshot: str | None) -> list[Segment]:
        """With what the user did afterwards."""
        if not (self.segments and snapshot):
            return list(self.segments)
        return [*self.segments, Segment(before=self.segments[-1].after, after=snapshot, between_runs=True)]


class FileChange(Frozen):
    path: str
    """Relative to the workspace, with forward slashes."""
    status: Literal["added", "modified", "deleted"]
    old: str | None = None
    """A reference that the snapshot store can read; None when the file did not exist."""
    new: str | None = None


class FileDiff(Frozen):
    path: str
    status: Literal["added", "modified", "deleted"]
    text: str
    """In git's format."""
