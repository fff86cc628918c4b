"""Model calls under the batch's cost cap and the provider's rate limit."""

import asyncio
import contextlib
import random
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection

from my_agent.agent.halt import Halt
from my_agent.config.model_pool import ModelPool
from my_agent.i18n import msg, tr
from my_agent.models.errors import ModelError
from my_agent.models.messages import ModelReply, ModelRequest, Role
from my_agent.models.states import Reason
from my_agent.ports import Model, OnDelta

PATIENCE_SECONDS = 600
"""A provider that has refused every call for this long is out of service."""
SHORTEST_WAIT, LONGEST_WAIT = 0.05, 30.0


@dataclass
class Limits:
    """A task's line to its batch, and the limits that it has met."""

    connection: Connection
    waited: bool = False
    capped: bool = False
    refused_since: float | None = None

    def tell(self, what: str, value: object = None) -> None:
        with contextlib.suppress(OSError):
            self.connection.send((what, value))

    def may_spend(self) -> bool:
        self.tell("may_spend")
        try:
            return bool(self.connection.recv())
        except (EOFError, OSError):
            return False


def pool_under(limits: Limits, delay: float) -> type[ModelPool]:
    class Pool(ModelPool):
        def get(self, role: Role, name: str | None = None) -> Model:
            return _RateLimitedModel(super().get(role, name), limits, delay)

    return Pool


class _RateLimitedModel(Model):
    """A model that waits out rate limits, using up neither the run's retries nor its budget of calls."""

    def __init__(self, model: Model, limits: Limits, delay: float) -> None:
        self.endpoint = model.endpoint
        self._model = model
        self._limits = limits
        self._delay = max(delay, SHORTEST_WAIT)

    async def complete(self, request: ModelRequest, on_delta: OnDelta) -> ModelReply:
        limits, delay = self._limits, self._delay
        while limits.may_spend():
            try:
                reply = await self._model.complete(request, on_delta)
            except ModelError as error:
                if error.fault != "rate_limit":
                    raise
                limits.refused_since = limits.refused_since or time.monotonic()
                # Jitter keeps the tasks from coming back all at once.
                wait = (error.retry_after or 0) + delay * random.uniform(0.5, 1.5)
                if time.monotonic() + wait > limits.refused_since + PATIENCE_SECONDS:
                    raise
                limits.waited, delay = True, min(LONGEST_WAIT, delay * 2)
                limits.tell("warn", tr("The provider limits the rate of calls, so the work slows down."))
                await asyncio.sleep(wait)
            else:
                limits.refused_since = None
                limits.tell("spend", reply.usage.cost or 0)
                return reply
        limits.capped = True
        raise Halt(Reason.COST_BUDGET, msg("The budget that all the runs share is spent (--max-cost)."))
