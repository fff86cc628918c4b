"""A session: a tree of runs with a head, and the one task that works on it."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from typing import Any, Self, TypeVar

from my_agent.agent import side_calls
from my_agent.agent.driver import Driver, Work
from my_agent.agent.roles.analyzer import route_afresh
from my_agent.agent.verification import verify
from my_agent.app.attachments import attach
from my_agent.app.changes import left_unverified, restore
from my_agent.app.history import Branch, RunReader
from my_agent.app.other_agents import at_work
from my_agent.app.runtime import RunContext, Runtime
from my_agent.app.session_choice import SessionChoice
from my_agent.app.verification import Verification
from my_agent.context.history import Conversation
from my_agent.hooks.dispatch import Passed
from my_agent.i18n import msg
from my_agent.models.config import Mode
from my_agent.models.errors import UsageError
from my_agent.models.events import Compacted, Event, Position, UserSpoke
from my_agent.models.messages import Part, Text, clean
from my_agent.models.results import RunResult
from my_agent.models.states import BUDGETS, OUTAGES, Reason, State
from my_agent.snapshots.store import Restored
from my_agent.state.run import RunState
from my_agent.store import session_tree as entries
from my_agent.store.memory import Memory
from my_agent.store.sessions import MemorySessionStore, SessionLog, SessionStore
from my_agent.view.result import result_of

T = TypeVar("T")
MAX_TITLE = 200
LABEL_LENGTH = 80


class Session:
    def __init__(self, runtime: Runtime, store: SessionStore, log: SessionLog) -> None:
        self.store = store
        self.tree = log.tree
        self.follow_ups: deque[str] = deque()
        self.saved_model: entries.ModelChanged | None = None
        self._runtime = runtime
        self._log = log
        self.reader = RunReader(runtime.store, runtime.warn)
        self._task: asyncio.Task[Any] | None = None
        self._run: Driver | None = None
        self._early: list[UserSpoke] = []
        self._loaded: Branch | None = None

    @classmethod
    def open(cls, runtime: Runtime, choice: SessionChoice, store: SessionStore | None = None) -> Self:
        store = store or session_store(runtime)
        id = choice.id_in(store, runtime.warn)
        title = _title(choice.title or "")
        memory = Memory(runtime.settings).copy(runtime.warn)
        began = entries.Began(id=id or _new_id(), date=date.today().isoformat(), memory=memory)
        session = cls(runtime, store, store.open(began) if id else store.new(began))
        session.saved_model = session.tree.model if choice.restore_model else None
        if title:
            session.rename(title)
        return session

    @classmethod
    def of_run(cls, runtime: Runtime, run_id: str) -> Self:
        """The session that the run was made in. If that has lost track of the run, it takes it back."""
        reader = RunReader(runtime.store, runtime.warn)
        if (state := reader.state(run_id, 0)) is None:
            raise UsageError(f"Run {run_id} cannot be read.")
        choice = SessionChoice("named", state.started.session_id or run_id)
        session = cls.open(runtime, choice, session_store(runtime).for_user(state.started.user))
        lost: dict[str, RunState] = {}
        while state and state.run_id not in session.tree.nodes and state.run_id not in lost:
            lost[state.run_id] = state
            state = reader.state(state.started.parent.run, 0) if state.started.parent else None
        for state in reversed(lost.values()):
            session._add_run(state)  # noqa: SLF001 - our own class
        return session

    @property
    def id(self) -> str:
        return self.tree.began.id

    @property
    def title(self) -> str:
        return self.tree.title

    @property
    def running(self) -> bool:
        return self._task is not None

    @property
    def state(self) -> RunState | None:
        """The state of the run at the head."""
        return self._history.last

    @property
    def conversation(self) -> Conversation:
        """All that the next request would follow."""
        whole = self._history.whole()
        return whole.compacted(self.tree.compaction) if self.tree.compaction else whole

    @property
    def unfinished(self) -> RunState | None:
        """The run that the next message goes on with, unless it was cancelled and the message is a new request."""
        state = self.state
        if state is None or self.tree.head_seq is not None:
            return None
        if state.reason == Reason.PLAN_REFUSED or not state.kind.may_revise:
            return None
        ends_with_the_user = not state.plan and all(entry.pinned for entry in state.thread().entries[-1:])
        if state.reason == Reason.PROVIDER_REJECTED and ends_with_the_user:
            return None  # Their own words may be the cause, and only a new run can do without those.
        if state.state == State.FAILED:
            return state if state.reason in BUDGETS | OUTAGES else None
        return None if state.state == State.COMPLETED else state

    def events(self) -> list[Event]:
        """The events of the branch that ends at the head, oldest first."""
        branch = self.tree.branch(self.tree.head, self.tree.head_seq)
        return [event for node, seq in branch for event in self.reader.events(node.run, seq)]

    async def submit(self, text: str, piped: str = "", attachments: Sequence[Part] = ()) -> RunResult:
        """Run a request. `piped` is added as it is: an `@path` in it is not the user's word, and attaches nothing."""
        return await self._work(lambda: self._submit(clean(text), clean(piped), attachments))

    async def verify(self, asked: Verification) -> RunResult:
        """Check someone's change. If damage costs the snapshots halfway, it begins again, with the new store."""

        async def start() -> Driver:
            self._runtime.snapshots.were_lost = False
            context = await self._context()
            return self._begun(await self._runtime.start_verification(asked, context, self.id, self.position()))

        judged = asked.request is not None
        job = partial(verify, change=asked.change, judged=judged, start=asked.start, accept=asked.accept)
        result = await self._work(start, job)
        is_spoiled = self._runtime.snapshots.were_lost and result.reason != Reason.CANCELLED
        return await self._work(start, job) if is_spoiled else result

    async def resume(self, run_id: str, answer: str | None = None, mode: Mode | None = None) -> RunResult:
        if run_id not in self.tree.nodes or self.tree.nodes[run_id].until is not None:
            raise UsageError(f"Run {run_id} was not made in session {self.id}.")
        following = (self.tree.head, self.tree.head_seq) == (run_id, None)
        history = self._history if following else self.reader.history(self.tree, run_id, None)
        text = clean(answer or "")

        async def go_on() -> Driver:
            in_force = mode or (history.last.started.mode if history.last else None)
            said = await self._runtime.admit(text, self.id, resumed=True, mode=in_force) if text else None
            return await self._go_on(history, said, await attach(text, self._runtime), mode)

        return await self._work(go_on)

    def steer(self, text: str, attachments: tuple[Part, ...] = ()) -> None:
        """Pass a message to the run. If none is there to hear it, the text becomes a follow-up."""
        spoke = UserSpoke(kind="steer", text=clean(text), attachments=attachments)
        if self._run and self._run.state.kind.may_revise and not self._run.state.finished:
            self._run.steer(spoke)
        elif self.running and self._run is None:
            self._early.append(spoke)
        else:
            self.follow_ups.append(text)

    def set_mode(self, mode: Mode) -> None:
        """Set the permission mode, for later runs and for the one that is going on."""
        self._runtime.reconfigure(replace(self._runtime.settings, mode=mode))
        if self._run and not self._run.state.finished:
            self._runtime.confine(mode)
            self._run.change_mode(mode)

    def cancel(self) -> None:
        # A second cancellation would break into the run while it is tidying up.
        if self._task and not self._task.cancelling():
            self._task.cancel()

    def close(self) -> None:
        self.cancel()
        self._log.close()

    async def occupy(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T | None:
        """Do something as the session's one task, which `cancel` can stop. None means that it did."""
        if self.running:
            raise UsageError(msg("The session is busy. Wait for it, or cancel first."))
        self._task = task = asyncio.create_task(work())
        try:
            return await task
        except asyncio.CancelledError:
            return None
        finally:
            self.follow_ups.extend(spoke.text for spoke in self._early)
            self._task, self._run, self._early = None, None, []

    def rename(self, title: str) -> None:
        self._log.add(entries.Named(title=_title(title)))

    def note(self, text: str) -> None:
        """Tell the model with the next message."""
        self._log.add(entries.Noted(text=clean(text)))

    def model_changed(self, provider: str, model: str) -> None:
        self._log.add(entries.ModelChanged(provider=provider, model=model))

    def move(self, to: Position | None) -> None:
        """Move the head. What lies beyond stays in the tree, as a branch."""
        if to == self.position():
            self.set_aside()
        else:
            self._log.add(entries.HeadMoved(to=to))
            self._loaded = None

    def set_aside(self) -> None:
        """Let the next message start a new run, even if the last one is unfinished."""
        if self.unfinished:
            self._log.add(entries.HeadMoved(to=self.position()))

    def fork(self, at: Position | None) -> Self:
        """A new session with the branch that ends there. The two share run logs, and nothing that happens later."""
        began = self.tree.began.model_copy(update={"id": _new_id(), "forked_from": self.id})
        log = self.store.new(began)
        for entry in self.tree.forked(at):
            log.add(entry)
        return type(self)(self._runtime, self.store, log)

    def clone(self) -> Self:
        """A fork at the head, with all that has happened since its run."""
        twin = self.fork(self.position())
        if self.tree.compaction:
            twin._log.add(entries.Shortened(compaction=self.tree.compaction))  # noqa: SLF001 - our own class
        for note in self.tree.notes:
            twin.note(note)
        return twin

    def position(self) -> Position | None:
        """Where the head stands. A run whose log is missing still links those on either side of it."""
        if self.tree.head is None:
            return None
        return Position(run=self.tree.head, seq=self.state.seq if self.state else self.tree.head_seq or 0)

    async def compact(self, focus: str = "") -> Compacted | None:
        """Shorten the history. A run that may go on is left whole, with its request and plan word for word."""
        run = self.unfinished
        if run and run.thread().compaction:
            return None  # Its own compaction already covers all that came before it.
        async with self._side_run(self._history.before if run else self.conversation) as side_run:
            done = await side_calls.summarise(side_run, focus)
        if done:
            self._log.add(entries.Shortened(compaction=done.compaction, before=run.run_id if run else None))
            if run:
                self._history.before = self._history.before.compacted(done.compaction)
        return done

    async def ask(self, question: str) -> str:
        """A side question, which enters no history."""
        going = self._run.state if self._run else None
        async with self._side_run(self._history.before if going else self.conversation) as side_run:
            return await side_calls.answer_aside(side_run, going, question)

    async def undo(self, state: RunState, paths: Sequence[str] = (), *, dry_run: bool = False) -> Restored:
        """Put back the files that a run changed, or only these files and folders, and tell the model."""
        result = await restore(self._runtime, self._log, state, paths, redo=False, dry_run=dry_run)
        if self.tree.head == state.run_id and not (paths or dry_run):
            self.set_aside()
        return result

    async def redo(self, state: RunState, paths: Sequence[str] = (), *, dry_run: bool = False) -> Restored:
        return await restore(self._runtime, self._log, state, paths, redo=True, dry_run=dry_run)

    @property
    def _history(self) -> Branch:
        """The branch at the head, kept in memory: it holds what the logs have redacted, and is slow to read."""
        if self._loaded is None:
            self._loaded = self.reader.history(self.tree, self.tree.head, self.tree.head_seq)
        return self._loaded

    @cached_property
    def _briefing(self) -> str:
        instructions, began = self._runtime.instructions.text(), self.tree.began
        dated = f"This session began on {began.date}." if began.date else ""
        return "\n\n".join(filter(None, (instructions, began.memory, dated)))

    @asynccontextmanager
    async def _side_run(self, conversation: Conversation) -> AsyncIterator[Driver]:
        side_run = await self._runtime.side_run(conversation)
        try:
            yield side_run
        finally:
            with suppress(UsageError):  # A side question can outlast its session.
                self._log.add(entries.SideCall(model_calls=side_run.state.model_calls, usage=side_run.state.usage))

    async def _work(self, start: Callable[[], Coroutine[Any, Any, Driver]], job: Work | None = None) -> RunResult:
        async def work() -> RunResult:
            mode = self._runtime.settings.mode
            self._run = run = await start()
            if mode != self._runtime.settings.mode:  # It was changed while the run was starting.
                self.set_mode(self._runtime.settings.mode)
            while self._early:
                run.steer(self._early.pop(0))
            with at_work(self._runtime.settings, self._runtime.warn) if run.state.kind.may_revise else nullcontext():
                await run.drive(job or self._runtime.work)
            return result_of(run.state, self._runtime.redactor)

        result = await self.occupy(work)
        return result or RunResult(run_id="", session_id=self.id, state=State.CANCELLED, reason=Reason.CANCELLED)

    async def _submit(self, text: str, piped: str, attachments: Sequence[Part]) -> Driver:
        request = "\n\n".join(filter(None, (text, piped)))
        parts = (*await attach(text, self._runtime), *attachments)
        said = await self._runtime.admit(request, self.id, resumed=self.tree.head is not None)
        settings, analysis = self._runtime.settings, None
        if stopped := self.unfinished:
            if stopped.reason == Reason.CANCELLED and settings.plan != "never":
                async with self._side_run(self.conversation) as side_run:
                    analysis = await route_afresh(side_run, stopped, said.value)
            if analysis is None:
                return await self._go_on(self._history, said, parts, settings.mode)
        # What `verify` found wrong is mended only when the same suites say so.
        last = self.state
        suites = tuple(last.suites) if last and not last.kind.may_revise and last.state != State.COMPLETED else ()
        context = await self._context(parts, suites)
        run = self._begun(await self._runtime.start_run(said, context, self.id, self.position()))
        if analysis and settings.plan == "auto":
            run.commit(analysis)
        return run

    async def _context(self, parts: tuple[Part, ...] = (), suites: tuple[str, ...] = ()) -> RunContext:
        tree = self.tree
        runs = (self.state if (r, None) == (tree.head, tree.head_seq) else self.reader.state(r) for r in tree.unsettled)
        unverified = await left_unverified(self._runtime, [run for run in runs if run], tree)
        return RunContext(self.conversation, self._briefing, parts, tuple(self.tree.notes), suites, unverified)

    def _begun(self, run: Driver) -> Driver:
        self._add_run(run.state)
        self._loaded = Branch(run.conversation, run.state)
        return run

    async def _go_on(
        self, history: Branch, said: Passed[str] | None, attachments: Sequence[Part], mode: Mode | None
    ) -> Driver:
        if history.last is None:
            raise UsageError("The log of this run cannot be read.")
        parts = (*(Text(text=note) for note in self.tree.notes), *attachments)
        answer = None
        if said:
            parts += tuple(Text(text=note) for note in said.notes)
            answer = UserSpoke(kind="answer" if history.last.question else "steer", text=said.value, attachments=parts)
        run = await self._runtime.resume_run(history.last, history.before, self._briefing, answer, mode)
        self._log.add(entries.RunContinued(run=run.state.run_id))
        self._loaded = Branch(history.before, run.state)
        if answer is None and parts:  # The notes must reach the model, and must not pass for an answer.
            run.steer(UserSpoke(kind="steer", text="Go on.", attachments=parts))
        return run

    def _add_run(self, state: RunState) -> None:
        # Redacted before it is cut, since half a key is no longer recognised.
        label = " ".join(self._runtime.redactor(state.started.request[:4000]).split())[:LABEL_LENGTH]
        self._log.add(entries.RunAdded(run=state.run_id, parent=state.started.parent, label=label))


def session_store(runtime: Runtime) -> SessionStore:
    settings, warn = runtime.settings, runtime.warn
    if settings.persist and settings.config.event_store.enabled:
        return SessionStore(settings.runs_dir, runtime.home, settings.user, runtime.redactor, warn)
    return MemorySessionStore(settings.workspace, settings.user, runtime.redactor, warn)


def _new_id() -> str:
    return secrets.token_hex(6)


def _title(text: str) -> str:
    if len(text) > MAX_TITLE:
        raise UsageError(msg("A title holds at most {n} characters.", n=MAX_TITLE))
    return " ".join(clean(text).split())
