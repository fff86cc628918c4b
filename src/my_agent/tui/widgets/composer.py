"""The input box and its keys."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from textual import events
from textual.message import Message
from textual.timer import Timer
from textual.widgets import TextArea

from my_agent.i18n import tr
from my_agent.tui.widgets.completions import Completions
from my_agent.tui.widgets.drafts import DraftHistory, Pastes, dropped_image
from my_agent.view.text import printable

BURST_SECONDS = 0.012
"""Keys closer together than this were pasted by a terminal that does not mark its pastes."""
TYPING_PAUSE_SECONDS = 0.3
ECHO_SECONDS = 0.02
"""A little over one of Textual's frames."""
NEWLINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter", "shift+\r")  # The last is Textual's name for xterm's Shift+Enter.


class Composer(TextArea):
    @dataclass
    class Sent(Message):
        text: str
        afterwards: bool = False
        """It is meant for when the current run has ended."""
        reply: bool = False

    def __init__(self, completions: Completions) -> None:
        # A blinking cursor would need a timer while idle.
        super().__init__(highlight_cursor_line=False)
        self.cursor_blink = False
        self.match_cursor_bracket = False
        self.completions = completions
        self.entries = DraftHistory()
        self.intercept: Callable[[events.Key], bool] | None = None
        """Sees each key first, and returns True to keep it."""
        self.can_queue = False
        self.replying = False
        """What is sent now answers a prompt. It is noted on sending, since the prompt may open a moment later."""
        self.takes_empty = False
        """Whether Enter sends an empty input, as the reply to a prompt or to leave the demo."""
        self.typed_at = 0.0
        self._pastes = Pastes()
        self._recalled: str | None = None
        self._in_burst = False
        self._held_enter: Timer | None = None
        self._edited = asyncio.Event()

    @property
    def draft(self) -> str:
        return self._pastes.expand(self.text)

    def suggest(self, placeholder: str) -> None:
        self.placeholder = f" {placeholder}"  # The cursor gets a cell of its own.

    def set_draft(self, text: str) -> None:
        self.replace(printable(text), (0, 0), self.document.end, maintain_selection_offset=False)

    def recall(self, text: str) -> None:
        self.set_draft(self._pastes.shorten(text) if len(text) > 10_000 else text)
        self._recalled = self.text

    async def emptied(self) -> None:
        """Wait until the draft has been sent or cleared."""
        while self.text.strip():
            self._edited.clear()
            await self._edited.wait()

    async def gap_in_typing(self) -> None:
        """Wait for a moment at which other drawing is least likely to hold up a key: just after one is echoed."""
        patience = self.typed_at + TYPING_PAUSE_SECONDS - time.monotonic()
        if patience > 0:
            self._edited.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._edited.wait(), patience)
                await asyncio.sleep(ECHO_SECONDS)

    def on_text_area_changed(self) -> None:
        self._edited.set()

    def complete(self) -> None:
        row, column = self.cursor_location
        start = (row, column - len(self.completions.typed))
        self.replace(self.completions.chosen + " ", start, (row, column), maintain_selection_offset=False)
        self.completions.close()

    def send(self, *, afterwards: bool = False) -> None:
        self._held_enter = None
        if text := self.draft.strip():
            self.entries.add(text)
            self.set_draft("")
            self.completions.close()
            self.post_message(self.Sent(text, afterwards, self.replying))
        elif self.takes_empty:
            self.set_draft("")
            self.post_message(self.Sent("", reply=self.replying))

    async def _on_key(self, event: events.Key) -> None:
        # Bindings run later than typed characters, so keys whose order matters are taken here.
        if self.intercept and self.intercept(event):
            event.stop().prevent_default()
            return
        burst = 0 <= event.time - self.typed_at < BURST_SECONDS
        self._release_enter(burst)
        self.typed_at = event.time
        if self._complete_with(event.key) or self._act_on(event.key, burst):
            event.stop().prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop().prevent_default()
        self.typed_at = event.time
        if not self.text.startswith(("/", "!")) and (image := dropped_image(event.text)):
            self.add_image(image)
        else:
            self.type_in(self._pastes.shorten(printable(event.text)))

    def add_image(self, path: Path) -> None:
        space = " " if self._before_cursor()[-1:].strip() else ""
        self.type_in(space + self._pastes.label(tr("image"), f'@"{path}"') + " ")

    def type_in(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def on_text_area_selection_changed(self) -> None:
        if self.text != self._recalled:  # Or a recalled command would open the menu, and take the arrows.
            self._recalled = None
            self.completions.offer(self._before_cursor())

    def _before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def _release_enter(self, burst: bool) -> None:
        """Act on a held Enter, once the next key has told whether it was inside a paste."""
        self._in_burst &= burst
        if self._held_enter:
            self._held_enter.stop()
            self._held_enter, self._in_burst = None, burst
            if burst:
                self.type_in("\n")
            else:
                self.send()

    def _complete_with(self, key: str) -> bool:
        if key not in ("up", "down", "tab", "enter") or not self.completions.display:
            return False
        if not self._before_cursor().endswith(self.completions.typed):
            self.on_text_area_selection_changed()  # Typing ran ahead of the menu.
            return self._complete_with(key)
        if key in ("up", "down"):
            self.completions.move(1 if key == "down" else -1)
            return True
        if key == "enter" and not self.completions.is_meant:
            return False
        is_command, whole = self.completions.typed.startswith("/"), self.completions.typed == self.completions.chosen
        self.complete()
        return key == "tab" or not (is_command or whole)

    def _act_on(self, key: str, burst: bool) -> bool:
        row, column = self.cursor_location
        line = self.document[row][:column]
        if key in NEWLINE_KEYS or (key == "enter" and self._in_burst):
            self.type_in("\n")
        elif key == "enter" and line.endswith("\\"):
            self.replace("\n", (row, column - 1), (row, column), maintain_selection_offset=False)
        elif key == "enter" and burst:
            self._held_enter = self.set_timer(4 * BURST_SECONDS, self._send_held)
        elif key in ("enter", "ctrl+s"):
            self.send()
        elif key == "shift+space":  # As tmux reports it, it has no character.
            self.type_in(" ")
        elif key == "ctrl+u":
            self.set_draft("")
        elif key == "tab":
            if burst:
                self.type_in("\t")
            elif self.can_queue and not self.text.startswith(("/", "!")):
                self.send(afterwards=True)
        elif key in ("backspace", "shift+backspace"):
            if label := self._pastes.label_ending(line):
                self.delete((row, column - len(label)), (row, column), maintain_selection_offset=False)
            else:
                self.action_delete_left()
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            return self._browse(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            return self._browse(-1)
        else:
            return False
        return True

    def _send_held(self) -> None:
        if self._held_enter:
            self.send()

    def _browse(self, back: int) -> bool:
        if (entry := self.entries.move(back, self.draft)) is not None:
            self.recall(entry)
        return entry is not None
