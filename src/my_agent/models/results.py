"""The object that `--output json` prints."""

from operator import not_
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from my_agent.i18n import edited
from my_agent.models.base import Frozen, Words
from my_agent.models.evidence import Assurance, Base, Finding, Proof, Requirement, Verdict
from my_agent.models.messages import Usage, clean
from my_agent.models.plans import Plan
from my_agent.models.states import Reason, State

EXIT_CODES = {State.COMPLETED: 0, State.NEEDS_INPUT: 3, State.CANCELLED: 130}
Encodable = Annotated[Words, AfterValidator(lambda text: edited(text, clean))]
"""A file's name need not be valid UTF-8, and a model can write half a character."""


class CheckSummary(Frozen):
    command: Encodable
    source: Literal["user", "model"]
    passed: bool
    flaky: bool = False
    passed_before: bool | None = None
    suite: bool = Field(default=False, exclude_if=not_)
    output: Encodable = Field(default="", exclude_if=not_)
    """From `verify`: the last lines of a failure that no test's name explains."""


class RuledFinding(Finding):
    path: Encodable | None = None
    detail: Encodable
    accepted: bool = False


class RunUsage(Usage):
    model_calls: int = 0


class RunResult(Frozen):
    run_id: str
    session_id: str
    state: State
    reason: str | None = None
    message: Encodable | None = None
    """Why it stopped short, and what to do next."""
    answer: Encodable | None = None
    question: Encodable | None = None
    verdict: Verdict | None = None
    assurance: Assurance = "unverified"
    checks: tuple[CheckSummary, ...] = ()
    findings: tuple[RuledFinding, ...] = ()
    proof: Proof = Field(default_factory=Proof)
    requirements: tuple[Requirement, ...] = ()
    plan: Plan | None = None
    files_changed: tuple[Encodable, ...] = ()
    beyond_undo: tuple[Encodable, ...] = Field(default=(), exclude_if=not_)
    """What the run deleted or changed that was too large to keep a copy of."""
    usage: RunUsage = Field(default_factory=RunUsage)
    seconds: float = 0.0
    base: Base | None = Field(default=None, exclude_if=not_)
    """Set by `verify`."""

    @property
    def exit_code(self) -> int:
        return 2 if self.reason == Reason.NO_TESTS else EXIT_CODES.get(self.state, 1)
