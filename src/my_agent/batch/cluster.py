"""Running a batch's tasks on a Dask cluster. No key is sent to it, and no disk is shared with it."""

# Most of Dask has no annotations.
# mypy: disable-error-code="no-untyped-call"

import contextlib
import logging
import secrets
import time
import warnings
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from distributed import Client, Event, get_worker

from my_agent.batch.workers.protocol import Budget, Job, Report
from my_agent.batch.workers.supervisor import run_job
from my_agent.batch.workers.workdirs import pack
from my_agent.config.loading import load_settings
from my_agent.i18n import tr
from my_agent.models.config import Config, Mode, ModelChoice, PlanMode
from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.store.redaction import Redactor, secrets_in

CONNECT_SECONDS = 15
_RECOUNT_SECONDS = 2
_LOST = "The connection to the Dask scheduler was lost. Finished results are kept; run the batch again to go on."
# The rest names programs or paths of one machine, or may hold secrets, and so is each worker's own.
_SENT = {
    *ModelChoice.model_fields,
    *("roles", "requests", "planning", "review", "permissions", "tools", "snapshots", "ui"),
    *("max_iterations", "max_tokens", "max_cost", "timeout", "checks", "protect", "require_checks"),
    *("suites", "require_proof", "require_tested", "proof", "max_idle_turns"),
}


class ClusterPool:
    def __init__(self, settings: Settings, budget: Budget, jobs: int | None, address: str) -> None:
        config, redact = settings.config, Redactor(secrets_in(settings.variables))
        for url in filter(None, (choice.base_url for choice in (config, *config.roles.values()))):
            if redact(url) != url:
                raise UsageError("base_url holds a credential, which would be sent to the cluster. Use api_key.")
        self._remote = partial(
            _RemoteJob, config.model_dump(include=_SENT), settings.mode, settings.plan, settings.user
        )
        self._budget = budget
        self._jobs = jobs
        self._threads, self._counted = 0, -float("inf")
        self._name = f"my-agent-{secrets.token_hex(8)}"
        # Tasks that share a workspace usually stand together.
        self._pack = lru_cache(maxsize=2)(lambda source, secret: pack(source, settings, secret))
        for logger in ("distributed", "distributed.client"):  # They print tracebacks of what we put in a line.
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise UsageError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        self._capped = Event(self._name, self._client)
        self._client.subscribe_topic(self._name, self._hear)

    def size(self) -> int:
        if self._client.status != "running":
            raise UsageError(_LOST)
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            try:
                self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            except OSError:
                raise UsageError(_LOST) from None
            if not self._threads:
                self._budget.warn(tr("The cluster has no worker, so the batch waits for one."))
        return self._jobs or max(1, self._threads)

    def submit(self, job: Job) -> Future[Report]:
        if job.source.folder:
            job = replace(job, source=replace(job.source, archive=self._pack(job.source, job.secret)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # With no shared disk, there is no other way.
            # With no arguments, which Dask would search for keys and print in its logs.
            future: Future[Report] = self._executor.submit(self._remote(job, self._name))
        return future

    def close(self) -> None:
        lost = self._client.status != "running"
        if not lost and not self._budget.may_spend():
            with contextlib.suppress(OSError):
                self._capped.clear()
        self._client.close()
        if lost:  # Dask cancels the tasks, which would otherwise look like a batch that had ended.
            raise UsageError(_LOST)

    async def _hear(self, event: tuple[float, float | str]) -> None:
        """Take a worker's message. This runs in the client's own loop."""
        if isinstance(message := event[1], str):
            self._budget.warn(message)
        else:
            self._budget.spend(message)
            if not self._budget.may_spend():
                await self._capped.set()


@dataclass(frozen=True, repr=False, eq=False)
class _RemoteJob:
    """A job that runs on a Dask worker, and is the task's `BatchLink` there."""

    config: dict[str, Any]
    mode: Mode
    plan: PlanMode
    user: str
    job: Job
    batch: str

    def __call__(self) -> Report:
        own = load_settings()
        config = Config.model_validate(own.config.model_dump() | self.config)
        return run_job(replace(own, config=config, mode=self.mode, plan=self.plan, user=self.user), self.job, self)

    def spend(self, dollars: float) -> None:
        get_worker().log_event(self.batch, dollars)

    def may_spend(self) -> bool:
        return not Event(self.batch).is_set()

    def warn(self, text: str) -> None:
        get_worker().log_event(self.batch, text)

    def is_wanted(self) -> bool:
        """Whether the batch is still there. Dask only marks a running task cancelled, even after `kill -9`."""
        worker = get_worker()
        task = worker.state.tasks.get(worker.get_current_task())
        return task is not None and task.state != "cancelled"
