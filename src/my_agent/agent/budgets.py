"""A run's budgets: how much of each is used, and stopping when one is spent."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from my_agent.agent.halt import Halt
from my_agent.agent.run import Run
from my_agent.i18n import msg
from my_agent.models.states import Reason

NEAR = 0.8
"""The share of a budget at which the model is warned."""
TIME_FOR_WORK = 0.9
"""The share of the time limit after which the executor is stopped, so that its work can still be checked."""
UNATTENDED_SECONDS = 4 * 3600


class Budget(NamedTuple):
    used: float
    limit: float
    unit: str
    halt: Halt


def in_force(run: Run) -> Iterator[Budget]:
    spent, calls = run.state.spent, run.config.planning.max_model_calls
    words = msg("All {n} model calls are spent (planning.max_model_calls).", n=calls)
    yield Budget(spent.calls, calls, "model calls", Halt(Reason.CALL_BUDGET, words))
    if tokens := run.config.max_tokens:
        words = msg("The budget of {n:,} tokens is spent (max_tokens).", n=tokens)
        yield Budget(spent.tokens, tokens, "tokens", Halt(Reason.TOKEN_BUDGET, words))
    if cost := run.state.started.max_cost:
        words = msg("The budget of ${n:g} is spent (--max-cost).", n=cost)
        yield Budget(spent.cost, cost, "US dollars", Halt(Reason.COST_BUDGET, words))
    if time := _time(run):
        yield time


def _time(run: Run) -> Budget | None:
    """With a user at hand there is none by default: they can stop the run, and its clock runs while they decide."""
    if not (limit := run.state.started.timeout or (None if run.services.interactor else UNATTENDED_SECONDS)):
        return None
    words = msg("The time limit of {n:g} s is spent (--timeout).", n=limit)
    silent = (datetime.now(UTC) - datetime.fromisoformat(run.state.time)).total_seconds() if run.state.time else 0
    return Budget(
        run.state.seconds + silent - run.state.spent.since_seconds, limit, "seconds", Halt(Reason.TIMEOUT, words)
    )


@asynccontextmanager
async def time_limit(run: Run, share: float = 1) -> AsyncIterator[None]:
    """Stop the block once this share of the run's time is spent, even within a command or a model call."""
    time = _time(run)
    if time and time.used >= share * time.limit:
        raise time.halt
    try:
        async with asyncio.timeout(share * time.limit - time.used if time else None) as deadline:
            yield
    except Exception:
        if time and deadline.expired():
            raise time.halt from None
        raise


def check_budget(run: Run) -> None:
    for budget in in_force(run):
        if budget.used >= budget.limit:
            raise budget.halt
