import json

from tests.support.tui import open_chat


async def test_a_model_is_searched_for_chosen_and_saved(project):
    async with open_chat(project) as ui:
        await ui.press("ctrl+p")
        await ui.shows("› fake ✓", "fake-large")
        await ui.type("zzz")
        await ui.press("enter")
        await ui.shows("Nothing matches.")
        await ui.press("ctrl+u")
        await ui.type("LARGE")
        await ui.press("ctrl+s")
        await ui.shows("fake-large · thinking", "Saved as the default")
        await ui.send("Go.")
        await ui.shows("PASS")
    assert (
        project.model.of("executor")[0].body["model"] == json.loads(project.config.read_text())["model"] == "fake-large"
    )


async def test_thinking_and_mode_are_chosen_by_key_or_click_and_escape_chooses_nothing(project):
    async with open_chat(project, thinking="low") as ui:
        await ui.send("/thinking")
        await ui.shows("› low ✓")
        await ui.press("pagedown", "up", "enter")
        await ui.shows("thinking high")
        await ui.send("/mode")
        await ui.shows("› autonomous ✓")
        await ui.press("down", "escape")
        await ui.shows("autonomous mode", without=["Type to search"])
        await ui.send("/mode")
        await ui.shows("Type to search")
        await ui.pilot.click("Picker Menu", offset=(3, 0))
        await ui.shows("strict mode")


async def test_sessions_are_a_tree_from_which_one_is_opened_or_deleted(project):
    project.script({"executor": ["APPLE-ANSWER", "PEAR-ANSWER"]})
    await project.ask("About apples")
    await project.ask("About pears")
    async with open_chat(project, pick_session=True) as ui:
        await ui.shows("About apples", "About pears")
        await ui.type("apples")
        await ui.press("enter")
        await ui.shows("APPLE-ANSWER")
        await ui.send("/clone")
        await ui.idle()
        await ui.press("ctrl+r")
        await ui.shows("└ About apples ✓", "Ctrl+D delete")
        await ui.type("pears")
        await ui.press("ctrl+d")
        await ui.shows("cannot be undone", "› Keep it")
        await ui.press("down", "enter")
        await ui.shows("Deleted session")
    assert not [log for log in project.runs.glob("run_*") if "pears" in log.read_text()]


async def test_theme_and_language_change_at_once_and_are_saved(project):
    async with open_chat(project, "Go.") as ui:
        await ui.shows("Completed", "Enter send")
        await ui.send("/theme")
        await ui.shows("› As the terminal is ✓")
        await ui.press("down", "down", "enter")
        await ui.until(lambda: {s.style.bgcolor.name for s in ui.lines[3] if s.style} == {"#fcfcfa"})
        await ui.send("/language zh")
        await ui.shows("已完成 · ", "通过 PASS", "autonomous 模式", "提问，或描述一个任务", without=["Completed"])
    assert json.loads(project.config.read_text())["ui"] == {"theme": "light", "language": "zh"}
