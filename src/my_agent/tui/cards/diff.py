"""A diff with line numbers and its changed words marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.syntax import Syntax
from rich.text import Text

from my_agent.models.evidence import Reach
from my_agent.tui.cards.code import NOT_COPIED, CodeLine, highlighted
from my_agent.tui.cards.parts import MAX_UNFOLDED_LINES, Hanging, marked, more
from my_agent.view.diffs import Row, body_of
from my_agent.view.margins import fill_margin, legend
from my_agent.view.text import one_line, spelled_out

FOLDED_LINES = 8
MAX_COLOURED, MAX_SHOWN = 500, 5000
"""Characters of one line in the change viewer."""
_STYLES = {"+": ("added", "good.bold"), "-": ("removed", "bad.bold")}


@dataclass(frozen=True)
class DiffLine:
    row: Row
    digits: int
    code: Text | None = None
    """The row's text with syntax colours."""
    has_margin: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        row = self.row
        if row.number is None:
            yield Text("⋮".rjust(self.digits + (2 if self.has_margin else 0)) if row.sign == "@" else row.text, "muted")
            return
        shade, sign = _STYLES.get(row.sign, ("none", "none"))
        text = self.code.copy() if self.code else Text(row.text, justify="left")
        for start, end in row.changed:
            text.stylize(f"{shade}.word", start, end)
        gutter = Text.assemble((f"{row.number:{self.digits}} ", "muted"), (f"{row.sign} ", sign))
        if self.has_margin:
            hold = legend()[row.hold] if row.hold else None
            gutter = Text.assemble((f"{hold.mark} ", hold.tone) if hold else "  ", gutter)
        yield CodeLine(gutter, text, shade)
        for gap in row.gaps:
            indent = Text(" " * (gutter.cell_len - 2), NOT_COPIED)
            yield Hanging(indent, marked("↳", "warn", Text(one_line(gap, 400), "warn")), indent)


def diff_lines(diff: str, path: str = "", reach: Reach | None = None) -> list[DiffLine]:
    """The lines of one file's diff, without the file's name."""
    rows = body_of(spelled_out(diff.replace("\r\n", "\n")))
    if rows and rows[0].sign == "@":
        del rows[0]
    digits = len(str(max((row.number or 0 for row in rows), default=0)))
    has_margin = fill_margin(rows, path, reach)
    return [DiffLine(row, digits, has_margin=has_margin) for row in rows]


def coloured(lines: Sequence[DiffLine], path: str, console: Console) -> Iterator[DiffLine]:
    """Rows with syntax colours. Each side of a hunk is read alone, so a removed quote cannot colour the other."""
    lexer = Syntax.guess_lexer(path)
    for _, group in groupby(lines, lambda line: line.row.sign == "@"):
        hunk, code = list(group), dict[int, Text]()
        for signs in (" -", " +"):
            side = {
                n: line.row.text
                for n, line in enumerate(hunk)
                if line.row.sign in signs and len(line.row.text) <= MAX_COLOURED
            }
            code.update(zip(side, highlighted("\n".join(side.values()), lexer, console), strict=False))
        for number, line in enumerate(hunk):
            text = line.row.text
            if len(text) > MAX_SHOWN:
                yield replace(line, code=Text(text[:MAX_SHOWN] + "…"))
            else:  # A lexer may drop characters, such as a byte order mark.
                yield replace(line, code=code[number]) if number in code and code[number].plain == text else line


def line_counts(added: int, removed: int, *, plain: bool = False) -> Text:
    return Text.assemble((f"+{added}", "muted" if plain else "good"), " ", (f"−{removed}", "muted" if plain else "bad"))


def diff_excerpt(lines: list[DiffLine], unfolded: bool) -> RenderableType:
    room = MAX_UNFOLDED_LINES if unfolded else FOLDED_LINES
    return Group(*lines) if len(lines) <= room + 1 else Group(*lines[:room], more(len(lines) - room, unfolded))
