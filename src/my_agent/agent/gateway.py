"""The one way to a model: budgets, retries, usage and history repair, for every role."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

from my_agent.agent.budgets import check_budget
from my_agent.agent.halt import Halt, RefusedError
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.withholding import Withholding
from my_agent.context.compaction import tokens_of
from my_agent.context.repair import repair
from my_agent.i18n import msg
from my_agent.models.errors import ModelError, ModelFault
from my_agent.models.events import Delta, ModelCalled, ModelReplied, ModelRetrying, WindowLearned
from my_agent.models.messages import SPEAKING_ROLES, Message, ModelReply, ModelRequest, Part, ToolCall, estimate_tokens
from my_agent.models.states import Reason
from my_agent.ports import DeltaKind
from my_agent.state.threads import Scope
from my_agent.tools.aliases import normalize

Build = Callable[[], Awaitable[ModelRequest]]
"""Makes the request. It is called again after an overflow, when the window is better known."""

MAX_REASKS = 2
MAX_OVERFLOWS = 3
MAX_DELAY = 60.0
RATE_LIMIT_GROWTH = 5
"""With the default delay and retries, the waits add up to more than the minute that most quotas last."""
_REASONS: dict[ModelFault, Reason] = {
    "auth": Reason.PROVIDER_AUTH,
    "billing": Reason.PROVIDER_BILLING,
    "rate_limit": Reason.PROVIDER_UNAVAILABLE,
    "unavailable": Reason.PROVIDER_UNAVAILABLE,
    "overflow": Reason.CONTEXT_OVERFLOW,
    "rejected": Reason.PROVIDER_REJECTED,
    "too_large": Reason.BAD_REPLY,
}


class Hold:
    """Keeps a reply out of sight and out of history until it is known to be wanted."""

    def __init__(self) -> None:
        self.released = asyncio.Event()
        self.deltas: list[Delta] = []

    def release(self, run: Run) -> None:
        for delta in self.deltas:
            run.services.emit(delta)
        self.released.set()


async def ask(run: Run, scope: Scope, build: Build, model: str | None = None, hold: Hold | None = None) -> Message:
    """Get a reply that is not empty, and commit it."""
    request, withholding = await build(), Withholding(run, scope, model)
    failures = empties = overflows = 0
    while True:
        try:
            shown = replace(request, messages=withholding.shown(request.messages))
            reply = await _attempt(run, scope, shown, model, hold)
        except ModelError as error:
            retries = run.config.requests.max_retries - failures
            can_wait = retries > 0 and (error.retry_after or 0) <= retries * MAX_DELAY
            if error.fault == "overflow" and overflows < MAX_OVERFLOWS:
                overflows += 1
                _learn_window(run, scope, model, request, error.window)
                request = await build()
            elif _REASONS[error.fault] == Reason.PROVIDER_UNAVAILABLE and can_wait:
                failures += 1
                await _back_off(run, scope, failures, error)
            elif error.may_be_content and withholding.try_without_more(request.messages, error):
                _log_retry(run, scope, len(withholding.tried), error.fault, str(error))
            else:
                halt = RefusedError if error.may_be_content else Halt
                raise halt(_REASONS[error.fault], str(error)) from None
            continue
        withholding.confirm()
        if reply.warning:
            run.warn(reply.warning)
        if reply.message.calls or reply.message.text.strip():
            return await _deliver(run, scope, request, reply, model, hold)
        run.commit(ModelReplied(role=scope.role, usage=reply.usage), scope)
        empties += 1
        if empties > MAX_REASKS:
            words = (
                "The {role}'s model gave {n} empty replies in a row; its output limit went on thinking."
                if reply.finish == "length"
                else "The {role}'s model gave {n} empty replies in a row."
            )
            raise Halt(Reason.BAD_REPLY, msg(words, role=scope.role, n=empties))
        _log_retry(run, scope, empties, "empty", msg("Empty reply."))
        if empties == MAX_REASKS:  # A reminder that is not in the history costs the cache, so it is the last resort.
            request = replace(request, messages=(*request.messages, Message.user(prompt("empty"))))


async def _attempt(run: Run, scope: Scope, request: ModelRequest, name: str | None, hold: Hold | None) -> ModelReply:
    config, model = run.config, run.services.model_for(scope.role, name)
    own = config.roles.get(scope.role)
    thinking = (own and own.thinking) or request.thinking or config.thinking
    request = await run.services.hooks.before_model(replace(request, thinking=thinking))
    conceal = run.services.redactor.conceal
    request = replace(request, system=conceal(request.system), messages=tuple(repair(request.messages, conceal)))
    check_budget(run)
    run.commit(ModelCalled(role=scope.role, model=model.endpoint.model), scope)

    def show(kind: DeltaKind | Literal["reset"], text: str = "") -> None:
        if scope.role in SPEAKING_ROLES:
            delta = Delta(kind, text, scope.role, scope.step, scope.parent_call)
            (hold.deltas.append if hold and not hold.released.is_set() else run.services.emit)(delta)

    try:
        reply = await model.complete(request, show)
    except ModelError:
        show("reset")
        raise
    if reply.finish == "refusal" or not (reply.message.calls or reply.message.text.strip()):
        show("reset")
    if reply.finish == "refusal":  # What came before a filter cut it off is no answer.
        run.commit(ModelReplied(role=scope.role, usage=reply.usage), scope)
        raise ModelError("rejected", msg("The provider refused to answer this request."), may_be_content=True)
    if run.state.started.max_cost and reply.usage.cost is None:
        run.warn(
            msg(
                "The price of {model} is unknown, so the cost cap cannot hold. Set `price` for it.",
                model=model.endpoint.model,
            )
        )
    return reply


async def _deliver(
    run: Run, scope: Scope, request: ModelRequest, reply: ModelReply, model: str | None, hold: Hold | None
) -> Message:
    try:
        if hold:
            await hold.released.wait()
    except asyncio.CancelledError:
        run.commit(ModelReplied(role=scope.role, usage=reply.usage), scope)
        raise
    message = _with_usable_calls(run, request, reply.message)
    traits = {call.name: tool.traits for call in message.calls if (tool := run.services.tools.get(call.name))}
    cut_off, window, usage = reply.finish == "length", run.window(scope, model), reply.usage
    replied = ModelReplied(role=scope.role, message=message, usage=usage, cut_off=cut_off, window=window, traits=traits)
    run.commit(replied, scope)
    return message


def _with_usable_calls(run: Run, request: ModelRequest, message: Message) -> Message:
    """The message with our tool names and distinct ids: some servers send none, and some repeat `call_0`."""
    if not message.calls:
        return message
    taken = {""}
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolCall):
            part = normalize(part, request.tools)
            if part.id in taken or part.id in run.state.call_ids or part.id in run.conversation.call_ids:
                part = part.model_copy(update={"id": f"call_{run.state.run_id[-8:]}_{run.state.seq}_{len(parts)}"})
            taken.add(part.id)
        parts.append(part)
    return Message(role="assistant", parts=tuple(parts), opaque=message.opaque)


def overhead(request: ModelRequest) -> int:
    """The tokens of the system prompt and the tools."""
    return estimate_tokens(request.system) + sum(tool.tokens for tool in request.tools)


def _learn_window(run: Run, scope: Scope, model: str | None, request: ModelRequest, told: int | None) -> None:
    """Believe the provider's figure, unless by our own count the refused request would have fitted it."""
    sent = overhead(request) + tokens_of(request.messages)
    tokens = told if told and told < min(sent * 5 // 4, run.window(scope, model)) else min(sent, told or sent)
    name = run.services.model_for(scope.role, model).endpoint.model
    run.commit(WindowLearned(model=name, tokens=min(tokens, run.window(scope, model) * 9 // 10)), scope)


async def _back_off(run: Run, scope: Scope, attempt: int, error: ModelError) -> None:
    check_budget(run)
    # Jitter keeps the tasks of a batch from coming back all at once.
    growth = RATE_LIMIT_GROWTH if error.fault == "rate_limit" else 2
    own = run.config.requests.retry_delay * growth ** min(attempt - 1, 20) * random.uniform(1, 1.25)
    delay = round(min(MAX_DELAY, max(own, error.retry_after or 0)), 2)
    _log_retry(run, scope, attempt, error.fault, str(error), delay)
    await asyncio.sleep(delay)


def _log_retry(run: Run, scope: Scope, attempt: int, fault: str, error: str, delay: float = 0) -> None:
    run.commit(ModelRetrying(role=scope.role, attempt=attempt, delay=delay, fault=fault, error=error), scope)
