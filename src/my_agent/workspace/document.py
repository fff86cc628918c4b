"""A file's text, with the encoding, byte order mark and line endings to write it back."""

import codecs
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from my_agent.workspace.diff import origins

if TYPE_CHECKING:
    from bs4 import UnicodeDammit

# The decoder logs a warning for empty and for damaged input, which would otherwise land on the terminal.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


class Splice(NamedTuple):
    """Put `text` in place of `Document.text[start:end]`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Document:
    raw: str
    """The text with its own line endings, without its byte order mark."""
    encoding: str = "utf-8"
    bom: bytes = b""
    legacy: frozenset[str] = frozenset()
    """The encodings besides UTF-8 that the user's setting allows."""

    @classmethod
    def decode(cls, data: bytes, encodings: Sequence[str]) -> "Document":
        """Decode a file. Bytes that fit no encoding become U+FFFD, and then `encode` does not give `data` back."""
        decoded = first_fit(data, encodings)
        bom = data[: len(data) - len(decoded.markup)]
        legacy = frozenset(map(_name, encodings)) - {"utf-8", "ascii"}
        return cls(decoded.unicode_markup or "", decoded.original_encoding or "utf-8", bom, legacy)

    def encode(self) -> bytes:
        return self.bom + self.raw.encode(self.encoding)

    def is_sure(self, data: bytes) -> bool:
        """Whether the encoding is settled, or is also the one of all that the file's bytes look most like."""
        name = _name(self.encoding)
        if self.bom or data.isascii() or name == "utf-8" or self.legacy == {name}:
            return True
        # Text in one legacy encoding is mostly valid in the others too, so the first that fits proves nothing.
        import chardet

        words = (word for word in data.split() if not word.isascii())  # Code would drown a few comments.
        return name in self.legacy and name == _name(chardet.detect(b" ".join(words))["encoding"] or "")

    @property
    def is_binary(self) -> bool:
        return "\0" in self.raw[:8000]

    @cached_property
    def text(self) -> str:
        """What the model sees and edits: every line ends in `\\n`."""
        return self.raw.replace("\r\n" if "\n" in self.raw else "\r", "\n")

    def spliced(self, splices: Sequence[Splice]) -> "Document":
        """Apply ordered splices. A line that stays keeps its ending, and a new one takes its neighbour's."""
        endings = re.findall(r"\r?\n" if "\n" in self.raw else r"\r", self.raw)
        pieces, new_endings = [], []
        position = line = 0
        for start, end, text in splices:
            first = line + self.text.count("\n", position, start)
            old = self.text[start:end].split("\n")
            nearby = endings[first : first + len(old)] or endings[-1:] or ["\n"]
            new_endings += endings[line:first]
            new_endings += _endings_for(text.split("\n"), old, nearby)
            pieces += [self.text[position:start], text]
            position, line = end, first + len(old) - 1
        lines = "".join([*pieces, self.text[position:]]).split("\n")
        return replace(self, raw="".join(map(str.__add__, lines, [*new_endings, *endings[line:], ""])))


def first_fit(data: bytes, encodings: Sequence[str], is_html: bool = False) -> "UnicodeDammit":
    from bs4 import dammit

    dammit.chardet_module = None  # Its guess would turn Chinese in UTF-8 with one bad byte into Greek.
    return dammit.UnicodeDammit(data, user_encodings=encodings, is_html=is_html)


def _name(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        return encoding


def _endings_for(new: list[str], old: list[str], endings: list[str]) -> list[str]:
    if len(set(endings)) == 1:
        return endings[:1] * (len(new) - 1)
    return [endings[min(index, len(endings) - 1)] for index in origins(old, new)][:-1]
