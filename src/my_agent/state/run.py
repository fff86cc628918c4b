"""The state of a run. Only the reducer changes it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from my_agent.i18n import msg
from my_agent.models.events import Analyzed, CheckFinished, Event, RunStarted
from my_agent.models.evidence import (
    PAGE_CHECK,
    Assurance,
    Comparison,
    Finding,
    Proof,
    ProofLevel,
    Reach,
    Review,
    Segment,
)
from my_agent.models.messages import Part, Role, ToolCall, Usage
from my_agent.models.plans import Plan, Step, StepStatus
from my_agent.models.states import Reason, State
from my_agent.models.tools import Todo
from my_agent.state.threads import MAIN, Scope, Thread

GO_ON = re.compile(r"\W*(go on|continue|继续)\W*", re.IGNORECASE)


@dataclass
class StepState:
    step: Step
    status: StepStatus = "pending"
    attempts: int = 0
    result: str = ""
    out_of_turns: bool = False
    feedback: str = ""
    """Why the last attempt was not enough."""
    failures: int = 0
    """How many tests of its checks failed then."""


class UserMessage(NamedTuple):
    """A message from the user after the request."""

    text: str
    attachments: tuple[Part, ...] = ()
    question: str | None = None

    def __str__(self) -> str:
        return f"Question: {self.question}\nThe user's answer: {self.text}" if self.question else self.text


@dataclass
class Spent:
    """What has been used of the current budget."""

    calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    local_replans: int = 0
    full_replans: int = 0
    revisions: int = 0
    check_retries: int = 0
    gains: int = 0
    """The retries that were earned by fewer failures than the time before."""
    failures: int = 0
    """How many there were when checks last went back."""
    sent_back: dict[str, int] = field(default_factory=dict)
    """The failed checks that the executor has been shown, each with `RunState.edits` at the time."""
    asked_for_proof: bool = False
    told_of_gaps: bool = False
    since_seconds: float = 0.0


class CheckState(NamedTuple):
    result: CheckFinished
    mutations: int
    """The run's count of mutations when it ended."""
    comparison: Comparison | None = None

    @property
    def fails(self) -> bool:
        """Whether the check fails, which it can do with exit code 0 if one of its tests broke."""
        return not self.result.passed or bool(self.comparison and self.comparison.broken)

    @property
    def failures(self) -> int:
        """How many of its tests make it fail. One that names none counts as one."""
        found = self.comparison or Comparison()
        old = () if self.result.suite else found.still_failing
        return max(1, len({*found.broken, *found.failing, *found.undecided, *old})) if self.fails else 0

    @property
    def is_undecided(self) -> bool:
        """A suite fails, and it cannot be told whether the change is to blame."""
        found = self.comparison
        return bool(self.fails and found and found.doubts and not (found.broken or found.failing))

    @property
    def refutes(self) -> bool:
        """A model's check that fails with no broken test may be wrong itself, so that is for the judge."""
        is_users = self.result.source == "user" and self.fails and not self.is_undecided
        return is_users or bool(self.comparison and self.comparison.broken)


class RunKind(NamedTuple):
    """How a run that works on a request differs from `verify`, which looks at someone else's change."""

    may_revise: bool
    """It has an executor, so it changes files, hears the user, and can be resumed and undone."""
    runs_in_copy: bool
    """Its checks never run in the workspace, so whatever changes there is someone else's doing."""
    always_compares: bool
    """Even a check that names no tests, and so may have side effects, runs on the old code."""


REQUEST = RunKind(may_revise=True, runs_in_copy=False, always_compares=False)
VERIFICATION = RunKind(may_revise=False, runs_in_copy=True, always_compares=True)


@dataclass
class RunState:
    run_id: str = ""
    seq: int = -1
    started: RunStarted = field(default_factory=lambda: RunStarted(request=""))
    """As amended by each resume."""
    state: State = State.IDLE
    reason: str | None = None
    message: str | None = None
    resume_to: State | None = None
    finished: bool = False
    assurance: Assurance = "unverified"

    analysis: Analyzed | None = None
    plan: Plan | None = None
    plan_choice: str | None = None
    allowed_checks: tuple[str, ...] | None = None
    """Not None once the user has allowed the plan's edits, and these checks."""
    steps: dict[str, StepState] = field(default_factory=dict)
    replan_cause: str | None = None
    planned_for: int = 0
    """How many of the user's later messages the plan was made with, or was found to hold under."""
    withdrawn: list[Step] = field(default_factory=list)
    """Steps that a revision for the user took out or changed."""
    abandoned: bool = False
    """The user withdrew the rest of the plan, so the executor goes on without one."""
    planner_reads: Thread = field(default_factory=Thread)

    threads: dict[Scope, Thread] = field(default_factory=dict)
    call_ids: set[str] = field(default_factory=set)
    user_messages: list[UserMessage] = field(default_factory=list)
    heard_at: set[int] = field(default_factory=set)
    """The events that passed them on to an executor."""
    monitored: int = 0
    question: str | None = None
    answer: str | None = None
    todos: tuple[Todo, ...] | None = None
    facts: list[str] = field(default_factory=list)

    usage: Usage = field(default_factory=Usage)
    model_calls: int = 0
    spent: Spent = field(default_factory=Spent)
    windows: dict[str, int] = field(default_factory=dict)
    withheld: set[str] = field(default_factory=set)

    mutations: int = 0
    last_mutation: ToolCall | None = None
    snapshot: str | None = None
    segments: list[Segment] = field(default_factory=list)
    """Changes made inside the run's own calls: what it is credited with."""
    undoable: list[Segment] = field(default_factory=list)
    """The same between full snapshots, which hold ignored files too: what undo puts back."""
    full_snapshot: str | None = None
    full_of: dict[str, str] = field(default_factory=dict)
    """For each snapshot, its latest full snapshot, where that differs."""
    beyond_undo: tuple[str, ...] = ()
    all_changes: list[Segment] = field(default_factory=list)
    """Every change while it was running, a background process's too: what findings are drawn from."""
    files_changed: tuple[str, ...] = ()
    checks: dict[str, CheckState] = field(default_factory=dict)
    reach: Reach | None = None
    """None until it is measured, and in the logs of releases that did not measure it."""
    found_suites: tuple[str, ...] = ()
    mid_check: bool = False
    skipped_checks: dict[str, str] = field(default_factory=dict)
    offered_checks: list[str] = field(default_factory=list)
    """By the executor, with `bash(check=true)`."""
    dropped_checks: list[str] = field(default_factory=list)
    replaced_checks: dict[str, str] = field(default_factory=dict)
    denied: dict[str, str | None] = field(default_factory=dict)
    """Calls that nobody could approve, each with the step that made it."""
    findings: tuple[Finding, ...] = ()
    findings_numbered: int = 0
    review: Review | None = None
    review_stands: bool = False
    """Nothing has been said or revised since the verdict."""

    earlier_seconds: float = 0.0
    started_at: str = ""
    active_since: str = ""
    time: str = ""

    def thread(self, scope: Scope = MAIN) -> Thread:
        if (thread := self.threads.get(scope)) is None:
            thread = self.threads[scope] = Thread()
        return thread

    def thread_of(self, event: Event, role: Role = "executor") -> Thread:
        return self.thread(Scope("subagent" if event.parent_call else role, event.step, event.parent_call))

    def hear(self, said: UserMessage) -> None:
        self.user_messages.append(said)
        self.last_mutation, self.review_stands = None, False

    def inherit(self, thread: Thread) -> None:
        """Let a history that is about to begin follow on from the plan's work so far."""
        steps = [each for scope, each in self.threads.items() if scope.role == "executor" and scope.step]
        earlier = (entry for each in (self.planner_reads, *steps) for entry in each.entries)
        thread.inherited = tuple(entry._replace(pinned=entry.seq in self.heard_at) for entry in earlier)
        thread.heard = next((each.heard for each in reversed(steps) if each.entries), thread.heard)
        thread.compaction = next((each.compaction for each in reversed(steps) if each.compaction), thread.compaction)

    @property
    def kind(self) -> RunKind:
        return VERIFICATION if self.started.base else REQUEST

    @property
    def seconds(self) -> float:
        """Time spent running; pauses between resumes do not count."""
        try:
            active = datetime.fromisoformat(self.time) - datetime.fromisoformat(self.active_since)
        except (ValueError, TypeError):
            return self.earlier_seconds
        return self.earlier_seconds + active.total_seconds()

    @property
    def is_steered(self) -> bool:
        """Whether the user has said something that may call for another plan."""
        return any(not GO_ON.fullmatch(said.text) for said in self.user_messages[self.planned_for :])

    @property
    def mid_mutation(self) -> bool:
        return any(call.mutating for thread in self.threads.values() for call in thread.started.values())

    @property
    def edits(self) -> int:
        """How often the workspace has changed, other than by a check."""
        return sum(not segment.by_check for segment in self.all_changes)

    @property
    def own_changes(self) -> list[Segment]:
        """What its calls changed or, for `verify`, the change that it checked."""
        return self.segments if self.kind.may_revise else self.all_changes

    @property
    def only_talks(self) -> bool:
        return not self.edits and self.analysis is not None and self.analysis.route == "direct_response"

    @property
    def earlier_changes(self) -> list[Segment]:
        """The session's unverified changes before this run, up to where `all_changes` begins."""
        work = self.started.unverified
        return work.until(self.all_changes[0].before if self.all_changes else self.snapshot) if work else []

    @property
    def user_checks(self) -> list[str]:
        """The user's checks and suites. To run `verify` is to ask for those that it finds."""
        found = () if self.kind.may_revise else self.found_suites
        return list(dict.fromkeys((*self.started.checks, *self.started.suites, *found)))

    @property
    def suites(self) -> list[str]:
        """The checks whose tests may fail as they did before."""
        return [suite for suite in (*self.started.suites, *self.found_suites) if suite not in self.started.checks]

    @property
    def wanted_checks(self) -> list[str]:
        """All that must run before the end, narrow ones first."""
        return list(dict.fromkeys((*self.model_checks, *self.found_suites, *self.user_checks)))

    @property
    def unaccepted(self) -> list[Finding]:
        accepted = self.review.accepted_findings if self.review and self.review_stands else ()
        return [finding for finding in self.findings if not (finding.accepted_by_user or finding.id in accepted)]

    @property
    def model_checks(self) -> list[str]:
        """The checks that models proposed and still stand by, narrow ones first."""
        proposed = [check for progress in self.steps.values() for check in progress.step.checks]
        proposed += self.offered_checks
        proposed += self.analysis.checks if self.analysis else ()
        return [check for check in self.as_corrected(proposed) if check not in self.user_checks]

    def as_corrected(self, checks: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(self.replaced_checks.get(check, check) for check in checks if check.strip()))

    def failures_of(self, checks: Iterable[str]) -> int:
        return sum(self.checks[check].failures for check in checks if check in self.checks)

    @property
    def fewer_fail(self) -> bool:
        """Whether fewer tests fail than when checks last went back."""
        return 0 < self.failures_of(self.wanted_checks) < self.spent.failures

    @property
    def checks_are_fresh(self) -> bool:
        """Whether any check saw the files as they are now. One that changes files makes those before it stale."""
        return any(check.mutations == self.mutations for check in self.standing_checks)

    @property
    def proof(self) -> Proof:
        """The outcome, which the screen, the result object and the exit code all follow."""
        checks = self.standing_checks
        compared = [check.comparison for check in checks if check.comparison]

        def every(name: str) -> tuple[Any, ...]:
            return tuple(dict.fromkeys(item for comparison in compared for item in getattr(comparison, name)))

        not_run = [
            msg("The project's tests (`{command}`) did not run. {why}", command=suite, why=self.skipped_checks[suite])
            for suite in self.found_suites
            if suite in self.skipped_checks
        ]
        ran = max((comparison.ran_in_all for comparison in compared), default=0)
        reach = self.reach or Reach()
        facts = Proof(
            fixed=every("fixed"),
            only_unloaded=every("only_unloaded"),
            broken=every("broken"),
            still_failing=every("still_failing"),
            flaky=every("flaky"),
            passing=max((max(comparison.passing, comparison.passing_in_all) for comparison in compared), default=0),
            ran=ran,
            not_known=(*not_run, *self.page_troubles, *every("not_known"), *reach.not_known),
            failing=every("failing"),
            undecided=every("undecided"),
            # A package with no tests is no doubt beside one that has some.
            doubts=tuple(doubt for doubt in every("doubts") if doubt.kind != "no_tests" or not ran),
            messages={test: why for comparison in compared for test, why in comparison.messages.items()},
            gaps=reach.gaps,
            functions=reach.functions,
            unmeasured=reach.unmeasured,
            faults_left=reach.faults_left,
            lines_measured=reach.count("held", "run", "not_run"),
            lines_run=reach.count("held", "run"),
        )
        level = self._level(facts, checks)
        return facts.model_copy(update={"level": level, "why": reach.why if level == "unproven" else None})

    @property
    def page_troubles(self) -> list[str]:
        """A sentence for each `page:` check that failed or did not run. No judge can make up for that."""
        return [
            msg("`{command}` did not pass, so no other test proves the work.", command=command)
            for command in filter(PAGE_CHECK.fullmatch, self.wanted_checks)
            if command in self.skipped_checks or (command in self.checks and self.checks[command].result.exit_code != 0)
        ]

    @property
    def is_shown_to_work(self) -> bool:
        """Whether a fixed test executes the change, and each page that was checked works."""
        is_fixed = any(check.comparison and check.comparison.fixed for check in self.standing_checks)
        return is_fixed and not self.page_troubles and (self.reach is None or self.reach.proves)

    def _level(self, facts: Proof, checks: list[CheckState]) -> ProofLevel:
        if not any(check.comparison for check in checks):
            return "none"
        verdict = self.review.verdict if self.review and self.review_stands else None
        is_refused = verdict == "REVISE" or (verdict == "PASS" and self.state is State.FAILED)
        if any(check.refutes for check in checks) or (self.unaccepted and is_refused):
            return "refuted"
        if facts.doubts or self.unaccepted or self.reason == Reason.FILES_CHANGING:
            return "inconclusive"
        is_whole = all(check.comparison for check in checks) and self.checks_are_fresh
        return "proven" if self.is_shown_to_work and is_whole else "unproven"

    @property
    def standing_checks(self) -> list[CheckState]:
        """The latest result of each check that has not been dropped, in the order they ran."""
        wanted = self.wanted_checks
        return [check for command, check in self.checks.items() if command in wanted]

    def steps_with(self, *statuses: StepStatus) -> list[StepState]:
        return [progress for progress in self.steps.values() if progress.status in statuses]
