"""The items of a transcript. Their text is raw; whoever draws it makes it printable."""

from dataclasses import dataclass, field
from typing import Literal

from my_agent.models.events import Compacted, ExtraRunStarted, PlanRevised, StepRuled
from my_agent.models.evidence import CheckResult, Comparison, Review
from my_agent.models.messages import Part
from my_agent.models.plans import Plan
from my_agent.models.results import RuledFinding, RunResult
from my_agent.models.tools import Approval, PlanDecision, ToolResult, Traits


@dataclass(eq=False, repr=False, kw_only=True)
class Item:
    id: str = ""
    """The run and number of the event that made it."""
    time: str = ""
    step: str | None = None
    nested: bool = False
    """It is a subagent's, and so among a call's `children`."""
    repeated: bool = False
    """It adds nothing to what else is on the screen, so it shows only when unfolded."""
    version: int = 0
    """Rises with every change, so that a drawing can be kept until then."""


@dataclass(eq=False, repr=False)
class UserMessage(Item):
    text: str
    kind: Literal["request", "steer", "answer", "command"] = "request"
    attachments: tuple[Part, ...] = ()


@dataclass(eq=False, repr=False)
class Thought(Item):
    text: str = ""
    streaming: bool = False


@dataclass(eq=False, repr=False)
class Reply(Item):
    text: str = ""
    streaming: bool = False
    standing: Literal["under_review", "superseded", "unconfirmed", "interrupted"] | None = None
    with_calls: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class Work(Item):
    status: Literal["waiting", "running", "over"] = "running"
    """`waiting` is for approval. Work that is `over` with no result was cut short."""
    started: bool = False
    output: str = ""
    """The end of the output so far."""


@dataclass(eq=False, repr=False)
class Call(Work):
    name: str
    arguments: str = ""
    subject: str = ""
    traits: Traits = field(default_factory=Traits)
    by_judge: bool = False
    approval: Approval | None = None
    result: ToolResult | None = None
    seconds: float = 0.0
    children: list[Item] = field(default_factory=list)
    """What its subagent said and did."""


@dataclass(eq=False, repr=False)
class CallDraft(Item):
    """A call that the model is still writing. `text` is its JSON so far."""

    name: str
    text: str = ""


@dataclass(eq=False, repr=False)
class Check(Work):
    command: str
    result: CheckResult | None = None
    skipped: str | None = None
    """Why it was not run."""
    doubted: bool = False
    """A finding stands, or the work was sent back or failed, so a pass is not shown as a success."""


@dataclass(eq=False, repr=False)
class Comparing(Work):
    """A check's extra runs, and what they showed."""

    command: str
    runs: tuple[ExtraRunStarted, ...] = ()
    comparison: Comparison | None = None
    doubted: bool = False


@dataclass(eq=False, repr=False)
class Found(Item):
    finding: RuledFinding
    gone: bool = False
    cited: str = ""
    """The judge's words, which may name it by its id."""


@dataclass(eq=False, repr=False)
class PlanMade(Item):
    plan: Plan
    decision: PlanDecision | None = None


@dataclass(eq=False, repr=False)
class Revision(Item):
    revised: PlanRevised
    before: Plan | None
    decision: PlanDecision | None = None

    @property
    def plan(self) -> Plan:
        return self.revised.plan


@dataclass(eq=False, repr=False)
class StepAttempt(Item):
    goal: str
    number: int


@dataclass(eq=False, repr=False)
class Ruling(Item):
    ruled: StepRuled


@dataclass(eq=False, repr=False)
class Judgement(Item):
    review: Review
    unaccepted: int = 0
    """How many findings it left standing."""
    doubted: bool = False


@dataclass(eq=False, repr=False)
class Compaction(Item):
    compacted: Compacted


@dataclass(eq=False, repr=False)
class Question(Item):
    text: str


@dataclass(eq=False, repr=False)
class Note(Item):
    text: str
    kind: Literal["plain", "markdown", "info", "warning", "error", "sent_back"] = "info"


@dataclass(eq=False, repr=False)
class RunSummary(Item):
    result: RunResult
