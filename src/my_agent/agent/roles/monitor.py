"""The Plan Monitor. Rules come first; a model is asked only about what they cannot decide."""

from typing import Literal

from my_agent.agent import changes, prompt_sections
from my_agent.agent.approval import approval_needed
from my_agent.agent.checks import run_checks
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.structured import ask_object, parse
from my_agent.i18n import joined, msg
from my_agent.models.base import Frozen
from my_agent.models.events import QuestionAsked, StepRuled
from my_agent.models.states import State
from my_agent.state.run import StepState
from my_agent.state.threads import Scope

ATTEMPTS_WITHOUT_GAIN = 2


class _Ruling(Frozen):
    decision: Literal["continue", "retry", "replan", "needs_input"]
    reason: str = ""
    step_done: bool | None = None


async def monitor(run: Run) -> State:
    """Rule on one finished step, in plan order, or say where to go once there is none."""
    state = run.state
    progress = next(iter(state.steps_with("finished")), None)
    if progress:
        ruling = await _rule_on(run, progress)
    elif state.replan_cause is not None:
        return State.REPLANNING
    elif state.monitored < len(state.user_messages):
        ruling = await _ask(run, None)
    else:
        return State.EXECUTING if state.steps_with("pending") else State.REVIEWING
    if ruling.decision == "retry" and not (progress and _may_try_again(run, progress)):
        ruling = ruling.model_copy(update={"decision": "replan", "by": "rule"})
    if ruling.decision == "replan" and progress and not ruling.step_done and progress.step.id in state.denied.values():
        # What the step lacks is permission, which no other plan would bring.
        run.commit(ruling.model_copy(update={"decision": "needs_input"}), Scope(step=progress.step.id))
        raise approval_needed(state)
    if ruling.decision == "replan" and state.replan_cause:
        ruling = ruling.model_copy(update={"reason": joined("\n\n", (state.replan_cause, ruling.reason))})
    run.commit(ruling, Scope(step=progress.step.id if progress else None))
    if ruling.decision == "needs_input":
        run.commit(QuestionAsked(question=ruling.reason or msg("The plan cannot go on without you. What should I do?")))
    return State.MONITORING


def _may_try_again(run: Run, progress: StepState) -> bool:
    if limit := run.config.planning.max_step_attempts:
        return progress.attempts < limit
    failures = run.state.failures_of(run.state.as_corrected(progress.step.checks))
    return progress.attempts < ATTEMPTS_WITHOUT_GAIN or 0 < failures < progress.failures


async def _rule_on(run: Run, progress: StepState) -> StepRuled:
    state, step = run.state, progress.step
    scope = Scope(step=step.id)
    ruling = await _ask(run, progress) if state.monitored < len(state.user_messages) else None
    if ruling and ruling.decision == "replan" and "step_done" in ruling.model_fields_set and not ruling.step_done:
        return ruling  # The user may no longer want what its checks would show to be lacking.
    if checks := state.as_corrected(step.checks):
        await changes.drifted(run)
    results = await run_checks(run, checks, scope)
    shortfall = "\n\n".join(prompt_sections.check_text(result) for result in results if not result.passed)
    if progress.out_of_turns and not shortfall:
        turns = run.config.planning.max_step_iterations
        shortfall = msg("Step {step} used its {n} turns without finishing.", step=step.id, n=turns)
    checked = bool(results) and len(results) == len(checks)
    nothing_to_weigh = not (step.checks or step.completion_criteria or state.thread(scope).errors)
    conditions = any(step.id in later.step.depends_on and later.step.preconditions for later in state.steps.values())
    if ruling is None and shortfall:
        return StepRuled(decision="retry", reason=shortfall)
    if ruling is None and (checked or (nothing_to_weigh and not conditions)):
        why = msg("Its checks passed.") if checked else msg("It ended without errors.")
        return StepRuled(decision="continue", reason=why)
    ruling = ruling or await _ask(run, progress, "\n\n".join(map(prompt_sections.check_text, results)))
    if shortfall:
        decision = "retry" if ruling.decision == "continue" else ruling.decision
        reason = ruling.reason if decision == "needs_input" else joined("\n\n", (ruling.reason, shortfall))
        return ruling.model_copy(update={"decision": decision, "reason": reason, "step_done": False})
    return ruling.model_copy(update={"step_done": ruling.decision != "retry" and (ruling.step_done or checked)})


async def _ask(run: Run, progress: StepState | None, checks: str = "") -> StepRuled:
    state, heard = run.state, len(run.state.user_messages)
    texts = prompt_sections.what_was_asked(run) | {
        "later_messages": prompt_sections.bullets(state.user_messages[: state.monitored]),
        "new_messages": prompt_sections.bullets(state.user_messages[state.monitored :]),
        "plan": prompt_sections.plan_in_full(state),
    }
    if progress:
        texts |= {
            "step": prompt_sections.step_text(run, progress.step),
            "tool_results": prompt_sections.activity(run, [state.thread(Scope(step=progress.step.id))], 12_000),
            "checks": checks,
            "report": progress.result,
        }
    scope = Scope("monitor", progress.step.id if progress else None)
    ruling = await ask_object(run, scope, prompt("monitor"), texts, lambda text: parse(text, _Ruling), thinking="off")
    return StepRuled(**ruling.model_dump(exclude_none=True), by="model", heard=heard)
