"""Measuring how far a run's checks reach into its change."""

import asyncio
import re
from functools import partial

from my_agent.agent import changes
from my_agent.agent.check_runs import CheckRuns
from my_agent.agent.run import Run
from my_agent.models.events import ReachMeasured
from my_agent.models.evidence import PAGE_CHECK
from my_agent.process.browser import what_is_missing
from my_agent.process.terminal import split_check
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.reach.bench import AS_IT_IS, Bench, Subject
from my_agent.proof.reach.changed import ChangedCode
from my_agent.proof.reach.measure import Measuring
from my_agent.proof.runners.check_run import Options
from my_agent.proof.split import Split
from my_agent.state.threads import MAIN

_FAULTS = 12
_INSTALLS = re.compile(r"install|(.*:)?(publish\w*|deploy)")
_PAGE_SECONDS = 60
_INSTALL_ONLY_OTHERS = ("npm", "pnpm", "yarn", "bun", "bundle", "composer")


async def measure_reach(run: Run, covered: set[str]) -> None:
    """After the comparisons. Work that is refuted is not measured. A suite speaks for the `covered` checks."""
    state, standing = run.state, run.state.standing_checks
    if (state.reach and standing) or not (standing or state.started.require_tested):
        return
    if not state.mutations or any(check.refutes for check in standing):
        return
    changed = await changes.between(run, state.all_changes)
    diff = await changes.diff_of(run, await changes.contents(run, changed))
    commands = {check.result.command: check.result.rewritten or check.result.command for check in standing}
    split = await asyncio.to_thread(Split, diff, *(split_check(runs)[0] for runs in commands.values()))
    subjects, browsed = [], []
    for result, _, comparison in standing:
        examined = run.outcomes.get(result.command)
        if not (examined and comparison) or examined.d.exit_code is None or result.command in covered:
            continue
        is_page = result.passed and PAGE_CHECK.fullmatch(commands[result.command])
        browsed += [examined.d] if is_page else []
        # A command that names no tests and was not run on the old code may have side effects.
        if is_page or examined.d.tests("passed") or (result.passed and comparison.passed_before is not None):
            runs = CheckRuns(run, result.command, commands[result.command], result.source, MAIN)
            is_named = result.source == "user" and result.command not in state.found_suites
            run_on = partial(runs.planted, changed)
            subjects.append(Subject(result.command, examined.d, result.seconds, comparison.fixed, is_named, run_on))
    bench = Bench(diff.new, run.extra_runs, may_plant=not _installs(split))
    code = await asyncio.to_thread(ChangedCode, split)
    faults = run.config.proof.max_faults
    if faults is None:  # A fault may take away the guard of an `rm`, which only a sandbox keeps from the user's files.
        faults = _FAULTS if run.services.shell.sandboxed else 0

    async def open_page(path: str) -> CheckOutcome:
        # Nobody has approved this, so it takes a sandbox, or a user who asked for checks to run as they are.
        may_run = run.services.shell.sandboxed or state.started.mode == "yolo" or not state.kind.may_revise
        if not (may_run and run.config.proof.extra_runs) or what_is_missing():
            return CheckOutcome(None)
        runs = CheckRuns(run, f"page: {path}", f"page: {path}", "model", MAIN)
        return await runs.planted(changed, "trace", Options(), AS_IT_IS, _PAGE_SECONDS)

    run.commit(ReachMeasured(reach=await Measuring(code, subjects, bench, faults).measure(browsed, open_page)))


def _installs(split: Split) -> bool:
    """Whether a check may install the project, which would carry what was planted out of the copy."""
    for command in split.trace.commands:
        if command.program in ("tox", "nox") and split.diff.new.has_folder(f"{command.folder}/.{command.program}"):
            return True
        words = set(command.words)
        if command.program in _INSTALL_ONLY_OTHERS:
            words = {"install"} if words & {"-g", "--global", "global"} else words - {"install"}
        if any(map(_INSTALLS.fullmatch, words)) and words.isdisjoint(("-e", "--editable")):
            return True
    return False
