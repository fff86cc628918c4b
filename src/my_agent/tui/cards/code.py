"""Rows of code that remember their source, so that a selection copies the code and not its layout."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from rich.cells import cell_len, get_character_cell_size
from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text
from textual.strip import Strip

TAB = " " * 4
NOT_COPIED = Style(meta={"source": "", "folded": True})
"""For the gutter of a remark between lines of code."""
_CODE_STYLES = {
    "Comment": "thought",
    "Keyword": "violet",
    "Operator.Word": "violet",
    "Name.Builtin": "teal",
    "Name.Class": "warn",
    "Name.Decorator": "warn",
    "Name.Function": "accent",
    "Name.Tag": "accent",
    "Literal.Number": "warn",
    "Literal.String": "good",
    "Generic.Inserted": "good",
    "Generic.Deleted": "bad",
    "Generic.Subheading": "accent",
}


def highlighted(code: str, lexer: str, console: Console) -> list[Text]:
    """The lines of some code, with syntax colours."""
    theme = ANSISyntaxTheme({tuple(kind.split(".")): console.get_style(s) for kind, s in _CODE_STYLES.items()})
    coloured = Syntax(code, lexer, theme=theme, tab_size=0).highlight(code)
    return list(coloured.split(allow_blank=True))[: code.count("\n") + 1]


@dataclass(frozen=True)
class CodeLine:
    """One line of code after a gutter, folded at the edge. The gutter of each row holds that row's source."""

    gutter: Text
    code: Text
    shade: str = "none"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        source, shade = self.code.plain, console.get_style(self.shade)
        room = max(len(TAB), options.max_width - self.gutter.cell_len)
        for number, row in enumerate(self.code.divide(_folds(source, room))):
            *head, last = (self.gutter if number == 0 else Text(" " * self.gutter.cell_len)).render(console)
            mark = Style(meta={"source": row.plain, "folded": number > 0})
            shown = (Segment(part.text.replace("\t", TAB), part.style) for part in row.render(console))
            parts = [*head, Segment(last.text, (last.style or Style()) + mark), *shown]
            yield from Segment.adjust_line_length(list(Segment.apply_style(parts, shade)), options.max_width, shade)
            yield Segment.line()


def _cells(source: str) -> list[int]:
    return [len(TAB) if character == "\t" else get_character_cell_size(character) for character in source]


def _folds(source: str, room: int) -> list[int]:
    if cell_len(source.replace("\t", TAB)) <= room:
        return []
    folds, used = [], 0
    for index, cells in enumerate(_cells(source)):
        if (used := used + cells) > room:
            folds.append(index)
            used = cells
    return folds


def selected_text(rows: Sequence[tuple[Strip, int, int]]) -> str:
    """The text to copy. Each row comes with its first selected cell, and the cell after the last."""
    lines: list[str] = []
    prose = {}
    for strip, start, end in rows:
        if found := _source(strip):
            left, source, folded = found
            columns = accumulate(_cells(source), initial=left)
            text = "".join(character for character, x in zip(source, columns, strict=False) if start <= x < end)
            lines.append(lines.pop() + text if folded and lines else text)
        else:
            text = strip.crop(start, end).text.rstrip()
            prose[len(lines)] = " " * start + text if text else ""
            lines.append("")
    for index, text in zip(prose, textwrap.dedent("\n".join(prose.values())).split("\n"), strict=False):
        lines[index] = text.lstrip() if index == 0 and rows[0][1] else text
    return "\n".join(lines)


def _source(row: Iterable[Segment]) -> tuple[int, str, bool] | None:
    """The cell at which the code begins, the code, and whether it goes on from the row above."""
    cell = 0
    for segment in row:
        cell += segment.cell_length
        if segment.style and "source" in (meta := segment.style.meta):
            return cell, meta["source"], meta["folded"]
    return None
