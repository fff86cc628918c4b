"""Running commands in the workspace, to their end or in the background."""

import asyncio
import contextlib
import re
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from my_agent.git.outside_changes import changes_beside
from my_agent.git.repository import tracking_allowed
from my_agent.i18n import joined, msg
from my_agent.models.config import ShellOptions
from my_agent.models.errors import ToolError
from my_agent.process import hints, login_files, terminal
from my_agent.process.browser import SCREENSHOT
from my_agent.process.bytecode import discard_bytecode
from my_agent.process.credential_access import PlainCall, names_an_owner, plain_call
from my_agent.process.credentials import EVERY_OWNER, start_gpg_agent
from my_agent.process.environment import command_environment, ssh_agent, withheld
from my_agent.process.mounts import Substitute
from my_agent.process.processes import Process, type_keys
from my_agent.process.sandbox import Access, Sandbox
from my_agent.process.spill import Capture, Spill, shorten
from my_agent.process.starting import ReadyCommand, Supervisors
from my_agent.workspace.layout import Layout
from my_agent.workspace.programs import without_lookalikes
from my_agent.workspace.walk import project_top

SHOWN_HEAD, SHOWN_TAIL = 8_000, 16_000
MAX_COMMAND_BYTES = 128_000
"""Linux takes no single argument much longer."""
MAX_JOBS = 32
_DRAIN_SECONDS = 0.2
_SETS_PATH = re.compile(r"(?<![\w$])PYTHONPATH=")

Author = Literal["user", "model"]
"""Who wrote a command."""


class Elsewhere(Protocol):
    """A copy of the workspace, which says how a command is to run in it."""

    path: Path
    variables: Mapping[str, str]

    @property
    def launcher(self) -> tuple[str, ...]:
        """The program and arguments that must start whatever runs there. Known after one of the next two calls."""

    def mounted(self, command: str, variables: Mapping[str, str]) -> Substitute:
        """The mounts for a sandbox."""

    def unmounted(
        self, command: str, variables: Mapping[str, str], originals: Sequence[Path]
    ) -> tuple[str, dict[str, str]]:
        """The command and variables with no sandbox. Raises `ToolError` if it would run the code of `originals`."""


class Completed(NamedTuple):
    output: str
    """Standard output and error as they came. If it is long, its two ends and the name of the `spill` file."""
    exit_code: int | None
    """None when it timed out or could not start."""
    timed_out: bool = False
    seconds: float = 0.0
    spill: Path | None = None
    job: str | None = None
    """The job that holds what the command left running."""
    screenshot: Path | None = None
    whole: str = ""
    """All the output, unless it `is_cut`."""
    is_cut: bool = False


class Job(NamedTuple):
    id: str
    command: str
    process: Process
    launch: ReadyCommand

    @property
    def running(self) -> bool:
        return not (self.process.exited.is_set() and self.process.silent.is_set())

    @property
    def exit_code(self) -> int | None:
        return None if self.running else self.process.exit_code

    async def wait(self, seconds: float) -> None:
        """Return when it has finished, or after this long."""
        await _within(seconds, self.process.exited, self.process.silent)

    async def wait_for_output(self, seconds: float) -> None:
        """Return when there is something to read or it has finished, or after this long."""
        deadline = time.monotonic() + seconds
        while self.running and not self.process.capture.total and time.monotonic() < deadline:
            await self.wait(0.1)


class Shell:
    def __init__(
        self,
        layout: Layout,
        options: ShellOptions,
        sandbox: Sandbox,
        spill: Spill,
        is_secret: Callable[[str], bool] = lambda value: False,
    ) -> None:
        self.confined = True
        """Whether commands use the sandbox, where there is one."""
        self.jobs: dict[str, Job] = {}
        self._layout = layout
        self._options = options
        self._sandbox = sandbox
        self._spill = spill
        self._is_secret = is_secret
        self._supervisors = Supervisors(sandbox, layout.root)

    async def run(
        self,
        command: str,
        *,
        by: Author = "model",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        on_output: Callable[[str], None] | None = None,
        keys: str | None = None,
        copy: Elsewhere | None = None,
        keep_bytecode: bool = False,
        unsandboxed: bool = False,
        has_results: bool = False,
    ) -> Completed:
        """Run a command to its end. Cancelling ends all that it started.

        `env` goes over `variables(by)`. With `keys` it runs under a pseudo-terminal, and they are typed.
        With `copy` it runs there. A check that would run the original's code does not start.
        Unless `keep_bytecode` is set it is a check, so Python compiles the workspace's code afresh.
        """
        started = time.monotonic()
        async with contextlib.AsyncExitStack() as cleanup:
            extra = dict(env or {}) | ({} if keys is None else {"TERM": terminal.TERM})
            if command.startswith(terminal.BROWSER):
                extra[SCREENSHOT] = f"{cleanup.enter_context(tempfile.TemporaryDirectory())}/page.png"
            if copy:
                extra |= copy.variables
            elif not keep_bytecode and not await asyncio.to_thread(discard_bytecode, self._layout):
                extra["PYTHONPYCACHEPREFIX"] = cleanup.enter_context(tempfile.TemporaryDirectory())
            try:
                is_check = bool(copy) or not keep_bytecode
                ready = await self._prepare(command, by, extra, unsandboxed, copy, is_check)
                self._guard(ready, cleanup)
                supervisor = self._supervisors.choose(ready)
                if not ready.is_shared:
                    cleanup.push_async_callback(supervisor.aclose)
                # Pieces of a drawn screen make no sense as a stream.
                capture = Capture(on_output if keys is None else None, has_results)
                process = self._supervisors.spawn(supervisor, ready, capture, keys is not None)
            except (OSError, ToolError) as error:
                return Completed(msg("The command could not start: {why}", why=error), None)
            if keys:
                cleanup.callback(asyncio.create_task(type_keys(process, keys)).cancel)
            finished = await self._finish(process, timeout or self._options.timeout)
            shot = Path(extra.get(SCREENSHOT, ""))
            kept = self._spill.keep(shot.read_bytes(), ".png") if shot.is_file() and not shot.is_symlink() else None
            ready.notes += [msg("Screenshot: {path}", path=kept)] if kept and is_check else []
        job = None if process.silent.is_set() else self._add_job(command, process, ready).id
        done = await self._output(capture, drawn=keys is not None)
        done = done._replace(exit_code=process.exit_code if finished else None)
        output, seconds = self._with_notes(done.output, command, ready, done.exit_code != 0), time.monotonic() - started
        return done._replace(output=output, timed_out=not finished, seconds=seconds, job=job, screenshot=kept)

    async def start(self, command: str, unsandboxed: bool = False) -> Job:
        """Start a model's command, which runs until it ends, is stopped, or the shell closes."""
        if sum(job.running for job in self.jobs.values()) >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} background jobs are running, which is the limit. Stop one first.")
        try:
            ready = await self._prepare(command, "model", {}, unsandboxed, None, is_check=False)
            ready.access = ready.access and ready.access._replace(git_config=None)
            supervisor = self._supervisors.choose(ready)
            job = self._add_job(command, self._supervisors.spawn(supervisor, ready, Capture(), False), ready)
        except OSError as error:
            raise ToolError(msg("The command could not start: {why}", why=error)) from None
        if not ready.is_shared:
            supervisor.retire()
        return job

    def variables(self, by: Author, is_check: bool = False) -> dict[str, str]:
        """The environment that a command gets."""
        variables = command_environment(self._options.env, self._is_secret, by == "user", is_check)
        return variables if self.confined else variables | ssh_agent()

    def job(self, job_id: str) -> Job:
        if job_id not in self.jobs:
            raise ToolError(f"There is no job {job_id!r}. Jobs: {', '.join(self.jobs) or 'none'}.")
        return self.jobs[job_id]

    async def read(self, job_id: str) -> Completed:
        """What a job has printed since it was last read."""
        job = self.job(job_id)
        done = await self._output(job.process.capture, drawn=False)
        output = done.output and self._with_notes(done.output, job.command, job.launch, bool(job.exit_code))
        return done._replace(output=output, exit_code=job.exit_code, job=job_id)

    def listening(self) -> set[tuple[str, int]]:
        """The addresses and TCP ports on which jobs listen. This blocks."""
        return self._supervisors.listening()

    async def stop(self, job_id: str) -> None:
        job = self.job(job_id)
        await job.process.end()
        await job.wait(_DRAIN_SECONDS)

    async def aclose(self) -> None:
        """End every process that any command started."""
        if await self._supervisors.end_all() and self.sandboxed:
            self._sandbox.sweep()

    @property
    def sandboxed(self) -> bool:
        return self.confined and self._sandbox.active

    async def _prepare(
        self,
        command: str,
        by: Author,
        extra: Mapping[str, str],
        unsandboxed: bool,
        copy: Elsewhere | None,
        is_check: bool,
    ) -> ReadyCommand:
        if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
            raise ToolError(
                f"it is longer than the limit of {MAX_COMMAND_BYTES:,} bytes. Put it in a file and run that."
            )
        root, sandbox = self._layout.root, self._sandbox
        ready = ReadyCommand(
            command,
            self.variables(by, is_check),
            root,
            None,
            is_shared=not copy,
            may_leave=by == "model" and not is_check,
        )
        plain = None
        if self.confined and unsandboxed:
            ready.variables = self.variables("user") | ssh_agent()
        elif self.confined:
            await sandbox.find_repositories()
            if names_an_owner(command):
                if self.sandboxed and not is_check:
                    await self._refuse_changes_beside(command, ready.may_leave)
                plain = await asyncio.to_thread(plain_call, command, root, sandbox.git_directories)
        if plain:
            ready.variables = self.variables("user") | (ssh_agent() if "ssh" in plain.owners else {})
        ready.variables |= extra
        if plain or (self.confined and unsandboxed):
            ready.variables["PATH"] = without_lookalikes(ready.variables["PATH"], root, plain.programs if plain else ())
        isolation = sandbox.isolation
        if isolation and isolation.shares_environment:  # Syncing it would point the original's install at this copy.
            ready.variables["UV_NO_SYNC"] = "1"
        if self.sandboxed and not unsandboxed:
            if not sandbox.options.network:  # Made later, it would take a new sandbox, cut off from the jobs' servers.
                self._layout.spill.mkdir(mode=0o700, parents=True, exist_ok=True)
            substitute = await asyncio.to_thread(copy.mounted, command, ready.variables) if copy else None
            ready.access = self._access(by, plain, substitute)
            ready.is_shared &= not plain
            if plain and plain.uses_gpg:
                await asyncio.to_thread(start_gpg_agent, root, ready.variables)
        elif copy:
            originals = [root, isolation.original] if isolation and isolation.original else [root]
            ready.folder = copy.path
            ready.command, ready.variables = await asyncio.to_thread(
                copy.unmounted, command, ready.variables, originals
            )
        elif isolation and isolation.redirect:
            ready.command, ready.variables = await asyncio.to_thread(
                isolation.redirect, command, ready.variables, is_check=is_check
            )
        if is_check and "MY_AGENT_SITE" in ready.variables:  # Its own path must not bring an original's code back.
            ready.command = _SETS_PATH.sub('PYTHONPATH="$MY_AGENT_SITE":', ready.command)
        ready.launcher = copy.launcher if copy else ()
        return ready

    async def _refuse_changes_beside(self, command: str, may_leave: bool) -> None:
        root = self._layout.root
        if (top := project_top(root)) == root or any(map(top.is_relative_to, self._sandbox.options.writable)):
            return
        if beside := await asyncio.to_thread(changes_beside, command, root):
            way_out = "Ask with unsandboxed=true." if may_leave else f"Add {top} to sandbox.writable, or start there."
            raise ToolError(
                f"git would change files outside the workspace ({', '.join(beside)}), which the sandbox keeps "
                f"read-only, and so stop halfway. {way_out}"
            )

    def _access(self, by: Author, plain: PlainCall | None, substitute: Substitute | None) -> Access:
        owners = plain.owners if plain else frozenset()
        # Cut off from the network, each sandbox has a loopback of its own, and a check must reach the model's server.
        serving = not self._sandbox.options.network and any(job.running for job in self.jobs.values())
        if by == "user" and not serving and self._sandbox.hidden_credentials(Access()):
            owners = EVERY_OWNER
        if "SSH_AUTH_SOCK" in self._options.env:
            owners |= {"agent"}
        if substitute:
            return Access(owners, substitute=substitute)
        return Access(owners, plain.git_config if plain else None)

    def _guard(self, ready: ReadyCommand, cleanup: contextlib.AsyncExitStack) -> None:
        """Arrange to take back, once the command has ended, what no mount can prevent."""
        if ready.access is None:
            return
        root, login = self._layout.root, login_files.unmountable(self._layout.root)

        def set_aside(path: Path) -> None:
            note = msg("The sandbox took back a change to what runs outside it. The change is in {path}.", path=path)
            ready.notes.append(note)

        @cleanup.callback
        def disarm() -> None:
            for path in login_files.disarm(login):
                set_aside(path)

        config = ready.access.git_config
        if config and not cleanup.enter_context(tracking_allowed(config, root, set_aside)):
            ready.access = ready.access._replace(git_config=None)

    def _with_notes(self, output: str, command: str, ready: ReadyCommand, failed: bool) -> str:
        notes, ready.notes = ready.notes, []
        if ready.access:
            hidden, network = partial(self._sandbox.hidden_credentials, ready.access), self._sandbox.options.network
            way_out = msg("If it must, ask with unsandboxed=true.") if ready.may_leave else ""
            notes += hints.sandbox_hints(command, output, hidden, network, failed, way_out)
        if failed:
            notes += hints.variable_hints(command, output, withheld(ready.variables))
        return joined("\n", [output.rstrip("\n"), *(msg("[{note}]", note=note) for note in notes)]) if notes else output

    async def _finish(self, process: Process, timeout: float) -> bool:
        """Wait for the command itself, not for what it left running. False if it ran out of time."""
        try:
            finished = await _within(timeout, process.exited)
            if not finished:
                await process.end()
            if not await _within(_DRAIN_SECONDS, process.silent):
                process.read()
        except asyncio.CancelledError:
            await process.end()
            process.close()
            process.capture.take()
            raise
        finally:
            if self.sandboxed:
                self._sandbox.sweep()
        return finished

    def _add_job(self, command: str, process: Process, ready: ReadyCommand) -> Job:
        job = Job(str(len(self.jobs) + 1), command, process, ready)
        self.jobs[job.id] = job
        return job

    async def _output(self, capture: Capture, drawn: bool) -> Completed:
        size, is_cut, text = capture.total, capture.is_cut, capture.take()
        if drawn:
            from my_agent.process.screen import render

            text = await asyncio.to_thread(render, text)
        done = Completed(text, None, whole=text, is_cut=is_cut)
        if len(text) <= SHOWN_HEAD + SHOWN_TAIL:
            return done
        shown = shorten(text, SHOWN_HEAD, SHOWN_TAIL).rstrip("\n")
        try:
            spill = await asyncio.to_thread(self._spill.save, text)
        except OSError as error:
            spill, rest = None, f"The rest could not be saved: {error.strerror}."
        else:
            rest = f"Read or grep {spill} for more."
        return done._replace(output=f"{shown}\n[The output was {size:,} bytes. {rest}]", spill=spill)


async def _within(seconds: float, *events: asyncio.Event) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for event in events:
                await event.wait()
    return all(event.is_set() for event in events)
