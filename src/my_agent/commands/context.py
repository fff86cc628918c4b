"""`Command`, and what a command works with: its arguments, the runtime, the open session and its queue."""

import json
import re
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import get_close_matches
from typing import Any, Literal, get_args

from my_agent.agent.prompts import prompt
from my_agent.app.attachments import attach
from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.commands.outcome import CommandOutcome
from my_agent.config.model_pool import ModelSwitch
from my_agent.i18n import display, tr
from my_agent.models.errors import UsageError
from my_agent.models.messages import Part, Text, Thinking, clean
from my_agent.models.results import RunResult
from my_agent.models.states import State
from my_agent.skills.templates import find_templates

FrontEnd = Literal["tui", "chat", "editor"]
SLASHED = re.compile(r"/([^\s/]+)(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str
    description: str
    run: Callable[["CommandContext", str], Awaitable[CommandOutcome]] | None
    """Gets the rest of the line, and raises `UsageError` if that is wrong. None leaves it to the front end."""
    during_run: bool = False
    front_ends: tuple[FrontEnd, ...] = get_args(FrontEnd)
    replaceable: bool = False
    """A template or an extension's command of the same name takes its place."""
    prompt: str | None = None
    """In place of `run`: the prompt file that it sends as a request."""


class CommandContext:
    """What commands work with. `on_result` hears of every run as it ends; an outcome holds only the last."""

    table: Callable[[], list[Command]]

    def __init__(
        self,
        runtime: Runtime,
        session: Session,
        on_result: Callable[[RunResult], None] | None = None,
        front_end: FrontEnd = "chat",
    ) -> None:
        self.runtime = runtime
        self.session = session
        self.front_end = front_end
        self.models = ModelSwitch(runtime.extensions.providers)
        self._on_result = on_result
        self._restore_model()

    def built_in(self) -> dict[str, Command]:
        """The commands of the table that this front end offers."""
        added = self._added_commands()
        offered = (command for command in self.table() if self.front_end in command.front_ends)
        return {command.name: command for command in offered if not (command.replaceable and command.name in added)}

    def commands(self) -> dict[str, str]:
        own = {name: command.description for name, command in self.built_in().items()}
        return own | {name: text for name, text in self._added_commands().items() if name not in own}

    async def expand(self, text: str) -> str:
        """The request that a template or `/skill:name` stands for. Any other text is returned as it is."""
        if not (match := SLASHED.fullmatch(text.strip())):
            return text
        name, args = match[1], match[2] or ""
        extra = await self.runtime.extensions.command(name)
        if (command := self.built_in().get(name)) and command.prompt:
            return f"{prompt(command.prompt)}\n\n{args}".strip()
        if command or (extra and not extra.sends):
            raise UsageError(tr("/{name} is a command, not a request. Type it by itself in a chat.", name=name))
        if extra:
            text = await extra.run(args)
        elif template := find_templates(self.runtime.settings).get(name):
            text = template.expand(args)
        elif name.startswith(("skill:", "mcp:")):
            raise self._unknown(name)
        if not text.strip():
            raise UsageError(tr("/{name} gave no text to send.", name=name))
        return text

    def cycle_thinking(self) -> Thinking:
        levels: tuple[Thinking, ...] = get_args(Thinking)
        now = self.runtime.settings.config.thinking
        level = levels[(levels.index(now) + 1) % len(levels)] if now else levels[0]
        self.configure(thinking=level)
        return level

    def configure(self, **keys: Any) -> None:
        """Change keys of the configuration, for as long as the process lives."""
        settings = self.runtime.settings
        self.runtime.reconfigure(replace(settings, config=settings.config.model_copy(update=keys)))

    def switch_model(self, provider: str, model: str) -> None:
        self.runtime.reconfigure(self.models.switch(self.runtime.settings, provider, model))

    def require_idle(self, name: str) -> None:
        if self.session.running:
            raise UsageError(tr("/{name} must wait until the run ends or is cancelled.", name=name))

    def enter(self, session: Session) -> None:
        """Leave the current session for this one. What was approved for the session does not come along."""
        for text in self.session.follow_ups:
            self.runtime.warn(tr("Not sent, as it was queued in the session before: {text}", text=text))
        self.session.close()
        self.session = session
        self.runtime.policy.forget()
        self._restore_model()

    async def request(self, text: str, attachments: Sequence[Part] = ()) -> CommandOutcome:
        """Steer the run if there is one; else run this request to its end, and then those that are queued."""
        if self.session.running:
            heard = await self.runtime.extensions.hooks.user_input(text)
            if heard.blocked is not None:
                raise UsageError(tr("A hook blocked this message: {reason}", reason=heard.blocked))
            named = await attach(heard.value, self.runtime)
            if self.session.running:  # It may have ended meanwhile.
                self.session.steer(heard.value, (*named, *attachments, *(Text(text=note) for note in heard.notes)))
                return CommandOutcome()
        return await self.run_queue(await self.submit(text, attachments))

    async def submit(self, text: str, attachments: Sequence[Part] = ()) -> CommandOutcome:
        return self.ended(await self.session.submit(text, attachments=attachments))

    def ended(self, result: RunResult) -> CommandOutcome:
        if not result.run_id:
            return CommandOutcome(tr("Cancelled."), result=result)
        if self._on_result:
            self._on_result(result)
        return CommandOutcome(result=result)

    async def occupy(self, work: Callable[[], Coroutine[Any, Any, CommandOutcome]]) -> CommandOutcome:
        """Do something slow where `Session.cancel` can stop it. What the user types meanwhile is sent after it."""
        queued = len(self.session.follow_ups)
        outcome = await self.session.occupy(work)
        if outcome is None:
            return self._with_queue_note(CommandOutcome(tr("Cancelled.")))
        return await self.run_queue(outcome) if len(self.session.follow_ups) > queued else outcome

    async def run_queue(self, outcome: CommandOutcome) -> CommandOutcome:
        """Run the queued requests. After a run that stopped short they wait, or one would be taken for the answer."""
        queue = self.session.follow_ups
        while queue and (outcome.result is None or outcome.result.state == State.COMPLETED):
            text = queue.popleft()
            try:
                outcome = replace(outcome, result=(await self.submit(text)).result)
            except UsageError as error:
                queue.appendleft(text)
                outcome = replace(outcome, text=f"{outcome.text}\n{display(error)}".strip(), error=True)
                break
            if outcome.result and not outcome.result.run_id:
                queue.appendleft(text)
        return self._with_queue_note(outcome)

    def _with_queue_note(self, outcome: CommandOutcome) -> CommandOutcome:
        if not (count := len(self.session.follow_ups)):
            return outcome
        note = tr("Still queued until a run completes: {count}. `/followup clear` empties the queue.", count=count)
        return replace(outcome, text=f"{display(outcome.text)}\n{note}".strip())

    def _added_commands(self) -> dict[str, str]:
        templates = {name: template.description() for name, template in find_templates(self.runtime.settings).items()}
        return templates | {name: extra.description for name, extra in self.runtime.extensions.commands.items()}

    def _unknown(self, name: str) -> UsageError:
        name = name[:80]
        if close := get_close_matches(name.lower(), self.commands(), n=1):
            return UsageError(tr("There is no command /{name}. Did you mean /{close}?", name=name, close=close[0]))
        return UsageError(
            tr("There is no command /{name}; /help lists them. To send it as a request, put a word first.", name=name)
        )

    def _restore_model(self) -> None:
        if saved := self.session.saved_model:
            try:
                self.switch_model(saved.provider, saved.model)
            except UsageError as error:
                text = tr(
                    "The session last used {model}, which is not available. {cause}", model=saved.model, cause=error
                )
                self.runtime.warn(text)


def flagged(flag: str, args: str) -> tuple[bool, str]:
    """Whether the arguments begin with this word, and the rest of them."""
    first, _, rest = args.partition(" ")
    return (True, rest.strip()) if first == flag else (False, args)


def quote(id: str) -> str:
    """An id as one argument, whatever it holds."""
    return id if re.fullmatch(r"\w[\w.-]*", id) else json.dumps(id, ensure_ascii=False)


def unquote(args: str) -> str:
    with suppress(ValueError):
        if args.startswith('"'):
            return clean(json.loads(args))
    return args


def local_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M}"
