"""Signing in, choosing a model, and the questions of hooks and MCP servers."""

import asyncio
import json

import pytest
from acp import PROTOCOL_VERSION, RequestError, schema

from tests.support.editor import Thread
from tests.support.extensions import ASKING
from tests.support.model import call

pytestmark = pytest.mark.asyncio(loop_scope="module")
FORM = {"type": "object", "properties": {"name": {"type": "string", "default": "Ann"}, "age": {"type": "integer"}}}


def values(options):
    return {option.id: option.current_value for option in options}


async def greet(editor, **capabilities):
    able = schema.ClientCapabilities.model_validate(capabilities)
    return await editor.agent.initialize(protocol_version=PROTOCOL_VERSION, client_capabilities=able)


async def test_an_editor_with_a_terminal_is_told_how_to_sign_in_there(editor, place):
    (method,) = (await greet(editor, auth={"terminal": True})).auth_methods
    assert method.type == "terminal"
    done = place.run("acp", "--mode", "strict", *method.args, input="nobody\n")
    assert done.returncode == 2 and "There is no provider 'nobody'" in done.stderr


async def test_any_other_editor_can_have_the_key_checked_again(editor, place):
    (method,) = (await greet(editor)).auth_methods
    assert "my-agent init" in method.description
    await editor.agent.authenticate(method_id=method.id)
    place.script({}, api_key="UNSET_API_KEY")
    with pytest.raises(RequestError, match="UNSET_API_KEY") as refusal:
        await editor.agent.authenticate(method_id=method.id)
    assert refusal.value.code == -32000


async def test_the_model_and_the_mode_can_be_chosen(editor, place):
    opened = await editor.agent.new_session(cwd=str(place.workspace), mcp_servers=[])
    thread = Thread(editor, opened.session_id)

    async def choose(id, value):
        return (await editor.agent.set_config_option(config_id=id, session_id=thread.id, value=value)).config_options

    models = next(option for option in opened.config_options if option.category == "model")
    async with asyncio.timeout(60):
        while len(models.options) < 2:  # A session opens without the list if that is slow to come.
            await asyncio.sleep(0.1)
            models = next(option for option in await choose("thinking", "default") if option.category == "model")
    other = next(option for option in models.options if option.value != models.current_value)
    await choose("model", other.value)
    await choose("thinking", "low")
    assert values(await choose("mode", "strict")) == {"mode": "strict", "model": other.value, "thinking": "low"}
    await thread.send("Hello.")
    assert place.model.of("executor")[-1].body["model"] == other.name
    assert thread.of("current_mode_update")[-1].current_mode_id == "strict"

    await thread.send(f"/model {models.current_value}")
    assert values(thread.of("config_option_update")[-1].config_options)["model"] == models.current_value
    for id, value in [("model", "--save x"), ("colour", "red"), ("mode", "bold")]:
        with pytest.raises(RequestError):
            await choose(id, value)


async def test_a_plugins_hooks_are_put_to_the_user_as_a_permission_request(editor, place):
    hook = {"hooks": [{"type": "command", "command": "echo FROM-THE-HOOK"}]}
    place.file("kit/hooks/hooks.json", json.dumps({"hooks": {"UserPromptSubmit": [hook]}}))
    place.script({}, plugins=["work/kit"])
    editor.choices.append("yes")
    await (thread := await editor.new()).send("Hello.")
    assert "echo FROM-THE-HOOK" in thread.asked[0][0].content[0].content.text
    assert "FROM-THE-HOOK" in place.model.of("executor")[-1].text and thread.calls[0].status == "completed"


@pytest.mark.parametrize("forms", [True, False])
async def test_a_servers_form_goes_to_an_editor_that_can_show_one(editor, place, forms):
    await greet(editor, **({"elicitation": {"form": {}}} if forms else {}))
    place.script({"executor": [call("mcp_s_ask", requestedSchema=FORM), "Done."]}, mcpServers={"s": ASKING})
    editor.filled = {"age": 7}
    await (await editor.new("autonomous")).send("Ask me.")
    sent = json.loads(place.model.of("executor")[-1].results[0].partition("\n")[0])
    assert sent == ({"action": "accept", "content": {"name": "Ann", "age": 7}} if forms else {"action": "cancel"})
