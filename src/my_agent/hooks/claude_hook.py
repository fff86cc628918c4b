"""One command hook from a Claude Code settings file or plugin: when it fires, and what its exit means."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, PositiveFloat

from my_agent.hooks.claude_protocol import MAX_TEXT, Scene, read_reply
from my_agent.hooks.process import BLOCKING_EXIT, run_hook
from my_agent.hooks.verdicts import Block, HookError, Reply
from my_agent.models.base import Frozen
from my_agent.models.config import Filled
from my_agent.permissions.rules import Rule
from my_agent.shell.syntax import UnreadableError, parse
from my_agent.shell.wrappers import unwrap

_CONDITION = re.compile(r"([^()\s]+)(?:\((.*)\))?", re.DOTALL)


class Handler(Frozen):
    command: Filled
    args: tuple[str, ...] | None = None
    shell: str = "sh"
    timeout: PositiveFloat | None = None
    condition: str = Field("", alias="if")
    background: bool = Field(False, alias="async")


class ClaudeHook(NamedTuple):
    event: str
    matcher: Callable[[str], object]
    handler: Handler
    variables: Mapping[str, str]

    def __str__(self) -> str:
        return " ".join([self.handler.command, *(self.handler.args or ())])

    @property
    def name(self) -> str:
        return f"The {self.event} hook `{self}`"

    def fires(self, event: Mapping[str, Any], tool: str, scene: Scene) -> bool:
        if event.get("hook_event_name") != self.event:
            return False
        if tool:
            names = [*scene.names(tool), tool]
            return any(map(self.matcher, names)) and _holds(self.handler.condition, names, event, scene.workspace)
        return not self.handler.condition and ("source" not in event or bool(self.matcher(event["source"])))

    async def run(self, event: Mapping[str, Any], tool: str, scene: Scene) -> Reply:
        """Run the hook. Raises `HookError` for what Claude Code calls a non-blocking error."""
        await scene.vet(str(self), self.variables.values())
        if data_dir := self.variables.get("CLAUDE_PLUGIN_DATA"):
            with suppress(OSError):
                Path(data_dir).mkdir(parents=True, exist_ok=True)
        timeout = self.handler.timeout or (30 if self.event == "UserPromptSubmit" else 600)
        ended = await run_hook(self._argv(scene.workspace), event, scene.workspace, timeout, self.variables)
        data = _object(ended.output)
        if ended.code == BLOCKING_EXIT:
            reply = Reply()
            with suppress(HookError):
                reply = read_reply(self.event, data or {}, tool)
            return reply if isinstance(reply.value, Block) else reply._replace(value=Block(ended.complaint))
        if data is not None:
            return read_reply(self.event, data, tool)
        if ended.code != 0:
            raise HookError(f"it exited with {ended.code}. {ended.complaint}".strip())
        return Reply(context=ended.output[:MAX_TEXT] if self.event in ("UserPromptSubmit", "SessionStart") else "")

    def _argv(self, workspace: Path) -> list[str]:
        handler = self.handler
        if handler.args is None:
            return [handler.shell, "-c", handler.command]
        known = {"CLAUDE_PROJECT_DIR": str(workspace), **self.variables}
        words = (handler.command, *handler.args)
        return [re.sub(r"\$\{(\w+)\}", lambda found: known.get(found[1], found[0]), word) for word in words]


def read_matcher(text: str) -> Callable[[str], object]:
    """Read a matcher: names between `|` or commas, or an unanchored pattern. Raises `re.error`."""
    if text in ("", "*"):
        return lambda _: True
    if re.fullmatch(r"[\w ,|-]+", text, re.ASCII):
        return {name.strip() for name in re.split("[|,]", text)}.__contains__
    return re.compile(text).search


def _object(output: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return dict(json.loads(output)) if output.startswith("{") else None
    return None


def _holds(condition: str, names: Sequence[str], event: Mapping[str, Any], workspace: Path) -> bool:
    """Whether the permission rule in `if` matches. Where that is unknown the hook runs, as in Claude Code."""
    if not (form := _CONDITION.fullmatch(condition.strip())):
        return True
    tool, pattern, given = form[1], form[2], event["tool_input"]
    covered = [*names, "Edit"] if "Write" in names else names  # A rule for Edit is for every tool that edits.
    if not any(Rule(condition, tool.lower(), None).names(name) or name.startswith(f"{tool}__") for name in covered):
        return False
    if pattern and tool == "Bash":
        return _runs(Rule(condition, "bash", re.sub(r":\*$", " *", pattern)), str(given.get("command")))
    if pattern and isinstance(path := given.get("file_path"), str):
        rule = Rule(condition, "write", os.path.expanduser(re.sub("^//", "/", pattern)))
        return rule.covers_path(Path(path), workspace, anywhere=True)
    return True


def _runs(rule: Rule, text: str) -> bool:
    try:
        script = unwrap(parse(text))
    except UnreadableError:
        return True
    if script.doubt or rule.covers_text(text):
        return True
    # A word that is settled only when the command runs may be anything after the program's name.
    unknown = [c for c in script.commands if not all(word.known for word in c.words)]
    if any(not c.words[0].known or (rule.pattern or "").split()[:1] == [c.program] for c in unknown):
        return True
    return any(rule.covers_text(" ".join([command.program, *command.arguments])) for command in script.commands)
