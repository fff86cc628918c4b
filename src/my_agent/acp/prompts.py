"""A prompt's content blocks as a request and its attachments."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from my_agent.app.attachments import WINDOW_SHARE
from my_agent.app.runtime import Runtime
from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.models.messages import Image, Message, Part, Text, clean
from my_agent.tools.read import MAX_IMAGE_BYTES

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SELECTION = re.compile(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?")


def read_prompt(blocks: Sequence[Block], runtime: Runtime) -> tuple[str, tuple[Part, ...]]:
    """The request and its attachments. Each leaves its name in the text, where the user refers to it."""
    text, parts = "", list[Part]()
    for block in blocks:
        words, attached = _read(block, runtime)
        touching = text[-1:].strip() and words[:1].strip()
        text += f" {words}" if touching else words
        parts += attached
    if not text.strip():
        raise UsageError(msg("The request is empty."))
    if parts:
        tokens = Message(role="user", parts=tuple(parts)).tokens
        if tokens > (room := runtime.models.get("executor").endpoint.context_window // WINDOW_SHARE):
            raise UsageError(
                f"The attachments take about {tokens:,} tokens, and this model's window leaves {room:,} for them. "
                "Attach less, or name the files so that the model reads them in parts."
            )
    return text.strip(), tuple(parts)


def _read(block: Block, runtime: Runtime) -> tuple[str, list[Part]]:
    match block:
        case schema.TextContentBlock():
            return block.text, []
        case schema.ImageContentBlock():
            return "[image]", [_image(block.mime_type, block.data)]
        case schema.ResourceContentBlock():
            path, lines = _locate(block.uri)
            # As a mention, the file is read under the same rules as `@path`.
            return f'@"{runtime.layout.show(path)}"{lines}' if path else block.uri, []
        case schema.EmbeddedResourceContentBlock(resource=resource):
            name = _embedded_name(resource.uri, runtime)
            if isinstance(resource, schema.TextResourceContents):
                return f"`{name}`", [Text(text=clean(f"[Attached from the editor: {name}]\n{resource.text}"))]
            return f"`{name}`", [_image(resource.mime_type, resource.blob)]
    raise UsageError("Audio is not supported.")


def _locate(uri: str) -> tuple[Path | None, str]:
    """The local file that a URI names, if any, and its selection as `:FIRST-LAST`."""
    try:
        parts = urlsplit(uri)
        if parts.scheme != "file" or parts.netloc not in ("", "localhost"):
            return None, ""
        path = Path(unquote(parts.path)).resolve()
    except (ValueError, RuntimeError, OSError) as error:
        raise UsageError(msg("Cannot use the link {link!r}: {why}.", link=uri[:200], why=error)) from None
    span = _SELECTION.fullmatch(parts.fragment)
    return path, f":{span[1]}-{span[2] or span[1]}" if span else ""


def _embedded_name(uri: str, runtime: Runtime) -> str:
    path, lines = _locate(uri)
    if path is None:
        return uri
    name = runtime.layout.show(path)
    if runtime.layout.is_hidden(path) or runtime.files.is_denied(path):
        raise UsageError(f"{name} is private or denied by a rule, and never goes to a model. Send the rest without it.")
    return name + lines


def _image(media_type: str | None, data: str) -> Image:
    if media_type not in IMAGE_TYPES:
        raise UsageError(f"Cannot attach {media_type or 'binary'} data. Text works, and {', '.join(IMAGE_TYPES)}.")
    try:
        raw = base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise UsageError("An image's data is not valid base64.") from None
    if not 0 < len(raw) <= MAX_IMAGE_BYTES:
        raise UsageError(f"An image must have 1 to {MAX_IMAGE_BYTES:,} bytes, and this one has {len(raw):,}.")
    return Image(media_type=media_type, base64=base64.b64encode(raw).decode())
