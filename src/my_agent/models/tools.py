"""Tool traits, intents, results and approvals."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from my_agent.models.base import Frozen, Words
from my_agent.models.messages import Image
from my_agent.models.plans import Plan

Effect = Literal["read", "network", "session", "delegate", "write", "execute", "external"]
"""
read      reads files, or only computes
network   reads from the internet
session   changes only the session's own notes, or asks the user
delegate  starts a subagent, whose calls are ruled on one by one
write     changes the files named in its intent
execute   runs a shell command
external  may change anything (MCP and custom tools, lasting memory)
"""
MUTATING: frozenset[Effect] = frozenset({"write", "execute", "external"})

ToolStatus = Literal["ok", "error", "denied", "skipped", "cancelled", "unknown"]


class Traits(Frozen):
    """How front ends show a tool's calls."""

    kind: Literal["read", "search", "edit", "execute", "fetch", "think", "other"] = "other"
    quiet: bool = False
    """A success is not shown: its result is for the model, or appears elsewhere."""


class Intent(NamedTuple):
    """One call, described for the policy and for the person who approves it."""

    tool: str
    effect: Effect
    subject: str = ""
    """One line for display: the path, pattern or command."""
    paths: tuple[Path, ...] = ()
    """Absolute, with links resolved."""
    command: str | None = None
    diff: str | None = None
    """A unified diff of a write."""
    fingerprint: str | None = None
    """The hash of the file as it stands; an approval holds only while this does."""
    unsandboxed: bool = False
    unkept: tuple[Path, ...] = ()
    """What the command would destroy that snapshots hold no copy of."""
    is_suite: bool = False
    """The command is one that the runtime found to run the project's tests."""

    @property
    def script(self) -> str:
        return self.subject if self.command is None else self.command


class Todo(Frozen):
    id: str
    text: str
    status: Literal["pending", "in_progress", "done"] = "pending"
    depends_on: tuple[str, ...] = ()


class Detail(Frozen):
    """What a result holds beside its text. Each tool sets the fields that are its own."""

    path: str | None = None
    diff: str | None = None
    exit_code: int | None = None
    job: str | None = None
    spill: str | None = None
    """The file that holds the whole of a result that was cut."""
    question: Words | None = None
    todos: tuple[Todo, ...] | None = None
    """The session's whole list after the call."""
    check: tuple[str, str] | None = None
    """A model's check, and the command that replaces it."""
    offered_check: str | None = None
    """A command that the executor has made one of its checks."""
    report: str | None = None
    """The closing words of a step."""
    fact: str | None = None
    """To be kept word for word for the rest of the session."""


class ToolResult(Frozen):
    text: Words
    status: ToolStatus = "ok"
    images: tuple[Image, ...] = ()
    detail: Detail | None = None


class Approval(Frozen):
    choice: Literal["once", "session", "no"]
    reason: Words = ""


class PlanDecision(Frozen):
    choice: Literal["accept", "revise", "refuse"]
    comment: str = ""
    allow: bool = False
    """With `accept`: the run's edits and this plan's checks need no approval."""
    edited: Plan | None = Field(default=None, exclude=True)
    """The user's own version, which the decision is about. The log has it as the next `plan_created`."""


class FormReply(NamedTuple):
    """The user's reply to an MCP server's form."""

    action: Literal["accept", "decline", "cancel"]
    content: dict[str, Any] | None = None


class Subagent(NamedTuple):
    name: str
    description: str
    prompt: str = ""
    tools: tuple[str, ...] | None = None
    """Globs. None means all that a subagent may have."""
    model: str | None = None
    refused: tuple[str, ...] = ()

    def grants(self, tool: str, effect: Effect) -> bool:
        if self.tools is not None:
            return any(fnmatchcase(tool, glob) for glob in self.tools)
        # An external tool might do just what the refused ones do.
        return not self.refused or (tool not in self.refused and effect != "external")
