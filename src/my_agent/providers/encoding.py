"""What the wires share in writing a request: JSON, images and call ids."""

import hashlib
import json
import re
from typing import Any

from my_agent.models.messages import Image, Message, Text

Json = dict[str, Any]

NO_VISION = "[An image was left out here, because this model cannot see images.]"


def dumps(value: Any) -> bytes:
    """Compact JSON, with a question mark for each lone surrogate."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def without_images(message: Message) -> Message:
    parts = (Text(text=NO_VISION) if isinstance(part, Image) else part for part in message.parts)
    return message.with_parts(parts) if message.images else message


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
