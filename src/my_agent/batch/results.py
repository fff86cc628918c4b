"""A batch's output folder: a line, a patch, a log and a page for each task."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeFloat, ValidationError

from my_agent.batch.tasks import Task, file_stem
from my_agent.batch.workers.protocol import HiddenCheck, Report
from my_agent.i18n import msg
from my_agent.models.base import Frozen
from my_agent.models.errors import UsageError, os_reason
from my_agent.models.results import RunResult
from my_agent.models.states import State
from my_agent.ports import Warn
from my_agent.store.events import JsonlEventStore
from my_agent.store.jsonl import JsonlWriter
from my_agent.view.text import one_line
from my_agent.workspace.atomic import ORDINARY, PRIVATE, replace_file
from my_agent.workspace.locks import locked

# An id may be `results` or `index`, and these endings keep its files apart from the batch's own.
LOG, PAGE, PATCH = ".run.jsonl", ".run.html", ".patch"


class TaskResult(RunResult):
    """One line of `results.jsonl`."""

    v: Literal[1] = 1
    id: str
    task_digest: str = ""
    finished: bool = True
    solved: bool | None = None
    hidden_checks: tuple[HiddenCheck, ...] = ()
    log: str | None = None


class _Spending(Frozen):
    v: Literal[1] = 1
    dollars: NonNegativeFloat = 0


@dataclass(frozen=True, slots=True)
class Row:
    """What a summary shows of a result. Only this much stays in memory."""

    id: str
    state: State
    reason: str | None
    message: str
    finished: bool
    solved: bool | None
    assurance: str
    files: int
    calls: int
    cost: float | None
    seconds: float

    @classmethod
    def of(cls, result: TaskResult) -> "Row":
        return cls(
            **{name: getattr(result, name) for name in ("id", "state", "reason", "finished", "solved", "assurance")},
            message=one_line(result.question or result.message or "", 300),
            files=len(result.files_changed),
            calls=result.usage.model_calls,
            cost=result.usage.cost,
            seconds=result.seconds,
        )

    @property
    def false_success(self) -> bool:
        return self.state == State.COMPLETED and self.solved is False


class Results:
    """A batch's results folder. `runs`, if given, gets a link to each log, so that a run's id opens it too."""

    def __init__(self, folder: Path, runs: JsonlEventStore | None) -> None:
        self.folder = folder
        self.rows: dict[str, Row] = {}
        self.spent = 0.0
        """By every start of this batch, with what went on tries that left no result."""
        self._runs = runs
        self._file = folder / "results.jsonl"
        self._spending = folder / ".spent.json"
        self._writer: JsonlWriter | None = None

    @contextlib.contextmanager
    def opened(self, tasks: Mapping[str, Task], warn: Warn) -> Iterator[None]:
        """Take the folder, and drop the results of the tasks that are to run again."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with locked(self.folder / ".locks" / "batch", create=True, wait=0):
                if self._file.exists():
                    self._load(tasks, warn)
                with contextlib.closing(JsonlWriter(self._file)) as self._writer:
                    yield
        except BlockingIOError:
            raise UsageError(msg("{folder} is in use by another batch.", folder=self.folder)) from None
        except OSError as error:
            problem = msg("Cannot write {path}: {why}.", path=error.filename or self.folder, why=os_reason(error))
            raise UsageError(problem) from None

    def add(self, task: Task, report: Report) -> Row:
        """Store a task's result. The line comes last, so that it never speaks of a file that is not there."""
        assert self._writer
        stem = file_stem(task.id)
        (self.folder / stem).parent.mkdir(parents=True, exist_ok=True)
        for ending, content in ((PATCH, report.patch), (LOG, report.log), (PAGE, report.page.encode())):
            if content or ending == PATCH:
                # A log is as private here as among the user's own runs.
                replace_file(self.folder / f"{stem}{ending}", content, PRIVATE if ending == LOG else ORDINARY)
        if self._runs and report.log:
            with contextlib.suppress(OSError):
                self._runs.directory.mkdir(parents=True, exist_ok=True)
                self._runs.path(report.result.run_id).symlink_to(self.folder / f"{stem}{LOG}")
        result = TaskResult(
            **dict(report.result),
            id=task.id,
            task_digest=task.digest,
            finished=report.finished,
            solved=all(check.passed for check in report.hidden_checks) if report.hidden_checks else None,
            hidden_checks=report.hidden_checks,
            log=f"{stem}{LOG}" if report.log else None,
        )
        record = {"v": result.v, "id": result.id} | result.model_dump(mode="json")
        # In ASCII, since some readers take U+2028 for the end of a line.
        self._writer.append(json.dumps(record, separators=(",", ":")).encode())
        self._writer.sync()
        row = self.rows[task.id] = Row.of(result)
        return row

    def note_spending(self, dollars: float) -> None:
        if dollars != self.spent:
            self.spent = dollars
            replace_file(self._spending, _Spending(dollars=dollars).model_dump_json().encode(), ORDINARY)

    def _load(self, tasks: Mapping[str, Task], warn: Warn) -> None:
        draft = self.folder / ".results.tmp"
        recorded = 0.0
        with draft.open("wb") as kept, self._file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if (result := self._read(line, number, warn)) is None:
                    continue
                recorded += result.usage.cost or 0
                task = tasks.get(result.id)
                edited = task and result.task_digest not in ("", task.digest)
                if edited:
                    warn(f"Task {result.id} has been edited, so it runs again.")
                if task and (edited or not result.finished):
                    self._forget(result)
                elif result.id not in self.rows:
                    kept.write(line.rstrip() + b"\n")
                    self.rows |= {result.id: Row.of(result)} if task else {}
            kept.flush()
            os.fsync(kept.fileno())
        with contextlib.suppress(OSError, ValidationError):
            self.spent = _Spending.model_validate_json(self._spending.read_bytes()).dollars
        self.note_spending(max(self.spent, recorded))
        draft.replace(self._file)

    def _read(self, line: bytes, number: int, warn: Warn) -> TaskResult | None:
        """The result in a line, or None if it was torn. A whole one that is not ours must not be written over."""
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            if line.strip():
                warn(f"{self._file}, line {number} is damaged, and was dropped.")
            return None
        try:
            return TaskResult.model_validate(record)
        except ValidationError:
            raise UsageError(
                f"{self._file}, line {number} is not a result that this my-agent wrote. Choose another --out."
            ) from None

    def _forget(self, result: TaskResult) -> None:
        for ending in (PATCH, LOG, PAGE):
            (self.folder / f"{file_stem(result.id)}{ending}").unlink(missing_ok=True)
        if self._runs and (link := self._runs.path(result.run_id)).is_symlink():
            link.unlink()


def diff_beside(log: Path) -> str | None:
    """The changes of a batch's run, whose snapshots went with its copy. None for any other log."""
    log = log.resolve()
    patch = log.with_name(log.name.removesuffix(LOG) + PATCH)
    if not log.name.endswith(LOG) or not patch.is_file():
        return None
    text = patch.read_bytes().decode(errors="replace")
    text = re.sub(r"(?m)^index \w+\.\.\w+\n", "", text)
    return re.sub(r"(?ms)^GIT binary patch\n.*?(?=^diff --git |\Z)", "Binary files differ\n", text)
