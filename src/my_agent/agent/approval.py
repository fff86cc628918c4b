"""Authorizing a call: validation, the `before_tool` hooks, the policy and the user's approval."""

import asyncio
from typing import Any, NamedTuple

from pydantic import BaseModel

from my_agent.agent.concurrency import started
from my_agent.agent.halt import Halt
from my_agent.agent.run import Run
from my_agent.context.fitting import clip
from my_agent.i18n import joined, msg
from my_agent.models.config import Mode
from my_agent.models.errors import ToolError
from my_agent.models.events import ApprovalDecided, ApprovalRequested
from my_agent.models.states import Reason, State
from my_agent.models.tools import Approval, Intent
from my_agent.permissions.hazards import destroyed_by
from my_agent.permissions.rules import Ruling
from my_agent.ports import Interactor
from my_agent.state.run import RunState
from my_agent.state.threads import Scope
from my_agent.tools.base import Tool


class DeniedError(ToolError):
    """A hook, the policy or the user said no."""


class Authorized(NamedTuple):
    """A call that may run, with its arguments as the hooks left them."""

    raw: dict[str, Any]
    args: BaseModel
    intent: Intent
    read_only: bool


async def authorize(
    run: Run,
    scope: Scope,
    call_id: str,
    tool: Tool[Any],
    raw: dict[str, Any],
    approved: dict[str, Any] | None = None,
    *,
    rewrite: bool = True,
    for_check: bool = False,
) -> Authorized:
    """Rule on a tool call or a model's check. The user is not asked again about the arguments in `approved`.

    `rewrite` is off for arguments that the hooks have rewritten already.
    """
    args = tool.arguments.model_validate(raw)
    guard = await run.services.hooks.before_tool(tool.name, raw)
    if guard.blocked is not None:
        raise DeniedError(msg("Blocked by a hook: {words}", words=guard.blocked))
    if rewrite and guard.value != raw:
        raw, args = guard.value, tool.arguments.model_validate(guard.value)
    intent = await _intent(run, tool, args)
    intent = intent._replace(is_suite=for_check and intent.subject in run.state.found_suites)
    async with run.asking:  # One dialog at a time; and an answer "for the session" may settle the next.
        ruling = _ruling(run, intent)
        if ruling.decision == "deny":
            raise DeniedError(msg("Refused: {why}", why=ruling.reason))
        if (ruling.decision == "ask" or guard.ask) and raw != approved:
            await _ask(run, scope, call_id, intent, guard.ask or ruling.reason, for_check, by_hook=bool(guard.ask))
            if await tool.intent(args) != intent._replace(unkept=(), is_suite=False):
                problem = msg("Not run: the file changed while the user was approving this. Read it and try again.")
                raise ToolError(problem)
    return Authorized(raw, args, intent, ruling.read_only)


async def _intent(run: Run, tool: Tool[Any], args: BaseModel) -> Intent:
    intent = await tool.intent(args)
    if intent.effect != "execute" or run.state.kind.runs_in_copy:
        return intent
    doomed = destroyed_by(intent.script, run.services.layout.root)
    return intent._replace(unkept=await run.services.snapshots.unkept(doomed, run.state.undoable))


def _mode(state: RunState, intent: Intent) -> Mode:
    """The mode for a call. What was allowed with the plan is `autonomous`: what undo cannot mend still asks."""
    checks = state.allowed_checks
    if state.started.mode != "review" or checks is None:
        return state.started.mode
    planned = intent.effect == "write" or (intent.effect == "execute" and intent.subject in checks)
    return "autonomous" if planned else "review"


def _ruling(run: Run, intent: Intent) -> Ruling:
    return run.services.policy.rule(intent, _mode(run.state, intent), run.state.started.protect)


async def _answer(
    run: Run, interactor: Interactor, request: ApprovalRequested, intent: Intent, by_hook: bool
) -> Approval:
    """The user's answer. A change of mode meanwhile may settle it, but never allows what a hook asks about."""
    async with started([interactor.approve(request)]) as (answer,):
        while not answer.done():
            if (ruling := _ruling(run, intent)).decision == "deny" or (ruling.decision == "allow" and not by_hook):
                return Approval(choice="once" if ruling.decision == "allow" else "no", reason=ruling.reason)
            run.services.mode_changed.clear()
            async with started([run.services.mode_changed.wait()]) as (changed,):
                await asyncio.wait([answer, changed], return_when=asyncio.FIRST_COMPLETED)
        return answer.result()


async def _ask(
    run: Run, scope: Scope, call_id: str, intent: Intent, reason: str, for_check: bool, by_hook: bool
) -> None:
    policy, interactor = run.services.policy, run.services.interactor
    request = ApprovalRequested(
        call_id=call_id,
        tool=intent.tool,
        subject=intent.subject,
        reason=reason,
        command=intent.command,
        diff=intent.diff,
        for_check=for_check,
        session_covers="" if by_hook else policy.session_covers(intent),
        rules=() if by_hook else policy.rules_for(intent, _mode(run.state, intent), run.state.started.protect),
    )
    run.commit(request, scope)
    approval = (
        await _answer(run, interactor, request, intent, by_hook) if interactor else Approval(choice="no", reason=reason)
    )
    subject = f"{intent.tool}: {intent.script}"
    # Their calls leave no work undone, and nor does a suite that we found for ourselves.
    is_work = scope.role not in ("judge", "planner") and not intent.is_suite
    unattended = not interactor and is_work
    run.commit(ApprovalDecided(call_id=call_id, approval=approval, unattended=unattended, subject=subject), scope)
    if approval.choice == "session":
        policy.remember(intent)
    if approval.choice != "no":
        return
    if interactor:
        raise DeniedError(joined(" ", (msg("The user refused this call."), approval.reason)))
    flag = "autonomous" if policy.rule(intent, "autonomous", run.state.started.protect).decision == "allow" else "yolo"
    raise DeniedError(
        msg(
            "Denied: this needs approval and nobody can be asked. {why} The user can allow it with "
            "--mode {mode} or an allow rule. Do what you can without it, and no workaround.",
            why=reason,
            mode=flag,
        )
    )


def approval_needed(state: RunState, resume_to: State | None = None) -> Halt:
    mode = "autonomous" if state.started.mode == "review" else "yolo"
    return Halt(
        Reason.APPROVAL_NEEDED,
        msg(
            "Nobody could approve: {calls}. To allow it, add an allow rule or go on with: {command}",
            calls=clip("; ".join(state.denied), 600),
            command=f"my-agent resume {state.run_id} --mode {mode}",
        ),
        State.NEEDS_INPUT,
        resume_to,
    )
