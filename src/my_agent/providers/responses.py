"""OpenAI's Responses wire. Nothing is stored on the server, so reasoning travels with the history, encrypted."""

import hashlib
from collections.abc import Iterable, Iterator

from my_agent.models.messages import Message, ModelRequest, Part, Reasoning, Text, ToolCall, ToolSpec, clean
from my_agent.ports import OnDelta
from my_agent.providers.encoding import Json, data_url, dumps, plain_id
from my_agent.providers.profiles import openai_thinking
from my_agent.providers.reader import UNSIGNED, Counts, Reader, ReportedError
from my_agent.providers.wire import THINKING_WORDS, BaseWire, OptionalFields
from my_agent.providers.workarounds import Workaround


class _ResponsesReader(Reader):
    def __init__(self, origin: str, on_delta: OnDelta) -> None:
        super().__init__(origin, on_delta)
        self._items: dict[int, Json] = {}
        self._pieces: dict[int, list[str]] = {}
        """What has streamed of each item that is not yet done, for a reply that is cut short."""

    def take(self, event: Json) -> None:
        index = event.get("output_index", len(self._items))
        match event.get("type", "").removeprefix("response."):
            case "output_item.added":
                self._count(" ")
                self._items[index] = event["item"]
            case "output_item.done":
                self._count(event["item"].get("encrypted_content") or " ")
                self._items[index] = event["item"]
                self._pieces.pop(index, None)
            case "output_text.delta" | "refusal.delta":
                self._pieces.setdefault(index, []).append(self._show("text", event["delta"]))
            case "function_call_arguments.delta":
                pieces, name = self._pieces.setdefault(index, []), self._items.get(index, {}).get("name") or ""
                pieces.append(self._show_call(pieces, name, event["delta"]))
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._show("reasoning", event["delta"])
            case "reasoning_summary_part.added" if event.get("summary_index"):
                self._show("reasoning", "\n\n")
            case "completed" | "incomplete":
                self._close(event["response"])
            case "failed":
                raise ReportedError(event["response"].get("error") or "the response failed")
            case "error":
                raise ReportedError(event)

    def message(self) -> Message:
        parts: list[Part] = []
        phases = []
        for index, item in self._items.items():
            streamed = "".join(self._pieces.get(index, ()))
            if item["type"] == "function_call":
                parts.append(self._call(item.get("call_id") or "", item["name"], streamed or item.get("arguments", "")))
            elif item["type"] == "reasoning":
                text = "\n\n".join(piece["text"] for piece in item.get("summary") or item.get("content") or ())
                # Without its content, an item would be looked up by id on a server that stored nothing.
                replayable = item.get("encrypted_content") or item.get("content")
                fields = {key: value for key, value in item.items() if key != "status" and value is not None}
                parts.append(Reasoning(text=clean(text), opaque=self._opaque(fields if replayable else {})))
            elif item["type"] == "message":
                content = item.get("content") or ()
                if any(piece["type"] == "refusal" for piece in content):
                    self.finish = "refusal"
                if text := streamed or "".join(piece.get("text") or piece.get("refusal") or "" for piece in content):
                    parts.append(Text(text=clean(text)))
                    phases.append(item.get("phase"))
        unsigned = self.finish == "stop" and any(isinstance(part, Reasoning) and not part.opaque for part in parts)
        opaque = self._opaque(({"phases": phases} if any(phases) else {}) | (UNSIGNED if unsigned else {}))
        return Message(role="assistant", parts=tuple(parts), opaque=opaque)

    def _close(self, response: Json) -> None:
        reason = (response.get("incomplete_details") or {}).get("reason")
        self.finish = "stop" if reason is None else "refusal" if reason == "content_filter" else "length"
        self._items = self._items or dict(enumerate(response.get("output") or ()))
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            cached, written = (int(details.get(name) or 0) for name in ("cached_tokens", "cache_write_tokens"))
            self.counts = Counts(int(usage["input_tokens"]), cached, int(usage["output_tokens"]), written)


class ResponsesWire(BaseWire):
    path = "/responses"
    reader_type = _ResponsesReader

    def _optional_fields(self, request: ModelRequest, workarounds: Workaround) -> Iterable[OptionalFields]:
        # Requests with one key are routed to one cache.
        key = hashlib.sha256(dumps(request.system)).hexdigest()[:32]
        yield OptionalFields({"prompt_cache_key": key}, "prompt_cache_key")
        if self._family.thinks:
            yield OptionalFields({"include": ["reasoning.encrypted_content"]}, r"\binclude\b")
            level = self._level(request)
            if level != "off":
                yield OptionalFields({"reasoning": {"summary": "auto"}}, "summar")  # Only for verified organisations.
            if level:
                effort = openai_thinking(level, self.endpoint.model)["reasoning_effort"]
                yield OptionalFields({"reasoning": {"effort": effort}}, THINKING_WORDS)

    def _body(self, request: ModelRequest, fields: Json, workarounds: Workaround) -> Json:
        fields = fields | {"store": False, "instructions": request.system}
        if text_format := _text_format(request, workarounds):
            fields["text"] = {"format": text_format}
        if limit := self.endpoint.max_output_tokens:
            fields["max_output_tokens"] = limit
        return fields | {"input": [item for message in request.messages for item in self._items(message, workarounds)]}

    def _encode_tool(self, tool: ToolSpec, workarounds: Workaround) -> Json:
        # Strict mode, the default here, would make every optional argument required.
        described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", **described, "strict": False}

    def _items(self, message: Message, workarounds: Workaround) -> Iterable[Json]:
        if message.role == "assistant":
            return self._assistant(message, self._returns_unsigned(message, workarounds))
        text, images = message.text, message.images
        content: str | list[dict[str, str]] = text
        if images:
            content = [{"type": "input_text", "text": text}] if text else []
            content += [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in images]
        if message.role == "user":
            return [{"role": "user", "content": content}]
        return [{"type": "function_call_output", "call_id": plain_id(message.call_id or ""), "output": content}]

    def _assistant(self, message: Message, unsigned: bool) -> Iterator[Json]:
        phases = iter(self._own(message.opaque).get("phases", ()))
        thoughts: list[Json] = []  # A reasoning item is refused unless the item that it led to follows.
        for part in message.parts:
            if isinstance(part, Reasoning) and (item := self._own(part.opaque)):
                thoughts.append(item)
            elif isinstance(part, Reasoning) and unsigned and part.text:
                thoughts.append({"type": "reasoning", "summary": [{"type": "summary_text", "text": part.text}]})
            elif isinstance(part, Text | ToolCall):
                yield from thoughts
                thoughts.clear()
            if isinstance(part, Text):
                phase = next(phases, None)
                yield {"role": "assistant", "content": part.text} | ({"phase": phase} if phase else {})
            elif isinstance(part, ToolCall):
                call = {"call_id": plain_id(part.id), "name": part.name, "arguments": part.arguments}
                yield {"type": "function_call", **call}


def _text_format(request: ModelRequest, workarounds: Workaround) -> Json | None:
    if not request.wants_json or request.tools:
        return None
    if request.schema and Workaround.NO_SCHEMA not in workarounds:
        return {"type": "json_schema", "name": "reply", "strict": True, "schema": request.schema}
    # Here the word must stand in the input; the instructions do not count.
    asked = any("json" in message.text.lower() for message in request.messages)
    return {"type": "json_object"} if asked and Workaround.NO_JSON_MODE not in workarounds else None
