"""The worker process, which runs one job. See `supervisor` for the other end of the connection."""

import asyncio
import os
import secrets
import shlex
import signal
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path, PurePosixPath

from my_agent.app.attachments import attach
from my_agent.app.runtime import RunContext, Runtime
from my_agent.batch.workers.protocol import HiddenCheck, Job, Report
from my_agent.batch.workers.rate_limit import Limits, pool_under
from my_agent.batch.workers.workdirs import WorkDir, withheld
from my_agent.context.history import Conversation
from my_agent.copies.imports import redirect
from my_agent.copies.task import make_copy
from my_agent.i18n import msg, set_language, tr
from my_agent.models.config import EventStore
from my_agent.models.errors import MissingKeyError, UsageError
from my_agent.models.events import Notice
from my_agent.models.results import RunResult
from my_agent.models.settings import Settings
from my_agent.models.states import Reason, State
from my_agent.permissions.trust import Trust
from my_agent.process.mounts import Isolation
from my_agent.process.terminal import split_check
from my_agent.snapshots.store import SnapshotError
from my_agent.state.run import RunState
from my_agent.store.redaction import Redactor, secrets_in
from my_agent.view.report.page import render_report
from my_agent.view.result import result_of
from my_agent.workspace.removal import remove

OUTPUT_CHARACTERS = 2000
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
        self._limits = Limits(connection)

    def run(self) -> Report:
        redact = Redactor(secrets_in(self._settings.variables))
        try:
            return asyncio.run(self._run_until_stopped(self._runtime_in_copy()))
        except asyncio.CancelledError:
            return Report.cancelled()
        except MissingKeyError as error:
            return Report.failed(Reason.PROVIDER_AUTH, str(error))
        except UsageError as error:
            return Report.failed(Reason.SETUP_FAILED, redact(str(error)))
        except Exception as error:
            return Report.failed(
                Reason.CRASHED, redact(msg("my-agent failed: {kind}: {why}", kind=type(error).__name__, why=error))
            )

    def _runtime_in_copy(self) -> Runtime:
        """Make the copy, and a runtime whose commands can reach neither the original nor any other copy."""
        job, workdir, config = self._job, self._workdir, self._settings.config
        data_dir, folder = self._settings.data_dir, job.source.folder
        hidden = withheld(self._settings, job.source, job.secret)
        copy = make_copy(job.source, workdir.work, hidden)
        terms = {
            "checks": tuple(dict.fromkeys(config.checks + job.checks)),
            "protect": (*config.protect, *job.protect),
            "timeout": job.timeout or config.timeout,
            "event_store": EventStore(),
        }
        settings = replace(
            self._settings,
            config=config.model_copy(update=terms),
            workspace=copy,
            data_dir=workdir.records,
            cache_dir=workdir.records,
            runs_dir=workdir.records,
            trusted=bool(folder and not job.source.archive and Trust(data_dir).trusts(folder, copy)),
            persist=True,
            hidden=tuple(path for path in hidden if not copy.is_relative_to(path)),
        )
        original = folder if folder and folder.is_dir() else None
        shares_venv = any((above / ".venv").is_symlink() for above in copy.parents if workdir.work in above.parents)
        away = partial(redirect, [original], copy) if original else None
        isolation = Isolation(original, workdir.folder, data_dir, (*job.guarded, workdir.work), shares_venv, away)
        models = pool_under(self._limits, config.requests.retry_delay)
        return Runtime(settings, isolation=isolation, snapshots=workdir.snapshots, models=models)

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
                self._limits.tell("warn", update.text)

    async def _work(self, runtime: Runtime) -> Report:
        job = self._job
        await runtime.__aenter__()
        if runtime.settings.mode == "yolo" or not runtime.sandbox.active:
            self._limits.tell("warn", _exposure(job))
        context = job.context or RunContext(
            Conversation(), runtime.instructions.text(), await attach(job.request, runtime)
        )
        session_id = secrets.token_hex(6)
        run = await runtime.start_run(await runtime.admit(job.request, session_id, resumed=False), context, session_id)
        self._limits.tell("deadline", run.state.started.timeout)
        await run.drive()
        self._limits.tell("deadline", None)
        result = result_of(run.state, runtime.redactor)
        report = await self._with_changes(Report(result, self._is_finished(result)), runtime, run.state)
        if job.context is None:
            report = replace(report, page=render_report(runtime.store.replay(run.state.run_id), report.diffs))
        if job.hidden_checks and report.finished:
            report = replace(report, hidden_checks=await _grade(runtime, job))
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


def _exposure(job: Job) -> str:
    if job.context:
        return tr("With no sandbox, an attempt's commands can reach the real workspace and the other attempts.")
    return tr("With no sandbox, a task's commands can read the task file and hidden files, and change the originals.")


async def _grade(runtime: Runtime, job: Job) -> tuple[HiddenCheck, ...]:
    """Run the hidden checks. Their files enter the copy only once the run, and all that it started, has ended."""
    await runtime.shell.aclose()
    runtime.shell.confined = True
    for name, (content, mode) in job.hidden_files.items():
        path = _cleared(runtime.layout.root, name)
        path.write_bytes(content)
        path.chmod(mode)
    return tuple([await _hidden_check(runtime, check) for check in job.hidden_checks])


async def _hidden_check(runtime: Runtime, check: str) -> HiddenCheck:
    command, keys = split_check(check)
    # From a file, since other tasks can see a command line with `ps`.
    script = runtime.settings.cache_dir / "hidden-check"
    script.write_text(command, encoding="utf-8")
    timeout = runtime.settings.config.review.check_timeout
    done = await runtime.shell.run(f". {shlex.quote(str(script))}", by="user", timeout=timeout, keys=keys)
    passed = done.exit_code == 0
    stopped = f"\n[Stopped after {timeout:g} s (review.check_timeout).]" if done.timed_out else ""
    output = "" if passed else runtime.redactor(done.output + stopped)[-OUTPUT_CHARACTERS:]
    return HiddenCheck(command=runtime.redactor(check), passed=passed, output=output)


def _cleared(root: Path, name: str) -> Path:
    """Make way for a file. The run may have left anything there, such as a link that leads out of the copy."""
    *folders, last = PurePosixPath(name).parts
    path = root
    for part in folders:
        path /= part
        if not (path.is_dir() and path.resolve().is_relative_to(root)):
            path.unlink(missing_ok=True)
            path.mkdir()
    remove(path / last)
    return path / last


if __name__ == "__main__":  # Started afresh, with the connection as its standard input.
    _connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    serve(_connection)
