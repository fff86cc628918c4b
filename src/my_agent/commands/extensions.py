"""`/mcp` and `/hooks`."""

from my_agent.commands.context import CommandContext
from my_agent.commands.outcome import CommandOutcome
from my_agent.hooks.claude_sources import HookSource
from my_agent.i18n import display, tr
from my_agent.mcp.server import Server
from my_agent.models.errors import UsageError


async def mcp(app: CommandContext, args: str) -> CommandOutcome:
    extensions = app.runtime.extensions
    verb, _, name = (word.strip() for word in args.partition(" "))
    if verb == "login" and name:
        return await app.occupy(lambda: _log_in(app, name))
    if verb == "logout" and name:
        return CommandOutcome(await extensions.mcp.named(name).log_out())
    if verb == "reconnect":
        await extensions.reconnect(name)
    elif args not in ("", "status"):
        raise UsageError(tr("Usage: {usage}", usage="/mcp, /mcp reconnect [NAME], /mcp login|logout NAME"))
    servers = "\n".join(map(_server, extensions.mcp))
    return CommandOutcome(servers or tr("No MCP server is configured. Add one to mcp_server_config."))


async def hooks(app: CommandContext, args: str) -> CommandOutcome:
    sources = app.runtime.extensions.hooks.sources
    verb, _, name = args.partition(" ")
    if verb in ("on", "off"):
        name = name.strip()
        chosen = [source for source in sources if name in ("", source.name)]
        if name and not chosen:
            raise UsageError(tr("No hooks come from {source}. /hooks lists them.", source=repr(name[:80])))
        for source in chosen:
            source.record(verb == "on")
    elif args:
        raise UsageError(tr("Usage: {usage}", usage="/hooks [on|off [SOURCE]]"))
    listed = "\n".join(map(_source, sources))
    return CommandOutcome(listed or tr("No trusted project or plugin brings Claude Code hooks."))


async def _log_in(app: CommandContext, name: str) -> CommandOutcome:
    await app.runtime.extensions.mcp.named(name).log_in((), app.runtime.warn)
    app.runtime.extensions.reload_tools()
    return CommandOutcome(tr("Logged in to {name}.", name=name))


def _source(source: HookSource) -> str:
    return f"{source.name}: {tr('running') if source.allowed else tr('not running')}\n{source.listing()}"


def _server(server: Server) -> str:
    state = {
        "connected": tr("connected over {transport}; tools: {count}", transport=server.detail, count=len(server.tools)),
        "failed": tr("failed: {cause}", cause=display(server.detail).replace("\n", "\n  ")),
        "needs_login": tr("needs a login: /mcp login {name}", name=server.name),
        "connecting": tr("connecting"),
        "disabled": tr("disabled"),
        "idle": tr("not started"),
    }[server.state]
    logged = server.log_file and server.log_file.is_file() and server.log_file.stat().st_size
    return f"{server.name}: {state}" + ("\n  " + tr("log: {path}", path=server.log_file) if logged else "")
