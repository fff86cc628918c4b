"""The Chat Completions wire, with each provider's differences."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from my_agent.models.messages import BYTES_PER_TOKEN, Image, Message, ModelRequest, Reasoning, ToolSpec, estimate_tokens
from my_agent.providers.chat_reader import ChatReader
from my_agent.providers.encoding import Json, data_url, dumps, plain_id, short_id
from my_agent.providers.reader import Counts
from my_agent.providers.wire import THINKING_WORDS, BaseWire, OptionalFields, estimate
from my_agent.providers.workarounds import Workaround

# Google documents this for calls that another model made.
_PLACEHOLDER_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
# Our estimate runs up to twice as high as a real count. No server's window is below this floor.
_SUSPECT_RATIO, _SMALLEST_WINDOW = 2.2, 1000


class ChatWire(BaseWire):
    path = "/chat/completions"
    reader_type = ChatReader

    def _optional_fields(self, request: ModelRequest, workarounds: Workaround) -> Iterable[OptionalFields]:
        yield OptionalFields({"stream_options": {"include_usage": True}}, "stream_options")
        if request.tools and self._profile.holds_back_calls:
            yield OptionalFields({"tool_stream": True}, "tool_stream")
        if self._profile.short_replies and self._level(request) == "off":
            yield OptionalFields({"max_tokens": self._output_tokens}, "max_tokens")
        if request.tools and Workaround.TOOLS_WITHOUT_THINKING in workarounds:
            yield OptionalFields({"reasoning_effort": "none"}, THINKING_WORDS)
        elif level := self._level(request):
            yield OptionalFields(self._profile.thinking(level, self.endpoint.model), THINKING_WORDS)

    def _response_format(self, request: ModelRequest, workarounds: Workaround) -> Json | None:
        if not request.wants_json or request.tools:  # A format would keep the model from calling them.
            return None
        if request.schema and Workaround.NO_SCHEMA not in workarounds:
            return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": request.schema}}
        # JSON mode is refused unless the prompt asks for JSON.
        worth_trying = (self._profile.json_mode or request.schema) and "json" in request.system.lower()
        return {"type": "json_object"} if worth_trying and Workaround.NO_JSON_MODE not in workarounds else None

    def _body(self, request: ModelRequest, fields: Json, workarounds: Workaround) -> Json:
        if response_format := self._response_format(request, workarounds):
            fields = fields | {"response_format": response_format}
        if limit := self.endpoint.max_output_tokens:
            name = "max_completion_tokens" if Workaround.COMPLETION_TOKENS in workarounds else "max_tokens"
            fields = fields | {name: limit}
        messages = list(self._history(request, workarounds))
        if Workaround.ALTERNATING_ROLES in workarounds:
            filler = self._assistant(Message.assistant("I have the results."), workarounds)
            messages = list(_alternating(messages, filler))
        marks_cache = self._profile.marks_cache and Workaround.NO_CACHE_MARKS not in workarounds
        if marks_cache and "claude" in self.endpoint.model.lower():
            # The prompt has its own breakpoint, which steps and subagents share.
            for index in {0, len(messages) - 1}:
                messages[index] = _with_cache_mark(messages[index])
        return fields | {"messages": messages}

    def _history(self, request: ModelRequest, workarounds: Workaround) -> Iterator[Json]:
        if request.system:
            yield {"role": "system", "content": request.system}
        # A tool message cannot hold an image, so a user message shows it once the turn's last result is in.
        waiting: list[Json] = []
        for message in request.messages:
            if message.role != "tool":
                yield from waiting
                waiting.clear()
            if message.role == "assistant":
                yield self._assistant(message, workarounds)
            elif message.role == "user":
                yield _user(message.text, message.images)
            else:
                call_id = _id(message.call_id or "", workarounds)
                yield {"role": "tool", "tool_call_id": call_id, "content": message.text or "(no output)"}
                if message.images:
                    waiting.append(_user(f"Returned by call {call_id}:", message.images))
        yield from waiting

    def _encode_tool(self, tool: ToolSpec, workarounds: Workaround) -> Json:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", "function": function}

    def _assistant(self, message: Message, workarounds: Workaround) -> Json:
        encoded: Json = {"role": "assistant", "content": message.text}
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

    def _warning(self, request: ModelRequest, counts: Counts) -> str | None:
        """A warning if the token count shows that the server silently dropped part of the prompt, as Ollama does."""
        ratio = 1.5 if counts.prompt in (2048, 4096) else _SUSPECT_RATIO  # Its default windows.
        if self._profile.hosts or counts.prompt < _SMALLEST_WINDOW:
            return None
        if estimate(request) < counts.prompt * ratio:  # The closer count below is lower, and reads the whole history.
            return None
        # Images, and reasoning that a template may skip, are not in the server's count.
        written = (message.text + "".join(call.arguments for call in message.calls) for message in request.messages)
        sent = estimate_tokens(" ".join((request.system + "".join(written)).split()))
        tools = sum(len(dumps(self._encode_tool(tool, Workaround.NONE))) for tool in request.tools) / BYTES_PER_TOKEN
        if sent + tools < counts.prompt * ratio:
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


def _alternating(messages: list[Json], filler: Json) -> Iterator[Json]:
    """The messages with adjacent user messages joined, and `filler` between a tool result and the user."""
    after_result = False
    for is_user, run in groupby(messages, lambda message: message["role"] == "user"):
        group = list(run)
        if is_user and after_result:
            yield filler
        if is_user and len(group) > 1:
            parts = [part for message in group for part in _parts(message["content"])]
            plain = all("text" in part for part in parts)
            yield {"role": "user", "content": "\n\n".join(part["text"] for part in parts) if plain else parts}
        else:
            yield from group
        after_result = group[-1]["role"] == "tool"


def _with_cache_mark(message: Json) -> Json:
    if not message["content"]:
        return message
    *parts, last = _parts(message["content"])
    return message | {"content": [*parts, last | {"cache_control": {"type": "ephemeral"}}]}


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _user(text: str, images: tuple[Image, ...]) -> Json:
    if not images:
        return {"role": "user", "content": text}
    parts: list[Json] = [{"type": "text", "text": text}] if text else []
    parts += [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
    return {"role": "user", "content": parts}
