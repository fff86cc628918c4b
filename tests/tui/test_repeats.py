from my_agent.view.report.page import render_report
from tests.support.model import call
from tests.support.tui import open_chat

TEST = "import unittest, age\nclass T(unittest.TestCase):\n    def test_age(self): assert age.AGE == 2\n"


async def test_a_plan_and_a_check_are_each_on_the_screen_once_until_unfolded(project):
    project.file("age.py", "AGE = 1\n")
    project.file("test_age.py", TEST)
    plan = {"steps": [{"id": "a", "goal": "Raise the age", "checks": ["python -m unittest -q"]}]}
    project.script({"planner": [plan], "executor": [call("write", path="age.py", content="AGE = 2\n"), "Done."]})
    async with open_chat(project, "Go.", size=(140, 70), plan="always") as ui:
        await ui.shows("Proven · Completed")
        assert [ui.text.count(fact) for fact in ("Raise the age", "unittest -q", "T.test_age", "PASS")] == [1] * 4
        await ui.press("ctrl+o")
        await ui.shows("Plan v1", "compare", "Trying")
        page = render_report(ui.chat.presenter.controller.session.events(), [])
    assert "Trying" in page and "Warning" not in page


async def test_a_mere_answer_shows_no_pass(project):
    project.script({"analyzer": [{"route": "direct_response"}], "executor": ["Hello."]})
    async with open_chat(project, "Hi.") as ui:
        await ui.shows("Hello.", "✓ Completed", without=["PASS"])
        assert "PASS" not in render_report(ui.chat.presenter.controller.session.events(), [])
