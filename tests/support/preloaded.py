"""The real command in a process of its own, forked from one that has done the imports, which are most of a short run.

As a script, this is the process that forks.
"""

import atexit
import gc
import itertools
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from importlib import import_module

_MODULES = ("cli.main", "cli.start", "cli.verify", "cli.runs", "headless.request", "headless.verify")
_MODULES += ("app.builtin_tools", "providers.transport")
_LIBRARIES = ("httpcore2", "anyio._backends._asyncio", "ast_grep_py", "bs4", "chardet")
_READ_AT_START = ("PYTHON", "LANG", "LC_", "OPENAI_")
_ENV = {"LANG": "C.UTF-8"}
# Two take turns, so that a test's successive commands differ in their hash seeds, as fresh processes do.
_turns = itertools.cycle(range(2))


def suits(env):
    """Whether a fresh process would start with these variables as the preloaded one did."""
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)} == _ENV


def run(argv, env, cwd, input, timeout):
    """As `subprocess.run` with text, captured output and a new session."""
    server = _server(next(_turns))
    stdin, feed = (os.open(os.devnull, os.O_RDONLY), None) if input is None else os.pipe()
    (out, stdout), (err, stderr) = os.pipe(), os.pipe()
    request = json.dumps([list(map(os.fspath, argv)), env, os.fspath(cwd)]).encode() + b"\n"
    socket.send_fds(server, [b"!"], [stdin, stdout, stderr])
    server.sendall(request)
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    pool, pid = ThreadPoolExecutor(), _number(server)
    if feed is not None:
        pool.submit(_write, feed, input)
    results = [pool.submit(_number, server), pool.submit(_read, out), pool.submit(_read, err)]
    try:
        if wait(results, timeout).not_done:
            raise subprocess.TimeoutExpired(argv, timeout)
    finally:
        if not results[0].done():
            os.kill(pid, signal.SIGKILL)
            results[0].result()
        pool.shutdown(wait=False)
    return subprocess.CompletedProcess(argv, *(result.result() for result in results))


def _number(server):
    return int(server.recv(10, socket.MSG_WAITALL))


def _read(descriptor):
    with open(descriptor) as pipe:
        return pipe.read()


def _write(descriptor, text):
    with suppress(BrokenPipeError), open(descriptor, "w") as pipe:
        pipe.write(text)


@cache
def _server(turn):
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=_ENV
        )
    atexit.register(lambda: (ours.close(), process.communicate()))
    return ours


def _preload():
    gc.disable()
    for name in (*(f"my_agent.{name}" for name in _MODULES), *_LIBRARIES):
        import_module(name)
    pending = [import_module("my_agent.models.base").Frozen, import_module("my_agent.tools.base").Arguments]
    while pending:
        pending[-1].model_rebuild(raise_errors=False)
        pending += pending.pop().__subclasses__()
    gc.freeze()
    gc.enable()


def _serve():
    """Returns only in a child, which has been made ready to run the command."""
    with socket.socket(fileno=os.dup(0)) as client:
        while streams := socket.recv_fds(client, 1, 3)[1]:
            with client.makefile() as lines:
                sys.argv, env, cwd = json.loads(lines.readline())
            pid = os.fork()
            for number, stream in enumerate(streams):
                if not pid:
                    os.dup2(stream, number)
                os.close(stream)
            if not pid:
                os.setsid()
                os.chdir(cwd)
                os.environ.clear()
                os.environ.update(env)
                return
            client.sendall(b"%10d" % pid)
            client.sendall(b"%10d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


if __name__ == "__main__":
    _preload()
    _serve()
    runpy.run_path(sys.argv[0], run_name="__main__")
