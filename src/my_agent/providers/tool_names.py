"""The names that models have learned for our tools from other agents."""

import re
from collections.abc import Sequence

from my_agent.models.messages import ToolSpec

# Only a name that means the same belongs here.
OTHER_NAMES = {
    "read": "readfile viewfile view",
    "write": "writefile writetofile createfile",
    "edit": "editfile strreplace replace searchreplace",
    "bash": "shell shellcommand runshellcommand execcommand executecommand executebash runcommand runterminalcmd",
    "grep": "grepsearch searchfilecontent",
    "find": "glob findfiles",
    "ls": "list listdir listdirectory listfiles",
    "task": "agent",
    "activate_skill": "skill",
    "web_fetch": "fetch",
}


def name_key(name: str) -> str:
    """The form in which names are compared: lower case, without `_` and `-`."""
    return re.sub(r"[_-]", "", name.lower())


def find_tool(name: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
    if exact := next((tool for tool in tools if tool.name == name), None):
        return exact
    key = name_key(name.removeprefix("functions."))
    found = [tool for tool in tools if key in (name_key(tool.name), *OTHER_NAMES.get(tool.name, "").split())]
    return found[0] if len(found) == 1 else None
