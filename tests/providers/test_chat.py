import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from my_agent.models.errors import ModelError
from my_agent.models.messages import Message
from my_agent.providers.chat_reader import ChatReader
from tests.support.connected_model import HELLO, answered
from tests.support.dialects import DONE, Chat, chunk, pieces
from tests.support.provider_server import Stream, Turn, Whole, frame

FIRST, SECOND = '{"path": "甲", "nested": {"a": {}}}', '{"path": "b"}'


def part(arguments, name=None, **fields):
    return fields | {"function": {"arguments": arguments} | ({} if name is None else {"name": name})}


def sliced(head, rest):
    """Both calls in pieces. `head` and `rest` give the other fields from a call's number and a piece's."""
    for number, arguments in enumerate((FIRST, SECOND)):
        yield part("", "read", **head(number))
        yield from (part(piece, **rest(number, n)) for n, piece in enumerate(pieces(arguments, 3)))


def usual(number):
    return {"index": number, "id": f"c{number}"}


HABITS = {
    "no index": [part(FIRST, "read", id="c0"), part(SECOND, "read", id="c1")],
    "one index": [part(FIRST, "read", id="c0", index=0), part(SECOND, "read", id="c1", index=0)],
    "one id": [part(FIRST, "read", id="c", index=0), part(SECOND, "read", id="c", index=1)],
    "no index or id": [part(FIRST, "read"), part(SECOND, "read")],
    "objects": [part(json.loads(FIRST), "read", index=0), part(json.loads(SECOND), "read", index=1)],
    "sent twice": [part(FIRST, "read", **usual(0)), part(FIRST, "read", **usual(0)), part(SECOND, "read", **usual(1))],
    "echoed name": [part(FIRST, "read", **usual(0)), part("", "read", index=0), part(SECOND, "read", **usual(1))],
    "interleaved": [
        part(FIRST[:9], "read", **usual(0)),
        part(SECOND[:9], "read", **usual(1)),
        part(FIRST[9:], index=0),
        part(SECOND[9:], index=1),
    ],
    "no id": list(sliced(lambda c: {"index": c}, lambda c, n: {"index": c})),
    "pieces at one index": list(sliced(lambda c: {"index": 0, "id": f"c{c}"}, lambda c, n: {"index": 0})),
    "pieces with nothing": list(sliced(lambda c: {}, lambda c, n: {})),
    "repeated name": list(sliced(usual, lambda c, n: usual(c) | {"name": "read"})),
    "blank repeats": list(sliced(usual, lambda c, n: {"index": c, "id": "", "name": ""})),
    "fresh ids": list(sliced(usual, lambda c, n: {"index": c, "id": f"c{c}.{n}"})),
}


@pytest.mark.parametrize("habit", HABITS)
async def test_calls_survive_however_a_provider_slices_them(dial, habit):
    reply = await dial(Stream([*(chunk(tool_calls=[p]) for p in HABITS[habit]), chunk("stop"), DONE])).ask()
    assert [(call.name, call.arguments) for call in reply.message.calls] == [("read", FIRST), ("read", SECOND)]


@pytest.mark.parametrize("habit", HABITS)
async def test_each_call_is_announced_once_and_shows_only_its_own_arguments(dial, habit):
    line = dial(Stream([*(chunk(tool_calls=[p]) for p in HABITS[habit]), chunk("stop"), DONE]))
    await line.ask()
    shown = "".join(f"\n{text} " if kind == "call" else text for kind, text in line.deltas)
    assert shown == f"\nread {FIRST[:9] if habit == 'interleaved' else FIRST}\nread {SECOND}"


async def test_comments_empty_chunks_and_split_characters_do_no_harm(dial):
    stream = b": keep-alive\n\ndata:\n\n" + frame({"choices": []}) + frame(chunk("stop", content="你好"))
    reply = await dial(Stream([bytes([byte]) for byte in stream.replace(b"\n", b"\r\n")])).ask()
    assert reply.message.text == "你好"


async def test_a_server_that_cannot_stream_is_understood(dial):
    choice = {"message": {"content": "Hi.", "tool_calls": [part(SECOND, "read", id="c")]}, "finish_reason": "stop"}
    message = (await dial(Whole(200, {"choices": [choice]})).ask()).message
    assert (message.text, message.calls[0].arguments) == ("Hi.", SECOND)


@pytest.mark.parametrize("provider", ["generic", "gemini"])
async def test_unknown_fields_of_a_call_go_back_unchanged(dial, provider):
    line = dial(Turn(calls=[("read", {}), ("read", {})]), provider=provider, dialect=Chat("gemini"))
    await line.ask(HELLO, *answered(await line.ask()))
    assert ["extra_content" in call for call in line.server.last["messages"][2]["tool_calls"]] == [True, False]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_goes_back_in_the_field_that_it_came_in(dial, field):
    line = dial(Stream([chunk(**{field: "Hm."}), chunk("stop", content="Yes.")]))
    await line.ask(HELLO, *answered(await line.ask()), HELLO)
    assert line.server.last["messages"][2] == {"role": "assistant", "content": "Yes.", field: "Hm."}


async def test_openrouter_gets_its_reasoning_blocks_back_whole_and_tells_the_cost(dial):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x", "index": 1}
    details = [text | {"text": "Let me "}, text | {"text": "see."}, text | {"signature": "s"}, sealed]
    usage = {"usage": {"prompt_tokens": 5, "completion_tokens": 2, "cost": 0.25}}
    events = [*(chunk(reasoning_details=[detail]) for detail in details), chunk("stop", content="Yes.") | usage]
    line = dial(Stream(events), provider="openrouter")
    reply = await line.ask()
    await line.ask(HELLO, *answered(reply), HELLO)
    returned = line.server.last["messages"][2]["reasoning_details"]
    assert returned == [text | {"text": "Let me see.", "signature": "s"}, sealed] and reply.usage.cost == 0.25


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.integers(1, 40),
    st.sampled_from(
        [
            ("\n<think>Is 1 < 2?</think>\n\nYes: <think> is a tag.", "Is 1 < 2?", "Yes: <think> is a tag."),
            ("<think>Never closed", "Never closed", ""),
            ("<thing> is no tag", "", "<thing> is no tag"),
            ("    indented", "", "    indented"),
            ("<", "", "<"),
        ]
    ),
)
def test_a_leading_think_tag_is_reasoning_wherever_the_stream_is_cut(size, example):
    content, reasoning, text = example
    shown = {"text": "", "reasoning": ""}
    reader = ChatReader("origin", lambda kind, delta: shown.update({kind: shown[kind] + delta}))
    for piece in pieces(content, size):
        reader.take(chunk(content=piece))
    message = reader.message()
    assert (message.reasoning, message.text) == (reasoning, text) == (shown["reasoning"], shown["text"])


@pytest.mark.parametrize(
    ("provider", "model", "level", "fields"),
    [
        ("deepseek", None, None, {}),
        ("deepseek", None, "off", {"thinking": {"type": "disabled"}}),
        ("deepseek", None, "medium", {"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ("glm", None, "off", {"thinking": {"type": "enabled", "clear_thinking": False}, "reasoning_effort": "low"}),
        ("qwen", None, "off", {"enable_thinking": False}),
        ("qwen", None, "low", {"enable_thinking": True, "thinking_budget": 4096}),
        ("qwen", "qwen3-coder-plus", "high", {}),
        ("gemini", None, "off", {"reasoning_effort": "low"}),
        ("openrouter", None, "max", {"reasoning": {"effort": "high"}}),
        ("ollama", "qwen3:8b", "off", {"reasoning_effort": "none"}),
        ("vllm", "Qwen/Qwen3-8B", "off", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("vllm", "deepseek-ai/DeepSeek-V3.2", "low", {"chat_template_kwargs": {"thinking": True}}),
        ("generic", "m", "off", {}),
        ("generic", "m", "high", {"reasoning_effort": "high"}),
    ],
)
async def test_thinking_is_asked_for_in_the_providers_words(dial, provider, model, level, fields):
    line = dial(provider=provider, model=model)
    await line.ask(thinking=level)
    usual_fields = ("model", "stream", "stream_options", "messages", "tools", "tool_stream", "max_tokens")
    assert {name: value for name, value in line.server.last.items() if name not in usual_fields} == fields


async def test_gpt_on_this_wire_gives_up_reasoning_for_tools(dial):
    line = dial(provider="openai", wire="chat", dialect=Chat("openai"), max_output_tokens=99)
    await line.ask(thinking="high")
    assert not line.server.refused and line.server.last["max_completion_tokens"] == 99


async def test_json_is_asked_for_only_where_that_is_safe(dial):
    line = dial(provider="deepseek")
    await line.ask(wants_json=True, system="Reply in JSON.", tools=())
    await line.ask(wants_json=True, system="Reply in JSON.")
    await line.ask(wants_json=True, system="Reply.", tools=())
    assert ["response_format" in seen.body for seen in line.server.seen] == [True, False, False]
    assert not line.server.refused


def reporting(**usage):
    return Stream([chunk("stop", content="Yes."), {"choices": [], "usage": usage}, DONE])


async def test_deepseek_reports_cache_hits_in_its_own_field_and_has_a_known_price(dial):
    reply = reporting(prompt_tokens=2_000_000, prompt_cache_hit_tokens=1_000_000, completion_tokens=1_000_000)
    usage = (await dial(reply, provider="deepseek").ask()).usage
    assert usage.cached_tokens == 1_000_000 and round(usage.cost, 3) in (1.506, 0.753)


async def test_thinking_that_is_counted_only_in_the_total_is_output(dial):
    usage = (await dial(reporting(prompt_tokens=10, completion_tokens=5, total_tokens=115)).ask()).usage
    assert (usage.output_tokens, usage.cost) == (105, None)


async def test_usage_is_estimated_when_the_server_sends_none(dial):
    usage = (await dial(Stream([chunk("stop", content="word " * 100)])).ask(Message.user("word " * 1000))).usage
    assert 1000 < usage.input_tokens < 2000 and 100 < usage.output_tokens < 200


@pytest.mark.parametrize(("counted", "warned"), [(4096, True), (3000, True), (10_000, False), (8000, False)])
async def test_a_server_that_silently_cuts_the_prompt_is_noticed(dial, counted, warned):
    reply = await dial(reporting(prompt_tokens=counted), provider="ollama").ask(Message.user("word " * 10_000))
    assert ("OLLAMA_CONTEXT_LENGTH" in (reply.warning or "")) == warned


@pytest.mark.parametrize(
    ("reason", "fault"),
    [("insufficient_system_resource", "unavailable"), ("model_context_window_exceeded", "overflow")],
)
async def test_some_finish_reasons_are_failures(dial, reason, fault):
    with pytest.raises(ModelError, match=reason) as raised:
        await dial(Stream([chunk(reason, content="Ha"), DONE])).ask()
    assert raised.value.fault == fault


@pytest.mark.parametrize("event", [chunk("content_filter"), chunk("stop", refusal="No.")])
async def test_a_refusal_is_marked(dial, event):
    assert (await dial(Stream([event])).ask()).finish == "refusal"


async def test_the_end_marker_alone_is_no_finish_signal(dial):
    with pytest.raises(ModelError, match="before it was finished"):
        await dial(Stream([chunk(content="Ha"), DONE])).ask()


async def test_a_byte_order_mark_does_not_swallow_the_first_event(dial):
    events = [b"\xef\xbb\xbf" + frame(chunk(content="Do not ")), chunk("stop", content="deploy."), DONE]
    assert (await dial(Stream(events)).ask()).message.text == "Do not deploy."


async def test_the_older_function_call_field_is_a_call(dial):
    deltas = [{"name": "read", "arguments": FIRST[:9]}, {"arguments": FIRST[9:]}]
    events = [*(chunk(function_call=delta) for delta in deltas), chunk("function_call"), DONE]
    (call,) = (await dial(Stream(events)).ask()).message.calls
    assert (call.name, call.arguments) == ("read", FIRST)


USAGE = {"usage": {"prompt_tokens": 90, "completion_tokens": 7, "cached_tokens": 60}}


async def test_usage_may_stand_inside_the_choice(dial):
    ending = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop", **USAGE}]}
    usage = (await dial(Stream([ending])).ask()).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (90, 60, 7)


@pytest.mark.parametrize("ending", [[DONE], [{"choices": [], "cost": "0"}]], ids=["done", "no done"])
async def test_usage_and_then_a_clean_end_finish_a_reply_that_has_no_finish_reason(dial, ending):
    reply = await dial(Stream([chunk(content="All."), USAGE, *ending])).ask()
    assert (reply.message.text, reply.finish) == ("All.", "stop")


@pytest.mark.parametrize(
    "events",
    [
        [chunk(content="Ha"), DONE],
        [chunk(content="Ha") | USAGE, DONE],
        [chunk(content="Ha"), chunk(content=" ") | USAGE],
    ],
    ids=["no usage", "usage with every piece", "usage with a blank piece"],
)
async def test_less_than_that_is_a_cut_stream(dial, events):
    with pytest.raises(ModelError, match="before it was finished"):
        await dial(Stream(events)).ask()


async def test_usage_and_then_a_dropped_connection_is_a_cut_stream(dial):
    with pytest.raises(ModelError, match="failed"):
        await dial(Stream([chunk(content="Ha"), USAGE], "drop")).ask()


async def test_glm_is_asked_to_stream_calls(dial):
    glm, other = dial(provider="glm"), dial()
    for line in (glm, other):
        await line.ask()
    assert glm.server.last["tool_stream"] is True and "tool_stream" not in other.server.last


@pytest.mark.parametrize(
    ("thinking", "own", "sent"), [("off", None, 32_000), ("off", 500, 500), ("high", None, None), (None, None, None)]
)
async def test_deepseek_may_write_a_long_file_with_thinking_off(dial, thinking, own, sent):
    line = dial(provider="deepseek", max_output_tokens=own)
    await line.ask(thinking=thinking)
    assert line.server.last.get("max_tokens") == sent
