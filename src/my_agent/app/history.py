"""One branch of a session's tree, read back from the run logs."""

from dataclasses import dataclass, field

from my_agent.context.history import Conversation
from my_agent.models.errors import UsageError
from my_agent.models.events import Event, RunStarted
from my_agent.ports import Warn
from my_agent.state.reducer import fold
from my_agent.state.run import RunState
from my_agent.store.events import JsonlEventStore
from my_agent.store.session_tree import SessionTree


@dataclass
class Branch:
    """A branch's conversation, with the last run kept apart, since it may yet go on."""

    before: Conversation = field(default_factory=Conversation)
    last: RunState | None = None

    def whole(self) -> Conversation:
        return self.before.after(self.last) if self.last else self.before


class RunReader:
    """Reads runs for a session. One that is missing is reported once, and left out."""

    def __init__(self, store: JsonlEventStore, warn: Warn) -> None:
        self._store = store
        self._warn = warn
        self._missing: set[str] = set()

    def events(self, run: str, seq: int | None = None) -> list[Event]:
        try:
            events = self._store.replay(run)
        except UsageError:
            events = []
        if events and isinstance(events[0].data, RunStarted):
            return [event for event in events if seq is None or event.seq <= seq]
        if run not in self._missing:
            self._missing.add(run)
            self._warn(f"The log of run {run} is missing or damaged, so the conversation lacks that part.")
        return []

    def state(self, run: str, seq: int | None = None) -> RunState | None:
        events = self.events(run, seq)
        return fold(events) if events else None

    def history(self, tree: SessionTree, run: str | None, seq: int | None) -> Branch:
        history = Branch()
        for node, until in tree.branch(run, seq):
            before = history.whole()
            before = before.compacted(node.compaction) if node.compaction else before
            history = Branch(before, self.state(node.run, until))
        return history
