"""What holds on each of the three wires."""

import json
from itertools import permutations
from urllib.parse import unquote

import pytest

from my_agent.models.config import Price
from my_agent.models.errors import ModelError
from my_agent.models.messages import Image, Message, Reasoning, Text, ToolCall
from my_agent.providers import reader
from my_agent.providers.encoding import NO_VISION
from tests.support.connected_model import HELLO, KEY, answered
from tests.support.dialects import Chat
from tests.support.provider_server import Stream, Turn, Whole

each_wire = pytest.mark.parametrize("provider", ["deepseek", "openai", "anthropic"])
WORK = Turn("看看。", [("read", {"path": "甲.py"}), ("read", {"path": "b\u2028.py"})], reasoning="Look first.")
PICTURE = Image(media_type="image/png", base64="iVBORw0KGgo=")


def refusing(words, status=400):
    return Whole(status, {"error": {"message": words}})


@each_wire
async def test_a_turn_streams_and_goes_back_with_its_reasoning(dial, provider):
    line = dial(WORK, Turn("One\u2028line\x85still.", reasoning="Enough."), provider=provider)
    first = await line.ask()
    assert (first.message.text, first.message.reasoning, first.finish) == ("看看。", "Look first.", "stop")
    assert [(call.name, json.loads(call.arguments)) for call in first.message.calls] == WORK.calls
    assert (line.shown("text"), line.shown("reasoning")) == ("看看。", "Look first.")

    second = await line.ask(HELLO, *answered(first))
    assert second.message.text == "One\u2028line\x85still."
    await line.ask(HELLO, *answered(first), *answered(second), HELLO)
    assert not line.server.refused and all(text in str(line.server.last) for text in ("Look first.", "Enough."))
    assert len({seen.client_port for seen in line.server.seen}) == 1


async def test_plain_reasoning_still_goes_back_once_signatures_are_dropped(dial):
    line = dial(WORK, provider="deepseek")
    turn, *results = answered(await line.ask())
    unsigned = (Reasoning(text=turn.reasoning), *turn.calls)
    await line.ask(HELLO, Message(role="assistant", parts=unsigned, opaque=turn.opaque), *results)
    assert line.server.last["messages"][2]["reasoning_content"] == "Look first."


@pytest.mark.parametrize(("source", "target"), list(permutations(["deepseek", "gemini", "openai", "anthropic"], 2)))
async def test_history_from_another_provider_is_accepted_without_its_private_parts(dial, source, target):
    elsewhere = answered(await dial(WORK, provider=source).ask())
    line = dial(provider=target)
    await line.ask(HELLO, *elsewhere, Message.assistant("Read."), HELLO)
    sent = str(line.server.last)
    assert not line.server.refused and "result of read" in sent
    assert not any(private in sent for private in ("Look first.", "sealed:", "signed+", "commentary"))


@pytest.mark.parametrize(
    "options", [{"provider": "anthropic"}, {"provider": "openai"}, {"provider": "openai", "wire": "chat"}]
)
async def test_foreign_call_ids_are_made_acceptable(dial, options):
    line = dial(**options, dialect=Chat("openai") if "wire" in options else None)
    calls = [ToolCall(id=call_id, name="read", arguments="{}") for call_id in ("functions.read:0", "x" * 70)]
    await line.ask(HELLO, Message(role="assistant", parts=calls), *(Message.result(call.id, "") for call in calls))
    assert not line.server.refused


@each_wire
async def test_usage_counts_cache_hits_and_takes_the_users_price(dial, provider):
    usage = (await dial(provider=provider, price=Price(input=10, cached=1, output=100)).ask()).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (900, 600, 50)
    cache_writes = 200 * 2.5 if provider != "deepseek" else 0
    assert usage.cost == pytest.approx((3000 + 600 + 5000 + cache_writes) / 1e6)


@each_wire
@pytest.mark.parametrize("cut_short", [True, False])
async def test_cut_arguments_are_never_mended(dial, provider, cut_short):
    reply = await dial(Turn(calls=[("write", '{"content": "ha')], cut_short=cut_short), provider=provider).ask()
    assert reply.message.calls[0].arguments == '{"content": "ha'
    assert reply.finish == ("length" if cut_short else "stop")


@each_wire
@pytest.mark.parametrize(("cut_short", "arguments"), [(True, ""), (False, "{}")])
async def test_no_arguments_mean_none_only_if_the_reply_is_whole(dial, provider, cut_short, arguments):
    reply = await dial(Turn(calls=[("ls", "")], cut_short=cut_short), provider=provider).ask()
    assert reply.message.calls[0].arguments == arguments


@each_wire
async def test_an_empty_reply_is_returned(dial, provider):
    reply = await dial(Turn(reasoning="<tool_call>read</tool_call>"), provider=provider).ask()
    assert (reply.message.text, reply.message.calls) == ("", ())


@each_wire
@pytest.mark.parametrize(("then", "said"), [("end", "before it was finished"), ("drop", "failed"), ("hang", "silent")])
async def test_a_reply_without_a_finish_signal_fails(dial, provider, then, said):
    line = dial(provider=provider, idle_timeout=0.3 if then == "hang" else 5)
    events = list(line.server.dialect.events(Turn("Half of a long answer, and then no more"), {}))
    line.server.replies.append(Stream(events[:4], then))
    with pytest.raises(ModelError, match=said) as raised:
        await line.ask()
    assert raised.value.fault == "unavailable"


@each_wire
@pytest.mark.parametrize("turn", [Turn("x" * 200), Turn(reasoning="x" * 200), Turn(calls=[("write", "x" * 200)])])
async def test_a_reply_past_the_limit_is_refused(dial, monkeypatch, provider, turn):
    monkeypatch.setattr(reader, "MAX_REPLY_CHARACTERS", 100)
    with pytest.raises(ModelError, match="100 characters") as raised:
        await dial(turn, provider=provider).ask()
    assert raised.value.fault == "too_large"


@each_wire
async def test_a_failure_is_tried_once_and_names_the_variable_but_not_the_key(dial, provider):
    line = dial(refusing("busy", 503), refusing(f"Bad key {KEY}", 401), provider=provider)
    with pytest.raises(ModelError, match="503: busy"):
        await line.ask()
    with pytest.raises(ModelError, match="LLM_API_KEY") as raised:
        await line.ask()
    assert raised.value.fault == "auth" and KEY not in str(raised.value) and len(line.server.seen) == 2


@each_wire
async def test_requests_carry_role_and_step_and_nothing_from_the_environment(dial, monkeypatch, provider):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "ambient")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Private: ambient\nAuthorization: ambient")
    line = dial(provider=provider)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{line.server.origin}/ambient")
    for step in ("s1", "第 1 步\r\n100%", None):
        await line.ask(role="judge", step=step)
    plain, odd, none = (seen.headers for seen in line.server.seen)
    assert (plain["X-Agent-Role"], plain["X-Agent-Step"], plain["Authorization"]) == ("judge", "s1", f"Bearer {KEY}")
    assert unquote(odd["X-Agent-Step"]) == "第 1 步\r\n100%" and "X-Agent-Step" not in none
    assert "ambient" not in str(plain)


@each_wire
async def test_lone_surrogates_pass_in_neither_direction(dial, provider):
    line = dial(Turn("123456\ud83d\ude00 \udc80", [("read", '{"path": "\ud800"}')]), provider=provider)
    reply = await line.ask(Message.user("a\udcffb"), system="\ud800", step="\udfff")
    assert reply.message.text == "123456😀 \ufffd" and "a?b" in str(line.server.last)
    assert line.shown("text").encode() and reply.message.model_dump_json()


@each_wire
async def test_images_go_in_user_messages_and_results(dial, provider):
    line = dial(Turn(calls=[("read", {}), ("read", {})]), provider=provider)
    turn = (await line.ask()).message
    results = [Message.result(call.id, "a picture", (PICTURE,)) for call in turn.calls]
    await line.ask(Message(role="user", parts=(Text(text="See."), PICTURE)), turn, *results)
    assert not line.server.refused and str(line.server.last).count(PICTURE.base64) == 3


@pytest.mark.parametrize("model", ["deepseek-v4-pro", "glm-5.3"])
async def test_a_model_known_to_be_blind_gets_a_placeholder(dial, model):
    line = dial(model=model)
    await line.ask(Message(role="user", parts=(Text(text="See."), PICTURE)))
    assert line.server.last["messages"][1]["content"] == f"See.\n\n{NO_VISION}"


@pytest.mark.parametrize("model", ["deepseek/deepseek-v4.1-flash", "glm-5.3-flash", "glm-5.4", "qwen3.7-plus"])
async def test_a_model_that_can_see_gets_the_picture(dial, model):
    line = dial(model=model)
    await line.ask(Message(role="user", parts=(PICTURE,)))
    assert PICTURE.base64 in str(line.server.last) and line.model.endpoint.context_window > 900_000


@pytest.mark.parametrize(
    ("provider", "words", "field"),
    [
        ("generic", "Extra inputs are not permitted: stream_options", "stream_options"),
        ("ollama", '"llama3" does not support thinking', "reasoning_effort"),
        ("openai", "Your organization must be verified to generate reasoning summaries", "summary"),
        ("openai", "Unsupported value for reasoning.effort", "effort"),
        ("anthropic", "Unexpected value for the anthropic-beta header", "block_binding"),
        ("anthropic", "tools.0.custom.eager_input_streaming: Extra inputs are not permitted", "eager_input_streaming"),
        ("glm", "Unknown parameter: tool_stream", "tool_stream"),
    ],
)
async def test_an_optional_field_that_is_refused_is_left_out_from_then_on(dial, provider, words, field):
    line = dial(refusing(words), provider=provider)
    for _ in range(2):
        await line.ask(thinking="high")
    assert [f"'{field}'" in str(seen.body) for seen in line.server.seen] == [True, False, False]


async def test_a_field_that_was_not_the_cause_is_kept(dial):
    line = dial(*[refusing("Not allowed in thinking mode")] * 2, provider="deepseek")
    with pytest.raises(ModelError, match="Not allowed"):
        await line.ask(thinking="low")
    await line.ask(thinking="low")
    assert line.server.last["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("deepseek", "deepseek-flash"),
        ("glm", "glm-5.3-flash"),
        ("gemini", "gemini-3.8-flash"),
        ("openai", "gpt-6.3-astra"),
        ("anthropic", "claude-opus-5-6"),
        ("anthropic", "claude-sonnet-5-6"),
        ("anthropic", "claude-haiku-4-5"),
    ],
)
async def test_every_thinking_level_is_one_that_the_model_takes(dial, provider, model):
    line = dial(provider=provider, model=model)
    for level in (None, "off", "minimal", "low", "medium", "high", "max"):
        await line.ask(thinking=level)
    assert not line.server.refused and len({str(seen.body) for seen in line.server.seen}) >= 4


async def test_a_reply_that_ends_for_a_call_and_holds_none_is_no_answer(dial):
    line = dial(provider="anthropic")
    events = list(line.server.dialect.events(Turn("I will look."), {"messages": []}))
    line.server.replies.append(Stream(json.loads(json.dumps(events).replace("end_turn", "tool_use"))))
    assert (await line.ask()).message.parts == ()
