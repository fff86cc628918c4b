"""The judge's `probe` tool: a command in a throwaway copy of the work, or of the old code."""

from pydantic import Field

from my_agent.agent import changes
from my_agent.agent.approval import authorize
from my_agent.agent.run import Run
from my_agent.copies.copy import reverted_copy
from my_agent.models.tools import ToolResult, Traits
from my_agent.state.threads import JUDGE
from my_agent.tools.base import Arguments, CallContext, Tool
from my_agent.tools.bash import BashTool, result_of


class ProbeArguments(Arguments):
    command: str
    before: bool = Field(default=False, description="run it on the code as it was before the work")


class ProbeTool(Tool[ProbeArguments]):
    name = "probe"
    description = "Run a shell command in a throwaway copy of the workspace. Each call gets a fresh copy."
    arguments = ProbeArguments
    effect = "read"  # The workspace stays as it is. The command itself is authorized like any other.
    traits = Traits(kind="execute")

    def __init__(self, run: Run) -> None:
        self._run = run

    async def run(self, args: ProbeArguments, context: CallContext) -> ToolResult:
        run, shell = self._run, self._run.services.shell
        allowed = await authorize(run, JUDGE, f"probe_{run.state.seq}", BashTool(shell), {"command": args.command})
        reverted = await changes.between(run, run.state.all_changes) if args.before else []
        async with reverted_copy(run.services.snapshots, reverted) as copy:
            done = await shell.run(allowed.raw["command"], on_output=context.progress, copy=copy)
        return result_of(done, shell.sandboxed)
