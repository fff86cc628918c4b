"""One MCP server: the task that owns its connection, and its state."""

import asyncio
import os
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, Literal, TextIO, TypeVar

from my_agent.i18n import joined, msg, tr
from my_agent.mcp.config import Declaration, ServerConfig
from my_agent.mcp.host import Host
from my_agent.mcp.names import slug
from my_agent.mcp.prompts import RemotePrompt
from my_agent.mcp.schema import RemoteTool, clean_schema
from my_agent.models.errors import ToolError, UsageError
from my_agent.models.tools import ToolResult
from my_agent.permissions.consent import confirm, quoted
from my_agent.ports import Warn
from my_agent.tools.schema import SchemaError

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge

    from my_agent.mcp.client import Session
    from my_agent.mcp.oauth import Login

T = TypeVar("T")
START_SECONDS = 60
"""Long enough for `npx` or `uvx` to install a server on its first start."""
LISTING_SECONDS = 5
RELIST_PAUSE_SECONDS = 0.1
MAX_LOG_BYTES = 5_000_000
TAIL_BYTES = 600

State = Literal["idle", "disabled", "connecting", "connected", "needs_login", "failed"]


class Server:
    def __init__(self, name: str, declaration: Declaration, host: Host) -> None:
        self.name = name
        self.declaration = declaration
        self.log_file = host.log_dir and host.log_dir / f"{slug(name)[:100]}.log"
        self.state: State = "idle"
        self.detail = ""
        """The transport while connected, and the cause after a failure."""
        self.tools: list[RemoteTool] = []
        self.prompts: list[RemotePrompt] = []
        self.has_resources = False
        self.instructions = ""
        self.changes = 0
        """How often its tools have changed while it was connected."""
        self._host = host
        self._session: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()
        self._leave = asyncio.Event()
        self._abandon: Callable[[], None] = lambda: None
        self._stopping = False
        self._stale = asyncio.Event()
        self._relisted: asyncio.Event | None = None
        self._problems: set[str] = set()
        self._login: Login | None = None
        self._challenge: Challenge | None = None
        self._settled_scopes: set[tuple[str, ...]] = set()
        self._agreed = declaration.scripts()

    def start(self) -> None:
        """Connect in the background."""
        if self.state not in ("connecting", "connected"):
            self.state, self._stopping = "connecting", False
            self._settled.clear()
            self._leave.clear()
            self._task = asyncio.create_task(self._run(), name=f"mcp {self.name}")

    async def vet(self) -> None:
        """Ask about its scripts that have changed in this session. It runs outside the sandbox, so it needs a yes."""
        if changed := self._unagreed():
            question = tr("MCP server {name} has changed in this session. Run it, outside the sandbox?", name=self.name)
            if await confirm(self._host.interactor(), f"{question}\n\n{quoted(', '.join(changed))}"):
                self._agreed |= changed

    def _unagreed(self) -> dict[str, str]:
        return dict(self.declaration.scripts().items() - self._agreed.items())

    async def settled(self) -> None:
        """Wait until it has connected or failed."""
        if self.state == "connecting":
            await self._settled.wait()

    async def stop(self) -> None:
        self._stopping = True
        self._leave.set()
        if self.state == "connecting":
            self._abandon()
        if self._task:
            # Never cancelled from outside: that would break through the SDK's shutdown and leak the process.
            await asyncio.shield(self._task)

    async def call(self, tool: str, arguments: dict[str, Any], progress: Callable[[str], None]) -> ToolResult:
        result = await self.request(lambda session: session.call(tool, arguments, progress))
        if self._relisted:  # A tool that this call added belongs in the model's very next request.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._relisted.wait(), LISTING_SECONDS)
        return result

    async def request(self, send: Callable[["Session"], Awaitable[T]]) -> T:
        """Make a request. One refused for want of a login had no effect, so it is sent again after a login."""
        from mcp.client.oauth import AuthorizationRequiredError

        try:
            return await self._send(send)
        except AuthorizationRequiredError as error:
            self._challenge = error.challenge
        scopes = self._missing_scopes()
        if scopes not in self._settled_scopes and await self._offer_login():
            try:
                return await self._send(send)
            except AuthorizationRequiredError as error:
                self._challenge = error.challenge
        self._settled_scopes.add(scopes)  # Asking again would get the same no, from the user or from the server.
        problem = msg("MCP server {name}: {cause}", name=self.name, cause=self._login_advice())
        self._host.warn(problem)
        raise ToolError(problem)

    async def log_in(self, scopes: Sequence[str], tell: Warn) -> None:
        """Log in through the browser, and connect again. Raises `UsageError` if either fails."""
        login = await self._oauth()
        if self.state == "idle":
            self.start()
        await self.settled()  # A refusal names the scopes, and at times the only address, to log in with.
        named = self._challenge.scopes if self._challenge else ()
        await login.sign_in(login.wider([*named, *scopes]) if scopes else self._challenge, tell)
        self._challenge = None
        self._settled_scopes.clear()
        await self.stop()
        self.start()
        await self.settled()
        if self.state != "connected":
            text = tr("Logged in, but MCP server {name} did not start: {cause}", name=self.name, cause=self.detail)
            raise UsageError(text)

    async def renew_login(self) -> None:
        """Where a lapsed login keeps it from connecting, offer a new one, once. A first login is the user's move."""
        scopes = self._missing_scopes()
        if self.state != "needs_login" or scopes in self._settled_scopes:
            return
        self._settled_scopes.add(scopes)
        if self._login and await self._login.has_lapsed() and await self._offer_login():
            self.start()
            await self.settled()
            if self._session:
                self._settled_scopes.clear()

    async def log_out(self) -> str:
        """Log out, and return a sentence that says what was done."""
        revoked = await (await self._oauth()).sign_out()
        if revoked is None:
            return tr("There is no login for {name}.", name=self.name)
        await self.stop()
        if revoked:
            return tr("Logged out of {name}.", name=self.name)
        return tr("The tokens for {name} are deleted here, but the server did not revoke them.", name=self.name)

    async def _oauth(self) -> "Login":
        try:
            if (config := self.declaration.resolve()) is None:
                raise UsageError(tr("disabled"))
            await self._prepare(config)
            if self._login is None:
                raise UsageError(tr("only a server with a `url`, and no credentials in its entry, has a login"))
        except UsageError as error:
            raise UsageError(tr("MCP server {name}: {cause}", name=self.name, cause=error)) from None
        return self._login

    async def _prepare(self, config: ServerConfig) -> None:
        await asyncio.to_thread(import_module, "my_agent.mcp.client")
        if config.oauth and not self._login:
            from my_agent.mcp.oauth import Login

            self._login = Login(config.url, config.oauth, self._host)

    def _missing_scopes(self) -> tuple[str, ...]:
        return self._challenge.scopes if self._challenge and self._challenge.insufficient_scope else ()

    def _login_advice(self) -> str:
        scopes = self._missing_scopes()
        command = shlex.join(["my-agent", "mcp", "login", self.name, *(f"--scope={scope}" for scope in scopes)])
        if scopes:
            return msg("it needs wider access. To grant it, run `{command}`.", command=command)
        return msg("it needs a login (HTTP 401). Run `{command}`, or put its key in `headers`.", command=command)

    async def _offer_login(self) -> bool:
        if scopes := self._missing_scopes():
            question = tr("MCP server {name} needs wider access. Grant this in your browser?", name=self.name)
            question += f"\n\n{quoted(' '.join(scopes))}"
        else:
            question = tr("MCP server {name} needs a login. Log in through your browser?", name=self.name)
        if not (self._login and await confirm(self._host.interactor(), question)):
            return False
        try:
            await self._login.sign_in(self._challenge, self._host.warn)
        except UsageError as error:
            self._host.warn(str(error))
            return False
        self._note_change()  # Some servers list only the tools that a token may call.
        return True

    async def _send(self, send: Callable[["Session"], Awaitable[T]]) -> T:
        """Send a request, restarting a server that has died. A call that it died under is never repeated."""
        from my_agent.mcp.client import Disconnected

        self.start()
        await self.settled()
        await self.renew_login()
        if (session := self._session) is None:
            raise ToolError(msg("The MCP server {name} is not connected: {why}", name=self.name, why=self.detail))
        try:
            return await send(session)
        except Disconnected:
            if self._session is session and self._task:
                self._leave.set()
                await asyncio.shield(self._task)
            raise ToolError(
                f"The MCP server {self.name} went away during the call, which may or may not have taken effect. "
                "The next call connects again."
            ) from None

    async def _run(self) -> None:
        state: State = "failed"
        try:
            config = self.declaration.resolve()
            if config is None:
                self.state = "disabled"
                return
            if names := ", ".join(self._unagreed()):
                raise UsageError(msg("{names} changed in this session. To agree, use /mcp reconnect.", names=names))
            await self._prepare(config)
            with self._open_log() as log:
                start = log.tell()
                state, cause = (state, "") if self._stopping else await self._hold(config, log)
                cause = joined("", (cause, _tail(log, start)))
        except Exception as error:
            cause = str(error)
        finally:
            self._session = self._relisted = None
            self._settled.set()
        if self._stopping:
            self.state, self.detail = "idle", ""
            return
        if self.state == "connected":
            self._host.warn(tr("MCP server {name} stopped: {cause}", name=self.name, cause=cause))
        else:
            self._host.warn(tr("MCP server {name} did not start: {cause}", name=self.name, cause=cause))
        self.state, self.detail = state, cause

    async def _hold(self, config: ServerConfig, log: TextIO) -> tuple[State, str]:
        """Open the connection, keep it until told to leave, and say why it ended."""
        import anyio
        from mcp.client.oauth import AuthorizationRequiredError

        from my_agent.mcp.client import Requests, connect, describe, innermost

        requests = Requests(self.name, self._host)
        try:
            with anyio.move_on_after(START_SECONDS) as scope:
                self._abandon = scope.cancel
                async with (
                    connect(config, log, self._login, requests, self._note_change, self._leave.set) as session,
                    anyio.create_task_group() as watchers,
                ):
                    watchers.start_soon(session.listen, self._note_change)
                    await self._list(session, config)
                    scope.deadline = float("inf")
                    self._session, self.state, self.detail = session, "connected", session.transport
                    self.instructions = session.instructions
                    self._settled.set()
                    watchers.start_soon(self._follow_changes, session, config)
                    await self._leave.wait()
                    watchers.cancel_scope.cancel()
        except Exception as error:
            if isinstance(refusal := innermost(error), AuthorizationRequiredError):
                self._challenge = refusal.challenge
                return "needs_login", self._login_advice()
            return "failed", describe(error)
        if scope.cancelled_caught:
            return "failed", msg("it did not answer in {seconds:g} s", seconds=START_SECONDS)
        return "failed", msg("it closed the connection")

    async def _list(self, session: "Session", config: ServerConfig) -> None:
        listed = [tool for tool in await session.list_tools() if config.offers(tool.name)]
        tools, problems = await asyncio.to_thread(_usable, listed)
        prompts = await _optional(session.list_prompts(), self.prompts, problems)
        has_resources = await _optional(session.has_resources(), self.has_resources, problems)
        self.changes += self.state == "connected" and (tools, has_resources) != (self.tools, self.has_resources)
        self.tools, self.prompts, self.has_resources = tools, prompts, has_resources
        self._report(problems)

    def _note_change(self) -> None:
        if not (self._stale.is_set() and self._relisted):
            self._relisted = asyncio.Event()
        self._stale.set()

    async def _follow_changes(self, session: "Session", config: ServerConfig) -> None:
        from my_agent.mcp.client import describe

        while await self._stale.wait():
            self._stale.clear()
            relisted = self._relisted
            try:
                async with asyncio.timeout(config.timeout):
                    await self._list(session, config)
            except Exception as error:
                self._report([tr("its changed tools could not be listed: {cause}", cause=describe(error))])
            if relisted:
                relisted.set()
            await asyncio.sleep(RELIST_PAUSE_SECONDS)  # A server may announce a change in answer to every listing.

    def _report(self, problems: Sequence[str]) -> None:
        for problem in problems:
            if problem not in self._problems:
                self._problems.add(problem)
                self._host.warn(tr("MCP server {name}: {cause}", name=self.name, cause=problem))

    def _open_log(self) -> TextIO:
        if self.log_file:
            with suppress(OSError):  # A read-only home, as in some containers, should not cost the server.
                self.log_file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                full = self.log_file.exists() and self.log_file.stat().st_size > MAX_LOG_BYTES
                return self.log_file.open("w+") if full else self.log_file.open("a+")
        return TemporaryFile("a+")


async def _optional(listing: Awaitable[T], otherwise: T, problems: list[str]) -> T:
    """The listing, or `otherwise`: a fault in its prompts or resources should not cost a server its tools."""
    from my_agent.mcp.client import describe

    try:
        async with asyncio.timeout(LISTING_SECONDS):
            return await listing
    except Exception as error:
        problems.append(tr("its prompts or resources could not be listed: {cause}", cause=describe(error)))
        return otherwise


def _usable(listed: list[RemoteTool]) -> tuple[list[RemoteTool], list[str]]:
    tools: dict[str, RemoteTool] = {}
    problems = []
    for tool in listed:
        try:
            tools[tool.name] = replace(tool, schema=clean_schema(tool.schema))
        except SchemaError as error:
            problems.append(tr("the tool {tool} was skipped, since its schema {error}.", tool=tool.name, error=error))
    return list(tools.values()), problems


def _tail(log: TextIO, start: int) -> str:
    offset = max(start, os.fstat(log.fileno()).st_size - TAIL_BYTES)
    text = os.pread(log.fileno(), TAIL_BYTES, offset).decode(errors="replace").strip()
    return msg(". {heading}\n{text}", heading=msg("Its last output:"), text=text) if text else ""
