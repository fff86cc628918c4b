"""The tools that only leave word for the run: `ask_user`, `end_step` and `fix_check`."""

from pydantic import Field

from my_agent.models.errors import ToolError
from my_agent.models.tools import Detail, ToolResult
from my_agent.tools.base import Arguments, CallContext, Tool


class AskArguments(Arguments):
    question: str = Field(min_length=1)


class AskUserTool(Tool[AskArguments]):
    name = "ask_user"
    description = "Ask the user, if blocked or the choice is theirs."
    effect = "session"
    for_subagents = False

    async def run(self, args: AskArguments, context: CallContext) -> ToolResult:
        text = "Asked. The user's answer follows; if none does, use your own judgement."
        return ToolResult(text=text, detail=Detail(question=args.question))


class EndStepArguments(Arguments):
    report: str = Field(min_length=1)


class EndStepTool(Tool[EndStepArguments]):
    name = "end_step"
    description = "Only in a plan's step: end it, in the same turn as its last calls."
    effect = "session"
    for_subagents = False

    async def run(self, args: EndStepArguments, context: CallContext) -> ToolResult:
        return ToolResult(text="The step ends, unless a call beside this failed.", detail=Detail(report=args.report))


class FixCheckArguments(Arguments):
    old: str
    new: str


class FixCheckTool(Tool[FixCheckArguments]):
    name = "fix_check"
    description = "Replace a wrong check that is not the user's."
    effect = "session"
    for_subagents = False

    async def run(self, args: FixCheckArguments, context: CallContext) -> ToolResult:
        if args.old not in context.checks:
            listed = "".join(f"\n{check}" for check in context.checks) or " none"
            raise ToolError(f"That is not a proposed check, and the user's own cannot be replaced. Proposed:{listed}")
        if args.new.strip() in ("", args.old):
            raise ToolError("The new command is empty, or the same as the old.")
        text = "Replaced; it runs when you stop. The judge must accept the change, so say why in your answer."
        return ToolResult(text=text, detail=Detail(check=(args.old, args.new)))
