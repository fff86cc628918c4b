"""Discovery of skills, subagents, plugins, Python extensions, hooks and MCP servers."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from my_agent.hooks.claude_protocol import Scene
from my_agent.hooks.claude_sources import HookSource, read_tables
from my_agent.hooks.dispatch import Hooks
from my_agent.hooks.extension import Connect, Extension, ExtraCommand
from my_agent.hooks.loading import load_extensions
from my_agent.i18n import msg, tr
from my_agent.mcp.config import Declaration, entries_in, read_entries
from my_agent.mcp.host import Host
from my_agent.mcp.names import slug
from my_agent.mcp.prompts import RemotePrompt
from my_agent.mcp.server import Server
from my_agent.mcp.servers import Servers
from my_agent.models.errors import ToolError, UsageError
from my_agent.models.settings import TOKENS_FOLDER, Settings
from my_agent.models.tools import Subagent
from my_agent.permissions.trust import HOOK_SETTINGS, SERVER_FILES
from my_agent.ports import Interactor, Warn
from my_agent.skills.catalog import Skill, Skills, bundled_folder
from my_agent.skills.plugins import Plugin
from my_agent.skills.subagents import BUILT_IN, read_subagents
from my_agent.skills.templates import Template, fill_skill
from my_agent.tools.base import Tool
from my_agent.tools.delegation import ActivateSkillTool, TaskTool

PROMPT_PREFIX = "mcp:"


class Extensions:
    """All that extends the agent. A broken part is a warning, and a project's own are read only on trust."""

    def __init__(
        self,
        settings: Settings,
        warn: Warn,
        interactor: Callable[[], Interactor | None] = lambda: None,
        learn_secrets: Callable[[Iterable[str]], None] = lambda _: None,
    ) -> None:
        self._settings = settings
        self._warn = warn
        self._home = Path(settings.variables.get("HOME") or Path.home())
        self._tools: list[Tool[Any]] | None = None
        self._added_tools: list[Tool[Any]] = []
        self._mcp_changes = 0
        self._mcp_instructions = ""
        self._plugin_servers: dict[str, str] = {}
        plugins = self._find_plugins()
        scene = Scene(settings.workspace, self._claude_names)
        self.hooks = Hooks(settings.config.hooks, self._find_hooks(plugins), scene, warn)
        self.skills = self._find_skills(plugins)
        self.subagents = self._find_subagents(plugins)
        log_dir = settings.cache_dir / "mcp" if settings.persist else None
        host = Host(warn, interactor, learn_secrets, settings.user_dir / TOKENS_FOLDER, log_dir)
        self.mcp = Servers(self._find_servers(plugins), host)
        self.readable = [*(skill.folder for skill in self.skills), *(plugin.root for plugin in plugins)]
        self.providers: dict[str, Connect] = {}
        self._commands = self._own_commands(plugins)
        usual = [settings.user_dir / "extensions", *self._in_project(".my-agent/extensions")]
        for extension in load_extensions([*filter(Path.is_dir, usual), *settings.config.extensions], warn):
            self.install(extension)

    def install(self, extension: Extension) -> None:
        """Add what an extension offers. A later tool, command or provider replaces one of the same name."""
        self._added_tools += extension.tools
        self._tools = None
        self._commands.update(extension.commands)
        self.providers.update(extension.providers)
        for hook in extension.hooks:
            self.hooks.add(hook.point, hook.function, hook.tools)

    @property
    def commands(self) -> dict[str, ExtraCommand]:
        """The extra commands, with the prompts of the MCP servers that have connected so far."""
        prompts = {
            f"{PROMPT_PREFIX}{_word(server.name)}:{_word(prompt.name)}": _prompt_command(server, prompt)
            for server in self.mcp
            for prompt in server.prompts
        }
        return self._commands | prompts

    async def command(self, name: str) -> ExtraCommand | None:
        """An extra command by name. An MCP server's prompt is known only once the server has connected."""
        if name.startswith(PROMPT_PREFIX):
            await self.tools()
        return self.commands.get(name)

    def prompt_section(self) -> str:
        return "\n\n".join(filter(None, (self.skills.prompt_section(), self._mcp_instructions)))

    def start(self) -> None:
        """Connect to the MCP servers in the background."""
        self.mcp.start()

    async def tools(self) -> list[Tool[Any]]:
        if self._tools is None:
            await self.mcp.wait()
        return self.current_tools()

    def current_tools(self) -> list[Tool[Any]]:
        """The added tools. The list changes only on a reload or a server's word, so prefix caches hit."""
        if self._tools is None or self._mcp_changes != self.mcp.changes:
            own: list[Tool[Any]] = [ActivateSkillTool(self.skills), TaskTool(self.subagents)]
            self._tools = [*own, *self.mcp.tools(), *self._added_tools]
            self._mcp_changes, self._mcp_instructions = self.mcp.changes, self.mcp.instructions()
        return self._tools

    def reload_tools(self) -> None:
        self._tools = None

    async def reconnect(self, server: str) -> None:
        await self.mcp.reconnect(server)
        self.reload_tools()

    async def aclose(self) -> None:
        await self.hooks.aclose()
        await self.mcp.aclose()

    def _in_project(self, *names: str) -> list[Path]:
        return [self._settings.workspace / name for name in names] if self._settings.trusted else []

    def _find_plugins(self) -> list[Plugin]:
        plugins: list[Plugin] = []
        for root in dict.fromkeys(self._settings.config.plugins):
            try:
                plugin = Plugin(root)
            except UsageError as error:
                self._warn(msg("Plugin skipped. {why}", why=error))
                continue
            if twin := next((other for other in plugins if other.name == plugin.name), None):
                self._warn(tr("Plugin skipped. {root} has the same name as {other}.", root=root, other=twin.root))
                continue
            plugins.append(plugin)
            if parts := plugin.unsupported():
                self._warn(f"Plugin {plugin.name}: not supported, and so left out: {', '.join(parts)}.")
        return plugins

    def _plugin_variables(self, plugin: Plugin) -> dict[str, str]:
        data_dir = self._settings.data_dir / "plugins" / slug(plugin.name)
        return {"CLAUDE_PLUGIN_ROOT": str(plugin.root), "CLAUDE_PLUGIN_DATA": str(data_dir)}

    def _find_hooks(self, plugins: list[Plugin]) -> list[HookSource]:
        answers, warn = self._settings.user_dir / "hook-consent", self._warn
        files = [file for file in self._in_project(*HOOK_SETTINGS) if file.is_file()]
        found = [HookSource(".claude", read_tables(files, warn), {}, answers, warn)] if files else []
        for plugin in plugins:
            tables = read_tables(plugin.hooks, warn)
            found.append(HookSource(plugin.name, tables, self._plugin_variables(plugin), answers, warn))
        sources = [source for source in found if source.hooks]
        for source in sources:
            if self._settings.trust_hooks and not source.allowed:
                source.record(True)
        return sources

    def _claude_names(self, tool: str) -> list[str]:
        if (origin := self.mcp.origin(tool)) is None:
            return []
        server, name = origin
        return [f"mcp__{slug(known)}__{slug(name)}" for known in (self._plugin_servers.get(server), server) if known]

    def _find_skills(self, plugins: list[Plugin]) -> Skills:
        skills = Skills(self._warn)
        for place in (
            *self._settings.config.skills.directories,
            *self._in_project(".my-agent/skills", ".agents/skills", ".claude/skills"),
            self._settings.user_dir / "skills",
            self._home / ".agents/skills",
            self._home / ".claude/skills",
        ):
            skills.scan(place)
        for plugin in plugins:
            for place in plugin.skills:
                skills.scan(place, plugin)
        skills.scan(bundled_folder())
        return skills

    def _find_subagents(self, plugins: list[Plugin]) -> list[Subagent]:
        """The subagents. A later one replaces an earlier one of the same name."""
        found = read_subagents(BUILT_IN, self._warn)
        for plugin in plugins:
            for place in plugin.agents:
                own = read_subagents(place, self._warn, plugin.root)
                found += [subagent._replace(name=f"{plugin.name}:{subagent.name}") for subagent in own]
        user = (self._home / ".claude/agents", self._settings.user_dir / "agents")
        for place in dict.fromkeys((*user, *self._in_project(".claude/agents", ".my-agent/agents"))):
            found += read_subagents(place, self._warn)
        return list({subagent.name: subagent for subagent in found}.values())

    def _find_servers(self, plugins: list[Plugin]) -> dict[str, Declaration]:
        """The declared servers. Of namesakes the first stays, but a second plugin's is `PLUGIN:NAME`."""
        settings = self._settings
        found: dict[str, Declaration] = {}

        def declare(entries: Mapping[str, Any], folder: Path, **extra: str) -> None:
            for name, entry in entries.items():
                variables = {**settings.variables, "HOME": str(self._home), **extra}
                found.setdefault(name, Declaration(entry, folder, settings.workspace, variables))

        declare(entries_in(settings.config.mcp_server_config), settings.config_file.parent)
        for file in self._in_project(*SERVER_FILES):
            declare(read_entries(file, self._warn), settings.workspace)
        for plugin in plugins:
            tables = [entries_in(plugin.servers), *(read_entries(file, self._warn) for file in plugin.server_files)]
            for name, entry in {name: entry for table in reversed(tables) for name, entry in table.items()}.items():
                key = f"{plugin.name}:{name}" if name in self._plugin_servers else name
                if key not in found:
                    self._plugin_servers[key] = f"plugin_{plugin.name}_{name}"  # As Claude Code names it.
                    declare({key: entry}, plugin.root, **self._plugin_variables(plugin))
        return found

    def _own_commands(self, plugins: list[Plugin]) -> dict[str, ExtraCommand]:
        commands = {}
        for skill in self.skills:
            command = ExtraCommand(skill.description, partial(self._use, skill), sends=True)
            bare = skill.name.partition(":")[2] if skill.plugin_root else skill.name
            if self.skills.get(bare) is skill:
                commands[f"skill:{bare}"] = command
            if skill.plugin_root:  # The name that the plugin's own documentation gives.
                commands[skill.name] = command
        for plugin in plugins:
            for file in plugin.commands:
                template = Template(file, for_claude=True, plugin_root=plugin.root)
                run = partial(_expand, template)
                commands[f"{plugin.name}:{file.stem}"] = ExtraCommand(template.description(), run, sends=True)
        return commands

    async def _use(self, skill: Skill, arguments: str) -> str:
        return fill_skill(self.skills.activate(skill), arguments)


def _word(name: str) -> str:
    return re.sub(r"[\s/]+", "-", name)


def _prompt_command(server: Server, prompt: RemotePrompt) -> ExtraCommand:
    async def run(text: str) -> str:
        arguments = prompt.parse(text)
        try:
            return await server.request(lambda session: session.get_prompt(prompt.name, arguments))
        except ToolError as error:
            raise UsageError(str(error)) from None

    description = " ".join(f"{prompt.description} {f'({prompt.usage})' if prompt.usage else ''}".split())
    return ExtraCommand(description, run, sends=True)


async def _expand(template: Template, arguments: str) -> str:
    return template.expand(arguments)
