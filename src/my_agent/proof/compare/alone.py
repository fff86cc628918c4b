"""Running old tests apart from the changed ones, to tell whether they owe their passing to what those leave behind."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from my_agent.proof import planting, test_paths
from my_agent.proof.compare.confirm import Confirmation
from my_agent.proof.compare.four_runs import FAILS, FourRuns, short_name
from my_agent.proof.compare.lab import Lab
from my_agent.proof.compare.outcome import Scenario
from my_agent.proof.compare.trials import APART, Trials
from my_agent.proof.split import Split
from my_agent.proof.syntax.outline import outline
from my_agent.proof.versions import Version


async def needing_no_new_test(
    trials: Trials, runs: FourRuns, split: Split, tests: Sequence[str], new: Collection[str]
) -> Sequence[str]:
    """Those that pass on the new code when all tests run but the `new` ones."""
    if not (tests and new):
        return tests
    older = [test for test in runs.tests(runs.d, "passed", "failed", "skipped") if test not in new]
    without = await _standings(trials, runs, Scenario.NEW, split.diff.new, older, APART)
    has_run_new = any(without.get(test) in ("passed", "failed") for test in new)
    return [] if has_run_new else [test for test in tests if without.get(test) == "passed"]


async def needing_new_tests(trials: Trials, runs: FourRuns, split: Split, tests: Mapping[str, str]) -> list[str]:
    """Those that pass without the other tests on the old code only. Each comes with the id that it had there."""
    failing = list(tests)
    bare = await asyncio.to_thread(lambda: split.old_tests_renamed() if tests and split.adds_to_old_tests else {})
    for round in (APART, APART - 1):
        if failing:
            now = await _standings(trials, runs, Scenario.NEW, split.diff.with_new(bare).new, failing, round, bare)
            if bare and any(now.get(test) not in ("passed", "failed") for test in failing):  # It may not build so.
                bare, now = {}, await _standings(trials, runs, Scenario.NEW, split.diff.new, failing, round)
            failing = [test for test in failing if now.get(test) in FAILS]
        if failing:
            old = [tests[test] for test in failing]
            before = await _standings(trials, runs, Scenario.OLD, split.diff.old, old, round)
            failing = [test for test in failing if before.get(tests[test]) == "passed"]
    return failing


async def needing_leftovers(lab: Lab, runs: FourRuns, left: Sequence[str]) -> tuple[Sequence[str], list[str]]:
    """Those of these ignored files that the tests write, and the old tests that are broken once they are gone."""

    def without(files: Sequence[str]) -> Trials:
        folders = sorted({f"{folder}/" for file in files for folder in PurePosixPath(file).parents[:-1]})
        return Trials(lab, runs.d, without=[*files, *folders])

    trials = without(left)
    clean = replace(runs, b=await trials.run(Scenario.OLD_TESTS))
    tests = [test for test in clean.passes_only_as_edited if runs.in_a(test) == runs.in_b(test) == "passed"]
    sides = [await trials.run(side) for side in (Scenario.OLD, Scenario.NEW)] if tests else []
    if not (written := sorted({file for run in sides if run for file in run.wrote_back})):
        return (), []
    confirmation = Confirmation(without(written), clean, Scenario.NEW)
    held = await confirmation.holding([confirmation.difference(test, clean.b, runs.a) for test in tests])
    return written, [difference.test for difference in held]


async def _standings(
    trials: Trials,
    runs: FourRuns,
    scenario: Scenario,
    side: Version,
    tests: Sequence[str],
    round: int,
    files: Mapping[str, bytes] = {},
) -> Mapping[str, str]:
    """How each test stands in a run of these alone. `files` are those of `side` that the scenario lacks."""
    if not (narrow := trials.narrowed(runs, tests)):
        return {}
    written = {**files, **await asyncio.to_thread(without_others, side, runs.files, tests)}
    alone = await trials.make(trials.trial(scenario, narrow, round)._replace(written=tuple(written.items())))
    return {test: runs.standing(alone, test) for test in runs.files}


def without_others(project: Version, files: Mapping[str, str], tests: Sequence[str]) -> dict[str, bytes]:
    """The test files with all but these tests skipped, where the runner cannot pick by name. `files` are by test."""
    wanted = {(files[test], title) for test in tests for title in test.split(" > ")}
    others: dict[str, set[str]] = {}
    for test, path in files.items():
        if test_paths.language(path) == "javascript" and (path, short_name(test)) not in wanted:
            others.setdefault(path, set()).add(short_name(test))
    parsed = {path: outline(path, project.text(path)) for path in others if project.has(path)}
    return {path: planting.without_tests(file, others[path]).encode() for path, file in parsed.items() if file}
