"""Layout helpers for cards and widgets. All text is `Text`: a `str` would meet Rich's markup parser."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.panel import Panel
from rich.segment import Segment
from rich.text import Text

from my_agent.i18n import tr
from my_agent.view.text import printable

MAX_UNFOLDED_LINES, MAX_UNFOLDED_CHARACTERS = 2000, 200_000
CHARACTERS_A_LINE = 120


@dataclass(frozen=True)
class Hanging:
    """`body` beside a mark, with `rest` in the mark's place on the lines below."""

    mark: Text
    body: RenderableType
    rest: Text | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        narrower = options.update(width=max(2, options.max_width - self.mark.cell_len), height=None)
        below = self.rest or " " * self.mark.cell_len
        mark, rest = (list(Text.assemble(text).render(console)) for text in (self.mark, below))
        for number, line in enumerate(console.render_lines(self.body, narrower, pad=False)):
            yield from rest if number else mark
            yield from line
            yield Segment.line()


@dataclass(frozen=True)
class Spread:
    """One line with a part at each end."""

    left: Text
    right: Text = field(default_factory=Text)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield spread(self.left, self.right, options.max_width)


@dataclass(frozen=True)
class Headline:
    """One line. The title is cut, if need be, so that the remark after it is not."""

    title: Text
    remark: Text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield spread(self.title, self.remark, min(options.max_width, self.title.cell_len + 2 + self.remark.cell_len))


def safe(text: str, style: str = "") -> Text:
    return Text(printable(text).strip("\n"), style)


def marked(mark: str, style: str, body: RenderableType) -> Hanging:
    return Hanging(Text(f"{mark} ", style), body)


def ruled(body: RenderableType) -> Hanging:
    rule = Text("│ ", "faint")
    return Hanging(rule, body, rule)


def boxed(title: Text, style: str, *rows: RenderableType, foot: Text | None = None) -> Panel:
    return Panel(
        Group(*rows),
        box.ROUNDED,
        title=title,
        title_align="left",
        subtitle=foot,
        subtitle_align="right",
        border_style=style,
    )


def more(lines: int, unfolded: bool) -> Text:
    words = tr("… {n} more lines", n=lines) if unfolded else tr("… {n} more lines (Ctrl+O unfolds)", n=lines)
    return Text(words, "muted")


def excerpt(text: str, style: str, *, lines: int, unfolded: bool, tail: bool = False) -> RenderableType:
    """The first or last `lines` of a text; unfolded, all of it within limits."""
    rows = printable(text).strip("\n").split("\n")
    if tail and not unfolded:
        rows = [row for row in rows if row.strip()]
    room = MAX_UNFOLDED_LINES if unfolded else lines
    if len(rows) <= room + 1:  # To say that one line is hidden takes a line.
        room = len(rows)
    kept = rows[-room:] if tail else rows[:room]
    shown, most = "\n".join(kept), MAX_UNFOLDED_CHARACTERS if unfolded else lines * CHARACTERS_A_LINE
    if len(shown) > most:
        shown = "…" + shown[-most:] if tail else shown[:most] + "…"
    body = Text(shown, style)
    if room == len(rows):
        return body
    hidden = more(len(rows) - room, unfolded)
    return Group(hidden, body) if tail else Group(body, hidden)


def key_hints(*hints: tuple[str, str]) -> Text:
    return Text("  ").join(Text.assemble((key, "text.bold"), " ", (action, "muted")) for key, action in hints)


def spread(left: Text, right: Text, width: int, fill: Text | None = None) -> Text:
    """One line with a part at each end. The left one gives way."""
    left = left.copy()
    left.truncate(max(1, width - right.cell_len - 1), overflow="ellipsis")
    gap = max(0, width - left.cell_len - right.cell_len)
    return Text.assemble(left, (fill.plain * gap, fill.style) if fill else " " * gap, right, no_wrap=True)
