"""Commands for the plan, checks, `/verify`, background jobs and `!COMMAND`."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from my_agent.app.verification import prepare
from my_agent.commands.context import CommandContext, flagged
from my_agent.commands.outcome import CommandOutcome
from my_agent.context.fitting import clip
from my_agent.i18n import display, tr
from my_agent.models.config import PlanMode
from my_agent.models.errors import UsageError
from my_agent.models.messages import Part
from my_agent.process.shell import Completed, Job, Shell
from my_agent.process.terminal import split_check
from my_agent.view.text import one_line

NOTED_BYTES = 12_000
FAILURE_BYTES = 2000


async def run_shell(app: CommandContext, line: str) -> CommandOutcome:
    """Run a command that the user typed, unasked, where the model's commands run, sandbox and all."""
    silent = line.startswith("!!")
    command = line[2 if silent else 1 :].strip()
    if not command:
        raise UsageError(tr("Usage: {usage}", usage="!COMMAND, !!COMMAND"))

    async def run() -> CommandOutcome:
        done = await _shell(app).run(command, by="user", keep_bytecode=True)
        output = done.output.rstrip()
        if not silent:
            ending = "timed out" if done.timed_out else f"exit code {done.exit_code}"
            app.session.note(f"[The user ran a command ({ending})]\n$ {command}\n{clip(output, NOTED_BYTES)}")
        text = "\n".join(filter(None, (display(done.output).rstrip(), _failure(done)))) or tr("(no output)")
        return CommandOutcome(text, error=done.exit_code != 0)

    return await app.occupy(run)


def _shell(app: CommandContext) -> Shell:
    """The shell, confined as the mode now says, which may have changed since the last run."""
    app.runtime.shell.confined = app.runtime.settings.mode != "yolo"
    return app.runtime.shell


def _failure(done: Completed) -> str:
    if done.timed_out:
        return tr("Timed out after {seconds:.0f} s.", seconds=done.seconds)
    return tr("Exit code {code}.", code=done.exit_code) if done.exit_code else ""


async def plan(app: CommandContext, args: str, attachments: Sequence[Part] = ()) -> CommandOutcome:
    runtime, session = app.runtime, app.session
    if not args:
        return CommandOutcome("\n".join([*_steps(app), tr("Planning: {when}", when=runtime.settings.plan)]))
    app.require_idle("plan")
    whens: tuple[PlanMode, ...] = get_args(PlanMode)
    if when := next((when for when in whens if when == args.lower()), None):
        runtime.reconfigure(replace(runtime.settings, plan=when))
        return CommandOutcome(tr("Planning: {when}", when=when))
    request, usual = await app.expand(args), runtime.settings.plan
    session.set_aside()
    runtime.reconfigure(replace(runtime.settings, plan="always"))
    try:
        outcome = await app.submit(request, attachments)
    finally:
        runtime.reconfigure(replace(runtime.settings, plan=usual))
    return await app.run_queue(outcome)


def _steps(app: CommandContext) -> list[str]:
    state = app.session.state
    if state is None or state.plan is None:
        return [tr("The last run has no plan.")]
    marks = {"pending": "[ ]", "running": "[>]", "finished": "[>]", "completed": "[x]", "failed": "[!]"}
    title = tr("Plan, version {version}: {goal}", version=state.plan.version, goal=state.plan.goal)
    return [title, *(f"{marks[step.status]} {id}: {step.step.goal}" for id, step in state.steps.items())]


async def check(app: CommandContext, args: str) -> CommandOutcome:
    checks, suites = app.runtime.settings.config.checks, app.runtime.settings.config.suites
    if args:
        app.require_idle("check")
    if args == "run" and (checks or suites):
        return await app.occupy(lambda: _run_checks(app))
    if args and args != "run":
        checks, suites = ((), ()) if args == "clear" else (tuple(dict.fromkeys((*checks, args))), suites)
        app.configure(checks=checks, suites=suites)
    lines = [tr("These must pass for a request to complete:"), *checks] if checks else []
    if suites:
        lines += [tr("In these, no test may fail that did not fail before:"), *suites]
    lines = lines or [tr("No check is set.")]
    if args == "clear" and (run := app.session.unfinished) and run.user_checks:
        lines.append(tr("The unfinished request keeps the checks that it started with."))
    return CommandOutcome("\n".join(lines))


async def _run_checks(app: CommandContext) -> CommandOutcome:
    config, lines, passed = app.runtime.settings.config, [], True
    for check in (*config.checks, *config.suites):
        command, keys = split_check(check)
        done = await _shell(app).run(command, by="user", keys=keys, timeout=config.review.check_timeout)
        lines.append(f"{check}: {tr('passed') if done.exit_code == 0 else tr('failed')}")
        if done.exit_code != 0:
            passed = False
            lines += filter(None, (clip(display(done.output).rstrip(), FAILURE_BYTES), _failure(done)))
    return CommandOutcome("\n".join(lines), error=not passed)


async def verify(app: CommandContext, args: str) -> CommandOutcome:
    asked = await asyncio.to_thread(prepare, app.runtime.settings, args or None, None)
    return await app.run_queue(app.ended(await app.session.verify(asked)))


async def jobs(app: CommandContext, args: str) -> CommandOutcome:
    shell = app.runtime.shell
    stop, id = flagged("stop", args)
    if args and not (stop and id):
        raise UsageError(tr("Usage: {usage}", usage="/jobs [stop ID]"))
    if stop:
        await shell.stop(id)
    return CommandOutcome("\n".join(map(_job, shell.jobs.values())) or tr("There are no background jobs."))


def _job(job: Job) -> str:
    ending = tr("stopped") if job.exit_code is None else tr("exit code {code}", code=job.exit_code)
    return f"{job.id} ({tr('running') if job.running else ending}): {one_line(job.command)}"
