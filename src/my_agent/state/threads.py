"""One model's history within a run: the main line, a step, the judge or a subagent."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from my_agent.i18n import edited, joined
from my_agent.models.events import Compaction, Event, ToolStarted
from my_agent.models.messages import Message, Role, ToolCall
from my_agent.models.tools import ToolResult

_DURATION = re.compile(r"\d+\.\d+ ?m?s\b")


def without_timings(output: str) -> str:
    """A test runner's output without its timings, which make the same result look new."""
    return _DURATION.sub("…", output)


class Scope(NamedTuple):
    """Who is speaking, and where."""

    role: Role = "executor"
    step: str | None = None
    parent_call: str | None = None


MAIN = Scope()
JUDGE = Scope("judge")
PLANNER = Scope("planner")


class ThreadEntry(NamedTuple):
    run: str
    seq: int
    message: Message
    pinned: bool = False
    """The user's words or a step's brief, which compaction keeps while the run lasts."""

    @property
    def id(self) -> str:
        return f"{self.run}:{self.seq}"


@dataclass
class Thread:
    entries: list[ThreadEntry] = field(default_factory=list)
    inherited: tuple[ThreadEntry, ...] = ()
    """What the planner read and earlier steps did, which comes before its own entries."""
    compaction: Compaction | None = None
    open_calls: dict[str, ToolCall] = field(default_factory=dict)
    started: dict[str, ToolStarted] = field(default_factory=dict)
    results: list[ToolResult] = field(default_factory=list)
    """Of the last reply's calls."""
    turns: int = 0
    heard: int = 0
    cut_off: bool = False
    errors: list[str] = field(default_factory=list)
    failing: int = 0
    """Calls in a row that failed."""
    repeating: int = 0
    """Calls in a row that showed nothing new."""
    rewrites: int = 0
    """Calls since the last new change that changed files just as an earlier one did."""
    idle: int = 0
    """Turns since the last new change: one by a call that had made none before."""
    cut_offs: int = 0
    """Replies in a row that ran into the output limit, and got nothing done."""
    changes: int = 0
    """The run's count of changes at the last result."""
    changers: set[int] = field(default_factory=set)
    """The calls that have changed files."""
    warned: set[str] = field(default_factory=set)
    seen: set[int] = field(default_factory=set)
    """The calls since the last new change, each with its result."""

    @property
    def answer(self) -> str | None:
        """The closing text, if the model has had the last word: a reply, or a report after calls that all worked."""
        if not self.entries or self.open_calls or self.cut_off:
            return None
        last = self.entries[-1].message
        if last.role == "tool" and all(result.status == "ok" for result in self.results):
            return next((r.detail.report for r in self.results if r.detail and r.detail.report), None)
        return last.text if last.role == "assistant" else None

    def add(self, event: Event, message: Message, pinned: bool = False) -> None:
        self.entries.append(ThreadEntry(event.run_id, event.seq, message, pinned))

    def weigh(self, call: ToolCall, result: ToolResult, changes: int) -> None:
        """Note whether a result is progress. `changes` counts the changes to the workspace so far."""
        changed, self.changes = changes != self.changes, changes
        if changed and (made := hash((call.name, call.arguments))) not in self.changers:
            self.changers.add(made)
            self.rewrites = self.idle = 0
            self.seen.clear()
            self.warned.discard("idle")
        timed = result.detail is not None and result.detail.exit_code is not None
        sighting = hash((call.name, call.arguments, without_timings(result.text) if timed else result.text))
        waiting = result.detail is not None and result.detail.job is not None and not timed
        if waiting:  # Waiting for a job is no loop; the limits on turns and time bound it.
            self.idle = 0
        if sighting in self.seen and not waiting:
            self.repeating += 1
            self.rewrites += changed
        else:
            self.seen.add(sighting)
            self.repeating = self.rewrites  # Looking at what a repeated write did is no news.
            if not self.repeating:
                self.warned.discard("warning")
        if result.status in ("error", "denied"):
            self.failing += 1
            self.errors.append(joined(": ", (call.name, edited(result.text, lambda text: text[-300:]))))
        elif result.status == "ok":
            self.failing = self.cut_offs = 0
            self.warned.discard("failing")

    def start_afresh(self) -> None:
        self.failing = self.repeating = self.rewrites = self.idle = self.cut_offs = 0
        self.warned.clear()
        self.changers.clear()
        self.seen.clear()
