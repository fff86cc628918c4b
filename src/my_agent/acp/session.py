"""One of the editor's sessions: a runtime of its own, and the turns taken in it."""

import asyncio
import contextvars
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Self, get_args

from acp import Client, RequestError, schema

from my_agent.acp.channel import Channel
from my_agent.acp.options import Selectors
from my_agent.acp.permissions import Asker
from my_agent.acp.prompts import Block, read_prompt
from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.commands.controller import Controller
from my_agent.commands.options import mode_meanings
from my_agent.commands.outcome import CommandOutcome, Option
from my_agent.i18n import display, tr
from my_agent.models.config import Mode
from my_agent.models.errors import UsageError
from my_agent.models.results import RunResult
from my_agent.models.settings import Settings
from my_agent.models.states import OUTAGES, Reason
from my_agent.permissions.trust import project_files
from my_agent.view.markdown import bullets, code, fenced, note, plain
from my_agent.view.text import one_line

LISTING_SECONDS = 2

_STOP_REASONS: dict[str | None, schema.StopReason] = {
    Reason.CALL_BUDGET: "max_turn_requests",
    Reason.ITERATION_BUDGET: "max_turn_requests",
    Reason.REPLAN_BUDGET: "max_turn_requests",
    Reason.TOKEN_BUDGET: "max_tokens",
    Reason.CONTEXT_OVERFLOW: "max_tokens",
}
_ERRORS: dict[str | None, int] = {
    **dict.fromkeys((*OUTAGES, Reason.INTERNAL_ERROR), RequestError.internal_error().code),
    Reason.PROVIDER_AUTH: RequestError.auth_required().code,
}
"""A turn that broke down, as against one whose work fell short."""
MAX_LISTED = 100


class EditorSession:
    def __init__(
        self, client: Client, app: Controller, folder: Path, closers: AsyncExitStack, shows_forms: bool
    ) -> None:
        self.id = app.session.id
        self.folder = folder
        self._app = app
        self._closers = closers
        self._channel = Channel(client, self.id, app.runtime, folder)
        self._turns: set[asyncio.Task[RunResult | None]] = set()
        self._one_at_a_time = asyncio.Lock()
        # Entering the runtime set context variables, which later requests, each a new task, would not see.
        self._context = contextvars.copy_context()
        self._told_mode, self._told_title = app.runtime.settings.mode, ""
        self._told_commands: list[schema.AvailableCommand] = []
        app.runtime.interactor = Asker(self._channel, self.cancel, app.session.cancel, shows_forms)
        self._selectors = Selectors(app)
        self._told_options: list[schema.SessionConfigOptionSelect] | None = None
        self._listing = asyncio.create_task(self._selectors.list_models())
        self._latecomers: asyncio.Task[None] | None = None

    @classmethod
    async def open(
        cls, client: Client, settings: Settings, folder: Path, choice: SessionChoice, shows_forms: bool
    ) -> Self:
        """Open a session. `folder` is the workspace as the editor spells it, links and all."""
        async with AsyncExitStack() as closers:
            runtime = await closers.enter_async_context(Runtime(settings))
            app = Controller(runtime, closers.enter_context(closing(Session.open(runtime, choice))), front_end="editor")
            runtime.models.get("executor")  # Editors expect to hear of a missing key now.
            if not settings.trusted and (found := project_files(settings.workspace)):
                names = ", ".join(path.relative_to(settings.workspace).as_posix() for path in found)
                runtime.warn(tr("Not loaded until you run `my-agent --trust` in this folder: {names}", names=names))
            return cls(client, app, folder, closers.pop_all(), shows_forms)

    async def aclose(self) -> None:
        async with self._closers:
            self.cancel()
            background = [task for task in (self._listing, self._latecomers) if task]
            for task in background:
                task.cancel()
            await asyncio.gather(*self._turns, *background, return_exceptions=True)

    def modes(self) -> schema.SessionModeState:
        meanings = mode_meanings().items()
        modes = [schema.SessionMode(id=mode, name=mode.capitalize(), description=text) for mode, text in meanings]
        return schema.SessionModeState(current_mode_id=self._app.runtime.settings.mode, available_modes=modes)

    async def set_mode(self, name: str) -> None:
        runtime = self._app.runtime
        modes: dict[str, Mode] = {mode: mode for mode in get_args(Mode)}
        if name not in modes:
            raise UsageError(f"There is no mode {name[:80]!r}. The modes are: {', '.join(modes)}.")
        runtime.reconfigure(replace(runtime.settings, mode=modes[name]))
        self._told_mode = modes[name]
        if self._app.session.running:
            await self._channel.say(note(tr("{mode} mode starts with your next message.", mode=name)))

    async def options(self) -> list[schema.SessionConfigOptionSelect]:
        """The selectors for the response that opens the session. A slow provider's models follow later."""
        await asyncio.wait([self._listing], timeout=LISTING_SECONDS)
        self._told_options = await self._selectors.current()
        return self._told_options

    async def set_option(self, id: str, value: str | bool) -> list[schema.SessionConfigOptionSelect]:
        if id == "mode":
            await self.set_mode(str(value))
            self._channel.post(schema.CurrentModeUpdate(current_mode_id=self._told_mode))
        else:
            await self._selectors.choose(id, value)
        self._told_options = await self._selectors.current()
        await self._channel.flush()
        return self._told_options

    async def replay(self) -> None:
        self._channel.post(*self._channel.translator.retell(self._app.session.events()))
        await self.announce()

    async def announce(self) -> None:
        """Tell the editor of whatever it does not know yet: the commands, the options and the title."""
        app, post = self._app, self._channel.post
        if (offered := _offered_commands(app)) != self._told_commands:
            self._told_commands = offered
            post(schema.AvailableCommandsUpdate(available_commands=offered))
        if (mode := app.runtime.settings.mode) != self._told_mode:
            self._told_mode = mode
            post(schema.CurrentModeUpdate(current_mode_id=mode))
        if self._told_options is not None and (options := await self._selectors.current()) != self._told_options:
            self._told_options = options
            post(schema.ConfigOptionUpdate(config_options=[*options]))
        self._latecomers = self._latecomers or asyncio.create_task(self._announce_latecomers())
        if (title := app.runtime.redactor(app.session.title)) != self._told_title:
            self._told_title = title
            post(schema.SessionInfoUpdate(title=title))
        await self._channel.flush()

    async def prompt(self, blocks: Sequence[Block]) -> schema.PromptResponse:
        turn = asyncio.create_task(self._take_turn(blocks), context=self._context.copy())
        self._turns.add(turn)
        turn.add_done_callback(self._turns.discard)
        try:
            await asyncio.wait([turn])
        finally:
            _cancel_once(turn)
        await self.announce()
        result = None if turn.cancelled() else turn.result()
        meta = result and {"my-agent": result.model_dump(mode="json")}
        if turn.cancelling():
            return schema.PromptResponse(stop_reason="cancelled", field_meta=meta)
        if result and result.reason in _ERRORS:
            raise RequestError(_ERRORS[result.reason], display(result.message or str(result.reason)), meta)
        stop_reason = _STOP_REASONS.get(result.reason if result else None, "end_turn")
        return schema.PromptResponse(stop_reason=stop_reason, field_meta=meta)

    def cancel(self) -> None:
        """Cancel the turn that is running, and those that wait behind it."""
        for turn in self._turns:
            _cancel_once(turn)

    async def _announce_latecomers(self) -> None:
        """Announce the provider's models, and the prompts of MCP servers, as each arrives."""
        await self._listing
        await self.announce()
        for server in self._app.runtime.extensions.mcp:
            await server.settled()
            await self.announce()

    async def _take_turn(self, blocks: Sequence[Block]) -> RunResult | None:
        async with self._one_at_a_time:
            text, attachments = read_prompt(blocks, self._app.runtime)
            with self._channel.live():
                outcome = await self._app.handle(text, attachments)
            if outcome.error and not text.startswith(("/", "!")):
                raise UsageError(outcome.text)
            await self._channel.say(_as_markdown(outcome))
            return outcome.result if outcome.result and outcome.result.run_id else None


def _cancel_once(turn: asyncio.Task[RunResult | None]) -> None:
    """Cancel a task unless it has been: a second time would break into the run while it tidies up."""
    if not turn.cancelling():
        turn.cancel()


def _offered_commands(app: Controller) -> list[schema.AvailableCommand]:
    takes_text = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=tr("arguments, if any")))
    return [
        schema.AvailableCommand(name=name, description=one_line(description), input=takes_text)
        for name, description in app.commands().items()
    ]


def _as_markdown(outcome: CommandOutcome) -> str:
    """A command's outcome. An editor has no picker, so each choice comes with the command that chooses it."""
    text = display(outcome.text).rstrip()
    if text and not outcome.markdown:
        text = fenced(text) if "\n" in text else f"{'✗ ' if outcome.error else ''}{plain(text)}"
    if not (choices := outcome.choices):
        return text
    more = ["…"] if len(choices.options) > MAX_LISTED else []
    listed = bullets([*map(_option, choices.options[:MAX_LISTED]), *more])
    return "\n\n".join(filter(None, (text, f"**{plain(choices.title)}**", listed)))


def _option(option: Option) -> str:
    label = "" if option.command.endswith(option.label) else option.label
    words = filter(None, (label, option.detail, tr("[current]") if option.current else ""))
    return f"{code(option.command)} {plain(' · '.join(words))}".rstrip()
