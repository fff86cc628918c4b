"""The entries of a session's log, and the tree that they add up to.

The conversation itself is in the run logs. These entries say how the runs hang together, where the session stands,
and what happened between runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from my_agent.models.base import Frozen
from my_agent.models.events import Compaction, Position
from my_agent.models.evidence import Segment
from my_agent.models.messages import Usage


class Began(Frozen):
    type: Literal["began"] = "began"
    id: str
    date: str
    memory: str = ""
    """The copy of the memory that this session reads for as long as it lives."""
    forked_from: str | None = None


class Named(Frozen):
    type: Literal["named"] = "named"
    title: str


class RunAdded(Frozen):
    """A run joins the tree and becomes the head, which follows it as it grows."""

    type: Literal["run_added"] = "run_added"
    run: str
    parent: Position | None = None
    label: str = ""
    until: int | None = None
    """For a run that a fork took over: its last event at the time. The rest belongs to the other session."""


class RunContinued(Frozen):
    type: Literal["run_continued"] = "run_continued"
    run: str


class HeadMoved(Frozen):
    """The next request starts a new run at this point; None is the empty conversation."""

    type: Literal["head_moved"] = "head_moved"
    to: Position | None = None


class Noted(Frozen):
    """Something for the model to read with the next request."""

    type: Literal["noted"] = "noted"
    text: str


class Shortened(Frozen):
    """A compaction that the user asked for."""

    type: Literal["shortened"] = "shortened"
    compaction: Compaction
    before: str | None = None
    """The unfinished run that it stops short of; None if it reaches the head."""


class Undone(Frozen):
    """The files that a run changed were put back."""

    type: Literal["undone"] = "undone"
    run: str
    in_part: bool = False
    killed: Segment | None = None
    """The call that a kill left open, as this undo found it. No later look at the workspace could tell."""


class Redone(Frozen):
    type: Literal["redone"] = "redone"
    run: str
    in_part: bool = False


class ModelChanged(Frozen):
    type: Literal["model_changed"] = "model_changed"
    provider: str
    model: str


class SideCall(Frozen):
    """What `/ask` or `/compact` spent. Their calls are in no run's log."""

    type: Literal["errand_run"] = "errand_run"  # As stored sessions spell it.
    model_calls: int
    usage: Usage


Entry = Annotated[
    Began | Named | RunAdded | RunContinued | HeadMoved | Noted | Shortened | Undone | Redone | ModelChanged | SideCall,
    Field(discriminator="type"),
]


class Node(NamedTuple):
    run: str
    parent: Position | None
    label: str
    until: int | None
    compaction: Compaction | None
    """The view of the earlier conversation that the run started from, if the user had asked for one."""


@dataclass
class SessionTree:
    began: Began
    name: str = ""
    nodes: dict[str, Node] = field(default_factory=dict)
    head: str | None = None
    head_seq: int | None = None
    """None while the head follows its run, which the next message may then go on with."""
    latest: str | None = None
    """The run that worked last, on whichever branch."""
    notes: tuple[str, ...] = ()
    compaction: Compaction | None = None
    """Asked for at the head, since its run stopped."""
    undone: set[str] = field(default_factory=set)
    redoable: list[str] = field(default_factory=list)
    """Runs that were undone, if only in part; the latest comes last."""
    restored_since: set[str] = field(default_factory=set)
    """Runs that were undone or redone after the head's run, whose result then no longer describes the files."""
    restored: set[str] = field(default_factory=set)
    """Runs that were undone or redone since `latest` began, wherever the head went."""
    killed: dict[str, Segment] = field(default_factory=dict)
    model: ModelChanged | None = None
    side_calls: list[SideCall] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.name or next((node.label for node in self.nodes.values()), "")

    @property
    def empty(self) -> bool:
        return not self.nodes and not self.notes

    @property
    def unsettled(self) -> list[str]:
        """The runs from the first that was just undone or redone, to the latest."""
        runs = [*(run for run in self.nodes if run != self.latest), *filter(None, [self.latest])]
        return list(dropwhile(lambda run: run != self.latest and run not in self.restored, runs))

    def apply(self, entry: Entry) -> None:
        if isinstance(entry, Undone | Redone):
            self.restored.add(entry.run)
        match entry:
            case Named():
                self.name = entry.title
            case RunAdded():
                self.nodes[entry.run] = Node(entry.run, entry.parent, entry.label, entry.until, self.compaction)
                self._follow(entry.run)
                self.head_seq = entry.until
            case RunContinued():
                self.apply(Redone(run=entry.run))
                self.killed.pop(entry.run, None)
                self._follow(entry.run)
            case HeadMoved():
                was = self.head
                self.head, self.head_seq = (entry.to.run, entry.to.seq) if entry.to else (None, None)
                self.compaction = None
                if self.head != was:
                    self.restored_since = {run for run in self.redoable if run == self.head}
            case Noted():
                self.notes += (entry.text,)
            case Shortened(before=str(run)) if run in self.nodes:
                self.nodes[run] = self.nodes[run]._replace(compaction=entry.compaction)
            case Shortened():
                self.compaction = entry.compaction
            case Undone():
                self.redoable = [*(run for run in self.redoable if run != entry.run), entry.run]
                self.restored_since.add(entry.run)
                if not entry.in_part:
                    self.undone.add(entry.run)
                if entry.killed:
                    self.killed[entry.run] = entry.killed
            case Redone():
                self.undone.discard(entry.run)
                if entry.run == self.head and not entry.in_part:
                    self.restored_since.discard(entry.run)
                else:
                    self.restored_since.add(entry.run)
                self.redoable = [run for run in self.redoable if entry.in_part or run != entry.run]
            case ModelChanged():
                self.model = entry
            case SideCall():
                self.side_calls.append(entry)

    def branch(self, run: str | None, seq: int | None) -> list[tuple[Node, int | None]]:
        """The runs from the root down to this point, each with the last of its events that belongs there."""
        path: dict[str, tuple[Node, int | None]] = {}
        while run in self.nodes and run not in path:
            node = self.nodes[run]
            path[run] = (node, seq)
            run, seq = (node.parent.run, node.parent.seq) if node.parent else (None, None)
        return list(reversed(path.values()))

    def forked(self, at: Position | None) -> Iterator[Entry]:
        """The entries that give a new session the branch that ends there."""
        for node, seq in self.branch(at.run, at.seq) if at else []:
            if node.compaction:
                yield Shortened(compaction=node.compaction)
            yield RunAdded(run=node.run, parent=node.parent, label=node.label, until=seq)
            if node.run in self.undone:
                yield Undone(run=node.run, killed=self.killed.get(node.run))
        if self.model:
            yield self.model
        if self.name:
            yield Named(title=self.name)

    def _follow(self, run: str) -> None:
        self.head, self.head_seq, self.notes, self.compaction = run, None, (), None
        self.latest, self.restored_since, self.restored = run, set(), set()
