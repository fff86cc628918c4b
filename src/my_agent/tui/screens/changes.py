"""The change viewer: a run's diff file by file, with undo."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.strip import Strip
from textual.widgets import Static

from my_agent.commands.outcome import Changes, CommandOutcome
from my_agent.i18n import tr
from my_agent.models.evidence import FileDiff, Reach
from my_agent.tui.cards.diff import DiffLine, coloured, diff_lines, line_counts
from my_agent.tui.cards.parts import Spread, excerpt, key_hints, marked
from my_agent.tui.screens.picker import Dialog
from my_agent.tui.widgets.menu import Menu
from my_agent.tui.widgets.pager import Pager, PagerScreen
from my_agent.view import wording
from my_agent.view.diffs import count_lines
from my_agent.view.margins import legend
from my_agent.view.text import one_line, spelled_out

BLOCK_LINES = 200
LIST_COLUMNS = 100
"""A terminal this wide has room for the list of files."""


class DiffPager(Pager):
    """A view of one diff. Lines are coloured as they come into sight, so a large file opens at once."""

    def __init__(self) -> None:
        super().__init__(follow=False)
        self._path, self.has_margin = "", False
        self._lines: list[DiffLine] = []

    def open(self, file: FileDiff, reach: Reach | None) -> None:
        self._path, self._lines, self._drawn = file.path, diff_lines(file.text, file.path, reach), {}
        self.has_margin = any(line.has_margin for line in self._lines)
        self.show((0, 0))

    def block_count(self) -> int:
        return -(-len(self._lines) // BLOCK_LINES)

    def block_lines(self, index: int) -> list[Strip]:
        if (key := (index, self.size.width)) not in self._drawn:
            lines = self._lines[index * BLOCK_LINES : (index + 1) * BLOCK_LINES]
            self._drawn[key] = self.draw(Group(*coloured(lines, self._path, self.app.console)), self.size.width)
        return self._drawn[key]


class ChangesScreen(Dialog[None], PagerScreen):
    pager: DiffPager
    BINDINGS: ClassVar = [
        Binding("right,tab", "file(1)", priority=True),
        Binding("left,shift+tab", "file(-1)", priority=True),
        Binding("space", "page(1)", priority=True),
        Binding("u", "undo(False)"),
        Binding("U", "undo(True)"),
        Binding("y", "confirm"),
        Binding("n", "file(0)"),
        Binding("q,ctrl+x", "close", priority=True),
    ]

    def __init__(self, changes: Changes, undo: Callable[[str | None], Awaitable[CommandOutcome]]) -> None:
        """`undo` takes a file's path, or None for all."""
        super().__init__()
        self._changes, self._undo = changes, undo
        self._counts = [count_lines(file.text) for file in changes.files]
        self._asked: tuple[str | None] | None = None
        self._menu, self.pager = Menu(1), DiffPager()
        self._title, self._foot = Static(id="file"), Static(id="keys")

    @property
    def _file(self) -> FileDiff:
        return self._changes.files[self._menu.index]

    def compose(self) -> ComposeResult:
        yield self._title
        yield Horizontal(self._menu, self.pager)
        yield self._foot

    def on_mount(self) -> None:
        self.on_resize()
        self.on_menu_clicked()

    def on_resize(self) -> None:
        self._menu.height = max(1, self.app.size.height - 8)
        self._list_files()

    def on_menu_clicked(self) -> None:
        self.pager.open(self._file, self._changes.reach)
        self._show()

    def action_file(self, by: int) -> None:
        if by:
            self._menu.move(by)
            self.pager.open(self._file, self._changes.reach)
        self._show()

    def action_undo(self, every: bool) -> None:
        if not self._changes.undoable:
            return
        path = None if every else self._file.path
        question = (
            tr("Undo the changes to {path}?", path=one_line(path)) if path else tr("Undo every change of this run?")
        )
        self._show(Text.assemble((question, "warn.bold"), "  ", key_hints(("y", tr("undo")), ("n", tr("keep")))))
        self._asked = (path,)

    async def action_confirm(self) -> None:
        if self._asked:
            (path,), self._asked = self._asked, None
            outcome = await self._undo(path)
            self._changes = outcome.changes or self._changes
            self._list_files()
            if self.pager.has_margin:
                self.pager.open(self._file, self._changes.reach)
            self._show(excerpt(outcome.text, "bad" if outcome.error else "", lines=4, unfolded=False, tail=True))

    def _list_files(self) -> None:
        files = self._changes.files
        self._menu.display = len(files) > 1 and self.app.size.width >= LIST_COLUMNS
        self._menu.fill([self._label(index, short=True) for index in range(len(files))], self._menu.index)

    def _label(self, index: int, *, short: bool = False) -> Text:
        file = self._changes.files[index]
        path = one_line(spelled_out(file.path), 1000)
        name = Text("…" + path[-23:] if short and len(path) > 24 else path)
        if file.path in self._changes.undone:
            return name.append(f"  {tr('undone')}", "warn")
        status = {"added": tr("added"), "deleted": tr("deleted")}.get(file.status)
        return Text.assemble(
            name, "  ", line_counts(*self._counts[index]), (f"  {status}" if status and not short else "", "muted")
        )

    def _show(self, message: RenderableType | None = None) -> None:
        self._asked, index = None, self._menu.index
        name = self._label(index)
        name.stylize("bold")
        place = Text(tr("File {n} of {total}", n=index + 1, total=len(self._counts)), "muted")
        findings = (finding for finding in self._changes.findings if finding.path == self._file.path)
        kinds = dict.fromkeys(wording.finding_kind(finding) for finding in findings)
        self._title.update(Group(Spread(name, place), *(marked("!", "warn", Text(kind, "warn")) for kind in kinds)))
        undo = [("u", tr("undo this file")), ("U", tr("undo all"))] if self._changes.undoable else []
        keys = key_hints(("←→", tr("file")), ("↑↓", tr("scroll")), *undo, ("Esc", tr("close")))
        marks = (Text.assemble((mark, tone), " ", (words, "muted")) for mark, tone, words in legend().values())
        above = message or (Spread(Text("  ").join(marks)) if self.pager.has_margin else None)
        self._foot.update(Group(*([above] if above else []), Spread(keys)))
