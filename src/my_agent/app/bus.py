"""Updates on their way to front ends. Emitting never waits for a subscriber."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Self

from my_agent.models.events import Delta, Notice, Update

MAX_UNREAD_OUTPUT = 64_000


class Subscription:
    def __init__(self) -> None:
        self._unread: deque[Update] = deque()
        self._ready = asyncio.Event()
        self.closed = False
        self._ended = asyncio.Event()

    def put(self, update: Update) -> None:
        last = self._unread[-1] if self._unread else None
        if isinstance(update, Delta) and isinstance(last, Delta) and replace(last, text=update.text) == update:
            text = last.text + update.text
            self._unread[-1] = replace(last, text=text[-MAX_UNREAD_OUTPUT:] if last.kind == "output" else text)
        else:
            self._unread.append(update)
        self._ready.set()

    def drain(self) -> list[Update]:
        updates = list(self._unread)
        self._unread.clear()
        return updates

    def close(self) -> None:
        """Iteration ends once what has arrived is read."""
        self.closed = True
        self._ready.set()
        self._ended.set()

    async def rest(self, seconds: float) -> None:
        """Let updates gather, unless it is closed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._ended.wait()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Update:
        while not self._unread:
            if self.closed:
                raise StopAsyncIteration
            self._ready.clear()
            await self._ready.wait()
        return self._unread.popleft()


class Bus:
    def __init__(self) -> None:
        self._subscriptions: list[Subscription] = []
        # Start-up warnings come before any front end is listening.
        self._first: Subscription | None = self._add()

    def subscribe(self) -> Subscription:
        first, self._first = self._first, None
        return first or self._add()

    def emit(self, update: Update) -> None:
        self._subscriptions = [subscription for subscription in self._subscriptions if not subscription.closed]
        for subscription in self._subscriptions:
            if subscription is not self._first or isinstance(update, Notice):
                subscription.put(update)

    def _add(self) -> Subscription:
        self._subscriptions.append(subscription := Subscription())
        return subscription
