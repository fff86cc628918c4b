"""A run's budgets: how much of each is used, and stopping when one is spent."""

from collections.abc import Iterator
from typing import NamedTuple

from my_agent.agent.halt import Halt
from my_agent.agent.run import Run
from my_agent.i18n import msg
from my_agent.models.states import Reason

NEAR = 0.8
"""The share of a budget at which the model is warned."""
TIME_FOR_WORK = 0.9
"""The share of the time limit after which a run that has changed files only checks them."""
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
    if time := time_budget(run):
        yield time


def time_budget(run: Run) -> Budget | None:
    """With a user at hand there is none by default: they can stop the run, and its clock runs while they decide."""
    if not (limit := run.state.started.timeout or (None if run.services.interactor else UNATTENDED_SECONDS)):
        return None
    words = msg("The time limit of {n:g} s is spent (--timeout).", n=limit)
    return Budget(run.state.seconds - run.state.spent.since_seconds, limit, "seconds", Halt(Reason.TIMEOUT, words))


def check_budget(run: Run) -> None:
    for budget in in_force(run):
        if budget.used >= budget.limit:
            raise budget.halt
