"""Parsing a model's Markdown, without the standard's rules that would drop characters of code."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

# With HTML on, text such as `List<String>` would vanish.
PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_CODE_SPAN = re.compile(r"(?<![`\\])(`++).+?(?<!`)\1(?!`)")
_BAR = re.compile(r"(?<!\\)\|")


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
        rows = range(*token.map) if token.type == "table_open" and token.map else range(0)
        for row in rows[2:]:
            if _cell_count(lines[row]) > _cell_count(lines[rows[1]]):
                lines[row] = _CODE_SPAN.sub(lambda span: _BAR.sub(r"\\|", span[0]), lines[row])
    return "\n".join(lines)


def _cell_count(row: str) -> int:
    return len(_BAR.split(row.strip("> \t\r").removeprefix("|").removesuffix("|")))


def _keep_operators(inline: list[Token]) -> None:
    """`__init__` and `w*h*3` are no emphasis."""
    padded = [Token("text", "", 0), *inline, Token("text", "", 0)]
    for before, opening, inner, closing, after in zip(*(padded[start:] for start in range(5)), strict=False):
        if opening.nesting == 1 and closing.nesting == -1 and inner.type == "text":
            is_name = opening.markup == "__" and re.fullmatch(r"\w+", inner.content, re.ASCII)
            around = before.content[-1:] + after.content[:1]
            is_product = opening.markup in ("*", "**") and re.fullmatch(r"\w[\w(]", around, re.ASCII)
            for mark in (opening, closing) if is_name or (is_product and inner.content.isascii()) else ():
                mark.type, mark.tag, mark.nesting, mark.content = "text", "", 0, mark.markup
