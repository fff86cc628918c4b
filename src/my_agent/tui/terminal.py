"""The terminal driver: the input's encoding, modified keys, the window title and the terminal's background colour.

Textual has no hook for these, so this module knows how its driver works, and Textual is bounded to one minor version.
"""

import codecs
import io
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from textual import constants
from textual.drivers import linux_driver
from textual.message import Message

_ALTERNATE_SCREEN = "\x1b[?1049h"
_PUSH_KITTY_FLAGS = re.compile(r"\x1b\[>\d+u")
_BACKGROUND = re.compile(r"\x1b\]11;(?:rgba?:(\w\w?)\w*/(\w\w?)\w*/(\w\w?))?[^\x07\x1b]*(?:\x07|\x1b\\)")
_BACKGROUND_BEGUN = re.compile(r"\x1b\](?:1|11|11;[\w:/]{0,24}\x1b?)?\Z")


@dataclass
class BackgroundReported(Message):
    light: bool


def hinted_light() -> bool:
    """Whether COLORFGBG, which is `FOREGROUND;BACKGROUND` in the 16 colours, names a light background."""
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "9", "10", "11", "12", "13", "14", "15")


class Parser(linux_driver.XTermParser):  # type: ignore[name-defined,misc]
    """Takes the answer about the background out of the input, where Textual would type it as keys."""

    _begun = ""

    def feed(self, data: str) -> Iterable[Message]:
        text, self._begun = self._begun + data, ""
        for answer in _BACKGROUND.finditer(text):
            if all(re.fullmatch("[0-9a-fA-F]+", part or "") for part in answer.groups()):
                red, green, blue = (int((part * 2)[:2], 16) for part in answer.groups())
                yield BackgroundReported(light=0.299 * red + 0.587 * green + 0.114 * blue > 127)
        text = _BACKGROUND.sub("", text)
        if begun := _BACKGROUND_BEGUN.search(text):
            text, self._begun = text[: begun.start()], begun[0]
        if text or not data:  # No data at all is the end of the input.
            yield from super().feed(text)


class _Output(io.TextIOWrapper):
    """Drops what a closed terminal refuses. Textual's writing thread would die of it, and hang the app."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()


class TerminalDriver(linux_driver.LinuxDriver):
    _title = ""
    _active = False
    """False in the background, and while an editor has the terminal."""

    def start_application_mode(self) -> None:
        self._file = _Output(open(2, "wb", closefd=False), getattr(self._file, "encoding", None), "backslashreplace")  # noqa: SIM115
        linux_driver.XTermParser = Parser  # type: ignore[attr-defined]
        # Textual reads UTF-8 in any locale, and ends the app at the first byte that is not.
        decoder = partial(codecs.getincrementaldecoder(self._file.encoding), "replace")
        linux_driver.getincrementaldecoder = lambda _: decoder  # type: ignore[attr-defined,assignment]
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if self._active:
            modified_keys = "" if constants.DISABLE_KITTY_KEY else "\x1b[>4;1m"  # For xterm, tmux and iTerm2.
            self.write(f"{modified_keys}\x1b[22;2t\x1b]11;?\x07")  # Save the title, and ask for the background.
            self.set_title(self._title)

    def stop_application_mode(self) -> None:
        if self._active:
            self.write("\x1b[>4m\x1b]2;\x07\x1b[23;2t")  # A terminal that saved no title shows its default.
        self._active = False
        super().stop_application_mode()

    def write(self, data: str) -> None:
        """Write to the terminal, asking for codes only for ambiguous keys: more would lose input methods' text."""
        self._active |= data == _ALTERNATE_SCREEN
        if _PUSH_KITTY_FLAGS.fullmatch(data):
            in_iterm = os.environ.get("LC_TERMINAL") == "iTerm2" or os.environ.get("TERM_PROGRAM") == "iTerm.app"
            data = "" if in_iterm else "\x1b[>1u"
        super().write(data)

    def set_title(self, title: str) -> None:
        self._title = title
        if title and self._active:
            self.write(f"\x1b]2;{title}\x07")
            self.flush()
