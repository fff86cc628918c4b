"""Anthropic's Messages wire, with signed thinking and prompt caching."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import ClassVar

from my_agent.models.messages import Finish, Message, ModelRequest, Part, Reasoning, Text, ToolCall, ToolSpec, clean
from my_agent.ports import OnDelta
from my_agent.providers.encoding import Json, dumps, plain_id
from my_agent.providers.profiles import THINKING_BUDGETS
from my_agent.providers.reader import UNSIGNED, Counts, Reader, ReportedError
from my_agent.providers.wire import THINKING_WORDS, BaseWire, OptionalFields
from my_agent.providers.workarounds import Workaround

_CACHE = {"cache_control": {"type": "ephemeral"}}
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_FINISHES: dict[str, Finish] = {"max_tokens": "length", "refusal": "refusal"}


class _AnthropicReader(Reader):
    def __init__(self, origin: str, on_delta: OnDelta) -> None:
        super().__init__(origin, on_delta)
        self._blocks: dict[int, tuple[Json, list[str]]] = {}
        self._usage: Json = {}

    def take(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._take_usage(event["message"].get("usage"))
            case "content_block_start":
                block = event["content_block"]
                self._count(block.get("data") or " ")
                opening = self._show("text", block.get("text", "")) + self._show("reasoning", block.get("thinking", ""))
                self._blocks[event["index"]] = block, [opening]
            case "content_block_delta":
                self._extend(*self._blocks[event["index"]], event["delta"])
            case "message_delta":
                self._take_usage(event.get("usage"))
                if reason := event["delta"].get("stop_reason"):
                    if reason in ("model_context_window_exceeded", "schema_enforcement_failed"):
                        raise ReportedError(f"the reply was given up ({reason})")
                    self.finish, self.meant_to_call = _FINISHES.get(reason, "stop"), reason == "tool_use"

    def message(self) -> Message:
        parts: list[Part] = []
        for block, pieces in self._blocks.values():
            text = clean("".join(pieces))
            if block["type"] == "text" and text:
                parts.append(Text(text=text))
            elif block["type"] == "tool_use":
                whole = dumps(block["input"]).decode() if block.get("input") else ""
                parts.append(self._call(block.get("id") or "", block["name"], text or whole))
            elif block["type"] in ("thinking", "redacted_thinking"):
                signed = {key: block[key] for key in ("signature", "data") if block.get(key)}
                parts.append(Reasoning(text=text, opaque=self._opaque(signed and {"type": block["type"], **signed})))
        # Anthropic's own thinking lacks a signature only when it was cut off, and is then refused.
        unsigned = self.finish == "stop" and any(isinstance(part, Reasoning) and not part.opaque for part in parts)
        return Message(role="assistant", parts=tuple(parts), opaque=self._opaque(UNSIGNED if unsigned else {}))

    def _extend(self, block: Json, pieces: list[str], delta: Json) -> None:
        match delta["type"]:
            case "text_delta":
                pieces.append(self._show("text", delta["text"]))
            case "thinking_delta":
                pieces.append(self._show("reasoning", delta["thinking"]))
            case "input_json_delta":
                pieces.append(self._show_call(block, block.get("name") or "", delta["partial_json"]))
            case "signature_delta":
                block["signature"] = self._count(delta["signature"])

    def _take_usage(self, usage: Json | None) -> None:
        self._usage |= {name: value for name, value in (usage or {}).items() if value}
        fresh, cached, written, output = (
            int(self._usage.get(f"{name}_tokens", 0))
            for name in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        self.counts = Counts(fresh + cached + written, cached, output, cache_written=written)


class AnthropicWire(BaseWire):
    path = "/v1/messages"
    models_path = "/v1/models"
    models_query: ClassVar = {"limit": 1000}
    fixed_headers: ClassVar = {"anthropic-version": "2026-10-21"}
    reader_type = _AnthropicReader

    def _optional_fields(self, request: ModelRequest, workarounds: Workaround) -> Iterable[OptionalFields]:
        yield OptionalFields(_CACHE, "cache_control")  # At the top level it follows the end of the conversation.
        if request.schema and Workaround.NO_SCHEMA not in workarounds:
            enforced = {"type": "json_schema", "schema": request.schema}
            yield OptionalFields({"output_config": {"format": enforced}}, "output_config")
        level = self._level(request)
        version = re.search(r"claude-[a-z]+-(\d+)(?:[-.](\d)\b)?", self.endpoint.model)
        generation = (int(version[1]), int(version[2] or 0)) if version else (0, 0)
        if level == "off":
            yield OptionalFields({"thinking": {"type": "disabled"}}, THINKING_WORDS)
        elif generation >= (5, 0) or (level and generation >= (4, 6)):
            if generation >= (5, 0):
                # Compaction, redaction and hooks change earlier messages, which would void later signatures.
                binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
                yield OptionalFields({"thinking": {"type": "adaptive", **binding}}, "block_binding|anthropic-beta")
            if level:
                yield OptionalFields({"output_config": {"effort": "low" if level == "minimal" else level}}, "effort")
            yield OptionalFields({"thinking": {"type": "adaptive", "display": "summarized"}}, THINKING_WORDS)
        elif level:
            budget = min(THINKING_BUDGETS[level], self._output_tokens * 3 // 4)
            yield OptionalFields({"thinking": {"type": "enabled", "budget_tokens": budget}}, THINKING_WORDS)

    def _headers(self, request: ModelRequest, fields: Json) -> dict[str, str]:
        beta = {"anthropic-beta": _BINDING_BETA} if "block_binding" in fields.get("thinking", ()) else {}
        return super()._headers(request, fields) | beta

    def _body(self, request: ModelRequest, fields: Json, workarounds: Workaround) -> Json:
        fields = fields | {"max_tokens": self._output_tokens}
        if request.system:
            # Its own breakpoint lets steps and subagents, whose histories differ, share the tools and the prompt.
            cache = _CACHE if "cache_control" in fields else {}
            fields["system"] = [{"type": "text", "text": request.system, **cache}]
        return fields | {"messages": list(self._turns(request, workarounds))}

    def _turns(self, request: ModelRequest, workarounds: Workaround) -> Iterator[Json]:
        """The history as alternating turns, with all results of a turn's calls in one user message."""
        for role, run in groupby(request.messages, lambda m: "assistant" if m.role == "assistant" else "user"):
            blocks = [block for message in run for block in self._blocks(message, workarounds)]
            yield {"role": role, "content": blocks or [{"type": "text", "text": "(empty)"}]}

    def _encode_tool(self, tool: ToolSpec, workarounds: Workaround) -> Json:
        # Without this the server is silent until a long argument is whole.
        eager = {} if Workaround.NO_EAGER_INPUT in workarounds else {"eager_input_streaming": True}
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters, **eager}

    def _blocks(self, message: Message, workarounds: Workaround) -> list[Json]:
        if message.role == "assistant":
            unsigned = self._returns_unsigned(message, workarounds)
            return [block for part in message.parts if (block := self._assistant_block(part, unsigned))]
        blocks: list[Json] = [{"type": "text", "text": message.text}] if message.text.strip() else []
        for image in message.images:
            source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
            blocks.append({"type": "image", "source": source})
        if message.role == "tool":
            blocks = [{"type": "tool_result", "tool_use_id": plain_id(message.call_id or ""), "content": blocks}]
        return blocks

    def _assistant_block(self, part: Part, unsigned: bool) -> Json | None:
        if isinstance(part, Text) and part.text.strip():
            return {"type": "text", "text": part.text}
        if isinstance(part, ToolCall):
            arguments = json.loads(part.arguments)
            given = arguments if isinstance(arguments, dict) else {}
            return {"type": "tool_use", "id": plain_id(part.id), "name": part.name, "input": given}
        if isinstance(part, Reasoning) and (block := self._own(part.opaque)):
            return block | {"thinking": part.text} if block["type"] == "thinking" else block
        if isinstance(part, Reasoning) and unsigned and part.text:
            return {"type": "thinking", "thinking": part.text, "signature": ""}
        return None
