"""The Chat Completions wire, with each provider's differences."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from my_agent.models.messages import BYTES_PER_TOKEN, Image, Message, ModelRequest, Reasoning, ToolSpec, estimate_tokens
from my_agent.providers.chat_reader import ChatReader
from my_agent.providers.encoding import data_url, dumps, json_object, plain_id, short_id, visible
from my_agent.providers.reader import Counts
from my_agent.providers.wire import THINKING_WORDS, BaseWire, OptionalFields
from my_agent.providers.workarounds import Workaround

# Google documents this for calls that another model made.
_PLACEHOLDER_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
# Our estimate runs up to twice as high as a real count. No server's window is below this floor.
_SUSPECT_RATIO, _SMALLEST_WINDOW = 2.2, 1000


class ChatWire(BaseWire[tuple[bytes, bytes | None]]):
    path = "/chat/completions"
    reader_type = ChatReader

    def _optional_fields(self, request: ModelRequest, workarounds: Workaround) -> Iterable[OptionalFields]:
        yield OptionalFields({"stream_options": {"include_usage": True}}, "stream_options")
        if request.tools and Workaround.TOOLS_WITHOUT_THINKING in workarounds:
            yield OptionalFields({"reasoning_effort": "none"}, THINKING_WORDS)
        elif level := self._level(request):
            yield OptionalFields(self._profile.thinking(level, self.endpoint.model), THINKING_WORDS)

    def _response_format(self, request: ModelRequest, workarounds: Workaround) -> dict[str, Any] | None:
        if not request.wants_json or request.tools:  # A format would keep the model from calling them.
            return None
        if request.schema and Workaround.NO_SCHEMA not in workarounds:
            return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": request.schema}}
        # JSON mode is refused unless the prompt asks for JSON.
        worth_trying = (self._profile.json_mode or request.schema) and "json" in request.system.lower()
        return {"type": "json_object"} if worth_trying and Workaround.NO_JSON_MODE not in workarounds else None

    def _body(self, request: ModelRequest, fields: dict[str, Any], workarounds: Workaround) -> bytes:
        if response_format := self._response_format(request, workarounds):
            fields = fields | {"response_format": response_format}
        if limit := self.endpoint.max_output_tokens:
            name = "max_completion_tokens" if Workaround.COMPLETION_TOKENS in workarounds else "max_tokens"
            fields = fields | {name: limit}
        messages = list(self._history(request, workarounds))
        if Workaround.ALTERNATING_ROLES in workarounds:
            filler, _ = self._encode(Message.assistant("I have the results."), workarounds)
            messages = list(_alternating(messages, filler))
        marks_cache = self._profile.marks_cache and Workaround.NO_CACHE_MARKS not in workarounds
        if marks_cache and "claude" in self.endpoint.model.lower():
            # The prompt has its own breakpoint, which steps and subagents share.
            for index in {0, len(messages) - 1}:
                messages[index] = _with_cache_mark(messages[index])
        return json_object(fields, messages=messages, tools=self._tools.each(request.tools))

    def _history(self, request: ModelRequest, workarounds: Workaround) -> Iterator[bytes]:
        if request.system:
            yield dumps({"role": "system", "content": request.system})
        encodings = self._encoder(workarounds).each(request.messages)
        if not any(map(itemgetter(1), encodings)):
            yield from map(itemgetter(0), encodings)
            return
        # A tool message cannot hold an image, so a user message shows it once the turn's last result is in.
        waiting: list[bytes] = []
        for message, (encoded, images) in zip(request.messages, encodings, strict=True):
            if waiting and message.role != "tool":
                yield from waiting
                waiting.clear()
            yield encoded
            if images:
                waiting.append(images)
        yield from waiting

    def _encode_tool(self, tool: ToolSpec) -> bytes:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return dumps({"type": "function", "function": function})

    def _encode(self, message: Message, workarounds: Workaround) -> tuple[bytes, bytes | None]:
        if message.role == "assistant":
            return dumps(self._assistant(message, workarounds)), None
        text, images = visible(message, workarounds)
        if message.role == "user":
            return _user(text, images), None
        call_id = _id(message.call_id or "", workarounds)
        result = dumps({"role": "tool", "tool_call_id": call_id, "content": text or "(no output)"})
        return result, _user(f"Returned by call {call_id}:", images) if images else None

    def _assistant(self, message: Message, workarounds: Workaround) -> dict[str, Any]:
        encoded: dict[str, Any] = {"role": "assistant", "content": message.text}
        own = dict(self._own(message.opaque))
        field = own.pop("reasoning_field", None)
        if Workaround.ALWAYS_REASONING in workarounds:
            # A space, since some servers take an empty string for a missing one.
            encoded["reasoning_content"] = (field and message.reasoning) or " "
        elif field and Workaround.NO_REASONING not in workarounds:  # It goes back in the field that it came in.
            encoded[field] = message.reasoning
        for part in message.parts:
            if isinstance(part, Reasoning):
                encoded |= self._own(part.opaque)
        if message.calls:
            extras = [self._own(call.opaque) for call in message.calls]
            if Workaround.ALWAYS_SIGNATURE in workarounds and not any("extra_content" in extra for extra in extras):
                extras = [extra | _PLACEHOLDER_SIGNATURE for extra in extras]
            encoded["content"] = message.text or None
            encoded["tool_calls"] = [
                {"id": _id(call.id, workarounds), "type": "function", **extra}
                | {"function": {"name": call.name, "arguments": call.arguments}}
                for call, extra in zip(message.calls, extras, strict=True)
            ]
        return encoded | own

    def _warning(self, request: ModelRequest, body: bytes, counts: Counts) -> str | None:
        """Ollama drops what does not fit its window and says nothing; only its count gives that away."""
        ratio = 1.5 if counts.prompt in (2048, 4096) else _SUSPECT_RATIO  # Its default windows.
        if self._profile.hosts or not _SMALLEST_WINDOW <= counts.prompt < len(body) / BYTES_PER_TOKEN / ratio:
            return None
        # Images, and reasoning that a template may skip, fill the body but not the count.
        written = (message.text + "".join(call.arguments for call in message.calls) for message in request.messages)
        sent = estimate_tokens(" ".join((request.system + "".join(written)).split()))
        if sent + sum(len(self._tools(tool)) for tool in request.tools) / BYTES_PER_TOKEN < counts.prompt * ratio:
            return None
        return (
            f"The server read only {counts.prompt:,} tokens of a much longer prompt, so it is dropping part of the "
            "conversation. Raise its context window (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768 or more) "
            "and set context_window to match."
        )


def _id(call_id: str, workarounds: Workaround) -> str:
    if Workaround.SHORT_IDS in workarounds:
        return short_id(call_id)
    # Elsewhere an id stays as it is: some models read the tool's name out of it.
    return plain_id(call_id) if Workaround.PLAIN_IDS in workarounds else call_id


def _alternating(messages: list[bytes], filler: bytes) -> Iterator[bytes]:
    """Adjacent user messages become one, and `filler` stands between a tool result and the user."""
    after_result = False
    for is_user, run in groupby(messages, lambda message: message.startswith(b'{"role":"user"')):
        group = list(run)
        if is_user and after_result:
            yield filler
        if is_user and len(group) > 1:
            parts = [part for message in group for part in _parts(json.loads(message)["content"])]
            plain = all("text" in part for part in parts)
            yield dumps({"role": "user", "content": "\n\n".join(part["text"] for part in parts) if plain else parts})
        else:
            yield from group
        after_result = group[-1].startswith(b'{"role":"tool"')


def _with_cache_mark(encoded: bytes) -> bytes:
    message = json.loads(encoded)
    if not message["content"]:
        return encoded
    *parts, last = _parts(message["content"])
    return dumps(message | {"content": [*parts, last | {"cache_control": {"type": "ephemeral"}}]})


def _parts(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _user(text: str, images: tuple[Image, ...]) -> bytes:
    if not images:
        return dumps({"role": "user", "content": text})
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}] if text else []
    parts += [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
    return dumps({"role": "user", "content": parts})
