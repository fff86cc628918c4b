"""A planned, judged run of the real command on each wire, against a server that refuses what the real one would."""

import json
from contextlib import closing

import pytest

from tests.support.dialects import Anthropic, Chat, Responses
from tests.support.provider_server import ProviderServer, Turn

CHECK = "grep -q 你好 greeting.txt"
ANSWER = "greeting.txt holds the greeting."
STEPS = [
    {"id": "写", "goal": "Write the greeting.", "checks": [CHECK]},
    {"id": "copy", "goal": "Copy it.", "depends_on": ["写"], "checks": ["cmp greeting.txt copy.txt"]},
]
SCRIPT = {
    "planner": [
        Turn(calls=[("read", {"path": "name.txt"})], reasoning="Look first."),
        Turn(json.dumps({"steps": STEPS}), reasoning="Two steps."),
    ],
    "executor": [
        Turn("Looking.", [("ls", {}), ("read", {"path": "name.txt"})], reasoning="See what is there."),
        Turn(calls=[("write", '{"path": "greeting.txt", "content": "你')], reasoning="Write it.", cut_short=True),
        Turn(calls=[("write", {"path": "greeting.txt", "content": "你好, Ada\n"})], reasoning="Once more."),
        Turn("Written.", reasoning="That is the step."),
        Turn(calls=[("bash", {"command": "cp greeting.txt copy.txt"})], reasoning="Now the copy."),
        Turn("Copied."),
    ],
    "responder": [Turn(ANSWER)],
    "judge": [
        Turn(calls=[("read", {"path": "copy.txt"})], reasoning="See for myself."),
        Turn('{"verdict": "PASS", "summary": "Both are right."}'),
    ],
}


def as_text(turn):
    """The same turn from a model that has no tool calling."""
    if not turn.calls:
        return Turn(turn.text if turn.text.startswith("{") else json.dumps({"final_answer": turn.text}))
    calls = [{"name": name, "arguments": arguments} for name, arguments in turn.calls]
    text = json.dumps({"thought": turn.reasoning, "tool_call": calls})
    return Turn(text[:-12], cut_short=True) if turn.cut_short else Turn(f"```json\n{text}\n```")


def planned_run(project, server, **config):
    project.file("name.txt", "Ada")
    project.script({}, base_url=server.url, **config)
    result = project.prompt("Greet the person in name.txt, and keep a copy.", "--plan", "always", "--thinking", "high")
    assert not server.refused
    assert (result["state"], result["verdict"], result["assurance"]) == ("COMPLETED", "PASS", "checked"), result
    assert result["answer"] == ANSWER and (project.workspace / "copy.txt").read_text() == "你好, Ada\n"


@pytest.mark.parametrize(
    ("dialect", "config"),
    [
        (lambda: Chat("deepseek"), {"provider": "deepseek", "model": "deepseek-flash"}),
        (Responses, {"provider": "openai", "model": "gpt-6.3-astra"}),
        (Anthropic, {"provider": "anthropic", "model": "claude-opus-5-6"}),
        (lambda: Chat("toolless"), {"wire": "text"}),
    ],
    ids=["chat", "responses", "anthropic", "text"],
)
def test_a_planned_run_is_judged_and_completes(project, dialect, config):
    script = {role: map(as_text, turns) if "wire" in config else turns for role, turns in SCRIPT.items()}
    with closing(ProviderServer(dialect(), script)) as server:
        planned_run(project, server, **config)
    assert not any(server.script.values())
    assert server.seen[-1].headers["X-Agent-Role"] == "judge" and "See for myself." in str(server.last)


def test_a_role_can_have_a_provider_of_its_own(project):
    with (
        closing(ProviderServer(Chat("gemini"), SCRIPT)) as server,
        closing(ProviderServer(Anthropic(), SCRIPT)) as judges_server,
    ):
        judge = {"provider": "anthropic", "base_url": judges_server.url, "api_key": "FAKE_API_KEY"}
        planned_run(project, server, provider="gemini", model="gemini-3.8-flash", roles={"judge": judge})
    assert [seen.headers["X-Agent-Role"] for seen in judges_server.seen] == ["judge", "judge"]
    assert not judges_server.refused and judges_server.last["model"].startswith("claude-")
