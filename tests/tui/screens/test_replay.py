from tests.support.model import PLANNED, call, plan, step
from tests.support.tui import open_chat


async def test_a_run_is_picked_and_replayed_with_every_control(project):
    failing = call("read", path="missing.txt")
    model = project.script({"analyzer": [PLANNED], "planner": [plan(step("a"))], "executor:a": [failing, "Gave up."]})
    async with open_chat(project, "The request", size=(100, 30)) as ui:
        await ui.shows("PASS", "Enter send")
        live, calls = [line.text for line in ui.lines if "Completed · PASS" in line.text], len(model.requests)
        await ui.send("/runs")
        await ui.shows("› The request ✓")
        await ui.press("enter")
        await ui.shows("Replay", "playing")
        await ui.press("space")
        await ui.shows("paused")
        await ui.press("f")
        await ui.shows("✗ read missing.txt", without=["Gave up."])
        await ui.press("left")
        await ui.shows("● read missing.txt")
        await ui.press("right", "ctrl+o")
        await ui.shows("✗ read missing.txt", "path: missing.txt")
        await ui.press("v")
        await ui.shows("Judge PASS", "under review")
        await ui.press("p")
        await ui.shows("Plan v1", "Goal of a", without=["missing.txt"])
        await ui.press("minus")
        await ui.shows("0.5×")
        await ui.press(*["plus"] * 6, "space")
        await ui.shows("16×", "at the end")
        assert [line.text for line in ui.lines if "Completed · PASS" in line.text] == live
        await ui.press("space", "e")
        await ui.shows("at the end")
        await ui.press("q")
        await ui.shows("Enter send")
    assert len(model.requests) == calls


async def test_the_board_counts_the_net_change(project):
    project.script({"executor": [call("write", path="a.txt", content=text) for text in ("1\n2\n3\n", "4\n5\n")]})
    async with open_chat(project, "The request", size=(100, 30)) as ui:
        await ui.shows("1 file +2", "Enter send")
        await ui.send("/runs")
        await ui.shows("› The request")
        await ui.press("enter")
        await ui.shows("Replay")
        await ui.press("e")
        await ui.shows("at the end", "1 file +2")
