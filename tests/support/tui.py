"""The chat on a real runtime, driven by Textual's Pilot."""

import asyncio
import os
import time
from contextlib import asynccontextmanager
from unittest.mock import patch

from textual import events

from my_agent.app.session_choice import SessionChoice
from my_agent.tui import hotkey_guard
from my_agent.tui.app import AgentApp
from my_agent.tui.screens.chat import ChatScreen, Launch


class Ui:
    def __init__(self, pilot):
        self.pilot, self.app, self.chat = pilot, pilot.app, pilot.app.screen_stack[1]

    @property
    def lines(self):
        return self.app.screen._compositor.render_strips()

    @property
    def text(self):
        return "\n".join(line.text.rstrip() for line in self.lines)

    @property
    def draft(self):
        return self.chat.composer.text

    async def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline and not self.app._exception, f"gave up waiting\n{self.text}"
            await asyncio.sleep(0.02)

    async def shows(self, *texts, without=()):
        def holds():
            shown = self.text
            return all(text in shown for text in texts) and not any(text in shown for text in without)

        await self.until(holds)

    def burst(self, *keys):
        """Keys with no time between them, as from a terminal that does not mark its pastes."""
        for key in keys:
            self.app.post_message(events.Key("space" if key == " " else key, key if len(key) == 1 else None))

    async def press(self, *keys):
        """Pilot's own `press` waits until the whole process is idle, which is slow while a run goes on."""
        for key in keys:
            self.burst(key)
            await self.pilot.pause(0.02)

    async def type(self, text):
        self.burst(*text)
        await self.pilot.pause(0.02)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause(0.02)

    async def send(self, text):
        await self.paste(text)
        await self.press("enter")

    async def answer(self, prompt, key):
        await self.shows(prompt)
        await asyncio.sleep(hotkey_guard.READING_SECONDS)
        await self.press(key)

    async def idle(self):
        await self.until(lambda: self.chat.presenter and not self.chat.presenter.busy and self.chat.sent.empty())


@asynccontextmanager
async def open_chat(project, request=None, *, size=(100, 40), choice=None, pick_session=False, banner=None, **flags):
    settings = project.settings(**flags)
    async with launched(Launch(settings, choice or SessionChoice(), request, pick_session, banner), size) as ui:
        yield ui


@asynccontextmanager
async def launched(launch, size):
    with patch.dict(os.environ, COLORTERM="truecolor"):
        app = AgentApp(launch.settings.config.ui, ChatScreen(launch))
    async with app.run_test(size=size, notifications=True) as pilot:
        yield Ui(pilot)
