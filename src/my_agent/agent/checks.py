"""Running the user's and the models' checks."""

import re
import time
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import ValidationError

from my_agent.agent import changes, suites
from my_agent.agent.approval import authorize
from my_agent.agent.check_runs import CheckRuns
from my_agent.agent.reach import measure_reach
from my_agent.agent.run import Run
from my_agent.i18n import msg
from my_agent.models.errors import ToolError
from my_agent.models.events import CheckCompared, CheckFinished, CheckSkipped, CheckStarted
from my_agent.models.evidence import Comparison, Segment
from my_agent.process.shell import Author, Completed
from my_agent.process.terminal import as_typed
from my_agent.proof.compare.failures import Examined
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.runners.totals import counts_a_failure
from my_agent.state.threads import MAIN, Scope
from my_agent.tools.bash import BashTool

_PLAIN = re.compile(r"[\w ./:=-]+")
_CLOCK_SLACK = 0.02
"""A file's time can lag the clock by a tick."""


async def run_checks(run: Run, checks: Iterable[str], scope: Scope = MAIN) -> list[CheckFinished]:
    """The results of those that were allowed to run. One that passed or broke a test stands until a mutation."""
    state, results = run.state, []
    run.extra_runs.seconds = run.config.proof.max_seconds if run.config.proof.extra_runs else None
    for check in checks:
        last = state.checks.get(check)
        source: Author = "user" if check in state.user_checks else "model"
        is_settled = bool(last and (not last.fails or (last.comparison and last.comparison.broken)))
        if last and check in state.suites and last.result.exit_code == 0 and counts_a_failure(last.result.output):
            is_settled = False  # It may have passed as a model's check, which goes by its exit code alone.
        if last and is_settled and last.mutations == state.mutations and last.result.source == source:
            results.append(last.result)
        elif source == "model" and check in state.suites and _is_too_slow(run, scope, check):
            continue
        elif runs := check if source == "user" else await _authorized(run, scope, check):
            results.append(await _run(run, scope, check, runs, source))
    return results


async def run_final_checks(run: Run) -> None:
    """If the work changed while they ran, by a formatter among them or a background job, they run once more."""
    state, earlier = run.state, len(run.state.all_changes)
    results = await run_checks(run, [*state.model_checks, *state.user_checks])
    if run.config.proof.own_suite and not state.user_checks:
        results += await suites.run_own_suites(run, run_checks)
    meanwhile = {change.path for change in await changes.between(run, state.all_changes[earlier:])}
    if meanwhile and all(result.passed for result in results):
        work = await changes.between(run, [segment for segment in state.all_changes if not segment.by_check])
        if not meanwhile.isdisjoint(change.path for change in work):
            await run_again(run, results)


async def run_again(run: Run, results: Iterable[CheckFinished]) -> None:
    for result in results:
        await _run(run, MAIN, result.command, result.rewritten or result.command, result.source)


async def try_check(run: Run, scope: Scope, on_output: Callable[[str], None], command: str) -> Completed:
    """Make a model's call run just as its check would, so that a pass stands until something changes."""
    state, shell, ended = run.state, run.services.shell, list[Completed]()
    # What a job changes need not be in any file, and a call that only reads has no snapshot before it.
    may_stand = state.mid_mutation and not any(job.running for job in shell.jobs.values())
    check = CheckRuns(run, command, command, "model", scope, on_output, ended.append)
    outcome = await check.first(run.config.shell.timeout)
    done = ended[0] if ended else Completed(outcome.output, None)
    may_stand &= outcome.is_green and not done.job and done.seconds <= run.config.review.check_timeout
    if may_stand and (now := await changes.snapshot(run, ignored=True)) == state.snapshot:
        run.tried = {(command, state.mutations, run.services.snapshots.full[now]): (outcome, done.seconds)}
    return done


async def compare_checks(run: Run) -> None:
    """Make the extra runs that each standing check still lacks, and commit what they show."""
    passing, ran, covered = set[str](), set[str](), set[str]()
    whole: list[tuple[CheckOutcome, Comparison]] = []
    for standing in sorted(run.state.standing_checks, key=lambda check: _is_only_a_models(check.result)):
        result = standing.result
        if (examined := run.outcomes.get(result.command)) is None:  # From before a resume, and not allowed since.
            continue
        d, is_models = examined.d, _is_only_a_models(result)
        if comparison := _as_part_of(whole, result, d) if is_models else None:
            covered.add(result.command)
        else:
            check = CheckRuns(run, result.command, result.rewritten or result.command, result.source, MAIN)
            comparison = await check.compare(examined)
            whole += [] if is_models else [(d, comparison)]
        passing.update(map(_dotted, d.tests("passed")) if d.results else [result.command] if result.passed else [])
        ran.update(map(_dotted, d.tests("passed", "failed")))
        comparison = comparison.model_copy(update={"passing_in_all": len(passing), "ran_in_all": len(ran)})
        if comparison != standing.comparison:
            run.commit(CheckCompared(command=result.command, comparison=comparison))
    await measure_reach(run, covered)


def _is_only_a_models(result: CheckFinished) -> bool:
    return result.source == "model" and not result.suite


def _as_part_of(
    suites: Iterable[tuple[CheckOutcome, Comparison]], result: CheckFinished, d: CheckOutcome
) -> Comparison | None:
    """The comparison of a plain command that passes only tests which a suite has passed and compared."""
    tests = set(map(_dotted, d.tests("passed")))
    if tests and d.is_green and not d.cut_short and _PLAIN.fullmatch(result.rewritten or result.command):
        for suite, found in suites:
            passed = map(_dotted, suite.tests("passed"))
            if (found.fixed or found.passing_before is not None) and not found.doubts and tests.issubset(passed):
                fixed = tuple(test for test in found.fixed if _dotted(test) in tests)
                return Comparison(by_test=True, passing=len(tests), fixed=fixed)
    return None


def _dotted(test: str) -> str:
    """An id that is the same from pytest and from unittest."""
    file, _, rest = test.partition(".py::")
    return f"{file.replace('/', '.')}.{rest.replace('::', '.')}" if rest else test


def _is_too_slow(run: Run, scope: Scope, suite: str) -> bool:
    is_slow = CheckRuns(run, suite, suite, "model", scope).is_too_slow
    if is_slow and suite not in run.state.skipped_checks:
        why = msg("It lately ran out of time. Raise review.check_timeout, or name a quicker --suite.")
        run.commit(CheckSkipped(command=suite, reason=why), scope)
    return is_slow


def as_call(check: str) -> dict[str, Any]:
    """The arguments of the `bash` call that runs it."""
    command, keys = as_typed(check)
    return {"command": command} | ({"keys": keys} if keys else {})


async def _authorized(run: Run, scope: Scope, check: str) -> str | None:
    """What to run for a model's check. It is a command like any other, but the user is asked about it only once."""
    if check in run.state.skipped_checks:
        return None
    last, bash, call = run.state.checks.get(check), BashTool(run.services.shell), as_call(check)
    offered = check in run.state.offered_checks  # It has run as a call, after the hooks and with approval.
    approved = as_call(last.result.rewritten or check) if last else call if offered else None
    try:
        allowed = await authorize(
            run, scope, f"check_{run.state.seq}", bash, call, approved, rewrite=not offered, for_check=True
        )
    except (ToolError, ValidationError) as error:
        run.commit(CheckSkipped(command=check, reason=str(error)), scope)
        return None
    return check if allowed.raw == call else allowed.intent.subject


async def _run(run: Run, scope: Scope, command: str, runs: str, source: Author) -> CheckFinished:
    state, last, check = run.state, run.state.checks.get(command), CheckRuns(run, command, runs, source, scope)
    segments: list[Segment] = []

    async def finish(segment: Segment) -> None:
        segments.append(segment)

    async with changes.recorded(run, scope, CheckStarted(command=command, source=source), finish):
        began = time.time()
        tried = run.tried.pop((runs, state.mutations, state.full_snapshot), None) if source == "model" else None
        first, seconds = tried or (await check.first(), time.time() - began)
        examined = Examined(first)
        if first.exit_code != 0 or first.failures:
            during = Segment(before=state.snapshot or "", after=await changes.snapshot(run))
            examined = await check.examine(first, during, began - _CLOCK_SLACK)
    run.outcomes[command] = examined
    d, a, found = examined
    if not d.forgiven and not await changes.between(run, segments[-1:], raw=True):
        check.keep(segments[-1].after, d)
    is_excused = check.is_suite and found is not None and not (found.broken or found.failing or found.doubts)
    passed = is_excused or (d.exit_code == 0 and not (check.is_suite and found))
    failed_last_time = last is not None and last.mutations == state.mutations and not last.result.passed
    result = CheckFinished(
        command=command,
        rewritten=None if runs == command else runs,
        source=source,
        suite=check.is_suite,
        passed=passed,
        exit_code=first.exit_code if d.forgiven else d.exit_code,
        output=d.output,
        seconds=round(seconds, 3),
        flaky=passed and (failed_last_time or bool(found and found.flaky)),
        output_before=a.output if a and a is not first and a.exit_code else "",
        comparison=found,
        snapshot=segments[-1].after,
    )
    run.commit(result, scope)
    return result
