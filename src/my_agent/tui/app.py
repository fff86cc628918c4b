"""The Textual app of the chat and of a replay: theme, clipboard and signals."""

import asyncio
import os
import re
import signal
from contextlib import suppress

import pyperclip
import rich._wrap
from textual.app import App
from textual.screen import Screen
from textual.widgets import Static

from my_agent.i18n import tr
from my_agent.models.config import Appearance
from my_agent.tui.terminal import BackgroundReported, TerminalDriver, hinted_light
from my_agent.tui.theme import text_styles, widget_theme
from my_agent.view.text import one_line

WANTS_DEMO = -1
"""In place of an exit code: the user chose the demo in the set-up."""
WANTS_SET_UP = -2
"""In place of an exit code: the user has seen the demo, and goes on to a model of their own."""
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"


class AgentApp(App[int]):
    CSS_PATH = "styles.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False  # The transcript draws its own lines, and so makes its own selections.

    def __init__(self, appearance: Appearance, first_screen: Screen[None]) -> None:
        # Without `ansi_color`, Textual would answer NO_COLOR with shades of grey.
        super().__init__(TerminalDriver, ansi_color=True if "NO_COLOR" in os.environ else None)
        allow_breaks_in_cjk()
        self._first_screen = first_screen
        self.animation_level = "none"
        self._light_terminal = hinted_light()
        self._window_title = ""
        self.use_theme(appearance.theme)

    async def on_mount(self) -> None:
        # Keys typed so far wait for this to return. A default screen would get them before it had its widgets.
        await self.push_screen(self._first_screen, lambda _: self.exit(0))

    def use_theme(self, setting: str) -> None:
        self._theme_setting = setting
        name = ("light" if self._light_terminal else "dark") if setting == "auto" else setting
        depth = {"colour": not self.no_color, "true_colour": self.console.color_system not in ("256", "standard")}
        theme = widget_theme(name, **depth)
        self.console.push_theme(text_styles(name, **depth))
        self.register_theme(theme)
        self.theme = theme.name
        self.repaint()

    def repaint(self) -> None:
        """Draw everything afresh, for a new theme or language."""
        for widget in (widget for screen in self.screen_stack for widget in screen.query()):
            if isinstance(widget, Static):  # It keeps the colours that its text's styles had when it was set.
                widget.update(widget.content)
            getattr(widget, "repaint", widget.refresh)()

    def on_background_reported(self, report: BackgroundReported) -> None:
        if report.light != self._light_terminal:
            self._light_terminal = report.light
            self.use_theme(self._theme_setting)

    def set_window_title(self, title: str) -> None:
        if title != self._window_title and isinstance(self._driver, TerminalDriver):
            self._driver.set_title(one_line(title, 80))
        self._window_title = title

    async def run_in_terminal(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled, number)
        result = await self.run_async()
        return (self.return_code or 0) if result is None else result

    def _signalled(self, number: signal.Signals) -> None:
        if number == signal.SIGHUP:
            # The terminal is gone, and writing to it would fail in the middle of cleaning up.
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 1)
            os.dup2(nowhere, 2)
        self.exit(128 + number)

    def copy_to_clipboard(self, text: str) -> None:
        self.run_worker(self._copy(text))

    async def _copy(self, text: str) -> None:
        """Copy to the system's clipboard, or by the less reliable OSC 52 if that is remote or out of reach."""
        if not os.environ.get("SSH_CONNECTION"):
            with suppress(pyperclip.PyperclipException, OSError):
                await asyncio.to_thread(pyperclip.copy, text)
                self.notify(tr("Copied."), markup=False, timeout=2)
                return
        super().copy_to_clipboard(text)
        self.notify(tr("Sent to the terminal's clipboard."), markup=False, timeout=2)


def allow_breaks_in_cjk() -> None:
    """Rich breaks lines only at spaces. Let it break after an ideograph or kana, not before closing punctuation."""
    # This is our only use of a private name of Rich.
    word = rf"\s*(?:[（《「“]*[{_UNSPACED}][，。、；：！？）》」”]*|[^\s{_UNSPACED}]+)\s*"
    rich._wrap.re_word = re.compile(word)  # noqa: SLF001
