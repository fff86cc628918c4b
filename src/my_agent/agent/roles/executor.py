"""The Step ReAct executor: a wave of steps, or the whole request when there is no plan."""

import asyncio

from my_agent.agent import budgets, prompt_sections
from my_agent.agent.concurrency import started
from my_agent.agent.halt import Halt
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.turns import executor, tool_loop
from my_agent.context.fitting import clip, sections
from my_agent.i18n import msg
from my_agent.models.events import StepFinished, StepStarted
from my_agent.models.plans import Step
from my_agent.models.states import Reason, State
from my_agent.models.tools import MUTATING
from my_agent.state.run import StepState
from my_agent.state.threads import MAIN, Scope

MAX_WAVE = 4


async def execute(run: Run) -> State:
    state = run.state
    if state.plan is None or state.abandoned:
        leave_plan(run)
        return await work_on_answer(run)
    if not state.steps_with("running", "finished"):
        for progress in _next_wave(run):
            brief = StepStarted(attempt=progress.attempts + 1, brief=_brief(run, progress))
            run.commit(brief, Scope(step=progress.step.id))
    async with started(_carry_out(run, progress.step.id) for progress in state.steps_with("running")) as tasks:
        await asyncio.gather(*tasks)
    return State.EXECUTING if state.steps_with("running") else State.MONITORING


def leave_plan(run: Run) -> None:
    """Begin the main history where the plan, if there is one, ended."""
    state = run.state
    if state.plan and not state.thread().entries:
        ending = "The user withdrew the rest of the plan" if state.abandoned else "The plan is carried out"
        done = sections(run.room(MAIN) // 4, reports=prompt_sections.reports(state.steps.values()))
        run.note("brief", prompt("plan_over", ending=ending, reports=done))


async def work_on_answer(run: Run) -> State:
    """Work outside a plan's steps: direct execution, and revising."""
    if await _work(run, None, run.config.max_iterations):
        return State.REVIEWING
    if run.state.question:
        return run.state.state
    raise Halt(Reason.ITERATION_BUDGET, msg("All {n} turns are spent (max_iterations).", n=run.config.max_iterations))


async def _work(run: Run, step: str | None, max_turns: int) -> bool:
    async with budgets.time_limit(run, budgets.TIME_FOR_WORK):
        return await tool_loop(run, executor(run, step), max_turns)


async def _carry_out(run: Run, step: str) -> None:
    finished = await _work(run, step, run.config.planning.max_step_iterations)
    if finished or not run.state.question:
        run.commit(StepFinished(out_of_turns=not finished), Scope(step=step))


def _next_wave(run: Run) -> list[StepState]:
    """One step that may write, or several that only read."""
    done = {progress.step.id for progress in run.state.steps_with("completed")}
    ready = [progress for progress in run.state.steps_with("pending") if done.issuperset(progress.step.depends_on)]
    if ready and _only_reads(run, ready[0].step):
        # A reader listed after a writer may count on its work without saying so.
        first_writer = next((n for n, progress in enumerate(ready) if not _only_reads(run, progress.step)), len(ready))
        return ready[: min(first_writer, MAX_WAVE)]
    return ready[:1]


def _only_reads(run: Run, step: Step) -> bool:
    listed = step.allowed_tools
    return listed is not None and not any(tool.effect in MUTATING for tool in run.services.tools if tool.name in listed)


def _brief(run: Run, progress: StepState) -> str:
    state = run.state
    if progress.attempts:
        return prompt("retry", feedback=clip(progress.feedback, run.room(MAIN) // 2))
    context = sections(
        run.room(MAIN) // 4,
        plan=prompt_sections.plan_text(state) if len(state.steps) > 1 else "",
        reports_of_earlier_steps=prompt_sections.reports(state.steps_with("completed")),
        background=progress.feedback,
        your_step=prompt_sections.step_text(run, progress.step),
    )
    return prompt("step", context=context)
