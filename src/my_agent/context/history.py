"""A session's conversation history, computed from its runs. Nothing here is stored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from my_agent.context.compaction import shown
from my_agent.context.fitting import sections
from my_agent.context.repair import repair
from my_agent.models.events import Compaction
from my_agent.models.messages import Message, Text
from my_agent.models.states import State
from my_agent.models.tools import Todo
from my_agent.state.run import RunState
from my_agent.state.threads import Thread, ThreadEntry

ENVIRONMENT_TOKENS = 800


def request_entry(run: RunState) -> ThreadEntry:
    started = run.started
    terms = [f"[The user's check, which the runtime will run and which must pass: {check}]" for check in started.checks]
    terms += [
        f"[The user's suite, which the runtime will run and in which no new test may fail: {s}]" for s in started.suites
    ]
    if started.require_proof:
        terms.append("[The user requires proof: something that fails without your change.]")
    if started.require_tested:
        terms.append("[The user requires that tests run all the code that you change.]")
    if started.protect:
        terms.append(f"[Protected for this whole run, so any change is refused: {', '.join(started.protect)}]")
    facts = sections(ENVIRONMENT_TOKENS, environment="\n".join(f"{k}: {v}" for k, v in started.environment.items()))
    texts = [Text(text=text) for text in (facts, *started.preamble, started.request, "\n".join(terms)) if text]
    return ThreadEntry(run.run_id, 0, Message(role="user", parts=(*texts, *started.attachments)), pinned=True)


def executor_entries(run: RunState, thread: Thread) -> list[ThreadEntry]:
    """An executor's history within one run."""
    return [*([request_entry(run)] if run.started.request else []), *thread.inherited, *thread.entries]


@dataclass(frozen=True)
class Conversation:
    """What came before a run."""

    entries: tuple[ThreadEntry, ...] = ()
    compaction: Compaction = field(default_factory=Compaction)
    requests: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    """Standing instructions, as the analyzer quoted them."""
    unread: tuple[str, ...] = ()
    """The requests that no analyzer read for those."""
    answer: str = ""
    """The last one given."""
    todos: tuple[Todo, ...] = ()
    facts: tuple[str, ...] = ()
    windows: Mapping[str, int] = field(default_factory=dict)
    withheld: frozenset[str] = frozenset()
    environment: Mapping[str, str] = field(default_factory=dict)
    """What the entries say of the surroundings."""
    broken: tuple[str, ...] = ()
    """Tests that a request broke and none has fixed since. They are no old failures to a later one."""

    @cached_property
    def call_ids(self) -> frozenset[str]:
        return frozenset(call.id for entry in self.entries for call in entry.message.calls)

    def after(self, run: RunState) -> Self:
        main = run.thread()
        own = [*executor_entries(run, main), *_closing(run)]
        quoted = run.analysis.constraints if run.analysis else ()
        later = [str(message) for message in run.user_messages]
        proof = run.proof
        fixed = set(proof.fixed)
        grown = replace(
            self,
            entries=(*self.entries, *(entry._replace(pinned=False) for entry in own)),
            requests=(*self.requests, run.started.request, *later),
            constraints=(*self.constraints, *quoted),
            unread=(*self.unread, *([] if run.analysis or run.started.base else [run.started.request]), *later),
            answer=run.answer or "",
            todos=self.todos if run.todos is None else run.todos,
            facts=(*self.facts, *run.facts),
            broken=tuple(test for test in dict.fromkeys((*self.broken, *proof.broken)) if test not in fixed),
            environment={**self.environment, **run.started.environment},
            windows={**self.windows, **run.windows},
            withheld=self.withheld | run.withheld,
        )
        return grown.compacted(main.compaction) if main.compaction else grown

    def compacted(self, compaction: Compaction) -> Self:
        """The conversation after a compaction. Entries that can no longer show are let go, to save memory."""
        ids = [entry.id for entry in self.entries]
        start = ids.index(compaction.dropped_before) if compaction.dropped_before in ids else 0
        kept = [entry for entry in self.entries[:start] if entry.id in compaction.kept]
        environment = {} if start else self.environment
        return replace(self, entries=(*kept, *self.entries[start:]), compaction=compaction, environment=environment)

    def messages(self) -> list[Message]:
        return repair(shown(self.entries, self.compaction))


def _closing(run: RunState) -> list[ThreadEntry]:
    """What the next run must know, and the main history does not show."""
    lines = [f"The user added: {message}" for message in run.user_messages[run.thread().heard :]]
    if any(scope.step or scope.parent_call for scope in run.threads):  # Their histories may end with the run.
        lines += [f"[Remembered for this session: {fact}]" for fact in run.facts]
        lines += [f"[Todo {todo}]" for todo in open_todos(run.todos or ())]
    if run.state != State.COMPLETED:  # It must be neither taken as done nor started again.
        lines += [f"Step {id_} ({p.step.goal}): {p.status}. {p.result[:500]}" for id_, p in run.steps.items()]
        ending = f"ended {run.state}: {run.message}" if run.message else "was left at this point"
        lines.append(f"[The request above {ending}]")
        if run.segments:
            lines.append("[Unless undone, its changes are checked with your next ones, and must break no test.]")
    return [ThreadEntry(run.run_id, run.seq + 1, Message.user("\n".join(lines)))] if lines else []


def open_todos(todos: Iterable[Todo]) -> list[str]:
    return [f"{todo.id} [{todo.status}] {todo.text}" for todo in todos if todo.status != "done"]
