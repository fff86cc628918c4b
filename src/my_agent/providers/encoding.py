"""Request bodies, joined from pieces of JSON that are each encoded once.

A run sends the same history again on every turn, so encoding it afresh would make each turn dearer than the last.
"""

import hashlib
import json
import re
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from my_agent.models.messages import Image, Message
from my_agent.providers.workarounds import Workaround

K = TypeVar("K")
V = TypeVar("V")

NO_VISION = "[An image was left out here, because this model cannot see images.]"


class Memo(Generic[K, V]):
    """Remembers `convert(item)` for as long as that very object lives."""

    def __init__(self, convert: Callable[[K], V]) -> None:
        self._convert = convert
        self._known: dict[int, tuple[V, weakref.ref[K]]] = {}

    def __call__(self, item: K) -> V:
        key = id(item)
        entry = self._known.get(key)
        if entry is None:
            known = self._known
            entry = known[key] = self._convert(item), weakref.ref(item, lambda _: known.pop(key, None))
        return entry[0]

    def each(self, items: Iterable[K]) -> list[V]:
        """Without the cost of a call for those that are known."""
        known = self._known
        return [entry[0] if (entry := known.get(id(item))) else self(item) for item in items]


def dumps(value: Any) -> bytes:
    """Compact JSON, with a question mark for each lone surrogate."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def json_object(fields: Mapping[str, Any], **lists: Iterable[bytes]) -> bytes:
    """`fields`, which must not be empty, followed by lists of encoded items. Empty items and lists are left out."""
    pieces = [dumps(fields)[:-1]]
    for name, items in lists.items():
        if joined := b",".join(filter(None, items)):
            pieces += b',"%b":[' % name.encode(), joined, b"]"
    return b"".join([*pieces, b"}"])


def visible(message: Message, workarounds: Workaround) -> tuple[str, tuple[Image, ...]]:
    """The text and images of a message, for a model that may be unable to see."""
    if Workaround.NO_IMAGES not in workarounds:
        return message.text, message.images
    return "\n\n".join(filter(None, [message.text, *(NO_VISION for _ in message.images)])), ()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def plain_id(call_id: str) -> str:
    """An id that OpenAI and Anthropic accept, for a call that another provider may have named."""
    if re.fullmatch(r"[\w-]{1,40}", call_id, re.ASCII):
        return call_id
    return "call_" + hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:24]


def short_id(call_id: str) -> str:
    """An id that Mistral accepts."""
    if re.fullmatch(r"[A-Za-z0-9]{9}", call_id):
        return call_id
    return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:9]
