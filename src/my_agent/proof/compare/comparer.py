"""The whole comparison of a check with and without a change: what it proves, and the findings that its runs show."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from my_agent.i18n import msg
from my_agent.models.evidence import Comparison, Doubt
from my_agent.proof import test_paths
from my_agent.proof.compare import doubts
from my_agent.proof.compare.alone import needing_leftovers, needing_new_tests, needing_no_new_test
from my_agent.proof.compare.appended import appended_tests
from my_agent.proof.compare.changed_tests import ChangedTests, Suspects
from my_agent.proof.compare.confirm import Confirmation, Difference
from my_agent.proof.compare.excuses import Excuses, Surroundings
from my_agent.proof.compare.failures import Examined, old_side
from my_agent.proof.compare.four_runs import FAILS, FourRuns
from my_agent.proof.compare.lab import Lab
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.compare.spared import FEWEST_SPARED, spared_old_side
from my_agent.proof.compare.spillover import affected_files
from my_agent.proof.compare.trials import Trials
from my_agent.proof.runners.check_run import Options
from my_agent.proof.split import Split
from my_agent.proof.versions import Version
from my_agent.proof.words import some


async def compare(
    lab: Lab, surroundings: Surroundings, examined: Examined, kept: CheckOutcome | None = None
) -> Comparison:
    """`kept` is A from an earlier request. It is used only where nothing fails, so it never excuses a failure."""
    return await _Comparer(lab, surroundings, examined, None if examined.comparison else kept).compare()


class _Comparer:
    def __init__(self, lab: Lab, surroundings: Surroundings, examined: Examined, kept: CheckOutcome | None) -> None:
        self._lab, self._check, self._split = lab, lab.check, lab.change.split
        self._surroundings = surroundings
        self._d = examined.d
        self._failures = examined.comparison
        self._kept = kept and replace(kept, scenario=Scenario.OLD)
        self._trials = Trials(lab, examined.d)

    async def compare(self) -> Comparison:
        if (a := await self._spared_old_side()) and (comparison := await self._compare(a)).fixed:
            return comparison
        return await self._compare(await self._old_side())

    async def _compare(self, old: CheckOutcome | None) -> Comparison:
        split, failures = self._split, self._failures
        runs = await self._trials.start(old)
        if split and runs.a:
            runs = await self._with_b_and_c(runs, split)
        a = None if runs.a and runs.a.results and runs.a.results.listed else runs.a
        comparison = failures or Comparison(
            by_test=runs.by_test,
            passed_before=a and a.exit_code == 0,
            passing=len(runs.tests(runs.d, "passed")),
            passing_before=len(runs.tests(a, "passed")) if a and (a.results or not runs.by_test) else None,
        )
        found = await self._differences(runs, split, comparison) if split else {}
        if not (comparison.broken or comparison.failing):
            found["doubts"] = tuple(dict.fromkeys((*comparison.doubts, *await self._doubts(runs))))
        found["vouches"] = await self._vouches(runs)
        self._note_gaps(runs)
        found["not_known"] = tuple(dict.fromkeys((*comparison.not_known, *self._lab.not_known)))
        return comparison.model_copy(update=found)

    async def _spared_old_side(self) -> CheckOutcome | None:
        """Where all is green and a new test proves the change, B is the one whole run that is needed beside D."""
        split, d, trials = self._split, self._d, self._trials
        if not (split and split.touched and self._check.is_suite and d.results and d.results.can_list):
            return None
        is_at_hand = self._failures or self._kept or self._lab.has_made(trials.trial(Scenario.OLD))
        if is_at_hand or split.only_tests or not d.is_green or len(d.results.tests) < FEWEST_SPARED:
            return None
        if await asyncio.to_thread(split.edits_shared_test_code):  # That may dull an old failure, which only A shows.
            return None
        if await asyncio.to_thread(appended_tests, split, d.results):  # Then no B is needed.
            return None
        b = await trials.run(Scenario.OLD_TESTS)
        return await spared_old_side(trials, replace(trials.four(d, a=None), b=b))

    async def _old_side(self) -> CheckOutcome | None:
        check, d, split = self._check, self._d, self._split
        if split and not self._failures:
            if check.is_suite and not check.needs_proof and all(map(test_paths.is_prose, split.diff.paths)):
                return None
            if check.is_users and not check.always_compares and not self._has_tests:
                words = msg(
                    "`{command}` names no tests, so only --require-proof runs it on the old code.",
                    command=check.command,
                )
                self._lab.note(words)
                return None
        if self._kept and self._has_tests and not self._lab.has_made(self._trials.trial(Scenario.OLD)):
            return self._kept
        return await old_side(self._trials, d)

    @property
    def _has_tests(self) -> bool:
        return self._d.results is not None or bool(self._split and self._split.starts_a_runner)

    async def _with_b_and_c(self, runs: FourRuns, split: Split) -> FourRuns:
        a, d = runs.a, runs.d
        assert a
        if a.scenario is Scenario.NEW_TESTS:
            return replace(runs, c=a)
        if not split.touched:
            return replace(runs, b=d, c=a)
        also_b = also_c = None  # The untouched files that each runs too, or None for all.
        has_files = all(run.results and run.results.has_files for run in (a, d))
        if has_files and d.results and a.results and bool(await asyncio.to_thread(split.touches_only_test_files)):
            also_b = await asyncio.to_thread(affected_files, split, a.results, d.results)
            also_c = set[str]() if a.is_green else also_b  # Then C has no old failure that an edit could hide.
            seen = {*runs.files.values(), *a.results.unloaded, *d.results.unloaded}
            if also_b == set() and split.touched.isdisjoint(seen):
                return replace(runs, b=d, c=a)
        if split.only_tests:
            return replace(runs, b=a, c=d)

        async def mixed(run: Scenario, side: Version, also: set[str] | None, rest: CheckOutcome) -> CheckOutcome | None:
            files = tuple(sorted({*filter(side.has, split.touched), *(also or ())}))
            if also is not None and not files:
                return rest
            return await self._trials.run(run, None if also is None else Options(files))

        appended = await asyncio.to_thread(appended_tests, split, d.results) if d.results else []
        is_in_d = appended and not a.cut_short and all(runs.in_a(test) == "absent" for test in appended)
        b = d if is_in_d else await mixed(Scenario.OLD_TESTS, split.diff.old, also_b, d)
        may_narrow = has_files and split.touches_only_test_code and a.is_green and d.is_green
        c = await self._failing_new_tests(runs, also_c is not None) if may_narrow else None
        return replace(runs, b=b, c=c or await mixed(Scenario.NEW_TESTS, split.diff.new, also_c, a))

    async def _failing_new_tests(self, runs: FourRuns, by_file: bool) -> CheckOutcome | None:
        """C on the added and edited tests alone. None if that spares little, or if none of them fails."""
        tests = sorted({*runs.added, *await asyncio.to_thread(self._lab.change.new_tests, runs.d)})
        beside = [test for test in runs.d.tests("passed") if runs.files[test] in runs.touched or not by_file]
        if not 0 < len(tests) < len(beside) / 2:
            return None
        c = await self._trials.run(Scenario.NEW_TESTS, self._trials.narrowed(runs, tests))
        ran_the_rest = c and c.is_green and set(beside) <= set(c.tests("passed"))  # Not every runner picks by name.
        return c if c and (c.failures or ran_the_rest) else None

    async def _differences(self, runs: FourRuns, split: Split, failures: Comparison) -> dict[str, object]:
        """Fixed tests and findings, each of which has shown again."""
        tests = await asyncio.to_thread(ChangedTests, runs, split)
        suspects = await asyncio.to_thread(tests.suspects)
        edited = suspects.passes_only_as_edited
        propped = await needing_new_tests(self._trials, runs, split, await asyncio.to_thread(tests.renamed, edited))
        bystanders = await asyncio.to_thread(tests.bystanders, edited)
        cleared = await needing_no_new_test(self._trials, runs, split, bystanders, tests.new)
        suspects = suspects._replace(passes_only_as_edited=[test for test in edited if test not in cleared])
        unloaded = [test for test in runs.unloaded_on_old_code if tests.is_new(test)]
        # A command that names no tests fails on either side of a rename, which proves nothing.
        renamed = not runs.by_test and runs.passes_only_as_edited and not any(map(split.edits, split.touched))
        fixed = [] if renamed else [t for t in dict.fromkeys([*runs.fixed, *unloaded]) if not tests.is_only_renamed(t)]
        confirmation = Confirmation(self._trials, runs, Scenario.NEW)
        flaky = {*failures.flaky, *self._trials.pairing.retried}

        def differences(names: Sequence[str], *outcomes: CheckOutcome | None) -> list[Difference]:
            return [confirmation.difference(test, *outcomes) for test in names if test not in flaky]

        # A narrowed C leaves out the untouched tests, and then it was A that showed them to fail.
        in_c = [test for test in fixed if runs.in_c(test) in FAILS and runs.standing(runs.c, test) != "absent"]
        claims = differences(in_c, runs.c, runs.d) + differences([t for t in fixed if t not in in_c], runs.a, runs.d)
        charges = (
            differences(suspects.no_longer_detects, runs.a, runs.c),
            differences(suspects.passes_only_as_edited, runs.b, runs.d),
            differences(suspects.no_longer_run, runs.a, runs.d),
        )
        if failures.broken or failures.failing:  # Nothing can be proven, so no more time is spent on it.
            held, claims, fixed = [each for group in charges for each in group], [], []
        else:
            held = await confirmation.holding([each for group in charges for each in group])
            claims = await confirmation.holding(claims, enough=True)
        # A finding that could not be tried again is left for a person to weigh.
        standing = Suspects(
            *([d.test for d in group if d in held or d.test in confirmation.unconfirmed] for group in charges)
        )
        may_hide = runs.a and split.touched and not split.only_tests and not (failures.broken or failures.failing)
        left = await asyncio.to_thread(self._surroundings.left_by_tests) if may_hide else ()
        left, leaning = await needing_leftovers(self._lab, runs, left) if left else ((), [])
        proven = {claim.test for claim in claims}
        if not proven and (doubted := [test for test in fixed if test not in flaky]):
            self._lab.note(msg("{tests} seemed fixed, but did not show that again.", tests=some(doubted)))
        return {
            "fixed": tuple(test for test in fixed if test in proven),
            "only_unloaded": tuple(test for test in unloaded if test in proven),
            "flaky": tuple(dict.fromkeys((*failures.flaky, *self._trials.pairing.retried, *confirmation.flaky))),
            "replaced": tuple(tests.replaced),
            "findings": await asyncio.to_thread(
                lambda: (*tests.findings(standing, propped), *tests.leaning_on(left, leaning))
            ),
            "files_exercised": tuple(await asyncio.to_thread(tests.files_exercised)),
        }

    async def _doubts(self, runs: FourRuns) -> list[Doubt]:
        """What leaves it open whether something broke, though nothing fails that should not."""
        check, d = self._check, runs.d
        if not check.is_suite or (self._failures and self._failures.doubts):
            return []
        if d.results and not d.results.complete:
            return [doubts.cut_off(check.command)]
        excuses = Excuses(self._trials, runs, self._surroundings)
        if runs.a and d.results:
            await excuses.examine_what_did_not_run()
        if runs.a:
            await excuses.examine_what_was_built()
        if d.results and not (excuses.doubts or d.tests("passed", "failed") or d.results.unnamed):
            return [doubts.no_tests(check.command)]
        return excuses.doubts

    def _note_gaps(self, runs: FourRuns) -> None:
        command, before, now, note = self._check.command, runs.a and runs.a.results, runs.d.results, self._lab.note
        if runs.by_test and runs.a and self._split and not (before and before.complete):
            note(msg("The results of `{command}` on the old code could not be read in full.", command=command))
        elif before and now and (mended := sorted(before.unloaded - now.unloaded)):
            names = ", ".join(mended[:5])
            note(msg("{names} did not load or build before the change, so its tests have no old result.", names=names))
        if before and runs.c and runs.c.results is None and not runs.unloaded_on_old_code:
            note(msg("`{command}` gave no results with the new tests on the old code.", command=command))
        if (runs.by_test or self._has_tests) and not (now and now.complete):
            note(msg("The results of `{command}` could not be read in full.", command=command))
        elif now and now.stopped_early and not self._check.is_suite:
            note(msg("`{command}` stopped at a failure, so the tests after it did not run.", command=command))

    async def _vouches(self, runs: FourRuns) -> bool:
        d, check, note = runs.d, self._check, self._lab.note
        if check.is_users:
            return True
        if d.exit_code != 0 or d.forgiven:
            return not check.is_suite
        if d.results and not (d.tests("passed") or d.failures or d.results.unnamed):
            note(msg("`{command}` ran no test, so it vouches for nothing.", command=check.command))
            return False
        if (d.results and d.results.complete and not d.failures) or (runs.c and runs.c.exit_code):
            return True
        empty = await self._lab.run(self._trials.trial(Scenario.EMPTY)) if self._lab.change.new else None
        if empty and empty.exit_code == 0:
            words = msg(
                "`{command}` also passes without the project's files, so it vouches for nothing.", command=check.command
            )
            note(words)
        return bool(empty and empty.exit_code)
