"""A runtime that works in a copy, where commands can reach neither the original nor any other copy."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from my_agent.app.runtime import Runtime
from my_agent.batch.workers.protocol import Job
from my_agent.batch.workers.rate_limit import Limits, RateLimitedPool
from my_agent.batch.workers.workdirs import WorkDir, withheld
from my_agent.copies.imports import redirect
from my_agent.models.config import EventStore
from my_agent.models.settings import Settings
from my_agent.permissions.trust import Trust
from my_agent.process.mounts import Isolation


def isolated_runtime(settings: Settings, job: Job, workdir: WorkDir, copy: Path, limits: Limits) -> Runtime:
    original = job.source.folder if job.source.folder and job.source.folder.is_dir() else None
    shares_environment = any((above / ".venv").is_symlink() for above in copy.parents if workdir.work in above.parents)
    away = partial(redirect, [original], copy) if original else None
    return Runtime(
        _settings_in(copy, settings, job, workdir),
        isolation=Isolation(
            original, workdir.folder, settings.data_dir, (*job.guarded, workdir.work), shares_environment, away
        ),
        snapshots=workdir.snapshots,
        models=partial(RateLimitedPool, limits=limits),
    )


def _settings_in(copy: Path, settings: Settings, job: Job, workdir: WorkDir) -> Settings:
    config, original = settings.config, job.source.folder
    terms = {
        "checks": tuple(dict.fromkeys(config.checks + job.checks)),
        "protect": (*config.protect, *job.protect),
        "timeout": job.timeout or config.timeout,
        "event_store": EventStore(),
    }
    trusted = original and not job.source.archive and Trust(settings.data_dir).trusts(original)
    return replace(
        settings,
        config=config.model_copy(update=terms),
        workspace=copy,
        data_dir=workdir.records,
        cache_dir=workdir.records,
        runs_dir=workdir.records,
        trusted=bool(trusted),
        persist=True,
        hidden=tuple(p for p in withheld(settings, job.source, job.secret) if not copy.is_relative_to(p)),
    )
