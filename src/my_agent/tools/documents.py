"""The text of PDF and Word files. Their libraries are imported on use."""

import io
import logging
import zipfile
from collections.abc import Iterator
from threading import Event

from my_agent.i18n import msg
from my_agent.models.errors import ToolError
from my_agent.workspace.files import MAX_FILE_BYTES

# Its remarks on damaged files would otherwise land on the terminal.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def kind_of(name: str, data: bytes) -> str | None:
    name = name.lower()
    # Readers accept some bytes before a PDF's header.
    if data.startswith(b"%PDF-") or (name.endswith(".pdf") and b"%PDF-" in data[:1024]):
        return "PDF"
    return "Word" if name.endswith((".docx", ".docm", ".dotx")) and data.startswith(b"PK") else None


def text_of(name: str, data: bytes, cancelled: Event) -> str:
    kind = kind_of(name, data)
    try:
        return "\n".join(_pages(name, data, cancelled)) if kind == "PDF" else _word(name, data)
    except ToolError:
        raise
    except Exception as error:  # On a damaged file these libraries raise nearly anything.
        raise ToolError(f"{name} is a damaged {kind} file ({type(error).__name__}: {error}).") from None


def _pages(name: str, data: bytes, cancelled: Event) -> Iterator[str]:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise ToolError(f"{name} needs a password. Ask the user for a copy without one.")
    for number, page in enumerate(reader.pages, 1):
        if cancelled.is_set():
            raise ToolError(msg("Cancelled."))
        yield f"[Page {number} of {len(reader.pages)}]"
        yield page.extract_text().strip() or "[No text; it may be a scan.]"


def _word(name: str, data: bytes) -> str:
    import mammoth

    from my_agent.tools.web.html_text import to_markdown

    parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels"))) > MAX_FILE_BYTES:
        raise ToolError(f"The text of {name} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes.")
    html = mammoth.convert_to_html(io.BytesIO(data), convert_image=lambda image: []).value
    return to_markdown(html, "") or "[The document has no text.]"
