import asyncio
import json

import pytest

from my_agent.models.errors import UsageError
from my_agent.models.plans import Plan, Step
from my_agent.tui.editor import plan_from_text, plan_to_text
from tests.support.model import PLANNED, call, plan, step
from tests.support.tui import open_chat

WRITE = call("write", path="a.txt", content="new\n")


def colours(ui):
    return {part.style.color.get_truecolor() for line in ui.lines for part in line if part.style and part.style.color}


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr("my_agent.tui.hotkey_guard.READING_SECONDS", 0.05)
    monkeypatch.setattr("my_agent.tui.hotkey_guard.QUIET_AFTER", 0.1)


async def test_a_plan_accepted_with_a_allows_its_edits_and_checks_and_nothing_else(project):
    steps = [WRITE, call("bash", command="touch other"), call("write", path=".mcp.json", content="{}"), "Done."]
    project.script(
        {"analyzer": [PLANNED], "planner": [plan(step("a", checks=["cp a.txt b.txt"]))], "executor:a": steps}
    )
    async with open_chat(project, "Go.", mode="review") as ui:
        await ui.answer("the checks above do not ask", "a")
        await ui.answer("$ touch other", "n")
        await ui.answer("Allow write?", "n")
        await ui.shows("Completed")
    assert sorted(path.name for path in project.workspace.iterdir()) == ["a.txt", "b.txt"]


async def test_a_prompt_names_a_check_and_whole_words_answer_it(project):
    model = project.script({"analyzer": [{"route": "direct_execution", "checks": ["touch c"]}], "executor": [WRITE]})
    async with open_chat(project, "Go.", mode="review") as ui:
        await ui.shows("Allow write?", "all ordinary files")
        await asyncio.sleep(0.05)
        await ui.send("Yes")
        await ui.shows("this exact command")
        await ui.answer("$ touch c", "n")
        await ui.shows("", without=["this exact command"])
        await ui.send("o")
        await ui.idle()
        assert "steering" not in ui.text
    assert [path.name for path in project.workspace.iterdir()] == ["a.txt"]
    assert "Yes" not in model.of("executor")[1].text


async def test_a_prompt_to_leave_the_sandbox_says_so_and_offers_nothing_that_would_not_last(project):
    project.script({"executor": [call("bash", command="touch a", unsandboxed=True)]})
    async with open_chat(project, "Go.", mode="review") as ui:
        await ui.shows("outside the sandbox", "y yes", "Saves unsandboxed(touch a)", without=["session"])


async def test_a_new_theme_reaches_an_open_prompt(project):
    project.script({"executor": [WRITE]})
    async with open_chat(project, "Go.", mode="review") as ui:
        await ui.shows("Allow write?", "y yes")
        dark = ui.app.console.get_style("muted").color.get_truecolor()
        await ui.send("/theme light")
        await ui.until(lambda: dark not in colours(ui))


async def test_a_saved_rule_holds_in_a_new_session_and_in_the_file(project):
    touch = call("bash", command="echo 'a b' | tee -a log")
    project.script({"executor": [touch, "One.", touch, "Two."]}, permissions={"allow": ["bash(make)"]})
    async with open_chat(project, "Go.", mode="review") as ui:
        await ui.answer("Saves bash(tee -a log)", "r")
        await ui.shows("Saved in", "Completed")
        await ui.idle()
        await ui.send("/clear")
        await ui.shows("New session")
        await ui.send("Again.")
        await ui.shows("Two.")
    assert (project.workspace / "log").read_text() == "a b\n" * 2
    saved = json.loads(project.settings().config_file.read_text())
    assert saved["permissions"]["allow"] == ["bash(tee -a log)", "bash(make)"]


@pytest.mark.parametrize("mode", ["autonomous", "strict"])
async def test_a_change_of_mode_settles_the_open_prompt_and_governs_the_rest_of_the_run(project, mode):
    project.script({"executor": [WRITE, call("write", path="b.txt", content="")]})
    async with open_chat(project, "Go.", mode="review") as ui:
        await ui.shows("Allow write?")
        await ui.send(f"/mode {mode}")
        await ui.idle()
    assert len(list(project.workspace.iterdir())) == (2 if mode == "autonomous" else 0)


async def test_the_edited_plan_is_carried_out_and_a_bad_edit_is_kept(project, monkeypatch):
    edits = [("goal: Old", "gaol: New"), ("gaol", "goal")]

    async def edit(app, text, name):
        return text.replace(*edits.pop(0))

    monkeypatch.setattr("my_agent.tui.prompts.edit", edit)
    model = project.script({"analyzer": [PLANNED], "planner": [{"steps": [{"id": "a", "goal": "Old aim"}]}]})
    async with open_chat(project, "Go.", mode="review") as ui:
        await ui.answer("Go ahead with this plan?", "e")
        await ui.answer("cannot be used", "e")
        await ui.answer("your edited plan?", "y")
        await ui.shows("Completed", "Step a: New aim")
    assert "New aim" in model.of("executor")[-1].text and len(model.of("planner")) == 1


def test_a_plan_survives_its_text_and_mistakes_are_named():
    steps = (Step(id="1", goal="是: no", checks=("true",), allowed_tools=()), Step(id="b", goal="x", depends_on=("1",)))
    text = plan_to_text(Plan(version=3, steps=steps))
    assert plan_from_text(text.replace("'true'", "true"), 3, 8, []) == Plan(version=3, steps=steps)
    for bad, cause in [("", "steps"), ("steps: [", "line 1"), (text.replace("checks:", "check:"), "unknown key check")]:
        with pytest.raises(UsageError, match=cause):
            plan_from_text(bad, 1, 8, [])


async def test_a_long_list_of_rules_is_shown_whole_before_it_is_saved(project):
    command = " && ".join([*(f"mkdir -p build/release/assets/part{n}" for n in range(5)), "rm -f calc.py"])
    project.script({"executor": [call("bash", command=command)]})
    async with open_chat(project, "Go.", mode="review", size=(300, 40)) as ui:
        await ui.shows("bash(rm -f calc.py)")
