"""The main screen and its keys. It is painted, and takes input, before the runtime has been imported."""

import asyncio
import importlib
import time
from dataclasses import dataclass
from typing import ClassVar, Protocol

from rich.cells import set_cell_size
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from my_agent.app.session_choice import SessionChoice
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.tui.app import WANTS_DEMO, WANTS_SET_UP, AgentApp
from my_agent.tui.widgets.completions import Completions
from my_agent.tui.widgets.composer import Composer
from my_agent.tui.widgets.dividers import HintRule, StatusRule
from my_agent.tui.widgets.pager import Pager
from my_agent.tui.widgets.status_bar import Facts, StatusBar
from my_agent.view.text import printable

QUIT_SECONDS = 2.0


@dataclass(frozen=True)
class Launch:
    settings: Settings
    choice: SessionChoice
    first_request: str | None = None
    pick_session: bool = False
    banner: str | None = None
    demo: bool = False
    """Once the first request has ended, Enter leaves for the set-up."""


class Actions(Protocol):
    """What the screen's keys need from the presenter."""

    @property
    def busy(self) -> bool: ...
    def interrupt(self) -> bool: ...
    def carry_out(self, name: str) -> None: ...
    def pager(self) -> Pager: ...


class Welcome(Widget):
    def render(self) -> Text:
        tips = {
            "/": tr("commands, such as /model, /resume and /undo"),
            "@": tr("add a file to your request"),
            "!": tr("run a shell command"),
            "/keys": tr("every key"),
        }
        lines = [
            Text.assemble(("my-agent", "accent.bold"), "  ", (tr("Done means checked."), "text")),
            Text(tr("It plans the work, runs the checks, and has an independent judge rule on it."), "muted"),
            Text(),
            *(Text.assemble((set_cell_size(key, 7), "teal"), (tip, "muted")) for key, tip in tips.items()),
        ]
        return Text("\n").join(lines)


class ChatScreen(Screen[None]):
    BINDINGS: ClassVar = [
        Binding("escape,ctrl+c", "interrupt", priority=True),
        Binding("ctrl+l", "command('/new')", priority=True),
        Binding("ctrl+p", "command('/model')", priority=True),
        Binding("ctrl+r", "command('/resume')", priority=True),
        Binding("ctrl+g", "command('/editor')", priority=True),
        Binding("ctrl+y", "command('/copy')", priority=True),
        Binding("ctrl+x", "command('/diff')", priority=True),
        Binding("ctrl+f", "interface('search')", priority=True),
        Binding("ctrl+v", "interface('paste')", priority=True),
        Binding("ctrl+d", "end_of_input", priority=True),
        Binding("ctrl+o", "interface('fold')", priority=True),
        Binding("shift+tab,ctrl+t", "interface('cycle_thinking')", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("home", "edge(False)", priority=True),
        Binding("end", "edge(True)", priority=True),
    ]

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self.launch = launch
        self.presenter: Actions | None = None
        self.sent: asyncio.Queue[Composer.Sent] = asyncio.Queue()
        """Lines wait here until the runtime is ready for them."""
        self.failure: UsageError | None = None
        self.farewell = ""
        self._serving: asyncio.Task[None] | None = None
        self._quit_asked_at = -QUIT_SECONDS

    def compose(self) -> ComposeResult:
        settings = self.launch.settings
        self.composer = Composer(Completions())
        self.composer.suggest(tr("Ask, or describe a task"))
        if self.launch.banner:
            yield Static(Text(printable(self.launch.banner)), id="banner")
        with Vertical(id="main"):
            yield Welcome()
        yield Vertical(id="prompts")
        yield self.composer.completions
        yield StatusRule()
        yield self.composer
        yield HintRule()
        yield StatusBar(Facts(str(settings.workspace), settings.mode))

    def on_mount(self) -> None:
        self.set_focus(self.composer)  # Automatic focus comes too late for keys that are already waiting.
        self.query_one(StatusRule).show(Text(tr("Starting"), "muted"), None)
        self.call_after_refresh(self._start)

    async def on_unmount(self) -> None:
        """Cancel the run and close the runtime, however the app ends."""
        if self._serving:
            self._serving.cancel()
            await asyncio.wait([self._serving])

    def on_composer_sent(self, sent: Composer.Sent) -> None:
        self.sent.put_nowait(sent)

    def action_command(self, command: str) -> None:
        self.sent.put_nowait(Composer.Sent(command))

    def action_interrupt(self) -> None:
        if self.composer.completions.display:
            self.composer.completions.close()
        elif not (self.presenter and self.presenter.interrupt()):
            self._quit_if_repeated()

    def action_interface(self, name: str) -> None:
        """Run one of the interface's commands directly, since the user's own may have taken its name."""
        if self.presenter:
            self.presenter.carry_out(name)

    def action_end_of_input(self) -> None:
        if self.composer.text:
            self.composer.action_delete_right()
        elif self.presenter and self.presenter.busy:
            self._quit_if_repeated()
        else:
            self.app.exit(0)

    def _quit_if_repeated(self) -> None:
        if time.monotonic() - self._quit_asked_at < QUIT_SECONDS:
            self.app.exit(0)
        else:
            self._quit_asked_at = time.monotonic()
            self.query_one(HintRule).flash(Text(tr("Press it again to quit."), "warn.bold"), QUIT_SECONDS)

    def action_page(self, pages: int) -> None:
        if self.presenter:
            self.presenter.pager().scroll_pages(pages)

    def action_edge(self, end: bool) -> None:
        """Scroll to the start or the end. In a draft the cursor goes to the edge of its line first."""
        row, column = self.composer.cursor_location
        edge = len(self.composer.document[row]) if end else 0
        if column != edge:
            self.composer.move_cursor((row, edge))
        elif self.presenter:
            self.presenter.pager().show(None if end else (0, 0))

    def _start(self) -> None:
        self._serving = asyncio.create_task(self._serve())
        self.run_worker(asyncio.shield(self._serving))  # A worker reports a crash, but is not waited for at the end.

    async def _serve(self) -> None:
        """Start the presenter. It imports the runtime, which is slow, so that is done in a thread."""
        try:
            presenter = await asyncio.to_thread(importlib.import_module, "my_agent.tui.presenter")
            await presenter.serve(self)
        except UsageError as error:
            self.failure = error
            self.app.exit(2)


def run_chat(launch: Launch) -> int:
    """Run the chat. Returns the exit code, `WANTS_DEMO` or `WANTS_SET_UP`."""
    chat = ChatScreen(launch)
    code = asyncio.run(AgentApp(launch.settings.config.ui, chat).run_in_terminal())
    if chat.failure:
        raise chat.failure
    if chat.farewell and code not in (WANTS_DEMO, WANTS_SET_UP):
        print(chat.farewell)
    return code
