"""The terminal interface's entry points."""

import asyncio
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from my_agent.app.session_choice import SessionChoice
from my_agent.models.settings import Settings
from my_agent.tui.app import WANTS_DEMO, WANTS_SET_UP, AgentApp
from my_agent.tui.screens.chat import ChatScreen, Launch

if TYPE_CHECKING:
    from my_agent.models.events import Event

__all__ = ["WANTS_DEMO", "WANTS_SET_UP", "replay_tui", "run_tui"]


def run_tui(
    settings: Settings,
    choice: SessionChoice,
    first_request: str | None,
    *,
    pick_session: bool = False,
    banner: str | None = None,
    demo: bool = False,
) -> int:
    """Run the chat. Returns the exit code, `WANTS_DEMO` or `WANTS_SET_UP`."""
    chat = ChatScreen(Launch(settings, choice, first_request, pick_session, banner, demo), connect)
    code = asyncio.run(AgentApp(settings.config.ui, chat).run_in_terminal())
    if chat.failure:
        raise chat.failure
    if chat.farewell and code not in (WANTS_DEMO, WANTS_SET_UP):
        print(chat.farewell)
    return code


async def connect(screen: ChatScreen) -> None:
    """Start the presenter after the first paint. It imports the runtime, which is slow, in a thread."""
    presenter = await asyncio.to_thread(importlib.import_module, "my_agent.tui.presenter")
    await presenter.serve(screen)


def replay_tui(settings: Settings, events: "Sequence[Event]") -> int:
    from my_agent.tui.screens.replay import ReplayScreen

    return asyncio.run(AgentApp(settings.config.ui, ReplayScreen(events)).run_in_terminal())
