"""The five points at which users' code has a say."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Generic, NamedTuple, TypeVar, get_args

from my_agent.hooks.claude_hook import ClaudeHook
from my_agent.hooks.claude_protocol import Scene, event_at
from my_agent.hooks.claude_sources import HookSource
from my_agent.hooks.command import CommandHook
from my_agent.hooks.verdicts import Block, HookError, Reply
from my_agent.i18n import msg
from my_agent.models.config import HookCommand, HookPoint, Mode
from my_agent.models.errors import UsageError
from my_agent.models.messages import Message, ModelRequest, ToolSpec, clean
from my_agent.models.tools import ToolResult
from my_agent.permissions.trust import scripts
from my_agent.ports import Interactor, Warn
from my_agent.tools.function import invoke

T = TypeVar("T")

_GUARDS: frozenset[HookPoint] = frozenset({"user_input", "before_tool", "before_finish"})
_RETURNS: dict[HookPoint, tuple[type, ...]] = {
    "user_input": (str, Block),
    "before_model": (ModelRequest,),
    "before_tool": (dict, Block),
    "after_tool": (str, ToolResult, Block),
    "before_finish": (Block,),
}


class Passed(NamedTuple, Generic[T]):
    """A value after the hooks, and the reason if one of them stopped it."""

    value: T
    blocked: str | None = None
    ask: str | None = None
    """The reason, if one of them wants the user's approval."""
    notes: tuple[str, ...] = ()
    """What they have to tell the model."""


@dataclass(frozen=True)
class Hook:
    point: HookPoint
    function: Callable[..., Any]
    tools: str = "*"
    """Globs between `|`, commas or spaces; they matter only at the two tool points."""

    def __post_init__(self) -> None:
        if self.point not in get_args(HookPoint):
            raise UsageError(f"There is no hook point {self.point!r}. Use {', '.join(get_args(HookPoint))}.")

    @property
    def name(self) -> str:
        return f"The {self.point} hook `{getattr(self.function, '__name__', self.function)}`"

    def covers(self, tool: str) -> bool:
        # A guard copied from Claude Code, with `Bash` or `mcp__db__.*` in it, must not silently guard nothing.
        globs = re.split(r"[|,\s]+", self.tools.lower().replace(".*", "*") or "*")
        return any(fnmatchcase(tool.lower(), form) for glob in globs for form in (glob, glob.replace("__", "_")))


class Hooks:
    """All hooks. They run in the order added, each on what the one before left; Claude Code's come last."""

    def __init__(
        self,
        commands: Mapping[HookPoint, Sequence[HookCommand]],
        sources: Sequence[HookSource],
        scene: Scene,
        warn: Warn,
    ) -> None:
        self.sources = sources
        self.stop: str | None = None
        """The reason, once a hook has said that the run must end."""
        self._scene = scene
        self._warn = warn
        self._hooks: list[Hook] = []
        self._greeted: set[str] = set()
        self._greeting: list[str] = []
        self._for_result: dict[tuple[str, str], tuple[str, ...]] = {}
        """Notes from before a call, which reach the model with its result."""
        self._background: set[asyncio.Task[Reply]] = set()
        for point, configured in commands.items():
            for command in configured:
                self.add(point, CommandHook(point, command, scene), command.tools)
                scene.agreed |= scripts(command.command, scene.workspace)
        for hook in (hook for source in sources for hook in source.hooks):
            scene.agreed |= scripts(str(hook), scene.workspace, hook.variables.values())

    def add(self, point: HookPoint, function: Callable[..., Any], tools: str = "*") -> None:
        self._hooks.append(Hook(point, function, tools))

    async def begin(self, session_id: str, mode: Mode, resumed: bool, interactor: Interactor | None) -> None:
        """Prepare for a run. A session's first also starts its `SessionStart` hooks."""
        self._scene.session_id, self._scene.mode, self._scene.sent_back, self.stop = session_id, mode, False, None
        self._scene.interactor = interactor
        for source in self.sources:
            await source.settle(interactor)
        if session_id not in self._greeted and any(source.allowed for source in self.sources):
            event = self._scene.event("SessionStart", source="resume" if resumed else "startup")
            replies = [await self._ask_imported(hook, event, "") for hook in self._imported()]
            self._greeting = [note for reply in replies for note in _notes(reply)]
            self._greeted.add(session_id)

    async def aclose(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    async def user_input(self, text: str) -> Passed[str]:
        passed = await self._chain("user_input", text)
        if passed.blocked is not None:
            return passed
        greeting, self._greeting = self._greeting, []
        return passed._replace(notes=(*greeting, *passed.notes))

    async def before_model(self, request: ModelRequest) -> ModelRequest:
        return (await self._chain("before_model", request)).value

    async def before_tool(self, name: str, arguments: dict[str, Any]) -> Passed[dict[str, Any]]:
        passed = await self._chain("before_tool", arguments, name)
        if passed.notes:
            self._for_result[name, repr(passed.value)] = passed.notes
        return passed

    def run_after(self, tool: str) -> bool:
        return bool(self._at("after_tool", tool))

    async def after_tool(self, name: str, arguments: dict[str, Any], result: ToolResult) -> ToolResult:
        for hook in self._at("after_tool", name):
            reply = await self._ask(hook, "after_tool", name, (name, arguments, result))
            value = reply.value
            if isinstance(value, Block):
                # The call has happened, so all that is left is to tell the model.
                value = f"{result.text}\n\nA hook objected: {value.reason}"
            if value is not None:
                result = result.model_copy(update={"text": value}) if isinstance(value, str) else value
            result = _with_notes(result, _notes(reply))
        return _with_notes(result, self._for_result.pop((name, repr(arguments)), ()))

    async def before_finish(self, answer: str) -> Passed[str]:
        passed = await self._chain("before_finish", answer)
        self._scene.sent_back |= passed.blocked is not None
        return passed

    async def _chain(self, point: HookPoint, value: T, tool: str = "") -> Passed[T]:
        ask, notes = None, []
        for hook in self._at(point, tool):
            reply = await self._ask(hook, point, tool, (tool, value) if tool else (value,))
            if isinstance(reply.value, Block):
                return Passed(value, reply.value.reason or msg("{hook} refused it.", hook=hook.name))
            value = value if reply.value is None else reply.value
            if reply.ask is not None:
                ask = reply.ask or msg("{hook} wants this approved.", hook=hook.name)
            notes += _notes(reply)
        return Passed(value, self.stop if point in ("user_input", "before_tool") else None, ask, tuple(notes))

    def _at(self, point: HookPoint, tool: str) -> list["Hook | ClaudeHook"]:
        names = (tool, *self._scene.names(tool))
        own = [hook for hook in self._hooks if hook.point == point and (not tool or any(map(hook.covers, names)))]
        return [*own, *self._imported()]

    async def _ask(self, hook: "Hook | ClaudeHook", point: HookPoint, tool: str, values: tuple[Any, ...]) -> Reply:
        if isinstance(hook, Hook):
            return await self._heard(hook.name, _call(hook, values), point in _GUARDS)
        return await self._ask_imported(hook, event_at(point, values, self._scene), tool)

    def _imported(self) -> list[ClaudeHook]:
        return [hook for source in self.sources if source.allowed for hook in source.hooks]

    async def _ask_imported(self, hook: ClaudeHook, event: dict[str, Any], tool: str) -> Reply:
        if not hook.fires(event, tool, self._scene):
            return Reply()
        if not hook.handler.background:
            return await self._heard(hook.name, hook.run(event, tool, self._scene), guards=False)

        async def unheard() -> Reply:
            await hook.run(event, tool, self._scene)
            return Reply()

        task = asyncio.create_task(self._heard(hook.name, unheard(), guards=False))
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return Reply()

    async def _heard(self, name: str, replying: Awaitable[Reply], guards: bool) -> Reply:
        """Get a hook's reply. A failure is a warning, and from a hook that `guards`, a block too."""
        try:
            reply = await replying
        except Exception as error:
            cause = str(error) if isinstance(error, HookError) else f"{type(error).__name__}: {error}"
            message = msg("{hook} failed: {cause}", hook=name, cause=cause)
            self._warn(message)
            return Reply(Block(message) if guards else None)
        if reply.notice:
            self._warn(clean(reply.notice))
        if reply.stop is not None:
            self.stop = clean(reply.stop) or f"{name} ended the run."
        if isinstance(reply.value, Block):
            return reply._replace(value=Block(clean(str(reply.value.reason))))
        return reply._replace(value=clean(reply.value)) if isinstance(reply.value, str) else reply


def _with_notes(result: ToolResult, notes: Sequence[str]) -> ToolResult:
    return result.model_copy(update={"text": "\n\n".join([result.text, *notes])}) if notes else result


def _notes(reply: Reply) -> list[str]:
    return [f"[From a hook] {clean(reply.context)}"] if reply.context else []


async def _call(hook: Hook, values: tuple[Any, ...]) -> Reply:
    # A hook gets its own copy of a call's arguments: only what it returns has an effect.
    returned = await invoke(hook.function, *(deepcopy(v) if isinstance(v, dict) else v for v in values))
    reply = returned if isinstance(returned, Reply) else Reply(returned)
    if reply.value is not None:
        _check(hook.point, reply.value)
    return reply


def _check(point: HookPoint, reply: object) -> None:
    """Refuse a wrong value from a hook, which would end the run on reaching the log or the wire."""
    if not isinstance(reply, _RETURNS[point]):
        wanted = ", ".join(kind.__name__ for kind in _RETURNS[point])
        raise HookError(f"it returned {type(reply).__name__}, not {wanted} or None")
    if isinstance(reply, ModelRequest) and not (
        isinstance(reply.system, str)
        and reply.messages
        and all(isinstance(message, Message) for message in reply.messages)
        and all(isinstance(tool, ToolSpec) for tool in reply.tools)
    ):
        raise HookError("a request needs text in `system`, one or more Message in `messages` and ToolSpec in `tools`")
