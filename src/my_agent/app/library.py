"""The agent inside another Python program."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from typing import Any, Literal, Self, TypedDict, Unpack, get_args

from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.app.verification import checked_out, whole_repository
from my_agent.config.loading import Flags, load_settings
from my_agent.hooks.extension import Extension
from my_agent.models.config import HookPoint, Mode, PlanMode
from my_agent.models.errors import UsageError
from my_agent.models.events import Delta, Event, Update
from my_agent.models.messages import Thinking
from my_agent.models.results import RunResult
from my_agent.state.reducer import fold
from my_agent.store.events import JsonlEventStore
from my_agent.view.result import result_of


class Options(TypedDict, total=False):
    """Each means what the flag of the same name means."""

    config: str | os.PathLike[str]
    workspace: str | os.PathLike[str]
    model: str
    thinking: Thinking
    mode: Mode
    plan: PlanMode
    checks: Sequence[str]
    suites: Sequence[str]
    protect: Sequence[str]
    require_checks: bool
    require_proof: bool
    require_tested: bool
    no_suite: bool
    env: Sequence[str]
    timeout: float
    max_cost: float
    trust: bool
    user: str
    session: str
    no_session: bool


@dataclass(frozen=True)
class Replay:
    events: list[Event]
    result: RunResult


def _choice(options: Options) -> SessionChoice:
    return SessionChoice("named", options["session"]) if "session" in options else SessionChoice()


def _flags(options: Options) -> Flags:
    given: dict[str, Any] = {name: value for name, value in options.items() if name != "session"}
    if unknown := given.keys() - Options.__optional_keys__:
        raise TypeError(f"unknown option {min(unknown)!r}")
    if given.get("plan", "auto") not in get_args(PlanMode):
        raise UsageError(f"plan must be one of {', '.join(get_args(PlanMode))}.")
    for name in given.keys() & {"checks", "suites", "protect", "env"}:
        # A lone string would otherwise be taken letter by letter.
        given[name] = (given[name],) if isinstance(given[name], str) else tuple(given[name])
    return Flags(**given)


class Agent:
    """One session in one workspace. Use it with `async with`, which ends its child processes on the way out."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._choice = _choice(options)
        self._runtime = Runtime(load_settings(_flags(options)))
        self._closers = AsyncExitStack()
        self._session: Session | None = None
        self.result: RunResult | None = None
        """Of the last run that ended."""

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closers:
            await closers.enter_async_context(self._runtime)
            self._session = closers.enter_context(closing(Session.open(self._runtime, self._choice)))
            self._closers = closers.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._session:
            self._session.cancel()
            while self._session.running:  # A stream that was left half read is still winding down.
                await asyncio.sleep(0.01)
        self._session = None
        await self._closers.aclose()

    def add_tool(
        self, function: Callable[..., Any], *, effect: Literal["read", "external"] = "external", name: str | None = None
    ) -> None:
        """Offer a typed function to the model. Its docstring is the description."""
        extension = Extension()
        extension.add_tool(function, effect=effect, name=name)
        self._runtime.extensions.install(extension)

    def add_hook(self, point: HookPoint, function: Callable[..., Any], *, tools: str = "*") -> None:
        self._runtime.extensions.hooks.add(point, function, tools)

    async def run(self, request: str) -> RunResult:
        """Run one request to its end. A run that fails is a result; only wrong usage raises."""
        self.result = await self._open().submit(request)
        # The run has ended as CANCELLED; a caller that was itself cancelled, as by `asyncio.timeout`, must hear of it.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        return self.result

    async def stream(self, request: str) -> AsyncGenerator[Update, None]:
        """The run's updates as they happen. Afterwards its outcome is in `result`."""
        subscription = self._runtime.bus.subscribe()
        task = asyncio.create_task(self.run(request))
        task.add_done_callback(lambda _: subscription.close())
        try:
            async for update in subscription:
                if not (isinstance(update, Delta) and update.kind in ("call", "arguments")):
                    yield update
        finally:
            if not task.done():
                self.cancel()
            await task

    def steer(self, text: str) -> None:
        if not self._open().running:
            raise UsageError("There is no run to steer.")
        self._open().steer(text)

    def cancel(self) -> None:
        if self._session:
            self._session.cancel()

    def _open(self) -> Session:
        if self._session is None:
            raise UsageError("Use the agent inside `async with`.")
        return self._session


def run(request: str, *, tools: Iterable[Callable[..., Any]] = (), **options: Unpack[Options]) -> RunResult:
    """One request, blocking until it ends."""

    async def once() -> RunResult:
        async with Agent(**options) as agent:
            for function in tools:
                agent.add_tool(function)
            return await agent.run(request)

    return asyncio.run(once())


def verify(
    base: str | None = None,
    *,
    request: str | None = None,
    head: str | None = None,
    accept: Sequence[str] = (),
    **options: Unpack[Options],
) -> RunResult:
    """Check the uncommitted change or, with `base`, all since the merge base. Only a `request` calls a model."""
    settings, folder = whole_repository(_flags(options), base)
    keys = (accept,) if isinstance(accept, str) else accept
    with checked_out(settings, base, head, request, folder, keys) as (settings, asked):

        async def once() -> RunResult:
            async with Runtime(settings, isolation=asked.isolation, servers=False) as runtime:
                with closing(Session.open(runtime, _choice(options))) as session:
                    return await session.verify(asked)

        return asyncio.run(once())


def replay(run: str = "last", **options: Unpack[Options]) -> Replay:
    """A stored run, by its id, a unique prefix or `last`. It calls no model and runs no tool."""
    settings = load_settings(_flags(options))
    store = JsonlEventStore(settings.runs_dir)
    events = store.replay(store.resolve(run, settings.workspace, settings.user))
    return Replay(events, result_of(fold(events)))
