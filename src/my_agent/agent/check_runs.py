"""One run of a check's command, in the workspace or in a copy, with its results test by test."""

import asyncio
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from my_agent.agent import changes
from my_agent.agent.run import Run
from my_agent.context.fitting import clip
from my_agent.copies.copy import Copy
from my_agent.models.errors import ToolError
from my_agent.models.events import Delta
from my_agent.process.shell import Author, Completed
from my_agent.process.terminal import split_check
from my_agent.proof.compare.four_runs import CheckOutcome
from my_agent.proof.recorder import Recorder
from my_agent.proof.runners.check_run import Options
from my_agent.proof.runners.results import Results
from my_agent.state.threads import Scope
from my_agent.store.redaction import MARKER
from my_agent.workspace.text import without_escapes

OUTPUT_BYTES = 8000
# Models pipe into these to shorten the output, which would make a check that cannot fail.
_ONLY_SHOWS = re.compile(r"(?<!\|)\|&?\s*(?:tail|head|tee|cat)\b[^|]*$")


class Check(NamedTuple):
    command: str
    runs: str
    """The command, or what a hook made of it."""
    source: Author
    scope: Scope


async def execute(
    run: Run, check: Check, timeout: float, copy: Copy | None = None, only: Sequence[str] = ()
) -> CheckOutcome:
    if MARKER in check.runs:
        return CheckOutcome(
            None, "This check held a secret, which the log does not keep. Pass secrets in variables (shell.env)."
        )

    if copy is None and run.state.started.base:  # `verify` leaves the files as they are, whatever the tests write.
        async with changes.as_it_was(run, []) as copy:
            return await _execute(run, check, timeout, copy, only)
    return await _execute(run, check, timeout, copy, only)


async def _execute(run: Run, check: Check, timeout: float, copy: Copy | None, only: Sequence[str]) -> CheckOutcome:
    def show(text: str) -> None:
        run.services.emit(Delta("output", text, step=check.scope.step))

    shell, root, (command, keys) = run.services.shell, run.services.layout.root, split_check(check.runs)
    if check.source == "model" and _ONLY_SHOWS.search(command):
        command = f"set -o pipefail; {command}"
    with tempfile.TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True) as scratch:
        folder = copy.path if copy else root
        seen_as = root if shell.sandboxed else None
        recorder = await asyncio.to_thread(
            Recorder,
            command,
            folder,
            Path(scratch).resolve(),
            run.config.proof.junit,
            Options(tuple(only), keep_going=copy is not None),
            seen_as,
        )
        variables = recorder.environment(shell.variables(check.source))
        try:
            done = await shell.run(
                command, by=check.source, env=variables, timeout=timeout, on_output=show, keys=keys, copy=copy
            )
        except ToolError as error:
            return CheckOutcome(None, str(error))
        results = await asyncio.to_thread(_results, recorder, done)
    output = clip(without_escapes(done.output), OUTPUT_BYTES)
    if done.timed_out:
        setting = "proof.max_seconds" if timeout < run.config.review.check_timeout else "review.check_timeout"
        output += f"\n[Stopped after {timeout:g} s ({setting}).]"
    return CheckOutcome(done.exit_code, output, results, tuple(only))


def _results(recorder: Recorder, done: Completed) -> Results | None:
    return recorder.read(done.spill.read_text("utf-8", "replace") if done.spill else done.output)
