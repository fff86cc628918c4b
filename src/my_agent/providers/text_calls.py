"""Tool calls and reasoning that a server left in a reply's text, in the markup of the model's own template."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from my_agent.models.messages import Message, Text, ToolCall, ToolSpec, clean
from my_agent.providers.encoding import dumps
from my_agent.providers.tool_names import find_tool

# DeepSeek puts `｜DSML｜` before each tag's name, with bars of several kinds. MiniMax puts its own name there.
_PREFIX = r"(?: ?[|｜‖]+ ?DSML ?[|｜‖]+ ?|minimax:)?"
_WRAPPER = rf"{_PREFIX}(?:tool_calls?|function_calls|calls)>"
# The special tokens of Kimi, Llama, Mistral and DeepSeek before DSML. Between them stand a name and a JSON object.
_TOKEN = r"<[|｜]tool[_▁]calls?[_▁](?:section_)?(?:begin|end)[|｜]>|\[TOOL_CALLS\]|<\|python_tag\|>"
_NAME_BEFORE_JSON = re.compile(
    r"(?:function<｜tool▁sep｜>|functions\.)?([\w.-]+)(?::\d+)?\s*"
    r"(?:<\|tool_call_argument_begin\|>|<｜tool▁sep｜>|\[ARGS\]|(```)json)?\s*(?=\{)"
)
_START = re.compile(rf"<(?:{_WRAPPER}|{_PREFIX}invoke name=|function=[\w.-]+>| ?[|｜‖]+ ?DSML)|{_TOKEN}")
_BETWEEN_CALLS = re.compile(rf"(?:\s|</?{_WRAPPER}|{_TOKEN})*")
_NAME_KEYS = ("name", "tool", "tool_name")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
# JSON inside a line is a quotation, and so is a record of the API's own shape that follows prose.
_JSON_START = re.compile(
    rf'^[ \t]*(?:\[\s*)?\{{\s*"(?:{"|".join((*_NAME_KEYS, *_ARGUMENT_KEYS))}|type|function)"\s*:'
    r'|\A(?:\[\s*)?\{\s*"(?:id|tool_calls)"\s*:',
    re.MULTILINE,
)
_FORMS = [
    tuple(re.compile(pattern, re.DOTALL) for pattern in form)
    for form in (
        # The start of a call, one argument, and the end of the call: DeepSeek and MiniMax, Qwen, GLM.
        (
            rf'<{_PREFIX}invoke name="([^"]+)">',
            rf'\s*<{_PREFIX}parameter name="([^"]+)"[^>]*>(.*?)</{_PREFIX}parameter>',
            rf"\s*</{_PREFIX}invoke>",
        ),
        (r"<function=([\w.-]+)>", r"\s*<parameter=([^>]+)>\n?(.*?)\n?</parameter>", r"\s*</function>"),
        (
            r"([\w.-]+)(?=\s*<(?:arg_key|/tool_call)>)",
            r"\s*<arg_key>([^<]+)</arg_key>\s*<arg_value>(.*?)</arg_value>",
            r"\s*</tool_call>",
        ),
    )
]
_NAME = re.compile(
    rf"""(?:invoke name="|<function=|"name"\s*:\s*"|(?:<tool_call>|{_TOKEN})\s*(?:function<｜tool▁sep｜>)?)([\w.-]+)"""
)
_CODE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_WHOLLY_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_THOUGHT_END = re.compile(r"""(?<![ "'])</think>|</think>(?=\n\n)""")
_ARGUMENT_TAG = re.compile(rf"<(/?){_PREFIX}(?:parameter|arg_value)")
_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks inside strings.


def split_thought(text: str) -> tuple[str, str]:
    """The reasoning and the rest, where a template put `<think>` in the prompt and left only `</think>` to see."""
    end = "</think>" in text and not text.lstrip().startswith("{") and _outside_code(_THOUGHT_END, text)
    if not end or "<think>" in text[: end.start()]:
        return "", text
    tag = _ARGUMENT_TAG.search(text, end.end())
    if tag and tag[1]:  # It stands in an argument of a call.
        return "", text
    return text[: end.start()].strip(), text[end.end() :].lstrip()


def with_written_calls(message: Message, tools: Sequence[ToolSpec]) -> Message:
    """The message with calls at the end of its text made real. Code spans and fences beside prose only quote."""
    if message.calls or not tools:
        return message
    text = message.text.strip()
    fenced = _WHOLLY_FENCED.fullmatch(text)
    prose, calls = _written_as_json(fenced[1] if fenced else text, tools)
    if not calls or (fenced and prose):
        prose, calls = _written_as_markup(text)
    if not calls:
        return message
    others = (part for part in message.parts if not isinstance(part, Text))
    return message.with_parts((*others, *([Text(text=prose)] if prose else []), *calls))


def call_from_json(call: Any) -> ToolCall:
    fields = call if isinstance(call, dict) else {"name": call}
    fields = fields["function"] if isinstance(fields.get("function"), dict) else fields
    name = next((fields[key] for key in _NAME_KEYS if fields.get(key)), "unknown")
    arguments: Any = next((fields[key] for key in _ARGUMENT_KEYS if fields.get(key)), {})
    written = clean(arguments) if isinstance(arguments, str) else dumps(arguments).decode()
    return ToolCall(id="", name=clean(str(name)), arguments=written)


def _outside_code(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    if not pattern.search(text):
        return None
    return pattern.search(_CODE.sub(lambda code: "_" * len(code[0]), text))


def _written_as_json(text: str, tools: Sequence[ToolSpec]) -> tuple[str, list[ToolCall]]:
    """The calls written as JSON. An answer may be JSON too, so a call holds only a name and arguments."""
    start = _outside_code(_JSON_START, text)
    if not start or _START.search(text, 0, start.start()):
        return "", []
    calls: list[ToolCall] = []
    position = start.start()
    while source := text[position:].lstrip():
        try:
            value, length = _DECODER.raw_decode(source)
        except (ValueError, RecursionError):
            value, length = None, 0
        value = value["tool_calls"] if isinstance(value, dict) and list(value) == ["tool_calls"] else value
        objects = value if isinstance(value, list) else [value]
        if not all(_is_call(fields, tools) for fields in objects):
            # A call that prose follows is neither run nor the answer. Like broken markup, it stays unparsable.
            calls = [ToolCall(id="", name=call.name, arguments=f"<call>{text[start.start() :]}") for call in calls[:1]]
            break
        calls += map(call_from_json, objects)
        position = len(text) - len(source) + length
    return text[: start.start()].strip(), calls


def _is_call(value: Any, tools: Sequence[ToolSpec]) -> bool:
    if not isinstance(value, dict):
        return False
    keys = {key for key in value if key != "id" and (key, value[key]) != ("type", "function")}
    if keys == {"function"}:
        return _is_call(value["function"], tools)
    is_shaped = len(keys) == 2 and not (keys.isdisjoint(_NAME_KEYS) or keys.isdisjoint(_ARGUMENT_KEYS))
    return is_shaped and find_tool(call_from_json(value).name, tools) is not None


def _written_as_markup(text: str) -> tuple[str, list[ToolCall]]:
    """The calls written as markup. One that is broken, cut off or followed by prose stays unparsable."""
    if not (start := _outside_code(_START, text)):
        return "", []
    prose, source = text[: start.start()], text[start.start() :]
    try:
        calls = list(_parse_markup(source))
    except (ValueError, RecursionError):
        calls = []
    name = _NAME.search(source)
    # In the middle of a sentence, a tag that starts no call is only being talked about.
    follows_sentence = prose.endswith((". ", "! ")) and re.match(r'\s*[\w.-]*[<>{\["]', text[start.end() :])
    if not calls and (name or "DSML" in start[0]) and (follows_sentence or not prose.endswith((" ", '"', "'"))):
        calls = [ToolCall(id="", name=name[1] if name else "unknown", arguments=source)]
    return prose.strip(), calls


def _parse_markup(source: str) -> Iterator[ToolCall]:
    position = 0
    while (gap := _BETWEEN_CALLS.match(source, position)) and (position := gap.end()) < len(source):
        if source[position] in "{[":
            value, position = _DECODER.raw_decode(source, position)
            yield from map(call_from_json, value if isinstance(value, list) else [value])
        elif named := _NAME_BEFORE_JSON.match(source, position):
            arguments, position = _DECODER.raw_decode(source, named.end())
            if named[2]:
                position = len(source) - len(source[position:].lstrip().removeprefix(named[2]))
            yield call_from_json({"name": named[1], "arguments": arguments})
        else:
            call, position = _parse_tags(source, position)
            yield call


def _parse_tags(source: str, position: int) -> tuple[ToolCall, int]:
    """A call read from its tags. Values stay text, and are decoded by the tool's schema before it runs."""
    for opening, argument, closing in _FORMS:
        if call := opening.match(source, position):
            arguments, position = {}, call.end()
            while found := argument.match(source, position):
                arguments[found[1]], position = found[2], found.end()
            if end := closing.match(source, position):
                return ToolCall(id="", name=call[1], arguments=dumps(arguments).decode()), end.end()
            break
    raise ValueError("not a whole call")
