"""A connection, on the MCP SDK. That takes over a second to import, so `mcp.server` loads this module in a thread."""

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TextIO, TypeVar

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from my_agent.i18n import joined, msg
from my_agent.mcp.config import ServerConfig, Transport
from my_agent.mcp.elicitation import ask_form, ask_to_open
from my_agent.mcp.host import Host
from my_agent.mcp.oauth import Login, explain_oauth
from my_agent.mcp.prompts import RemotePrompt
from my_agent.mcp.results import prompt_text, resource_result, tool_result
from my_agent.mcp.schema import RemoteTool
from my_agent.mcp.transport import SCHEMA_KEY, Link, refusal_in
from my_agent.models.errors import ToolError
from my_agent.models.tools import FormReply, ToolResult
from my_agent.version import VERSION

T = TypeVar("T")
MAX_PAGES = 100
RELISTEN_SECONDS = 5

_OUTCOMES = {"accept": "The user answered.", "decline": "The user refused.", "cancel": "Nobody answered."}

# With no handler, logging prints the SDK's tracebacks on stderr, over the screen.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Disconnected(Exception):
    """The connection ended under a call."""


class Requests:
    """The requests that await an answer. Their deadlines stand still while the user is being asked."""

    def __init__(self, server: str, host: Host) -> None:
        self._server = server
        self._host = host
        self._open: dict[anyio.CancelScope, tuple[float, list[str]]] = {}
        self._questions: set[anyio.CancelScope] = set()
        self._one_at_a_time = anyio.Lock()

    @contextmanager
    def open(self, seconds: float) -> Iterator[list[str]]:
        """Gives a list that fills with a line for each question."""
        notes: list[str] = []
        with anyio.fail_after(seconds) as deadline:
            self._open[deadline] = seconds, notes
            try:
                yield notes
            finally:
                del self._open[deadline]
                for question in () if self._open else self._questions:  # Or it would take the user's next message.
                    question.cancel()

    async def elicit(self, context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        reply = FormReply("cancel")
        with anyio.CancelScope() as question, self._paused(question):
            async with self._one_at_a_time:
                interactor = self._host.interactor() if self._open else None
                if isinstance(params, types.ElicitRequestURLParams):
                    reply = await ask_to_open(interactor, self._server, params.message, params.url)
                else:
                    reply = await ask_form(interactor, self._server, params.message, params.requested_schema)
        for _, notes in self._open.values():
            notes.append(f"[The server asked the user: {params.message[:500]!r}. {_OUTCOMES[reply.action]}]")
        return types.ElicitResult(action=reply.action, content=reply.content)

    @contextmanager
    def _paused(self, question: anyio.CancelScope) -> Iterator[None]:
        self._questions.add(question)
        for deadline in self._open:
            deadline.deadline = math.inf
        try:
            yield
        finally:
            self._questions.remove(question)
            for deadline, (seconds, _) in () if self._questions else self._open.items():
                deadline.deadline = anyio.current_time() + seconds


class Session:
    """An open connection. `call`, `read_resource`, `list_resources` and `get_prompt` fail as `_request` says."""

    def __init__(self, client: Client, config: ServerConfig, transport: Transport, requests: Requests) -> None:
        self.transport = transport
        self.instructions = (client.instructions or "").strip()
        self._client = client
        self._offers = client.server_capabilities
        self._timeout = config.timeout
        self._requests = requests

    async def list_tools(self) -> list[RemoteTool]:
        pages = await _pages(self._client.list_tools) if self._offers.tools else []
        return [RemoteTool(t.name, t.description or "", (t.meta or {})[SCHEMA_KEY]) for p in pages for t in p.tools]

    async def list_prompts(self) -> list[RemotePrompt]:
        pages = await _pages(self._client.list_prompts) if self._offers.prompts else []
        return [_prompt(prompt) for page in pages for prompt in page.prompts]

    async def has_resources(self) -> bool:
        """Whether it really has any: servers built on an SDK declare the capability even with none."""
        if not self._offers.resources:
            return False
        return bool((await self._client.list_resources()).resources or await self._templates())

    async def list_resources(self) -> list[str]:
        with self._request():
            pages = await _pages(self._client.list_resources)
            found = [(r.uri, r.name, r.description) for page in pages for r in page.resources]
            found += [(t.uri_template, t.name, t.description) for t in await self._templates()]
        return [" ".join(f"{uri} ({name}) {(description or '')[:300]}".split()) for uri, name, description in found]

    async def read_resource(self, uri: str) -> ToolResult:
        with self._request() as notes:
            return _with_notes(resource_result(await self._client.read_resource(uri)), notes)

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> str:
        with self._request():
            return prompt_text(await self._client.get_prompt(name, arguments))

    async def call(self, tool: str, arguments: dict[str, Any], show: Callable[[str], None]) -> ToolResult:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            show((message or f"{progress:g}" + (f"/{total:g}" if total else "")) + "\n")

        with self._request() as notes:
            return _with_notes(tool_result(await self._client.call_tool(tool, arguments, None, report)), notes)

    async def listen(self, on_gap: Callable[[], None]) -> None:
        """Open the stream on which, from revision 2026-07-28, a server announces changes."""
        tools, prompts, resources = (
            bool(offer and offer.list_changed)
            for offer in (self._offers.tools, self._offers.prompts, self._offers.resources)
        )
        if self._client.protocol_version not in MODERN_PROTOCOL_VERSIONS or not (tools or prompts or resources):
            return
        with suppress(MCPError, OAuthError):
            while True:
                with suppress(SubscriptionLost):
                    async with self._client.listen(
                        tools_list_changed=tools, prompts_list_changed=prompts, resources_list_changed=resources
                    ) as events:
                        async for _ in events:
                            pass  # The link has seen it already, as it sees an older server's.
                    return
                await anyio.sleep(RELISTEN_SECONDS)
                on_gap()

    async def _templates(self) -> list[types.ResourceTemplate]:
        try:
            return [t for page in await _pages(self._client.list_resource_templates) for t in page.resource_templates]
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND:
                return []
            raise

    @contextmanager
    def _request(self) -> Iterator[list[str]]:
        """Send one request. Raises `Disconnected`, the SDK's `AuthorizationRequiredError`, or `ToolError`."""
        notes: list[str] = []
        try:
            with self._requests.open(self._timeout) as notes:
                yield notes
        except TimeoutError:
            raise ToolError(f"No answer in {self._timeout:g} s. The call may still have taken effect.") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise Disconnected from error
        except AuthorizationRequiredError:
            raise
        except Exception as error:
            raise ToolError(joined("\n", (describe(error), *notes))) from error


@asynccontextmanager
async def connect(
    config: ServerConfig,
    log: TextIO,
    login: Login | None,
    requests: Requests,
    on_change: Callable[[], None],
    on_end: Callable[[], None],
) -> AsyncIterator[Session]:
    """Open a session; enter and leave it in one task. `on_end` is called if the server closes the connection."""
    failures: list[Exception] = []
    for transport in config.transports:
        link = Link(config, transport, log, login.auth if login else None, on_change)
        client = Client(
            link.streams(),
            client_info=types.Implementation(name="my-agent", version=VERSION),
            elicitation_callback=requests.elicit,
            validate_tool_results=False,  # A result that strays from its own output schema is still of use to a model.
            cache=None,  # A list is fetched again only when it has changed.
        )
        try:
            async with client:
                link.on_end = on_end
                yield Session(client, config, transport, requests)
                return
        except Exception as error:
            if link.on_end or isinstance(innermost(error), OAuthError):
                raise
            failures.append(ConnectionError(link.refusal) if link.refusal else error)
    raise failures[0]


def innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def describe(error: BaseException) -> str:
    """The cause in a few words, without the URL, which may hold a key."""
    match error := innermost(error):
        case httpx2.HTTPStatusError():
            return refusal_in(error.response)
        case OAuthError():
            return explain_oauth(error)
        case OSError() if error.filename:
            return f"{error.strerror}: {error.filename}"
        case ConnectionClosedError() if error.__cause__ is None:
            return msg("it closed the connection")
        case MCPError(code=types.URL_ELICITATION_REQUIRED):
            return f"{error} The user must first visit a page: {str(error.error.data)[:2000]}"
    return str(error) or type(error).__name__


async def _pages(fetch: Callable[..., Awaitable[T]]) -> list[T]:
    pages = [await fetch()]
    while cursor := getattr(pages[-1], "next_cursor", None):
        if len(pages) == MAX_PAGES:
            raise ValueError(msg("one of its lists has more than {count} pages", count=MAX_PAGES))
        pages.append(await fetch(cursor=cursor))
    return pages


def _prompt(prompt: types.Prompt) -> RemotePrompt:
    arguments = prompt.arguments or ()
    required = frozenset(argument.name for argument in arguments if argument.required)
    return RemotePrompt(prompt.name, prompt.description or "", tuple(argument.name for argument in arguments), required)


def _with_notes(result: ToolResult, notes: list[str]) -> ToolResult:
    return result.model_copy(update={"text": "\n".join([result.text, *notes])})
