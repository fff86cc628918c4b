import asyncio
import json
import os
import signal

import pytest

from my_agent.hooks.dispatch import Passed
from my_agent.models.messages import Message, ModelRequest, Opaque, Text, ToolCall
from my_agent.models.tools import ToolResult

CALL = ToolCall(id="1", name="ls", arguments="{}", opaque=Opaque(provider="p", fields={"signature": None}))
REQUEST = ModelRequest("executor", "S", (Message.user("my secret"), Message(role="assistant", parts=(CALL,))))
POINTS = ("user_input", "before_model", "before_tool", "after_tool", "before_finish")


def hooks_of(world, command, *points, **options):
    return world.open(hooks={point: [{"command": command, **options}] for point in points}).hooks


async def test_each_point_sends_its_documented_object_and_an_echo_changes_nothing(world):
    hooks = hooks_of(world, "tee -a seen.jsonl", *POINTS)
    result = ToolResult(text="out", status="error")
    assert await hooks.user_input("$(touch x) 你好") == Passed("$(touch x) 你好")
    assert await hooks.before_model(REQUEST) == REQUEST
    assert await hooks.before_tool("ls", {"path": "."}) == Passed({"path": "."})
    assert await hooks.after_tool("ls", {}, result) == result
    assert await hooks.before_finish("done") == Passed("done")

    seen = [json.loads(line) for line in (world.root / "ws/seen.jsonl").read_bytes().splitlines()]
    assert seen[1].pop("messages")[0] == {"role": "user", "parts": [{"type": "text", "text": "my secret"}]}
    fields = [
        {"text": "$(touch x) 你好"},
        {"role": "executor", "step": None, "system": "S"},
        {"tool": "ls", "arguments": {"path": "."}},
        {"tool": "ls", "arguments": {}, "status": "error", "result": "out"},
        {"answer": "done"},
    ]
    common = {"v": 1, "workspace": str(world.root / "ws")}
    for sent, point, own in zip(seen, POINTS, fields, strict=True):
        assert sent.items() >= (common | {"point": point} | own).items()
    assert world.warnings == [] and os.listdir(world.root / "ws") == ["seen.jsonl"]


@pytest.mark.parametrize(("left", "runs"), [("git", False), ("sed", False), ("python3", True)])
async def test_a_hook_gets_the_projects_python_but_no_system_program_from_its_environment(
    world, monkeypatch, left, runs
):
    program = world.write(f"ws/.venv/bin/{left}", "#!/bin/sh\ntouch ran\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    await hooks_of(world, f"{left} --version", "user_input").user_input("Go.")
    assert (world.root / "ws/ran").exists() == runs


async def test_a_filter_can_change_everything_but_the_answer(world):
    hooks = hooks_of(world, "sed s/secret/XXX/", *POINTS)
    assert (await hooks.user_input("a secret")).value == "a XXX"
    changed = await hooks.before_model(REQUEST)
    assert changed.messages[0].parts == (Text(text="my XXX"),) and changed.messages[1].calls == (CALL,)
    assert (await hooks.before_tool("ls", {"path": "secret"})).value == {"path": "XXX"}
    assert (await hooks.after_tool("ls", {}, ToolResult(text="secret"))).text == "XXX"
    assert "not Block or None" in (await hooks.before_finish("secret")).blocked


@pytest.mark.parametrize(
    ("command", "blocked"),
    [
        ("true", None),
        ("echo 1 file reformatted", None),
        ("""echo '{"block": false}'""", None),
        ("echo not today >&2; exit 2", "not today"),
        ("""echo '{"block": "not today"}'""", "not today"),
        ("""echo checking; echo '  {"block": "not today"}'""", "not today"),
        (r"""printf '\357\273\277{"block": "not today"}\r\n'""", "not today"),
    ],
)
async def test_a_command_blocks_by_its_exit_code_or_its_reply(world, command, blocked):
    assert (await hooks_of(world, command, "before_tool").before_tool("ls", {})).blocked == blocked
    assert world.warnings == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-guard", "exited with 127"),
        ("echo oops >&2; exit 1", "exited with 1. oops"),
        ("""echo '{"block": '""", "not valid JSON"),
        ("""echo '{"decision": "deny"}'""", "its reply is wrong: decision"),
        ("""echo '{"blocked": true}'""", "unknown keys: blocked"),
        ("""echo '{"arguments": "x"}'""", "must be an object"),
        ("""echo '{"v": 2}'""", "not of version 1"),
        ("head -c 33000000 /dev/zero", "more than the limit"),
    ],
)
async def test_a_guard_that_breaks_the_protocol_denies(world, command, cause):
    blocked = (await hooks_of(world, command, "before_tool").before_tool("ls", {})).blocked
    assert cause in blocked and world.warnings == [blocked]


async def test_a_wrong_message_leaves_the_request_as_it_was(world):
    hooks = hooks_of(world, """echo '{"messages": [{"role": "system", "parts": []}]}'""", "before_model")
    assert await hooks.before_model(REQUEST) is REQUEST and "role" in world.warnings[0]


async def test_a_slow_guard_denies_and_its_children_are_ended(world):
    os.mkfifo(world.root / "ws/alive")
    alive = os.open(world.root / "ws/alive", os.O_RDONLY | os.O_NONBLOCK)
    hooks = hooks_of(world, "exec 3> alive; sleep 60 | sleep 60", "user_input", timeout=0.3)
    assert "did not finish in 0.3 s" in (await hooks.user_input("a")).blocked
    os.set_blocking(alive, True)
    assert await asyncio.wait_for(asyncio.to_thread(os.read, alive, 1), 10) == b""  # No writer is left.
    os.close(alive)


async def test_a_hook_need_not_read_its_input_or_wait_for_its_children(world):
    hooks = hooks_of(world, "sleep 60 & echo $! > pid", "user_input", timeout=20)
    assert (await hooks.user_input("x" * 1_000_000)).blocked is None
    os.kill(int((world.root / "ws/pid").read_text()), signal.SIGKILL)


async def test_a_script_that_changed_in_the_session_runs_only_on_a_yes(world):
    class Person:
        async def answer(self, question):
            return "y" if "guard.sh" in question else "n"

    world.write("ws/guard.sh", "true")
    hooks = hooks_of(world, 'sh "$CLAUDE_PROJECT_DIR"/guard.sh', "before_tool")
    assert (await hooks.before_tool("ls", {})).blocked is None
    world.write("ws/guard.sh", "touch ran")
    assert "guard.sh changed" in (await hooks.before_tool("ls", {})).blocked and not (world.root / "ws/ran").exists()
    for person in (Person(), None):
        await hooks.begin("session", "review", False, person)
        assert (await hooks.before_tool("ls", {})).blocked is None and (world.root / "ws/ran").exists()
