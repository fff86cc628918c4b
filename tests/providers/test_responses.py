from my_agent.models.messages import Message
from tests.support.connected_model import HELLO, answered
from tests.support.provider_server import Stream, Turn


async def test_items_go_back_in_order_with_their_phase_and_finished_encryption(dial):
    line = dial(Turn("Looking.", [("read", {})], reasoning="Hm."), provider="openai")
    await line.ask(HELLO, *answered(await line.ask()))
    _, reasoning, message, call, result = line.server.last["input"]
    assert (reasoning["encrypted_content"], message["phase"]) == ("sealed:rs_1", "commentary")
    assert call["call_id"] == result["call_id"] == "call_3"


async def test_one_prompt_keeps_one_cache_key(dial):
    line = dial(provider="openai")
    for system in ("One.", "One.", "Two."):
        await line.ask(system=system)
    first, again, other = (seen.body["prompt_cache_key"] for seen in line.server.seen)
    assert first == again != other


async def test_effort_and_summaries_are_asked_of_reasoning_models_only(dial):
    thinker, plain = dial(provider="openai"), dial(provider="openai", model="gpt-4.1", wire="responses")
    for line in (thinker, plain):
        await line.ask(thinking="max")
    assert thinker.server.last["reasoning"] == {"summary": "auto", "effort": "xhigh"}
    assert not {"reasoning", "include"} & set(plain.server.last)


async def test_json_mode_needs_the_word_in_the_input(dial):
    line = dial(provider="openai")
    await line.ask(system="Reply in JSON.", wants_json=True, tools=())
    await line.ask(Message.user("As JSON, please."), wants_json=True, tools=())
    assert ["text" in seen.body for seen in line.server.seen] == [False, True] and not line.server.refused


async def test_text_that_was_cut_short_is_kept(dial):
    reply = await dial(Turn("The beginning of", cut_short=True), provider="openai").ask()
    assert (reply.message.text, reply.finish) == ("The beginning of", "length")


async def test_a_refusal_given_only_in_the_last_event_is_read(dial):
    output = [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]
    reply = await dial(
        Stream([{"type": "response.completed", "response": {"output": output}}]), provider="openai"
    ).ask()
    assert (reply.message.text, reply.finish) == ("No.", "refusal")
