"""The Adaptive Planner and the Dynamic Replanner."""

from functools import partial

from my_agent.agent import prompt_sections
from my_agent.agent.halt import Halt, RefusedError
from my_agent.agent.inquiry import Inquiry
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.structured import ask_object, parse
from my_agent.agent.withholding import Withholding
from my_agent.context.history import request_entry
from my_agent.i18n import msg
from my_agent.models import plans
from my_agent.models.base import Frozen
from my_agent.models.events import PlanCreated, PlanDecided, PlanRevised
from my_agent.models.plans import Plan, ReplanMode, Step
from my_agent.models.states import Reason, State
from my_agent.state.threads import PLANNER, Scope

OUTLINE_LINES = 150


class _Proposal(Frozen):
    goal: str = ""
    steps: tuple[Step, ...]


class _Revision(Frozen):
    mode: ReplanMode
    reason: str = ""
    steps: tuple[Step, ...]


def _tool_names(run: Run) -> list[str]:
    return [tool.name for tool in run.services.tools]


def _step_format(run: Run) -> str:
    return prompt("step_format", max_steps=run.config.planning.max_steps, tools=", ".join(_tool_names(run)))


async def plan(run: Run) -> State:
    state, interactor = run.state, run.services.interactor
    if state.plan is None or state.plan_choice in ("revise", "refuse"):
        run.commit(PlanCreated(plan=await _propose(run)))
    stops = state.started.plan == "only"
    if stops and not interactor and state.plan_choice is None:
        words = msg(
            "The plan is ready. `my-agent resume {run}` carries it out; add --answer TEXT to send it back.",
            run=state.run_id,
        )
        raise Halt(Reason.PLAN_READY, words, State.NEEDS_INPUT)
    if state.plan and interactor and (stops or state.started.mode == "review") and state.plan_choice is None:
        decision = await interactor.review_plan(state.plan)
        if decision.edited:
            run.commit(PlanCreated(plan=decision.edited.model_copy(update={"version": state.plan.version + 1})))
            decision = decision.model_copy(update={"comment": f"{prompt('plan_edited')} {decision.comment}".strip()})
        run.commit(PlanDecided(decision=decision))
    if state.plan_choice == "refuse":
        raise Halt(Reason.PLAN_REFUSED, msg("You refused the plan."), State.CANCELLED)
    return State.PLANNING if state.plan_choice == "revise" else State.EXECUTING


async def _propose(run: Run) -> Plan:
    state = run.state

    def read(proposal: _Proposal) -> Plan:
        plans.validate(proposal.steps, run.config.planning.max_steps, _tool_names(run))
        return Plan(version=state.plan.version + 1 if state.plan else 1, goal=proposal.goal, steps=proposal.steps)

    texts = await prompt_sections.project(run, OUTLINE_LINES)
    texts |= {"plan_that_the_user_sent_back": prompt_sections.plan_in_full(state)}
    system, withholding = prompt("planner", step_format=_step_format(run)), Withholding(run)
    while True:
        heard = len(state.user_messages)
        inquiry = Inquiry(run, PLANNER, system, texts | prompt_sections.what_was_asked(run, withholding))
        try:
            proposed = await inquiry.ask(_Proposal, read)
        except RefusedError as refusal:
            # Its brief quotes the executor's history, which the executor may not have tried yet.
            if not withholding.try_without_more([*run.conversation.messages(), request_entry(state).message], refusal):
                raise
        else:
            withholding.confirm()
            if not (meanwhile := state.user_messages[heard:]):
                return proposed
            run.note("reminder", prompt("plan_again", messages=prompt_sections.bullets(meanwhile)), PLANNER)


async def replan(run: Run) -> State:
    state, limits = run.state, run.config.planning
    if state.plan is None or state.replan_cause is None:
        return State.EXECUTING
    old, modes = state.plan, list[ReplanMode]()
    if state.spent.local_replans < limits.max_local_replans:
        modes += ["PATCH_STEP", "REPLAN_REMAINDER"]
    if state.spent.full_replans < limits.max_full_replans:
        modes += ["FULL_REPLAN"]
    spent = Halt(
        Reason.REPLAN_BUDGET,
        msg("The plan may not be revised again, and it does not hold: {why}", why=state.replan_cause),
    )
    may_abandon = state.is_steered
    for_user = may_abandon and state.planned_for < state.monitored  # The monitor agrees that a message calls for it.
    if not (modes or may_abandon):
        raise spent
    completed = [progress.step.id for progress in state.steps_with("completed")]
    failed = [progress.step.id for progress in state.steps_with("failed")]
    chosen: list[ReplanMode] = []

    def read(text: str) -> PlanRevised:
        revision = parse(text, _Revision)
        revised = partial(PlanRevised, mode=revision.mode, reason=revision.reason)
        if may_abandon and not revision.steps:
            new = plans.revise(old, "FULL_REPLAN", (), completed)
            return revised(plan=new, diff=plans.diff(old, new), for_user=True, abandoned=True)
        chosen.append(revision.mode)
        if not modes:
            raise spent
        if revision.mode not in modes:
            raise ValueError(f"the budget for {revision.mode} is spent; use {' or '.join(modes)}")
        new = plans.revise(old, revision.mode, revision.steps, completed)
        plans.validate(new.steps, limits.max_steps, _tool_names(run), completed)
        diff = plans.diff(old, new)
        restarted = tuple(step.id for step in new.steps if step.id in (*diff.added, *diff.changed, *failed))
        return revised(plan=new, diff=diff, restarted=restarted, for_user=for_user)

    heard = len(state.user_messages)
    texts = await prompt_sections.project(run, OUTLINE_LINES) | prompt_sections.what_was_asked(run)
    texts |= {
        "plan": prompt_sections.plan_in_full(state),
        "reports": prompt_sections.reports(state.steps.values()),
        "tool_results": prompt_sections.activity(run, [state.thread(Scope(step=id_)) for id_ in failed], 8000),
        "cause": state.replan_cause,
    }
    system = prompt("replanner", modes=", ".join(modes) or "none", step_format=_step_format(run))
    try:
        outcome = await ask_object(run, Scope("replanner"), system, texts, read)
    except Halt as halt:
        raise (spent if halt.reason == Reason.BAD_REPLY and chosen and chosen[-1] not in modes else halt) from None
    if heard < len(state.user_messages):  # It was made without the user's latest words.
        return State.REPLANNING
    run.commit(outcome)
    return State.EXECUTING
