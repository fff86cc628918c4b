"""The panel above the input that shows a prompt."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from my_agent.i18n import tr
from my_agent.tui.widgets.pager import Pager, Place
from my_agent.view.text import one_line, spelled_out

NOTE_CHARACTERS = 160
"""A longer note is also given whole, in the part that scrolls."""

ROWS_AROUND = 13
"""What the panel's frame, the input, the footer and a glimpse of the transcript need."""


class Excerpt(Pager):
    """A prompt's blocks, as high as they are, up to what the screen can spare."""

    def __init__(self, blocks: Sequence[RenderableType], notes: int) -> None:
        super().__init__(follow=False)
        self._rows_around = ROWS_AROUND + notes
        self._blocks = blocks

    def block_count(self) -> int:
        return len(self._blocks)

    def block_lines(self, index: int) -> list[Strip]:
        return self._lines(index, self.size.width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        room, height = max(3, viewport.height - self._rows_around), 0
        for index in range(len(self._blocks)):
            if (height := height + len(self._lines(index, width))) >= room:
                return room
        return height

    def show(self, top: Place | None) -> None:
        super().show(top)
        self.on_resize()

    def on_resize(self) -> None:
        """Redraw, and say if part is out of sight: whoever approves must know that there is more."""
        self.redraw()
        hidden = [] if self.at_start else [tr("↑ PgUp for more")]
        if not self.at_end:
            hidden.append(tr("↓ PgDn for more"))
        self.query_ancestor(PromptPanel).border_subtitle = Text("  ".join(hidden), "warn.bold") if hidden else None

    def _lines(self, index: int, width: int) -> list[Strip]:
        if (index, width) not in self._drawn:
            self._drawn[index, width] = self.draw(self._blocks[index], width)
        return self._drawn[index, width]


class PromptPanel(Widget):
    def __init__(self, title: str, blocks: Sequence[RenderableType], notes: dict[str, str]) -> None:
        """`notes` say what some of the keys would allow."""
        super().__init__()
        short = {key: one_line(note, NOTE_CHARACTERS) for key, note in notes.items() if note}
        self._notes = [Text.assemble((key, "text.bold"), (f": {note}", "muted")) for key, note in short.items()]
        self.border_title = Text(title)
        cut = (Text(f"\n{key}: {spelled_out(n)}", "muted") for key, n in notes.items() if len(n) > NOTE_CHARACTERS)
        self.excerpt = Excerpt([*blocks, *cut], len(self._notes))
        self._keys = Static()

    def compose(self) -> ComposeResult:
        yield self.excerpt
        yield self._keys

    def show_keys(self, keys: Text, *, explained: bool = False) -> None:
        self._keys.update(Text("\n").join([Text(), keys, *(self._notes if explained else ())]))
