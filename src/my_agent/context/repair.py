"""Repairing an interrupted history, so that every provider accepts it."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from my_agent.models.messages import Message, Part, Reasoning, Text, ToolCall
from my_agent.store.redaction import MARKER
from my_agent.workspace.text import without_escapes

UNANSWERED = "Cancelled: this call gave no result."


def parse_arguments(arguments: str) -> dict[str, Any]:
    """A call's arguments. Raises ValueError unless they are a whole JSON object: half a call must not run."""
    if arguments.startswith("<"):  # `providers.text_calls` leaves markup that it cannot run as it is.
        raise ValueError("the call was written into the reply's text; make it through the tool interface")
    try:
        parsed = json.loads(arguments)
    except RecursionError:
        raise ValueError("they are nested too deeply") from None
    if not isinstance(parsed, dict):
        raise ValueError("they must be a JSON object")
    return parsed


def unsigned(message: Message) -> Message:
    """The message without signed thinking, which a provider refuses once anything before it has changed."""
    if not any(isinstance(part, Reasoning) and part.opaque for part in message.parts):
        return message
    return message.with_parts(Reasoning(text=p.text) if isinstance(p, Reasoning) else p for p in message.parts)


def repair(messages: Iterable[Message], conceal: Callable[[str], str] = str) -> list[Message]:
    """The history with one result for each call, in order, and no stray results, empty replies, colours or secrets."""
    repaired: list[Message] = []
    calls: tuple[ToolCall, ...] = ()
    results: dict[str | None, Message] = {}
    redacted = False

    def answer_calls() -> None:
        repaired.extend(results.get(call.id) or Message.result(call.id, UNANSWERED) for call in calls)
        results.clear()

    for message in messages:
        if message.role != "assistant" and ("\x1b" in message.text or conceal(message.text) != message.text):
            message = message.with_parts(_plain(part, conceal) for part in message.parts)
        redacted = redacted or _is_redacted(message)
        if message.role == "tool":
            results.setdefault(message.call_id, message)
            continue
        answer_calls()
        calls = message.calls
        if message.role == "user":
            repaired.append(message)
        elif calls or message.text.strip():
            repaired.append(_with_valid_calls(unsigned(message) if redacted else message))
    answer_calls()
    return repaired


def _is_redacted(message: Message) -> bool:
    return MARKER in message.text or any(MARKER in call.arguments for call in message.calls)


def _plain(part: Part, conceal: Callable[[str], str]) -> Part:
    return Text(text=conceal(without_escapes(part.text).replace("\x1b", ""))) if isinstance(part, Text) else part


def _with_valid_calls(message: Message) -> Message:
    if all(_valid(call) is call for call in message.calls):
        return message
    return message.with_parts(map(_valid, message.parts))


def _valid(part: Part) -> Part:
    if isinstance(part, ToolCall):
        try:
            parse_arguments(part.arguments)
        except ValueError:
            return part.model_copy(update={"arguments": "{}"})
    return part
