import pytest

from my_agent.models.messages import Message, Text, ToolCall
from tests.support.connected_model import HELLO, answered
from tests.support.provider_server import Stream, Turn


async def test_the_prompt_and_the_conversation_are_both_cached(dial):
    line = dial(provider="anthropic")
    await line.ask()
    assert line.server.last["cache_control"] == line.server.last["system"][0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize("thinking", [None, "high"])
async def test_signed_thinking_survives_a_change_to_what_came_before_it(dial, thinking):
    line = dial(Turn(calls=[("read", {})], reasoning="Hm."), provider="anthropic", model="claude-opus-5-6")
    turn = answered(await line.ask(thinking=thinking))
    await line.ask(Message.user("A summary took my place."), *turn, thinking=thinking)
    assert not line.server.refused and line.server.last["messages"][1]["content"][0]["thinking"] == "Hm."


async def test_redacted_thinking_goes_back_and_unsigned_thinking_does_not(dial):
    redacted, text = {"type": "redacted_thinking", "data": "EmwK"}, {"type": "text", "text": "Yes."}
    blocks = [redacted, text, {"type": "thinking", "thinking": "Cut of", "signature": ""}]
    events = [{"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(blocks)]
    line = dial(
        Stream([*events, {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}]), provider="anthropic"
    )
    await line.ask(HELLO, *answered(await line.ask()), HELLO)
    assert line.server.last["messages"][1]["content"] == [redacted, text]


async def test_blank_text_odd_arguments_and_runs_of_one_role_are_made_acceptable(dial):
    line = dial(provider="anthropic")
    turn = Message(role="assistant", parts=(Text(text="\n\n"), ToolCall(id="a", name="read", arguments="[1]")))
    await line.ask(Message.user(" "), turn, Message.result("a", ""), HELLO, HELLO)
    assert not line.server.refused and len(line.server.last["messages"]) == 3


async def test_a_thinking_budget_stays_inside_the_output_limit(dial):
    line = dial(provider="anthropic", model="claude-haiku-4-5", max_output_tokens=4000)
    await line.ask(thinking="max")
    assert (line.server.last["max_tokens"], line.server.last["thinking"]["budget_tokens"]) == (4000, 3000)
