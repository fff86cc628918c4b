"""The planner and the judge, which look before they reply."""

import re

import pytest

from my_agent.agent.inquiry import MAX_LOOKS
from tests.support.model import call, plan, step


async def test_the_planner_reads_but_cannot_write(project):
    project.file("SPEC.md", "Use a tilde.")
    looks = [call("read", path="SPEC.md"), call("write", path="early", content=""), call("read", path="/etc/hostname")]
    model = project.script({"planner": [*looks, plan(step("a"))]})
    result = await project.ask(plan="always")
    assert (result.state, result.findings, result.files_changed) == ("COMPLETED", (), ())
    assert "tilde" in model.of("planner")[1].text and "not allowed here" in model.of("planner")[2].text


@pytest.mark.parametrize("reads", [1, 5])
async def test_a_read_that_is_cut_to_fit_says_where_to_go_on(project, reads):
    project.file("SPEC.md", "".join(f"This is line {n} of the text.\n" for n in range(1, 3000)))
    looks = [call("read", path="SPEC.md", offset=100 * n + 1) for n in range(reads)]
    model = project.script({"planner": [*looks, plan(step("a"))]}, context_window=16_000)
    await project.ask(plan="always")
    for result in model.of("planner")[-1].results:
        shown = list(map(int, re.findall(r"line (\d+) of", result)))
        assert shown == list(range(shown[0], shown[-1] + 1)) and f"offset={shown[-1] + 1}.]" in result


async def test_one_that_keeps_looking_loses_its_tools(project):
    model = project.script({"planner": [*(call("read", path=str(n)) for n in range(MAX_LOOKS)), plan(step("a"))]})
    assert (await project.ask(plan="always")).state == "COMPLETED"
    assert ["tools" in request.body for request in model.of("planner")] == [True] * MAX_LOOKS + [False]


async def test_a_judge_that_answers_in_prose_is_asked_again_under_a_schema(project):
    model = project.script({"judge": [call("ls"), "It looks right."]}, provider="llama.cpp")
    assert (await project.ask()).state == "COMPLETED"
    last = model.of("judge")[-1].body
    assert "tools" not in last and "verdict" in str(last["response_format"])


async def test_a_plan_can_be_sent_back_and_then_carried_out(project):
    script = {"planner": [plan(step("a")), plan(step("b"))], "executor": [call("write", path="done", content="")]}
    model = project.script(script)
    first = await project.ask(plan="only")
    second = await project.resume(first.run_id, "Call it b.")
    assert [(r.reason, r.plan.steps[0].id) for r in (first, second)] == [("plan_ready", "a"), ("plan_ready", "b")]
    assert "Call it b." in model.of("planner")[1].text and not model.of("executor")
    done = await project.resume(first.run_id)
    assert (done.state, done.files_changed) == ("COMPLETED", ("done",))
