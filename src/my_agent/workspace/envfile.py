"""Reading `.env` files, one statement at a time, so that a line can be named or replaced."""

import logging
import re
from collections.abc import Iterator, Mapping
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from dotenv import dotenv_values

from my_agent.workspace.jsonfile import MAX_BYTES
from my_agent.workspace.text import read_text

# A line, or several if a quoted value goes on.
_STATEMENT = re.compile(r"""(?!\Z)(?:[^=#\n]+=[^\S\n]*(?:"(?:\\.|[^"\\])*"|('(?:\\.|[^'\\])*')))?[^\n]*\n?""", re.S)
_REFERENCE = re.compile(r"\$\{([^}:]*)(?::-([^}]*))?\}")

# The file may be shared with another program, whose odd lines are nothing to print warnings about.
logging.getLogger("dotenv").addHandler(logging.NullHandler())


class Statement(NamedTuple):
    """An assignment, a comment, or a blank or unreadable line."""

    text: str
    line: int
    name: str | None
    value: str | None
    single_quoted: bool


def statements(path: Path) -> Iterator[Statement]:
    line = 1
    for match in _STATEMENT.finditer(read_text(path, MAX_BYTES)):
        parsed = dotenv_values(stream=StringIO(match[0]), interpolate=False)
        name, value = next(iter(parsed.items()), (None, None))
        yield Statement(match[0], line, name, value, single_quoted=bool(match[1]))
        line += match[0].count("\n")


def read_env(path: Path, exported: Mapping[str, str], *, file_first: bool = False) -> dict[str, str]:
    """The file's variables, with `${NAME}` and `${NAME:-default}` filled in from `exported`, or else earlier lines.

    An empty value counts as none. With `file_first`, it counts, and earlier lines win over `exported`.
    dotenv's own filling in is off, since it does not spare single quotes.
    """
    values: dict[str, str] = {}

    def look_up(reference: re.Match[str]) -> str:
        known = {**exported, **values} if file_first else {**values, **exported}
        return known.get(reference[1], reference[2] or "")

    for statement in statements(path):
        if statement.name:
            value = statement.value or ""
            value = value if statement.single_quoted else _REFERENCE.sub(look_up, value)
            if value or file_first:
                values[statement.name] = value
    return values
