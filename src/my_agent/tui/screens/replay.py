"""The replay screen. It calls no model and runs no tool."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.timer import Timer
from textual.widgets import Static

from my_agent.app.runtime import Runtime
from my_agent.i18n import tr
from my_agent.models.events import Event
from my_agent.tui.cards.parts import Spread, key_hints
from my_agent.tui.widgets.dividers import StatusRule
from my_agent.tui.widgets.pager import PagerScreen
from my_agent.tui.widgets.status_bar import Facts, StatusBar
from my_agent.tui.widgets.transcript import RunView
from my_agent.view.playback import Landmark, Playback
from my_agent.view.text import one_line
from my_agent.view.wording import state_name

SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16)
BAR_CELLS = 20


class ReplayBar(Static):
    def show(self, playback: Playback, playing: bool, speed: float) -> None:
        status = tr("playing") if playing else tr("at the end") if playback.finished else tr("paused")
        filled = BAR_CELLS * playback.position // max(1, len(playback.events))
        progress = Text.assemble(
            ("━" * filled, "accent"),
            ("─" * (BAR_CELLS - filled), "faint"),
            f" {playback.position}/{len(playback.events)} · {speed:g}×",
        )
        keys = key_hints(
            ("Space", tr("pause") if playing else tr("play")),
            ("←→", tr("step")),
            ("+-", tr("speed")),
            ("p", tr("plan")),
            ("f", tr("failure")),
            ("v", tr("verdict")),
            ("e", tr("end")),
            ("q", tr("close")),
        )
        name = Text.assemble((tr("Replay"), "accent.bold"), f" {one_line(playback.transcript.run.run_id)} · {status}")
        self.update(Group(Spread(name, progress), Spread(keys)), layout=not self.size)


class ReplayScreen(PagerScreen):
    BINDINGS: ClassVar = [
        Binding("space", "toggle_play"),
        Binding("right", "step(1)"),
        Binding("left", "step(-1)"),
        Binding("plus,equals_sign", "speed(1)"),
        Binding("minus", "speed(-1)"),
        Binding("p", "jump('plan')"),
        Binding("f", "jump('failure')"),
        Binding("v", "jump('verdict')"),
        Binding("e", "finish"),
        Binding("ctrl+o", "fold"),
        Binding("q,escape,ctrl+c", "dismiss", priority=True),
    ]

    def __init__(self, events: Sequence[Event], runtime: Runtime) -> None:
        super().__init__()
        self._runtime = runtime
        self.playback = Playback(events)
        self._speed = SPEEDS.index(1)
        self._next: Timer | None = None
        self._run_view = RunView(self.playback.transcript)
        self.pager = self._run_view.view

    def compose(self) -> ComposeResult:
        yield self._run_view
        yield StatusRule()
        yield ReplayBar()
        yield StatusBar(Facts(workspace="", mode=""))

    def on_mount(self) -> None:
        self.run_worker(self._run_view.count_lines(self._runtime))
        self._advance()

    def action_toggle_play(self) -> None:
        if self._next:
            self._pause()
            return
        if self.playback.finished:
            self.playback.seek(0)
        self._advance()

    def action_step(self, direction: Literal[1, -1]) -> None:
        self.playback.step(direction)
        self._pause()

    def action_speed(self, by: int) -> None:
        self._speed = max(0, min(self._speed + by, len(SPEEDS) - 1))
        self._show()

    def action_jump(self, landmark: Landmark) -> None:
        if self.playback.jump(landmark):
            self._pause()
            self.pager.show(None)
        else:
            self.notify(tr("This run has none."), markup=False, timeout=2)

    def action_finish(self) -> None:
        self.playback.seek(len(self.playback.events))
        self._pause()

    def action_fold(self) -> None:
        self._run_view.view.toggle_folds()

    def _advance(self) -> None:
        self.playback.step(1)
        pause = self.playback.pause() / SPEEDS[self._speed]
        self._next = None if self.playback.finished else self.set_timer(pause, self._tick)
        self._show()

    def _tick(self) -> None:
        if self._next:  # A pause can come between the timer and this call.
            self._advance()

    def _pause(self) -> None:
        if self._next:
            self._next.stop()
        self._next = None
        self._show()

    def _show(self) -> None:
        self._run_view.transcript = transcript = self.playback.transcript
        self._run_view.redraw()
        started = transcript.run.started
        self.query_one(StatusRule).show(Text(state_name(transcript.run.state), "text.bold"), None)
        self.query_one(ReplayBar).show(self.playback, self._next is not None, SPEEDS[self._speed])
        self.query_one(StatusBar).show(
            workspace=started.workspace,
            mode=started.mode,
            model=started.model,
            usage=transcript.usage,
            context_used=transcript.context_used,
        )
