"""The parent of every command: a small program that `processes` runs inside the sandbox, or without one.

It outlives single commands, so the sandbox is built once and they all share its view of the disk and the network.
Its standard input is a socket to the agent. When that closes, however the agent ended, it ends all that it started.

Each line in is marshalled, in hex: `["run", id, argv, folder, environment]` with the command's output attached as a
descriptor, `["end", id]` or `["retire"]`. Each line out is `ID started PID`, `ID exited [CODE]` or `ID ended`.
It runs with `python -I -S` for every check. `json`, `socket`, `signal` and `contextlib` would double its start-up.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket as socket
import ctypes
import marshal
import os
import select
import sys
import time

GRACE_SECONDS = 2.0
_PR_SET_DUMPABLE, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 4, 15, 36
_THREADS = 13
"""Where `num_threads` stands after `session` in /proc/PID/stat."""


class Server:
    def __init__(self, agent: socket.socket) -> None:
        self._agent = agent
        self._unread = b""
        self._outputs: list[int] = []
        self._running: dict[int, int] = {}
        """The id of each command that has not exited, by process id."""
        self._groups: dict[int, int] = {}
        """The process group of each command, by id."""
        self._retiring = False

    def serve(self) -> None:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        # A stray `kill` must not leave commands without a supervisor. Unlike SIG_IGN, a handler is not inherited.
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, lambda *_: None)
        try:
            while self._reap() or not self._retiring:
                ready = select.select([self._agent.fileno(), woken], [], [])[0]
                if woken in ready:
                    os.read(woken, 4096)
                if self._agent.fileno() in ready and not self._receive():
                    break
        except ConnectionError:
            pass
        finally:
            if _wait_for(-1) or sys.platform != "linux":  # Only there is every orphan its child.
                _end(set(self._groups.values()), everything=True)
                _wait_for(-1)  # Waiting adds the commands' CPU time to the agent's own account.

    def _receive(self) -> bool:
        data, attached, _, _ = self._agent.recvmsg(1 << 16, socket.CMSG_LEN(64))
        for output in memoryview(b"".join(descriptors for _, _, descriptors in attached)).cast("i"):
            os.set_inheritable(output, False)
            self._outputs.append(output)
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            match marshal.loads(bytes.fromhex(line.decode())):
                case ["run", id, argv, folder, environment]:
                    self._run(id, argv, folder, environment, self._outputs.pop(0))
                case ["end", id]:
                    if id in self._groups:
                        _end({self._groups.pop(id)})
                    self._reap()
                    self._tell(id, "ended")
                case ["retire"]:
                    self._retiring = True
        return bool(data)

    def _run(self, id: int, argv: list[str], folder: str, environment: dict[str, str], output: int) -> None:
        # A new session has no terminal until it opens one, so nothing can prompt on the user's.
        source = f"/dev/fd/{output}" if os.isatty(output) else os.devnull
        actions = [
            (os.POSIX_SPAWN_OPEN, 0, source, os.O_RDWR, 0),
            (os.POSIX_SPAWN_DUP2, output, 1),
            (os.POSIX_SPAWN_DUP2, output, 2),
        ]
        try:
            os.chdir(folder)
            pid = os.posix_spawn(
                argv[0],
                argv,
                environment,
                file_actions=actions,
                setsid=True,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
        except (OSError, ValueError) as error:
            try:  # noqa: SIM105
                os.write(output, f"The command could not start: {error}\n".encode(errors="replace"))
            except OSError:  # Nobody may be reading any more.
                pass
            self._tell(id, "exited")
        else:
            self._running[pid] = id
            self._groups[id] = pid
            self._tell(id, "started", pid)
        finally:
            os.close(output)

    def _reap(self) -> bool:
        """Report the commands that have exited. True while any process is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                # An old group's number may be given to a stranger.
                self._groups = {id: group for id, group in self._groups.items() if _send(-group, 0)}
                return False
            if not pid:
                return True
            if pid in self._running:
                code = os.waitstatus_to_exitcode(status)
                self._tell(self._running.pop(pid), "exited", code if code >= 0 else 128 - code)

    def _tell(self, id: int, what: str, number: int | str = "") -> None:
        self._agent.sendall(f"{id} {what} {number}\n".encode())


def _wait_for(target: int) -> bool:
    """Collect those of these children that have exited. True if any is left."""
    try:
        while os.waitpid(target, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _send(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except OSError:
        return False
    return True


def _end(groups: set[int], everything: bool = False) -> None:
    """Ask these commands and all that they started to stop, then make them."""
    targets: set[int] = set()
    for number in (signal.SIGTERM, signal.SIGKILL):
        told: set[int] = set()
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            targets = _alive(groups, targets, everything)
            if not targets:
                return
            # Parents first, or a shell that outlives its child by a moment adds "Terminated" to the output.
            for target in sorted(targets - told):
                _send(target, number)
                _send(target, signal.SIGCONT)
            told |= targets
            time.sleep(0.01)


def _alive(groups: set[int], known: set[int], everything: bool) -> set[int]:
    """The processes or groups to signal, on Linux also those that left their group as `timeout` and daemons do."""
    if sys.platform != "linux":
        for group in groups:
            _wait_for(-group)
        return {-group for group in groups if _send(-group, 0)}
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                state, parent, _, session, *others = file.read().rpartition(b")")[2].split()
        except (OSError, ValueError):
            continue
        if state != b"Z" or int(others[_THREADS]) > 1:  # The state is only that of its main thread.
            children.setdefault(int(parent), []).append((int(name), int(session)))
    found: set[int] = set()
    pending = [(os.getpid(), everything)]
    while pending:
        pid, chosen = pending.pop()
        for child, leader in children.pop(pid, ()):
            if chosen or leader in groups or child in known:
                found.add(child)
            pending.append((child, child in found))
    return found


def _adopt_orphans() -> None:
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Commands may not attach to the process that reports their exit codes, nor hit it with `pkill python`.
    prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    prctl(_PR_SET_NAME, b"my-agent-keeper", 0, 0, 0)


if __name__ == "__main__":
    # bubblewrap leaves a descriptor of its own open, and every command would inherit it.
    # The limit on open files is no guide to their numbers: on macOS it can be infinite.
    os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)
    if sys.platform == "linux":
        _adopt_orphans()
    Server(socket.socket(fileno=0)).serve()
