"""The lines above and below the input. They repaint themselves alone, so a tick lays nothing out."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NoReturn

from rich.text import Text
from textual.widget import Widget

from my_agent.models.messages import Thinking
from my_agent.tui.cards.parts import spread
from my_agent.view.text import duration

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
TICKS_PER_SECOND = 8
_THINKING_STYLES = {"minimal": "muted", "low": "teal", "medium": "accent", "high": "violet", "max": "bad"}


class Divider(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._words = Text()
        self._line_style = "faint"

    def show(self, words: Text, thinking: Thinking | None) -> None:
        style = _THINKING_STYLES.get(thinking or "off", "faint")
        if (words, style) != (self._words, self._line_style):
            self._words, self._line_style = words, style
            self.refresh()

    def _line(self, words: Text) -> Text:
        fill = Text("─", self._line_style)
        return spread(Text.assemble(fill, fill, " ", words, " ") if words else fill, fill, self.size.width, fill)


class HintRule(Divider):
    _flashed: Text | None = None

    def flash(self, words: Text | None, seconds: float = 0) -> None:
        """Show these words in place of the hints for a while."""
        self._flashed = words
        self.refresh()
        if words:
            self.set_timer(seconds, lambda: self.flash(None))

    def render(self) -> Text:
        return self._line(self._flashed or self._words)


class StatusRule(Divider):
    _since: float | None = None

    def spin(self, since: float | None, gap: Callable[[], Awaitable[None]]) -> None:
        """Start the spinner for work that began at `since`, or stop it with None. Each tick waits for `gap`."""
        if since != self._since:
            self._since = since
            self.workers.cancel_node(self)
            if since is not None:
                self.run_worker(partial(self._tick, gap))  # A coroutine would warn if stopped before it began.
            self.refresh()

    async def _tick(self, gap: Callable[[], Awaitable[None]]) -> NoReturn:
        while True:
            await asyncio.sleep(1 / TICKS_PER_SECOND)
            await gap()
            self.refresh()

    def render(self) -> Text:
        if self._since is None:
            return self._line(self._words)
        seconds = time.monotonic() - self._since
        frame = SPINNER[int(seconds * TICKS_PER_SECOND) % len(SPINNER)]
        elapsed = f"{seconds:.0f}s" if seconds < 10 else duration(seconds)
        return self._line(Text.assemble((f"{frame} ", "accent"), self._words, (f" {elapsed}", "muted")))
