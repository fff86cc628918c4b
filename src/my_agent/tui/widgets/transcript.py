"""The transcript widget, and the view that holds it with the evidence board, for the chat and for a replay."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.cache import LRUCache
from textual.strip import Strip
from textual.widget import Widget

from my_agent.i18n import tr
from my_agent.models.evidence import FileChange
from my_agent.tui.cards.dispatch import card_of, sits_close
from my_agent.tui.cards.markdown import GrowingProse
from my_agent.tui.cards.parts import Hanging
from my_agent.tui.widgets.board import Board
from my_agent.tui.widgets.pager import Pager, Place
from my_agent.view.diffs import count_lines
from my_agent.view.items import Item, Reply
from my_agent.view.transcript import Transcript

if TYPE_CHECKING:
    from my_agent.app.runtime import Runtime

RECOUNT_SECONDS = 1 / 4
KEPT_DRAWINGS = 300
WIDE_COLUMNS = 120
_BLANK = Strip([])


class TranscriptView(Pager):
    def __init__(self) -> None:
        super().__init__(follow=True)
        self._items: list[Item] = []
        self._unfolded = False
        self._toggled: set[Item] = set()
        self._width = 0
        self._drawings: LRUCache[Item, tuple[int, list[Strip]]] = LRUCache(KEPT_DRAWINGS)
        self._growing: LRUCache[Item, GrowingProse[Strip]] = LRUCache(8)

    def show_items(self, items: list[Item]) -> None:
        if items is not self._items:
            self._items, self._top = items, None
        self.redraw()

    def toggle_folds(self) -> None:
        self._unfolded = not self._unfolded
        self._toggled.clear()
        self.forget_drawings()

    def forget_drawings(self) -> None:
        self._drawings.clear()
        self._growing.clear()
        self.redraw()
        self.refresh()

    def show(self, top: Place | None) -> None:
        super().show(top)
        self.refresh()  # The note on the last row comes or goes.

    def block_count(self) -> int:
        return len(self._items)

    def block_lines(self, index: int) -> list[Strip]:
        if self._width != self.size.width:
            self._width = self.size.width
            self._drawings.clear()
            self._growing.clear()
        item = self._items[index]
        kept = self._drawings.get(item)
        if kept is None or kept[0] != item.version:
            self._drawings.discard(item)  # This cache keeps the old value of a key that is set again.
            kept = self._drawings[item] = (item.version, self._draw_item(item))
        lines = kept[1]
        return lines if not lines or (index and sits_close(item, self._items[index - 1])) else [_BLANK, *lines]

    def block_clicked(self, index: int) -> None:
        self._toggled ^= {self._items[index]}
        self._drawings.discard(self._items[index])
        self.show(self._rows[0][0])

    def line_at(self, y: int) -> Strip:
        if self._top and y == self.size.height - 1:
            note = Text(f"↓ {tr('End returns to the latest')}", "chosen", justify="center")
            return self.draw(note, self.size.width)[0]
        return super().line_at(y)

    def _draw_item(self, item: Item) -> list[Strip]:
        if isinstance(item, Reply) and item.streaming:
            if item not in self._growing:
                self._growing[item] = GrowingProse(partial(self._draw_card, margin=3), _BLANK)
            return self._growing[item].lines(item.text)
        card = card_of(item, self._unfolded != (item in self._toggled))
        return [] if card is None else self._draw_card(card)

    def _draw_card(self, card: RenderableType, margin: int = 1) -> list[Strip]:
        return self.draw(Hanging(Text(" " * margin), card), self._width - 1)


class RunView(Widget):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__()
        self.transcript = transcript
        self.cramped = False
        """A prompt is open, and needs the rows below the transcript."""
        self.view = TranscriptView()
        self.board = Board()
        self._drawn = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self.view
        yield self.board

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        wide = self.size.width >= WIDE_COLUMNS
        self.set_class(wide, "wide")
        self.board.show(self.transcript, wide=wide, cramped=self.cramped)
        self.view.show_items(self.transcript.items)
        self._drawn.set()

    async def count_lines(self, runtime: "Runtime") -> None:
        """Keep the board's files at the net change, whichever tool or command made it. It runs until cancelled."""
        from my_agent.snapshots.archive import SnapshotError  # The interface paints before this is imported.

        counted: object = None
        known: dict[FileChange, tuple[str, tuple[int, int]]] = {}
        while await self._drawn.wait():
            self._drawn.clear()
            transcript, snapshots, began = self.transcript, runtime.snapshots, time.monotonic()
            run = transcript.run
            segments = tuple(run.own_changes)
            if segments and counted != (transcript, segments):
                counted = transcript, segments
                with suppress(SnapshotError):
                    changes = await snapshots.changes(segments)
                    fresh = [change for change in changes if change not in known]
                    for change, diff in zip(fresh, await snapshots.diffs(fresh, runtime.redactor), strict=True):
                        known[change] = diff.path, count_lines(diff.text)
                    if transcript.run is run:
                        transcript.files = dict(known[change] for change in changes)
                        self.redraw()
                # The run needs the snapshots too.
                await asyncio.sleep(max(RECOUNT_SECONDS, 4 * (time.monotonic() - began)))

    def repaint(self) -> None:
        """Draw everything afresh, for a new theme or language."""
        self.board.forget_drawing()
        self.view.forget_drawings()
        self.redraw()
