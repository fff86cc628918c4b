"""A line-by-line chat, for simple terminals, screen readers and scripts.

Nothing is ever redrawn. Answers and prompts go to stdout, progress and errors to stderr.
"""

import asyncio
import re
import signal
import sys
from collections.abc import Iterable

from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.commands.controller import Controller
from my_agent.commands.outcome import Choices
from my_agent.headless.input import Keyboard, Lines
from my_agent.headless.output import replay, report, write
from my_agent.headless.progress import Progress
from my_agent.headless.request import on_stop_signals
from my_agent.i18n import tr
from my_agent.models.events import Update
from my_agent.models.results import RunResult
from my_agent.models.settings import Settings
from my_agent.view.text import one_line, printable

MAX_LISTED = 100
PICK = re.compile(r"([ds]?) ?([0-9]{1,6})")


class Chat:
    def __init__(self, settings: Settings) -> None:
        self._lines = Lines()
        self._keyboard = Keyboard(self._lines, self._say, lambda rules: self._runtime.save_allow_rules(rules))
        self._runtime: Runtime = Runtime(settings, self._keyboard)
        self._updates = self._runtime.bus.subscribe()
        self._progress = Progress()
        self._app: Controller | None = None
        self._choices: Choices | None = None
        self._leaving = asyncio.Event()
        self._interrupted = False
        self._code = 0

    async def run(self, choice: SessionChoice) -> int:
        printer = asyncio.create_task(self._print_updates())
        try:
            with on_stop_signals(lambda: self._on_signal(received[-1])) as received:
                async with self._runtime:
                    self._app = app = Controller(self._runtime, Session.open(self._runtime, choice), self._report)
                    try:
                        await self._converse(app)
                    finally:
                        app.session.close()
        finally:
            self._updates.close()
            await printer
        return self._code

    async def _converse(self, app: Controller) -> None:
        settings = self._runtime.settings
        where = {"model": self._runtime.model_name, "mode": settings.mode, "workspace": settings.workspace}
        self._say(tr("{model}, {mode} mode, in {workspace}. /help lists the commands, /exit leaves.", **where))
        if app.session.title:
            self._say(tr("Session {id}: {title}", id=app.session.id, title=app.session.title))
        while not self._leaving.is_set():
            self._print(self._updates.drain())
            if self._lines.typed:
                write(sys.stdout, "> ")
            waits = [asyncio.create_task(wait) for wait in (self._lines.peek(), self._leaving.wait())]
            _, pending = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            for task in pending:
                task.cancel()
            if self._leaving.is_set() or (line := await self._lines.take()) is None:
                return
            self._interrupted = False
            await self._attend(app, self._picked(line))

    async def _attend(self, app: Controller, line: str) -> None:
        """Wait for the work, which is steered by what is typed meanwhile. Piped lines wait their turn."""
        async with asyncio.TaskGroup() as group:
            main = group.create_task(self._handle(app, line))
            listener = group.create_task(self._listen(app, group))
            await asyncio.wait([main])
            listener.cancel()

    async def _listen(self, app: Controller, group: asyncio.TaskGroup) -> None:
        while await self._lines.peek() and self._lines.typed:
            async with self._keyboard.asking:  # An open question has the first claim on the line.
                if self._lines.waiting and (line := await self._lines.take()):
                    group.create_task(self._handle(app, self._picked(line)))

    def _picked(self, line: str) -> str:
        """The line or, for a number straight after a list, that option's command."""
        choices, self._choices = self._choices, None
        if choices is None or not (match := PICK.fullmatch(line.strip())):
            return line
        if 1 <= int(match[2]) <= min(len(choices.options), MAX_LISTED):
            option = choices.options[int(match[2]) - 1]
            if command := {"": option.command, "d": option.delete_command, "s": option.save_command}[match[1]]:
                return command
        self._choices = choices
        self._say(tr("That is not one of the options."), error=True)
        return ""

    async def _handle(self, app: Controller, line: str) -> None:
        outcome = await app.handle(line)
        self._say(outcome.text, error=outcome.error)
        if outcome.replay:
            replay(outcome.replay, "text")
        if outcome.choices:
            self._choices = outcome.choices
            self._say(_numbered(outcome.choices))
        if outcome.exit:
            self._leave(0)

    def _report(self, result: RunResult) -> None:
        self._print(self._updates.drain())
        # Without its id, the closing lines do not advise `my-agent resume`, which this session would refuse.
        report(result.model_copy(update={"run_id": ""}), "text")
        if self._app and self._app.session.unfinished:
            write(sys.stderr, tr("Your next message goes on with this request.") + "\n")

    def _on_signal(self, number: int) -> None:
        running = self._app is not None and self._app.session.running
        # A script's remaining lines would only start the work again.
        scripted = not self._lines.typed and (self._lines.waiting or not running)
        if number != signal.SIGINT or scripted or (self._interrupted and not running):
            self._leave(128 + number)
        elif self._app and running:
            self._app.session.cancel()
        else:
            self._interrupted = True
            write(sys.stdout, "\n" + tr("Press Ctrl+C again to leave.") + "\n> ")

    def _leave(self, code: int) -> None:
        self._code = code
        self._leaving.set()
        if self._app:
            self._app.session.follow_ups.clear()
            self._app.session.cancel()

    def _say(self, text: str, error: bool = False) -> None:
        self._print(self._updates.drain())
        if text:
            write(sys.stderr if error else sys.stdout, f"{printable(text)}\n")

    def _print(self, updates: Iterable[Update]) -> None:
        write(sys.stderr, "".join(map(self._progress.text, updates)))

    async def _print_updates(self) -> None:
        async for update in self._updates:
            self._print([update])


def _numbered(choices: Choices) -> str:
    options, lines = choices.options, [choices.title]
    for number, option in enumerate(options[:MAX_LISTED], 1):
        detail = f" ({one_line(option.detail)})" if option.detail else ""
        current = " " + tr("[current]") if option.current else ""
        lines.append(f"{number:>3}. {'  ' * option.depth}{one_line(option.label)}{detail}{current}")
    if len(options) > MAX_LISTED:
        more = {"count": len(options) - MAX_LISTED, "command": options[-1].command}
        lines.append(tr("And {count} more. Name one as in: {command}", **more))
    keys = [tr("Type a number to choose.")]
    if options[0].save_command:
        keys.append(tr("s and a number also makes it the default."))
    if options[0].delete_command:
        keys.append(tr("d and a number deletes."))
    return "\n".join([*lines, " ".join(keys)])
