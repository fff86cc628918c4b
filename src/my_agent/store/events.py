"""Run logs: one file of events for each run."""

import os
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from my_agent.i18n import msg
from my_agent.models.bulk import collector_paused
from my_agent.models.errors import UsageError, failing_as
from my_agent.models.events import LOG_VERSION, Event, RunFinished, RunStarted
from my_agent.ports import Warn
from my_agent.store.codec import decode
from my_agent.store.jsonl import JsonlWriter, lock_path, read_lines
from my_agent.store.renames import place_now

_TAIL_BYTES = 1024


def new_run_id() -> str:
    """A new id. Ids sort by the time when they were made."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 16:04x}{secrets.token_hex(2)}"


class MemoryLog(deque[bytes]):
    def sync(self) -> None:
        pass

    def touch(self) -> None:
        pass

    def close(self) -> None:
        pass


RunLog = JsonlWriter | MemoryLog


@dataclass(frozen=True)
class RunSummary:
    run_id: str
    time: str
    started: RunStarted
    finished: RunFinished | None
    """None while it runs, and after a kill."""


class JsonlEventStore:
    def __init__(self, directory: str | os.PathLike[str], warn: Warn | None = None) -> None:
        self.directory = Path(directory)
        self._warn = warn

    def replay(self, run_id: str) -> list[Event]:
        """A run's events, typed. Damaged lines are skipped."""
        return self._decoded(self._lines(run_id), f"run {run_id} in {self.directory}")

    def read(self, path: Path) -> list[Event]:
        """The events of a log under any name."""
        return self._decoded(read_lines(path), str(path))

    @collector_paused()
    def _decoded(self, lines: Iterable[bytes], name: str) -> list[Event]:
        with failing_as("Cannot read {path}: {why}.", name):
            decoded = [decode(line) for line in lines]
        events = [event for event in decoded if event is not None]
        if self._warn and len(events) < len(decoded):
            self._warn(f"Skipped {len(decoded) - len(events)} damaged line(s) in {name}.")
        if self._warn and events and events[-1].v != LOG_VERSION:
            self._warn(f"A later my-agent wrote {name}; some of it may not show.")
        return events

    def path(self, run_id: str) -> Path:
        return self.directory / f"run_{run_id}.jsonl"

    def open(self, run_id: str) -> RunLog:
        return JsonlWriter(self.path(run_id))

    def last_alive(self, run_id: str) -> float:
        """When its log was last written or touched."""
        return self.path(run_id).stat().st_mtime

    def delete(self, run_id: str) -> None:
        self.path(run_id).unlink(missing_ok=True)
        lock_path(self.path(run_id)).unlink(missing_ok=True)

    def runs(self, workspace: Path, user: str) -> Iterator[RunSummary]:
        """The stored runs, newest first. Only the two ends of each log are read."""
        for run_id in sorted(self._ids(), reverse=True):
            first, last = map(decode, self._ends(run_id))
            if not (first and isinstance(started := first.data, RunStarted) and started.user == user):
                continue
            place = place_now(self.directory, started.workspace, first.time)
            # From a sub-folder, `verify` checks the whole repository.
            if place == str(workspace) or (started.base and workspace.is_relative_to(place)):
                finished = last.data if last and isinstance(last.data, RunFinished) else None
                yield RunSummary(run_id, first.time, started, finished)

    def resolve(self, ref: str, workspace: Path, user: str, *, to_undo: bool = False) -> str:
        """The run id for `ref`, which is an id, a unique prefix or `last`. Of `verify` there is nothing `to_undo`."""
        if ref == "last":
            runs = self.runs(workspace, user)
            if newest := next(runs, None):
                working = (run for run in chain([newest], runs) if not (to_undo and run.started.base))
                return next(working, newest).run_id
            raise UsageError(msg("There is no run yet for the workspace {folder}.", folder=workspace))
        found = sorted(run_id for run_id in self._ids() if ref and run_id.startswith(ref))
        if not found:
            raise UsageError(
                msg("There is no run {run!r} in {folder}. `my-agent runs` lists them.", run=ref, folder=self.directory)
            )
        if len(found) > 1 and ref not in found:
            raise UsageError(
                msg(
                    "{name!r} matches {n} runs, such as {one} and {other}.",
                    name=ref,
                    n=len(found),
                    one=found[-1],
                    other=found[-2],
                )
            )
        return found[0]

    def _ids(self) -> Iterable[str]:
        names = os.listdir(self.directory) if self.directory.is_dir() else []
        return [name[4:-6] for name in names if name.startswith("run_") and name.endswith(".jsonl")]

    def _lines(self, run_id: str) -> Iterable[bytes]:
        return read_lines(self.path(run_id))

    def _ends(self, run_id: str) -> tuple[bytes, bytes]:
        try:
            with self.path(run_id).open("rb") as file:
                first = file.readline()
                file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
                return first, file.read().rstrip().rpartition(b"\n")[2]
        except OSError:  # Another account's log, or one that was just deleted.
            return b"", b""


class MemoryEventStore(JsonlEventStore):
    """An event store with nothing on disk."""

    def __init__(self) -> None:
        super().__init__("memory")
        self._logs: dict[str, MemoryLog] = {}

    def open(self, run_id: str) -> RunLog:
        return self._logs.setdefault(run_id, MemoryLog())

    def last_alive(self, run_id: str) -> float:
        return time.time()

    def delete(self, run_id: str) -> None:
        self._logs.pop(run_id, None)

    def _ids(self) -> Iterable[str]:
        return self._logs

    def _lines(self, run_id: str) -> Iterable[bytes]:
        if run_id not in self._logs:
            raise UsageError(msg("There is no run {run!r}.", run=run_id))
        return self._logs[run_id]

    def _ends(self, run_id: str) -> tuple[bytes, bytes]:
        log = self._logs[run_id]
        return (log[0], log[-1]) if log else (b"", b"")
