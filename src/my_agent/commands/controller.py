"""The controller, which takes one line of input from a front end and returns a `CommandOutcome`."""

import os
from collections.abc import Sequence

from my_agent.commands import table, work
from my_agent.commands.context import SLASHED, CommandContext
from my_agent.commands.outcome import CommandOutcome
from my_agent.i18n import tr
from my_agent.models.errors import ModelError, ToolError, UsageError
from my_agent.models.messages import Part, clean
from my_agent.skills.templates import find_templates
from my_agent.snapshots.store import SnapshotError


class Controller(CommandContext):
    table = staticmethod(table.commands)

    async def handle(self, text: str, attachments: Sequence[Part] = ()) -> CommandOutcome:
        """Carry out a line. `attachments` go with a request, a template or `/plan REQUEST` only."""
        try:
            return await self._dispatch(clean(text).strip(), attachments)
        except (UsageError, ModelError, ToolError, SnapshotError, OSError) as error:
            return CommandOutcome(self.runtime.redactor(str(error)), error=True)

    async def _dispatch(self, text: str, attachments: Sequence[Part]) -> CommandOutcome:
        if not text and not attachments:
            return CommandOutcome()
        if text.startswith("!"):
            return await work.run_shell(self, text)
        if not (match := SLASHED.fullmatch(text)):
            return await self.request(text, attachments)
        name, args = match[1], match[2] or ""
        if command := self.built_in().get(name):
            if not command.during_run:
                self.require_idle(name)
            if command.prompt:
                return await self.request(await self.expand(text), attachments)
            if command.run is None:
                return CommandOutcome(delegated=(name, args))
            return await (work.plan(self, args, attachments) if name == "plan" else command.run(self, args))
        if self.front_end == "editor" and any(
            c.name == name and "chat" in c.front_ends for c in self.table() if not c.replaceable
        ):
            raise UsageError(tr("/{name} is not available here. Use the editor's own controls.", name=name))
        extra = await self.runtime.extensions.command(name)
        if extra and not extra.sends:
            return CommandOutcome(await extra.run(args))
        if extra or name in find_templates(self.runtime.settings):
            return await self.request(await self.expand(text), attachments)
        if "." in name or os.path.exists(f"/{name}"):
            return await self.request(text, attachments)
        raise self._unknown(name)
