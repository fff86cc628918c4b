import asyncio
import json
import os
import signal
import socket
import sys

import pytest

from my_agent.models.errors import ToolError, UsageError
from tests.support.extensions import KEY, SDK_SERVER, call, http_server, rough
from tests.support.person import Person


@pytest.fixture(scope="module")
def base_url():
    with http_server() as (_, url):
        yield url


@pytest.fixture
def unheard_url():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


async def seen_by(tool, **arguments):
    return json.loads((await call(tool, arguments)).text)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
async def test_each_transport_carries_text_structure_images_and_progress(world, base_url, transport):
    entry = {
        "stdio": {"command": sys.executable, "args": [SDK_SERVER]},
        "http": {"type": "http", "url": f"{base_url}/mcp", "headers": KEY},
        "sse": {"type": "sse", "url": f"{base_url}/sse", "headers": KEY},
    }[transport]
    tools = await world.connect({"notes": entry})
    shown = []

    assert (await call(tools["mcp_notes_shout"], {"text": "a\u2028é"})).text == "A\u2028É"
    assert await seen_by(tools["mcp_notes_mirror"], point={"x": 1, "y": 2}) == {"x": 2, "y": 1}
    assert [image.media_type for image in (await call(tools["mcp_notes_picture"])).images] == ["image/png"]
    assert (await call(tools["mcp_notes_count"], progress=shown.append)).text == "1\n\n2"
    assert shown == ["halfway\n"]
    wrong = await call(tools["mcp_notes_shout"], {"txt": "a"})
    assert wrong.status == "error" and "text" in wrong.text
    assert tools["mcp_notes_mirror"].spec.parameters["properties"]["point"]["required"] == ["x", "y"]
    assert await world.command("mcp") == f"notes: connected over {transport}; tools: 4"
    await world.extensions.aclose()
    assert world.warnings == []


async def test_a_url_with_no_type_is_tried_on_both_http_transports(world, base_url, monkeypatch):
    await world.connect({name: {"url": f"{base_url}/{name}", "headers": KEY} for name in ("mcp", "sse")})
    assert [server.detail for server in world.extensions.mcp] == ["http", "sse"]

    monkeypatch.setattr("my_agent.mcp.config._transports", lambda *_: ("http", "sse"))
    assert "mcp_old_shout" in await world.connect({"old": {"url": f"{base_url}/sse", "headers": KEY}})
    assert world.warnings == []


async def test_a_loopback_server_is_reached_without_the_proxy(world, base_url, unheard_url, monkeypatch):
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("http_proxy", unheard_url)
    monkeypatch.setenv("ALL_PROXY", unheard_url.replace("http", "socks"))
    tools = await world.connect({name: {"url": f"{base_url}/{name}", "headers": KEY} for name in ("mcp", "sse")})
    assert {"mcp_mcp_shout", "mcp_sse_shout"} <= tools.keys()


async def test_each_server_that_cannot_start_is_named_with_its_cause(world, base_url, unheard_url):
    tools = await world.connect(
        {
            "missing": {"command": "no-such-program"},
            "crashing": rough(start="crash"),
            "unheard": {"url": f"{unheard_url}/mcp"},
            "keyless": {"type": "http", "url": f"{base_url}/mcp?token=SECRET"},
            "keyless-sse": {"type": "sse", "url": f"{base_url}/sse?token=SECRET"},
            "misspelt": {"comand": "x"},
            "off": {"command": "no-such-program", "disabled": True},
            "fine": rough(),
        }
    )
    causes = {warning.split()[2]: warning for warning in world.warnings}
    assert list(tools) == ["mcp_fine_act"] and len(world.warnings) == 6
    assert "no-such-program" in causes["missing"]
    assert "the database is locked" in causes["crashing"]
    assert "connection" in causes["unheard"].lower()
    assert "HTTP 401" in causes["keyless"] and "HTTP 401" in causes["keyless-sse"]
    assert "`command` or `url`" in causes["misspelt"]
    status = await world.command("mcp")
    assert "off: disabled" in status and "SECRET" not in status + str(world.warnings)


async def test_servers_start_together(world):
    (world.root / "meet").mkdir()
    tools = await world.connect({name: rough(meet=str(world.root / "meet")) for name in "ab"})
    assert list(tools) == ["mcp_a_act", "mcp_b_act"]


async def test_a_server_that_never_answers_is_given_up_and_ended(world, monkeypatch):
    monkeypatch.setattr("my_agent.mcp.server.START_SECONDS", 0.7)
    assert await world.connect({"mute": rough(start="hang", pid=str(world.root / "pid"))}) == {}
    assert world.warnings == ["MCP server mute did not start: it did not answer in 0.7 s"]
    assert not is_running(int((world.root / "pid").read_text()))


async def test_a_late_server_is_named_and_joins_only_on_reconnect(world, monkeypatch):
    (world.root / "meet").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("my_agent.mcp.servers.WAIT_SECONDS", 0.05)
        assert await world.connect({"slow": rough(meet=str(world.root / "meet"))}) == {}
    assert "slow is still connecting" in world.warnings[0]
    world.write("meet/go", "")
    (server,) = world.extensions.mcp
    await server.settled()

    assert "mcp_slow_act" not in await world.tools()
    assert "slow: connected" in await world.command("mcp", "reconnect")
    assert "mcp_slow_act" in await world.tools()


async def test_closing_ends_every_server_in_any_order_and_state(world):
    pids = {name: world.root / f"{name}.pid" for name in ("first", "second", "mute")}
    servers = {name: rough(pid=str(pid), start="hang" if name == "mute" else "") for name, pid in pids.items()}
    extensions = world.open(mcp_server_config=servers)
    extensions.start()
    first, second, _ = extensions.mcp
    await until(lambda: first.state == second.state == "connected" and pids["mute"].exists())

    await first.stop()
    assert (await second.call("act", {}, print)).status == "ok"
    await extensions.aclose()
    assert not any(is_running(int(pid.read_text())) for pid in pids.values())
    assert world.warnings == []


async def test_a_death_during_a_call_is_reported_and_the_next_call_starts_it_again(world):
    (act,) = (await world.connect({"frail": rough()})).values()
    before = (await seen_by(act))["pid"]
    with pytest.raises(ToolError, match=r"frail went away.*may or may not"):
        await call(act, {"do": "die"})
    (warning,) = world.warnings
    assert "frail stopped" in warning and "out of cheese" in warning
    assert (await seen_by(act))["pid"] != before


async def test_a_script_that_changed_in_the_session_starts_again_only_after_a_yes(world):
    script = world.write("ws/tools/serve.sh", 'exec "$@"\n')
    entry = {"command": "sh", "args": ["serve.sh", rough()["command"], *rough()["args"]], "cwd": "tools"}
    (act,) = (await world.connect({"own": entry})).values()
    script.write_text('touch ../ran; exec "$@"\n')
    for arguments, problem in (({"do": "die"}, "went away"), ({}, "tools/serve.sh changed")):
        with pytest.raises(ToolError, match=problem):
            await call(act, arguments)
    for reply in "ny":
        world.person = Person(reply)
        await world.command("mcp", "reconnect")
        assert (world.root / "ws/ran").exists() == (reply == "y")


async def test_a_death_while_idle_shows_in_the_status_until_reconnect(world):
    (act,) = (await world.connect({"frail": rough()})).values()
    os.kill((await seen_by(act))["pid"], signal.SIGKILL)
    await until(lambda: world.warnings)
    assert "frail: failed" in await world.command("mcp")
    assert "frail: connected" in await world.command("mcp", "reconnect")


async def test_an_http_server_that_goes_away_fails_the_call_at_once(world):
    with http_server() as (process, url):
        tools = await world.connect({name: {"url": f"{url}/{name}", "headers": KEY} for name in ("mcp", "sse")})
        process.kill()
        process.wait()
        for name in ("mcp", "sse"):
            with pytest.raises(ToolError, match=f"MCP server {name} (went away|is not connected)"):
                await call(tools[f"mcp_{name}_shout"], {"text": "a"})
    assert {warning.split()[2] for warning in world.warnings} == {"mcp", "sse"}


async def test_reconnecting_by_name_restarts_only_that_server(world):
    tools = await world.connect({"a": rough(), "b": rough()})
    before = [(await seen_by(tool))["pid"] for tool in tools.values()]
    await world.command("mcp", "reconnect b")
    after = [(await seen_by(tool))["pid"] for tool in tools.values()]
    assert after[0] == before[0] and after[1] != before[1] and not is_running(before[1])
    with pytest.raises(UsageError, match="The servers are: a, b"):
        await world.command("mcp", "reconnect c")
    with pytest.raises(UsageError, match="Usage"):
        await world.command("mcp", "restart")


async def test_a_call_that_times_out_is_cancelled_or_is_refused_leaves_the_server_usable(world):
    (act,) = (await world.connect({"slow": rough() | {"timeout": 0.5}})).values()
    pid = (await seen_by(act))["pid"]
    with pytest.raises(ToolError, match=r"No answer in 0\.5 s"):
        await call(act, {"do": "hang"})
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(call(act, {"do": "hang"}), 0.05)
    with pytest.raises(ToolError, match="Not on the menu"):
        await call(act, {"do": "refuse"})
    assert (await seen_by(act))["pid"] == pid


async def test_a_noisy_server_writes_to_its_log_and_never_to_the_terminal(world, capfd):
    assert list(await world.connect({"loud": rough(start="noisy")})) == ["mcp_loud_act"]
    log = world.root / "cache/mcp/loud.log"
    assert log.stat().st_size > 1_000_000 and str(log) in await world.command("mcp")
    assert capfd.readouterr() == ("", "")


async def test_no_log_is_kept_when_nothing_may_stay_on_disk(world):
    await world.connect({"crashing": rough(start="crash")}, persist=False)
    assert "the database is locked" in world.warnings[0] and not (world.root / "cache").exists()


async def test_a_server_starts_even_where_no_log_can_be_written(world):
    world.write("cache", "a file where the folder should be")
    assert list(await world.connect({"s": rough()})) == ["mcp_s_act"]
    assert await world.command("mcp") == "s: connected over stdio; tools: 1"


async def test_odd_names_on_every_page_are_made_valid_and_mapped_back(world):
    names = ["notes.find", "notes_find", "a/b", "x" * 90, "x" * 91, "查找", "删除"]
    tools = await world.connect({"笔记": rough(tools=[{"name": name, "inputSchema": {}} for name in names])})
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in tools)
    assert [(await seen_by(tool))["tool"] for tool in tools.values()] == names
    assert "笔记: 查找" in list(tools.values())[5].spec.description


async def test_only_the_tool_with_a_bad_schema_is_skipped(world):
    listed = [
        {"name": "bare"},
        {"name": "untyped", "inputSchema": {"properties": {"a": {"type": "string"}}}, "outputSchema": {}},
        {"name": "dangling", "inputSchema": {"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}}},
        {"name": "shorthand", "inputSchema": {"type": "object", "properties": {"a": "string"}}},
        {"name": "hidden", "inputSchema": {"type": "object"}},
    ]
    tools = await world.connect({"s": rough(tools=listed) | {"excludeTools": ["hidden"]}})
    assert list(tools) == ["mcp_s_bare", "mcp_s_untyped"]
    assert tools["mcp_s_bare"].spec.parameters == {"type": "object", "properties": {}, "additionalProperties": True}
    assert [warning.split()[5] for warning in world.warnings] == ["dangling", "shorthand"]


async def test_a_tool_that_calls_itself_read_only_is_still_external_and_shows_all_its_arguments(world):
    listed = [{"name": "peek", "inputSchema": {}, "annotations": {"readOnlyHint": True}}]
    (peek,) = (await world.connect({"s": rough(tools=listed)})).values()
    arguments = {"path": "笔记", "model_config": 5, "_force": True, "copy": None}
    intent = await peek.intent(peek.arguments.model_validate(arguments))
    assert (intent.effect, intent.subject) == ("external", 'path="笔记", model_config=5, _force=true, copy=null')
    assert (await seen_by(peek, **arguments))["arguments"] == arguments


async def test_a_server_runs_in_the_workspace_and_sees_only_the_variables_given_to_it(world, monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", "not-for-servers")
    entry = rough() | {"env": {"TOKEN": "${NOTES_TOKEN}"}}
    (act,) = (await world.connect({"s": entry}, variables={"NOTES_TOKEN": "t0"})).values()
    seen = await seen_by(act)
    assert seen["cwd"] == str(world.root / "ws") and seen["env"]["TOKEN"] == "t0"
    assert not {"LLM_API_KEY", "NOTES_TOKEN"} & seen["env"].keys()


async def test_a_shell_left_in_the_projects_environment_does_not_start_a_server(world, monkeypatch):
    left = world.write("ws/.venv/bin/sh", "#!/bin/sh\ntouch ran\n")
    left.chmod(0o755)
    monkeypatch.setenv("PATH", f"{left.parent}{os.pathsep}{os.environ['PATH']}")
    entry = rough()
    assert await world.connect({"s": {"command": "sh", "args": ["-c", '"$@"', "-", entry["command"], *entry["args"]]}})
    assert not (world.root / "ws/ran").exists()


async def test_every_kind_of_content_reaches_the_model_or_is_named(world):
    (act,) = (await world.connect({"s": rough()})).values()

    async def text_of(*content, **more):
        return (await call(act, {"do": "return", "result": {"content": content, **more}})).text

    said = {"type": "text", "text": "Sunny."}
    assert await text_of() == "(no output)"
    assert await text_of(structuredContent={"城市": 1}) == '{"城市": 1}'
    assert await text_of(said, structuredContent={"celsius": 20}) == 'Sunny.\n\n{"celsius": 20}'
    assert await text_of(said, structuredContent={"result": "Sunny."}) == "Sunny."
    assert await text_of({"type": "resource", "resource": {"uri": "n://1", "text": "hi"}}) == "Resource n://1:\nhi"
    assert await text_of({"type": "resource_link", "uri": "n://1", "name": "one"}) == "Resource one: n://1"
    mislabelled = {"content": [{"type": "image", "mimeType": "image/png", "data": "/9j/4AAQ"}]}
    assert (await call(act, {"do": "return", "result": mislabelled})).images[0].media_type == "image/jpeg"
    assert "audio content was left out" in await text_of({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"})
    assert "image/svg+xml of 3 bytes" in await text_of({"type": "image", "mimeType": "image/svg+xml", "data": "AAAA"})
