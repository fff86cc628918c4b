"""Telling a one-key answer from a letter of something that the user is typing."""

import time
from collections.abc import Callable, Collection

from textual import events
from textual.timer import Timer

from my_agent.tui.widgets.composer import Composer

READING_SECONDS = 0.4
"""Nobody answers a prompt sooner than this after it appears."""
QUIET_BEFORE = 1.0
QUIET_AFTER = 0.35
"""Twice this if there is a draft, which the user may be going on with."""


WORDS = {"y": ("yes", "是", "是的", "好", "好的"), "n": ("no", "否", "不", "不要")}
"""Typed and sent, these answer as their key does."""


class HotkeyGuard:
    """A filter for one-key answers. A key with typing just before or after it goes to the input, as text."""

    def __init__(self, composer: Composer, keys: Collection[str], answer: Callable[[str], None]) -> None:
        self._composer = composer
        self._keys = keys
        self._answer = answer
        self._shown_at = time.monotonic()
        self._draft = composer.text
        self._held = ""
        self._in_time = False
        self._typed_at = 0.0
        self._timer: Timer | None = None

    def take(self, event: events.Key) -> bool:
        self._draft = self._composer.text and self._draft
        key = event.character if event.is_printable and event.character else ""
        if self._held:
            if key == self._held[0]:
                self._held += key
                return True
            if event.key == "enter" and self._in_time and not self._composer.text:
                self._settle()
                return True
            self.release()
            return False
        if event.key in ("enter", "ctrl+s") and (meant := self._word_typed(event)):
            self._composer.set_draft("")
            self._answer(meant)
            return True
        if key.lower() not in self._keys:
            return False
        if self._composer.text and event.time - self._composer.typed_at < QUIET_BEFORE:
            # A key that is held down is not typing, and so does not put the quiet off.
            repeated = self._composer.text.endswith(key)
            if repeated:
                self._composer.type_in(key)
            return repeated
        self._held, self._in_time = key, event.time - self._shown_at >= READING_SECONDS
        self._typed_at = self._composer.typed_at
        self._timer = self._composer.set_timer(QUIET_AFTER * (2 if self._composer.text else 1), self._settle)
        return True

    def release(self) -> None:
        """Hand what is held to the input."""
        if held := self._take_held():
            self._composer.type_in(held)

    def _word_typed(self, event: events.Key) -> str | None:
        """A word that was there before the prompt was meant for something else."""
        word = self._composer.text.strip().lower().rstrip(".!。！")
        if self._composer.text == self._draft or event.time - self._shown_at < READING_SECONDS:
            return None
        return next((key for key in self._keys if word in (key, *WORDS.get(key, ()))), None)

    def _settle(self) -> None:
        pasted_since = self._composer.typed_at != self._typed_at
        if pasted_since or (not self._in_time and self._composer.text):
            self.release()
        elif (held := self._take_held()) and self._in_time:
            self._answer(held[0].lower())

    def _take_held(self) -> str:
        if self._timer:
            self._timer.stop()
        held, self._held = self._held, ""
        return held
