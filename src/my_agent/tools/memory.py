"""The `memory` tool."""

import asyncio
from typing import Literal

from my_agent.models.errors import ToolError, UsageError
from my_agent.models.tools import Detail, Intent, ToolResult
from my_agent.store.memory import Memory
from my_agent.tools.base import Arguments, CallContext, Tool

MAX_TEXT = 2000


class MemoryArguments(Arguments):
    scope: Literal["user", "project", "session"]
    text: str
    replaces: str | None = None


class MemoryTool(Tool[MemoryArguments]):
    name = "memory"
    description = "Remember a lasting fact, never a one-off correction. Empty text forgets replaces."
    effect = "external"

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    async def intent(self, args: MemoryArguments) -> Intent:
        if len(args.text) > MAX_TEXT:
            raise ToolError(f"One entry holds at most {MAX_TEXT} characters.")
        if not args.text.strip() and (args.scope == "session" or not args.replaces):
            raise ToolError("Give the text to remember. A session's fact cannot be forgotten, only corrected.")
        # Whoever approves the call must see both what comes and what goes.
        subject = f"{args.scope}: {args.text}" + (f" (replaces: {args.replaces})" if args.replaces else "")
        return Intent(self.name, "session" if args.scope == "session" else self.effect, " ".join(subject.split()))

    async def run(self, args: MemoryArguments, context: CallContext) -> ToolResult:
        if args.scope == "session":
            fact = f"{args.text} (This replaces: {args.replaces})" if args.replaces else args.text
            return ToolResult(text="Kept for the rest of this session.", detail=Detail(fact=fact))
        try:
            await asyncio.to_thread(self._memory.write, args.scope, args.text, args.replaces)
        except UsageError as error:
            raise ToolError(str(error)) from None
        return ToolResult(text=f"The {args.scope} memory is saved. Later sessions start with it.")
