"""The tool pipeline: validate, hook, policy, ask, run, truncate, hook."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from my_agent.agent import changes
from my_agent.agent.approval import DeniedError, authorize
from my_agent.agent.checks import try_check
from my_agent.agent.compactor import in_sight
from my_agent.agent.concurrency import started
from my_agent.agent.halt import Halt
from my_agent.agent.run import Run
from my_agent.context.fitting import clip, clip_result
from my_agent.context.repair import parse_arguments
from my_agent.diagnostics import log_failure
from my_agent.i18n import joined, msg
from my_agent.models.errors import ToolError, explain
from my_agent.models.events import Delta, QuestionAsked, ToolFinished, ToolStarted
from my_agent.models.evidence import Segment
from my_agent.models.messages import ToolCall
from my_agent.models.tools import MUTATING, Detail, Intent, Subagent, ToolResult
from my_agent.snapshots.store import SnapshotError
from my_agent.state.threads import Scope
from my_agent.store.redaction import MARKER
from my_agent.store.secret_files import may_hold_secrets
from my_agent.tools.base import CallContext, Tool
from my_agent.tools.delegation import ActivateSkillTool

MAX_RESULT_BYTES = 56_000
MAX_TOGETHER = 8
Delegate = Callable[[Run, Scope, str, Subagent, str], Awaitable[str]]


class Ready(NamedTuple):
    """A call that is authorized to run."""

    call: ToolCall
    tool: Tool[Any]
    raw: dict[str, Any]
    args: BaseModel
    intent: Intent
    reads: bool
    mutates: bool


@dataclass(frozen=True)
class Pipeline:
    run: Run
    scope: Scope
    allowed: Collection[str]
    delegate: Delegate
    own: Mapping[str, Tool[Any]] = field(default_factory=dict)
    """Tools that only this role has."""

    async def settle(self) -> None:
        """Give every open call its result. Reads run together; anything else waits for all before it."""
        reading: list[Ready] = []
        for call in list(self.run.state.thread(self.scope).open_calls.values()):
            # Reads change nothing, so those before this call need not end before it is prepared.
            ready = await self._prepare(call)
            if isinstance(ready, Ready) and ready.reads and len(reading) < MAX_TOGETHER:
                reading.append(ready)
                continue
            await self._run_together(reading)
            reading = []
            if isinstance(ready, ToolFinished):
                self.run.commit(ready, self.scope)
            elif ready.reads:
                reading = [ready]
            elif ready.mutates:
                await self._mutate(ready)
            else:
                await self._run_together([ready])
        await self._run_together(reading)

    def _finished(self, call: ToolCall, result: ToolResult, **more: Any) -> ToolFinished:
        return ToolFinished(call_id=call.id, name=call.name, result=result, role=self.scope.role, **more)

    def _skip(self, call: ToolCall, text: str) -> ToolFinished:
        return self._finished(call, ToolResult(text=text, status="skipped"))

    async def _prepare(self, call: ToolCall) -> Ready | ToolFinished:
        run = self.run
        if run.state.question:
            return self._skip(call, msg("Not run: a question to the user comes first."))
        try:
            tool, raw = self._find(call), self._parse(call)
            if await self._just_done(call, tool, raw):
                text = msg("Not run again: this same call just succeeded, and nothing has changed since.")
                return self._skip(call, text)
            allowed = await authorize(
                run, self.scope, call.id, tool, raw, for_check=call.name == "bash" and raw.get("check") is True
            )
        except Exception as error:
            return self._finished(call, _failure(call, error))
        intent = allowed.intent
        mutates = intent.effect in MUTATING and not allowed.read_only
        reads = intent.effect in ("read", "network") or (intent.effect == "execute" and not mutates)
        return Ready(call, tool, allowed.raw, allowed.args, intent, reads, mutates)

    def _find(self, call: ToolCall) -> Tool[Any]:
        tool = self.own.get(call.name) or self.run.services.tools.get(call.name)
        if tool is None or call.name not in self.allowed:
            why = f"There is no tool {call.name!r}" if tool is None else f"{call.name} is not allowed here"
            raise ToolError(f"{why}. You can use: {', '.join(self.allowed)}.")
        return tool

    def _parse(self, call: ToolCall) -> dict[str, Any]:
        if MARKER in call.arguments:
            raise ToolError(
                "Not run: the arguments hold a redaction marker in place of a secret. "
                "Quote only the text around it, and let programs read it from its file. "
                "If it is from an earlier session, read it again. The user can open a file with the rule secrets(PATH)."
            )
        cut_off = self.run.state.thread(self.scope).cut_off
        try:
            # Some providers send no text at all for a call without arguments.
            return parse_arguments(call.arguments if call.arguments or cut_off else "{}")
        except ValueError as error:
            raise ToolError(
                f"Not run: the arguments are not valid JSON ({error}). If they were cut off at the output limit, "
                "send less at a time: write the first part of a file, then add to it with edit."
            ) from None

    async def _just_done(self, call: ToolCall, tool: Tool[Any], raw: dict[str, Any]) -> bool:
        last = self.run.state.last_mutation
        if not (last and last.name == call.name and parse_arguments(last.arguments or "{}") == raw):
            return False
        if tool.effect == "execute":  # Once the model has seen its result, it may well mean to run it again.
            entries = reversed(self.run.state.thread(self.scope).entries)
            return last in next(entry.message.calls for entry in entries if entry.message.calls)
        return not await changes.drifted(self.run)

    def _started(self, ready: Ready) -> ToolStarted:
        call, subject = ready.call, clip(ready.intent.subject, 2000)
        return ToolStarted(
            call_id=call.id, name=call.name, subject=subject, mutating=ready.mutates, role=self.scope.role
        )

    async def _run_together(self, group: list[Ready]) -> None:
        if not group:
            return
        for ready in group:
            self.run.commit(self._started(ready), self.scope)
        async with started(self._execute(ready, []) for ready in group) as tasks:
            for ready, task in zip(group, tasks, strict=True):
                result, seconds = await task
                is_skill = isinstance(ready.tool, ActivateSkillTool) and result.status == "ok"
                if is_skill and any(result.text in message.text for message in in_sight(self.run, self.scope)):
                    result = ToolResult(text="This skill is already active: its instructions are above.")
                if result.detail and result.detail.question:
                    self.run.commit(QuestionAsked(question=result.detail.question), self.scope)
                self.run.commit(self._finished(ready.call, result, seconds=seconds), self.scope)

    async def _mutate(self, ready: Ready) -> None:
        run = self.run
        for path in ready.intent.paths:
            run.services.snapshots.watch_path(path)
        output: list[str] = []
        result: ToolResult | None = None
        seconds = 0.0

        async def finish(segment: Segment) -> None:
            text = f"Cancelled while it ran; it may have had part of its effect.\n{''.join(output)}".strip()
            await self._close(ready.call, segment, result or ToolResult(text=text, status="cancelled"), seconds)

        # A file tool changes what it names and no more, but a hook after it may run a formatter.
        knows = ready.intent.effect == "write" and not run.services.hooks.run_after(ready.call.name)
        async with changes.recorded(run, self.scope, self._started(ready), finish, ready.intent.paths if knows else ()):
            result, seconds = await self._execute(ready, output)

    async def _close(self, call: ToolCall, segment: Segment, result: ToolResult, seconds: float) -> None:
        """Log the end of a mutation, first putting back any protected file that it changed."""
        run, after = self.run, segment.after
        if after != segment.before and (touched := await changes.protected_among(run, [segment])):
            outcome = await run.services.snapshots.restore(touched)
            after = await changes.snapshot(run)
            done = [msg("{path} was put back", path=path) for path in outcome.restored]
            done += [msg("{path} could not be put back", path=path) for path in outcome.kept]
            note = msg("Protected files must not change: {done}.", done=joined(", ", done))
            aside = msg("What was deleted or overwritten is set aside in {folder}", folder=outcome.folder)
            run.warn(joined(" ", (note, aside)) if outcome.folder else note)
            result = result.model_copy(
                update={"text": msg("{text}\n[{note}]", text=result.text, note=note), "status": "error"}
            )
        run.commit(self._finished(call, result, seconds=seconds, snapshot=after), self.scope)

    async def _execute(self, ready: Ready, output: list[str]) -> tuple[ToolResult, float]:
        run, scope, call = self.run, self.scope, ready.call

        def progress(text: str) -> None:
            output[:] = ["".join((*output, text[-2000:]))[-2000:]]
            run.services.emit(Delta("output", text, scope.role, scope.step, scope.parent_call, call.id))

        async def spawn(subagent: Subagent, task: str) -> str:
            return await self.delegate(run, scope, call.id, subagent, task)

        as_check = partial(try_check, run, scope, progress)
        context = CallContext(progress, spawn, run.todos, tuple(run.state.model_checks), as_check)
        began = time.monotonic()
        try:
            result = await ready.tool.run(ready.args, context)
        except Exception as error:
            result = _failure(call, error)
        seconds = round(time.monotonic() - began, 3)
        # The result of writing shows only the files that it names, and the search is slow in a large workspace.
        if ready.intent.effect != "write" or any(map(may_hold_secrets, ready.intent.paths)):
            await asyncio.to_thread(run.services.redactor.learn_files, ready.intent.subject)
        result = self._with_instructions(ready, self._truncated(call.name, result))
        return await run.services.hooks.after_tool(call.name, ready.raw, result), seconds

    def _truncated(self, tool: str, result: ToolResult) -> ToolResult:
        limit = min(MAX_RESULT_BYTES, self.run.room(self.scope))  # In bytes, about a third of the room.
        if (text := clip_result(tool, result.text, limit)) == result.text:
            return result if text else result.model_copy(update={"text": "(no output)"})
        detail = result.detail or Detail()
        spill = detail.spill or str(self.run.services.spill.save(result.text))
        text += f"\n[The whole result is in {spill}; read it in parts, or search it.]"
        return result.model_copy(update={"text": text, "detail": detail.model_copy(update={"spill": spill})})

    def _with_instructions(self, ready: Ready, result: ToolResult) -> ToolResult:
        """The result with a folder's own instructions, if this is the first call that touches it."""
        text = result.text
        for name, instructions in self.run.services.instructions.nested(ready.intent.paths):
            if (self.scope, name) not in self.run.told:
                self.run.told.add((self.scope, name))
                text += f"\n\n[The project's instructions for this folder, from {name}]\n{instructions}"
        return result if text is result.text else result.model_copy(update={"text": text})


def _failure(call: ToolCall, error: Exception) -> ToolResult:
    """The result for a tool's failure. What stops the whole run passes through."""
    if isinstance(error, Halt | SnapshotError):
        raise error
    if isinstance(error, ValidationError):
        text = f"Wrong arguments for {call.name}: {explain(error)}."
    elif isinstance(error, ToolError):
        text = str(error)
    else:
        log_failure("tool_failed", tool=call.name)
        text = f"{call.name} failed: {type(error).__name__}: {error}"
    return ToolResult(text=text, status="denied" if isinstance(error, DeniedError) else "error")
