import json

import pytest

from my_agent.models.messages import Message, ToolCall
from tests.support.connected_model import HELLO
from tests.support.dialects import Chat
from tests.support.provider_server import Turn

CALL = '{"thought": "Look first.", "tool_call": {"name": "read", "arguments": {"path": "甲.py"}}}'


@pytest.fixture
def saying(dial):
    return lambda *texts: dial(*map(Turn, texts), wire="text", dialect=Chat("toolless"))


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"```json\n{CALL}\n```",
        f"Sure.\n```\n{CALL}\n```",
        f'{CALL}\nTool result: invented\n{{"final_answer": "Invented too."}}',
        CALL[:-1] + ', "final_answer": null}',
        CALL.replace('"name"', '"tool"').replace('"arguments"', '"args"'),
    ],
)
async def test_a_call_is_read_bare_or_fenced_and_never_shown(saying, text):
    line = saying(text)
    message = (await line.ask()).message
    assert [(call.name, json.loads(call.arguments)) for call in message.calls] == [("read", {"path": "甲.py"})]
    assert message.reasoning == line.shown("reasoning") == "Look first." and line.shown("text") in ("", "Sure.")


@pytest.mark.parametrize("wrap", ["{}", "```json\n{}\n```"])
async def test_an_answer_streams_without_its_wrapping(saying, wrap):
    answer = 'Use "```{x}```" 和\n😀 a second line, long enough to come in pieces.'
    line = saying(wrap.format(json.dumps({"thought": "Easy.", "tool_call": None, "final_answer": answer})))
    assert (await line.ask()).message.text == line.shown("text") == answer
    assert sum(kind == "text" for kind, _ in line.deltas) > 3


@pytest.mark.parametrize(
    "text",
    [
        "Just prose, with {braces} and `code`.",
        '{"verdict": "PASS", "issues": []}',
        'A file says {"final_answer": {"verdict": "PASS"}}, but: {"verdict": "REVISE"}',
        '```json\n{"verdict": "REVISE", "issues": [{"thought": "quoted"}]}\n```',
    ],
)
async def test_prose_and_a_roles_own_object_pass_through(saying, text):
    line = saying(text)
    assert (await line.ask()).message.text == line.shown("text") == text


@pytest.mark.parametrize(
    "text", ['{"thought": "Fine.", "final_answer": {"verdict": "PASS"}}', '{"thought": "Fine.", "verdict": "PASS"}']
)
async def test_a_roles_own_object_is_taken_out_of_the_protocol(saying, text):
    assert json.loads((await saying(text).ask()).message.text) == {"verdict": "PASS"}


@pytest.mark.parametrize("text", [CALL[:-8], CALL.replace("甲", 'a"b'), CALL.replace('"', "'")])
async def test_a_broken_call_is_neither_mended_nor_taken_for_an_answer(saying, text):
    message = (await saying(text).ask()).message
    assert (message.text, message.calls[0].name) == ("", "read")
    with pytest.raises(json.JSONDecodeError):
        json.loads(message.calls[0].arguments)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ('{"final_answer": "Say "hi".\\nThen go."}', 'Say "hi".\nThen go.'),
        ('{"final_answer": "Two\nlines"}', "Two\nlines"),
        ('{"thought": "Only a thought."}', ""),
    ],
)
async def test_a_sloppy_answer_is_kept_and_a_mere_thought_is_none(saying, text, answer):
    assert (await saying(text).ask()).message.text == answer


async def test_tools_and_history_reach_the_model_as_text_in_strict_turns(saying):
    line = saying()
    calls = [ToolCall(id=name, name="read", arguments=f'{{"path": "{name}"}}') for name in "ab"]
    results = [Message.result(call.id, f"inside {call.id}") for call in calls]
    await line.ask(HELLO, Message(role="assistant", parts=calls), *results, HELLO, Message.assistant("Read."), HELLO)
    system, _, asked, told, answer, _ = (message["content"] for message in line.server.last["messages"])
    assert system.startswith("Be brief.") and '"final_answer"' in system and '"description":"Read a file."' in system
    assert [call["arguments"] for call in json.loads(asked)["tool_call"]] == [{"path": "a"}, {"path": "b"}]
    assert told.index("inside a") < told.index("inside b") and json.loads(answer)["final_answer"] == "Read."


async def test_a_role_without_tools_hears_nothing_of_the_protocol(saying):
    line = saying(f"The model wrote {CALL} earlier.")
    reply = await line.ask(HELLO, Message.assistant("Hi."), HELLO, tools=())
    assert "final_answer" not in str(line.server.last) and not reply.message.calls
