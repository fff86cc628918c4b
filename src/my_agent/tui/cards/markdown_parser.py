"""Parsing a model's Markdown, without the standard's rules that would drop characters of code."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

# With HTML on, text such as `List<String>` would vanish.
PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_CODE_SPAN = re.compile(r"`[^`]+`")


def parse(text: str) -> list[Token]:
    tokens = PARSER.parse(text)
    if (escaped := _with_bars_escaped(text, tokens)) != text:
        tokens = PARSER.parse(escaped)
    for token in tokens:
        _keep_operators(token.children or [])
    return tokens


def _with_bars_escaped(text: str, tokens: list[Token]) -> str:
    """The bar in `str | None` would end a cell, and the row's last cell would be dropped."""
    lines = text.split("\n")
    for token in tokens:
        for row in range(*token.map) if token.type == "table_open" and token.map else ():
            lines[row] = _CODE_SPAN.sub(lambda span: re.sub(r"(?<!\\)\|", r"\\|", span[0]), lines[row])
    return "\n".join(lines)


def _keep_operators(inline: list[Token]) -> None:
    """`__init__` and `w*h*3` are no emphasis."""
    padded = [Token("text", "", 0), *inline]
    for before, opening, inner, closing in zip(padded, inline, inline[1:], inline[2:], strict=False):
        if opening.nesting == 1 and closing.nesting == -1 and inner.type == "text":
            is_name = opening.markup == "__" and re.fullmatch(r"\w+", inner.content, re.ASCII)
            is_product = opening.markup in ("*", "**") and re.search(r"[A-Za-z0-9]\Z", before.content)
            for mark in (opening, closing) if is_name or (is_product and inner.content.isascii()) else ():
                mark.type, mark.tag, mark.nesting, mark.content = "text", "", 0, mark.markup
