import stat

from my_agent.tui.app import WANTS_DEMO
from tests.support.model import Reply
from tests.support.tui import open_chat

NEW_KEY = "sk-new0123456789abcdefghijklmnop"


async def test_a_key_is_tried_then_saved_privately_and_the_first_request_follows(project):
    model = project.script({"responder": [Reply("Incorrect key", status=401)]}, api_key="ABSENT_API_KEY")
    async with open_chat(project, "First request", size=(80, 24)) as ui:
        await ui.shows("Welcome to my-agent", "DeepSeek", "Watch the demo")
        await ui.type("other")
        await ui.press("enter")
        await ui.shows("API key")
        for text in "wrong", "fake", model.url:
            await ui.send(text)
        await ui.shows("✗", "401")
        assert not (project.root / ".env").exists()
        await ui.press("up", "up", "ctrl+u")
        await ui.paste(NEW_KEY)
        assert NEW_KEY not in ui.text
        await ui.press("enter")
        await ui.shows("› First request", "PASS")
    assert model.of("executor")[0].key == NEW_KEY
    assert NEW_KEY in (project.root / ".env").read_text()
    assert stat.S_IMODE((project.root / ".env").stat().st_mode) == 0o600


async def test_the_set_up_can_be_left_and_brought_back_for_the_demo(project):
    project.script({}, api_key="ABSENT_API_KEY")
    async with open_chat(project, "Not to be lost") as ui:
        await ui.shows("Welcome to my-agent")
        await ui.press("escape")
        await ui.shows("Nothing was set up", "ABSENT_API_KEY")
        assert ui.draft == "Not to be lost"
        await ui.press("ctrl+u")
        await ui.send("/login")
        await ui.shows("Welcome to my-agent")
        await ui.shows(without=["Working"])
        await ui.press("down")
        ui.burst("enter")
        await ui.until(lambda: ui.app.return_value == WANTS_DEMO)
    assert not project.model.requests
