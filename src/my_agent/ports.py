"""How a lower layer is handed a higher one."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, Protocol, runtime_checkable

from my_agent.models.endpoints import Endpoint
from my_agent.models.events import ApprovalRequested, Update
from my_agent.models.messages import ModelReply, ModelRequest
from my_agent.models.plans import Plan
from my_agent.models.tools import Approval, FormReply, PlanDecision, Subagent

Emit = Callable[[Update], None]
Warn = Callable[[str], None]
DeltaKind = Literal["text", "reasoning", "call", "arguments"]
OnDelta = Callable[[DeltaKind, str], None]
Spawn = Callable[[Subagent, str], Awaitable[str]]
"""Run a subagent on a prompt and return its report."""


class Model(Protocol):
    """One model on one wire."""

    endpoint: Endpoint

    async def complete(self, request: ModelRequest, on_delta: OnDelta) -> ModelReply:
        """Make exactly one attempt, and raise `ModelError` if it fails."""

    async def list_models(self) -> list[str]:
        return [self.endpoint.model]

    async def aclose(self) -> None:
        """Close its connections, if it has any of its own."""
        return


class Interactor(Protocol):
    """A person at a front end. A run without one denies what needs approval and stops at a question."""

    async def approve(self, request: ApprovalRequested) -> Approval: ...

    async def answer(self, question: str) -> str | None:
        """None leaves the run waiting, in NEEDS_INPUT."""

    async def review_plan(self, plan: Plan) -> PlanDecision:
        """Asked in `review` mode only."""


@runtime_checkable
class LineReader(Protocol):
    """An `Interactor` at a terminal, for questions that are not the model's."""

    async def read_line(self, question: str) -> str | None:
        """Unlike in `answer`, an empty line is a reply. None means that the user gave none."""


@runtime_checkable
class Dialogs(Protocol):
    """An `Interactor` that has buttons and forms for those questions."""

    async def confirm(self, question: str) -> bool | None: ...

    async def fill_form(self, message: str, schema: dict[str, Any]) -> FormReply: ...
