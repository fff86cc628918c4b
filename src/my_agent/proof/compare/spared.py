"""A without most of its tests. Those that pass in both B and D can be neither broken nor lost, so A only lists them."""

from dataclasses import replace

from my_agent.proof.compare.four_runs import FourRuns, short_name
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.compare.trials import Trials
from my_agent.proof.runners.check_run import Options
from my_agent.proof.runners.results import Status

FEWEST_SPARED = 50
"""A smaller suite runs whole, which also names the old tests that the change fixed."""


async def spared_old_side(trials: Trials, runs: FourRuns) -> CheckOutcome | None:
    """In it, a listed test stands as passed. None if a test fails, or the old code has some that the new lacks."""
    if not (spared := _spared(runs)):
        return None
    every = runs.tests(runs.b, "passed", "skipped")
    others = set(every) - spared
    files, names = {runs.files[test] for test in others}, set(map(short_name, others))
    a = await trials.run(Scenario.OLD, Options(tuple(sorted(files)), tuple(sorted(names)), lists_the_rest=True))
    if not (a and a.results and a.results.listed.keys() <= spared) or a.failures or a.cut_short:
        return None
    if not a.results.listed:
        return replace(a, only=()) if a.results.tests.keys() >= spared else None
    passed: dict[str, Status] = dict.fromkeys(a.results.listed, "passed")
    whole = replace(a.results, tests=passed | a.results.tests, files=a.results.listed | a.results.files)
    # So few tests miss any threshold of coverage. That matters only if it keeps a later step's tests back.
    may_lack_tests = a.exit_code and not whole.tests.keys() >= set(every)
    return None if may_lack_tests else replace(a, exit_code=0, results=whole, only=())


def _spared(runs: FourRuns) -> set[str]:
    """Empty if that would save little. The first is never spared, since a runner may fail where it has no test."""
    for run in (runs.b, runs.d):
        results = run.results if run and run.is_green and not run.cut_short else None
        if not (results and results.can_list and results.has_files):
            return set()
    passing = runs.tests(runs.b, "passed")
    spared = [test for test in passing if runs.in_d(test) == "passed" and runs.files[test] not in runs.touched][1:]
    return set(spared if len(spared) >= max(FEWEST_SPARED, len(passing) / 2) else ())
