"""The worker process, which runs one job. See `supervisor` for the other end of the connection."""

import asyncio
import contextlib
import os
import secrets
import signal
from dataclasses import replace
from multiprocessing.connection import Connection

from my_agent.app.attachments import attach
from my_agent.app.runtime import RunContext, Runtime
from my_agent.batch.workers.grading import grade
from my_agent.batch.workers.isolation import isolated_runtime
from my_agent.batch.workers.protocol import Job, Report
from my_agent.batch.workers.rate_limit import Limits
from my_agent.batch.workers.workdirs import WorkDir, withheld
from my_agent.context.history import Conversation
from my_agent.copies.task import make_copy
from my_agent.i18n import msg, set_language, tr
from my_agent.models.errors import MissingKeyError, UsageError
from my_agent.models.events import Notice
from my_agent.models.results import RunResult
from my_agent.models.settings import Settings
from my_agent.models.states import Reason, State
from my_agent.snapshots.store import SnapshotError
from my_agent.state.run import RunState
from my_agent.store.redaction import Redactor, secrets_in
from my_agent.view.report.page import render_report
from my_agent.view.result import result_of
from my_agent.workspace.removal import remove

_NO_VERDICT = {Reason.PROVIDER_UNAVAILABLE, Reason.PROVIDER_AUTH, Reason.PROVIDER_BILLING, Reason.CANCELLED}


def serve(connection: Connection) -> None:
    try:
        connection.send(os.getpid())
        settings, job, workdir = connection.recv()
    except (EOFError, OSError):
        return
    set_language(settings.config.ui.language)
    report = _Worker(connection, settings, job, workdir).run()
    try:
        connection.send(("report", report))
    except OSError:  # The batch was killed, so nobody else will tidy up.
        remove(workdir.folder)


class _Worker:
    def __init__(self, connection: Connection, settings: Settings, job: Job, workdir: WorkDir) -> None:
        self._connection = connection
        self._settings = settings
        self._job = job
        self._workdir = workdir
        self._limits = Limits(lambda cost: self._tell("spend", cost), self._may_spend, lambda t: self._tell("warn", t))

    def run(self) -> Report:
        job, redact = self._job, Redactor(secrets_in(self._settings.variables))
        try:
            copy = make_copy(job.source, self._workdir.work, withheld(self._settings, job.source, job.secret))
            return asyncio.run(
                self._run_until_stopped(isolated_runtime(self._settings, job, self._workdir, copy, self._limits))
            )
        except asyncio.CancelledError:
            return Report.failed(Reason.CANCELLED, msg("Cancelled."), State.CANCELLED)
        except MissingKeyError as error:
            return Report.failed(Reason.PROVIDER_AUTH, str(error))
        except UsageError as error:
            return Report.failed(Reason.SETUP_FAILED, redact(str(error)))
        except Exception as error:
            return Report.failed(
                Reason.CRASHED, redact(msg("my-agent failed: {kind}: {why}", kind=type(error).__name__, why=error))
            )

    async def _run_until_stopped(self, runtime: Runtime) -> Report:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(self._work(runtime))

        def stop() -> None:
            """Cancel the run, only once: a second cancellation would break into the tidying up."""
            if loop.remove_reader(self._connection):
                task.cancel()

        def listen() -> None:
            """Stop if the connection has ended, which any unread data means: the supervisor speaks only when asked."""
            if self._connection.poll():
                stop()

        loop.add_reader(self._connection, listen)
        loop.add_signal_handler(signal.SIGTERM, stop)
        notices = asyncio.create_task(self._pass_on_notices(runtime))
        try:
            return await task
        finally:
            await runtime.aclose()
            notices.cancel()

    async def _pass_on_notices(self, runtime: Runtime) -> None:
        async for update in runtime.bus.subscribe():
            if isinstance(update, Notice):
                self._tell("warn", update.text)

    async def _work(self, runtime: Runtime) -> Report:
        job = self._job
        await runtime.__aenter__()
        if runtime.settings.mode == "yolo" or not runtime.sandbox.active:
            self._tell("warn", _exposure(job))
        context = job.context or await _fresh_context(runtime, job.request)
        run = await runtime.start_run(job.request, context, secrets.token_hex(6))
        self._tell("deadline", run.state.started.timeout)
        await run.drive()
        self._tell("deadline", None)
        result = result_of(run.state, runtime.redactor)
        report = await self._with_changes(Report(result, self._is_finished(result)), runtime, run.state)
        if job.context is None:
            report = replace(report, page=render_report(runtime.store.replay(run.state.run_id), report.diffs))
        if job.hidden_checks and report.finished:
            report = replace(report, hidden_checks=await grade(runtime, job))
        return report

    async def _with_changes(self, report: Report, runtime: Runtime, state: RunState) -> Report:
        """Add all changes in the copy: nobody else works there, so a background process's are the run's too."""
        snapshots = runtime.snapshots
        try:
            changes = await snapshots.changes(state.all_changes)
            patch, diffs = await snapshots.patch(changes), await snapshots.diffs(changes, runtime.redactor)
        except SnapshotError as error:
            failure = {"state": State.FAILED, "reason": Reason.SNAPSHOT_FAILED, "message": str(error)}
            return Report(report.result.model_copy(update=failure), finished=False)
        return replace(report, patch=patch, diffs=tuple(diffs), changes=tuple(changes))

    def _is_finished(self, result: RunResult) -> bool:
        match result.reason:
            case Reason.COST_BUDGET:
                return not self._limits.capped
            case Reason.TIMEOUT:
                return not self._limits.waited
            case Reason.PROVIDER_REJECTED:  # Refused from the first call on, as a wrong model name is.
                return bool(result.usage.output_tokens)
        return result.reason not in _NO_VERDICT

    def _tell(self, what: str, value: object = None) -> None:
        with contextlib.suppress(OSError):
            self._connection.send((what, value))

    def _may_spend(self) -> bool:
        self._tell("may_spend")
        try:
            return bool(self._connection.recv())
        except (EOFError, OSError):
            return False


async def _fresh_context(runtime: Runtime, request: str) -> RunContext:
    return RunContext(Conversation(), runtime.instructions.text(), await attach(request, runtime))


def _exposure(job: Job) -> str:
    if job.context:
        return tr("With no sandbox, an attempt's commands can reach the real workspace and the other attempts.")
    return tr("With no sandbox, a task's commands can read the task file and hidden files, and change the originals.")


if __name__ == "__main__":  # Started afresh, with the connection as its standard input.
    _connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    serve(_connection)
