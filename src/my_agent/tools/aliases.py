"""Calls that use other agents' names for our tools and arguments, or the wrong JSON type for a value."""

import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from my_agent.models.messages import ToolCall, ToolSpec, clean
from my_agent.providers.tool_names import OTHER_NAMES, find_tool, name_key

# Only a name that means the same belongs here.
_ARGUMENTS = {
    "path": "filepath file filename absolutepath targetfile dirpath directory",
    "content": "contents filetext text",
    "old_text": "oldstring oldstr",
    "new_text": "newstring newstr",
    "command": "cmd",
    "background": "runinbackground isbackground",
    "pattern": "regex query glob globpattern",
    "glob": "include",
    "context": "c",
    "offset": "startline",
    "agent": "subagenttype",
    "name": "skill",
}
_CAPTIONS = ("description", "explanation")
"""Other agents show these to the user. They change nothing about the call."""
_OURS = {*OTHER_NAMES, "web_search", "ask_user"}
_JSON_FILE = re.compile(r"(\.(\w*json\w?|ipynb|webmanifest)|(^|/)\.\w+rc)$", re.IGNORECASE)
_TYPES: dict[type, set[str]] = {
    list: {"array"},
    dict: {"object"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
}


def normalize(call: ToolCall, tools: Sequence[ToolSpec]) -> ToolCall:
    """The call in our terms. What is unknown or ambiguous stays as it is, for validation to refuse."""
    if (tool := find_tool(call.name, tools)) is None:
        return call
    arguments = call.arguments
    with suppress(ValueError, RecursionError):
        given = json.loads(arguments)
        fields = decoded(given, {"type": "object"})
        if isinstance(fields, dict):
            ours = _translated(call.name, tool, fields) if tool.name in _OURS else fields
            if (fixed := decoded(ours, tool.parameters)) != given:
                arguments = clean(json.dumps(fixed, ensure_ascii=False))
    same = (tool.name, arguments) == (call.name, call.arguments)
    return call if same else call.model_copy(update={"name": tool.name, "arguments": arguments})


def _translated(called: str, tool: ToolSpec, given: dict[str, Any]) -> dict[str, Any]:
    known = tool.parameters.get("properties", {})
    fields = {name: value for name, value in given.items() if name in known or name not in _CAPTIONS}
    for name in [name for name in fields if name not in known]:
        meant = [own for own in known if name_key(name) in (name_key(own), *_ARGUMENTS.get(own, "").split())]
        if len(meant) == 1 and meant[0] not in fields:
            fields[meant[0]] = fields.pop(name)
    if tool.name == "bash":
        _translate_bash(called, fields)
    elif tool.name == "edit" and isinstance(edits := fields.get("edits"), list):
        fields["edits"] = [_translated(called, tool, each) if isinstance(each, dict) else each for each in edits]
    elif tool.name == "read" and "limit" not in fields:
        first, last = fields.get("offset", 1), fields.get("end_line")
        if isinstance(first, int) and isinstance(last, int) and 0 < first <= last:
            fields["limit"] = fields.pop("end_line") - first + 1
    elif tool.name == "write" and _JSON_FILE.search(str(fields.get("path"))):
        # In any other file it could as well be a list of lines, or a wrapper around the text.
        content = fields.get("content")
        if isinstance(content, dict) or (isinstance(content, list) and not _may_be_lines(content)):
            fields["content"] = json.dumps(content, ensure_ascii=False, indent=2) + "\n"
    return fields


def _may_be_lines(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, str) for item in items) and items[0].strip().startswith(("{", "["))


def _translate_bash(called: str, fields: dict[str, Any]) -> None:
    words = fields.get("command")
    # Codex sends a shell and its script. Any other list could be one command's words, or several commands.
    if isinstance(words, list) and len(words) == 3 and words[0] in ("bash", "sh") and words[1] in ("-c", "-lc"):
        fields["command"] = words[2] if words[0] == "bash" else shlex.join(map(str, words))
    timeout = fields.get("timeout")
    if called == "Bash" and isinstance(timeout, int | float) and timeout >= 1000:  # Claude Code counts milliseconds.
        fields["timeout"] = timeout / 1000
    elif timeout is None and isinstance(fields.get("timeout_ms"), int | float):
        fields["timeout"] = fields.pop("timeout_ms") / 1000


def decoded(value: Any, schema: Any) -> Any:
    """`value`, with JSON strings decoded wherever the schema takes no string and does take what they hold."""
    if not isinstance(schema, dict):
        return value
    options = [option for option in schema.get("anyOf") or [schema] if isinstance(option, dict)]
    declared = [option.get("type", "string") for option in options]
    types = {str(name) for kind in declared for name in (kind if isinstance(kind, list) else [kind])}
    if isinstance(value, str) and "string" not in types:
        with suppress(ValueError):
            inner = json.loads(value.lower() if value in ("True", "False") else value)
            value = inner if types & _TYPES.get(type(inner), set()) else value
    if isinstance(value, dict):
        fields = next((o["properties"] for o in options if isinstance(o.get("properties"), dict)), None)
        return {name: decoded(inner, fields.get(name)) for name, inner in value.items()} if fields else value
    if isinstance(value, list):
        items = next((option["items"] for option in options if "items" in option), None)
        return [decoded(inner, items) for inner in value]
    return value
