"""Applying a compaction to a history. Pure: `agent.compactor` writes the summary."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeGuard

from my_agent.context.fitting import clip, clip_result
from my_agent.context.repair import parse_arguments, unsigned
from my_agent.models.events import Compaction
from my_agent.models.messages import Message, Part, Reasoning, Text, ToolCall, clean
from my_agent.state.threads import ThreadEntry

PLACEHOLDER = "[This old result was cleared to save room. Repeat the call if you need it.]"
SHORT_RESULT = 100  # Tokens; clearing less than this saves nothing worth the loss.
LISTED_CALLS = 40
ENCLOSURES = ("[Attached", "[The user ran a command")
"""How a part of a user's message begins if it is a file or a command's output, and not their own words."""


def tokens_of(messages: Iterable[Message]) -> int:
    return sum(message.tokens for message in messages)


def index_of(entries: Sequence[ThreadEntry], id_: str | None) -> int:
    """Where a boundary lies; -1 if it is unset, or in a run that is missing."""
    if id_ is None:
        return -1
    run, _, seq = id_.rpartition(":")
    return next((n for n in reversed(range(len(entries))) if entries[n].run == run and str(entries[n].seq) == seq), -1)


def shown(entries: Sequence[ThreadEntry], compaction: Compaction) -> list[Message]:
    """The history as a model sees it. Entries added since the compaction follow unchanged."""
    cleared = index_of(entries, compaction.cleared_before)
    trimmed = index_of(entries, compaction.trimmed_before)
    dropped = index_of(entries, compaction.dropped_before)
    made_after = index_of(entries, compaction.made_after)
    messages = [Message.user(compaction.digest)] if compaction.digest else []
    calls: list[ToolCall] = []
    tools = {call.id: call.name for entry in entries for call in entry.message.calls} if compaction.clip else {}
    for index, entry in enumerate(entries[: made_after + 1]):
        message = entry.message
        if index < dropped and entry.id not in compaction.kept:
            continue
        if index < trimmed and (message.calls or message.role == "tool"):
            calls += message.calls
            continue
        if calls:
            messages.append(_list_of(calls))
            calls = []
        if message.call_id and message.tokens > SHORT_RESULT and (index < cleared or compaction.clip):
            text = PLACEHOLDER if index < cleared else _clipped_result(message, tools, compaction.clip or 0)
            message = Message.result(message.call_id, text)
        elif compaction.clip and not message.call_id:
            message = message.with_parts(_clipped(part, compaction.clip) for part in message.parts)
        messages.append(unsigned(message))
    return messages + [entry.message for entry in entries[made_after + 1 :]]


def is_enclosure(part: Part) -> TypeGuard[Text]:
    return isinstance(part, Text) and part.text.startswith(ENCLOSURES)


def _clipped(part: Part, limit: int) -> Part:
    """The part cut to about `limit` bytes. What the user or the model said stays whole."""
    if isinstance(part, Reasoning) or is_enclosure(part):
        return part.model_copy(update={"text": clip(part.text, limit)})
    if isinstance(part, ToolCall) and len(part.arguments.encode(errors="replace")) > limit:
        with suppress(ValueError):  # Arguments that do not parse are never sent.
            cut = {k: clip(v, limit) if isinstance(v, str) else v for k, v in parse_arguments(part.arguments).items()}
            return part.model_copy(update={"arguments": clean(json.dumps(cut, ensure_ascii=False))})
    return part


def _clipped_result(message: Message, tools: dict[str, str], limit: int) -> str:
    lost = "\n[There was no room for the image. Ask for less at a time.]" if message.images else ""
    return clip_result(tools.get(message.call_id or "", ""), message.text, limit) + lost


def _list_of(calls: Sequence[ToolCall]) -> Message:
    listed = "\n".join(f"{call.name} {call.arguments[:80]}" for call in calls[-LISTED_CALLS:])
    return Message.user(f"[{len(calls)} tool calls that you made here were trimmed to save room. The last:\n{listed}]")


def tail_start(entries: Sequence[ThreadEntry], tokens: int, not_before: int) -> int:
    """Where the recent part begins: about `tokens` from the end, and never between a call and its result."""
    start = len(entries)
    for index in reversed(range(max(0, not_before), len(entries))):
        tokens -= entries[index].message.tokens
        if tokens < 0 and start < len(entries):
            break
        if entries[index].message.role != "tool":
            start = index
    return min(start, len(entries) - 1)


def transcript(messages: Iterable[Message]) -> str:
    """The messages as text for the summarizer. Tool output is the first thing to be cut."""
    lines = []
    for message in messages:
        text = clip(message.text, 400 if message.role == "tool" else 3000)
        calls = "".join(f"\n-> {call.name} {clip(call.arguments, 200)}" for call in message.calls)
        lines.append(f"[{message.role}] {text}{calls}")
    return "\n".join(lines)
