"""Running commands, and the client of the `supervisor` process that starts them."""

import asyncio
import contextlib
import itertools
import json
import marshal
import os
import signal
import socket
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from my_agent.diagnostics import log_debug
from my_agent.process.spill import Capture, encoding
from my_agent.process.terminal import COLUMNS, ROWS, WAIT_MARK, WAIT_SECONDS, keystrokes

Launch = Callable[[Sequence[str], int], "subprocess.Popen[bytes]"]
"""Start a program with this descriptor as its standard input, and a pipe as its standard error."""


def launch(argv: Sequence[str], stdin: int, pass_fds: Sequence[int] = ()) -> "subprocess.Popen[bytes]":
    """Start a program that sees no secret, and that the terminal's signals do not reach."""
    locale = {
        name: os.environ[name] for name in ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH") if name in os.environ
    }
    log_debug("process_launched", argv=argv)
    return subprocess.Popen(
        argv,
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd="/",
        env=locale,
        start_new_session=True,
        pass_fds=pass_fds,
    )


class Process:
    """One command, with whatever it leaves running."""

    def __init__(self, output: int, capture: Capture, ask_to_end: Callable[[], None]) -> None:
        self.capture = capture
        self.pid: int | None = None
        self.exit_code: int | None = None
        self.exited = asyncio.Event()
        self.silent = asyncio.Event()
        """No process holds its output open any more."""
        self.ended = asyncio.Event()
        """Clear while the supervisor is at work on a request to end it."""
        self.ended.set()
        self._output = output
        self._ask_to_end = ask_to_end
        os.set_blocking(output, False)
        asyncio.get_running_loop().add_reader(output, self.read)

    def read(self) -> None:
        if self.silent.is_set():
            return
        try:
            data = os.read(self._output, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            # This is how a pseudo-terminal says that its other side has closed.
            data = b""
        if data:
            self.capture.add(data)
        else:
            self.close()

    def type(self, key: bytes) -> None:
        if not self.silent.is_set():
            with contextlib.suppress(OSError):
                os.write(self._output, key)

    async def end(self) -> None:
        self._ask_to_end()
        await self.ended.wait()

    def close(self) -> None:
        if not self.silent.is_set():
            asyncio.get_running_loop().remove_reader(self._output)
            os.close(self._output)
            self.silent.set()


class Supervisor:
    """One supervisor and the commands that it runs."""

    def __init__(self, start: Launch) -> None:
        self._socket, theirs = socket.socketpair()
        try:
            program = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
            self._child = start(program, theirs.fileno())
        except OSError:
            self._socket.close()
            raise
        finally:
            theirs.close()
        self._ids = itertools.count()
        self._processes: dict[int, Process] = {}
        self._unread = b""
        self.gone = asyncio.Event()
        asyncio.get_running_loop().add_reader(self._socket, self._receive)

    def spawn(
        self, argv: Sequence[str], folder: Path, environment: Mapping[str, str], capture: Capture, terminal: bool
    ) -> Process:
        ours, theirs = os.openpty() if terminal else os.pipe()
        if terminal:
            termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
        id = next(self._ids)
        self._processes = {key: old for key, old in self._processes.items() if not _settled(old)}
        process = self._processes[id] = Process(ours, capture, lambda: self._ask_to_end(id, process))
        log_debug("command_started", supervisor=self._child.pid, id=id, argv=argv, folder=folder)
        self._send(["run", id, list(argv), str(folder), dict(environment)], theirs)
        os.close(theirs)
        return process

    def listening(self) -> set[tuple[str, int]]:
        """The addresses and TCP ports on which its processes listen. This blocks."""
        found = set()
        with contextlib.suppress(psutil.Error):
            for process in [] if self.gone.is_set() else psutil.Process(self._child.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    sockets = process.net_connections("tcp")
                    found |= {(s.laddr.ip, s.laddr.port) for s in sockets if s.laddr and s.status == psutil.CONN_LISTEN}
        return found

    def retire(self) -> None:
        """Let the supervisor go once the last of its processes has."""
        self._send(["retire"])

    async def aclose(self) -> None:
        """End every process, and wait until they are gone."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        await self.gone.wait()

    def _ask_to_end(self, id: int, process: Process) -> None:
        if process.ended.is_set() and not self.gone.is_set():
            self._processes[id] = process
            process.ended.clear()
            self._send(["end", id])

    def _send(self, message: list[Any], *descriptors: int) -> None:
        data = marshal.dumps(json.loads(json.dumps(message))).hex().encode() + b"\n"  # It takes no subclass of `str`.
        # If the supervisor has gone, `_receive` finds out and tells every command.
        with contextlib.suppress(OSError):
            sent = socket.send_fds(self._socket, [data], descriptors) if descriptors else 0
            self._socket.sendall(data[sent:])

    def _receive(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except OSError:
            data = b""
        if not data:
            self._on_exit()
        *lines, self._unread = (self._unread + data).split(b"\n")
        for id, what, *rest in map(str.split, map(bytes.decode, lines)):
            process, number = self._processes[int(id)], int(rest[0]) if rest else None
            if what == "started":
                process.pid = number
            elif what == "exited":
                log_debug("command_exited", supervisor=self._child.pid, id=int(id), exit_code=number)
                process.exit_code = number
                process.exited.set()
            else:
                process.ended.set()

    def _on_exit(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()
        complaint = self._child.communicate()[1]
        for process in self._processes.values():
            if self._child.returncode and not _settled(process):
                if process.pid:
                    with contextlib.suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)
                process.read()
                process.capture.add(b"\nThe process that runs commands ended unexpectedly. " + complaint)
            process.read()
            process.close()
            process.exited.set()
            process.ended.set()
        self.gone.set()


def _settled(process: Process) -> bool:
    return process.exited.is_set() and process.silent.is_set() and process.ended.is_set()


async def type_keys(process: Process, keys: str) -> None:
    """Type once the program has drawn something and paused: setting up a terminal throws earlier input away."""
    seen, deadline = 0, time.monotonic() + 2
    while time.monotonic() < deadline and (not seen or seen != process.capture.total):
        seen = process.capture.total
        await asyncio.sleep(0.1)
    for number, burst in enumerate(keystrokes(keys)):
        if number:
            await asyncio.sleep(WAIT_SECONDS)
            process.capture.add(WAIT_MARK.format(number).encode())
        for key in burst:
            process.type(key.encode(encoding(), "replace"))
            await asyncio.sleep(0.02)
