"""Events to lines and back. A format that changes is migrated here, at decoding, and nowhere else."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from my_agent.i18n import Sentence, msg
from my_agent.models.base import Sentences
from my_agent.models.events import PAYLOADS, Event, Payload, Unknown
from my_agent.models.messages import clean
from my_agent.store.redaction import Redactor, redact_data

# Release 0.1.0 logged no traits. These were its tools'; a new tool needs no entry.
_OLD_TRAITS = {
    name: {"kind": kind, "quiet": name in ("read", "ls", "grep", "find", "web_fetch", "todo", "activate_skill")}
    for kind, names in {
        "read": "read ls",
        "search": "grep find",
        "edit": "write edit",
        "execute": "bash jobs",
        "fetch": "web_fetch web_search weather",
        "think": "todo task",
        "other": "activate_skill",
    }.items()
    for name in names.split()
}


def encode(event: Event) -> bytes:
    return _line(event, *_dump(event.data))


def encode_redacted(event: Event, redactor: Redactor) -> tuple[bytes, Event]:
    """The line to store, and the event as that line reads."""
    data, sentences = _dump(event.data)
    redacted = redact_data(data, redactor)
    if redacted != data:
        # A secret that shows only in the whole sentence leaves plain text, so no value can hold it.
        safe = map(redactor, sentences.values())
        sentences = Sentences({text: text for text in safe if isinstance(text, Sentence)})
        event = replace(event, data=_payload(event.type, redacted, sentences))
    return _line(event, redacted, sentences), event


def decode(line: bytes) -> Event | None:
    """None for a line that is no event. An event of an unknown type or shape is kept, as `Unknown`."""
    try:
        record = from_json(line)
        kind, seq = str(record["type"]), int(record["seq"])
        data = _payload(kind, record.get("data") or {}, _read_sentences(record.get("sentences", ())))
        step, parent_call = record.get("step"), record.get("parent_call")
        return Event(record["run_id"], seq, record["time"], kind, data, step, parent_call, record["v"])
    except (ValueError, KeyError, TypeError):
        return None


def _dump(payload: Payload) -> tuple[dict[str, Any], Sentences]:
    sentences = Sentences()
    return payload.model_dump(mode="json", exclude_none=True, context=sentences), sentences


def _pack(value: object) -> object:
    if not isinstance(value, Sentence):
        return value
    return {"template": value.template, "values": {name: _pack(inner) for name, inner in value.values.items()}}


def _unpack(packed: dict[str, Any]) -> Sentence:
    values = {name: _unpack(value) if isinstance(value, dict) else value for name, value in packed["values"].items()}
    return msg(packed["template"], **values)


def _read_sentences(stored: Iterable[dict[str, Any]]) -> Sentences:
    """Damage here costs only the translation, since the event's data has the English text."""
    try:
        return Sentences({sentence: sentence for sentence in map(_unpack, stored)})
    except (ValueError, LookupError, TypeError, AttributeError):
        return Sentences()


def _payload(kind: str, data: dict[str, Any], sentences: Sentences) -> Payload:
    if kind == "model_replied":
        data = {"traits": _OLD_TRAITS, **data}
    elif kind == "check_finished" and "passed_before" in data:  # Release 0.1.0 had no comparison to hold it.
        data = {"comparison": {"passed_before": data["passed_before"]}, **data}
    try:
        return PAYLOADS.get(kind, Unknown).model_validate(data, context=sentences)
    except ValidationError:
        return Unknown.model_validate(data)


def _line(event: Event, data: dict[str, Any], sentences: Sentences) -> bytes:
    record = {"v": event.v, "run_id": event.run_id, "seq": event.seq, "time": event.time, "type": event.type}
    if event.step is not None:
        record["step"] = event.step
    if event.parent_call is not None:
        record["parent_call"] = event.parent_call
    record["data"] = data
    if sentences:
        record["sentences"] = [_pack(sentence) for sentence in sentences.values()]
    return clean(json.dumps(record, ensure_ascii=False, separators=(",", ":"))).encode()
