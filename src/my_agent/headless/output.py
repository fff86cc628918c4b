"""The three forms of `--output`."""

import asyncio
import contextlib
import sys
from collections.abc import Iterable, Sequence
from typing import Literal, TextIO

from my_agent.app.bus import Subscription
from my_agent.headless.progress import Progress
from my_agent.i18n import tr
from my_agent.models.events import Event, Update
from my_agent.models.plans import Plan
from my_agent.models.results import RunResult
from my_agent.models.states import Reason, State
from my_agent.state.reducer import fold
from my_agent.store.codec import encode
from my_agent.view.result import result_of
from my_agent.view.text import printable

Output = Literal["text", "json", "jsonl"]
PROGRESS_SECONDS = 0.1
"""Progress is for people, so what comes within this time is printed together."""


def write(stream: TextIO, text: str) -> None:
    """Write and flush. A reader that has gone away, as `head` does, is no reason to stop a run."""
    if text:
        with contextlib.suppress(OSError):
            stream.write(text)
            stream.flush()


def _jsonl(updates: Iterable[Update]) -> str:
    return "".join(f"{encode(update).decode()}\n" for update in updates if isinstance(update, Event))


async def follow(subscription: Subscription, output: Output) -> None:
    """Print updates until the subscription is closed. A thread writes them, so that a full pipe holds up no run."""
    progress = Progress()
    async for first in subscription:
        updates = [first, *subscription.drain()]
        if output == "jsonl" and (lines := _jsonl(updates)):
            await asyncio.to_thread(write, sys.stdout, lines)
        if lines := "".join(map(progress.text, updates)):
            await asyncio.to_thread(write, sys.stderr, lines)
        if output != "jsonl":
            await subscription.rest(PROGRESS_SECONDS)


def _answer(result: RunResult) -> str:
    """The text for stdout. An unfinished run's answer is labelled, since it may claim a false success."""
    if result.state == State.COMPLETED:
        text = result.answer
    elif result.plan and result.reason == Reason.PLAN_READY:
        text = "\n".join(_plan_lines(result.plan)).strip()
    elif result.state == State.NEEDS_INPUT:
        text = result.question
    else:
        text = result.answer and f"{tr('[Not verified: the run ended {state}.]', state=result.state)}\n{result.answer}"
    return f"{printable(text)}\n" if text else ""


def _plan_lines(plan: Plan) -> Iterable[str]:
    yield plan.goal
    for number, step in enumerate(plan.steps, 1):
        yield f"\n{number}. {step.id}: {step.goal}"
        yield from (f"   - {criterion}" for criterion in step.completion_criteria)
        yield from (f"   $ {check}" for check in step.checks)


def report(result: RunResult, output: Output) -> None:
    if output != "jsonl":
        write(sys.stdout, _answer(result) if output == "text" else f"{result.model_dump_json()}\n")
    write(sys.stderr, Progress().closing(result))


def replay(events: Sequence[Event], output: Output) -> None:
    result = result_of(fold(events))
    if output == "text":
        progress = Progress(sys.stdout, full=True)
        write(sys.stdout, "".join(map(progress.text, events)) + _answer(result) + progress.closing(result))
    else:
        write(sys.stdout, _jsonl(events) if output == "jsonl" else f"{result.model_dump_json()}\n")
