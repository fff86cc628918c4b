"""Cards for plans, revisions and steps."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from my_agent.i18n import tr
from my_agent.models.plans import Step
from my_agent.models.tools import PlanDecision
from my_agent.tui.cards.parts import Hanging, Spread, boxed, marked, safe
from my_agent.view import wording
from my_agent.view.items import PlanMade, Revision, Ruling, StepAttempt
from my_agent.view.text import one_line, spelled_out


def step_title(step: Step) -> Text:
    title = Text.assemble((f"{one_line(step.id)}: ", "accent"), safe(step.goal))
    if step.depends_on:
        title.append("  " + tr("after {steps}", steps=one_line(", ".join(step.depends_on))), "muted")
    return title


def step_in_full(step: Step) -> RenderableType:
    return Group(step_title(step), *(Hanging(Text(f"{name} ", "muted"), value) for name, value in _terms(step)))


def plan_card(made: PlanMade, unfolded: bool) -> RenderableType:
    plan = made.plan
    steps = (marked("•", "muted", step_in_full(step) if unfolded else step_title(step)) for step in plan.steps)
    title = Text(wording.plan_name(plan), "accent.bold")
    goal = [safe(plan.goal, "bold")] if plan.goal else []
    return boxed(title, "faint", *goal, *steps, *_decision(made.decision))


def revision_card(revision: Revision, unfolded: bool) -> RenderableType:
    revised = revision.revised
    title = Text(f"{wording.plan_name(revised.plan)} · {wording.replan_mode(revised)}", "warn.bold")
    reason = [Hanging(Text(tr("Why") + "  ", "muted"), safe(revised.reason))] if revised.reason else []
    return boxed(title, "faint", *reason, *_plan_diff(revision, unfolded), *_decision(revision.decision))


def attempt_card(attempt: StepAttempt) -> RenderableType:
    title = Text.assemble((tr("Step {id}", id=one_line(attempt.step or "")), "accent.bold"), (": ", "accent.bold"))
    title.append_text(safe(attempt.goal, "bold"))
    if attempt.number > 1:
        title.append("  " + tr("attempt {n}", n=attempt.number), "warn")
    return marked("▌", "accent", title)


def ruling_card(ruling: Ruling) -> RenderableType | None:
    ruled = ruling.ruled
    if ruled.decision == "continue" and not (ruling.step and ruled.by == "model"):
        return None  # The cards above show a rule's reason, and the board ticks the step.
    mark, style, words = wording.step_ruling(ruled.decision, ruling.step)
    if style == "good":  # The review is still to come, and may refute the step.
        style = "muted"
    head = Text.assemble((words, style), "  ", (one_line(ruled.reason, 300), "muted"))
    return marked(mark, style, head if ruled.by == "model" else Spread(head))


def _terms(step: Step) -> Iterator[tuple[str, Text]]:
    yield from ((tr("needs:"), safe(text)) for text in step.preconditions)
    if step.allowed_tools is not None:
        yield tr("tools:"), safe(", ".join(step.allowed_tools) or tr("reading only"))
    yield from ((tr("done when:"), safe(text)) for text in step.completion_criteria)
    yield from ((tr("check:"), Text(spelled_out(command), "teal")) for command in step.checks)


def _plan_diff(revision: Revision, unfolded: bool) -> Iterator[RenderableType]:
    diff = revision.revised.diff
    before = {step.id: step for step in revision.before.steps} if revision.before else {}
    describe = step_in_full if unfolded else step_title
    for step in (before[name] for name in diff.removed if name in before):
        yield marked("-", "bad.bold", Text(step_title(step).plain, "bad"))
    for step in revision.revised.plan.steps:
        if step.id in diff.added:
            yield marked("+", "good.bold", describe(step))
        elif step.id in diff.changed and step.id in before:
            yield marked("~", "warn.bold", Group(step_title(step), *_step_diff(before[step.id], step)))
        else:
            yield marked("•", "muted", Text(step_title(step).plain, "muted"))


def _step_diff(old: Step, new: Step) -> Iterator[RenderableType]:
    if (old.goal, old.depends_on) != (new.goal, new.depends_on):
        yield Text(tr("was: {text}", text=step_title(old).plain.removeprefix(f"{old.id}: ")), "muted")
    old_terms, new_terms = ([f"{name} {value.plain}" for name, value in _terms(step)] for step in (old, new))
    yield from (marked("-", "bad", Text(term, "bad")) for term in old_terms if term not in new_terms)
    yield from (marked("+", "good", Text(term, "good")) for term in new_terms if term not in old_terms)


def _decision(decision: PlanDecision | None) -> Iterator[RenderableType]:
    if decision and decision.choice != "accept":
        words = tr("You sent it back") if decision.choice == "revise" else tr("You refused it")
        yield Text.assemble((words, "warn"), "  ", safe(decision.comment))
