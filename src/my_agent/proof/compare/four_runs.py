"""A check's four runs, compared test by test.

          old code   new code
old tests    A          B
new tests    C          D
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.runners.results import Results, Status

Standing = Status | Literal["unloaded", "absent", "unknown"]
FAILS = ("failed", "unloaded")
_NUMBERED = re.compile(r"\d\]?$")


def short_name(test: str) -> str:
    """The last part of a test's id, without its parameters: what its file spells out."""
    if go := re.match(r"[^\s:]*?\.((?:Test|Example|Fuzz)\w*)(?:/|$)", test):
        return go[1]
    name = re.sub(r"(\[.*\])?( #\d+)?$", "", test, count=1)
    name = re.split(r"::| > | › |#", name)[-1]
    return name if " " in name else re.sub(r"\(.*\)$", "", name.partition("/")[0].rpartition(".")[2])


def _within_its_file(test: str) -> str:
    """Its name and parameters, which it keeps when its file is renamed."""
    return test[max(0, test.rfind(short_name(test))) :]


def _subtests(run: CheckOutcome | None, *statuses: Status) -> defaultdict[str, list[str]]:
    """By their test."""
    found, results = defaultdict(list), (run and run.results) or Results()
    for subtest, test in results.parents.items():
        if results.tests.get(subtest) in statuses:
            found[test].append(subtest)
    return found


@dataclass(frozen=True)
class FourRuns:
    """A run that was not made, or whose result is not known, is None."""

    command: str
    d: CheckOutcome
    a: CheckOutcome | None = None
    b: CheckOutcome | None = None
    c: CheckOutcome | None = None
    touched: Collection[str] = ()
    """The test files that the change touched."""
    broken_earlier: Collection[str] = ()
    """Tests that an unfinished request broke. They count as passing in A."""
    is_users: bool = False
    """Or the project's. A model's command is never itself broken, since it may be the command that is wrong."""

    @cached_property
    def by_test(self) -> bool:
        """If not, the check is one test, named by its command."""
        return any(run and run.results is not None for run in (self.a, self.d))

    @cached_property
    def files(self) -> dict[str, str]:
        runs = (run.results for run in (self.a, self.b, self.c, self.d) if run and run.results)
        return {test: file for results in runs for test, file in results.files.items()}

    def tests(self, run: CheckOutcome | None, *statuses: Status) -> list[str]:
        if not self.by_test:
            return [self.command] if self.standing(run, self.command) in statuses else []
        return run.tests(*statuses) if run else []

    def outermost(self, tests: Sequence[str]) -> list[str]:
        """These, less the subtests whose test is among them."""
        among = set(tests)
        parents = self.d.results.parents if self.d.results else {}
        return [test for test in tests if parents.get(test) not in among]

    def _with_subtests(self, run: CheckOutcome | None, status: Status) -> list[str]:
        if run and run.results:
            return [test for test, found in run.results.tests.items() if found == status]
        return self.tests(run, status)

    def older(self, *statuses: Status) -> list[str]:
        """The tests from before the change. B names those that A never reached."""
        unreached = self.tests(self.b, *statuses) if self.a and self.a.cut_short else []
        return [*self.tests(self.a, *statuses), *(test for test in unreached if self.in_a(test) == "absent")]

    def standing(self, run: CheckOutcome | None, test: str) -> Standing:
        if run is None:
            return "unknown"
        if test == self.command:
            return "unknown" if run.exit_code is None else "failed" if run.exit_code else "passed"
        if run.results is None:
            return "unknown"
        if status := run.results.tests.get(test):
            return status
        if test in run.results.unloaded or run.results.is_unloaded(test, self.files.get(test)):
            return "unloaded"
        return "unknown" if run.results.unnamed else "absent"

    def in_a(self, test: str) -> Standing:
        return self.standing(self.a, test)

    def in_d(self, test: str) -> Standing:
        return self.standing(self.d, test)

    def in_b(self, test: str) -> Standing:
        return self._mixed(self.b, self.d, test)

    def in_c(self, test: str) -> Standing:
        return "unloaded" if self._stops_c(self.files.get(test)) else self._mixed(self.c, self.a, test)

    def _stops_c(self, file: str | None) -> bool:
        """As in `tsc && jest`: a step that passed in A fails before any test runs, and names this touched file."""
        a, c = self.a, self.c
        if not (a and a.results and c and c.results is None and c.exit_code and file and file in self.touched):
            return False
        return posixpath.basename(file) in c.output

    def _mixed(self, run: CheckOutcome | None, same_code: CheckOutcome | None, test: str) -> Standing:
        """An untouched test that a narrowed or interrupted run left out stands as it does on the same code."""
        standing = self.standing(run, test)
        if standing != "absent" or not run or not run.results:
            return standing
        if not (run.only or run.cut_short):
            return standing
        file = self.files.get(test)
        return self.standing(same_code, test) if file and file not in self.touched else "unknown"

    @property
    def broken(self) -> list[str]:
        """Tests that passed before and fail now."""
        passed = dict.fromkeys([*self._with_subtests(self.a, "passed"), *self.broken_earlier])
        tests = self.outermost([test for test in passed if self.in_d(test) in FAILS]) if self.by_test else []
        return tests or ([self.command] if self._is_broken_as_a_whole else [])

    @property
    def _is_broken_as_a_whole(self) -> bool:
        """A step that is no test fails anew, or the runner crashes or never starts where it used to reach its end."""
        a, d = self.a, self.d
        if not self.is_users or not d.fails_as_a_whole:
            return False
        if self.command in self.broken_earlier:
            return True
        reached_its_end = d.results is not None and d.results.complete
        return a is not None and (a.exit_code == 0 or not (a.fails_as_a_whole or reached_its_end))

    @cached_property
    def failed_before(self) -> dict[str, str]:
        """The tests that fail and failed on the old code too, each with the id that it had there."""
        before = set(self.a.failures if self.a else ()).difference(self.broken_earlier)
        moved = {_within_its_file(test): test for test in before if self.in_d(test) == "absent"}
        found = {
            test: test if test in before else self.in_a(test) == "absent" and moved.get(_within_its_file(test))
            for test in self.d.failures
        }
        return {test: old for test, old in found.items() if old}

    @property
    def fixed(self) -> list[str]:
        """Also a test that was failing and, as it was written then, now passes."""
        tests = [
            test
            for test in self.tests(self.d, "passed")
            if self.in_c(test) == "failed"
            or (self.in_c(test) != "passed" and (self.in_a(test), self.in_b(test)) == ("failed", "passed"))
        ]
        failed = _subtests(self.c, "failed")
        tests = [test for test in tests if {*map(self.in_d, failed[test])} != {"skipped"}]
        return [self.command] if not tests and self._only_the_whole_is_fixed else tests

    @property
    def _only_the_whole_is_fixed(self) -> bool:
        """In `pytest && mypy` what fails on the old code may be no test, and some runners name no test that passes."""
        old, new = self.c, self.d
        if not (old and old.results and old.exit_code and new.results and new.exit_code == 0):
            return False
        if new.results.unnamed:
            return bool(old.tests("failed"))
        return old.results.complete and bool(old.tests("passed")) and not old.failures and not old.only

    @property
    def unloaded_on_old_code(self) -> list[str]:
        """Those that pass now, and only fail to load or build in C."""
        return [test for test in self.tests(self.d, "passed") if self.a and self.in_c(test) == "unloaded"]

    @property
    def passes_only_as_edited(self) -> list[str]:
        older = set(self.older("failed"))
        return self.outermost(
            [
                test
                for test in self._with_subtests(self.d, "passed")
                if self.in_b(test) in FAILS and (test in older or self.in_a(test) not in ("absent", "unknown"))
            ]
        )

    @property
    def no_longer_detects(self) -> list[str]:
        return [test for test in self.tests(self.c, "passed") if self.in_a(test) in FAILS]

    @property
    def unreported(self) -> list[str]:
        """Failures behind an exit code of 0, unless the check hid them before as well."""
        hid_before = self.a and self.a.exit_code == 0 and self.a.failures
        is_open = self.d.exit_code != 0 or self.d.forgiven
        return [] if is_open or hid_before or self.broken else self.outermost(self.d.failures)

    @property
    def no_longer_run(self) -> list[str]:
        if not self.by_test or self.d.exit_code is None:
            return []
        ran = self.older("passed", "failed")
        lost = [test for test in ran if self.d.results is None or self.in_d(test) in ("skipped", "absent")]
        return self.outermost([*lost, *self._newly_skipped_subtests])

    @property
    def _newly_skipped_subtests(self) -> list[str]:
        """One that is absent is only a shorter loop. Where its file changed, a number may now be another's."""
        before, now = (_subtests(run, "passed", "failed") for run in (self.a, self.d))
        return [
            subtest
            for test, skipped in _subtests(self.d, "skipped").items()
            for subtest in skipped
            if self.in_a(subtest) in ("passed", "failed")
            and not (
                self.files.get(test) in self.touched
                and _NUMBERED.search(subtest)
                and len(now[test]) >= len(before[test])
            )
        ]

    @cached_property
    def added(self) -> list[str]:
        """Where no other old tests were run, B is D, and says nothing of which tests are new."""
        older = set(self.older("passed", "failed", "skipped") if self.b is not self.d else ())
        return [t for t in self.tests(self.d, "passed", "failed") if self.in_a(t) == "absent" and t not in older]
