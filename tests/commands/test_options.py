import json
from contextlib import closing

import pytest

from my_agent.app.session_choice import SessionChoice
from my_agent.providers.profiles import PROFILES
from tests.support.chatting import chatting, say
from tests.support.model import FakeModel, Reply, call


@pytest.fixture
def other(monkeypatch):
    """A second provider, served on loopback."""
    with closing(FakeModel()) as model:
        monkeypatch.setitem(PROFILES, "qwen", PROFILES["qwen"]._replace(base_url=model.url))
        yield model
    assert not model.refused


async def test_a_model_is_picked_from_the_providers_list_and_saved(project):
    async with chatting(project) as app:
        options = (await say(app, "/model")).choices.options
        assert [(option.label, option.current) for option in options] == [("fake", True), ("fake-large", False)]
        before = json.loads(project.config.read_text())
        await say(app, options[1].command, "Hello.")
        assert project.model.of("executor")[-1].body["model"] == "fake-large"
        assert json.loads(project.config.read_text()) == before
        await say(app, options[1].save_command)
    assert json.loads(project.config.read_text()) == before | {"model": "fake-large"}


async def test_another_provider_gets_the_history_but_not_the_first_ones_key_or_models(project, other):
    first = project.script({"executor": [Reply(calls=[("ls", {})], reasoning="Hmm.")]}, review={"model": "fake-judge"})
    project.env |= {"LLM_API_KEY": "first-key", "DASHSCOPE_API_KEY": "second-key"}
    async with chatting(project) as app:
        await say(app, "My cat is BISCUIT.", "/model qwen:qwen-next", "Who?")
        assert "BISCUIT" in other.of("executor")[0].text
        assert {(request.key, request.body["model"]) for request in other.requests} == {("second-key", "qwen-next")}
        first.requests.clear()
        (back,) = [option for option in (await say(app, "/model")).choices.options if option.detail == "generic"]
        await say(app, back.command, "Again.")
    assert {(r.key, r.body["model"]) for r in first.requests} == {("first-key", "fake"), ("first-key", "fake-judge")}


async def test_saving_another_provider_takes_the_old_address_out_of_the_file(project, other):
    project.env["DASHSCOPE_API_KEY"] = "second-key"
    async with chatting(project) as app:
        await say(app, "/model --save qwen:")
    await project.ask()
    assert project.model.requests == [] and other.requests[0].key == "second-key"


@pytest.mark.parametrize("away", ["fake-large", "qwen:"])
async def test_a_price_is_saved_with_its_own_model_and_no_other(project, other, away):
    project.script({}, price={"input": 1, "output": 2}, context_window=32_000)
    project.env["DASHSCOPE_API_KEY"] = "second-key"
    before = project.settings().config
    async with chatting(project) as app:
        await say(app, f"/model --save {away}")
        assert project.settings().config.price is None
        await say(app, "/model --save generic:fake")
    assert project.settings().config == before


async def test_a_provider_without_a_key_is_refused_and_the_model_stays(project, other):
    async with chatting(project) as app:
        outcome = await app.handle("/model qwen:qwen-next")
        assert outcome.error and "DASHSCOPE_API_KEY" in outcome.text
        await say(app, "Hello.")
    assert other.requests == [] and project.model.of("executor")


@pytest.mark.parametrize(("restore", "expected"), [(True, "fake-large"), (False, "fake")])
async def test_a_reopened_session_goes_back_to_its_model_unless_one_is_named(project, restore, expected):
    async with chatting(project) as app:
        await say(app, "/model fake-large", "Hello.")
    async with chatting(project, SessionChoice("continue", restore_model=restore)) as app:
        assert app.runtime.model_name == expected


async def test_the_mode_holds_from_the_next_message(project):
    write = call("write", path="a.txt", content="A")
    project.script({"executor": [write, "Refused.", write]})
    async with chatting(project) as app:
        await say(app, "/mode strict", "Write.")
        assert not (project.workspace / "a.txt").exists()
        options = {option.label: option for option in (await say(app, "/mode")).choices.options}
        assert options["strict"].current
        await say(app, options["autonomous"].command, "Write.")
    assert (project.workspace / "a.txt").exists()


async def test_thinking_is_set_cycled_and_saved(project):
    async with chatting(project) as app:
        await say(app, "/thinking --save HIGH")
        assert [app.cycle_thinking() for _ in range(2)] == ["max", "off"]
        assert [o.label for o in (await say(app, "/thinking")).choices.options if o.current] == ["off"]
    assert project.settings().config.thinking == "high"
