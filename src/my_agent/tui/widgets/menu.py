"""A scrolling list with one row selected."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from my_agent.i18n import tr


class Menu(Widget):
    @dataclass
    class Clicked(Message):
        """The row that was clicked is now the chosen one."""

    def __init__(self, height: int) -> None:
        super().__init__()
        self.rows: Sequence[Text] = ()
        self.index = 0
        self.height = height
        self._first = 0

    @property
    def room(self) -> int:
        """The rows in sight. In a longer list the last line says where the chosen one is."""
        return self.height - (len(self.rows) > self.height)

    def fill(self, rows: Sequence[Text], index: int = 0) -> None:
        self.rows, self.index, self._first = rows, index, 0
        self.move(0)
        self.refresh(layout=True)

    def move(self, by: int) -> None:
        """Move the selection. Single steps go round the ends."""
        if self.rows:
            target = self.index + by
            self.index = target % len(self.rows) if abs(by) == 1 else max(0, min(target, len(self.rows) - 1))
            self._first = max(min(self._first, self.index), self.index - self.room + 1)
            self.refresh()

    def render(self) -> Text:
        lines = []
        for index in range(self._first, min(self._first + self.room, len(self.rows))):
            chosen = index == self.index
            line = Text.assemble("› " if chosen else "  ", self.rows[index], style="chosen" if chosen else "")
            line.truncate(self.size.width or 1, overflow="ellipsis", pad=True)
            lines.append(line)
        if len(self.rows) > self.room:
            lines.append(Text(f"  {self.index + 1}/{len(self.rows)}", "muted"))
        return Text("\n").join(lines or [Text("  " + tr("Nothing matches."), "muted")])

    def get_content_height(self, *_: object) -> int:
        return max(1, min(len(self.rows), self.height))

    def on_click(self, event: events.Click) -> None:
        if event.y < self.room and self._first + event.y < len(self.rows):
            self.index = self._first + event.y
            self.post_message(self.Clicked())

    def on_mouse_scroll_up(self) -> None:
        self.move(-2)

    def on_mouse_scroll_down(self) -> None:
        self.move(2)
