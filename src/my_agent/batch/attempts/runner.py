"""Several attempts at one request, side by side in copies of the workspace."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from my_agent.agent.run import Run
from my_agent.app.runtime import RunContext, Runtime
from my_agent.batch.attempts.apply import apply_best
from my_agent.batch.attempts.ranking import Attempt
from my_agent.batch.workers.protocol import Budget, Job, Report
from my_agent.batch.workers.supervisor import supervise
from my_agent.batch.workers.workdirs import WorkDir, guards_for, new_workdir
from my_agent.copies.task import Source
from my_agent.i18n import tr
from my_agent.models.events import Notice
from my_agent.models.settings import Settings
from my_agent.store.codec import decode


def attempting(settings: Settings, count: int) -> Runtime:
    """A runtime whose runs are each tried `count` times."""

    async def work(run: Run) -> None:
        await apply_best(run, _attempts(run, settings, count), settings.data_dir / "patches")

    return Runtime(settings, work=work)


@contextlib.asynccontextmanager
async def _attempts(run: Run, settings: Settings, count: int) -> AsyncIterator[list[Attempt]]:
    loop, workspace, tell = asyncio.get_running_loop(), settings.workspace, run.services.emit
    started = run.state.started
    context = RunContext(run.conversation, run.briefing, started.attachments, started.preamble)

    def warn(text: str) -> None:
        loop.call_soon_threadsafe(tell, Notice(text))

    budget = Budget(settings.config.max_cost, 0, warn)
    job = Job(started.request, Source(workspace), guarded=guards_for([workspace]), context=context)
    with contextlib.ExitStack() as cleanup:
        workdirs = [cleanup.enter_context(new_workdir(settings.data_dir)) for _ in range(count)]
        threads = cleanup.enter_context(ThreadPoolExecutor(count))

        async def attempt(number: int, workdir: WorkDir) -> Attempt:
            report = await loop.run_in_executor(threads, supervise, settings, job, workdir, budget)
            result = report.result
            ending = f"{result.state} ({result.reason})" if result.reason else result.state
            tell(Notice(tr("Attempt {number}: {ending}", number=number, ending=ending), "info"))
            return _attempt(number, report, workdir, workspace)

        tell(Notice(tr("{count} attempts run side by side, each in a copy of the workspace.", count=count), "info"))
        everyone = asyncio.gather(*(attempt(number, workdir) for number, workdir in enumerate(workdirs, 1)))
        try:
            with contextlib.suppress(asyncio.CancelledError):  # It stays pending: what they cost must still be told.
                await asyncio.shield(everyone)
        finally:
            budget.abandoned = True
        yield await everyone


def _attempt(number: int, report: Report, workdir: WorkDir, workspace: Path) -> Attempt:
    """Make one attempt. Its log is made to speak of the workspace, since the conversation goes on there."""
    log = report.log
    for copy in workdir.work.glob("*"):
        log = log.replace(_in_json(copy), _in_json(workspace))
    events = tuple(filter(None, map(decode, log.split(b"\n"))))
    diff = "".join(file.text for file in report.diffs)
    return Attempt(number, report.result, events, diff, report.patch, report.changes, workdir.snapshots)


def _in_json(path: Path) -> bytes:
    return json.dumps(str(path), ensure_ascii=False)[1:-1].encode(errors="replace")
