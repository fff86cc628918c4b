"""The extension API: tools, commands, hooks and providers written in Python."""

import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from my_agent.hooks.dispatch import Hook
from my_agent.models.config import HookPoint
from my_agent.models.endpoints import Endpoint
from my_agent.models.errors import UsageError
from my_agent.models.tools import Effect
from my_agent.ports import Model
from my_agent.tools.base import Tool
from my_agent.tools.function import FunctionTool, invoke

Connect = Callable[[Endpoint], Model]


class ExtraCommand(NamedTuple):
    """A slash command. `run` takes the text after the name, and raises `UsageError` when it fails."""

    description: str
    run: Callable[[str], Awaitable[str]]
    sends: bool = False
    """Whether its text is sent as a request rather than shown."""


class Extension:
    """Collects tools, commands, hooks and model providers. An extension's `setup` function is given one."""

    def __init__(self) -> None:
        self.tools: list[Tool[Any]] = []
        self.commands: dict[str, ExtraCommand] = {}
        self.hooks: list[Hook] = []
        self.providers: dict[str, Connect] = {}

    def add_tool(
        self, tool: Callable[..., Any] | Tool[Any], *, effect: Effect = "external", name: str | None = None
    ) -> None:
        """Offer a typed function to the model. Its docstring is the description."""
        self.tools.append(tool if isinstance(tool, Tool) else FunctionTool(tool, effect, name))

    def add_command(self, name: str, function: Callable[[str], Any], *, sends: bool = False) -> None:
        """Make `/name ARGS` call `function(ARGS)`, and show the text that it returns or send it as a request."""
        if not re.fullmatch(r"\w[\w:.-]*", name):
            raise UsageError(f"{name!r} cannot name a command: use letters, digits and hyphens, with no slash.")

        async def run(arguments: str) -> str:
            try:
                text = await invoke(function, arguments)
            except Exception as error:
                raise UsageError(f"/{name} failed: {type(error).__name__}: {error}") from error
            return "" if text is None else str(text)

        self.commands[name] = ExtraCommand((inspect.getdoc(function) or "").partition("\n")[0], run, sends)

    def add_hook(self, point: HookPoint, function: Callable[..., Any], *, tools: str = "*") -> None:
        """Call `function` at one of the five points; at the tool points, only for tools that match `tools`."""
        self.hooks.append(Hook(point, function, tools))

    def add_provider(self, name: str, connect: Connect) -> None:
        """Make `"provider": name` in the configuration call the model that `connect(endpoint)` returns."""
        self.providers[name] = connect
