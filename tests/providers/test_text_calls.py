import json

import pytest

from my_agent.context.repair import parse_arguments
from my_agent.models.messages import Message, ToolSpec
from my_agent.providers.text_calls import with_written_calls
from tests.support.dialects import chunk
from tests.support.provider_server import Stream, Turn

WRITE = ToolSpec("write", "Write a file.", {"type": "object", "properties": {}})
ARGUMENTS = {"path": "a.md", "content": "  x < y\n```sh\nls\n```\n"}
AS_JSON = json.dumps({"name": "write", "arguments": ARGUMENTS})
BARE = json.dumps(ARGUMENTS)


def invoke(prefix):
    given = "".join(
        f'<{prefix}parameter name="{k}" string="true">{v}</{prefix}parameter>\n' for k, v in ARGUMENTS.items()
    )
    return f'<{prefix}invoke name="write">\n{given}</{prefix}invoke>'


DSML = f"<｜DSML｜tool_calls>\n{invoke('｜DSML｜')}\n</｜DSML｜tool_calls>"
QWEN = (
    "<function=write>\n"
    + "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in ARGUMENTS.items())
    + "</function>"
)
GLM = "write" + "".join(f"<arg_key>{k}</arg_key><arg_value>{v}</arg_value>" for k, v in ARGUMENTS.items())
FORMS = {
    "dsml": DSML,
    "dsml-bare": invoke("｜｜DSML｜｜"),
    "dsml-ascii": invoke(" | DSML | "),
    "minimax": f"<minimax:tool_call>{invoke('')}</minimax:tool_call>",
    "qwen": f"<tool_call>\n{QWEN}\n</tool_call>",
    "qwen-unopened": f"{QWEN}\n</tool_call>",
    "hermes": f"<tool_call>\n{AS_JSON}\n</tool_call>",
    "glm": f"<tool_call>{GLM}</tool_call>",
    "json": AS_JSON,
    "json-list": f"[{AS_JSON}]",
    "json-typed": json.dumps({"type": "function", "name": "write", "parameters": ARGUMENTS}),
    "json-nested": json.dumps({"type": "function", "function": {"name": "write", "arguments": BARE}}),
    "json-tool": json.dumps({"tool": "write", "args": ARGUMENTS}),
    "mistral": f"[TOOL_CALLS]write[ARGS]{BARE}",
    "mistral-list": f"[TOOL_CALLS] [{AS_JSON}]",
    "deepseek-3.1": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>write<｜tool▁sep｜>{BARE}<｜tool▁call▁end｜>",
    "deepseek-3": f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>write\n```json\n{BARE}\n```<｜tool▁call▁end｜>",
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.write:0<|tool_call_argument_begin|>"
    f"{BARE}<|tool_call_end|><|tool_calls_section_end|>",
}


def read(text):
    return with_written_calls(Message.assistant(text), [WRITE])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("prose", "count"), [("", 1), ("I will use `write`.", 2)])
def test_calls_at_the_end_of_the_text_become_calls(form, prose, count):
    message = read("\n".join([prose, *[FORMS[form]] * count]))
    assert message.text == prose
    assert [(call.name, json.loads(call.arguments)) for call in message.calls] == [("write", ARGUMENTS)] * count


@pytest.mark.parametrize(
    "text",
    [
        f'{{"id": "call_1", "type": "function", "function": {AS_JSON}}}',
        f'{{"tool_calls": [{{"type": "function", "function": {AS_JSON}}}]}}',
        f"<|python_tag|>{AS_JSON}",
        f'The config has: {{"name": "demo"}} and\n{{"id": 1}}\n{AS_JSON}',
    ],
    ids=range(4),
)
def test_json_in_other_wrappings_is_a_call(text):
    assert [(call.name, json.loads(call.arguments)) for call in read(text).calls] == [("write", ARGUMENTS)]


def test_broken_markup_after_a_sentence_is_not_the_answer():
    message = read("Writing it now. <tool_call><function=write><parameter=path>a</function></tool_call>")
    assert message.text == "Writing it now." and [call.name for call in message.calls] == ["write"]


def test_bare_json_may_use_another_agents_name_for_the_tool():
    assert [call.name for call in read(AS_JSON.replace('"write"', '"write_file"')).calls] == ["write_file"]


def test_a_reply_that_is_one_fenced_call_is_a_call():
    assert [call.name for call in read(f"```json\n{AS_JSON}\n```").calls] == ["write"]


@pytest.mark.parametrize(
    "text",
    [
        f"It looks like this:\n```json\n{AS_JSON}\n```",
        f"It looks like this:\n````\n{DSML}\n````",
        'Qwen writes `<tool_call>{"name": "write", "arguments": {}}</tool_call>`',
        "The <tool_call> tag opens a call.",
        '{"name": "shop", "arguments": {}}',
        f'[{AS_JSON}, {{"name": "shop"}}]',
        "Mistral starts a call with [TOOL_CALLS] and a name.",
        '{"name": "write", "arguments": {}, "cost": 3}',
        f"```\n{AS_JSON}\n```\nThat is how a call looks.",
        json.dumps({"verdict": "REVISE", "summary": "It wrote <tool_call>write</tool_call> and stopped."}),
        f"I did not run it. The call would be: {AS_JSON}",
        f'The log ends:\n{{"id": "call_7", {AS_JSON[1:]}',
        "Two tokens exist. [TOOL_CALLS] is the one that Mistral uses.",
        "Tags:\n1. <tool_call> opens a call.",
    ],
    ids=range(14),
)
def test_a_quotation_stays_text(text):
    assert read(text) == Message.assistant(text)


@pytest.mark.parametrize(
    "text",
    [DSML[:130], f"{DSML}\nThe file is written.", *(FORMS[form][:55] for form in ("hermes", "mistral", "deepseek-3"))],
    ids=range(5),
)
def test_markup_that_is_cut_or_followed_by_prose_is_neither_run_nor_the_answer(text):
    message = read(text)
    assert not message.text and [(call.name, call.arguments) for call in message.calls] == [("write", text.strip())]


@pytest.mark.parametrize("after", ["\nThe file is written.", " Done.", '\n{"result": "ok"}'])
def test_bare_json_that_prose_follows_is_neither_run_nor_the_answer(after):
    message = read(f"Now:\n{AS_JSON}{after}")
    assert (message.text, [call.name for call in message.calls]) == ("Now:", ["write"])
    with pytest.raises(ValueError, match="tool interface"):
        parse_arguments(message.calls[0].arguments)


@pytest.mark.parametrize("provider", ["deepseek", "openai", "anthropic"])
async def test_every_wire_reads_them_but_only_for_a_role_with_tools(dial, provider):
    line = dial(Turn(DSML), Turn(DSML), provider=provider)
    assert (await line.ask(tools=(WRITE,))).message.calls[0].name == "write"
    assert (await line.ask(tools=())).message.text == DSML


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("Add them.\n</think>\n\n42.", "Add them.", "42."),
        ("Add them.</think>42.", "Add them.", "42."),
        ("</think>\n42.", "", "42."),
        (f"Perhaps {FORMS['glm']}? No.\n</think>\n42.", f"Perhaps {FORMS['glm']}? No.", "42."),
        ("It ends at `</think>`.", "", None),
        ("It ends at </think> as a rule.", "", None),
        ("So:\n```\nhm\n</think>\n```", "", None),
        ('{"summary": "a</think>b"}', "", None),
    ],
    ids=range(8),
)
async def test_a_lone_closing_tag_ends_reasoning_unless_it_is_quoted(dial, text, reasoning, answer):
    message = (await dial(Turn(text)).ask()).message
    assert (message.reasoning, message.text, message.calls) == (reasoning, answer or text, ())


async def test_a_closing_tag_inside_an_argument_belongs_to_it(dial):
    message = (await dial(Turn(DSML.replace("x < y", "x</think>"))).ask()).message
    assert "x</think>" in message.calls[0].arguments and not message.reasoning


async def test_thinking_among_the_content_is_reasoning(dial):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    message = (await dial(Stream([chunk(content=[thought]), chunk("stop", content="42.")])).ask()).message
    assert (message.reasoning, message.text) == ("Hm.", "42.")
