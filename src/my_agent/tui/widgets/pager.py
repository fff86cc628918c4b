"""A scrolling view that draws only the blocks in sight, so its cost does not grow with their number."""

from abc import abstractmethod
from itertools import zip_longest
from typing import ClassVar

from rich.console import RenderableType
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.geometry import Offset, Region
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

from my_agent.tui.cards.code import selected_text

WHEEL_LINES = 3

Place = tuple[int, int]
"""A block, and a line of it."""


class Pager(Widget):
    """A scrolling view of blocks. Dragging the mouse selects text and copies it."""

    def __init__(self, *, follow: bool) -> None:
        super().__init__()
        self._top: Place | None = None if follow else (0, 0)
        """None follows the end."""
        self._sticks = follow
        self._ground = Style()
        self._rows: list[tuple[Place, Strip]] = []
        self._selection: tuple[Offset, Offset] | None = None
        self._drawn: dict[tuple[int, int], list[Strip]] = {}
        """For blocks that never change: their lines, by index and width."""

    @abstractmethod
    def block_count(self) -> int: ...

    @abstractmethod
    def block_lines(self, index: int) -> list[Strip]: ...

    def block_clicked(self, index: int) -> None:
        """A subclass's answer to a click on a block."""

    @property
    def at_start(self) -> bool:
        return not self._rows or self._rows[0][0] == (0, 0)

    @property
    def at_end(self) -> bool:
        return not self._rows or len(self._rows_from(self._rows[-1][0], 2)) < 2

    def draw(self, renderable: RenderableType, width: int) -> list[Strip]:
        console = self.app.console
        options = console.options.update(width=max(4, width), height=None, highlight=False, markup=False)
        lines = console.render_lines(renderable, options, pad=False)
        return [Strip(Segment.simplify(line)) for line in lines]

    def redraw(self) -> None:
        """Bring the view up to date, repainting only the rows that differ."""
        if self._selection or not self.size:
            return
        height = self.size.height
        rows = self._rows_from(self._top, height + 1) if self._top else []
        if len(rows) <= height:
            rows = self._rows_from(self._above((self.block_count(), 0), height), height)
            self._top = None if self._sticks or not rows else rows[0][0]
        before, self._rows = self._rows, rows[:height]
        pairs = zip_longest((line for _, line in before), (line for _, line in self._rows))
        if changed := [y for y, (old, new) in enumerate(pairs) if old != new]:
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def repaint(self) -> None:
        """Draw everything afresh, for a new theme."""
        self._drawn.clear()
        self.redraw()
        self.refresh()

    def scroll_lines(self, lines: int) -> None:
        if self._rows:
            top = self._rows[0][0]
            self.show(self._above(top, -lines) if lines < 0 else self._rows_from(top, lines + 1)[-1][0])

    def scroll_pages(self, pages: int) -> None:
        self.scroll_lines(pages * max(1, self.size.height - 2))

    def show(self, top: Place | None) -> None:
        self._top = top
        self.redraw()

    def line_at(self, y: int) -> Strip:
        return self._rows[y][1] if y < len(self._rows) else Strip([])

    def render_lines(self, crop: Region) -> list[Strip]:
        self._ground = self.rich_style  # Too slow to work out for every line.
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        strip = self.line_at(y).apply_style(self._ground).adjust_cell_length(self.size.width, self._ground)
        if span := self._selected(y):
            start, end = span
            chosen = Strip(Segment.apply_style(strip.crop(start, end), post_style=Style(reverse=True)))
            return Strip.join([strip.crop(0, start), chosen, strip.crop(end)])
        return strip

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(WHEEL_LINES)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._selection = (event.offset, event.offset)
        self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._selection:
            self._selection = (self._selection[0], event.offset.clamp(*self.size))
            self.refresh()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        text = selected_text([(row, *span) for y, (_, row) in enumerate(self._rows) if (span := self._selected(y))])
        clicked = self._selection == (event.offset, event.offset)
        self._selection = None
        self.release_mouse()
        if text.strip():
            self.app.copy_to_clipboard(text)
        elif clicked and event.y < len(self._rows):
            self.block_clicked(self._rows[event.y][0][0])
        self.redraw()
        self.refresh()

    def _selected(self, y: int) -> tuple[int, int] | None:
        if self._selection is None or self._selection[0] == self._selection[1]:
            return None
        first, last = sorted(self._selection, key=lambda offset: (offset.y, offset.x))
        if not first.y <= y <= last.y:
            return None
        return first.x if y == first.y else 0, last.x + 1 if y == last.y else self.size.width

    def _rows_from(self, top: Place, wanted: int) -> list[tuple[Place, Strip]]:
        rows: list[tuple[Place, Strip]] = []
        block, first = top
        while len(rows) < wanted and block < self.block_count():
            lines = self.block_lines(block)[first : first + wanted - len(rows)]
            rows += [((block, number), line) for number, line in enumerate(lines, first)]
            block, first = block + 1, 0
        return rows

    def _above(self, place: Place, lines: int) -> Place:
        block, line = min(place[0], self.block_count()), place[1] - lines
        while line < 0 and block > 0:
            block -= 1
            line += len(self.block_lines(block))
        return block, max(line, 0)


class PagerScreen(Screen[None]):
    """A screen whose keys scroll its pager."""

    pager: Pager
    BINDINGS: ClassVar = [
        Binding("up", "scroll(-1)"),
        Binding("down", "scroll(1)"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("home", "edge(False)", priority=True),
        Binding("end", "edge(True)", priority=True),
    ]

    def action_scroll(self, lines: int) -> None:
        self.pager.scroll_lines(lines)

    def action_page(self, pages: int) -> None:
        self.pager.scroll_pages(pages)

    def action_edge(self, end: bool) -> None:
        self.pager.show(None if end else (0, 0))
