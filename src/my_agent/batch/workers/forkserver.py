"""A small program that imports the agent once, and forks a worker for each socket that it is sent.

A process for each task keeps a crash to that task, and forking spares each a second of imports. The fork server of
`multiprocessing` does not fit: Dask's workers are daemons, which it forbids children, and before Python 3.14 it runs
whatever reaches its socket in the temp folder, as a sandboxed command could.
Its standard input is a socket to its parent; it ends when that closes.
"""

import contextlib
import gc
import os
import signal
import socket
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from pydantic import BaseModel

from my_agent.batch.workers.worker import serve
from my_agent.models.base import Frozen
from my_agent.process.environment import command_environment
from my_agent.proof.findings import find
from my_agent.proof.versions import ChangedFile
from my_agent.view.report.page import render_report

_USED_BY_MOST_RUNS = (
    *(f"my_agent.{name}" for name in ("app.builtin_tools", "providers.chat", "providers.transport", "shell.syntax")),
    *("anyio._backends._asyncio", "bs4", "concurrent.futures.thread", "httpcore2", "pathspec"),
)


def main() -> None:
    parent = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _warm_up()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(parent, 1, 1)[1]:
        if os.fork() == 0:
            try:
                parent.close()
                os.setsid()
                os.set_inheritable(descriptors[0], False)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                serve(connection := Connection(descriptors[0]))
                connection.close()
            finally:
                os._exit(0)
        os.close(descriptors[0])


def _warm_up() -> None:
    """What is put off to keep start-up short would otherwise be done again by every worker."""
    for module in _USED_BY_MOST_RUNS:
        with contextlib.suppress(ImportError):
            import_module(module)
    command_environment((), bool, everything=False)
    find([ChangedFile("main.py", b"", b"pass")], (), Path(os.devnull))
    _build(Frozen)
    render_report([], [])
    gc.freeze()  # The collector would touch every page, and so unshare it.


def _build(model: type[BaseModel]) -> None:
    model.model_rebuild()
    for subclass in model.__subclasses__():
        _build(subclass)


if __name__ == "__main__":
    main()
