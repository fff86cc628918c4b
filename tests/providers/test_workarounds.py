"""Each server here goes by no known name, so that what it needs must be learned from its refusal."""

import json
import re
from itertools import pairwise

import pytest

from my_agent.models.errors import ModelError
from my_agent.models.messages import Message, ToolCall
from tests.support.connected_model import HELLO, KEY, answered
from tests.support.dialects import Anthropic, Chat, Responses
from tests.support.provider_server import Stream, Turn, Whole, demand

CALLED = Message(role="assistant", parts=(ToolCall(id="functions.read:0", name="read", arguments="{}"),))
HISTORY = (HELLO, CALLED, Message.result("functions.read:0", "text"), Message.user("Also this."), Message.user("And."))
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
NEEDS_NONE = (
    "Function tools with reasoning_effort are not supported. Use /v1/responses or set reasoning_effort to 'none'."
)


class Picky(Chat):
    def __init__(self, *rules):
        super().__init__()
        self.rules = rules

    def check(self, body, headers):
        for accepts, complaint in self.rules:
            demand(accepts(body), complaint)
        super().check({key: value for key, value in body.items() if key != "response_format"}, headers)


def turns(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def calls(body):
    return [call for turn in turns(body) for call in turn.get("tool_calls", ())]


RULES = {
    "effort": (lambda body: body.get("reasoning_effort") == "none", NEEDS_NONE),
    "limit": (
        lambda body: body.get("max_completion_tokens") == 500 and "max_tokens" not in body,
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    ),
    "order": (
        lambda body: all(
            b["role"] != "user" or a["role"] in ("system", "assistant") for a, b in pairwise(body["messages"])
        ),
        "Unexpected role 'user' after role 'tool'",
    ),
    "ids": (
        lambda body: all(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for call in calls(body)),
        "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9.",
    ),
    "reasoning": (
        lambda body: all(turn.get("reasoning_content") for turn in turns(body)),
        "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2",
    ),
    "signature": (
        lambda body: all("extra_content" in call for call in calls(body)),
        "Function call is missing a thought_signature in functionCall parts.",
    ),
}


@pytest.mark.parametrize("names", [*([name] for name in RULES), list(RULES)], ids="+".join)
async def test_a_refusal_is_met_once_and_nothing_is_lost(dial, names):
    line = dial(dialect=Picky(*(RULES[name] for name in names)), max_output_tokens=500)
    for _ in range(2):
        await line.ask(*HISTORY, thinking="high")
    assert len(line.server.refused) == len(names)
    assert all(text in str(line.server.last) for text in ("text", "Also this.", "And."))
    assert line.server.last["reasoning_effort"] == ("none" if "effort" in names else "high")


async def test_thinking_is_given_up_only_beside_tools_and_the_user_is_told(dial):
    line = dial(dialect=Picky((lambda body: "tools" not in body or RULES["effort"][0](body), NEEDS_NONE)))
    assert '"wire": "responses"' in (await line.ask(thinking="high")).warning
    await line.ask(thinking="high", tools=())
    assert line.server.last["reasoning_effort"] == "high"


async def test_a_model_that_needs_responses_is_sent_there(dial):
    never_none = (lambda body: body.get("reasoning_effort") != "none", "reasoning_effort does not support 'none'")
    with pytest.raises(ModelError, match='Set "wire": "responses"'):
        await dial(dialect=Picky(never_none, (lambda body: False, NEEDS_NONE))).ask()


async def test_reasoning_that_the_server_sent_but_will_not_take_back_is_left_out(dial):
    complaint = "'messages.2' : for 'role:assistant' the property 'reasoning_content' is unsupported"
    line = dial(Turn("Yes.", reasoning="Hm."), dialect=Picky((lambda body: "Hm." not in str(body), complaint)))
    await line.ask(HELLO, *answered(await line.ask()), HELLO, thinking="high")
    assert line.server.last["reasoning_effort"] == "high"


async def test_mistral_needs_no_refusal(dial):
    line = dial(provider="mistral", dialect=Picky(RULES["order"], RULES["ids"]))
    await line.ask(*HISTORY)
    assert not line.server.refused


@pytest.mark.parametrize("takes", [["json_schema"], ["json_object"], []])
async def test_the_strictest_format_that_the_server_takes_is_used_whatever_its_words(dial, takes):
    line = dial(dialect=Picky((lambda body: body.get("response_format", {}).get("type") in [None, *takes], "No.")))
    await line.ask(system="Reply in JSON.", tools=(), wants_json=True, schema=SCHEMA)
    assert line.server.last.get("response_format", {}).get("type") == next(iter(takes), None)


@pytest.mark.parametrize(("provider", "field"), [("openai", "text"), ("anthropic", "output_config")])
async def test_the_other_wires_carry_a_schema_too(dial, provider, field):
    line = dial(Whole(400, "No."), provider=provider)
    await line.ask(Message.user("In JSON."), tools=(), wants_json=True, schema=SCHEMA)
    first, second = (seen.body.get(field, {}).get("format", {}) for seen in line.server.seen)
    assert (first["type"], first["schema"]) == ("json_schema", SCHEMA) and "schema" not in second


def unsigned_reply(wire):
    if wire == "anthropic":
        blocks = [{"type": "thinking", "thinking": "Hm.", "signature": ""}, {"type": "text", "text": "Yes."}]
        events = [{"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(blocks)]
        return Stream([*events, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}])
    thought = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
    answer = {"type": "message", "content": [{"type": "output_text", "text": "Yes."}]}
    return Stream([{"type": "response.completed", "response": {"output": [thought, answer]}}])


@pytest.mark.parametrize(
    ("wire", "dialect", "complaint"),
    [
        ("anthropic", Anthropic, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        ("responses", Responses, "Missing required parameter: 'input[1].id'."),
    ],
)
async def test_unsigned_reasoning_goes_back_unless_it_is_refused(dial, wire, dialect, complaint):
    line = dial(unsigned_reply(wire), Turn("Fine."), Whole(400, complaint), wire=wire, dialect=dialect())
    line.server.dialect.check = lambda body, headers: None
    turn = answered(await line.ask())
    for _ in range(3):
        await line.ask(HELLO, *turn, HELLO)
    assert ["Hm." in str(seen.body) for seen in line.server.seen[1:]] == [True, True, False, False]


@pytest.mark.parametrize(("model", "marked"), [("anthropic/claude-sonnet-5", [0, 2]), ("openai/gpt-6-luna", [])])
async def test_openrouter_is_told_where_to_cache_for_claude(dial, model, marked):
    line = dial(provider="openrouter", model=model)
    await line.ask(HELLO, HELLO)
    assert [n for n, m in enumerate(line.server.last["messages"]) if "cache_control" in json.dumps(m)] == marked


async def test_azure_gets_its_own_header_and_nobody_else_does(dial):
    azure, other = dial(provider="azure", model="gpt-5.6-terra", dialect=Picky(RULES["effort"])), dial()
    await azure.ask()
    await other.ask()
    assert azure.server.seen[0].headers["api-key"] == KEY and "api-key" not in other.server.seen[0].headers
    assert not azure.server.refused
