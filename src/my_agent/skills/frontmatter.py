"""Markdown files that open with YAML frontmatter: skills, subagents and commands."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from my_agent.models.errors import UsageError
from my_agent.workspace.text import read_text

MAX_BYTES = 256_000
MAX_FRONTMATTER = 16_000

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""^["']?(\w[\w-]*)["']?[ \t]*:""", re.MULTILINE)
_NEEDS_YAML = re.compile(r"""\A["'\[{|>&*!#-]|\n|\s#""")


class Document(NamedTuple):
    """A Markdown file with front matter. Each field is parsed alone, so bad YAML in one spoils no other."""

    entries: dict[str, str]
    body: str

    def text(self, key: str) -> str:
        """The field on one line, or nothing."""
        value = self._value(key)
        return " ".join((value if isinstance(value, str) else self.entries[key]).split())

    def names(self, key: str) -> list[str]:
        """A YAML list, or names between commas or spaces; a name may have a `(qualifier)`."""
        value = self._value(key)
        if isinstance(value, dict):
            value = [name for name, wanted in value.items() if wanted != "false"]
        text = value if isinstance(value, str) else ",".join(map(str, value))
        return re.findall(r"[^\s,(]+(?:\([^)]*\))?", text)

    def _value(self, key: str) -> Any:
        written = self.entries.get(key, "")
        if not _NEEDS_YAML.search(written.strip()):
            return written  # Nearly every field; it spares a start-up the import of the parser.
        import yaml

        try:
            return yaml.load(f"value: {written}", yaml.BaseLoader)["value"]
        except (yaml.YAMLError, RecursionError):
            return written  # An unquoted colon or bracket: the author meant the text as typed.


def read_document(path: Path) -> Document:
    text = read_text(path, MAX_BYTES)
    opening = _OPENING.match(text)
    if opening is None:
        return Document({}, text.strip())
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise UsageError(f"{path}: the frontmatter has no closing line of three dashes.")
    head = text[opening.end() : closing.start()]
    if len(head) > MAX_FRONTMATTER:
        raise UsageError(f"{path}: the frontmatter is longer than the limit of {MAX_FRONTMATTER:,} characters.")
    _, *pieces = _KEY.split(re.sub(r"(?m)^#.*\n", "", head))
    return Document(dict(zip(pieces[::2], pieces[1::2], strict=True)), text[closing.end() :].strip())


def markdown_files(place: Path) -> list[Path]:
    """The file itself, or the Markdown files under a folder; a place that is missing has none."""
    if place.is_file():
        return [place]
    return sorted(path for path in place.rglob("*.md") if path.name.lower() != "readme.md")
