"""Measuring how far a run's checks reach into its change."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from my_agent.agent import changes
from my_agent.agent.check_runs import CheckRuns
from my_agent.agent.run import Run
from my_agent.models.events import CheckFinished, ReachMeasured
from my_agent.models.evidence import PAGE_CHECK, FileChange
from my_agent.process.browser import what_is_missing
from my_agent.process.terminal import split_check
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.reach.bench import AS_IT_IS, Bench, Subject
from my_agent.proof.reach.changed import ChangedCode
from my_agent.proof.reach.helpers import find_helpers, may_hold_helpers
from my_agent.proof.reach.measure import Measuring
from my_agent.proof.runners.check_run import Options
from my_agent.proof.split import Split
from my_agent.proof.versions import ChangedFile
from my_agent.state.threads import MAIN

_FAULTS = 12
_INSTALLS = re.compile(r"install|(.*:)?(publish\w*|deploy)")
_PAGE_SECONDS = 60
_INSTALL_ONLY_OTHERS = ("npm", "pnpm", "yarn", "bun", "bundle", "composer")


async def tell_helpers_from_source(run: Run) -> None:
    """Before the comparisons, which must take a changed helper for part of the tests."""
    state = run.state
    ran = [check.result for check in state.standing_checks if check.result.command in run.outcomes]
    if ran and state.reach:  # Nothing has changed since.
        return
    run.helpers = set()
    files = await changes.with_unverified(run) if ran else []
    if not (sources := await asyncio.to_thread(may_hold_helpers, files)):
        return
    widest = max(ran, key=lambda each: (len(run.outcomes[each.command].d.tests("passed")), each.passed, each.suite))
    # A user's command that names no tests may have side effects, and is then not compared either.
    is_compared = widest.suite or widest.source == "model" or state.started.require_proof or state.kind.always_compares
    if run.outcomes[widest.command].d.tests("passed") or (widest.passed and is_compared):
        split = await _split(run, files)
        bench = Bench(split.diff.new, run.extra_runs, may_plant=not _installs(split))
        changed = await changes.between(run, [*await changes.unverified(run), *state.all_changes])
        check = _subject(run, widest, (), changed)
        # In the log, a trace starts the measuring of reach.
        faulty = replace(check, run_on=lambda _, options, mix, seconds: check.run_on("fault", options, mix, seconds))
        run.helpers = await find_helpers(sources, split, faulty, bench)


async def measure_reach(run: Run, covered: set[str]) -> None:
    """After the comparisons. Work that is refuted is not measured. A suite speaks for the `covered` checks."""
    state, standing = run.state, run.state.standing_checks
    if (state.reach and standing) or not (standing or state.started.require_tested):
        return
    if not state.mutations or any(check.refutes for check in standing):
        return
    changed = await changes.between(run, state.all_changes)
    split = await _split(run, await changes.contents(run, changed))
    subjects, browsed = [], []
    for result, _, comparison in standing:
        examined = run.outcomes.get(result.command)
        if not (examined and comparison) or examined.d.exit_code is None or result.command in covered:
            continue
        is_page = result.passed and PAGE_CHECK.fullmatch(result.rewritten or result.command)
        browsed += [examined.d] if is_page else []
        # A command that names no tests and was not run on the old code may have side effects.
        if is_page or examined.d.tests("passed") or (result.passed and comparison.passed_before is not None):
            subjects.append(_subject(run, result, comparison.fixed, changed))
    bench = Bench(split.diff.new, run.extra_runs, may_plant=not _installs(split))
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


async def _split(run: Run, files: Sequence[ChangedFile]) -> Split:
    """Helpers that a run found count as source here, so that a mistake in that hides no gap."""
    diff = await changes.diff_of(run, files)
    diff.helpers = ()
    commands = (check.result.rewritten or check.result.command for check in run.state.standing_checks)
    return await asyncio.to_thread(Split, diff, *(split_check(c)[0] for c in commands))


def _subject(run: Run, result: CheckFinished, fixed: Sequence[str], changed: Sequence[FileChange]) -> Subject:
    runs = CheckRuns(run, result.command, result.rewritten or result.command, result.source, MAIN)
    is_named = result.source == "user" and result.command not in run.state.found_suites
    d = run.outcomes[result.command].d
    return Subject(result.command, d, result.seconds, fixed, is_named, partial(runs.planted, changed))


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
