"""Pools that run a batch's tasks."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from my_agent.batch.workers.protocol import Budget, Job, Report
from my_agent.batch.workers.supervisor import run_job
from my_agent.config.model_pool import ModelPool
from my_agent.extensions.discovery import Extensions
from my_agent.models.settings import Settings
from my_agent.store.redaction import Redactor

USUAL_JOBS = 4


class Pool(Protocol):
    def size(self) -> int:
        """How many tasks should be running now."""

    def submit(self, job: Job) -> Future[Report]: ...

    def close(self) -> None:
        """End whatever is still running."""


class LocalPool:
    """Each thread only watches over a worker process."""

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
