"""The presenter: it passes input to the controller, and the runtime's updates to the chat screen."""

import asyncio
import shlex
import time
from contextlib import suppress
from functools import partial
from itertools import islice

from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.commands.controller import Controller
from my_agent.commands.outcome import Changes, CommandOutcome
from my_agent.commands.tree import undo_viewed
from my_agent.config.loading import DEFAULT_USER
from my_agent.i18n import display, tr
from my_agent.models.errors import MissingKeyError, UsageError
from my_agent.models.events import Notice, Update
from my_agent.models.states import State
from my_agent.providers.connect import preload
from my_agent.tui.app import AgentApp
from my_agent.tui.commands import InterfaceCommands
from my_agent.tui.prompts import Prompter
from my_agent.tui.screens.changes import ChangesScreen
from my_agent.tui.screens.chat import ChatScreen, Welcome
from my_agent.tui.screens.picker import Picker
from my_agent.tui.screens.replay import ReplayScreen
from my_agent.tui.status import Status
from my_agent.tui.widgets.composer import Composer
from my_agent.tui.widgets.pager import Pager
from my_agent.tui.widgets.transcript import RunView
from my_agent.view import summary, wording
from my_agent.view.items import Note, UserMessage
from my_agent.view.result import result_of
from my_agent.view.text import printable
from my_agent.view.transcript import Transcript
from my_agent.workspace.walk import list_files

FRAME_SECONDS = 1 / 20
REMEMBERED_REQUESTS = 200
COMPLETED_FILES = 50_000


async def serve(screen: ChatScreen) -> None:
    """Runs until it is cancelled."""
    async with Runtime(screen.launch.settings) as runtime:
        controller = Controller(runtime, Session.open(runtime, screen.launch.choice), front_end="tui")
        try:
            await Presenter(screen, controller).serve()
        finally:
            screen.presenter = None
            farewell = (_last_outcome(runtime, controller.session), _how_to_resume(runtime, controller.session))
            screen.farewell = "\n".join(filter(None, farewell))
            controller.session.close()


class Presenter:
    def __init__(self, screen: ChatScreen, controller: Controller) -> None:
        self.screen = screen
        self.runtime = runtime = controller.runtime
        self.controller = controller
        self.run_view = RunView(self._read_session())
        runtime.interactor = self._prompter = Prompter(
            runtime, screen.query_one("#prompts"), screen.composer, self.draw
        )
        self._own = InterfaceCommands(screen, controller, self.run_view)
        self._status = Status(screen, runtime, self._prompter)
        self._welcome = screen.query_one(Welcome)
        self._updates = runtime.bus.subscribe()
        self._tasks = asyncio.TaskGroup()
        self._handling = 0

    @property
    def busy(self) -> bool:
        return self._handling > 0

    @property
    def _demo_over(self) -> bool:
        return self.screen.launch.demo and self.run_view.transcript.run.finished and not self.busy

    async def serve(self) -> None:
        """Cancelling this cancels each of its tasks, a run among them, and waits for them."""
        screen, composer = self.screen, self.screen.composer
        self.run_view.display = False
        await screen.query_one("#main").mount(self.run_view)
        composer.completions.connect(self.controller.commands, self._files)
        screen.presenter = self
        self.draw()
        async with self._tasks:
            self._tasks.create_task(self._pump())
            self._tasks.create_task(self._status.show_branch())
            self._tasks.create_task(self.run_view.count_lines(self.runtime))
            self._tasks.create_task(self._recall_requests())
            await self._begin()
            while True:
                self._take(await screen.sent.get())

    def draw(self) -> None:
        if not (self.screen.is_running and self.screen.presenter):
            return
        self._apply(self._updates.drain())
        transcript = self.run_view.transcript
        transcript.outdated = transcript.run.finished and bool(self.controller.session.tree.restored_since)
        self.run_view.display = bool(transcript.items)
        self._welcome.display = not transcript.items
        self.run_view.cramped = self._prompter.panel is not None
        self.run_view.redraw()
        self._status.show(transcript, self.controller.session, busy=self.busy, demo_over=self._demo_over)
        if isinstance(app := self.screen.app, AgentApp):
            mark = "? " if self._prompter.panel else "● " if self.busy else ""
            title = self.runtime.redactor(self.controller.session.title) or self.runtime.settings.workspace.name
            app.set_window_title(f"{mark}my-agent · {title}")

    def interrupt(self) -> bool:
        """Stop the work that is going on. False if there was none."""
        if self._prompter.awaits_reply:
            self._prompter.hear(None)
        elif self.controller.session.running:
            self.controller.session.cancel()
        else:
            return False
        return True

    def carry_out(self, name: str) -> None:
        self._tasks.create_task(self._carry_out(name, ""))

    def pager(self) -> Pager:
        """What the scroll keys move: an open prompt, unless all of it is in sight."""
        excerpt = self._prompter.panel and self._prompter.panel.excerpt
        return excerpt if excerpt and not (excerpt.at_start and excerpt.at_end) else self.run_view.view

    async def _begin(self) -> None:
        launch = self.screen.launch
        try:
            self.runtime.models.get("executor")
            await asyncio.to_thread(preload)
        except MissingKeyError:
            await self._show(await self._own.login())
        except UsageError as error:
            await self._show(CommandOutcome(str(error), error=True))
        if launch.pick_session:
            await self._handle("/resume")
        if launch.first_request:
            self._take(Composer.Sent(launch.first_request))

    def _take(self, sent: Composer.Sent) -> None:
        text = sent.text
        if self._prompter.ends_answer(text):
            return
        self.run_view.view.show(None)
        if sent.reply and self._prompter.awaits_reply and _command_name(text) not in self.controller.commands():
            self._prompter.hear(text)
        elif self._demo_over and not text.startswith(("/", "!")):
            self.carry_out("login")
        elif sent.afterwards and self.controller.session.running:
            self.controller.session.follow_ups.append(text)
            self.draw()
        else:
            if text.startswith("!"):
                self.run_view.transcript.items.append(UserMessage(text, "command"))
            self._tasks.create_task(self._handle(text or tr("go on")))  # The offer at a limit takes Enter alone.

    async def _handle(self, text: str) -> None:
        outcome = await self._ask_controller(text)
        if outcome.delegated:
            self.draw()  # A dialog may stay open for long, and nothing works meanwhile.
            await self._carry_out(*outcome.delegated)
            return
        composer = self.screen.composer
        if outcome.error and not (outcome.result or text.startswith(("/", "!")) or composer.text):
            composer.recall(text)  # The request was refused, and is not to be lost.
        await self._show(outcome)

    async def _carry_out(self, name: str, args: str) -> None:
        try:
            outcome = await getattr(self._own, name)(args) or CommandOutcome()
        except UsageError as error:
            outcome = CommandOutcome(str(error), error=True)
        await self._show(outcome)

    async def _ask_controller(self, text: str) -> CommandOutcome:
        self._handling += 1
        self.draw()
        try:
            outcome = await self.controller.handle(text)
        finally:
            self._handling -= 1
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError  # A cancelled run returns normally, but the screen is gone.
        self._tasks.create_task(self._status.show_branch())
        return outcome

    async def _show(self, outcome: CommandOutcome) -> None:
        updates = self._updates.drain()
        if outcome.redraw:
            self.run_view.transcript = self._read_session()
        self._apply([update for update in updates if not outcome.redraw or isinstance(update, Notice)])
        if outcome.text:
            note = Note(
                display(outcome.text), "error" if outcome.error else "markdown" if outcome.markdown else "plain"
            )
            self.run_view.transcript.items.append(note)
        self.draw()
        if outcome.exit:
            self.screen.app.exit(0)
        elif outcome.replay:
            self.screen.app.push_screen(ReplayScreen(outcome.replay, self.runtime))
        elif outcome.changes:
            self.screen.app.push_screen(ChangesScreen(outcome.changes, partial(self._undo, outcome.changes)))
        elif outcome.choices and (command := await Picker(outcome.choices).ask(self.screen.app)):
            await self._handle(command)

    async def _undo(self, changes: Changes, path: str | None) -> CommandOutcome:
        try:
            outcome = await undo_viewed(self.controller, changes, path)
        except UsageError as error:
            return CommandOutcome(str(error), error=True)
        await self._show(CommandOutcome(outcome.text))
        return outcome

    async def _pump(self) -> None:
        async for update in self._updates:
            self._apply([update])
            await self.screen.composer.gap_in_typing()
            began = time.thread_time()
            self.draw()
            # A frame that is slow to draw, such as a long table, must leave the run most of the time.
            await asyncio.sleep(max(FRAME_SECONDS, 4 * (time.thread_time() - began)))

    def _apply(self, updates: list[Update]) -> None:
        for update in updates:
            self.run_view.transcript.apply(update)

    def _read_session(self) -> Transcript:
        return Transcript.of(self.controller.session.events(), self.runtime.store.replay)

    async def _recall_requests(self) -> None:
        """Fill the input history from the run logs, so that it is redacted, and goes when they go."""
        settings = self.runtime.settings
        runs = islice(self.runtime.store.runs(settings.workspace, settings.user), REMEMBERED_REQUESTS)
        with suppress(UsageError, OSError):
            self.screen.composer.entries.add_older(run.started.request for run in await asyncio.to_thread(list, runs))

    def _files(self) -> list[str]:
        layout = self.runtime.layout
        return [layout.show(path) for path in islice(list_files(layout), COMPLETED_FILES)]


def _command_name(text: str) -> str:
    return text.split(maxsplit=1)[0][1:] if text.startswith("/") else ""


def _last_outcome(runtime: Runtime, session: Session) -> str:
    """The last run's outcome, to print on leaving, since the transcript does not stay in the terminal."""
    if session.state is None or not session.state.finished:
        return ""
    result = result_of(session.state, runtime.redactor)
    if session.tree.restored_since:
        mark, _, words, why = wording.outdated()
        return f"{mark} {words}: {why}"
    mark, _, words = wording.headline(result)
    answer = result.question if result.state is State.NEEDS_INPUT else result.answer
    why = f": {wording.outcome(result).why}" if wording.has_evidence(result) else ""
    lines = [f"{display(answer)}\n" if answer else "", f"{mark} {words}{why}", summary.stop_reason(result)]
    if result.files_changed:
        lines.append(tr("Changed: {files}", files=wording.listed(result.files_changed)))
    return printable("\n".join(filter(None, lines)))


def _how_to_resume(runtime: Runtime, session: Session) -> str:
    settings = runtime.settings
    if session.state is None or not (settings.persist and settings.config.event_store.enabled):
        return ""
    command = ["my-agent", "--resume", session.id]
    with suppress(OSError):  # The run may have removed the current folder.
        if not settings.workspace.samefile("."):
            command += ["--workspace", str(settings.workspace)]
    if settings.config_file != settings.user_dir / "config.json":  # It may say where the runs are kept.
        command += ["--config", str(settings.config_file)]
    if settings.user != DEFAULT_USER:
        command += ["--user", settings.user]
    return tr("To go on with this session: {command}", command=printable(shlex.join(command)))
