"""Approvals, plan reviews and other questions as the protocol's requests."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from acp import RequestError, schema
from pydantic import ValidationError

from my_agent.acp.channel import Channel
from my_agent.i18n import tr
from my_agent.models.events import ApprovalRequested
from my_agent.models.plans import Plan
from my_agent.models.tools import Approval, FormReply, PlanDecision
from my_agent.view.items import PlanMade
from my_agent.view.markdown import note

T = TypeVar("T", bound=str)
Options = dict[T, tuple[str, schema.PermissionOptionKind]]


@dataclass(frozen=True)
class Asker:
    """The editor's `Interactor`."""

    channel: Channel
    cancel_turn: Callable[[], None]
    pause_run: Callable[[], None]
    """Stops the run so that the next prompt goes on with it; the turn ends as usual."""
    shows_forms: bool

    async def approve(self, request: ApprovalRequested) -> Approval:
        options: Options[Literal["once", "session", "no"]] = {
            "once": (tr("Allow once"), "allow_once"),
            "session": (tr("Allow for this session"), "allow_always"),
            "no": (tr("Reject"), "reject_once"),
        }
        await self.channel.flush()
        translator = self.channel.translator
        call = translator.calls.to_ask(translator.transcript.awaiting(request.call_id), request)
        return Approval(choice=await self._choose(call, options) or "no")

    async def answer(self, question: str) -> str | None:
        """Give no answer yet: the turn ends with the question, and the next prompt answers it."""
        return None

    async def review_plan(self, plan: Plan) -> PlanDecision:
        options: Options[Literal["accept", "revise", "refuse"]] = {
            "accept": (tr("Go ahead"), "allow_once"),
            "revise": (tr("Let me say what to change"), "reject_once"),
            "refuse": (tr("Drop this request"), "reject_once"),
        }
        await self.channel.flush()
        translator = self.channel.translator
        call = translator.calls.to_ask(translator.transcript.proposal or PlanMade(plan))
        choice = await self._choose(call, options) or "refuse"
        if choice == "revise":  # A permission request takes no text, so the comment has to come as a prompt.
            self.pause_run()
        return PlanDecision(choice=choice)

    async def confirm(self, question: str) -> bool | None:
        """Ask yes or no. A permission request needs a tool call to be about, so the question is shown as one."""
        id, title = f"question-{secrets.token_hex(6)}", question.partition("\n")[0]
        content = schema.ContentToolCallContent(content=schema.TextContentBlock(text=question))
        self.channel.post(schema.ToolCallStart(tool_call_id=id, title=title, kind="other", status="pending"))
        options: Options[str] = {
            "yes": (tr("yes").capitalize(), "allow_once"),
            "no": (tr("no").capitalize(), "reject_once"),
        }
        choice = None
        try:
            choice = await self._choose(schema.ToolCallUpdate(tool_call_id=id, title=title, content=[content]), options)
        finally:
            self.channel.post(schema.ToolCallProgress(tool_call_id=id, status="completed" if choice else "failed"))
        return None if choice is None else choice == "yes"

    async def fill_form(self, message: str, form: dict[str, Any]) -> FormReply:
        if not self.shows_forms:
            return FormReply("cancel")
        await self.channel.flush()
        with suppress(ConnectionError, RequestError, ValidationError):
            wanted = schema.ElicitationSchema.model_validate(form)
            mode = schema.ElicitationFormSessionMode(session_id=self.channel.session_id, requested_schema=wanted)
            match await self.channel.client.create_elicitation(message=message, mode=mode):
                case schema.AcceptElicitationResponse(content=content):
                    return FormReply("accept", content)
                case schema.DeclineElicitationResponse():
                    return FormReply("decline")
        return FormReply("cancel")

    async def _choose(self, call: schema.ToolCallUpdate, options: Options[T]) -> T | None:
        """The option that the editor chose, or None if it named none."""
        channel = self.channel
        offered = [schema.PermissionOption(option_id=id, name=name, kind=kind) for id, (name, kind) in options.items()]
        try:
            await channel.flush()
            reply = await channel.client.request_permission(
                session_id=channel.session_id, tool_call=call, options=offered
            )
            chosen = reply.outcome.option_id if isinstance(reply.outcome, schema.AllowedOutcome) else None
        except ConnectionError:
            chosen = None
        except (RequestError, ValidationError) as error:
            await self.channel.say(note(tr("The editor gave no answer, which counts as no: {error}", error=error)))
            return None
        if chosen is None:
            self.cancel_turn()
            await asyncio.sleep(0)  # The cancellation lands here, so the log shows no refusal that was never made.
        return next((id for id in options if id == chosen), None)
