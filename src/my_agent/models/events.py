"""Everything that happens in a run. Each payload class is one `type` of the run log."""

from dataclasses import dataclass
from operator import not_
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from my_agent.models.base import Frozen, Words
from my_agent.models.config import Mode, PlanMode
from my_agent.models.evidence import (
    Assurance,
    Base,
    CheckResult,
    Comparison,
    ExtraRun,
    Finding,
    Proof,
    Purpose,
    Reach,
    Review,
    Unverified,
)
from my_agent.models.messages import Message, Part, Role, Usage
from my_agent.models.plans import Plan, PlanDiff, ReplanMode
from my_agent.models.states import State
from my_agent.models.tools import Approval, PlanDecision, ToolResult, Traits

LOG_VERSION = 1
Route = Literal["direct_response", "direct_execution", "requires_plan"]
PAYLOADS: dict[str, type["Payload"]] = {}


class Payload(Frozen):
    type: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "type" in vars(cls):
            PAYLOADS[cls.type] = cls


class Unknown(Payload):
    """The data of an event that this release does not know, kept whole."""

    model_config = ConfigDict(extra="allow")


class Position(Frozen):
    """A point in the session tree: a run, up to and including one event."""

    run: str
    seq: int


class RunStarted(Payload):
    type = "run_started"
    request: Words
    attachments: tuple[Part, ...] = ()
    preamble: tuple[str, ...] = ()
    """What happened in the session since the parent, such as the output of `!cmd`; the model reads it first."""
    session_id: str = ""
    user: str = ""
    parent: Position | None = None
    workspace: str = ""
    checks: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    require_checks: bool = False
    require_proof: bool = False
    require_tested: bool = False
    mode: Mode = "autonomous"
    plan: PlanMode = "auto"
    max_cost: float | None = None
    timeout: float | None = None
    model: str = ""
    version: str = ""
    installed: dict[str, str] = Field(default_factory=dict)
    """A digest for each folder of installed packages, to tell later whether the run changed them."""
    environment: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
    """For the executor: those facts about its surroundings that the conversation does not hold yet."""
    base: Base | None = Field(default=None, exclude_if=not_)
    """Set if the run only verifies the change since this commit, and makes none."""
    unverified: Unverified | None = Field(default=None, exclude_if=not_)


class RunResumed(Payload):
    """The run goes on after a stop. These checks and protected files are added to its own."""

    type = "run_resumed"
    new_budget: bool = False
    checks: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    require_checks: bool = False
    require_proof: bool = False
    require_tested: bool = False
    mode: Mode | None = None
    max_cost: float | None = None
    timeout: float | None = None
    model: str = ""
    snapshot: str | None = None
    later: tuple[str, ...] = ()
    """See `Segment.later`."""


class ModeChanged(Payload):
    type = "mode_changed"
    mode: Mode


class StateChanged(Payload):
    type = "state_changed"
    source: State = Field(alias="from")
    to: State
    reason: str | None = None
    """For FAILED, NEEDS_INPUT and CANCELLED: a code from `models.states.Reason`."""
    message: Words | None = None
    resume_to: State | None = None


class RunFinished(Payload):
    type = "run_finished"
    state: State
    reason: str | None = None
    assurance: Assurance = "unverified"
    proof: Proof = Field(default_factory=Proof)


class ModelCalled(Payload):
    """One attempt, logged before it is sent so that a kill cannot win the budget back."""

    type = "model_called"
    role: Role
    model: str = ""


class ModelReplied(Payload):
    type = "model_replied"
    role: Role
    message: Message | None = None
    """None for a reply that was paid for and not used."""
    usage: Usage = Field(default_factory=Usage)
    cut_off: bool = False
    window: int | None = None
    traits: dict[str, Traits] = Field(default_factory=dict)
    """Of the tools that the message calls, by name."""


class ModelRetrying(Payload):
    type = "model_retrying"
    role: Role
    attempt: int
    delay: float
    fault: str
    error: Words


class WindowLearned(Payload):
    type = "window_learned"
    model: str
    tokens: int


class ContentWithheld(Payload):
    """Parts of messages that a provider refused, and is no longer sent. `agent.withholding` makes the keys."""

    type = "content_withheld"
    keys: tuple[str, ...]


class Analyzed(Payload):
    type = "analyzed"
    route: Route
    goes_on: bool | None = None
    """After a cancel: the message is about the work that was stopped."""
    reason: Words = ""
    checks: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    """Standing instructions, quoted from the request."""


class PlanCreated(Payload):
    type = "plan_created"
    plan: Plan


class PlanDecided(Payload):
    type = "plan_decided"
    decision: PlanDecision


class PlanRevised(Payload):
    type = "plan_revised"
    plan: Plan
    mode: ReplanMode
    reason: Words = ""
    diff: PlanDiff = Field(default_factory=PlanDiff)
    restarted: tuple[str, ...] = ()
    """Steps that start afresh."""
    for_user: bool = False
    """A message of the user's called for it, so the checks that it drops are no findings."""
    abandoned: bool = False
    """The user withdrew all the unfinished steps."""


class StepStarted(Payload):
    type = "step_started"
    attempt: int = 1
    brief: str


class StepFinished(Payload):
    """The executor stopped. Its last reply is the step's result."""

    type = "step_finished"
    out_of_turns: bool = False


class StepRuled(Payload):
    """The monitor's ruling. With no `step`, it is about the rest of the plan."""

    type = "step_ruled"
    decision: Literal["continue", "retry", "replan", "needs_input"]
    reason: Words = ""
    by: Literal["rule", "model"] = "rule"
    step_done: bool = False
    heard: int = 0
    """How many of the user's later messages the ruling took into account."""


NoteKind = Literal[
    "brief", "warning", "failing", "idle", "limit", "check_failed", "proof", "gaps", "revision", "hook", "reminder"
]


class NoteAdded(Payload):
    """The runtime's own words to a model, added to a history."""

    type = "note_added"
    kind: NoteKind
    text: str
    role: Role = "executor"


class UserSpoke(Payload):
    type = "user_spoke"
    kind: Literal["steer", "answer"]
    text: str
    attachments: tuple[Part, ...] = ()


class UserHeard(Payload):
    """The user's later messages, up to `count`, entered this history."""

    type = "user_heard"
    count: int


class QuestionAsked(Payload):
    type = "question_asked"
    question: Words


class ApprovalRequested(Payload):
    type = "approval_requested"
    call_id: str
    tool: str
    subject: str = ""
    reason: Words = ""
    command: str | None = None
    diff: str | None = None
    for_check: bool = False
    """The command is one of a model's checks."""
    session_covers: Words = ""
    """What an approval for the session would allow, in words."""
    rules: tuple[str, ...] = ()
    """Allow rules under which this would not have asked."""


class ApprovalDecided(Payload):
    type = "approval_decided"
    call_id: str
    approval: Approval
    unattended: bool = False
    """Nobody could be asked."""
    subject: str = ""


class ToolStarted(Payload):
    """A call began. Its arguments are in the `model_replied` event that made it."""

    type = "tool_started"
    call_id: str
    name: str
    subject: str = ""
    mutating: bool = False
    snapshot: str | None = None
    role: Role = "executor"


class ToolFinished(Payload):
    """A call's result. One that was invalid, denied or skipped has no `tool_started`."""

    type = "tool_finished"
    call_id: str
    name: str
    result: ToolResult
    seconds: float = 0.0
    snapshot: str | None = None
    role: Role = "executor"


class SuitesFound(Payload):
    """The project's own suites that the change calls for, where the user named no check. It replaces the last."""

    type = "suites_found"
    commands: tuple[str, ...]
    why: Words | None = None
    """Why the last of them is tried, if it is new."""


class CheckStarted(Payload):
    type = "check_started"
    command: str
    source: Literal["user", "model"]
    snapshot: str | None = None


class CheckFinished(CheckResult, Payload):
    type = "check_finished"
    snapshot: str | None = None


class ExtraRunStarted(Payload):
    """A further run of a check. It lasts until the next event, and its output comes as deltas."""

    type = "extra_run_started"
    command: str
    run: ExtraRun
    purpose: Purpose = "compare"


class CheckCompared(Payload):
    type = "check_compared"
    command: str
    comparison: Comparison


class ReachMeasured(Payload):
    """It follows the checks' comparisons, and stands until a check runs again."""

    type = "reach_measured"
    reach: Reach


class CheckSkipped(Payload):
    """A model's check that was not allowed to run."""

    type = "check_skipped"
    command: str
    reason: Words


class SnapshotTaken(Payload):
    """The workspace changed outside any call."""

    type = "snapshot_taken"
    snapshot: str


class IgnoredKept(Payload):
    """From here on, `full` is this snapshot with the content of its ignored files."""

    type = "ignored_kept"
    snapshot: str
    full: str


class EvidenceGathered(Payload):
    type = "evidence_gathered"
    files_changed: tuple[str, ...] = ()
    beyond_undo: tuple[str, ...] = Field(default=(), exclude_if=not_)
    findings: tuple[Finding, ...] = ()


class ReviewStarted(Payload):
    type = "review_started"


class ReviewFinished(Review, Payload):
    type = "review_finished"


class Compaction(Frozen):
    """A view of a history. Boundaries are entry ids; the log keeps everything."""

    cleared_before: str | None = None
    """Long tool results before this entry are shown as placeholders."""
    trimmed_before: str | None = None
    """Before this entry, turns that called tools shrink to a list of the calls."""
    dropped_before: str | None = None
    """Entries before this one, other than those in `kept`, give way to `digest`."""
    kept: tuple[str, ...] = ()
    clip: int | None = None
    """The most characters shown of any one tool result, when even the last turn is too large."""
    digest: str = ""
    summary: str = ""
    made_after: str | None = None
    """The last entry at the time; signed thinking up to it no longer fits its prefix."""


class Compacted(Payload):
    type = "compacted"
    method: Literal["placeholders", "trim", "summary"]
    compaction: Compaction
    tokens_before: int = 0
    tokens_after: int = 0
    role: Role = "executor"


class Warned(Payload):
    type = "warning"
    text: Words


@dataclass(frozen=True, slots=True)
class Event:
    run_id: str
    seq: int
    time: str
    type: str
    data: Payload
    step: str | None = None
    parent_call: str | None = None
    v: int = LOG_VERSION


@dataclass(frozen=True, slots=True)
class Delta:
    """Progress that is shown and never stored. `reset` withdraws the text of an attempt that failed.

    `call` names a tool that the model has begun to call, and `arguments` go on with that call's JSON.
    """

    kind: Literal["text", "reasoning", "call", "arguments", "output", "reset"]
    text: str = ""
    role: Role = "executor"
    step: str | None = None
    parent_call: str | None = None
    call_id: str | None = None
    """For `output`: the tool call, or None for the check that is running."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A word to the user from outside any run, such as an MCP server that failed to start."""

    text: str
    level: Literal["info", "warning"] = "warning"


Update = Event | Delta | Notice
