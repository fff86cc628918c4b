"""The runtime: the parts that all runs in one workspace share."""

import asyncio
import platform
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from my_agent.agent.driver import Driver, Work, follow_table
from my_agent.agent.environment import news
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Services
from my_agent.app.bus import Bus
from my_agent.app.verification import Verification
from my_agent.config.files import add_allow_rules
from my_agent.config.model_pool import ModelPool, choice_for
from my_agent.context.history import Conversation
from my_agent.context.instructions import Instructions
from my_agent.copies.slots import prune_copies
from my_agent.diagnostics import Logs, logs
from my_agent.extensions.discovery import Extensions
from my_agent.hooks.dispatch import Passed
from my_agent.i18n import msg
from my_agent.models.config import Mode
from my_agent.models.errors import UsageError
from my_agent.models.events import Notice, Position, RunResumed, RunStarted, UserSpoke
from my_agent.models.evidence import Base, Unverified
from my_agent.models.messages import MAX_REQUEST_BYTES, Part, clean
from my_agent.models.settings import Settings
from my_agent.models.states import Reason, State
from my_agent.models.tools import Intent
from my_agent.permissions.policy import Policy
from my_agent.ports import Interactor
from my_agent.process import login_files
from my_agent.process.credentials import credentials_in
from my_agent.process.mounts import Isolation
from my_agent.process.sandbox import Sandbox
from my_agent.process.shell import Shell
from my_agent.process.spill import Spill
from my_agent.proof.dependencies import installed
from my_agent.providers.profiles import describe
from my_agent.snapshots.archive import DAY_SECONDS
from my_agent.snapshots.store import SnapshotError, Snapshots
from my_agent.snapshots.watchlist import matches_a_file
from my_agent.state.reducer import fold
from my_agent.state.run import RunState
from my_agent.store import renames
from my_agent.store.events import JsonlEventStore, MemoryEventStore, new_run_id
from my_agent.store.names import file_name
from my_agent.store.redaction import Redactor, secrets_in
from my_agent.store.secret_files import SecretFiles
from my_agent.tools.base import Registry, Tool
from my_agent.version import VERSION
from my_agent.workspace.files import Files
from my_agent.workspace.layout import Layout
from my_agent.workspace.patterns import protecting
from my_agent.workspace.programs import holds_home

SPILL_DAYS = 7


class RunContext(NamedTuple):
    """What a run begins with, besides its request."""

    conversation: Conversation
    briefing: str
    attachments: tuple[Part, ...] = ()
    preamble: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    """Besides those of the settings."""
    unverified: Unverified | None = None


class Runtime:
    """What all runs in one workspace share. Use it with `async with`. It needs no key until a run starts."""

    def __init__(
        self,
        settings: Settings,
        interactor: Interactor | None = None,
        *,
        work: Work = follow_table,
        isolation: Isolation | None = None,
        snapshots: Path | None = None,
        models: Callable[..., ModelPool] = ModelPool,
        servers: bool = True,
    ) -> None:
        config = settings.config
        self.work = work
        self._starts_servers = servers
        self.settings = settings
        self.home = (isolation and not snapshots and isolation.original) or settings.workspace
        """The workspace that runs are listed under: for a copy that keeps no records of its own, the original."""
        self.interactor = interactor
        self.bus = Bus()
        secret_files = SecretFiles(settings.workspace, lambda path: self.policy.shows_secrets(path))
        self.redactor = Redactor(secrets_in(settings.variables), secret_files)
        stored = settings.persist and config.event_store.enabled
        self.store = JsonlEventStore(settings.runs_dir, self.warn) if stored else MemoryEventStore()
        self._scratch = None if settings.persist else Path(tempfile.mkdtemp(prefix="my-agent-")).resolve()
        self.layout = _layout(settings, self._scratch, isolation)
        self.files = Files(self.layout, config.tools.encodings)
        self.sandbox = Sandbox(self.layout, config.sandbox, isolation)
        self._spill = Spill(self.layout, self.redactor)
        self.shell = Shell(self.layout, config.shell, self.sandbox, self._spill, self.redactor.is_secret)
        aside = None if snapshots else settings.data_dir / "set-aside"  # What a copy sets aside goes with the copy.
        snapshots = snapshots or (self._scratch or settings.data_dir) / "snapshots" / file_name(str(self.home))
        self.snapshots = Snapshots(self.layout, snapshots, config.snapshots, self.warn, aside)
        self.snapshots.keeps_ignored = isolation is None
        self.extensions = Extensions(settings, self.warn, lambda: self.interactor, self.redactor.learn)
        self.policy = Policy(self.layout, config.permissions, self.extensions.readable, lambda: self.sandbox.active)
        self.redactor.learn_files()
        self.files.is_denied = self._may_not_read
        self.models = models(settings, self.extensions.providers, self.redactor)
        self.instructions = Instructions(
            settings.user_dir,
            self.layout,
            self.warn,
            config.tools.encodings,
            settings.trusted,
            self._may_not_read,
            isolation.original if isolation else None,
        )
        self._has_run = self._told_of_sandbox = False
        self._looked_for: set[str] = set()
        self.reconfigure(settings)

    async def __aenter__(self) -> Self:
        if self.settings.persist:
            logs.set(Logs(self.settings.cache_dir / "errors.jsonl", self.settings.debug_log, self.redactor))
        if self._starts_servers:
            self.extensions.start()
        if self.settings.override:
            self.warn(self.settings.override)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        async with AsyncExitStack() as closers:  # Each is closed, whatever happens to the one before.
            closers.callback(self._tidy)
            for part in (self.snapshots, self.models, self.extensions, self.shell):
                closers.push_async_callback(part.aclose)
            if self._has_run:  # Not after a mere `undo` or `report`, which may be about an old run.
                self._remember_place()
                with suppress(SnapshotError):
                    await self.snapshots.prune()
                await asyncio.to_thread(prune_copies, self.snapshots.directory.parent)

    @property
    def model_name(self) -> str:
        return describe(choice_for(self.settings.config, "executor"))[1]

    def warn(self, text: str) -> None:
        self.bus.emit(Notice(self.redactor(text)))

    def reconfigure(self, settings: Settings) -> None:
        """Take another model, mode, user or set of checks. The workspace stays."""
        self.settings = settings
        self.models.use(settings)
        self._tools: list[Tool[Any]] | None = None

    def confine(self, mode: Mode) -> None:
        """Turn the sandbox and the limits on files on or off, as the mode says."""
        self.shell.confined = self.files.confined = mode != "yolo"
        if mode != "yolo" and not self._told_of_sandbox:
            self._told_of_sandbox = True
            if problem := self.sandbox.problem():
                self.warn(problem)

    def save_allow_rules(self, rules: Sequence[str]) -> None:
        self.policy.allow(rules)
        try:
            add_allow_rules(self.settings.config_file, rules)
        except UsageError as error:
            self.warn(str(error))
        else:
            saved = msg("Saved in {path}: {rules}", path=self.settings.config_file, rules=", ".join(rules))
            self.bus.emit(Notice(self.redactor(saved), "info"))

    async def tool_names(self) -> list[str]:
        return [tool.name for tool in await self._registry()]

    async def start_run(
        self, request: Passed[str], context: RunContext, session_id: str, parent: Position | None = None
    ) -> Driver:
        context = context._replace(preamble=(*context.preamble, *request.notes))
        services = await self._services(self.settings.mode)
        return await self._start(services, request.value, context, session_id, parent)

    async def start_verification(
        self, asked: Verification, context: RunContext, session_id: str, parent: Position | None
    ) -> Driver:
        """Start a run that only verifies. Without a request it needs no key, server or hook."""
        change, mode = asked.change, self.settings.mode
        if asked.request is None:
            request: str = msg("Verify the change since {base}.", base=change.base)
        else:
            request = (await self.admit(asked.request, session_id, resumed=parent is not None)).value
            self.models.get("judge")
        tools = [] if asked.request is None else self._built_in_tools()
        services = self._services_with(Registry(tools, self.settings.config.tools.disabled), mode)
        base = Base(ref=change.base, commit=change.commit, apart=change.apart)
        return await self._start(services, request, context, session_id, parent, base)

    async def _start(
        self,
        services: Services,
        request: str,
        context: RunContext,
        session_id: str,
        parent: Position | None,
        base: Base | None = None,
    ) -> Driver:
        settings = self.settings
        await asyncio.to_thread(self.redactor.learn_files, request)
        started = RunStarted(
            request=request,
            attachments=context.attachments,
            preamble=context.preamble,
            session_id=session_id,
            user=settings.user,
            parent=parent,
            workspace=str(self.home),
            mode=settings.mode,
            plan=settings.plan,
            version=VERSION,
            installed=installed(self.layout.root),
            environment={} if base else await asyncio.to_thread(news, services, context.conversation.environment),
            base=base,
            unverified=context.unverified,
            **self._terms() | {"suites": tuple(dict.fromkeys((*settings.config.suites, *context.suites)))},
        )
        state = RunState(run_id=new_run_id())
        log = self.store.open(state.run_id)
        run = Driver(services, state, log, context.conversation, self._system(context.briefing), context.briefing)
        run.commit(started)
        self._remember_place()
        for pattern in (pattern for pattern in settings.config.protect if pattern not in self._looked_for):
            self._looked_for.add(pattern)
            if not (pattern.startswith("!") or await asyncio.to_thread(matches_a_file, pattern, self.layout.root)):
                self.warn(msg("The protected pattern {pattern} matches no file yet.", pattern=pattern))
        return run

    async def resume_run(
        self, state: RunState, conversation: Conversation, briefing: str, answer: UserSpoke | None, mode: Mode | None
    ) -> Driver:
        if not state.kind.may_revise:
            raise UsageError(msg("Run {run} only verified a change. Run `my-agent verify` again.", run=state.run_id))
        await self.extensions.hooks.begin(state.started.session_id, mode or state.started.mode, True, self.interactor)
        services = await self._services(mode or state.started.mode)
        log = self.store.open(state.run_id)
        try:
            events = self.store.replay(state.run_id)
            if events and events[-1].seq != state.seq:  # Another process has gone on with it since.
                state = fold(events)
            if state.state == State.COMPLETED and state.finished:
                raise UsageError(msg("Run {run} is complete. To follow it up, use --continue.", run=state.run_id))
            # A kill, a cancel, a question and an outage leave the budget as it was.
            failed = state.state == State.FAILED and state.reason != Reason.PROVIDER_UNAVAILABLE
            new_budget = failed or state.reason == Reason.APPROVAL_NEEDED
            run = Driver(services, state, log, conversation, self._system(briefing), briefing)
            resumed = RunResumed(new_budget=new_budget, mode=mode, **self._terms())
            await run.reopen(resumed, answer, self.store.last_alive(state.run_id))
        except BaseException as error:
            log.close()
            if isinstance(error, SnapshotError):
                raise UsageError(msg("Run {run} cannot go on. {why}", run=state.run_id, why=error)) from None
            raise
        return run

    def _remember_place(self) -> None:
        if self.settings.persist and self.snapshots.keeps_ignored:
            renames.remember(self.settings)

    def _may_not_read(self, path: Path) -> bool:
        """Whether a path is closed even in `yolo`: by a deny rule, or by being hidden from a copy."""
        if isinstance(self.layout, _IsolatedLayout) and self.layout.is_hidden(path):
            return True
        return self.policy.rule(Intent("read", "read", paths=(path,)), "yolo").decision == "deny"

    def _terms(self) -> dict[str, Any]:
        config = self.settings.config
        terms = config.model_dump(
            include={"checks", "suites", "require_checks", "require_proof", "require_tested", "max_cost", "timeout"}
        )
        return {**terms, "protect": protecting(config.protect, self.layout.root), "model": self.model_name}

    async def admit(self, text: str, session_id: str, *, resumed: bool, mode: Mode | None = None) -> Passed[str]:
        """The user's message as the hooks pass it on. No model sees it before this."""
        await self.extensions.hooks.begin(session_id, mode or self.settings.mode, resumed, self.interactor)
        if len(text.encode(errors="replace")) > MAX_REQUEST_BYTES:
            raise UsageError(
                msg("The request is larger than the limit of {n:,} bytes. Name a file instead.", n=MAX_REQUEST_BYTES)
            )
        if not text.strip():
            raise UsageError(msg("The request is empty."))
        passed = await self.extensions.hooks.user_input(clean(text))
        if passed.blocked is not None:
            raise UsageError(msg("A hook blocked the request: {words}", words=passed.blocked))
        return passed

    def _system(self, briefing: str) -> str:
        own = prompt("executor", workspace=self.layout.root, system=platform.system())
        return "\n\n".join(filter(None, (own, self.extensions.prompt_section(), briefing)))

    async def _registry(self) -> Registry:
        await self.extensions.tools()
        return Registry(self._built_in_tools(), self.settings.config.tools.disabled, self.extensions.current_tools)

    def _built_in_tools(self) -> list[Tool[Any]]:
        from my_agent.app.builtin_tools import built_in_tools  # Only a model needs them.

        self._tools = self._tools or built_in_tools(self.settings, self.files, self.shell, self.redactor)
        return self._tools

    async def _services(self, mode: Mode | None) -> Services:
        """The services for a run or, with no mode, for a side call, which runs no tool."""
        for role in ("executor", "judge", *self.settings.config.roles):  # A missing key stops a run before it starts.
            self.models.get(role)
        return self._services_with(await self._registry(), mode)

    def _services_with(self, tools: Registry, mode: Mode | None) -> Services:
        if mode:
            if self.settings.lacks_checks:
                raise UsageError(msg("This project names checks, but changed since you trusted it. Pass --trust."))
            if not self._has_run and holds_home(self.layout.root):
                self.warn(
                    msg(
                        "The workspace, {folder}, holds your whole home folder. Its credentials and login files are "
                        "guarded, but all else can be changed and goes into snapshots. Start in a project's folder.",
                        folder=self.layout.root,
                    )
                )
            self._has_run = True
            self.sandbox.forget_repositories()
            self.confine(mode)
        return Services(
            config=self.settings.config,
            model_for=self.models.get,
            tools=tools,
            policy=self.policy,
            hooks=self.extensions.hooks,
            instructions=self.instructions,
            layout=self.layout,
            shell=self.shell,
            snapshots=self.snapshots,
            spill=self._spill,
            outcomes=(self._scratch or self.settings.data_dir) / "outcomes",
            redactor=self.redactor,
            emit=self.bus.emit,
            interactor=self.interactor,
        )

    async def side_run(self, conversation: Conversation) -> Driver:
        """A run that is neither stored nor shown, so that calls between runs pass the gateway too."""
        services = replace(await self._services(None), emit=lambda _: None)
        return Driver(services, RunState(run_id="side"), MemoryEventStore().open("side"), conversation, "", "")

    def _tidy(self) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        elif self.layout.spill.exists():
            for folder in self.layout.spill.parent.iterdir():
                if folder.stat().st_mtime < time.time() - SPILL_DAYS * DAY_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


def _layout(settings: Settings, scratch: Path | None, isolation: Isolation | None) -> Layout:
    root = settings.workspace
    own = (settings.runs_dir, settings.data_dir, settings.cache_dir, settings.user_dir, settings.config_file, scratch)
    layout = Layout(
        root=root,
        spill=(scratch or settings.cache_dir) / "output" / secrets.token_hex(6),
        hidden=(*settings.hidden, *credentials_in(root)),
        own=(*(place for place in own if place and not root.is_relative_to(place)), *login_files.read_only(root)),
    )
    return _IsolatedLayout(**vars(layout), isolation=isolation) if isolation else layout


@dataclass(frozen=True, kw_only=True)
class _IsolatedLayout(Layout):
    """A copy's layout, which hides the other copies too. They come and go, so no list can name them."""

    isolation: Isolation

    def is_hidden(self, path: Path) -> bool:
        return super().is_hidden(path) or self.isolation.hides(path)
