"""The streams to one MCP server, over stdio, Streamable HTTP or SSE."""

import os
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TextIO

import anyio
import httpx2
import mcp_types as types
from mcp import StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from my_agent.i18n import msg
from my_agent.mcp.config import ServerConfig, Transport
from my_agent.providers.addresses import proxy_for
from my_agent.workspace.programs import hook_path

MAX_EVENT_BYTES = 32_000_000
SCHEMA_KEY = "my-agent/inputSchema"
"""Where in a tool's `_meta` its schema is kept as the server sent it."""

_INHERITED = ("LANG", "LC_ALL", "TMPDIR", "TZ")
"""Beside the SDK's own few: HOME, LOGNAME, SHELL, TERM and USER."""


def refusal_in(response: httpx2.Response) -> str:
    return msg("it answered HTTP {code} {phrase}", code=response.status_code, phrase=response.reason_phrase)


class Routes(httpx2.AsyncBaseTransport):
    """Chooses the proxy for each request, since an authorization server may need one where its MCP server does not."""

    def __init__(self) -> None:
        self._transports: dict[tuple[str | None, bool], httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        route = proxy, secure = proxy_for(str(request.url)), request.url.scheme == "https"
        if route not in self._transports:
            verify = secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading certificates is slow.
            self._transports[route] = httpx2.AsyncHTTPTransport(proxy=proxy, verify=verify)
        return await self._transports[route].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


@dataclass(repr=False)
class Link:
    """One try on one transport."""

    config: ServerConfig
    transport: Transport
    log: TextIO
    auth: httpx2.Auth | None
    on_change: Callable[[], None]
    """Called when the server announces a changed list, before any later message is passed on."""
    on_end: Callable[[], None] | None = None
    refusal: str = ""
    """The last HTTP status, if it was an error; the SDK leaves it out of its own."""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        """The connection's streams, relayed because the SDK tells of a close only by failing the next call."""
        sender, relayed = anyio.create_memory_object_stream[Any]()

        async def relay(incoming: AsyncIterator[Any]) -> None:
            with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for item in incoming:
                    if isinstance(message := getattr(item, "message", None), types.JSONRPCResponse):
                        _set_schemas_aside(message.result)
                    elif isinstance(message, types.JSONRPCNotification) and message.method.endswith("/list_changed"):
                        self.on_change()
                    await sender.send(item)
            if self.on_end:
                self.on_end()

        with sender, relayed:
            async with self._open() as (incoming, outgoing), anyio.create_task_group() as tasks:
                tasks.start_soon(relay, incoming)
                yield relayed, outgoing
                tasks.cancel_scope.cancel()

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[Any]:
        config = self.config
        async with AsyncExitStack() as stack:
            if self.transport == "stdio":
                env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
                env |= {"PATH": hook_path(config.workspace), **config.env}
                program = StdioServerParameters(command=config.command, args=list(config.args), env=env, cwd=config.cwd)
                transport = stdio_client(program, errlog=self.log)
            elif self.transport == "sse":
                transport = sse_client(config.url, httpx_client_factory=self._http, max_sse_event_size=MAX_EVENT_BYTES)
            else:
                http = await stack.enter_async_context(self._http())
                transport = streamable_http_client(config.url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES)
            yield await stack.enter_async_context(transport)

    def _http(self, headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        async def note(response: httpx2.Response) -> None:
            self.refusal = refusal_in(response) if response.is_error else ""

        return httpx2.AsyncClient(
            headers=self.config.headers,
            auth=self.auth,
            # An event stream may be silent for hours, and calls have a deadline of their own.
            timeout=httpx2.Timeout(30, read=None),
            transport=Routes(),
            event_hooks={"response": [note]},
        )


def _set_schemas_aside(result: dict[str, Any]) -> None:
    """Hide from the SDK the parts of schemas that it does not use: one odd one fails its whole list."""
    tools = result.get("tools")
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict):
            schema = tool.get("inputSchema") or {}
            given = schema.get("properties") if isinstance(schema, dict) else None
            sound = {k: v for k, v in given.items() if isinstance(v, dict)} if isinstance(given, dict) else {}
            tool |= {"inputSchema": {"type": "object", "properties": sound}, "_meta": {SCHEMA_KEY: schema}}
            tool.pop("outputSchema", None)
