"""Assembling a message from a Chat Completions stream."""

import json
from dataclasses import dataclass, field
from typing import Any

from my_agent.models.messages import Finish, Message, Part, Reasoning, Text, clean
from my_agent.ports import OnDelta
from my_agent.providers.reader import Counts, Reader, ReportedError
from my_agent.providers.text_calls import split_thought

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "content_filter": "refusal",
    "sensitive": "refusal",
}
_FAILURES = {"error", "network_error", "abort", "aborted", "insufficient_system_resource"}
_OVERFLOW = "model_context_window_exceeded"
_CALL_FIELDS = {"index", "id", "type", "function"}
_THINK, _THOUGHT = "<think>", "</think>"


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def whole(self) -> bool:
        if not self.pieces or not self.pieces[-1].rstrip().endswith("}"):
            return False
        try:
            return isinstance(json.loads(self.arguments), dict)
        except (ValueError, RecursionError):
            return False

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    def ends_at(self, call_id: str, name: str, piece: str) -> bool:
        """Whether a delta at this call's index belongs to the next call. Gemini gives all calls one index."""
        if call_id and self.id and call_id != self.id:
            return bool(name) or self.whole  # Some servers make up a fresh id for every piece.
        if name and self.name and name != self.name:
            return True
        return bool(name) and (piece.startswith("{") or not (call_id or piece)) and self.whole


class ChatReader(Reader):
    def __init__(self, origin: str, on_delta: OnDelta) -> None:
        super().__init__(origin, on_delta)
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._details: list[dict[str, Any]] = []
        self._extra: dict[str, Any] = {}
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}
        self._held = ""
        """Content that may yet turn out to be a think tag."""
        self._in_think_tag = False
        self._refused = False
        self._counted_at: int | None = None
        """The length of the reply when usage last came."""

    def take(self, event: dict[str, Any]) -> None:
        choices = event.get("choices") or ()
        if usage := event.get("usage") or (choices and choices[0].get("usage")):  # Kimi puts it in the choice.
            self.counts, self._counted_at = _counts(usage), self._characters
        for choice in choices:
            self._take_delta(choice.get("delta") or choice.get("message") or {})
            if reason := choice.get("finish_reason"):
                if reason in _FAILURES or reason == _OVERFLOW:
                    raise ReportedError(choice.get("error") or f"the reply was given up ({reason})")
                self.finish = "refusal" if self._refused else _FINISHES.get(reason.lower(), "stop")
                self.meant_to_call = reason in ("tool_calls", "function_call")

    def end(self) -> None:
        """Some gateways send no finish reason. Usage after the last piece tells their reply from one that was cut."""
        if not self.finish and self._counted_at == self._characters:
            self.finish = "refusal" if self._refused else "stop"

    def message(self) -> Message:
        self._release(self._held)
        parts: list[Part] = []
        text = clean("".join(self._text))
        if not self._reasoning or text.startswith(_THOUGHT):
            thought, text = split_thought(text)
            self._reasoning += [thought] if thought else []
        if self._reasoning or self._details:
            signed = self._opaque({"reasoning_details": self._details} if self._details else {})
            parts.append(Reasoning(text=clean("".join(self._reasoning)), opaque=signed))
        if text:
            parts.append(Text(text=text))
        for before, call in zip([_Call(), *self._calls], self._calls, strict=False):
            if call.id or call.pieces or call.name != before.name:  # Otherwise it was only an echo of the name.
                parts.append(self._call(call.id, call.name, call.arguments, self._opaque(call.extra)))
        return Message(role="assistant", parts=tuple(parts), opaque=self._opaque(self._extra))

    def _take_delta(self, delta: dict[str, Any]) -> None:
        for name in ("reasoning_content", "reasoning"):
            if reasoning := delta.get(name):
                self._reasoning.append(self._show("reasoning", reasoning))
                self._extra["reasoning_field"] = name
                break  # Some servers send the same text in both.
        for detail in delta.get("reasoning_details") or ():
            self._take_detail(detail)
        if refusal := delta.get("refusal"):
            self._refused = True
            self._take_content(refusal)
        if isinstance(content := delta.get("content") or "", str):
            self._take_content(content)
        else:
            for piece in content:  # Mistral sends its thinking among them.
                if thought := "".join(inner.get("text", "") for inner in piece.get("thinking") or ()):
                    self._reasoning.append(self._show("reasoning", thought))
                self._take_content(piece.get("text", ""))
        if extra := delta.get("extra_content"):
            self._extra["extra_content"] = extra
        for part in delta.get("tool_calls") or ():
            self._take_call(part)
        if (older := delta.get("function_call")) and not delta.get("tool_calls"):
            self._take_call({"index": 0, "function": older})

    def _take_content(self, content: str) -> None:
        """Add a piece of text. A server with no reasoning parser leaves `<think>…</think>` at its start."""
        if self._text:
            self._release(content)
            return
        held, self._held = self._held + content, ""
        if not self._in_think_tag and held.lstrip().startswith(_THINK):
            self._in_think_tag, held = True, held.lstrip().removeprefix(_THINK)
        if not self._in_think_tag:
            if _THINK.startswith(held.lstrip()) and len(held) < 100:
                self._held = held
            else:
                self._release(held.lstrip("\n"))
        elif _THOUGHT in held:
            thought, _, rest = held.partition(_THOUGHT)
            self._release(thought)
            self._in_think_tag = False
            self._take_content(rest)
        else:
            self._release(held[: -len(_THOUGHT)])
            self._held = held[-len(_THOUGHT) :]

    def _release(self, content: str) -> None:
        if content and self._in_think_tag:
            self._reasoning.append(self._show("reasoning", content))
        elif content and (self._text or content.strip()):
            self._text.append(self._show("text", content))

    def _take_detail(self, detail: dict[str, Any]) -> None:
        """Add a fragment to its reasoning block, which OpenRouter wants back whole with its signature."""
        body = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        last = self._details[-1] if self._details else {}
        self._count(detail.get("data") or detail.get(body or "") or " ")
        if body and not last.get("signature") and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            joined = (last.get(body) or "") + (detail.get(body) or "")
            last.update({key: value for key, value in detail.items() if value}, **{body: joined})
        else:
            self._details.append(detail)

    def _take_call(self, part: dict[str, Any]) -> None:
        function = part.get("function") or {}
        call_id, name, piece = str(part.get("id") or ""), function.get("name") or "", function.get("arguments") or ""
        if not isinstance(piece, str):
            piece = json.dumps(piece, ensure_ascii=False)
        self._count(" ")
        call = self._open.get(part.get("index"))
        if call and call_id and call_id != call.id:
            call = next((earlier for earlier in self._calls if earlier.id == call_id), call)
        if call and call_id and call_id == call.id and piece.startswith("{") and piece == call.arguments and call.whole:
            return  # The finished call, sent once more.
        if call is None or call.ends_at(call_id, name, piece):
            call = _Call()
            self._calls.append(call)
        self._open[part.get("index")] = self._open[None] = call
        call.id, call.name = call.id or call_id, call.name or name
        if piece:
            call.pieces.append(self._show_call(call, call.name, piece))
        call.extra |= {key: value for key, value in part.items() if key not in _CALL_FIELDS and value is not None}


def _counts(usage: dict[str, Any]) -> Counts:
    prompt = int(usage.get("prompt_tokens") or 0)
    details = usage.get("prompt_tokens_details") or {}
    cached = usage.get("prompt_cache_hit_tokens") or details.get("cached_tokens") or usage.get("cached_tokens")
    # Gemini bills thinking as output but counts it only in the total.
    output = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt)
    cost, written = usage.get("cost"), details.get("cache_write_tokens")
    return Counts(prompt, int(cached or 0), output, int(written or 0), cost if isinstance(cost, int | float) else None)
