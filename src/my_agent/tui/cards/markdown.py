"""A model's Markdown, whole or as it streams."""

import re
from collections.abc import Callable, Iterator
from typing import ClassVar, Generic, TypeVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from my_agent.tui.cards.code import CodeLine, highlighted
from my_agent.view.text import printable

Line = TypeVar("Line")

OPEN_FENCE_LINES = 5
"""A longer code block is highlighted piece by piece while it streams, and as a whole once the reply is complete."""
# With HTML on, text such as `List<String>` would vanish.
PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_CODE_SPAN = re.compile(r"(?<![`\\])(`++).+?(?<!`)\1(?!`)")
_BAR = re.compile(r"(?<!\\)\|")


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in highlighted(self.text.plain.removesuffix("\n"), self.lexer_name, console):
            yield CodeLine(Text(" "), line, "shaded")


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Table]:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False
                for column in table.columns:
                    column.overflow = "fold"
                yield table


class Prose(markdown.Markdown):
    """Markdown, drawn. A link shows its address, since its label is the model's to choose."""

    elements: ClassVar = {
        **markdown.Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = parse(printable(text))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts = iter(super().__rich_console__(console, options))
        if self.parsed and self.parsed[0].type.endswith(("list_open", "quote_open", "table_open")):
            next(parts, None)  # Rich opens these with an empty line, even at the very top.
        yield from parts


class GrowingProse(Generic[Line]):
    """Draws a text that only grows. What is complete is drawn once, so a frame costs the same however long it gets."""

    def __init__(self, draw: Callable[[RenderableType], list[Line]], blank: Line) -> None:
        self._draw = draw
        self._blank = blank
        self._done: list[Line] = []
        self._seen = 0
        self._open = ""

    def lines(self, text: str) -> list[Line]:
        self._open += text[self._seen :]
        self._seen = len(text)
        # The last line may yet turn out to belong to the block before it.
        whole, newline, partial = self._open.rpartition("\n")
        rows = printable(whole).split("\n")
        blocks = [token for token in PARSER.parse("\n".join(rows)) if token.level == 0 and token.map]
        if blocks and blocks[-1].map:
            start, end = blocks[-1].map
            if len(blocks) > 1:
                self._done += [*self._draw(Prose("\n".join(rows[:start]))), self._blank]
            rows = rows[start:]
            if blocks[-1].type == "fence" and end - start > OPEN_FENCE_LINES:
                cut = end - start - 2
                self._done += self._draw(Prose("\n".join([*rows[:cut], ""])))
                rows = [rows[0], *rows[cut:]]
            self._open = "\n".join(rows) + newline + partial
        return self._done + self._draw(Prose(self._open))


def parse(text: str) -> list[Token]:
    """A text's tokens, without the standard's rules that would drop characters of code."""
    tokens = PARSER.parse(text)
    if (escaped := _with_bars_escaped(text, tokens)) != text:
        tokens = PARSER.parse(escaped)
    for token in tokens:
        _keep_operators(token.children or [])
    return tokens


def _with_bars_escaped(text: str, tokens: list[Token]) -> str:
    """The text with bars escaped in a table's code, where the one in `str | None` would end a cell."""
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
    """Turn the marks in `__init__` and `w*h*3` back into text, since they are no emphasis."""
    padded = [Token("text", "", 0), *inline, Token("text", "", 0)]
    for before, opening, inner, closing, after in zip(*(padded[start:] for start in range(5)), strict=False):
        if opening.nesting == 1 and closing.nesting == -1 and inner.type == "text":
            is_name = opening.markup == "__" and re.fullmatch(r"\w+", inner.content, re.ASCII)
            around = before.content[-1:] + after.content[:1]
            is_product = opening.markup in ("*", "**") and re.fullmatch(r"\w[\w(]", around, re.ASCII)
            for mark in (opening, closing) if is_name or (is_product and inner.content.isascii()) else ():
                mark.type, mark.tag, mark.nesting, mark.content = "text", "", 0, mark.markup
