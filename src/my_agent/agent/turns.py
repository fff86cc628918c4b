"""The ReAct loop, shared by the executor and subagents."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from my_agent.agent import budgets, gateway
from my_agent.agent.compactor import history
from my_agent.agent.halt import Halt
from my_agent.agent.pipeline import Pipeline
from my_agent.agent.prompt_sections import bullets
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.i18n import msg
from my_agent.models.errors import ToolError, UsageError
from my_agent.models.events import UserHeard
from my_agent.models.messages import Message, ModelRequest, ToolSpec
from my_agent.models.states import GOING_NOWHERE, Reason
from my_agent.models.tools import Subagent
from my_agent.state.threads import MAIN, Scope

WARN_REPEATING, STOP_REPEATING = 2, 5
WARN_FAILING, STOP_FAILING = 5, 10
STOP_CUT_OFF = 3


class LoopSpec(NamedTuple):
    """A model with tools, in one history."""

    scope: Scope
    system: str
    tools: tuple[ToolSpec, ...]
    allowed: Collection[str]
    model: str | None = None
    renew: Callable[[], "LoopSpec"] | None = None
    """Gives it afresh before a turn, since an MCP server's tools can change during a run."""


def allowed_in(run: Run, step: str | None) -> list[str]:
    """The tools that a step may run. Those that are sent stay the same, so the prefix cache keeps hitting."""
    listed = run.state.steps[step].step.allowed_tools if step else None
    free = ("read", "session", "delegate")  # A subagent inherits the step's list.
    tools = (tool for tool in run.services.tools if step or tool.name != "end_step")
    return [tool.name for tool in tools if listed is None or tool.name in listed or tool.effect in free]


def executor(run: Run, step: str | None = None) -> LoopSpec:
    specs = tuple(tool.spec for tool in run.services.tools)
    return LoopSpec(Scope(step=step), run.system, specs, allowed_in(run, step), renew=lambda: executor(run, step))


async def take_turn(run: Run, spec: LoopSpec, hold: gateway.Hold | None = None) -> Message:
    scope = spec.scope
    bare = ModelRequest(scope.role, spec.system, (), spec.tools, scope.step)

    async def build() -> ModelRequest:
        room = run.room(scope, spec.model) - gateway.overhead(bare)
        return replace(bare, messages=tuple(await history(run, scope, room)))

    return await gateway.ask(run, scope, build, spec.model, hold)


async def tool_loop(run: Run, spec: LoopSpec, max_turns: int) -> bool:
    """Go on until the model has had the last word. False if a question or the limit of turns came first."""
    scope, state = spec.scope, run.state
    thread = state.thread(scope)
    while True:
        if scope == MAIN and run.early_reply:
            early, run.early_reply = run.early_reply, None
            await early
        await Pipeline(run, scope, spec.allowed, delegate).settle()
        if (stop := run.services.hooks.stop) is not None:
            raise Halt(Reason.HOOK_BLOCKED, msg("A hook ended the run: {words}", words=stop))
        if state.question and scope.role == "executor":
            return False
        if scope.role == "executor" and thread.heard < len(state.user_messages):
            run.commit(UserHeard(count=len(state.user_messages)), scope)
        if thread.answer is not None:
            return True
        if thread.turns >= max_turns:
            return False
        if scope == MAIN:
            _name_the_checks(run)
        _guard(run, scope)
        _warn_of_limits(run, scope, max_turns)
        if spec.renew:
            run.services.tools.refresh()
            spec = spec.renew()
        await take_turn(run, spec)


def _name_the_checks(run: Run) -> None:
    """Tell the executor of the analyzer's checks, which came after its first request had gone out."""
    state, main = run.state, run.state.thread()
    if not state.plan and state.model_checks and main.turns == 1 and main.entries[-1].message.role == "tool":
        run.note("reminder", prompt("checks_ahead", checks=bullets(state.model_checks)))


def _guard(run: Run, scope: Scope) -> None:
    """Warn a run that is getting nowhere once, then stop it."""
    thread, max_idle = run.state.thread(scope), run.config.max_idle_turns
    if thread.cut_offs >= STOP_CUT_OFF:
        raise Halt(Reason.NO_PROGRESS, msg("{n} replies in a row ran into the output limit.", n=thread.cut_offs))
    if thread.idle >= max_idle:
        raise Halt(Reason.NO_PROGRESS, msg("{n} turns in a row made no new change (max_idle_turns).", n=thread.idle))
    if thread.entries and thread.entries[-1].message.role == "assistant":
        run.note("reminder", prompt("cut_off"), scope)
    if thread.failing >= STOP_FAILING and "failing" in thread.warned:
        problem = msg("{n} tool calls failed in a row. The last: {error}", n=thread.failing, error=thread.errors[-1])
        raise Halt(Reason.TOOLS_FAILING, problem)
    if thread.repeating >= STOP_REPEATING and "warning" in thread.warned:
        raise Halt(Reason.NO_PROGRESS, msg("The model kept repeating the same calls with the same results."))
    if thread.repeating >= WARN_REPEATING and "warning" not in thread.warned:
        run.note("warning", prompt("repeating"), scope)
    elif thread.failing >= WARN_FAILING and "failing" not in thread.warned:
        run.note("failing", prompt("failing", count=thread.failing), scope)
    elif thread.idle >= budgets.NEAR * max_idle and "idle" not in thread.warned:
        run.note("idle", prompt("idle", count=thread.idle, limit=max_idle), scope)


def _warn_of_limits(run: Run, scope: Scope, max_turns: int) -> None:
    """Tell the model once that a limit is near."""
    thread = run.state.thread(scope)
    of_run = [(budget.used, budget.limit, budget.unit) for budget in budgets.in_force(run)]
    for used, limit, unit in [(thread.turns, max_turns, "turns"), *of_run]:
        if used >= budgets.NEAR * limit and "limit" not in thread.warned:
            run.note("limit", prompt("near_limit", used=round(used, 2), limit=limit, unit=unit), scope)


async def delegate(run: Run, parent: Scope, call_id: str, subagent: Subagent, task: str) -> str:
    """Run a subagent in a history of its own, on the run's budget and under its permissions."""
    scope = Scope("subagent", parent.step, call_id)
    own = "\n\n".join(filter(None, (subagent.prompt, run.services.instructions.text())))
    system = prompt("subagent", workspace=run.services.layout.root, own=own)

    def spec() -> LoopSpec:
        inherited = allowed_in(run, parent.step)
        tools = {t.name: t.spec for t in run.services.tools if t.name in inherited and t.is_granted(subagent)}
        return LoopSpec(scope, system, tuple(tools.values()), list(tools), subagent.model, spec)

    thread, limit = run.state.thread(scope), run.config.planning.max_step_iterations
    if not thread.entries:
        run.note("brief", task, scope)
    try:
        finished = await tool_loop(run, spec(), limit)
    except UsageError as error:
        raise ToolError(msg("The subagent could not start: {why}", why=error)) from None
    except Halt as halt:
        if halt.reason not in (*GOING_NOWHERE, Reason.BAD_REPLY, Reason.PROVIDER_REJECTED):
            raise
        raise ToolError(msg("The subagent was stopped. {why}", why=halt)) from None
    if not finished:
        raise ToolError(
            f"The subagent used its {limit} turns without finishing. Give it less, or do the work yourself."
        )
    return thread.answer or ""
