"""The built-in tools, in the order that the model sees them."""

from typing import Any

from my_agent.models.settings import Settings
from my_agent.process.shell import Shell
from my_agent.store.memory import Memory
from my_agent.store.redaction import Redactor
from my_agent.tools.base import Tool
from my_agent.tools.bash import BashTool, JobsTool
from my_agent.tools.calculator import CalculatorTool
from my_agent.tools.edit.tool import EditTool
from my_agent.tools.find import FindTool, LsTool
from my_agent.tools.grep import GrepTool
from my_agent.tools.memory import MemoryTool
from my_agent.tools.read import ReadTool
from my_agent.tools.steering import AskUserTool, EndStepTool, FixCheckTool
from my_agent.tools.todo import TodoTool
from my_agent.tools.web.fetch import WebFetchTool
from my_agent.tools.web.search import WebSearchTool
from my_agent.tools.web.weather import WeatherTool
from my_agent.tools.write import WriteTool
from my_agent.workspace.files import Files


def built_in_tools(settings: Settings, files: Files, shell: Shell, redactor: Redactor) -> list[Tool[Any]]:
    web = settings.config.web
    return [
        ReadTool(files),
        WriteTool(files, redactor.conceal),
        EditTool(files),
        BashTool(shell),
        JobsTool(shell),
        GrepTool(files),
        FindTool(files),
        LsTool(files),
        AskUserTool(),
        EndStepTool(),
        FixCheckTool(),
        TodoTool(),
        MemoryTool(Memory(settings, redactor)),
        CalculatorTool(),
        WebSearchTool(web),
        WebFetchTool(web, shell.listening),
        WeatherTool(web),
    ]
