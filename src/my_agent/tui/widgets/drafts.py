"""Input history, and labels for large pastes."""

import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from my_agent.i18n import tr

PASTE_LINES, PASTE_CHARACTERS = 8, 1000


def dropped_image(pasted: str) -> Path | None:
    """The image whose path a terminal pasted when it was dropped: bare, quoted or with escapes."""
    if len(pasted) > 2000 or not re.search(r"(?i)\.(png|jpe?g|gif|webp)['\"]?\s*\Z", pasted):
        return None
    names = [pasted.strip()]
    with suppress(ValueError):
        names += words if len(words := shlex.split(pasted)) == 1 else []
    return next((Path(n) for n in names if os.path.isabs(n) and '"' not in n and os.path.isfile(n)), None)


class DraftHistory:
    def __init__(self) -> None:
        self._entries: list[str] = []
        self._back = 0
        self._draft = ""

    def add(self, text: str) -> None:
        self._entries = [*(entry for entry in self._entries if entry != text), text]
        self._back = 0

    def add_older(self, texts: Iterable[str]) -> None:
        """Add earlier input to the history. `texts` come newest first."""
        self._entries = list(dict.fromkeys([*reversed(self._entries), *texts]))[::-1]

    def newest_first(self) -> list[str]:
        return self._entries[::-1]

    def move(self, back: int, current: str) -> str | None:
        """The entry that far back, or the draft on returning from the newest. None past either end."""
        if not 0 <= self._back + back <= len(self._entries):
            return None
        if self._back == 0:
            self._draft = current
        self._back += back
        return self._entries[-self._back] if self._back else self._draft


class Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def shorten(self, text: str) -> str:
        """The text, or a label in its place if it is large."""
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= PASTE_LINES and len(text) <= PASTE_CHARACTERS:
            return text
        size = tr("{n} lines", n=lines) if lines > 1 else tr("{n} characters", n=len(text))
        return self.label(tr("paste"), text, f": {size}")

    def label(self, kind: str, text: str, detail: str = "") -> str:
        label = f"[{kind} #{len(self._texts) + 1}{detail}]"
        self._texts[label] = text
        return label

    def label_ending(self, text: str) -> str | None:
        return next((label for label in self._texts if text.endswith(label)), None)

    def expand(self, text: str) -> str:
        if not self._texts:
            return text
        return re.sub("|".join(map(re.escape, self._texts)), lambda label: self._texts[label[0]], text)
