"""Starting a command once it is settled how it may run. Commands that get the same sandbox share a supervisor."""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from my_agent.process.processes import Process, Supervisor, launch
from my_agent.process.sandbox import Access, Sandbox
from my_agent.process.spill import Capture
from my_agent.workspace.programs import installed


@dataclass
class ReadyCommand:
    """A command, ready to start."""

    command: str
    variables: dict[str, str]
    folder: Path
    access: Access | None
    """None outside the sandbox."""
    is_shared: bool = True
    """Whether its supervisor serves later commands too."""
    may_leave: bool = False
    """Whether its author can ask to run it outside the sandbox."""
    launcher: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


class Supervisors:
    """The supervisors of one workspace's commands."""

    def __init__(self, sandbox: Sandbox, root: Path) -> None:
        self._sandbox = sandbox
        self._root = root
        self._all: list[Supervisor] = []
        self._shared: dict[Access | None, tuple[Supervisor, object]] = {}
        """Each with the fingerprint of its sandbox."""

    def choose(self, ready: ReadyCommand) -> Supervisor:
        access = ready.access
        fingerprint = access and self._sandbox.fingerprint(access)
        if ready.is_shared and access in self._shared:
            supervisor, old = self._shared[access]
            if old == fingerprint and not supervisor.gone.is_set():
                return supervisor
            self._shared.pop(access)[0].retire()
        if access:
            supervisor = Supervisor(partial(self._sandbox.launch, access, ready.launcher))
        else:
            supervisor = Supervisor(lambda argv, stdin: launch([*ready.launcher, *argv], stdin))
        self._all = [*(old for old in self._all if not old.gone.is_set()), supervisor]
        if ready.is_shared:
            self._shared[access] = supervisor, fingerprint
        return supervisor

    def spawn(self, supervisor: Supervisor, ready: ReadyCommand, capture: Capture, drawn: bool) -> Process:
        return supervisor.spawn([self._program, "-c", ready.command], ready.folder, ready.variables, capture, drawn)

    def listening(self) -> set[tuple[str, int]]:
        return {place for supervisor in self._all for place in supervisor.listening()}

    async def end_all(self) -> bool:
        """End them with all their processes. False if there was none."""
        supervisors, self._all, self._shared = self._all, [], {}
        await asyncio.gather(*(supervisor.aclose() for supervisor in supervisors))
        return bool(supervisors)

    @cached_property
    def _program(self) -> str:
        try:
            return installed("bash", self._root)
        except OSError:
            return "/bin/sh"
