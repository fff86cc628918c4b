"""A batch from start to end: which tasks are left, keeping the pool full, and stopping."""

import contextlib
import signal
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from my_agent.batch.display import Display
from my_agent.batch.results import Results
from my_agent.batch.summary import Summary, write_page
from my_agent.batch.tasks import Task, TaskFile
from my_agent.batch.workers.protocol import Budget, Job, Report
from my_agent.batch.workers.supervisor import run_job
from my_agent.batch.workers.workdirs import guards_for
from my_agent.config.model_pool import ModelPool
from my_agent.extensions.discovery import Extensions
from my_agent.git.repository import find_repository
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.models.states import Reason, State
from my_agent.store.events import JsonlEventStore
from my_agent.store.redaction import Redactor
from my_agent.workspace.programs import temp_folders

TICK_SECONDS = 0.25
USUAL_JOBS = 4
FEW_SECRETS = 50
MAX_SECRETS = 1000
"""Each is a mount, and bubblewrap takes only so many."""


class Pool(Protocol):
    def size(self) -> int:
        """How many tasks should be running now."""

    def submit(self, job: Job) -> Future[Report]: ...

    def close(self) -> None:
        """End whatever is still running."""


class LocalPool:
    """A pool on this machine. Each thread only watches over a worker process."""

    def __init__(self, settings: Settings, budget: Budget, jobs: int | None) -> None:
        self._settings = settings
        self._budget = budget
        self._jobs = jobs or USUAL_JOBS
        self._executor = ThreadPoolExecutor(self._jobs)
        # A missing key should stop the batch, and not fail each task in turn.
        models = ModelPool(settings, Extensions(settings, budget.warn).providers, Redactor())
        for role in ("executor", "judge", *settings.config.roles):
            models.get(role)

    def size(self) -> int:
        return self._jobs

    def submit(self, job: Job) -> Future[Report]:
        return self._executor.submit(run_job, self._settings, job, self._budget)

    def close(self) -> None:
        self._budget.abandoned = True
        self._executor.shutdown()


def run_batch(
    settings: Settings, tasks: Path, out: Path, jobs: int | None, scheduler: str | None, max_cost: float | None
) -> int:
    file = TaskFile(tasks, settings.workspace)
    runs = JsonlEventStore(settings.runs_dir) if settings.config.event_store.enabled else None
    results, display = Results(out.resolve(), runs), Display(len(file.tasks))
    secret = secrets_of(file, results.folder, settings.data_dir)
    with results.opened({task.id: task for task in file.tasks}, display.warn):
        budget = Budget(max_cost, results.spent, display.warn)
        batch = _Batch(file, secret, results, budget, display)
        if batch.waiting:
            pool = _open_pool(settings, budget, jobs, scheduler)
            with batch.catching_signals(), display.live(results.rows.values()), contextlib.closing(pool):
                batch.run(pool)
            batch.collect()
        summary = Summary([task.id for task in file.tasks], results.rows, budget.spent)
        write_page(results.folder, file.path.name, summary)
    display.conclude(summary, out, capped=not budget.may_spend())
    if summary.completed == summary.total:
        return 0
    return 128 + batch.signal if batch.signal else 1


def _open_pool(settings: Settings, budget: Budget, jobs: int | None, scheduler: str | None) -> Pool:
    if scheduler is None:
        return LocalPool(settings, budget, jobs)
    if not find_spec("distributed"):
        raise UsageError("--scheduler needs Dask. Install my-agent with its extra: my-agent[dask].")
    from my_agent.batch.cluster import ClusterPool

    return ClusterPool(settings, budget, jobs, scheduler)


class _Batch:
    def __init__(
        self, file: TaskFile, secret: tuple[Path, ...], results: Results, budget: Budget, display: Display
    ) -> None:
        self.waiting = deque(task for task in file.tasks if task.id not in results.rows)
        self.signal: int | None = None
        self._running: dict[Future[Report], Task] = {}
        self._file = file
        self._secret = secret
        self._guarded = guards_for(_workspaces_of(file))
        self._results = results
        self._budget = budget
        self._display = display

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Have signals only set a flag, so that none can cut short a result or the tidying up."""

        def catch(number: int, _: object) -> None:
            self.signal = self.signal or number

        # Under nohup, or in a shell's background job, a signal is ignored on purpose.
        caught = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
        before = {number: signal.signal(number, catch) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def run(self, pool: Pool) -> None:
        """Run the tasks, submitting each only as it starts, so that memory stays flat and the cap can stop them."""
        while not self.signal and (self._running or self._may_start()):
            size = pool.size()
            while self._may_start() and len(self._running) < size:
                task = self.waiting.popleft()
                self._running[self._submit(pool, task)] = task
            self._display.update(len(self._running), self._budget.spent)
            wait(self._running, TICK_SECONDS, FIRST_COMPLETED)
            self.collect()

    def collect(self) -> None:
        self._results.note_spending(self._budget.spent)
        for future in [future for future in self._running if future.done()]:
            task, report = self._running.pop(future), _report_of(future)
            usage = report.result.usage
            if self._budget.cap and usage.output_tokens and usage.cost is None:
                self._budget.warn(tr("The model's price is unknown, so the cost cap cannot hold. Set `price` for it."))
            if report.result.state != State.CANCELLED:
                self._display.finished(self._results.add(task, report), self._budget.spent)

    def _may_start(self) -> bool:
        return bool(self.waiting) and self._budget.may_spend() and not self.signal

    def _submit(self, pool: Pool, task: Task) -> Future[Report]:
        try:
            job = Job(
                request=task.prompt,
                source=self._file.source(task),
                checks=task.checks,
                protect=self._file.protect(task),
                timeout=task.timeout,
                hidden_checks=task.hidden_checks,
                hidden_files=self._file.hidden_files(task),
                secret=self._secret,
                guarded=self._guarded,
            )
            return pool.submit(job)
        except (UsageError, OSError) as error:
            failed: Future[Report] = Future()
            failed.set_result(Report.failed(Reason.SETUP_FAILED, str(error)))
            return failed


def _report_of(future: Future[Report]) -> Report:
    try:
        return future.result()
    except CancelledError:
        return Report.cancelled()
    except UsageError as error:
        return Report.failed(Reason.SETUP_FAILED, str(error))
    except Exception as error:
        return Report.failed(Reason.CRASHED, f"{type(error).__name__}: {error}")


def secrets_of(file: TaskFile, out: Path, data_dir: Path) -> tuple[Path, ...]:
    """The task file, hidden files, the history of any repository that holds one of them, and the results."""
    needed = {*_workspaces_of(file), *temp_folders(), Path.home().resolve(), data_dir}
    hidden = {place for task in file.tasks for place in file.hidden_places(task)}
    for place in (out, *hidden):
        if inner := next((folder for folder in needed if folder.is_relative_to(place)), None):
            raise UsageError(f"{place} is hidden from the tasks, but they need {inner}. Give it a folder of its own.")
    if len(hidden) > FEW_SECRETS:
        hidden = _gathered(hidden, needed)
    if len(hidden) > MAX_SECRETS:
        raise UsageError(
            f"Hidden files lie in more than {MAX_SECRETS:,} places. Keep them in one folder that holds nothing else."
        )
    hidden.add(file.path)
    histories = {folder for place in hidden for folder in find_repository(place).folders}
    return tuple(sorted({out, *hidden, *histories}))


def _workspaces_of(file: TaskFile) -> set[Path]:
    return {folder for task in file.tasks if (folder := file.source(task).folder)}


def _gathered(places: set[Path], needed: Collection[Path]) -> set[Path]:
    """The places, with each folder that holds nothing else in place of all that is in it."""
    while True:
        parents = {place.parent for place in places} - set(needed)
        full = {folder for folder in parents if places.issuperset(folder.iterdir())}
        if not full:
            return places
        places = {place for place in places if place.parent not in full} | full
