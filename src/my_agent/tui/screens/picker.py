"""The dialog base class, and a searchable list for every kind of choice."""

import asyncio
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from my_agent.commands.outcome import Choices, Option
from my_agent.i18n import tr
from my_agent.tui.cards.parts import key_hints
from my_agent.tui.widgets.menu import Menu
from my_agent.view.text import one_line, printable

ROWS_AROUND = 8
T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """A screen over the chat that ends with an answer, or with None."""

    BINDINGS: ClassVar = [Binding("escape,ctrl+c", "close", priority=True)]

    async def ask(self, app: App[int]) -> T | None:
        """Show the dialog and wait for its answer. Unlike `App.push_screen_wait`, this needs no Textual worker."""
        answers: asyncio.Queue[T | None] = asyncio.Queue()
        await app.push_screen(self, answers.put_nowait)
        return await answers.get()

    def close(self, answer: T | None) -> None:
        if self.is_active:  # A second Enter can already be on its way.
            self.dismiss(answer)

    def action_close(self) -> None:
        self.close(None)


class Picker(Dialog[str]):
    """A searchable list, which ends with the chosen option's command, or None."""

    BINDINGS: ClassVar = [
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "move(-10)", priority=True),
        Binding("pagedown", "move(10)", priority=True),
        Binding("ctrl+s", "save", priority=True),
        Binding("ctrl+d", "delete", priority=True),
    ]

    def __init__(self, choices: Choices, intro: str = "", search: str = "") -> None:
        super().__init__()
        self._choices = choices
        self._search = search
        self._title, self._intro = choices.title, intro
        if choices.kind == "confirm":  # A question may be too long for the border.
            self._title, self._intro = tr("Confirm"), choices.title
        self._matches: list[Option] = []
        self._menu = Menu(1)
        self._keys = Static(classes="keys")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Text(one_line(self._title))
            if self._intro:
                yield Static(Text(printable(self._intro)), classes="intro")
            search = Input(self._search, select_on_focus=False, placeholder=" " + tr("Type to search"))
            search.cursor_blink = False
            yield search
            yield self._menu
            yield self._keys

    def on_mount(self) -> None:
        self._menu.height = max(3, min(20, self.app.size.height - ROWS_AROUND - (3 if self._intro else 0)))
        self._filter(self._search)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filter(event.value)

    def on_input_submitted(self) -> None:
        self.on_menu_clicked()

    def on_menu_clicked(self) -> None:
        if option := self._chosen():
            self.close(option.command)

    def action_move(self, by: int) -> None:
        self._menu.move(by)
        self._show_keys()

    def action_save(self) -> None:
        if (option := self._chosen()) and option.save_command:
            self.close(option.save_command)

    def action_delete(self) -> None:
        if (option := self._chosen()) and option.delete_command:
            self.close(option.delete_command)

    def _chosen(self) -> Option | None:
        return self._matches[self._menu.index] if self._matches else None

    def _filter(self, search: str) -> None:
        words = search.casefold().split()
        self._matches = [
            o for o in self._choices.options if all(w in f"{o.label} {o.detail}".casefold() for w in words)
        ]
        labels = [_label(option, indent=not words) for option in self._matches]
        width = min(max((label.cell_len for label in labels), default=0), self.app.size.width // 2)
        for label, option in zip(labels, self._matches, strict=True):
            if option.detail:
                label.truncate(width, overflow="ellipsis", pad=True)
                label.append(f"  {one_line(option.detail)}", "muted")
        wanted = (o.label.casefold() == " ".join(words) if words else o.current for o in self._matches)
        self._menu.fill(labels, next((index for index, is_it in enumerate(wanted) if is_it), 0))
        self._show_keys()

    def _show_keys(self) -> None:
        option = self._chosen()
        save = [("Ctrl+S", tr("choose as default"))] if option and option.save_command else []
        delete = [("Ctrl+D", tr("delete"))] if option and option.delete_command else []
        self._keys.update(key_hints(("↑↓", tr("move")), ("Enter", tr("choose")), *save, *delete, ("Esc", tr("close"))))


def _label(option: Option, *, indent: bool) -> Text:
    branch = "  " * min(option.depth - 1, 12) + "└ " if indent and option.depth else ""
    return Text.assemble((branch, "muted"), one_line(option.label), (" ✓" if option.current else "", "good"))
