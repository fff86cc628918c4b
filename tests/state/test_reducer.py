import pytest

from my_agent.models import events as ev
from my_agent.models.messages import Usage
from my_agent.models.plans import Plan, Step
from my_agent.models.states import State
from my_agent.models.tools import ToolResult
from my_agent.state.reducer import fold
from my_agent.state.threads import Scope
from tests.support.event_log import EventLog


@pytest.fixture
def story():
    return EventLog()


def mutate(story, before, after=None):
    story.add(ev.ToolStarted(call_id="w", name="write", mutating=True, snapshot=before))
    if after:
        story.add(ev.ToolFinished(call_id="w", name="write", result=ToolResult(text="ok"), snapshot=after))


def spans(segments):
    return [(segment.before, segment.after) for segment in segments]


def test_a_transition_that_the_table_forbids_still_folds(story):
    story.finish(State.COMPLETED)
    run = fold(story.events)
    assert (run.state, run.finished, run.seq) == (State.COMPLETED, True, 2)


def test_a_call_is_open_until_its_result_and_text_is_the_answer(story):
    call_id = story.start_call("read", {"path": "a"})
    assert list(fold(story.events).thread().open_calls) == [call_id]
    story.add(ev.ToolFinished(call_id=call_id, name="read", result=ToolResult(text="x")))
    story.say("Done.")
    run = fold(story.events)
    assert [entry.message.role for entry in run.thread().entries] == ["assistant", "tool", "assistant"]
    assert not run.thread().open_calls and run.answer == "Done."


def test_steps_the_judge_and_subagents_each_have_their_own_history(story):
    story.say("step", step="a")
    story.say("judge", role="judge")
    story.say("child", role="subagent", step="a", parent_call="c")
    run = fold(story.events)
    scopes = Scope(step="a"), Scope("judge"), Scope("subagent", "a", "c")
    assert [run.thread(scope).answer for scope in scopes] == ["step", "judge", "child"] and run.answer is None


@pytest.mark.parametrize(("new_budget", "spent"), [(False, (1, 12)), (True, (0, 0))])
def test_a_resume_keeps_the_totals_and_renews_the_budget_only_when_asked(story, new_budget, spent):
    story.add(ev.ModelCalled(role="executor"))
    story.add(ev.ModelReplied(role="executor", usage=Usage(input_tokens=10, output_tokens=2)))
    story.add(ev.RunResumed(new_budget=new_budget))
    run = fold(story.events)
    assert (run.spent.calls, run.spent.tokens) == spent and (run.model_calls, run.usage.input_tokens) == (1, 10)


def test_a_resume_adds_to_the_checks_and_cannot_lift_a_requirement(story):
    story.add(ev.RunResumed(checks=("a",), require_checks=True))
    story.add(ev.RunResumed(checks=("b", "a")))
    started = fold(story.events).started
    assert started.checks == ("a", "b") and started.require_checks


def test_only_changes_inside_its_calls_are_the_runs_own(story):
    mutate(story, "s0", "s1")
    mutate(story, "s2", "s3")
    run = fold(story.events)
    assert spans(run.segments) == [("s0", "s1"), ("s2", "s3")]
    assert spans(run.all_changes) == [("s0", "s1"), ("s1", "s2"), ("s2", "s3")]


def test_what_a_killed_call_changed_is_the_runs_own(story):
    mutate(story, "s0")
    story.add(ev.RunResumed(snapshot="s1"))
    assert spans(fold(story.events).segments) == [("s0", "s1")]


@pytest.mark.parametrize(
    ("decision", "status", "attempts"),
    [("continue", "completed", 1), ("retry", "pending", 1), ("replan", "failed", 1), ("needs_input", "pending", 0)],
)
def test_a_ruling_sets_the_steps_status_and_a_question_costs_no_attempt(story, decision, status, attempts):
    story.plan("a")
    story.add(ev.StepStarted(brief="Go."), step="a")
    story.add(ev.StepRuled(decision=decision), step="a")
    progress = fold(story.events).steps["a"]
    assert (progress.status, progress.attempts) == (status, attempts)


def test_a_revision_keeps_completed_steps_and_records_the_checks_that_it_drops(story):
    first, second = Step(id="a", goal="A"), Step(id="b", goal="B")
    story.add(ev.PlanCreated(plan=Plan(steps=(first, second.model_copy(update={"checks": ("make test",)})))))
    story.add(ev.StepRuled(decision="continue"), step="a")
    story.add(ev.PlanRevised(plan=Plan(version=2, steps=(first, second)), mode="PATCH_STEP", restarted=("b",)))
    run = fold(story.events)
    assert [progress.status for progress in run.steps.values()] == ["completed", "pending"]
    assert (run.dropped_checks, run.spent.local_replans) == (["make test"], 1)


def test_the_same_result_again_counts_as_repeating_until_the_user_speaks(story):
    for _ in range(3):
        story.call("read", {"path": "a"})
    assert fold(story.events).thread().repeating == 2
    story.add(ev.UserSpoke(kind="steer", text="Try b."))
    story.add(ev.UserHeard(count=1))
    thread = fold(story.events).thread()
    assert (thread.repeating, thread.entries[-1].message.text) == (0, "Try b.")
