"""The messages between a batch and its workers: jobs, reports and spending."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from my_agent.app.runtime import RunContext
from my_agent.copies.task import Source
from my_agent.i18n import msg
from my_agent.models.base import Frozen
from my_agent.models.evidence import FileChange, FileDiff
from my_agent.models.results import RunResult
from my_agent.models.states import Reason, State
from my_agent.ports import Warn


@dataclass(frozen=True)
class Job:
    """One run to make in a copy. It holds no key, so it may travel."""

    request: str
    source: Source
    checks: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    timeout: float | None = None
    hidden_checks: tuple[str, ...] = field(default=(), repr=False)
    hidden_files: Mapping[str, tuple[bytes, int]] = field(default_factory=dict, repr=False)
    secret: tuple[Path, ...] = ()
    """Paths that the run may not see."""
    guarded: tuple[Path, ...] = ()
    """Paths that it may not write, though a sandbox would otherwise allow it."""
    context: RunContext | None = None
    """For an attempt: what the session brings to the request."""


class HiddenCheck(Frozen):
    command: str
    passed: bool
    output: str = ""
    """The end of it, for a failure."""


@dataclass(frozen=True)
class Report:
    result: RunResult
    finished: bool = True
    """False if what ended it says nothing about the task, so that it is worth running again."""
    hidden_checks: tuple[HiddenCheck, ...] = ()
    log: bytes = b""
    patch: bytes = b""
    page: str = ""
    diffs: tuple[FileDiff, ...] = ()
    changes: tuple[FileChange, ...] = ()

    @classmethod
    def failed(cls, reason: str, message: str, state: State = State.FAILED) -> "Report":
        return cls(RunResult(run_id="", session_id="", state=state, reason=reason, message=message), finished=False)

    @classmethod
    def cancelled(cls) -> "Report":
        return cls.failed(Reason.CANCELLED, msg("Cancelled."), State.CANCELLED)


class BatchLink(Protocol):
    """A running task's calls to its batch."""

    def spend(self, dollars: float) -> None: ...

    def may_spend(self) -> bool: ...

    def warn(self, text: str) -> None: ...

    def is_wanted(self) -> bool: ...


class Budget:
    """The `BatchLink` that all local tasks share. It is safe for threads."""

    def __init__(self, cap: float | None, spent: float, warn: Warn) -> None:
        self.cap = cap
        self.spent = spent
        self.abandoned = False
        self._warn = warn
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def spend(self, dollars: float) -> None:
        with self._lock:
            self.spent += dollars

    def may_spend(self) -> bool:
        return self.cap is None or self.spent < self.cap

    def warn(self, text: str) -> None:
        """Pass a warning on once, since every task meets the same troubles."""
        with self._lock:
            if text not in self._warned:
                self._warned.add(text)
                self._warn(text)

    def is_wanted(self) -> bool:
        return not self.abandoned
