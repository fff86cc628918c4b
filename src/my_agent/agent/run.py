"""A run in progress: the services that it uses, its state, its log, and `commit`."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from my_agent.context.history import Conversation
from my_agent.context.instructions import Instructions
from my_agent.copies.build_folders import BuildFolders
from my_agent.copies.bytecode import Bytecode
from my_agent.hooks.dispatch import Hooks
from my_agent.models.config import Config
from my_agent.models.events import Event, NoteAdded, NoteKind, Payload, StateChanged, Warned
from my_agent.models.messages import Message, Role
from my_agent.models.states import State
from my_agent.models.tools import Todo
from my_agent.permissions.policy import Policy
from my_agent.ports import Emit, Interactor, Model
from my_agent.process.shell import Shell
from my_agent.process.spill import Spill
from my_agent.proof.compare.failures import Examined
from my_agent.proof.compare.lab import Budget
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.snapshots.store import Snapshots
from my_agent.state.reducer import apply
from my_agent.state.run import RunState
from my_agent.state.table import TRANSITIONS
from my_agent.state.threads import MAIN, Scope
from my_agent.store.codec import encode_redacted
from my_agent.store.events import RunLog
from my_agent.store.redaction import Redactor
from my_agent.tools.base import Registry
from my_agent.workspace.layout import Layout


@dataclass(frozen=True)
class Services:
    config: Config
    model_for: Callable[[Role, str | None], Model]
    """The model of a role, or another on the same provider by name."""
    tools: Registry
    policy: Policy
    hooks: Hooks
    instructions: Instructions
    layout: Layout
    shell: Shell
    snapshots: Snapshots
    spill: Spill
    outcomes: Path
    """The folder in which the outcomes of checks are kept between requests."""
    redactor: Redactor
    emit: Emit
    interactor: Interactor | None
    mode_changed: asyncio.Event = field(default_factory=asyncio.Event)
    """Wakes an approval that is waiting for the user."""


class IllegalTransitionError(RuntimeError):
    pass


class Run:
    def __init__(
        self, services: Services, state: RunState, log: RunLog, conversation: Conversation, system: str, briefing: str
    ) -> None:
        self.services = services
        self.config = services.config
        self.state = state
        self.log = log
        self.conversation = conversation
        self.system = system
        self.briefing = briefing
        # What follows is lost in a kill, and may be: it only saves time.
        self.early_reply: asyncio.Task[Message] | None = None
        self.told: set[tuple[Scope, str]] = set()
        self.watched_for: tuple[str, ...] | None = None
        self.outcomes: dict[str, Examined] = {}
        """Each check's latest, test by test, which is too much for the log. After a resume every check runs again."""
        self.tried: dict[tuple[str, int, str | None], tuple[CheckOutcome, float]] = {}
        """A check that passed as a model's call, with its seconds, by command, count of mutations and full snapshot."""
        self.extra_runs = Budget(None)
        self.bytecode = Bytecode()
        self.build_folders = BuildFolders()
        self.asking = asyncio.Lock()
        self._warnings: set[str] = set()

    @property
    def todos(self) -> tuple[Todo, ...]:
        return self.conversation.todos if self.state.todos is None else self.state.todos

    def commit(self, payload: Payload, scope: Scope = MAIN) -> None:
        """Store, apply, notify. There is no `await` in here, so a cancellation cannot split it."""
        state = self.state
        if isinstance(payload, StateChanged) and payload.to not in TRANSITIONS[state.state]:
            raise IllegalTransitionError(f"{state.state} -> {payload.to}")
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        event = Event(state.run_id, state.seq + 1, now, payload.type, payload, scope.step, scope.parent_call)
        line, stored = encode_redacted(event, self.services.redactor)
        self.log.append(line)
        apply(state, event)
        self.services.emit(stored)

    def move(self, to: State) -> None:
        self.commit(StateChanged(source=self.state.state, to=to))

    def note(self, kind: NoteKind, text: str, scope: Scope = MAIN) -> None:
        self.commit(NoteAdded(kind=kind, text=text, role=scope.role), scope)

    def warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self.commit(Warned(text=text))

    def window(self, scope: Scope, model: str | None = None) -> int:
        endpoint = self.services.model_for(scope.role, model).endpoint
        learned = self.state.windows.get(endpoint.model) or self.conversation.windows.get(endpoint.model)
        return min(endpoint.context_window, learned or endpoint.context_window)

    def room(self, scope: Scope, model: str | None = None) -> int:
        """The tokens that a request may take, leaving the rest of the window for the reply."""
        window = self.window(scope, model)
        reply = self.services.model_for(scope.role, model).endpoint.max_output_tokens or 0
        return window - min(max(reply, window // 5), window // 2)
