"""Tool calling for models that have none: `thought`, `tool_call` and `final_answer` as JSON in plain messages."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from my_agent.models.messages import Message, ModelReply, ModelRequest, Opaque, Part, Reasoning, Text, ToolCall, clean
from my_agent.ports import DeltaKind, OnDelta
from my_agent.providers.chat import ChatWire
from my_agent.providers.encoding import dumps
from my_agent.providers.text_calls import call_from_json

_INSTRUCTIONS = Path(__file__).with_suffix(".md")
_THOUGHT = Opaque(provider="text", fields={"thought": True})
_OPENING = re.compile(r"""(?:```\w*\s*)?(\{\s*["'](?:thought|tool_calls?|final_answer)["']\s*:)""")
_OBJECT = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks inside strings.


class TextWire(ChatWire):
    """Chat Completions for a model that sees neither tools nor calls."""

    async def complete(self, request: ModelRequest, on_delta: OnDelta) -> ModelReply:
        system = request.system
        if request.tools:
            tools = ({"name": t.name, "description": t.description, "arguments": t.parameters} for t in request.tools)
            system = f"{system}\n\n{_INSTRUCTIONS.read_text('utf-8')}" + "\n".join(map(_json, tools))
        plain = replace(request, system=system, messages=tuple(_history(request)), tools=())
        deltas = _DeltaFilter(on_delta)
        reply = await super().complete(plain, deltas.take)
        own_reasoning = (part for part in reply.message.parts if isinstance(part, Reasoning))
        parts = _read(reply.message.text, has_tools=bool(request.tools))
        deltas.finish(parts)
        return replace(reply, message=reply.message.with_parts((*own_reasoning, *parts)))


def _history(request: ModelRequest) -> Iterator[Message]:
    """The history in the protocol, with each side's messages joined: templates often insist on strict turns."""
    for _, run in groupby(request.messages, lambda message: message.role == "assistant"):
        written = [
            message if message.role == "user" or _is_plain(message, request) else _write(message) for message in run
        ]
        parts = tuple(part for message in written for part in message.parts)
        yield written[0] if len(written) == 1 else Message(role=written[0].role, parts=parts)


def _json(value: Any) -> str:
    return dumps(value).decode()


def _is_plain(message: Message, request: ModelRequest) -> bool:
    """Whether an answer stays as it is: a role without tools was never told of the protocol."""
    return message.role == "assistant" and not message.calls and not request.tools


def _write(message: Message) -> Message:
    """A result, or an assistant's turn, as the protocol has it."""
    if message.role == "tool":
        return Message(role="user", parts=(Text(text=f"Tool result:\n{message.text}"), *message.images))
    reasoning = [part for part in message.parts if isinstance(part, Reasoning)]
    thoughts = [part.text for part in reasoning if part.opaque == _THOUGHT]
    calls = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in message.calls]
    if calls:
        thoughts.append(message.text)
    outcome = {"tool_call": calls[0] if len(calls) == 1 else calls} if calls else {"final_answer": message.text}
    text = _json({"thought": "\n".join(filter(None, thoughts)), **outcome})
    own_reasoning = (part for part in reasoning if part.opaque != _THOUGHT)
    return message.with_parts((*own_reasoning, Text(text=text)))


def _read(text: str, has_tools: bool) -> list[Part]:
    """The parts of a reply in the protocol. Prose, and JSON of any other shape, pass through as they are."""
    opening = _OPENING.search(text)
    preamble = text[: opening.start()].strip() if opening else ""
    # Beside other JSON, or inside the prose of a role that has no tools, the protocol is only being quoted.
    if not opening or _OBJECT.search(preamble) or (preamble and not has_tools):
        return [Text(text=text)] if text else []
    source = text[opening.start(1) :]
    try:
        fields, end = _DECODER.raw_decode(source)
    except (ValueError, RecursionError):
        return _read_broken(source)

    calls = fields.get("tool_call") or fields.get("tool_calls")
    answer = fields.get("final_answer")
    # What follows a call is ignored, as it tends to be an invented result. What follows a quotation may be the reply.
    if preamble and not calls and _OBJECT.search(source, end):
        return [Text(text=text)]
    parts: list[Part] = []
    if thought := fields.get("thought"):
        parts.append(Reasoning(text=clean(str(thought)), opaque=_THOUGHT))
    if calls:
        parts += [Text(text=preamble)] if preamble else []
        parts += map(call_from_json, calls if isinstance(calls, list) else [calls])
    elif answer is not None:
        parts.append(Text(text=clean(answer) if isinstance(answer, str) else _json(answer)))
    elif own := {key: value for key, value in fields.items() if key not in ("thought", "tool_call", "final_answer")}:
        parts.append(Text(text=_json(own)))  # A role's own object, to which the model added its thought.
    return parts


def _read_broken(source: str) -> list[Part]:
    """The parts of a reply that is not valid JSON. A call keeps its broken text, so the model is told why."""
    if re.search(r"""["']tool_calls?["']\s*:(?!\s*null)""", source):
        name = re.search(r"""["'](?:name|tool)["']\s*:\s*["']([\w.-]+)""", source)
        return [ToolCall(id="", name=name[1] if name else "unknown", arguments=source)]
    # An answer that was cut off, or that holds a bare quotation mark, is still worth having.
    if opening := re.search(r"""["']final_answer["']\s*:\s*["']""", source):
        answer = source[opening.end() :].rstrip("` \n").removesuffix("}").rstrip().removesuffix(opening[0][-1])
        return [Text(text=answer.replace("\\n", "\n").replace('\\"', '"'))] if answer else []
    return []


class _DeltaFilter:
    """Shows the thought and the answer as they arrive, and never the JSON around them."""

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self._pieces: list[str] = []
        self._length = self._next_parse = 0
        self._shown = {"text": "", "reasoning": ""}

    def take(self, kind: DeltaKind, text: str) -> None:
        if kind != "text":
            self._on_delta(kind, text)
            return
        self._pieces.append(text)
        self._length += len(text)
        if self._length >= self._next_parse:
            self._next_parse = self._length * 51 // 50  # Each parse reads it all, so parses grow rarer.
            self._parse("".join(self._pieces))

    def finish(self, parts: list[Part]) -> None:
        for part in parts:
            if isinstance(part, Text | Reasoning):
                self._show(part.type, part.text)

    def _parse(self, text: str) -> None:
        opening = _OPENING.match(text.lstrip())
        if not opening:
            # Prose is shown up to where a call could begin. If one does, the prose is kept as its preamble.
            self._show("text", re.split(r"[{`]", text, maxsplit=1)[0].rstrip())
            return
        try:
            fields = from_json(text.lstrip()[opening.start(1) :], allow_partial="trailing-strings")
        except ValueError:
            return
        if isinstance(thought := fields.get("thought"), str):
            self._show("reasoning", thought)
        if isinstance(answer := fields.get("final_answer"), str) and not fields.get("tool_call"):
            self._show("text", answer)

    def _show(self, kind: DeltaKind, whole: str) -> None:
        shown = self._shown[kind]
        if len(whole) > len(shown) and whole.startswith(shown):
            self._on_delta(kind, whole[len(shown) :])
            self._shown[kind] = whole
