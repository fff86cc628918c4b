"""The `ask_user` tool."""

from pydantic import Field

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
