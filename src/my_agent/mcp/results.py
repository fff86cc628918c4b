"""An MCP tool's result as text and images. It needs the SDK, so only `mcp.client` imports it."""

import json
from typing import Any

import mcp_types as types

from my_agent.models.messages import Image
from my_agent.models.tools import ToolResult

MAX_IMAGE_BASE64 = 5_000_000

_OPENINGS = {"iVBORw0KGg": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}
"""How each format's signature reads in base64."""


def tool_result(result: types.CallToolResult) -> ToolResult:
    parts = [_part(block) for block in result.content]
    texts = [part for part in parts if isinstance(part, str)]
    if result.structured_content is not None and not _repeats(result.structured_content, texts):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    images = tuple(part for part in parts if isinstance(part, Image))
    text = "\n\n".join(texts) or (f"({len(images)} image(s) attached)" if images else "(no output)")
    return ToolResult(text=text, images=images, status="error" if result.is_error else "ok")


def resource_result(result: types.ReadResourceResult) -> ToolResult:
    return tool_result(types.CallToolResult(content=[types.EmbeddedResource(resource=one) for one in result.contents]))


def prompt_text(result: types.GetPromptResult) -> str:
    """A server's prompt as one message from the user, with the turns of a longer exchange labelled."""
    labelled = any(message.role != "user" for message in result.messages)
    texts = []
    for message in result.messages:
        part = _part(message.content)
        text = part if isinstance(part, str) else "(an image was left out)"
        texts.append(f"{message.role.capitalize()}: {text}" if labelled else text)
    return "\n\n".join(texts)


def _part(block: types.ContentBlock) -> str | Image:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return _binary(block.mime_type, block.data)
        case types.ResourceLink():
            return f"Resource {block.name}: {block.uri}" + (f" ({block.description})" if block.description else "")
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"Resource {resource.uri}:\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return _binary(resource.mime_type or "binary data", resource.blob)
    return f"({block.type} content was left out)"


def _binary(media_type: str, base64: str) -> str | Image:
    # An image that a provider refuses, for its size or a wrong label, would stay in history and fail every request.
    real = next((kind for opening, kind in _OPENINGS.items() if base64.startswith(opening)), None)
    if real and media_type.startswith("image/") and len(base64) <= MAX_IMAGE_BASE64:
        return Image(media_type=real, base64="".join(base64.split()))
    return f"({media_type} of {len(base64) * 3 // 4:,} bytes was left out)"


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Whether the texts already hold the structured content, which the model then need not read twice."""
    said = [*texts, *map(_parsed, texts)]
    # SDKs wrap a value that is not an object under one key, and send a list as one block an item.
    value = next(iter(structured.values())) if isinstance(structured, dict) and len(structured) == 1 else structured
    return structured in said or value in said or (bool(texts) and value in (texts, said[len(texts) :]))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
