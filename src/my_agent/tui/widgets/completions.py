"""Completion of `/commands` and `@files`."""

import asyncio
import heapq
import re
from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text

from my_agent.tui.widgets.menu import Menu
from my_agent.view.text import one_line

ROWS = 7
MAX_MATCHES = 50
_COMMAND = re.compile(r"/[^\s/]*")
# Chinese puts no space before a mention, while an e-mail address has a letter there.
_MENTION = re.compile(r"(?<![\w@])@[^\s@\"]*$", re.ASCII)


def best_matches(typed: str, paths: list[str]) -> list[str]:
    """The paths that hold the typed characters in order: unbroken before scattered, in the name before elsewhere."""
    wanted = typed.casefold()
    in_order = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, wanted))).match

    def rank(path: str) -> tuple[int, int, str]:
        whole = path.casefold()
        name = whole.rpartition("/")[2]
        fits = (name.startswith(wanted) or whole.startswith(wanted), wanted in name, wanted in whole, in_order(name))
        return next((n for n, fit in enumerate(fits) if fit), len(fits)), len(path), path

    return heapq.nsmallest(MAX_MATCHES, (path for path in paths if in_order(path.casefold())), rank)


class Completions(Menu):
    """The menu of completions. It offers nothing until `connect`."""

    def __init__(self) -> None:
        super().__init__(ROWS)
        self._list_commands: Callable[[], dict[str, str]] = dict
        self._list_paths: Callable[[], list[str]] = list
        self.typed = ""
        """The text before the cursor that a completion would replace."""
        self._words: list[str] = []
        self._files: list[str] | None = None
        self._commands: dict[str, str] = {}

    @property
    def chosen(self) -> str:
        return self._words[self.index]

    @property
    def is_meant(self) -> bool:
        """Whether Enter takes the offer: not an unpicked file that only holds the letters, as for `@dataclass`."""
        return self.index > 0 or self.typed.startswith("/") or self.typed[1:].casefold() in self.chosen.casefold()

    def connect(self, commands: Callable[[], dict[str, str]], files: Callable[[], list[str]]) -> None:
        """Begin to offer, also for what is already typed. `files` blocks, and runs in a thread."""
        self._list_commands, self._list_paths, self._files = commands, files, None
        self.offer(self.typed)

    def offer(self, before_cursor: str) -> None:
        if _COMMAND.fullmatch(before_cursor):
            self._offer_commands(before_cursor)
        elif mention := _MENTION.search(before_cursor[-500:]):
            self.typed = mention[0]
            if self._files is None:
                self._files = []
                self.run_worker(self._list_files(), exclusive=True)
            self._offer_files()
        else:
            self.close()

    def close(self) -> None:
        self.typed, self._files, self._commands = "", None, {}
        self.display = False

    async def _list_files(self) -> None:
        files = await asyncio.to_thread(self._list_paths)
        if self.typed.startswith("@"):
            self._files = files
            self._offer_files()

    def _offer_commands(self, typed: str) -> None:
        self._commands = commands = self._commands or self._list_commands()
        wanted = typed[1:].casefold()
        names = [name for name in commands if wanted in name.casefold()]
        names.sort(key=lambda name: (name != wanted, not name.startswith(wanted)))
        width = max(map(cell_len, names), default=0) + 2
        rows = [
            Text.assemble(f"/{one_line(name)}", " " * (width - cell_len(name)), (one_line(commands[name]), "muted"))
            for name in names
        ]
        self.typed = typed
        self._show([f"/{name}" for name in names], rows)

    def _offer_files(self) -> None:
        paths = best_matches(self.typed[1:], self._files or [])
        words = [f'@"{path}"' if re.search(r"\s", path) else f"@{path}" for path in paths]
        self._show(words, [Text(one_line(path)) for path in paths])

    def _show(self, words: list[str], rows: list[Text]) -> None:
        self._words = words
        self.display = bool(words)
        self.fill(rows)
