"""Comparing a check with and without the change: which extra runs to make, and what they show."""

import asyncio
import re
from collections.abc import Callable, Sequence

from my_agent.i18n import msg
from my_agent.models.evidence import Comparison
from my_agent.process.hints import is_refused_write
from my_agent.proof.compare.changed_tests import ChangedTests
from my_agent.proof.compare.four_runs import FourRuns
from my_agent.proof.compare.lab import Lab, Scenario, Trial
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.runners.check_run import Options
from my_agent.proof.split import Split
from my_agent.proof.words import some

MESSAGES_KEPT = 10
_MAY_BE_THE_COPY = re.compile(r"File exists|already ?exists|EEXIST|No ?such ?file|ENOENT|not exist|FileNotFound", re.I)


class Comparer:
    def __init__(self, lab: Lab, kept: CheckOutcome | None, packages_changed: Callable[[], bool]) -> None:
        """`kept` is A from an earlier request."""
        self._lab = lab
        self._check = lab.check
        self._split = lab.change.split
        self._kept = None if lab.has_made(Trial(Scenario.OLD)) else kept
        self._packages_changed = packages_changed

    async def on_failure(self, d: CheckOutcome, known_broken: Sequence[str]) -> tuple[FourRuns, Comparison]:
        """Only A, and D again if that would blame a test for the first time."""
        runs = self._runs(d, a=await self._baseline(d))
        if runs.broken and self._kept:
            runs = self._runs(d, a=await self._lab.run(Trial(Scenario.OLD)))
        confirmed, flaky = set(known_broken), list[str]()
        if not confirmed.issuperset(runs.broken) and (
            again := await self._lab.run(Trial(Scenario.IN_PLACE, Options()))
        ):
            d, flaky = d.confirmed_by(again)
            runs = self._runs(d, a=runs.a)
            confirmed.update(self._runs(again, a=runs.a).broken)
        return runs, await self._failures(runs, [test for test in runs.broken if test in confirmed], flaky)

    async def whole(self, d: CheckOutcome, earlier: Comparison | None) -> Comparison:
        """`earlier` is what `on_failure` found."""
        split, check = self._split, self._check
        if split is None:
            runs = self._runs(d, a=d, b=d, c=d)
        elif check.is_users and d.exit_code == 0 and not self._has_tests(d) and not check.always_compares:
            self._lab.note(
                msg(
                    "`{command}` names no tests, so only --require-proof runs it on the old code.",
                    command=check.command,
                )
            )
            runs = self._runs(d, a=None)
        else:
            runs = await self._all_four(d, split)
        broken, flaky = (earlier.broken, earlier.flaky) if earlier else ((), ())
        found: dict[str, object] = {"vouches": await self._vouches(runs)}
        if split:
            doubted = [*flaky, *await self._fail_in_any_copy(runs)]
            found |= await asyncio.to_thread(self._changed_tests, runs, split, doubted)
        comparison = await self._failures(runs, broken, flaky)
        not_known = tuple(dict.fromkeys((*(earlier.not_known if earlier else ()), *comparison.not_known)))
        return comparison.model_copy(update=found | {"not_known": not_known})

    def _has_tests(self, d: CheckOutcome) -> bool:
        return d.results is not None or bool(self._split and self._split.starts_a_runner)

    def _is_new(self, d: CheckOutcome, split: Split) -> bool:
        """The run wrote the check's own script, so with the old tests there is nothing to run."""
        return not self._has_tests(d) and any(not split.diff.old.has(path) for path in split.scripts & split.tests)

    async def _baseline(self, d: CheckOutcome) -> CheckOutcome | None:
        if (split := self._split) is None:
            return d
        if self._is_new(d, split):
            return await self._lab.run(Trial(Scenario.NEW_TESTS))
        return self._kept or await self._lab.run(Trial(Scenario.OLD))

    async def _all_four(self, d: CheckOutcome, split: Split) -> FourRuns:
        a = await self._baseline(d)
        if not split.touched:
            return self._runs(d, a=a, b=d, c=a)
        if self._is_new(d, split):
            return self._runs(d, a=a, c=a)
        old, new, narrow = split.diff.old, split.diff.new, False
        if d.results and a and a.results and bool(await asyncio.to_thread(split.is_self_contained)):
            known = self._runs(d, a=a).files
            narrow = all(test in known for results in (a.results, d.results) for test in results.tests)
            if narrow and split.touched.isdisjoint({*known.values(), *a.results.unloaded, *d.results.unloaded}):
                return self._runs(d, a=a, b=d, c=a)
        in_b, in_c = (sorted(filter(version.has, split.touched)) if narrow else [] for version in (old, new))
        if split.only_tests:
            return self._runs(d, a=a, b=a, c=d)
        c = (
            a
            if narrow and not in_c
            else await self._lab.run(Trial(Scenario.NEW_TESTS, Options(tuple(in_c), keep_going=True)))
        )
        b = (
            d
            if narrow and not in_b
            else await self._lab.run(Trial(Scenario.OLD_TESTS, Options(tuple(in_b), keep_going=True)))
        )
        return self._runs(d, a=a, b=b, c=c)

    def _runs(
        self, d: CheckOutcome, *, a: CheckOutcome | None, b: CheckOutcome | None = None, c: CheckOutcome | None = None
    ) -> FourRuns:
        check, touched = self._check, self._split.touched if self._split else ()
        return FourRuns(check.command, d, a, b, c, touched, check.broken_earlier, check.is_users)

    async def _fail_in_any_copy(self, runs: FourRuns) -> list[str]:
        """Those that look fixed only because the old code ran in a copy."""
        suspects = [test for test in runs.fixed if runs.c and _MAY_BE_THE_COPY.search(runs.c.why(test))]
        control = await self._lab.run(Trial(Scenario.NEW)) if suspects else None
        passing = {*runs.tests(control, "passed"), *([runs.command] if control and control.exit_code == 0 else ())}
        if doubted := [test for test in suspects if test not in passing]:
            self._note_copy(doubted)
        return doubted

    def _note_copy(self, tests: Sequence[str]) -> None:
        self._lab.note(
            msg("{tests} may fail in any copy of the workspace, so its old result is not known.", tests=some(tests))
        )

    def _changed_tests(self, runs: FourRuns, split: Split, doubted: Sequence[str]) -> dict[str, object]:
        tests = ChangedTests(runs, split)
        unloaded = [test for test in runs.unloaded_on_old_code if tests.is_new(test)]
        # A command that names no tests fails on either side of a rename, which proves nothing.
        renamed = not runs.by_test and runs.passes_only_as_edited and not any(map(split.edits, split.touched))
        fixed = [] if renamed else dict.fromkeys([*runs.fixed, *unloaded])
        return {
            "fixed": tuple(test for test in fixed if test not in doubted and not tests.is_only_renamed(test)),
            "only_unloaded": tuple(unloaded),
            "replaced": tuple(tests.replaced),
            "findings": tuple(tests.findings()),
            "files_exercised": tuple(tests.files_exercised()),
        }

    async def _failures(self, runs: FourRuns, broken: Sequence[str], flaky: Sequence[str]) -> Comparison:
        d, a, old = runs.d, runs.a, runs.still_failing
        if old and self._split and not self._kept and await asyncio.to_thread(self._packages_changed):
            self._lab.note(msg("The run changed the installed packages, so which tests failed before it is not known."))
            old, a = [], None
        if doubted := [
            t for t in old if a and _MAY_BE_THE_COPY.search(a.why(t)) and not _MAY_BE_THE_COPY.search(d.why(t))
        ]:
            self._note_copy(doubted)
            old = [test for test in old if test not in doubted]
        if stopped := [t for t in old if is_refused_write(d.why(t))]:
            self._lab.note(
                msg(
                    "{tests} cannot write outside the sandbox, so whether the change breaks it is not known. "
                    "Add the folder to sandbox.writable.",
                    tests=some(stopped),
                )
            )
        self._note_gaps(runs)
        blamed = {*broken, *old}
        failing = [test for test in d.failures if test not in blamed]
        messages = d.results.messages if d.results else {}
        return Comparison(
            by_test=runs.by_test,
            passed_before=a and a.exit_code == 0,
            passing=len(runs.tests(d, "passed")),
            passing_before=len(runs.tests(a, "passed")) if a and (a.results or not runs.by_test) else None,
            broken=tuple(broken),
            still_failing=tuple(old),
            failing=tuple(failing),
            messages={t: messages[t] for t in [t for t in (*broken, *failing) if t in messages][:MESSAGES_KEPT]},
            flaky=tuple(flaky),
            not_known=tuple(self._lab.not_known),
        )

    def _note_gaps(self, runs: FourRuns) -> None:
        command, before, now = self._check.command, runs.a and runs.a.results, runs.d.results
        if runs.by_test and runs.a and self._split and not (before and before.complete):
            self._lab.note(
                msg("The results of `{command}` on the old code could not be read in full.", command=command)
            )
        elif before and now and (mended := sorted(before.unloaded - now.unloaded)):
            names = ", ".join(mended[:5])
            self._lab.note(
                msg("{names} did not load or build before the change, so its tests have no old result.", names=names)
            )
        if before and runs.c and runs.c.results is None and not runs.unloaded_on_old_code:
            self._lab.note(msg("`{command}` gave no results with the new tests on the old code.", command=command))
        if (runs.by_test or self._has_tests(runs.d)) and not (now and now.complete):
            self._lab.note(msg("The results of `{command}` could not be read in full.", command=command))
        elif now and now.stopped_early:
            self._lab.note(msg("`{command}` stopped at a failure, so the tests after it did not run.", command=command))

    async def _vouches(self, runs: FourRuns) -> bool:
        d, command = runs.d, self._check.command
        if self._check.is_users or d.exit_code != 0:
            return True
        if d.results and not (d.count("passed") or d.failures or d.results.unnamed):
            self._lab.note(msg("`{command}` ran no test, so it vouches for nothing.", command=command))
            return False
        if (d.results and d.results.complete and not d.failures) or (runs.c and runs.c.exit_code):
            return True
        empty = await self._lab.run(Trial(Scenario.EMPTY)) if self._lab.change.new else None
        if empty and empty.exit_code == 0:
            self._lab.note(
                msg("`{command}` also passes without the project's files, so it vouches for nothing.", command=command)
            )
        return bool(empty and empty.exit_code)
