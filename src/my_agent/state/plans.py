"""The reducer's rules for a plan and its steps."""

from collections.abc import Iterable

from my_agent.models import events as e
from my_agent.models.messages import Message
from my_agent.models.plans import Plan
from my_agent.state.run import RunState, StepState, UserMessage
from my_agent.state.threads import PLANNER, Thread

PLAN_QUESTION = "Is this plan right?"


def apply_to_plan(run: RunState, event: e.Event) -> None:
    match data := event.data:
        case e.PlanCreated():
            _adopt(run, data.plan, run.steps)
            run.plan_choice = None
            entries = run.threads.pop(PLANNER, Thread()).entries
            run.planner_reads.entries += [each for each in entries if each.message.calls or each.message.role == "tool"]
        case e.PlanDecided():
            run.plan_choice = data.decision.choice
            if data.decision.allow and run.plan:
                run.allowed_checks = tuple(check for step in run.plan.steps for check in step.checks)
            if data.decision.comment:
                run.hear(UserMessage(data.decision.comment, question=PLAN_QUESTION))
            if data.decision.comment or data.decision.choice == "revise":
                run.monitored = run.planned_for = len(run.user_messages)  # The planner hears it, so no monitor need.
        case e.PlanRevised():
            before = [] if data.for_user else run.model_checks
            if data.for_user:
                run.withdrawn += [each.step for each in run.steps.values() if each.step not in data.plan.steps]
            _adopt(run, data.plan, data.restarted)
            for id_ in run.steps.keys() & set(data.restarted):
                run.steps[id_].feedback = f"The plan was revised: {data.reason}\nWhat led to that: {run.replan_cause}"
            standing = run.model_checks
            run.dropped_checks = [each for each in dict.fromkeys(run.dropped_checks + before) if each not in standing]
            run.replan_cause = None
            if data.abandoned:
                run.abandoned = True
            elif data.mode == "FULL_REPLAN":
                run.spent.full_replans += 1
            else:
                run.spent.local_replans += 1
        case e.StepStarted():
            if progress := run.steps.get(event.step or ""):
                progress.status, progress.attempts = "running", data.attempt
            if not (thread := run.thread_of(event)).entries:
                run.inherit(thread)
            thread.add(event, Message.user(data.brief), pinned=True)
            thread.turns = 0
            thread.errors.clear()
            thread.start_afresh()
        case e.StepFinished():
            if progress := run.steps.get(event.step or ""):
                progress.status, progress.out_of_turns = "finished", data.out_of_turns
                progress.result = run.thread_of(event).answer or ""
        case e.StepRuled():
            run.monitored = max(run.monitored, data.heard)
            if run.replan_cause is None and not (data.decision == "replan" and data.by == "model"):
                run.planned_for = max(run.planned_for, data.heard)
            if data.decision == "replan":
                run.replan_cause = data.reason
            if (progress := run.steps.get(event.step or "")) is None:
                return
            progress.failures = run.failures_of(run.as_corrected(progress.step.checks))
            if data.decision == "continue" or data.step_done:
                progress.status = "completed"
            else:
                progress.status, progress.feedback = "failed" if data.decision == "replan" else "pending", data.reason
                if data.decision == "needs_input":
                    progress.attempts -= 1


def _adopt(run: RunState, plan: Plan, restarted: Iterable[str]) -> None:
    fresh = set(restarted)
    run.plan, run.planned_for = plan, len(run.user_messages)
    run.steps = {
        step.id: run.steps[step.id] if step.id in run.steps and step.id not in fresh else StepState(step)
        for step in plan.steps
    }
