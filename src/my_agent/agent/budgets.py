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
    unit: str
    used: float
    limit: float

    @property
    def is_near(self) -> bool:
        return self.used >= NEAR * self.limit


def check_budget(run: Run) -> None:
    spent, config, max_cost = run.state.spent, run.config, run.state.started.max_cost
    if spent.calls >= config.planning.max_model_calls:
        raise Halt(Reason.CALL_BUDGET, msg("All {n} model calls are spent (planning.max_model_calls).", n=spent.calls))
    if config.max_tokens and spent.tokens >= config.max_tokens:
        raise Halt(Reason.TOKEN_BUDGET, msg("The budget of {n:,} tokens is spent (max_tokens).", n=config.max_tokens))
    if max_cost and spent.cost >= max_cost:
        raise Halt(Reason.COST_BUDGET, msg("The budget of ${n:g} is spent (--max-cost).", n=max_cost))


def time_budget(run: Run) -> Budget | None:
    """With a user at hand there is none by default: they can stop the run, and its clock runs while they decide."""
    state = run.state
    limit = state.started.timeout or (None if run.services.interactor else UNATTENDED_SECONDS)
    return Budget("seconds", state.seconds - state.spent.since_seconds, limit) if limit else None


def out_of_time(time: Budget) -> Halt:
    return Halt(Reason.TIMEOUT, msg("The time limit of {n:g} s is spent (--timeout).", n=time.limit))


def leave_time_for_checks(run: Run) -> None:
    if (time := time_budget(run)) and time.used >= TIME_FOR_WORK * time.limit and run.state.segments:
        raise out_of_time(time)


def in_force(run: Run) -> Iterator[Budget]:
    spent, config = run.state.spent, run.config
    yield Budget("model calls", spent.calls, config.planning.max_model_calls)
    if config.max_tokens:
        yield Budget("tokens", spent.tokens, config.max_tokens)
    if max_cost := run.state.started.max_cost:
        yield Budget("US dollars", spent.cost, max_cost)
    if time := time_budget(run):
        yield time
