"""Decoding the text files that users write for the agent, and tidying text: escape codes, spaces in CJK."""

import re
from pathlib import Path

import webencodings

from my_agent.i18n import msg
from my_agent.models.errors import UsageError, failing_as

# The forms of ECMA-48: a control sequence, a control string (given up at the line's end), a short escape.
_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x90\x98\x9c-\x9f\n]*(?:\x07|\x1b\\|\x9c)"
    r"|\x1b[ -/]*[0-~]"
)
_WIDE = r"[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]"
# Left as text for `re` to compile on first use: these ranges take milliseconds.
_BESIDE_WIDE = rf"(?<={_WIDE})\s+|\s+(?={_WIDE})"


def read_text(path: Path, limit: int) -> str:
    """The text of a file in UTF-8, or in UTF-16 with a byte order mark; lines end in `\\n`."""
    return decode(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int) -> bytes:
    with failing_as("Cannot read {path}: {why}.", path), path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise UsageError(msg("{path} is larger than the limit of {n:,} bytes.", path=path, n=limit))
    return data


def decode(data: bytes, source: str) -> str:
    try:
        text: str = webencodings.decode(data, "utf-8", "strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = msg("{path}, line {n}: this is not UTF-8 text. Save it as UTF-8.", path=source, n=line)
        raise UsageError(problem) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def without_cjk_spaces(text: str) -> str:
    """The text without spaces beside Chinese characters, which some models add, in paths as in prose."""
    return text if text.isascii() else re.sub(_BESIDE_WIDE, "", text)


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)
