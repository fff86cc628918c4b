"""A shell command as a hook: one JSON object in, and at most one out."""

import json
import re
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from my_agent.hooks.claude_protocol import REPLY_KEYS, Scene, event_at, read_reply
from my_agent.hooks.process import BLOCKING_EXIT, MAX_REASON_BYTES, run_hook
from my_agent.hooks.verdicts import Block, HookError, Reply
from my_agent.models.config import HookCommand, HookPoint
from my_agent.models.errors import explain
from my_agent.models.messages import Message, ModelRequest

VERSION = 1

_CHANGES: dict[HookPoint, tuple[str, type]] = {
    "user_input": ("text", str),
    "before_tool": ("arguments", dict),
    "after_tool": ("result", str),
    "before_finish": ("answer", str),
}


class CommandHook:
    """A configured command, called as a Python hook at the same point would be.

    It is sent Claude Code's fields beside ours, and may reply in either protocol, since its script may be for either.
    """

    def __init__(self, point: HookPoint, config: HookCommand, scene: Scene) -> None:
        self._point = point
        self._config = config
        self._scene = scene

    def __str__(self) -> str:
        return self._config.command

    async def __call__(self, *values: Any) -> Reply:
        workspace, event = self._scene.workspace, event_at(self._point, values, self._scene)
        sent = {"v": VERSION, "point": self._point, "workspace": str(workspace), **self._describe(*values), **event}
        await self._scene.vet(self._config.command)
        ended = await run_hook(["/bin/sh", "-c", self._config.command], sent, workspace, self._config.timeout, {})
        if ended.code == BLOCKING_EXIT:
            return Reply(Block(ended.complaint or ended.output[-MAX_REASON_BYTES:]))
        if ended.code != 0:
            raise HookError(f"it exited with {ended.code}. {ended.complaint}".strip())
        reply = _parse(ended.output)
        # What was sent may come back, so a filter such as `jq` is a hook. Any other key is a slip.
        if unknown := reply.keys() - sent.keys() - {"block"} - (REPLY_KEYS if event else set()):
            raise HookError(f"its reply has unknown keys: {', '.join(sorted(unknown))}")
        value = self._value(reply, sent, values)
        if not reply.keys() & REPLY_KEYS:
            return Reply(value)
        theirs = read_reply(event["hook_event_name"], reply, sent.get("tool", ""))
        return theirs if value is None or isinstance(theirs.value, Block) else theirs._replace(value=value)

    def _value(self, reply: dict[str, Any], sent: dict[str, Any], values: tuple[Any, ...]) -> Any:
        if reply.get("v", VERSION) != VERSION:
            raise HookError(f"its reply is not of version {VERSION}")
        if (reason := reply.get("block")) not in (None, False):
            return Block(reason if isinstance(reason, str) else "")
        if self._point == "before_model":
            return _changed_request(values[0], {key: value for key, value in reply.items() if value != sent.get(key)})
        key, kind = _CHANGES[self._point]
        if key in reply and not isinstance(reply[key], kind):
            raise HookError(f"`{key}` in its reply must be {'a string' if kind is str else 'an object'}")
        return None if reply.get(key) == sent[key] else reply.get(key)

    def _describe(self, *values: Any) -> dict[str, Any]:
        match self._point, values:
            case "before_model", (request,):
                messages = [message.model_dump(mode="json", exclude_none=True) for message in request.messages]
                return {"role": request.role, "step": request.step, "system": request.system, "messages": messages}
            case "before_tool", (tool, arguments):
                return {"tool": tool, "arguments": arguments}
            case "after_tool", (tool, arguments, result):
                return {"tool": tool, "arguments": arguments, "status": result.status, "result": result.text}
        return {_CHANGES[self._point][0]: values[0]}


def _parse(output: str) -> dict[str, Any]:
    """Read the reply, which starts at the first line that opens an object: linters may print before it."""
    opening = re.search(r"(?m)^[ \t]*\{", output)
    if opening is None:
        return {}
    try:
        reply: dict[str, Any] = json.loads(output[opening.start() :])
    except ValueError as error:
        raise HookError(f"its reply is not valid JSON: {error}") from None
    return reply


def _changed_request(request: ModelRequest, changes: dict[str, Any]) -> ModelRequest:
    system, messages = changes.get("system", request.system), changes.get("messages", request.messages)
    if not isinstance(system, str) or not isinstance(messages, list | tuple):
        raise HookError("in its reply `system` must be a string and `messages` a list")
    try:
        return replace(request, system=system, messages=tuple(map(Message.model_validate, messages)))
    except ValidationError as error:
        raise HookError(f"a message in its reply is wrong: {explain(error)}") from None
