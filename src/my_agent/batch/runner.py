"""A batch from start to end: which tasks are left, keeping the pool full, and stopping."""

import contextlib
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from importlib.util import find_spec
from pathlib import Path

from my_agent.batch.display import Display
from my_agent.batch.hidden_paths import secrets_of, workspaces_of
from my_agent.batch.pools import LocalPool, Pool
from my_agent.batch.results import Results
from my_agent.batch.summary import Summary, write_page
from my_agent.batch.tasks import Task, TaskFile
from my_agent.batch.workers.protocol import Budget, Job, Report
from my_agent.batch.workers.workdirs import guards_for
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.models.states import Reason, State
from my_agent.store.events import JsonlEventStore

TICK_SECONDS = 0.25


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
        summary = Summary.of([task.id for task in file.tasks], results.rows, budget.spent)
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
        self._guarded = guards_for(workspaces_of(file))
        self._results = results
        self._budget = budget
        self._display = display

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """They only set a flag, so none can cut a result in half, or the tidying up short."""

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
        """Only running tasks are ever submitted, so memory does not grow with the batch and the cap can stop it."""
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
            failed.set_exception(UsageError(str(error)))
            return failed


def _report_of(future: Future[Report]) -> Report:
    try:
        return future.result()
    except CancelledError:
        return Report.failed(Reason.CANCELLED, "Cancelled.", State.CANCELLED)
    except UsageError as error:
        return Report.failed(Reason.SETUP_FAILED, str(error))
    except Exception as error:
        return Report.failed(Reason.CRASHED, f"{type(error).__name__}: {error}")
