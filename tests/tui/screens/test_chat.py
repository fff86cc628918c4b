import subprocess
import threading

import pytest
from textual.events import MouseScrollUp

from my_agent.app.session_choice import SessionChoice
from my_agent.tui import status
from tests.support.model import PLANNED, Reply, call, plan, step
from tests.support.tui import open_chat

LONG_ANSWER = "\n\n".join(f"Paragraph {n}." for n in range(60))


def held(reply):
    """A reply that waits until the test lets it go."""
    gate = threading.Event()
    return gate, lambda request: gate.wait(30) and reply


async def test_an_answer_is_under_review_until_the_verdict_and_the_footer_adds_up(project):
    gate, verdict = held({"verdict": "PASS"})
    project.script({"executor": ["答案是**四十二**"], "judge": [verdict]}, price={"input": 100, "output": 100})
    subprocess.run(["git", "init", "-qb", "topic", project.workspace], check=True)
    async with open_chat(project, banner="A [demo") as ui:
        await ui.type("六乘七")  # Before the runtime is there.
        await ui.press("ctrl+s")
        await ui.shows("› 六乘七", "答案是四十二", "under review", "Reviewing")
        gate.set()
        await ui.shows("Judge PASS", "work (topic)", "fake · thinking", "autonomous mode", without=["under review"])
        await ui.shows("↓60", "$0.", "context", "cache 0%", "A [demo")
    assert "--resume" in ui.chat.farewell and f"--config {project.config}" in ui.chat.farewell


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_the_plan_panel_follows_steps_attempts_and_a_revision(project, size):
    gate, reply = held("Done.")
    project.script({
        "analyzer": [PLANNED],
        "planner": [plan(step("a", goal="Tidy [/tmp] and [b"), step("b", depends_on=["a"], checks=["test -f x"]))],
        "executor:b": ["Tried.", reply],
        "replanner": [{"mode": "REPLAN_REMAINDER", "reason": "x cannot be made", "steps": [step("c")]}],
        "judge": [{"verdict": "PASS", "accepted_findings": ["f1"]}],
    })  # fmt: skip
    async with open_chat(project, "Go.", size=size, mode="yolo") as ui:
        await ui.shows("1/2", "✓ a: Tidy [/tmp] and [b", "after a · attempt 2", "Executing")
        gate.set()
        await ui.shows("Not proven · Completed")
        if size == (80, 24):
            for _ in range(3):
                ui.app.post_message(MouseScrollUp(None, 5, 5, 0, 0, 0, False, False, False))
        await ui.shows("Plan v2", "x cannot be made", "- b: Goal of b", "+ c: Goal of c")


async def test_a_failure_says_why_and_what_to_do(project):
    project.script({"executor": [Reply("bad key", status=401)]})
    async with open_chat(project, "Go.") as ui:
        await ui.shows("✗ Failed", "Why", "bad key", "/login sets another key.")


@pytest.mark.parametrize("key", ["escape", "ctrl+c"])
async def test_output_shows_live_and_a_key_cancels_then_twice_quits(project, key):
    project.script({"executor": [call("bash", command="echo live-$((1+1)); sleep 60")]})
    async with open_chat(project, "Go.", mode="yolo") as ui:
        await ui.shows("live-2", "running")
        await ui.press(key)
        await ui.shows("■ Cancelled", "Enter send", without=["running"])
        await ui.press(key)
        await ui.shows("Press it again to quit.")
        ui.burst(key)
        await ui.until(lambda: ui.app.return_value == 0)


async def test_typing_steers_a_run_and_tab_queues(project):
    gate, reply = held(call("ls"))
    model = project.script({"executor": [reply, "First.", "Second."]})
    async with open_chat(project, "Go.") as ui:
        await ui.shows("Executing")
        await ui.send("Use tabs")
        await ui.type("Then this")
        await ui.press("tab")
        await ui.shows("steering › Use tabs", "1 queued")
        gate.set()
        await ui.shows("First.", "› Then this", "Second.")
    assert "Use tabs" in model.of("executor")[1].text
    assert "Then this" not in model.of("executor")[1].text


async def test_cards_fold_by_key_and_by_click(project):
    project.file("a.txt", "INSIDE-THE-FILE\n")
    thinking = Reply(calls=[("task", {"prompt": "Look"})], reasoning="First thought.\n" + "pad " * 60 + "LAST-THOUGHT")
    project.script({"executor": [thinking, call("read", path="a.txt")], "subagent": [call("ls"), "A report."]})
    async with open_chat(project, "Go.", size=(100, 60), mode="yolo") as ui:
        await ui.shows("PASS", "First thought.", "│ ✓ ls", "A report.", without=["LAST-THOUGHT", "INSIDE-THE-FILE"])
        await ui.press("ctrl+o")
        await ui.shows("LAST-THOUGHT", "INSIDE-THE-FILE")
        await ui.press("ctrl+o")
        await ui.shows(without=["LAST-THOUGHT"])
        await ui.pilot.click(offset=(5, next(y for y, line in enumerate(ui.lines) if "read a.txt" in line.text)))
        await ui.type("still typing")
        await ui.shows("INSIDE-THE-FILE", "still typing", without=["LAST-THOUGHT"])


async def test_scrolling_stays_where_the_user_put_it(project):
    gate, verdict = held({"verdict": "PASS"})
    project.script({"executor": [LONG_ANSWER], "judge": [verdict]})
    async with open_chat(project, "Go.", size=(80, 24)) as ui:
        await ui.shows("Paragraph 59.", "under review")
        await ui.press("home")
        await ui.shows("› Go.", "End returns to the latest")
        await ui.press("pagedown")
        await ui.shows("Paragraph 9.", without=["› Go."])
        gate.set()
        await ui.shows("── Completed", "Paragraph 9.", without=["PASS"])
        await ui.press("end")
        await ui.shows("PASS", without=["End returns"])
        await ui.press("pageup")
        await ui.shows("Paragraph 50.", without=["PASS"])


async def test_the_answer_and_a_dragged_selection_are_copied(project, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "remote")  # So the terminal's clipboard is used, and not this machine's.
    project.script({"executor": ["复制 **this**"]})
    async with open_chat(project, "Go.") as ui:
        await ui.shows("PASS")
        await ui.press("ctrl+y")
        await ui.until(lambda: ui.app.clipboard == "复制 **this**")
        row = next(y for y, line in enumerate(ui.lines) if "复制" in line.text)
        await ui.pilot.mouse_down(offset=(3, row))
        await ui.pilot.hover(offset=(9, row))
        await ui.pilot.mouse_up(offset=(9, row))
        await ui.until(lambda: ui.app.clipboard == "复制 th")


async def test_a_session_is_redrawn_on_return_and_ctrl_l_starts_another(project):
    model = project.script({"executor": ["OLD-ANSWER", "NEW-ANSWER"]})
    await project.ask("OLD-REQUEST")
    async with open_chat(project, choice=SessionChoice("continue")) as ui:
        await ui.shows("› OLD-REQUEST", "OLD-ANSWER", "PASS")
        await ui.press("ctrl+l")
        await ui.shows("New session", without=["OLD-ANSWER"])
        await ui.send("Afresh")
        await ui.shows("NEW-ANSWER")
    assert "OLD-REQUEST" not in model.of("executor")[-1].text


async def test_thinking_is_cycled_and_commands_report_back(project):
    async with open_chat(project, thinking="low", mode="yolo") as ui:
        await ui.shows("thinking low")
        await ui.press("shift+tab")
        await ui.shows("thinking medium")
        await ui.press("ctrl+t")
        await ui.shows("thinking high")
        await ui.send("!echo '[/x]' $((6*7))")
        await ui.shows("[/x] 42")
        await ui.send("/nonsense")
        await ui.shows("✗ There is no command /nonsense")
        await ui.send("/keys")
        await ui.shows("Earlier input")
        await ui.send("/help")
        await ui.shows("/plan", "/theme")
    assert ui.chat.farewell == ""


async def test_a_refused_request_returns_to_the_input(project):
    project.script({}, hooks={"user_input": [{"command": "echo not today >&2; exit 2"}]})
    async with open_chat(project, "Keep me") as ui:
        await ui.shows("not today")
        assert ui.draft == "Keep me"


@pytest.mark.parametrize(("bell", "rings"), [(True, 2), (False, 0)])
async def test_the_bell_rings_for_a_question_and_at_the_end_of_long_work(project, monkeypatch, bell, rings):
    monkeypatch.setattr(status, "LONG_RUN_SECONDS", 0)
    project.script({"executor": [call("ask_user", question="Which?")]}, ui={"bell": bell})
    async with open_chat(project) as ui:
        rung = []
        ui.app.bell = lambda: rung.append(True)
        await ui.send("Go.")
        await ui.shows("Type your reply")
        await ui.send("That one")
        await ui.shows("PASS", "Enter send")
    assert len(rung) == rings


async def test_no_timer_runs_when_idle(project):
    async with open_chat(project, "Go.") as ui:
        await ui.shows("PASS", "Enter send")
        timers = [timer for widget in ui.chat.query() for timer in widget._timers]
        assert not [timer for timer in timers if timer._task and not timer._task.done() and timer._active.is_set()]
        await ui.until(lambda: {worker.node for worker in ui.app.workers} == {ui.chat})


async def test_no_color_leaves_none(project, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    project.script({"executor": [call("write", path="a.py", content="x = 1\n"), "```python\nx = 1\n```"]})
    async with open_chat(project, "Go.") as ui:
        await ui.shows("Completed", "1 + x = 1")
        styles = [segment.style for line in ui.lines for segment in line if segment.style]
        assert not [c for style in styles for c in (style.color, style.bgcolor) if c and not c.is_default]


async def test_at_a_limit_enter_alone_goes_on(project):
    project.script({"executor": [call("ls"), "All done."]}, max_iterations=1)
    async with open_chat(project, "Go.") as ui:
        await ui.shows("Press Enter to go on with a new budget")
        await ui.press("enter")
        await ui.shows("All done.", "Completed", without=["Press Enter"])
