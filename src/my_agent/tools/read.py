"""The `read` tool."""

import base64
import re
import textwrap
from threading import Event

from my_agent.models.errors import ToolError
from my_agent.models.messages import Image
from my_agent.models.tools import ToolResult
from my_agent.tools.base import Arguments
from my_agent.tools.documents import kind_of, text_of
from my_agent.tools.notebooks import LEGEND, Notebook
from my_agent.tools.read_base import ReadingTool, page
from my_agent.workspace.files import Target, fingerprint

MAX_LINES = 2000
LINE_CHARS = 2000
SINGLE_LINE_CHARS = 12_000  # Fits a page even at four bytes a character.
MAX_IMAGE_BYTES = 3_750_000  # 5 MB as base64, the most that some providers take.

_ENCODED_PICTURE = re.compile(r"(data:image/[\w.+-]+;base64,)[\w+/=]{100,}")
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a.{0,8}\x00",
    "image/webp": rb"RIFF.{4}WEBPVP8",
}


class ReadArguments(Arguments):
    path: str
    offset: int | None = None
    limit: int | None = None


class ReadTool(ReadingTool[ReadArguments]):
    name = "read"
    description = "Read text, image, notebook, PDF or docx. offset (from 1) and limit count lines."
    _extracted = ("", "")
    """The fingerprint and the text of the last PDF or Word file, which is slow to get again for each page."""

    def _read(self, args: ReadArguments, target: Target, cancelled: Event) -> ToolResult:
        if args.limit and args.limit < 0:
            raise ToolError("limit must not be negative.")
        data = self._files.load(target)
        for media_type, signature in _IMAGE_SIGNATURES.items():
            if re.match(signature, data, re.DOTALL):
                return _image(target, data, media_type)
        if kind := kind_of(target.name, data):
            key, text = self._extracted
            if key != fingerprint(data):
                text = _wrapped(text_of(target.name, data, cancelled))
                self._extracted = fingerprint(data), text
            return ToolResult(text=f"[The text of a {kind} file.]\n{_excerpt(text, args)}")
        document = self._files.decode(data)
        if document.is_binary:
            raise ToolError(f"{target.name} is binary ({len(data):,} bytes), or UTF-16 with no byte order mark.")
        self._files.mark_seen(target, data)
        if notebook := Notebook.parse(target.name, document.text):
            cells = _ENCODED_PICTURE.sub(r"\1…", notebook.text(outputs=True))
            lines = set((shown := _excerpt(cells, args)).split("\n"))
            sources = notebook.sources.split("\n")
            self._files.mark_known(target, (line for line in sources if _ENCODED_PICTURE.sub(r"\1…", line) in lines))
            return ToolResult(text=f"{LEGEND}\n{shown}")
        text = _excerpt(document.text, args)
        self._files.mark_known(target, (line for line in text.split("\n") if "\x1b" not in line))
        if "\x1b" in text:
            text = f"[Terminal escape codes are left out; `cat -v` shows them.]\n{text}"
        if "\ufffd" in document.raw:
            text = f"[Some bytes may not have been decoded; they are shown as \ufffd.]\n{text}"
        if document.encoding != "utf-8":
            text = f"[Encoding: {document.encoding}, which edit and write keep.]\n{text}"
        return ToolResult(text=text)


def _image(target: Target, data: bytes, media_type: str) -> ToolResult:
    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"{target.name} has {len(data):,} bytes; the limit for an image is {MAX_IMAGE_BYTES:,}.")
    image = Image(media_type=media_type, base64=base64.b64encode(data).decode())
    return ToolResult(text=f"{target.name} ({media_type}, {len(data):,} bytes)", images=(image,))


def _wrapped(text: str) -> str:
    """A document's text with long paragraphs wrapped, since no tool could show the rest of one that was cut."""
    return "\n".join(part for line in text.split("\n") for part in textwrap.wrap(line, LINE_CHARS) or [""])


def _excerpt(text: str, args: ReadArguments) -> str:
    offset, limit = args.offset or 1, min(args.limit or MAX_LINES, MAX_LINES)
    if not text:
        return "[The file is empty.]"
    total = text.count("\n") + (not text.endswith("\n"))
    first = offset if offset > 0 else max(total + offset + 1, 1)
    if first > total:
        raise ToolError(f"offset {offset} is past the end: the last line is {total}.")
    last = min(first + limit - 1, total)
    wanted = text.split("\n", last)[first - 1 : last]
    width = SINGLE_LINE_CHARS if len(wanted) == 1 else LINE_CHARS
    lines, _ = page((_cut(line, width) for line in wanted), limit)
    last = first + len(lines) - 1
    notes = []
    if cut := [number for number, line in enumerate(wanted[: len(lines)], first) if len(line) > width]:
        more = "Use grep or bash (cut -c)" if len(wanted) == 1 else f"Use offset={cut[0]} limit=1, or grep,"
        notes.append(f"[Lines over {width:,} characters were cut, first line {cut[0]}. {more} for more of one.]")
    if first > 1 or last < total:
        onward = f" Continue with offset={last + 1}." if last < total else ""
        notes.append(f"[Lines {first}-{last} of {total}.{onward}]")
    body = "\n".join(lines) + ("\n" if last < total or text.endswith("\n") else "")
    return "\n".join([body, *notes])


def _cut(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[:width]}[… {len(line) - width:,} more characters]"
