"""The text of the dividers, the placeholder and the status bar."""

import asyncio
import time

from rich.text import Text
from textual.screen import Screen

from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.git.run import current_branch
from my_agent.i18n import tr
from my_agent.models.states import BUDGETS, State
from my_agent.tui.cards.parts import key_hints
from my_agent.tui.prompts import Prompter
from my_agent.tui.widgets.composer import Composer
from my_agent.tui.widgets.dividers import HintRule, StatusRule
from my_agent.tui.widgets.status_bar import StatusBar
from my_agent.view.transcript import Transcript
from my_agent.view.wording import state_name

LONG_RUN_SECONDS = 10.0


class Status:
    """Keeps the dividers and the status bar current, and rings when the user is needed or long work ends."""

    def __init__(self, screen: Screen[None], runtime: Runtime, prompter: Prompter) -> None:
        self._screen = screen
        self._runtime = runtime
        self._prompter = prompter
        self._busy_since: float | None = None
        self._asking = False
        self._rule, self._hints = screen.query_one(StatusRule), screen.query_one(HintRule)
        self._bar, self._composer = screen.query_one(StatusBar), screen.query_one(Composer)

    def show(self, transcript: Transcript, session: Session, *, busy: bool, demo_over: bool) -> None:
        settings, run, asking = self._runtime.settings, transcript.run, self._prompter.panel is not None
        self._ring_if_due(busy, asking)
        if asking:
            words = Text(tr("Waiting for you"), "warn.bold")
        elif busy:
            between_runs = run.finished or run.state is State.IDLE
            words = Text(tr("Working") if between_runs else state_name(run.state), "accent.bold")
        else:
            words = Text(state_name(run.state if run.finished and run.kind.may_revise else State.IDLE), "muted")
        if session.follow_ups:
            words.append(" · " + tr("{n} queued", n=len(session.follow_ups)), "muted")
        thinking = settings.config.thinking
        self._rule.show(words, thinking)
        self._rule.spin(None if asking else self._busy_since, self._composer.gap_in_typing)
        placeholder, hints = _after_demo() if demo_over else self._input_words(busy)
        if may_go_on := not busy and has_spent_its_budget(session):
            placeholder = tr("Press Enter to go on with a new budget, or say what to change.")
        if not asking:
            self._composer.takes_empty = demo_over or may_go_on
        self._composer.suggest(placeholder)
        self._composer.can_queue = busy and not self._prompter.awaits_reply
        self._hints.show(hints, thinking)
        self._bar.show(
            model=self._runtime.model_name,
            thinking=thinking or tr("default"),
            mode=settings.mode,
            title=session.tree.name or "",
            usage=transcript.usage,
            context_used=transcript.context_used,
        )

    async def show_branch(self) -> None:
        self._bar.show(branch=await asyncio.to_thread(current_branch, self._runtime.settings.workspace))

    def _ring_if_due(self, busy: bool, asking: bool) -> None:
        now, since = time.monotonic(), self._busy_since
        ended_late = not busy and since is not None and now - since >= LONG_RUN_SECONDS
        if self._runtime.settings.config.ui.bell and (ended_late or (asking and not self._asking)):
            self._screen.app.bell()
        self._busy_since, self._asking = (since or now) if busy else None, asking

    def _input_words(self, busy: bool) -> tuple[str, Text]:
        newline = ("Ctrl+J", tr("new line"))
        if self._prompter.awaits_reply:
            return tr("Type your reply"), key_hints(newline)
        if busy:
            hints = key_hints(("Enter", tr("steer")), ("Tab", tr("queue")), ("Esc", tr("cancel")))
            return tr("Type to steer the run"), hints
        hints = key_hints(("Enter", tr("send")), newline, ("Ctrl+O", tr("fold")), ("Shift+Tab", tr("thinking")))
        return tr("Ask, or describe a task"), hints


def has_spent_its_budget(session: Session) -> bool:
    return (run := session.unfinished) is not None and run.reason in BUDGETS


def _after_demo() -> tuple[str, Text]:
    hints = key_hints(
        ("Enter", tr("set up")), ("Ctrl+X", tr("view the change")), ("PgUp", tr("scroll")), ("Ctrl+D", tr("leave"))
    )
    return tr("That was the demo. Press Enter to go on with a model of your own."), hints
