"""The `bash` tool, and the `jobs` tool for what it leaves running."""

import base64
import shlex
from typing import Literal

from pydantic import Field

from my_agent.i18n import edited, joined
from my_agent.models.errors import ToolError
from my_agent.models.evidence import PAGE_CHECK
from my_agent.models.messages import Image
from my_agent.models.tools import Detail, Intent, ToolResult, Traits
from my_agent.process.shell import Completed, Job, Shell
from my_agent.process.terminal import keystrokes, split_check
from my_agent.tools.base import Arguments, CallContext, Tool

MAX_TIMEOUT = 3600
_START_SECONDS = 0.3
_DID_NOT_START = (126, 127)
_ESCAPE = "\x1b"
_WAIT_SECONDS = 2


class BashArguments(Arguments):
    command: str
    timeout: float | None = Field(default=None, description="seconds")
    background: bool = False
    check: bool = Field(default=False, description="Keep it as proof; should fail on the old code")
    unsandboxed: bool = Field(default=False, description="Asks the user; only if the sandbox stopped it")
    keys: str | None = Field(
        default=None,
        description="Typed in a terminal; must exit it. <enter> <up> <esc> <ctrl-c>; <wait> = 0.5 s, shows screen",
    )


class BashTool(Tool[BashArguments]):
    name = "bash"
    description = "Run a command in a new shell in the workspace. No stdin. Use background for servers."
    effect = "execute"
    traits = Traits(kind="execute")

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def intent(self, args: BashArguments) -> Intent:
        if not args.command.strip():
            raise ToolError("The command is empty.")
        if args.timeout is not None and not 0 <= args.timeout <= MAX_TIMEOUT:
            raise ToolError(f"timeout is in seconds, at most {MAX_TIMEOUT}. For longer work use background.")
        if args.background and args.keys:
            raise ToolError("keys cannot be typed into a background job.")
        if args.background and args.check:
            raise ToolError("A check must end by itself, so it cannot be a background job.")
        if args.check and args.unsandboxed:
            raise ToolError("A check is run again unasked, so it cannot be unsandboxed.")
        if page := PAGE_CHECK.fullmatch(args.command):
            if args.background or args.unsandboxed:
                raise ToolError("A page is opened in the sandbox and closed again: no background, no unsandboxed.")
            keys, target = page["keys"] or args.keys, page["target"]
            subject = f"page[{keys}]: {target}" if keys else f"page: {target}"
            return Intent(self.name, self.effect, subject, command=f"page: {shlex.quote(target)}")
        if not args.keys:
            return Intent(self.name, self.effect, args.command, command=args.command, unsandboxed=args.unsandboxed)
        # Keys typed into a shell are commands too, so the policy and the person who approves must see them as input.
        typed = "".join(key for burst in keystrokes(args.keys) for key in burst).replace("\r", "\n")
        command = f"{args.command.rstrip()} <<< {shlex.quote(typed.replace(_ESCAPE, '^['))}"
        subject = f"pty[{args.keys}]: {args.command}"
        return Intent(self.name, self.effect, subject, command=command, unsandboxed=args.unsandboxed)

    async def run(self, args: BashArguments, context: CallContext) -> ToolResult:
        if args.background:
            return await self._start(args)
        subject = (await self.intent(args)).subject
        if page := PAGE_CHECK.fullmatch(subject):
            done = await self._shell.run(split_check(subject)[0], timeout=args.timeout, keep_bytecode=True)
        elif args.check and context.run_as_check and not (args.keys or args.timeout):
            done = await context.run_as_check(subject)
        else:
            done = await self._shell.run(
                args.command,
                timeout=args.timeout,
                on_output=context.progress,
                keys=args.keys or None,
                keep_bytecode=True,
                unsandboxed=args.unsandboxed,
            )
        result = result_of(done, typed=bool(args.keys) and not page)
        if args.check and done.exit_code in _DID_NOT_START and not page:
            text = f"{result.text}\n[It did not start, so it is not kept as a check.]"
            return result.model_copy(update={"text": text})
        return result.model_copy(update={"detail": _detail(done, subject)}) if args.check else result

    async def _start(self, args: BashArguments) -> ToolResult:
        job = await self._shell.start(args.command, args.unsandboxed)
        # A job that fails at once should say so now, not a turn later.
        await job.wait(_START_SECONDS)
        done = await self._shell.read(job.id)
        if not job.running:
            return result_of(Completed(done.output, job.exit_code, spill=done.spill))
        text = f"{done.output.rstrip()}\n[Running as job {job.id}; read or stop it with the jobs tool.]"
        return ToolResult(text=text.lstrip("\n"), detail=_detail(done))


def result_of(done: Completed, typed: bool = False) -> ToolResult:
    lines = [edited(done.output, lambda text: text.rstrip("\n"))]
    if done.timed_out:
        advice = "The keys must make it exit." if typed else "Raise timeout, or use background."
        lines.append(f"[Timed out and was stopped after {done.seconds:.0f} s. {advice}]")
    elif done.exit_code or (typed and done.exit_code == 0):
        lines.append(f"[Exit code {done.exit_code}]")
    if done.job:
        lines.append(f"[What it left running is job {done.job}.]")
    text = joined("\n", lines) or "(no output)"
    shot = done.screenshot
    images = (Image(media_type="image/png", base64=base64.b64encode(shot.read_bytes()).decode()),) if shot else ()
    return ToolResult(text=text, status="ok" if done.exit_code == 0 else "error", images=images, detail=_detail(done))


def _detail(done: Completed, check: str | None = None) -> Detail:
    return Detail(exit_code=done.exit_code, job=done.job, spill=done.spill and str(done.spill), offered_check=check)


class JobsArguments(Arguments):
    action: Literal["list", "read", "stop"]
    id: str | None = Field(default=None, description="From bash; not for list")


class JobsTool(Tool[JobsArguments]):
    name = "jobs"
    description = "bash's background jobs. read gives new output."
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
        return ToolResult(text=f"{_describe(job)}\n{done.output.rstrip() or '(no new output)'}", detail=_detail(done))


def _describe(job: Job) -> str:
    state = "running" if job.running else "ended" if job.exit_code is None else f"exit code {job.exit_code}"
    return f"Job {job.id} ({state}): {' '.join(job.command.split())[:120]}"
