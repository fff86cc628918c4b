"""The server on stdin and stdout, and the protocol's methods, which the SDK calls by name with keywords."""

import asyncio
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import aclosing, contextmanager, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import PROTOCOL_VERSION, Client, RequestError, schema
from acp.connection import StreamDirection, StreamEvent
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES, AgentSideConnection

from my_agent.acp.prompts import Block
from my_agent.acp.session import EditorSession
from my_agent.app.runtime import Runtime
from my_agent.app.session_choice import SessionChoice
from my_agent.config.loading import Flags, load_settings
from my_agent.i18n import display, set_language, tr
from my_agent.mcp.config import entries_in
from my_agent.models.errors import MissingKeyError, UsageError
from my_agent.models.settings import Settings
from my_agent.store.redaction import Redactor
from my_agent.store.sessions import SessionStore, SessionSummary
from my_agent.version import VERSION

NOT_FOUND = RequestError.resource_not_found().code
STORED_KEY = "stored-key"
McpServer = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio
LAST_REPLIES_SECONDS = 0.05
"""Closing drops unsent replies, such as the one to a request that came just before the end of stdin."""


class Agent:
    _client: Client

    def __init__(self, flags: Flags) -> None:
        self._flags = flags
        self._sessions: dict[str, EditorSession] = {}
        self._shows_forms = False
        self._closing: set[asyncio.Task[None]] = set()

    def on_connect(self, client: Client) -> None:
        self._client = client

    async def observe(self, event: StreamEvent) -> None:
        """Announce a session after the response that opens it, since an editor drops earlier updates."""
        result = event.message.get("result") if event.direction is StreamDirection.OUTGOING else None
        if result and (session := self._sessions.get(result.get("sessionId"))):
            await session.announce()

    async def aclose(self) -> None:
        await asyncio.gather(*self._closing, *map(self._close, list(self._sessions)))

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        able = client_capabilities or schema.ClientCapabilities()
        self._shows_forms = bool(able.elicitation and able.elicitation.form is not None)
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="my-agent", version=VERSION),
            auth_methods=[_sign_in(able)],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, audio=False, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def authenticate(self, method_id: str, **_: Any) -> schema.AuthenticateResponse:
        """Check that `my-agent init` has stored a key by now."""
        with _as_request_errors():
            if method_id != STORED_KEY:
                raise UsageError(tr("There is no sign-in method {id!r}.", id=method_id[:80]))
            settings = load_settings(replace(self._flags, trust=False, trust_hooks=False))
            async with aclosing(Runtime(settings)) as runtime:  # Not entered, so that no server starts.
                runtime.models.get("executor")
        return schema.AuthenticateResponse()

    async def new_session(self, cwd: str, mcp_servers: Sequence[McpServer], **_: Any) -> schema.NewSessionResponse:
        with _as_request_errors():
            session = await self._open(self._settings(cwd, mcp_servers), cwd, SessionChoice())
        modes, options = session.modes(), await session.options()
        return schema.NewSessionResponse(session_id=session.id, modes=modes, config_options=[*options])

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[McpServer], **_: Any
    ) -> schema.LoadSessionResponse:
        with _as_request_errors():
            settings = self._settings(cwd, mcp_servers)
            if session_id not in (summary.id for summary in _stored(settings)):
                raise RequestError(NOT_FOUND, f"There is no stored session {session_id[:200]!r} in {cwd}.")
            if session_id in self._sessions:
                await self.close_session(session_id)
            restore = not self._flags.model and "LLM_MODEL" not in settings.variables
            session = await self._open(settings, cwd, SessionChoice("resume", session_id, restore_model=restore))
            await session.replay()
        return schema.LoadSessionResponse(modes=session.modes(), config_options=[*await session.options()])

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        """The sessions of a workspace or, with none named, of those that this process knows."""
        own = os.path.abspath(self._flags.workspace or ".")
        folders = [cwd] if cwd is not None else [*(str(session.folder) for session in self._sessions.values()), own]
        found: dict[str, tuple[str, SessionSummary]] = {}
        with _as_request_errors():
            for folder in dict.fromkeys(folders):
                settings = load_settings(replace(self._flags, workspace=_folder(folder), trust=False))
                found = {summary.id: (folder, summary) for summary in _stored(settings)} | found
        newest_first = sorted(found.values(), key=lambda pair: -pair[1].updated)
        return schema.ListSessionsResponse(sessions=[_info(*pair) for pair in newest_first])

    async def close_session(self, session_id: str, **_: Any) -> None:
        await asyncio.shield(self._close(self._session(session_id).id))

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with _as_request_errors():
            await self._session(session_id).set_mode(mode_id)
        await self._session(session_id).announce()

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _as_request_errors():
            options = await self._session(session_id).set_option(config_id, value)
        return schema.SetSessionConfigOptionResponse(config_options=[*options])

    async def prompt(self, session_id: str, prompt: Sequence[Block], **_: Any) -> schema.PromptResponse:
        with _as_request_errors():
            return await self._session(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    def _session(self, id: str) -> EditorSession:
        if id not in self._sessions:
            raise RequestError(NOT_FOUND, f"Session {id[:200]!r} is not open. Load it, or start a new one.")
        return self._sessions[id]

    def _settings(self, cwd: str, servers: Sequence[McpServer]) -> Settings:
        """A session's settings. The editor's servers join the configured ones, and win a shared name."""
        settings = load_settings(replace(self._flags, workspace=_folder(cwd)))
        set_language(settings.config.ui.language)
        entries = entries_in(settings.config.mcp_server_config) | {server.name: _entry(server) for server in servers}
        config = settings.config.model_copy(update={"mcp_server_config": {"mcpServers": entries}})
        return replace(settings, config=config)

    async def _open(self, settings: Settings, cwd: str, choice: SessionChoice) -> EditorSession:
        session = await EditorSession.open(self._client, settings, Path(cwd), choice, self._shows_forms)
        self._sessions[session.id] = session
        return session

    def _close(self, id: str) -> asyncio.Task[None]:
        """Close a session in a task of its own, so that it ends even if the request is cancelled."""
        task = asyncio.create_task(self._sessions.pop(id).aclose())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        return task


@contextmanager
def _as_request_errors() -> Iterator[None]:
    """Turn wrong usage into the protocol's error, whose message editors show."""
    try:
        yield
    except UsageError as error:
        kind = RequestError.auth_required() if isinstance(error, MissingKeyError) else RequestError.invalid_params()
        raise RequestError(kind.code, display(error)) from None


def _sign_in(able: schema.ClientCapabilities) -> schema.TerminalAuthMethod | schema.AuthMethodAgent:
    """The way to sign in. An editor runs a terminal method itself, as our command with these arguments."""
    if able.auth and able.auth.terminal:
        return schema.TerminalAuthMethod(id="init", name=tr("Set up a provider, a key and a model"), args=["--login"])
    advice = tr("Run `my-agent init` in a terminal, then choose this.")
    return schema.AuthMethodAgent(id=STORED_KEY, name=tr("Use a stored key"), description=advice)


def _folder(cwd: str) -> str:
    if not os.path.isabs(cwd):
        raise UsageError(f"cwd must be an absolute path, and {cwd[:200]!r} is not.")
    if not os.path.isdir(cwd):
        raise UsageError(f"cwd must be a folder, and {cwd[:200]!r} is not.")
    return cwd


def _stored(settings: Settings) -> list[SessionSummary]:
    if not settings.config.event_store.enabled:
        return []
    # A damaged log is reported when its session is opened.
    return SessionStore(settings.runs_dir, settings.workspace, settings.user, Redactor(), lambda _: None).summaries()


def _info(cwd: str, summary: SessionSummary) -> schema.SessionInfo:
    updated = datetime.fromtimestamp(summary.updated, UTC).isoformat(timespec="seconds")
    return schema.SessionInfo(session_id=summary.id, cwd=cwd, title=summary.title or None, updated_at=updated)


def _entry(server: McpServer) -> dict[str, Any]:
    match server:
        case schema.McpServerStdio():
            env = {variable.name: variable.value for variable in server.env}
            return {"type": "stdio", "command": server.command, "args": server.args, "env": env}
        case schema.HttpMcpServer() | schema.SseMcpServer():
            headers = {header.name: header.value for header in server.headers}
            return {"type": server.type, "url": server.url, "headers": headers}
    return {"type": server.type}  # The warning about it will name the transports that there are.


async def serve(flags: Flags, stop: asyncio.Event) -> None:
    """Serve until stdin has ended or `stop` is set, and close every session."""
    reader, writer = await _take_stdio()
    agent = Agent(flags)
    # The SDK's protocol class lists every method, and it answers "not found" for those that an agent leaves out.
    connection = AgentSideConnection(cast(acp.Agent, agent), writer, reader, listening=False, observers=[agent.observe])
    async with aclosing(agent), connection, asyncio.TaskGroup() as group:
        listening = group.create_task(connection.listen())
        listening.add_done_callback(lambda _: stop.set())
        await stop.wait()
        listening.cancel()
        await asyncio.sleep(LAST_REPLIES_SECONDS)


async def _take_stdio() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """The protocol's streams, on a private copy of stdout. What an extension prints goes to stderr."""
    private = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with redirect_stdout(private):
        return await acp.stdio_streams(limit=DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
