"""The Task Analyzer: does this request need a plan?"""

import asyncio
from functools import partial

from my_agent.agent import prompt_sections
from my_agent.agent.concurrency import abandon
from my_agent.agent.environment import OUTLINE_LINES
from my_agent.agent.gateway import Hold
from my_agent.agent.halt import Halt
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.structured import ask_object, parse
from my_agent.agent.turns import executor, take_turn
from my_agent.models.events import Analyzed
from my_agent.models.states import UNUSABLE, Reason, State
from my_agent.state.run import GO_ON, RunState
from my_agent.state.threads import Scope


async def begin(run: Run) -> State:
    return {"auto": State.ANALYZING, "never": State.EXECUTING}.get(run.state.started.plan, State.PLANNING)


async def analyze(run: Run) -> State:
    """Pick a route. The executor's first request goes out meanwhile, so a direct route loses no time."""
    analysis, hold = run.state.analysis, Hold()
    if analysis is None:
        texts = await prompt_sections.project(run, OUTLINE_LINES) | prompt_sections.what_was_asked(run)
        if run.services.model_for("executor", None).endpoint.parallel_requests:
            run.early_reply = asyncio.create_task(take_turn(run, executor(run), hold))
        try:
            analysis = await _ask(run, prompt("analyzer"), texts)
        except Halt as halt:
            if halt.reason not in UNUSABLE | {Reason.PROVIDER_UNAVAILABLE}:
                raise
            analysis = Analyzed(route="direct_execution", reason=str(halt))
        run.commit(analysis)
    if analysis.route != "requires_plan":
        hold.release(run)
        return State.EXECUTING
    await drop_early_reply(run)
    return State.PLANNING


async def route_afresh(side: Run, cancelled: RunState, request: str) -> Analyzed | None:
    """The route of a message that follows a cancel. None if it goes on with that run, as it does when in doubt."""
    if cancelled.question or cancelled.plan_choice == "revise" or GO_ON.fullmatch(request):
        return None
    side.commit(cancelled.started.model_copy(update={"request": request, "attachments": (), "preamble": ()}))
    texts = await prompt_sections.project(side, OUTLINE_LINES)
    texts["cancelled_work"] = f"{cancelled.started.request}\n{prompt_sections.plan_text(cancelled)}"
    system = f"{prompt('analyzer')}\n\n{prompt('after_cancel')}"
    try:
        analysis = await _ask(side, system, texts | prompt_sections.what_was_asked(side))
    except Halt:
        return None
    return None if analysis.goes_on else analysis


async def drop_early_reply(run: Run) -> None:
    if early := run.early_reply:
        run.early_reply = None
        await abandon(early)


async def _ask(run: Run, system: str, texts: dict[str, str]) -> Analyzed:
    started = run.state.started
    analysis = await ask_object(run, Scope("analyzer"), system, texts, partial(parse, shape=Analyzed), thinking="off")
    wanted = not run.state.user_checks and analysis.route != "direct_response"
    checks = tuple(check for check in analysis.checks if wanted and check.strip())
    quoted = tuple(text for text in analysis.constraints if text and text in started.request)
    return analysis.model_copy(update={"checks": checks, "constraints": quoted})
