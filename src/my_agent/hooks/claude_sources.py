"""Hooks declared for Claude Code, by a project or a plugin, and the user's consent to run them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from my_agent.hooks.claude_hook import ClaudeHook, Handler, read_matcher
from my_agent.i18n import msg, tr
from my_agent.models.base import Frozen
from my_agent.models.errors import UsageError, explain, os_reason
from my_agent.permissions.consent import confirm, quoted
from my_agent.ports import Interactor, Warn
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.jsonfile import read_json

EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop")


class _Group(Frozen):
    matcher: str | None = None
    hooks: tuple[dict[str, Any], ...]


class _Answer(Frozen):
    version: Literal[1] = 1
    source: str
    allowed: bool


class HookSource:
    """The hooks of a project or plugin. They run once the user agrees, and until they change."""

    def __init__(
        self, name: str, tables: Sequence[Any], variables: Mapping[str, str], answers_dir: Path, warn: Warn
    ) -> None:
        self.name = name
        self.hooks: list[ClaudeHook] = []
        self._warn = warn
        self._raised = False
        self._left_out: list[str] = []
        declared = {json.dumps(entry, sort_keys=True): entry for table in tables for entry in self._entries(table)}
        for event, matcher, handler in declared.values():
            try:
                self.hooks.append(ClaudeHook(event, read_matcher(matcher), Handler.model_validate(handler), variables))
            except (ValidationError, re.error) as error:
                self._left_out.append(f"{event} ({explain(error) if isinstance(error, ValidationError) else error})")
        if self._left_out:
            parts = ", ".join(dict.fromkeys(self._left_out))
            warn(tr("Of the hooks of {source}, these cannot run here: {parts}.", source=name, parts=parts))
        # By content, not by place, so that the answer holds in a project's worktrees and in a batch's copies.
        identity = json.dumps([variables.get("CLAUDE_PLUGIN_ROOT"), *declared])
        self._file = answers_dir / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"
        self.allowed = self._recorded()

    def listing(self) -> str:
        return quoted("\n".join(f"{hook.event}: {hook}" for hook in self.hooks))

    async def settle(self, interactor: Interactor | None) -> None:
        """Ask if there is no answer yet, and say so if the hooks stay off: a guard must not only seem to be on."""
        if self.allowed or self._raised:
            return
        if self.allowed is None:
            question = tr(
                "These hooks of {source} were written for Claude Code. They run outside the sandbox, with your rights. "
                "Run them from now on?",
                source=self.name,
            )
            if (allowed := await confirm(interactor, f"{question}\n\n{self.listing()}")) is not None:
                self.record(allowed)
        self._raised = True
        if not self.allowed:
            text = tr("The hooks of {source} are off. To run them: /hooks on, or --trust-hooks.", source=self.name)
            self._warn(text)

    def record(self, allowed: bool) -> None:
        self.allowed = allowed
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            replace_file(self._file, _Answer(source=self.name, allowed=allowed).model_dump_json().encode() + b"\n")
        except OSError as error:
            self._warn(msg("Cannot save {path}: {why}.", path=self._file, why=os_reason(error)))

    def _recorded(self) -> bool | None:
        """The stored answer. One that cannot be read, or is of a later version, is no consent."""
        try:
            return _Answer.model_validate_json(self._file.read_bytes()).allowed
        except (OSError, ValidationError):
            return None

    def _entries(self, table: Any) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for event, listed in table.items() if isinstance(table, dict) else [("hooks", None)]:
            try:
                groups = TypeAdapter(list[_Group]).validate_python(listed)
            except ValidationError as error:
                self._left_out.append(f"{event} ({explain(error)})")
                continue
            for group in groups:
                for handler in group.hooks:
                    if event not in EVENTS:
                        self._left_out.append(event)
                    elif (kind := handler.get("type", "command")) != "command":
                        self._left_out.append(f"{event} ({kind})")
                    else:
                        yield event, group.matcher or "", handler


def read_tables(places: Sequence[Path | dict[str, Any]], warn: Warn) -> list[Any]:
    """The `hooks` of settings files, or of a plugin's files and manifest. The last `disableAllHooks` decides."""
    tables, disabled = [], False
    for place in places:
        try:
            # A manifest may hold the table itself.
            data = read_json(place) if isinstance(place, Path) else {"hooks": place.get("hooks", place)}
        except UsageError as error:
            warn(tr("Hooks skipped. {error}", error=error))
            continue
        disabled = data.get("disableAllHooks", disabled)
        tables += [data["hooks"]] if data.get("hooks") else []
    return [] if disabled is True else tables
