"""The `jobs` tool."""

from typing import Literal

from my_agent.models.errors import ToolError
from my_agent.models.tools import Detail, Intent, ToolResult, Traits
from my_agent.process.shell import Job, Shell
from my_agent.tools.base import Arguments, CallContext, Tool

_WAIT_SECONDS = 2


class JobsArguments(Arguments):
    action: Literal["list", "read", "stop"]
    id: str | None = None


class JobsTool(Tool[JobsArguments]):
    name = "jobs"
    description = "List, read or stop background jobs."
    effect = "session"
    traits = Traits(kind="execute")

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def intent(self, args: JobsArguments) -> Intent:
        subject = f"{args.action} {args.id or ''}".strip()
        return Intent(self.name, "session" if args.action == "stop" else "read", subject=subject)

    async def run(self, args: JobsArguments, context: CallContext) -> ToolResult:
        if args.action == "list":
            return ToolResult(text="\n".join(map(_describe, self._shell.jobs.values())) or "No background jobs.")
        if not args.id:
            raise ToolError(f"Give the id of the job to {args.action}.")
        job = self._shell.job(args.id)
        if args.action == "stop":
            await self._shell.stop(job.id)
        else:
            # Each empty answer costs the model a turn.
            await job.wait_for_output(_WAIT_SECONDS)
        done = await self._shell.read(job.id)
        detail = Detail(job=job.id, exit_code=done.exit_code, spill=str(done.spill) if done.spill else None)
        return ToolResult(text=f"{_describe(job)}\n{done.output.rstrip() or '(no new output)'}", detail=detail)


def _describe(job: Job) -> str:
    state = "running" if job.running else "ended" if job.exit_code is None else f"exit code {job.exit_code}"
    return f"Job {job.id} ({state}): {' '.join(job.command.split())[:120]}"
