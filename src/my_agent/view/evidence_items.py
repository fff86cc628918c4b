"""The transcript's items for evidence, which later events revise: comparisons, findings and verdicts."""

from collections.abc import Callable

from my_agent.models import events as ev
from my_agent.models.results import RuledFinding
from my_agent.models.states import State
from my_agent.state.run import RunState
from my_agent.view import items as it


class EvidenceItems:
    """The evidence items of one run. `place` adds an item to the transcript, and `change` sets its fields."""

    def __init__(self, place: Callable[[it.Item, ev.Event], None], change: Callable[..., None]) -> None:
        self._place, self._change = place, change
        self.running: it.Comparing | None = None
        self._comparisons: dict[str, it.Comparing] = {}
        self._findings: dict[str, it.Found] = {}
        self._claims: list[it.Check | it.Comparing | it.Judgement] = []
        """What may read as a success, since the work was last sent back."""

    def follow(self, event: ev.Event, run: RunState) -> None:
        data = event.data
        if not isinstance(data, ev.UserSpoke | ev.Warned):
            self.settle()
        match data:
            case ev.CheckStarted():
                self._comparisons.pop(data.command, None)
            case ev.ExtraRunStarted():
                self.running = item = self._comparing(data.command, event)
                self._change(item, status="running", started=True, runs=(*item.runs, data))
            case ev.CheckCompared() | ev.CheckFinished() if data.comparison:
                self._change(self._comparing(data.command, event), comparison=data.comparison)
            case ev.EvidenceGathered():
                self._gathered(data, event)
            case ev.ReviewFinished():
                self._place(judgement := it.Judgement(data, len(run.unaccepted)), event)
                self._claims.append(judgement)
                for name, found in self._findings.items():
                    ruled = found.finding.model_copy(
                        update={"accepted": found.finding.accepted_by_user or name in data.accepted_findings}
                    )
                    self._change(found, finding=ruled, cited=" ".join((data.summary, *data.issues)))
            case ev.NoteAdded(kind="check_failed" | "proof" | "gaps" | "revision"):
                self._doubt(True)
                self._claims.clear()
            case ev.RunFinished():
                self._doubt(data.state is not State.COMPLETED)

    def claim(self, item: it.Check | it.Comparing) -> None:
        self._claims.append(item)
        item.doubted = any(not found.finding.accepted for found in self._findings.values())

    def settle(self) -> None:
        if self.running:
            self._change(self.running, status="over", output="")
        self.running = None

    def _comparing(self, command: str, event: ev.Event) -> it.Comparing:
        if command not in self._comparisons:
            self._comparisons[command] = item = it.Comparing(command, status="over")
            self._place(item, event)
            self.claim(item)
        return self._comparisons[command]

    def _gathered(self, gathered: ev.EvidenceGathered, event: ev.Event) -> None:
        standing = {finding.id: finding for finding in gathered.findings}
        for name in [name for name in self._findings if name not in standing]:
            self._change(self._findings.pop(name), gone=True)
        for name, finding in standing.items():
            if name not in self._findings:
                self._findings[name] = it.Found(RuledFinding(**finding.model_dump(), accepted=finding.accepted_by_user))
                self._place(self._findings[name], event)
        self._doubt(not all(finding.accepted_by_user for finding in standing.values()))

    def _doubt(self, doubted: bool) -> None:
        for item in self._claims:
            if item.doubted != doubted:
                self._change(item, doubted=doubted)
