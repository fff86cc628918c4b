"""A file's text, with the encoding, byte order mark and line endings to write it back."""

import codecs
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from my_agent.workspace.diff import origins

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
    is_guess: bool = False
    """Neither the file nor the user's setting settles the encoding."""

    @classmethod
    def decode(cls, data: bytes, encodings: Sequence[str]) -> "Document":
        """Decode a file. Bytes that fit no encoding become U+FFFD, and then `encode` does not give `data` back."""
        from bs4 import UnicodeDammit

        decoded = UnicodeDammit(data, user_encodings=encodings)
        bom = data[: len(data) - len(decoded.markup)]
        encoding = decoded.original_encoding or "utf-8"
        # Text in one legacy encoding is mostly valid in the others too, so the first that fits proves nothing.
        legacy = {_name(each) for each in encodings} - {"utf-8", "ascii"}
        is_guess = not (bom or data.isascii() or _name(encoding) == "utf-8" or legacy == {_name(encoding)})
        return cls(decoded.unicode_markup or "", encoding, bom, is_guess)

    def encode(self) -> bytes:
        return self.bom + self.raw.encode(self.encoding)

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
        raw = "".join(map(str.__add__, lines, [*new_endings, *endings[line:], ""]))
        return replace(self, raw=raw)


def _name(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        return encoding


def _endings_for(new: list[str], old: list[str], endings: list[str]) -> list[str]:
    if len(set(endings)) == 1:
        return endings[:1] * (len(new) - 1)
    return [endings[min(index, len(endings) - 1)] for index in origins(old, new)][:-1]
