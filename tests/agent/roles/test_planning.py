import asyncio
import threading

import pytest

from my_agent.models.tools import Approval, PlanDecision
from tests.support.chatting import Held
from tests.support.model import PLANNED, Reply, call, forever, plan, step

pytestmark = pytest.mark.no_sandbox


def planned(*steps, **script):
    return {"analyzer": [PLANNED], "planner": [plan(*steps)], **script}


@pytest.mark.parametrize(
    ("flags", "config", "roles"),
    [
        ({}, {}, {"analyzer", "executor", "judge"}),
        ({"plan": "never"}, {}, {"executor", "judge"}),
        ({}, {"planning": {"enabled": False}}, {"executor", "judge"}),
        ({"plan": "always"}, {"planning": {"enabled": False}}, {"planner", "executor", "responder", "judge"}),
    ],
)
async def test_flags_and_configuration_override_the_analyzer(project, flags, config, roles):
    model = project.script({"planner": [plan(step("a"))]}, **config)
    assert (await project.ask("你好", **flags)).state == "COMPLETED"
    assert {request.role for request in model.requests} == roles


@pytest.mark.parametrize("reply", ["no idea", {"route": "sideways"}, Reply(status=400)])
async def test_an_unusable_analysis_means_direct_execution(project, reply):
    model = project.script({"analyzer": forever(reply), "executor": ["The answer."]})
    assert (await project.ask()).answer == "The answer." and len(model.of("executor")) == 1


async def test_the_early_reply_is_neither_shown_nor_run_when_there_is_a_plan(project):
    late = Reply('{"route": "requires_plan"}', delay=0.2)
    early = Reply("EARLY", calls=[("write", {"path": "early", "content": ""})])
    project.script({"analyzer": [late], "planner": [plan(step("a"))], "executor": [early]})
    async with project.session() as session:
        updates = project.runtime.bus.subscribe()
        assert (await session.submit("Go.")).state == "COMPLETED"
    assert "EARLY" not in str(updates.drain()) and not (project.workspace / "early").exists()


async def test_an_invalid_plan_goes_back_with_the_reason(project):
    steps = [step("a", allowed_tools=["shell"])]
    model = project.script({"analyzer": [PLANNED], "planner": [plan(*steps), plan(step("a"))]})
    assert (await project.ask()).state == "COMPLETED"
    assert "unknown tool 'shell'" in model.of("planner")[1].messages[-1]["content"]


async def test_a_step_that_its_checks_decide_needs_no_monitor_and_its_check_runs_once(project):
    model = project.script(
        planned(step("a", checks=["test -f a"]), **{"executor:a": [call("write", path="a", content="")]})
    )
    result = await project.ask()
    assert result.assurance == "checked" and not model.of("monitor")
    assert len(project.events(result.run_id, "check_finished")) == 1


async def test_the_monitor_sees_tool_errors_and_its_retry_reaches_the_step(project):
    script = {
        "executor:a": [call("read", path="absent.txt")],
        "monitor": [{"decision": "retry", "reason": "LOOK-AGAIN"}],
    }
    model = project.script(planned(step("a"), **script))
    assert (await project.ask()).state == "COMPLETED"
    assert "absent.txt" in model.of("monitor")[0].text and "LOOK-AGAIN" in model.of("executor", "a")[-1].text


async def test_the_monitors_question_waits_and_the_answer_reaches_the_step(project):
    asks = {"decision": "needs_input", "reason": "Which database?"}
    model = project.script(planned(step("a", completion_criteria=["chosen"]), monitor=[asks]))
    waiting = await project.ask()
    assert (waiting.state, waiting.question) == ("NEEDS_INPUT", "Which database?")
    assert (await project.resume(waiting.run_id, "SQLITE")).state == "COMPLETED"
    assert "SQLITE" in model.of("executor", "a")[-1].text and "SQLITE" in model.of("judge")[0].text


async def test_a_replan_that_reuses_a_completed_id_neither_changes_that_step_nor_loses_the_work(project):
    revision = {"mode": "FULL_REPLAN", "reason": "Start over.", "steps": [step("a", goal="Other work")]}
    rulings = [{"decision": "replan", "reason": "It cannot work."}]
    project.script(planned(step("a"), step("b", completion_criteria=["x"]), monitor=rulings, replanner=[revision]))
    result = await project.ask()
    (revised,) = (event.data for event in project.events(result.run_id, "plan_revised"))
    assert [(s.id, s.goal) for s in revised.plan.steps] == [("a", "Goal of a"), ("a.v2", "Other work")]
    assert (revised.plan.version, revised.diff.added, revised.diff.removed) == (2, ("a.v2",), ("b",))
    assert [event.step for event in project.events(result.run_id, "step_started")] == ["a", "b", "a.v2"]


async def test_replans_stop_at_their_budget(project):
    failing = step("a", checks=["false"])
    modes = ["PATCH_STEP", "REPLAN_REMAINDER", "PATCH_STEP", "FULL_REPLAN", "FULL_REPLAN"]
    model = project.script(planned(failing, replanner=[{"mode": mode, "steps": [failing]} for mode in modes]))
    result = await project.ask()
    assert result.reason == "replan_budget" and "is spent" in model.of("replanner")[3].text
    assert len(project.events(result.run_id, "plan_revised")) == 3 and len(model.of("executor", "a")) == 8


async def test_dropping_a_failing_check_is_a_finding(project):
    project.script(planned(step("a", checks=["false"]), replanner=[{"mode": "PATCH_STEP", "steps": [step("a")]}]))
    result = await project.ask()
    assert (result.reason, [f.kind for f in result.findings]) == ("finding_not_accepted", ["check_dropped"])


async def test_a_read_only_step_cannot_write_through_the_shell_or_a_subagent(project):
    sneak = call("bash", command="touch made")
    script = {"executor:a": [sneak, call("task", prompt="Touch it.")], "subagent": [sneak]}
    model = project.script(planned(step("a", allowed_tools=[]), **script))
    await project.ask()
    assert "not allowed" in model.of("subagent")[1].results[0] and not (project.workspace / "made").exists()


async def test_read_only_steps_run_together_and_a_writer_alone(project):
    together = threading.Barrier(2, timeout=20)
    readers = {f"executor:{id}": [lambda _: f"Seen by {together.wait()}."] for id in "ab"}
    project.script(planned(step("a", allowed_tools=[]), step("b", allowed_tools=["read"]), step("c"), **readers))
    result = await project.ask()
    order = [(e.type[5:], e.step) for e in project.events(result.run_id) if e.type in ("step_started", "step_ruled")]
    assert order == [
        ("started", "a"),
        ("started", "b"),
        ("ruled", "a"),
        ("ruled", "b"),
        ("started", "c"),
        ("ruled", "c"),
    ]


async def test_steering_a_planned_run_revises_the_plan_and_the_judge_is_told(project):
    loop, steered = asyncio.get_running_loop(), threading.Event()

    def steer_meanwhile(_):
        loop.call_soon_threadsafe(lambda: (session.steer("Use YAML, not JSON."), steered.set()))
        steered.wait(20)
        return call("write", path="a", content="")

    def monitor(request):
        assert "<new_messages>\\n- Use YAML" in request.text
        return {"decision": "replan", "reason": "The user wants YAML."}

    revision = {"mode": "REPLAN_REMAINDER", "reason": "YAML", "steps": [step("yaml", depends_on=["a"])]}
    script = {"executor:a": [steer_meanwhile], "monitor": [monitor], "replanner": [revision]}
    model = project.script(planned(step("a", checks=["test -f a"]), step("json", depends_on=["a"]), **script))
    async with project.session() as session:
        result = await session.submit("Write the settings.")
    assert result.state == "COMPLETED"
    assert [event.step for event in project.events(result.run_id, "step_started")] == ["a", "yaml"]
    told = [model.of("executor", "a")[1], model.of("executor", "yaml")[0], *model.of("replanner"), *model.of("judge")]
    assert len(told) == 4 and all("Use YAML, not JSON." in request.text for request in told)


async def steered_during(project, script, role, reply):
    """Run a request, in which a message comes while this role's first reply is awaited."""
    script[role] = [held := Held(reply), *script.get(role, ())]
    model = project.script(script)
    async with project.session() as session:
        running = asyncio.create_task(session.submit("Write the settings."))
        await held.reached()
        session.steer("Use YAML.")
        held.release()
        result = await running
    assert result.state == "COMPLETED"
    return model, [event.step for event in project.events(result.run_id, "step_started")]


async def test_later_steps_find_a_message_once_where_it_was_said(project):
    model, _ = await steered_during(project, planned(step("a"), step("b"), step("c")), "executor:a", "Done.")
    assert [model.of("executor", id)[-1].text.count("Use YAML.") for id in "abc"] == [1, 1, 1]


async def test_a_message_during_planning_shapes_the_plan(project):
    model, steps = await steered_during(project, planned(step("yaml")), "planner", plan(step("json")))
    assert steps == ["yaml"] and "Use YAML." in model.of("planner")[1].text


async def test_a_message_during_replanning_shapes_the_revision(project):
    json, yaml = ({"mode": "FULL_REPLAN", "steps": [step(id)]} for id in ("json", "yaml"))
    script = planned(step("a", completion_criteria=["It works."]), monitor=[{"decision": "replan"}], replanner=[yaml])
    model, steps = await steered_during(project, script, "replanner", json)
    assert steps == ["a", "yaml"] and "Use YAML." in model.of("replanner")[1].text


class Reviewer:
    def __init__(self, *decisions):
        self.decisions = iter(decisions)

    async def review_plan(self, plan):
        return next(self.decisions)

    async def approve(self, request):
        return Approval(choice="once")


async def test_a_plan_that_is_sent_back_is_made_again_with_the_comment(project):
    model = project.script({"analyzer": [PLANNED], "planner": [plan(step("a", checks=["false"])), plan(step("b"))]})
    reviewer = Reviewer(PlanDecision(choice="revise", comment="SMALLER"), PlanDecision(choice="accept"))
    result = await project.ask(interactor=reviewer, mode="review")
    assert result.state == "COMPLETED" and "SMALLER" in model.of("planner")[1].text and not model.of("executor", "a")


async def test_a_refused_plan_runs_nothing(project):
    model = project.script(planned(step("a")))
    result = await project.ask(interactor=Reviewer(PlanDecision(choice="refuse")), mode="review")
    assert (result.state, result.reason) == ("CANCELLED", "plan_refused") and not model.of("executor", "a")


async def test_a_fact_that_one_step_keeps_reaches_the_next_and_the_judge(project):
    keep = call("memory", scope="session", text="PORT-IS-8123")
    model = project.script(planned(step("a"), step("b"), **{"executor:a": [keep]}))
    await project.ask()
    assert "PORT-IS-8123" in model.of("executor", "b")[0].text and "- PORT-IS-8123" in model.of("judge")[0].text


async def test_half_a_character_in_a_plan_does_no_harm(project):
    project.script(planned(step("a", completion_criteria=["It shows \ud83d"])))
    assert (await project.ask()).state == "COMPLETED"


async def test_steps_and_the_next_request_start_from_what_was_read_and_done(project):
    project.file("spec", "SPEC-TEXT")
    project.file("other", "OTHER-TEXT")
    script = {"analyzer": [PLANNED], "planner": [call("read", path="spec"), plan(step("a"), step("b"))]}
    model = project.script(script | {"executor:a": [call("read", path="other")]})
    async with project.session() as session:
        await session.submit("Follow the spec.")
        await session.submit("And now?")
    last_of_a, first_of_b = model.of("executor", "a")[-1], model.of("executor", "b")[0]
    assert first_of_b.messages[: len(last_of_a.messages)] == last_of_a.messages
    for request in (first_of_b, model.of("judge")[0], model.of("executor")[-1]):
        assert request.text.count("SPEC-TEXT") == request.text.count("OTHER-TEXT") == 1


async def test_a_step_starts_from_an_earlier_steps_compaction(project):
    for n in range(12):
        project.file(f"f{n}", f"words of file {n}\n" * 300)
    reads = {"executor:a": [call("read", path=f"f{n}") for n in range(12)]}
    project.script(planned(step("a"), step("b"), **reads), context_window=16_000)
    result = await project.ask()
    sizes = [event.data.tokens_before for event in project.events(result.run_id, "compacted")]
    assert result.state == "COMPLETED" and 0 < max(sizes) < 16_000  # All that was read would be more.


@pytest.mark.parametrize(("command", "turns"), [("true", 1), ("false", 2)])
async def test_a_step_ends_with_its_last_calls_only_if_they_worked(project, command, turns):
    last = Reply(calls=[("bash", {"command": command}), ("end_step", {"report": "ALL-WELL"})])
    model = project.script(planned(step("a"), **{"executor:a": [last]}))
    await project.ask()
    assert len(model.of("executor", "a")) == turns
    assert ("ALL-WELL" in model.of("responder")[0].text) == (turns == 1)


async def test_without_a_plan_there_is_no_step_to_end(project):
    model = project.script({"executor": [call("end_step", report="Over."), "The answer."]})
    assert (await project.ask()).answer == "The answer." and "not allowed" in model.of("executor")[1].results[0]


async def test_the_answer_is_written_from_the_final_checks(project):
    writes = {f"executor:{id}": [call("write", path="n", content=f"SAYS-{id}")] for id in "ab"}
    model = project.script(planned(step("a", checks=["cat n"]), step("b"), **writes))
    await project.ask()
    assert "SAYS-b" in model.of("responder")[0].text and "SAYS-a" not in model.of("responder")[0].text


async def test_a_final_check_that_fails_goes_back_before_any_answer_is_written(project):
    script = {
        "executor:a": [call("write", path="a", content="")],
        "executor:b": [call("bash", command="rm a")],
        "executor": [call("write", path="a", content=""), "Mended."],
    }
    model = project.script(planned(step("a", checks=["test -f a"]), step("b"), **script), parallel_requests=False)
    result = await project.ask()
    assert (result.state, result.answer) == ("COMPLETED", "Mended.") and not model.of("responder")


NO_STEPS = {"mode": "REPLAN_REMAINDER", "steps": []}


@pytest.mark.parametrize("replans", [0, 1])
async def test_on_the_users_word_a_plan_is_abandoned_with_its_checks(project, replans):
    script = {
        "executor:a": [call("ask_user", question="Which format?"), "Stopped."],
        "monitor": [{"decision": "replan", "reason": "Withdrawn."}],
        "replanner": [NO_STEPS],
        "executor": [call("ls"), "It is MIT."],
    }
    limits = {"max_local_replans": replans, "max_full_replans": replans}
    steps = step("a", checks=["test -f a"]), step("b", checks=["test -f b"])
    project.script(planned(*steps, **script), planning=limits, parallel_requests=False)
    result = await project.resume((await project.ask()).run_id, "Forget that. Which licence is this under?")
    assert (result.state, result.answer, result.findings, result.checks) == ("COMPLETED", "It is MIT.", (), ())
    assert [event.step for event in project.events(result.run_id, "step_started")] == ["a"]


async def test_without_the_users_word_a_failing_step_cannot_be_abandoned(project):
    project.script(planned(step("a"), step("b", checks=["false"]), replanner=[NO_STEPS]))
    result = await project.ask()
    assert result.state == "FAILED" and [finding.kind for finding in result.findings] == ["check_dropped"]


async def test_a_monitor_that_hears_the_user_cannot_pass_a_failed_check(project):
    script = {"executor:a": [call("ask_user", question="Which?"), "Done.", call("write", path="a", content="")]}
    project.script(planned(step("a", checks=["test -f a"]), **script))
    result = await project.resume((await project.ask()).run_id, "Either.")
    assert [event.data.decision for event in project.events(result.run_id, "step_ruled")] == ["retry", "continue"]


@pytest.mark.parametrize(
    ("said", "ruling"), [("Either.", "continue"), ("Either.", "retry"), ("go on", "replan")], ids=str
)
async def test_a_message_that_asks_for_no_other_plan_lets_no_check_go(project, said, ruling):
    script = {"executor:b": [call("ask_user", question="Which?")], "monitor": [{"decision": ruling}]}
    limits = {"max_step_attempts": 1 if ruling == "retry" else 2}
    project.script(planned(step("a"), step("b", checks=["false"]), replanner=[NO_STEPS], **script), planning=limits)
    result = await project.resume((await project.ask()).run_id, said)
    assert result.state == "FAILED" and [finding.kind for finding in result.findings] == ["check_dropped"]


async def test_abandoning_a_plan_excuses_no_check_that_was_dropped_before(project):
    script = {
        "executor:b": [call("ask_user", question="Which?")],
        "monitor": [{"decision": "replan", "step_done": False}],
        "replanner": [{"mode": "PATCH_STEP", "steps": [step("a")]}, NO_STEPS],
    }
    model = project.script(planned(step("a", checks=["false"]), step("b", checks=["test -f b"]), **script))
    result = await project.resume((await project.ask()).run_id, "Leave out b.")
    assert [finding.detail for finding in result.findings] == ["A revision of the plan dropped the check `false`."]
    assert "Goal of b" in model.of("judge")[0].text
    assert {event.data.command for event in project.events(result.run_id, "check_started")} == {"false"}


async def test_a_message_that_only_renews_the_budget_excuses_no_dropped_check(project):
    patches = [{"mode": "PATCH_STEP", "steps": [step("a", checks=checks)]} for checks in (["false"], [])]
    limits = {"max_local_replans": 1, "max_full_replans": 0}
    project.script(planned(step("a", checks=["false"]), replanner=patches), planning=limits)
    result = await project.resume((await project.ask()).run_id, "Try harder.")
    assert (result.reason, [f.kind for f in result.findings]) == ("finding_not_accepted", ["check_dropped"])
