"""A without most of its tests. Those that pass in both B and D can be neither broken nor lost, so A only lists them."""

from dataclasses import replace

from my_agent.proof.compare.four_runs import FourRuns, short_name
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.compare.trials import Trials
from my_agent.proof.runners.check_run import Options
from my_agent.proof.runners.results import Status

FEWEST_SPARED = 50
"""A smaller suite runs whole, which also names the old tests that the change fixed."""


def spared_tests(runs: FourRuns) -> list[str]:
    """Empty if that would save little. The first is never spared, since a runner may fail where it has no test."""
    passing = runs.tests(runs.b, "passed")
    spared = [test for test in passing if runs.in_d(test) == "passed" and runs.files[test] not in runs.touched][1:]
    return spared if len(spared) >= max(FEWEST_SPARED, len(passing) / 2) else []


async def spared_old_side(trials: Trials, runs: FourRuns, spared: list[str]) -> CheckOutcome | None:
    """In it, a listed test stands as passed. None if anything fails, or the old code has tests that the new lacks."""
    others = set(runs.tests(runs.b, "passed", "skipped")).difference(spared)
    files, names = {runs.files[test] for test in others}, set(map(short_name, others))
    a = await trials.run(Scenario.OLD, Options(tuple(sorted(files)), tuple(sorted(names)), lists_the_rest=True))
    if not (a and a.results and a.is_green and not a.cut_short and a.results.listed.keys() <= set(spared)):
        return None
    passed: dict[str, Status] = dict.fromkeys(a.results.listed, "passed")
    whole = replace(a.results, tests=passed | a.results.tests, files=a.results.listed | a.results.files)
    return replace(a, results=whole, only=())
