"""A small program that imports the agent once, and forks a worker for each socket that it is sent.

A process for each task keeps a crash to that task, and forking spares each a second of imports. The fork server of
`multiprocessing` does not fit: Dask's workers are daemons, which it forbids children, and before Python 3.14 it runs
whatever reaches its socket in the temp folder, as a sandboxed command could.
Its standard input is a socket to its parent; it ends when that closes.
"""

import gc
import os
import signal
import socket
from importlib import import_module
from multiprocessing.connection import Connection

from my_agent.batch.workers.worker import serve

# Imported on first use elsewhere, which here would be once in every worker.
_USED_BY_MOST_RUNS = ("my_agent.app.builtin_tools", "my_agent.providers.transport", "httpcore2", "pathspec")


def main() -> None:
    parent = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for module in _USED_BY_MOST_RUNS:
        import_module(module)
    gc.freeze()  # The collector would touch every page, and so unshare it.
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


if __name__ == "__main__":
    main()
