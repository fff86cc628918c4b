"""The ordered queue of one session's updates to the editor."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acp import Client

from my_agent.acp.messages import SessionUpdate, said
from my_agent.acp.updates import Translator
from my_agent.app.runtime import Runtime


class Channel:
    def __init__(self, client: Client, session_id: str, runtime: Runtime, folder: Path) -> None:
        self.translator = Translator(folder, runtime.redactor)
        self.client = client
        self.session_id = session_id
        self._updates = runtime.bus.subscribe()
        self._live = False
        self._outbox: deque[SessionUpdate] = deque()
        self._sending = asyncio.Lock()

    @contextmanager
    def live(self) -> Iterator[None]:
        """Pass on what happens. Warnings from between turns wait for this, since an editor may not show them then."""
        self._live, pump = True, asyncio.create_task(self._pump())
        try:
            yield
        finally:
            pump.cancel()
            self._collect()
            self._live = False

    def post(self, *updates: SessionUpdate) -> None:
        self._collect()
        self._outbox.extend(updates)

    async def say(self, markdown: str) -> None:
        self.post(*said(markdown))
        await self.flush()

    async def flush(self) -> None:
        self._collect()
        await asyncio.shield(self._send())  # A cancelled turn must not lose the update that is on its way.

    def _collect(self) -> None:
        for update in self._updates.drain() if self._live else ():
            self._outbox.extend(self.translator.tell(update))

    async def _pump(self) -> None:
        async for update in self._updates:
            self._outbox.extend(self.translator.tell(update))
            await self.flush()

    async def _send(self) -> None:
        async with self._sending:
            while self._outbox:
                with suppress(ConnectionError):  # The editor has gone; the end of stdin closes the session.
                    await self.client.session_update(session_id=self.session_id, update=self._outbox.popleft())
