"""All of a session's MCP servers, and the tools that they offer."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic import ConfigDict

from my_agent.i18n import tr
from my_agent.mcp.config import Declaration
from my_agent.mcp.host import Host
from my_agent.mcp.names import assign_names
from my_agent.mcp.schema import RemoteTool, check_names
from my_agent.mcp.server import Server
from my_agent.models.errors import ToolError, UsageError
from my_agent.models.messages import ToolSpec
from my_agent.models.tools import Intent, ToolResult, Traits
from my_agent.tools.base import A, Arguments, CallContext, Tool
from my_agent.tools.function import one_line

WAIT_SECONDS = 15
MAX_INSTRUCTIONS = 4000
MAX_DESCRIPTION = 4000


class AnyArguments(Arguments):
    """Arguments of any shape, which the server validates."""

    model_config = ConfigDict(extra="allow")


class McpTool(Tool[AnyArguments]):
    effect = "external"  # A server's `readOnlyHint` is its own word, not proof.

    def __init__(self, name: str, server: Server, remote: RemoteTool) -> None:
        self.name = name
        # A name that had to change may no longer say what the tool is.
        original = "" if name == f"mcp_{server.name}_{remote.name}" else f"({server.name}: {remote.name}) "
        self.description = f"{original}{remote.description}".strip()[:MAX_DESCRIPTION] or remote.name
        self._server = server
        self._remote = remote

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self._remote.schema)

    async def intent(self, args: AnyArguments) -> Intent:
        try:
            check_names(args.model_extra, self._remote.schema)
        except ValueError as error:
            raise ToolError(f"Wrong arguments for {self.name}: {error}.") from None
        return Intent(self.name, self.effect, subject=one_line(args.model_extra or {}))

    async def run(self, args: AnyArguments, context: CallContext) -> ToolResult:
        return await self._server.call(self._remote.name, args.model_extra or {}, context.progress)


class ListArguments(Arguments):
    server: str


class ReadArguments(ListArguments):
    uri: str


class _ResourceTool(Tool[A]):
    effect = "network"  # Unlike a tool call, the protocol defines these as reads.
    traits = Traits(kind="fetch")

    def __init__(self, servers: Sequence[Server]) -> None:
        self._servers = {server.name: server for server in servers}
        self.description = f"{self.description} Servers: {', '.join(self._servers)}."

    async def intent(self, args: A) -> Intent:
        return Intent(self.name, self.effect, subject=" ".join(args.model_dump().values()))

    def _server(self, name: str) -> Server:
        if name not in self._servers:
            raise ToolError(f"No MCP server {name!r} has resources. These do: {', '.join(self._servers)}.")
        return self._servers[name]


class ListResourcesTool(_ResourceTool[ListArguments]):
    name = "list_mcp_resources"
    description = "List an MCP server's resources and URI templates."

    async def run(self, args: ListArguments, context: CallContext) -> ToolResult:
        lines = await self._server(args.server).request(lambda session: session.list_resources())
        return ToolResult(text="\n".join(lines) or "It has no resources.")


class ReadResourceTool(_ResourceTool[ReadArguments]):
    name = "read_mcp_resource"
    description = "Read an MCP server's resource."

    async def run(self, args: ReadArguments, context: CallContext) -> ToolResult:
        return await self._server(args.server).request(lambda session: session.read_resource(args.uri))


class Servers:
    def __init__(self, declarations: Mapping[str, Declaration], host: Host) -> None:
        self._warn = host.warn
        self._names: dict[tuple[str, str], str] = {}
        self._servers = {name: Server(name, declared, host) for name, declared in declarations.items()}

    def __iter__(self) -> Iterator[Server]:
        return iter(self._servers.values())

    def named(self, name: str) -> Server:
        if name not in self._servers:
            known = ", ".join(self._servers) or tr("none")
            raise UsageError(tr("There is no MCP server {name!r}. The servers are: {known}.", name=name, known=known))
        return self._servers[name]

    @property
    def changes(self) -> int:
        """A count that rises when a server announces other tools."""
        return sum(server.changes for server in self)

    def start(self) -> None:
        for server in self:
            if server.state == "idle":
                server.start()

    async def wait(self) -> None:
        """Wait for all servers to connect or fail, and name the late ones."""
        self.start()
        await self._settled()
        for server in self:
            await server.renew_login()
            if server.state == "connecting":
                text = tr(
                    "MCP server {name} is still connecting after {seconds:g} s. "
                    "Going on without it; /mcp reconnect adds its tools.",
                    name=server.name,
                    seconds=WAIT_SECONDS,
                )
                self._warn(text)

    def tools(self) -> list[Tool[Any]]:
        found = {(server.name, tool.name): (server, tool) for server in self for tool in server.tools}
        self._names = assign_names(found, self._names)
        tools: list[Tool[Any]] = [McpTool(self._names[key], *found[key]) for key in found]
        if stocked := [server for server in self if server.has_resources]:
            tools += [ListResourcesTool(stocked), ReadResourceTool(stocked)]
        return tools

    def origin(self, tool: str) -> tuple[str, str] | None:
        """The server of one of these tools, and the tool's name there."""
        return next((key for key, name in self._names.items() if name == tool), None)

    def instructions(self) -> str:
        return "\n\n".join(
            f"The MCP server {server.name} says this of its own tools:\n{server.instructions[:MAX_INSTRUCTIONS]}"
            for server in self
            if server.instructions
        )

    async def reconnect(self, name: str = "") -> None:
        """Restart one server, or with no name all that have failed."""
        chosen = [self.named(name)] if name else [s for s in self if s.state in ("failed", "needs_login")]
        await asyncio.gather(*(server.stop() for server in chosen))
        for server in chosen:
            await server.vet()
            server.start()
        self.start()
        await self._settled()

    async def aclose(self) -> None:
        await asyncio.gather(*(server.stop() for server in self))

    async def _settled(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                for server in self:
                    await server.settled()
