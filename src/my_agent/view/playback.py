"""Replay: a position in a stored run, and the transcript up to there."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from my_agent.models import events as ev
from my_agent.models.states import State
from my_agent.view.transcript import Transcript

Landmark = Literal["plan", "failure", "verdict"]
SHORTEST_PAUSE, LONGEST_PAUSE = 0.08, 0.6
"""Seconds between events: the real gaps, but neither too quick to follow nor a wait for a slow model."""
UNSEEN = (ev.ModelCalled, ev.SnapshotTaken, ev.IgnoredKept, ev.UserHeard, ev.WindowLearned, ev.StepFinished, ev.Unknown)


class Playback:
    def __init__(self, events: Sequence[ev.Event]) -> None:
        self.events = events
        self.position = 0
        """How many events are shown."""
        self.transcript = Transcript()

    @property
    def finished(self) -> bool:
        return self.position == len(self.events)

    def seek(self, position: int) -> None:
        position = max(0, min(position, len(self.events)))
        if position < self.position:
            self.position, self.transcript = 0, Transcript()
        for event in self.events[self.position : position]:
            self.transcript.apply(event)
        self.position = position
        if self.finished:
            self.transcript.settle()

    def step(self, direction: Literal[1, -1]) -> None:
        """Move by one event that changes what is shown."""
        position = self.position + direction
        while 0 < position < len(self.events) and isinstance(self.events[position - 1].data, UNSEEN):
            position += direction
        self.seek(position)

    def jump(self, landmark: Landmark) -> bool:
        """Go to the next such event, round the end if need be. False if the run has none."""
        for index in (*range(self.position, len(self.events)), *range(self.position)):
            if _landmark(self.events[index].data) == landmark:
                self.seek(index + 1)
                return True
        return False

    def pause(self) -> float:
        """Seconds until the next event, at normal speed."""
        pair = self.events[self.position - 1 : self.position + 1]
        try:
            last, following = (datetime.fromisoformat(event.time) for event in pair)
        except ValueError:  # There is no such pair, or a time was damaged.
            return SHORTEST_PAUSE
        return max(SHORTEST_PAUSE, min(following.timestamp() - last.timestamp(), LONGEST_PAUSE))


def _landmark(data: ev.Payload) -> Landmark | None:
    match data:
        case ev.PlanCreated() | ev.PlanRevised():
            return "plan"
        case ev.ReviewFinished():
            return "verdict"
        case ev.CheckFinished(passed=False) | ev.RunFinished(state=State.FAILED):
            return "failure"
        case ev.StepRuled(decision="retry" | "replan"):
            return "failure"
        case ev.ToolFinished() if data.result.status in ("error", "denied", "unknown"):
            return "failure"
    return None
