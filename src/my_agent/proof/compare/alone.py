"""Running old tests apart from the changed ones, to tell whether they owe their passing to what those leave behind."""

import asyncio
from collections.abc import Mapping, Sequence

from my_agent.proof import planting, test_paths
from my_agent.proof.compare.four_runs import FAILS, FourRuns, short_name
from my_agent.proof.compare.outcome import Scenario
from my_agent.proof.compare.trials import APART, Trials
from my_agent.proof.split import Split
from my_agent.proof.syntax.outline import outline
from my_agent.proof.versions import Version


async def needing_no_changed_test(trials: Trials, runs: FourRuns, split: Split, tests: Sequence[str]) -> list[str]:
    """Those in untouched files that pass on the new code while no changed test file can even load.

    B may fail one for a missing test that it looks for, or for the mess of an old test that a rename cut short.
    """
    tests = [test for test in tests if test in runs.files and runs.files[test] not in split.touched]
    if not (tests and bool(await asyncio.to_thread(split.touches_only_test_files))):
        return []
    if not any(runs.files.get(test) in split.touched for test in runs.tests(runs.b, "failed")):
        # With no such mess, one that fails only after other old tests shows what the new code leaves behind.
        old = await trials.run(Scenario.OLD_TESTS, trials.narrowed(runs, tests), APART)
        if not (tests := [test for test in tests if runs.standing(old, test) == "failed"]):
            return []
    new = split.diff.new
    ruined = tuple((path, planting.ruined(new.text(path)).encode()) for path in sorted(filter(new.has, split.touched)))
    alone = await trials.make(trials.trial(Scenario.NEW, trials.narrowed(runs, tests), APART)._replace(written=ruined))
    return [test for test in tests if runs.standing(alone, test) == "passed"]


async def needing_new_tests(trials: Trials, runs: FourRuns, split: Split, tests: Mapping[str, str]) -> list[str]:
    """Those that pass without the other tests on the old code only. Each comes with the id that it had there."""

    async def standings(scenario: Scenario, side: Version, ids: list[str], round: int) -> dict[str, str]:
        if not (narrow := trials.narrowed(runs, ids)):
            return {}
        written = await asyncio.to_thread(without_others, side, runs.files, ids)
        alone = await trials.make(trials.trial(scenario, narrow, round)._replace(written=tuple(written.items())))
        return {test: runs.standing(alone, test) for test in ids}

    failing = list(tests)
    for round in (APART, APART - 1):
        if failing:
            now = await standings(Scenario.NEW, split.diff.new, failing, round)
            failing = [test for test in failing if now.get(test) in FAILS]
        if failing:
            before = await standings(Scenario.OLD, split.diff.old, [tests[test] for test in failing], round)
            failing = [test for test in failing if before.get(tests[test]) == "passed"]
    return failing


def without_others(project: Version, files: Mapping[str, str], tests: Sequence[str]) -> dict[str, bytes]:
    """The test files with all but these tests skipped, where the runner cannot pick by name. `files` are by test."""
    wanted = {(files[test], title) for test in tests for title in test.split(" > ")}
    others: dict[str, set[str]] = {}
    for test, path in files.items():
        if test_paths.language(path) == "javascript" and (path, short_name(test)) not in wanted:
            others.setdefault(path, set()).add(short_name(test))
    parsed = {path: outline(path, project.text(path)) for path in others if project.has(path)}
    return {path: planting.without_tests(file, others[path]).encode() for path, file in parsed.items() if file}
