"""Runs one request, or resumes a run, without a user interface."""

import asyncio
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from my_agent.app.bus import Subscription
from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.commands.controller import Controller
from my_agent.headless.output import Output, follow, report
from my_agent.models.config import Mode
from my_agent.models.results import RunResult
from my_agent.models.states import State

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_EXIT_SECONDS = 3
Work = Callable[[Session], Awaitable[RunResult]]


@contextmanager
def on_stop_signals(stop: Callable[[], object]) -> Iterator[list[int]]:
    """Call `stop` on each signal to stop. The list collects those that came."""
    loop, received = asyncio.get_running_loop(), list[int]()

    def handle(number: int) -> None:
        received.append(number)
        stop()

    # Under nohup, or in a shell's background job, a signal is ignored on purpose.
    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    for number in heeded:
        loop.add_signal_handler(number, handle, number)
    try:
        yield received
    finally:
        for number in heeded:
            loop.remove_signal_handler(number)


def run_request(
    runtime: Runtime, choice: SessionChoice, text: str, output: Output, piped: str = "", afresh: bool = False
) -> int:
    """Run one request. `afresh` starts a new run even where the session has an unfinished one."""

    async def work(session: Session) -> RunResult:
        if afresh:
            session.set_aside()
        controller = Controller(runtime, session)  # It also goes back to the session's model.
        return await session.submit(await controller.expand(text) if text.startswith("/") else text, piped)

    return _reported(runtime, lambda: Session.open(runtime, choice), work, output)


def resume_run(runtime: Runtime, run_id: str, answer: str | None, mode: Mode | None, output: Output) -> int:
    work = partial(Session.resume, run_id=run_id, answer=answer, mode=mode)
    return _reported(runtime, lambda: Session.of_run(runtime, run_id), work, output)


def _reported(runtime: Runtime, open_session: Callable[[], Session], work: Work, output: Output) -> int:
    result, code = asyncio.run(attend(runtime, open_session, work, partial(follow, output=output)))
    report(result, output)
    return code


async def attend(
    runtime: Runtime, open_session: Callable[[], Session], work: Work, show: Callable[[Subscription], Awaitable[None]]
) -> tuple[RunResult, int]:
    """Do the work while its updates are shown. Returns the result and the exit code."""
    subscription = runtime.bus.subscribe()
    printer = asyncio.ensure_future(show(subscription))
    session: Session | None = None
    try:
        # The handlers stay until the runtime has closed, so that a second Ctrl+C cannot leave children behind.
        with on_stop_signals(lambda: session.cancel() if session else None) as received:
            async with runtime:
                with closing(open_session()) as session:
                    result = await work(session)
    finally:
        subscription.close()
        await printer
    if not (received and result.state == State.CANCELLED):
        return result, result.exit_code
    _leave_threads(code := 128 + received[0])
    return result, code


def _leave_threads(code: int) -> None:
    """A thread cannot be cancelled, so neither the result nor the exit waits for one that is still computing."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
    timer = threading.Timer(_EXIT_SECONDS, os._exit, [code])
    timer.daemon = True
    timer.start()
