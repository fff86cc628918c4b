"""Claude Code's hook protocol: our hook points as its events, and its replies as ours."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from my_agent.hooks.verdicts import Block, HookError, Reply
from my_agent.i18n import tr
from my_agent.models.base import Frozen
from my_agent.models.config import HookPoint, Mode
from my_agent.models.errors import explain
from my_agent.models.tools import ToolResult
from my_agent.permissions.consent import confirm, quoted
from my_agent.permissions.trust import scripts
from my_agent.ports import Interactor
from my_agent.skills.subagents import CLAUDE_TOOLS

MAX_TEXT = 10_000
REPLY_KEYS = frozenset(
    {"continue", "stopReason", "systemMessage", "suppressOutput", "terminalSequence"}
    | {"decision", "reason", "hookSpecificOutput"}
)

_MODES: dict[Mode, str] = {"strict": "plan", "review": "default", "autonomous": "auto", "yolo": "bypassPermissions"}
_FILE = {"path": "file_path"}
_ARGUMENTS = {
    "read": _FILE,
    "write": _FILE,
    "edit": _FILE | {"old_text": "old_string", "new_text": "new_string"},
    "bash": {"background": "run_in_background", "unsandboxed": "dangerouslyDisableSandbox"},
    "task": {"agent": "subagent_type"},
    "activate_skill": {"name": "skill"},
}


@dataclass
class Scene:
    """Where hooks run, and in which run."""

    workspace: Path
    mcp_names: Callable[[str], Sequence[str]] = lambda _: ()
    """Claude Code's names for one of our MCP tools."""
    session_id: str = ""
    mode: Mode = "review"
    sent_back: bool = False
    """Whether a hook has already kept this run from finishing."""
    interactor: Interactor | None = None
    agreed: dict[str, str] = field(default_factory=dict)
    """The digests of the hooks' scripts in the workspace, as the session found them or the user last agreed."""

    async def vet(self, command: str, folders: Iterable[str] = ()) -> None:
        """Ask before a changed script runs, since hooks are outside the sandbox. Raises `HookError` without a yes."""
        now = scripts(command, self.workspace, folders)
        names = ", ".join(sorted(name for name in now if now[name] != self.agreed.get(name)))
        if names and self.mode != "yolo":
            question = tr("A hook's script has changed in this session. Run it, outside the sandbox?")
            if not await confirm(self.interactor, f"{question}\n\n{quoted(names)}"):
                raise HookError(f"it was not run, because {names} changed in this session. Undo that, or start again.")
            self.agreed |= now

    def names(self, tool: str) -> Sequence[str]:
        """All that a matcher may call the tool; the first is sent as `tool_name`."""
        return [theirs for theirs, ours in CLAUDE_TOOLS.items() if ours == tool] or self.mcp_names(tool) or [tool]

    def event(self, name: str, **fields: Any) -> dict[str, Any]:
        return {
            "session_id": self.session_id,
            "transcript_path": os.devnull,  # Our log is in another format, and scripts open this unchecked.
            "cwd": str(self.workspace),
            "permission_mode": _MODES[self.mode],
            "hook_event_name": name,
            **fields,
        }


class _Fields(Frozen):
    model_config = ConfigDict(alias_generator=to_camel)


class _Specific(_Fields):
    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    updated_tool_output: Any = None
    updated_mcp_tool_output: Any = Field(None, alias="updatedMCPToolOutput")
    additional_context: str | None = None


class _Output(_Fields):
    go_on: bool = Field(True, alias="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["approve", "block"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


def event_at(point: HookPoint, values: Sequence[Any], scene: Scene) -> dict[str, Any]:
    """Claude Code's event for a hook point, from a Python hook's arguments. `before_model` has none."""
    match point, values:
        case "user_input", (text,):
            return scene.event("UserPromptSubmit", prompt=text)
        case "before_finish", (answer,):
            return scene.event("Stop", stop_hook_active=scene.sent_back, last_assistant_message=answer)
        case "before_tool" | "after_tool", (tool, arguments, *results):
            given = _their_input(tool, arguments, scene.workspace)
            call = {"tool_name": scene.names(tool)[0], "tool_input": given}
            if not results:
                return scene.event("PreToolUse", **call)
            if results[0].status != "ok":
                return scene.event("PostToolUseFailure", **call, error=results[0].text, is_interrupt=False)
            return scene.event("PostToolUse", **call, tool_response=_response(tool, given, results[0]))
    return {}


def read_reply(event: str, data: dict[str, Any], tool: str = "") -> Reply:
    """Read a hook's reply. `allow` grants nothing: only the user's rules and mode let a call run unasked."""
    try:
        output = _Output.model_validate(data)
    except ValidationError as error:
        raise HookError(f"its reply is wrong: {explain(error)}") from None
    own = output.hook_specific_output or _Specific()
    context, reason = (own.additional_context or "")[:MAX_TEXT], own.permission_decision_reason or ""
    notice = (output.system_message or "")[:MAX_TEXT]
    if not output.go_on and event == "Stop":
        return Reply(notice=output.stop_reason or notice)
    if not output.go_on:
        return Reply(notice=notice, stop=output.stop_reason or "")
    value: Any = None
    if output.decision == "block" or own.permission_decision in ("deny", "defer"):
        value = Block(reason or output.reason or "")
    elif event == "Stop" and context:
        value = Block(context)
    elif event == "PreToolUse" and own.updated_input is not None:
        value = _our_input(tool, own.updated_input)
    elif event == "PostToolUse":
        value = _text(own.updated_mcp_tool_output if own.updated_tool_output is None else own.updated_tool_output)
    return Reply(value, reason if own.permission_decision == "ask" else None, context, notice)


def _their_input(tool: str, arguments: dict[str, Any], workspace: Path) -> dict[str, Any]:
    theirs = {_ARGUMENTS.get(tool, {}).get(key, key): value for key, value in arguments.items()}
    if "path" in _ARGUMENTS.get(tool, ()) and isinstance(path := arguments.get("path"), str):
        # Guards count on this: no `..`, `~` or link may spell a guarded file another way.
        theirs["file_path"] = os.path.realpath(workspace / os.path.expanduser(path))
    if tool == "edit" and isinstance(edits := arguments.get("edits"), list) and edits:
        # A guard that reads these two must see every edit.
        for ours, name in (("old_text", "old_string"), ("new_text", "new_string")):
            theirs[name] = "\n".join(str(edit.get(ours)) for edit in edits if isinstance(edit, dict))
    if tool == "bash" and isinstance(seconds := theirs.get("timeout"), int | float):
        theirs["timeout"] = seconds * 1000
    return theirs


def _our_input(tool: str, theirs: dict[str, Any]) -> dict[str, Any]:
    names = {their_key: key for key, their_key in _ARGUMENTS.get(tool, {}).items()}
    ours = {names.get(key, key): value for key, value in theirs.items()}
    if tool == "bash":
        ours.pop("description", None)
        if isinstance(milliseconds := ours.get("timeout"), int | float):
            ours["timeout"] = milliseconds / 1000
    return ours


def _response(tool: str, their_input: dict[str, Any], result: ToolResult) -> Any:
    if tool == "bash":
        return {"stdout": result.text, "stderr": "", "interrupted": False, "isImage": False}
    if tool in ("write", "edit"):
        return {"filePath": their_input.get("file_path"), "success": True}
    return result.text


def _text(output: Any) -> str | None:
    if isinstance(output, dict) and "stdout" in output:
        return "\n".join(str(output[key]) for key in ("stdout", "stderr") if output.get(key))
    return output if output is None or isinstance(output, str) else json.dumps(output, ensure_ascii=False)
