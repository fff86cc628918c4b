"""Running one job in a worker process, which may crash or hang."""

import atexit
import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from multiprocessing.connection import Connection

from my_agent.batch.workers.protocol import BatchLink, Job, Report
from my_agent.batch.workers.workdirs import WorkDir, new_workdir
from my_agent.i18n import msg
from my_agent.models.settings import Settings
from my_agent.models.states import Reason
from my_agent.state.reducer import fold
from my_agent.store.codec import decode
from my_agent.view.result import result_of

GRACE_SECONDS = 15
"""How long a worker has to stop by itself, before it is killed."""
CAN_FORK = sys.platform != "darwin"
"""On macOS the system's libraries crash in a forked child, when it looks up a proxy, a name or a certificate."""
_LOOK_SECONDS = 0.2


class _ForkServer:
    """The client of `forkserver`, which is started on first use and again if it has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self._stop)

    def new_worker(self) -> Connection:
        if not CAN_FORK:
            process, ours = _start("my_agent.batch.workers.worker")
            threading.Thread(target=process.wait, daemon=True).start()
            return Connection(ours.detach())
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            if self._running is None or self._running[0].poll() is not None:
                self._running = _start("my_agent.batch.workers.forkserver")
            socket.send_fds(self._running[1], [b"."], [theirs.fileno()])
        return Connection(ours.detach())

    def _stop(self) -> None:
        if self._running:
            self._running[0].kill()
            self._running[0].wait()


def _start(module: str) -> tuple["subprocess.Popen[bytes]", socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        # `-P` keeps the current folder, which may be any project, off the import path.
        command = [sys.executable, "-P", "-m", module]
        return subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True), ours


_fork_server = _ForkServer()


def run_job(settings: Settings, job: Job, link: BatchLink) -> Report:
    with new_workdir(settings.data_dir) as workdir:
        return supervise(settings, job, workdir, link)


def supervise(settings: Settings, job: Job, workdir: WorkDir, link: BatchLink) -> Report:
    """Run a job in a worker process, and block until the worker has ended."""
    with _fork_server.new_worker() as connection:
        try:
            report = _follow(connection, (settings, job, workdir), link)
        except (EOFError, ConnectionError):
            report = Report.failed(Reason.CRASHED, msg("The process that ran it died; it may have run out of memory."))
    if not link.is_wanted() and report.result.reason == Reason.CRASHED:
        report = Report.cancelled()
    log = workdir.log()
    if log and not report.result.run_id:  # The run could not speak for itself, so its log says how far it came.
        so_far = result_of(fold(filter(None, map(decode, log.split(b"\n")))))
        ending = report.result.model_dump(include={"state", "reason", "message"})
        report = replace(report, result=so_far.model_copy(update=ending))
    return replace(report, log=log)


def _follow(connection: Connection, work: tuple[Settings, Job, WorkDir], link: BatchLink) -> Report:
    while not connection.poll(_LOOK_SECONDS):
        if not link.is_wanted():
            raise EOFError
    worker: int = connection.recv()
    connection.send(work)
    deadline: float | None = None
    stopping = False
    while deadline is None or time.monotonic() < deadline:
        if not stopping and not link.is_wanted():
            _signal(worker, signal.SIGTERM)
            stopping, deadline = True, time.monotonic() + GRACE_SECONDS
        match connection.recv() if connection.poll(_LOOK_SECONDS) else None:
            case "report", Report() as report:
                return report
            case "spend", dollars:
                link.spend(dollars)
            case "may_spend", _:
                connection.send(link.may_spend())
            case "warn", text:
                link.warn(text)
            case "deadline", seconds if not stopping:
                deadline = seconds and time.monotonic() + seconds + GRACE_SECONDS
    _signal(worker, signal.SIGKILL)
    if stopping:
        raise EOFError
    return replace(Report.failed(Reason.TIMEOUT, msg("It hung past its time limit, and was killed.")), finished=True)


def _signal(worker: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(worker, number)
