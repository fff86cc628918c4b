"""What a check's failures mean: which the change caused, which are old or flaky, and which cannot be told."""

import asyncio
from typing import NamedTuple

from my_agent.models.evidence import Comparison, Doubt
from my_agent.proof.compare import doubts
from my_agent.proof.compare.changed_tests import spells
from my_agent.proof.compare.confirm import Confirmation
from my_agent.proof.compare.excuses import Excuses, Surroundings
from my_agent.proof.compare.four_runs import FAILS, FourRuns, short_name
from my_agent.proof.compare.lab import Lab, Trial
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.compare.same_failure import ends_the_same
from my_agent.proof.compare.trials import APART, Trials
from my_agent.proof.runners.check_run import Options

MESSAGES_KEPT = 10


class Examined(NamedTuple):
    d: CheckOutcome
    """The run that stands for the check: its first, one that passed after a flaky failure, or one that went on."""
    a: CheckOutcome | None = None
    comparison: Comparison | None = None
    """None if nothing failed."""


async def examine(lab: Lab, surroundings: Surroundings, d: CheckOutcome) -> Examined:
    """Where a suite fails only as it may, but that kept other steps from running, those are run too."""
    failures = _Failures(lab, surroundings, d, first=d)
    examined = await failures.examine()
    if not failures.has_kept_steps_back:
        return examined
    rest = await lab.run(Trial(Scenario.NEW, Options(keep_going=True, forgive=True)))
    assert examined.comparison
    if rest is None:
        doubted = (*examined.comparison.doubts, doubts.not_reached(lab.check.command))
        update = {"doubts": doubted, "not_known": tuple(lab.not_known)}
        return examined._replace(comparison=examined.comparison.model_copy(update=update))
    is_all = (
        rest.exit_code == 0
        and not rest.cut_short
        and rest.results
        and d.results
        and rest.results.tests == d.results.tests
    )
    if is_all and rest.tests("passed") and not examined.comparison.doubts:
        return examined
    return await _Failures(lab, surroundings, rest, first=d).examine()


async def old_side(trials: Trials, d: CheckOutcome) -> CheckOutcome | None:
    """A; or C where the change wrote the check's own script, so that with the old tests there is nothing to run."""
    if (split := trials.lab.change.split) is None:
        return d
    has_tests = d.results is not None or split.starts_a_runner
    is_new = not has_tests and any(not split.diff.old.has(path) for path in split.scripts & split.tests)
    return await trials.lab.run(trials.trial(Scenario.NEW_TESTS if is_new else Scenario.OLD))


class _Failures:
    def __init__(self, lab: Lab, surroundings: Surroundings, d: CheckOutcome, first: CheckOutcome) -> None:
        self._lab, self._check, self._split = lab, lab.check, lab.change.split
        self._surroundings = surroundings
        self._d, self._first = d, first
        self._trials = Trials(lab, d)
        self._doubts: list[Doubt] = []
        self.has_kept_steps_back = False

    async def examine(self) -> Examined:
        again = await self._before_the_old_code_runs()
        check, a = self._check, await old_side(self._trials, self._d)
        runs = await self._trials.start(a)
        confirmation = Confirmation(self._trials, runs, Scenario.IN_PLACE)
        excuses = Excuses(self._trials, runs, self._surroundings)
        suspects, old = runs.broken, list(runs.failed_before)
        others = [test for test in runs.outermost(runs.d.failures) if test not in suspects and test not in old]
        others += [test for test in runs.d.failures if self._is_new_subtest(runs, test)]
        new = [test for test in others if self._is_new(runs, test)]
        if check.is_suite:
            if a and a.failures and not (a.tests("passed") or runs.d.tests("passed")):
                # Where no test ever worked, a file that does not load may lack only what the others lack.
                new = [test for test in new if runs.in_d(test) != "unloaded"]
            suspects, new, old = map(excuses.none_of_our_doing, (suspects, new, old))
        broken = await self._confirmed(confirmation, runs, suspects)
        flaky: list[str] = []
        if not check.is_suite:
            flaky = [] if broken else await confirmation.passing_at_times(self._dismissed(confirmation, suspects))
        elif not broken:
            differences = [confirmation.difference(test, runs.d) for test in new] if self._split else []
            held = [difference.test for difference in await confirmation.holding(differences)]
            dismissed = [test for test in (*suspects, *new) if self._split and test not in held]
            new = [test for test in new if test not in dismissed]
            if not new:
                unknown = [test for test in others if not self._is_new(runs, test)]
                flaky, old = await self._settle(confirmation, excuses, dismissed, unknown, old)
        if not broken and (passed_later := [test for test in flaky if test in suspects]):
            broken = await self._broken_from_scratch(runs, passed_later)
            flaky = [test for test in flaky if test not in broken]
        self._doubts += excuses.doubts
        if mended := [] if broken else self._mended_by_the_old_code(runs, again, suspects):
            self._doubts.append(doubts.mended_by_old_code(mended))
            flaky = [test for test in flaky if test not in mended]
        elif confirmation.green and not broken:  # It has passed as a whole, which is all that a check must do.
            every = runs.outermost(runs.d.failures) or [check.command]
            comparison = self._comparison(self._trials.four(confirmation.green, a=runs.a), [], [], [], every)
            return Examined(confirmation.green, a, comparison.model_copy(update={"doubts": ()}))
        if check.is_suite and not (broken or new or mended or runs.d.forgiven) and runs.d.failures:
            self.has_kept_steps_back = self._may_have_stopped(runs.d) or self._may_have_stopped(runs.a)
        if not (broken or new or self._doubts or self.has_kept_steps_back) and self._is_excused_as_a_whole(runs, flaky):
            old.append(check.command)
        return Examined(self._d, a, self._comparison(runs, broken, new, old, flaky))

    async def _before_the_old_code_runs(self) -> Trial | None:
        """Repeat the failing tests. Afterwards they may pass on what the old code left, such as a folder or a table."""
        check, d, trials = self._check, self._d, self._trials
        if not (check.is_suite and self._split and d.exit_code is not None) or self._lab.has_made(
            trials.trial(Scenario.OLD)
        ):
            return None
        tests = [test for test in (d.failures if d.results else [check.command]) if test not in check.known_broken]
        trial = trials.trial(Scenario.IN_PLACE, trials.narrowed(trials.four(d, a=None), tests), APART)
        return trial if tests and await trials.make(trial) else None

    def _mended_by_the_old_code(self, runs: FourRuns, again: Trial | None, suspects: list[str]) -> list[str]:
        """Those that failed twice running, and in no run since."""
        made = {trial: self._trials.pairing.apply(run) for trial, run in self._lab.made if run is not self._d}
        failing = {test: [trial for trial in made if runs.standing(made[trial], test) in FAILS] for test in suspects}
        return [test for test in suspects if again and failing[test] == [again] and runs.in_a(test) == "passed"]

    async def _confirmed(self, confirmation: Confirmation, runs: FourRuns, suspects: list[str]) -> list[str]:
        """Tests that were found broken before, and still fail, need no more runs."""
        known = {*self._check.broken_earlier, *self._check.known_broken}
        differences = [confirmation.difference(test, runs.a, runs.d) for test in suspects if test not in known]
        held = {difference.test for difference in await confirmation.holding(differences)}
        return [test for test in suspects if test in known or test in held]

    async def _broken_from_scratch(self, runs: FourRuns, tests: list[str]) -> list[str]:
        """Those that passed later only through what their first run left in the workspace, such as a cache."""
        if not (left := await asyncio.to_thread(self._surroundings.left_behind)):
            return []
        confirmation = Confirmation(Trials(self._lab, self._d, without=left), runs, Scenario.NEW)
        held = await confirmation.holding([confirmation.difference(test, runs.a, runs.d) for test in tests])
        return [difference.test for difference in held]

    def _dismissed(self, confirmation: Confirmation, suspects: list[str]) -> list[str]:
        return [test for test in suspects if test not in confirmation.unconfirmed]

    async def _settle(
        self, confirmation: Confirmation, excuses: Excuses, dismissed: list[str], unknown: list[str], old: list[str]
    ) -> tuple[list[str], list[str]]:
        """The failures that are flaky, and those that are old. Each of the rest gets a doubt."""
        changed = await excuses.changed(old, self._first) if old and self._split else []
        unknown = [*unknown, *confirmation.unconfirmed]
        dismissed = self._dismissed(confirmation, dismissed)
        flaky = await confirmation.passing_at_times([*dismissed, *changed])
        for tests, why in (
            (unknown, doubts.no_old_result),
            (dismissed, doubts.never_passed),
            (changed, doubts.failure_changed),
        ):
            if left := [test for test in tests if test not in flaky]:
                self._doubts.append(why(left))
        return flaky, await excuses.really_old([test for test in old if test not in changed])

    def _may_have_stopped(self, run: CheckOutcome | None) -> bool:
        """Whether its failure may have kept tests or other steps from running."""
        if not (run and run.results and run.results.complete and self._split):
            return False
        return run.results.stopped_early or bool(run.exit_code and not self._split.trace.ends_with_its_runner)

    def _is_new(self, runs: FourRuns, test: str) -> bool:
        """Whether it is known that the old code did not run this test, though it could have."""
        is_whole = runs.a is not None and not runs.a.cut_short and not self._may_have_stopped(runs.a)
        if runs.in_a(test) == "skipped" or (runs.in_a(test) == "absent" and is_whole):
            return True
        file = runs.files.get(test, test)
        if self._split is None or file not in self._split.touched:
            return False
        old = self._split.diff.old
        return not old.has(file) or (file != test and not spells(old.text(file), test))

    def _is_new_subtest(self, runs: FourRuns, test: str) -> bool:
        """Whether it fails inside a test that failed before, and has no old result of its own."""
        parent = runs.d.results.parents.get(test) if runs.d.results else None
        return parent in runs.failed_before and test not in runs.failed_before and runs.in_a(test) != "passed"

    def _is_excused_as_a_whole(self, runs: FourRuns, flaky: list[str]) -> bool:
        """Whether the command itself is an old failure. If a suite leaves something untold, this adds the doubt."""
        a, d, command, split = runs.a, runs.d, runs.command, self._split
        if not self._check.is_suite:
            return not runs.by_test and bool(d.exit_code and a and a.exit_code)
        steps = split.trace if split else None
        if d.exit_code is None:
            self._doubts.append(doubts.unfinished(command, d.unfinished))
        elif d.results is None:
            self._doubts.append(doubts.never_worked(command) if a else doubts.no_old_result([command]))
        elif not d.results.complete:
            self._doubts.append(doubts.cut_off(command))
        elif not (d.tests("passed") or d.results.unnamed or flaky):
            self._doubts.append(doubts.never_worked(command) if d.failures else doubts.no_tests(command))
        elif steps and d.cut_short:
            self._doubts.append(doubts.not_reached(command))
        elif d.fails_as_a_whole:
            titles = list(map(short_name, d.tests("passed")))
            if a is None:
                self._doubts.append(doubts.no_old_result([command]))
            elif steps and (steps.may_hide_runners or (d.failures and steps.has_later_steps)):
                self._doubts.append(doubts.not_reached(command))
            elif steps and steps.has_later_steps and not ends_the_same(d.output, a.output, titles):
                self._doubts.append(doubts.failure_changed([command]))
            else:
                return not d.failures
        return False

    def _comparison(
        self, runs: FourRuns, broken: list[str], new: list[str], old: list[str], flaky: list[str]
    ) -> Comparison:
        d, a, results = runs.d, runs.a, runs.d.results
        parents = results.parents if results else {}
        settled = {*broken, *new, *old, *flaky}
        rest = runs.outermost(
            [test for test in d.failures if test not in settled and parents.get(test) not in broken + new]
        )
        failing, undecided = (new, rest) if self._check.is_suite else ([*new, *rest], [])
        messages = dict(results.messages) if results else {}
        for subtest in filter(parents.__contains__, list(messages)):
            messages.setdefault(parents[subtest], messages[subtest])
        explained = [test for test in (*broken, *failing, *undecided) if test in messages][:MESSAGES_KEPT]
        return Comparison(
            by_test=runs.by_test,
            passed_before=a and a.exit_code == 0 and not (a.forgiven and a.failures),
            passing=len(runs.tests(d, "passed")),
            passing_before=len(runs.tests(a, "passed")) if a and (a.results or not runs.by_test) else None,
            broken=tuple(broken),
            still_failing=tuple(runs.outermost(old)),
            failing=tuple(failing),
            undecided=tuple(undecided),
            doubts=() if broken or failing else tuple(self._doubts),
            messages={test: messages[test] for test in explained},
            flaky=tuple(dict.fromkeys((*flaky, *self._trials.pairing.retried))),
            not_known=tuple(self._lab.not_known),
        )
