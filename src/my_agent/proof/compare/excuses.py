"""Whether a failure or a skip on both sides may be passed over: it must be the same, and none of our doing."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from my_agent.models.evidence import Doubt
from my_agent.process.hints import READ_ONLY
from my_agent.proof import test_paths
from my_agent.proof.compare import doubts
from my_agent.proof.compare.four_runs import FourRuns
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.compare.same_failure import is_same_failure
from my_agent.proof.compare.trials import APART, Trials
from my_agent.proof.runners.check_run import Options
from my_agent.proof.settings import changed_dependencies
from my_agent.proof.split import Split

# Only the home folder can be opened for a trial, so other places go by words. Some libraries drop the system's.
_WRITE_REFUSED = re.compile(rf"{READ_ONLY}|unable to open database|read-?only database|not writ[e]?able", re.I)
_ASKS_TO_WRITE = re.compile(r"\bW_OK\b|[Ww]rit[e]?able\??\(")
_NO_REPOSITORY = ("GIT_DIR",)
"""With a made-up value, git finds neither the commits nor the index, which both sides share."""


class Surroundings(NamedTuple):
    """What the two sides share or lack. The functions may be slow, and are called only if a test fails."""

    withheld: Collection[str] = ()
    """The names of the user's variables that the check does not get."""
    not_reverted: Callable[[], Sequence[str]] = tuple
    """Changed paths that the old side has as they are now, such as submodules and installed packages."""
    built: Callable[[], Sequence[str]] = tuple
    """Ignored files that may have been built from the new code."""
    stale: Callable[[], Sequence[str]] = tuple
    """Ignored extensions and programs that are older than the change to their source. Called though no test fails."""
    left_behind: Callable[[], Sequence[str]] = tuple
    """Ignored files that the check's first run wrote in the workspace."""
    left_by_tests: Callable[[], Sequence[str]] = tuple
    """Ignored files that anyone's run of the new tests may have written. Called if tests changed."""
    git_has_the_change: Callable[[], bool] = lambda: True
    """Whether it may be staged or committed, so that git shows it to the old side too."""
    sandboxed: bool = False


class Excuses:
    def __init__(self, trials: Trials, runs: FourRuns, surroundings: Surroundings) -> None:
        self._trials = trials
        self._runs = runs
        self._surroundings = surroundings
        self._split = trials.lab.change.split
        self.doubts: list[Doubt] = []

    def none_of_our_doing(self, tests: Sequence[str]) -> list[str]:
        """These failures, less those that say that they met the sandbox or lacked a variable."""
        why = self._runs.d.why
        tests = self._less(
            tests,
            [test for test in tests if self._surroundings.sandboxed and _WRITE_REFUSED.search(why(test))],
            doubts.write_refused,
        )
        return self._less_naming(tests, why)

    async def changed(self, tests: Sequence[str], first: CheckOutcome) -> list[str]:
        """Those of these old failures that now fail in another way. `first` is the check's very first run."""
        runs, before, trials = self._runs, self._runs.failed_before, self._trials
        assert runs.a
        # What a failure leaves behind can make every later run fail alike, on either side.
        new_side = (run for trial, run in trials.lab.made if trial.scenario in (Scenario.NEW, Scenario.IN_PLACE))
        outcomes = [(run, set(run.failures)) for run in map(trials.pairing.apply, (first, *new_side, runs.d))]
        now = {test: next(run.why(test) for run, failures in outcomes if test in failures) for test in tests}
        was = {test: runs.a.why(before[test]) for test in tests}
        differing = [test for test in tests if not is_same_failure(now[test], was[test])]
        narrow = trials.narrowed(runs, [before[test] for test in differing])
        if differing and (again := await trials.run(Scenario.OLD, narrow, APART)):
            differing = [
                test
                for test in differing
                if before[test] not in again.failures
                or not is_same_failure(now[test], was[test], again.why(before[test]))
            ]
        # An edit to the test may have changed the words, and then it is as it fails on the old code that counts.
        if differing and trials.touched:
            c = await trials.run(Scenario.NEW_TESTS, trials.narrowed(runs, differing))
            differing = [t for t in differing if not (c and t in c.failures and is_same_failure(now[t], c.why(t)))]
        return differing

    async def really_old(self, tests: Sequence[str]) -> list[str]:
        """These old failures, less those that the change or a withheld variable may have caused on both sides."""
        split, surroundings = self._split, self._surroundings
        shared = [*await asyncio.to_thread(surroundings.not_reverted)] if tests else []
        if tests and split:
            shared += await asyncio.to_thread(changed_dependencies, split.diff)
        tests = self._less(tests, tests if shared else [], lambda found: doubts.not_old(found, shared))
        if not (tests and split):
            return tests
        tests = await self._need_no_variable(self._less_naming(tests, self._source), is_failure=True)
        if tests and surroundings.sandboxed:
            tests = self._less(tests, await self._hidden_by_the_home(tests), doubts.write_refused)
        if tests and (built := tuple(await asyncio.to_thread(surroundings.built))):
            needing = await self._depending(tests, Scenario.OLD, without=built)
            tests = self._less(tests, needing, lambda found: doubts.built_from_the_change(found, built))
        if bool(tests) and await asyncio.to_thread(self._may_see_the_change_in_git):
            needing = await self._depending(tests, Scenario.OLD, _NO_REPOSITORY)
            tests = self._less(tests, needing, lambda found: doubts.not_old(found, [".git"]))
        return tests

    def _may_see_the_change_in_git(self) -> bool:
        return bool(self._named_in_the_project(["git"])) and self._surroundings.git_has_the_change()

    async def _hidden_by_the_home(self, tests: list[str]) -> list[str]:
        """The old failures that pass on the old code, and not on the new, once they may write to the home folder."""
        runs, trials, before = self._runs, self._trials, self._runs.failed_before

        async def with_a_home(scenario: Scenario, ids: list[str]) -> CheckOutcome | None:
            return await trials.make(
                trials.trial(scenario, trials.narrowed(runs, ids), APART)._replace(spare_home=True)
            )

        old = await with_a_home(Scenario.OLD, [before[test] for test in tests])
        freed = [test for test in tests if old and old.wrote_home and runs.standing(old, before[test]) == "passed"]
        new = await with_a_home(Scenario.NEW, tests) if freed else None
        return [test for test in freed if runs.standing(new, test) != "passed"]

    async def examine_what_was_built(self) -> None:
        """Tests that pass on what was compiled before the change have not tested the change."""
        if stale := tuple(await asyncio.to_thread(self._surroundings.stale)):
            bare = await self._trials.make(self._trials.trial(Scenario.NEW, None, APART)._replace(without=stale))
            passing = self._runs.tests(self._runs.d, "passed")
            if any(self._runs.standing(bare, test) != "passed" for test in passing):
                self.doubts.append(doubts.stale_build(self._runs.command, stale))

    async def examine_what_did_not_run(self) -> None:
        """Tests that are skipped on both sides, or never even listed, may lack something that we withheld."""
        runs = self._runs
        skipped = [test for test in runs.d.tests("skipped") if runs.in_a(test) not in ("passed", "failed")]
        if self._surroundings.sandboxed:
            asking = [test for test in skipped if _ASKS_TO_WRITE.search(self._source(test))]
            skipped = self._less(skipped, asking, doubts.write_refused)
        await self._need_no_variable(skipped, is_failure=False)
        if not self.doubts and self._split and self._surroundings.withheld:
            await self._lists_no_more(self._split)

    async def _lists_no_more(self, split: Split) -> None:
        """Whether more tests appear once the variables that the tests or their scripts name have some value."""
        project, d = split.diff.new, self._runs.d

        def naming() -> dict[str, list[str]]:
            paths = {*project.tests, *split.steps}
            return {path: names for path in paths if (names := _named(self._surroundings.withheld, project.text(path)))}

        if not (named := await asyncio.to_thread(naming)):
            return
        names = sorted({name for found in named.values() for name in found})
        narrow = Options(tuple(sorted(named))) if all(map(test_paths.holds_tests, named)) else None
        trial = self._trials.trial(Scenario.NEW, narrow, APART)._replace(placeholders=tuple(names))
        if (varied := await self._trials.make(trial)) and varied.results and d.results:
            more = Counter(varied.results.files.values()) - Counter(d.results.files.values())
            if more or len(varied.results.tests) > len(d.results.tests):
                self.doubts.append(doubts.withheld(sorted(more) or [self._runs.command], names))

    async def _need_no_variable(self, tests: Sequence[str], is_failure: bool) -> list[str]:
        """These failed or skipped tests, less those that go otherwise once the withheld variables have some value."""
        withheld = sorted(self._surroundings.withheld)
        if not (tests and withheld and self._split):
            return list(tests)
        named = await asyncio.to_thread(self._named_in_the_project, withheld)
        # The user's check lacks only secrets, and a library may read one that the project never names.
        tried = withheld if is_failure and self._trials.lab.check.is_users else named
        needing = await self._depending(tests, Scenario.NEW, placeholders=tuple(tried)) if tried else []
        return self._less(tests, needing, lambda found: doubts.withheld(found, named or tried))

    async def _depending(
        self,
        tests: Sequence[str],
        scenario: Scenario,
        placeholders: tuple[str, ...] = (),
        without: tuple[str, ...] = (),
    ) -> list[str]:
        """Those that go otherwise with these variables set, or these files gone."""
        runs, trials = self._runs, self._trials
        is_old = scenario is Scenario.OLD
        first, ids = (runs.a, runs.failed_before) if is_old else (runs.d, {test: test for test in tests})
        narrow = trials.narrowed(runs, [ids[test] for test in tests])
        trial = trials.trial(scenario, narrow, APART)
        varied = await trials.make(trial._replace(placeholders=placeholders, without=without))
        if varied is None or first is None:
            return list(tests)
        differing = [test for test in tests if not self._alike(ids[test], varied, first)]
        # It may go otherwise just for running alone, or a second time.
        control = await trials.make(trial) if differing else None
        return [test for test in differing if not (control and self._alike(ids[test], varied, control, first))]

    def _alike(self, test: str, one: CheckOutcome, other: CheckOutcome, again: CheckOutcome | None = None) -> bool:
        if self._runs.standing(one, test) != self._runs.standing(other, test):
            return False
        repeated = again.why(test) if again and test in again.failures else None
        return test not in one.failures or is_same_failure(one.why(test), other.why(test), repeated)

    def _source(self, test: str) -> str:
        return self._split.diff.new.text(self._runs.files.get(test, test)) if self._split else ""

    def _named_in_the_project(self, names: Sequence[str]) -> list[str]:
        assert self._split
        project = self._split.diff.new
        texts = (project.text(path) for path in project.files if test_paths.is_code(path))
        return sorted({name for text in texts for name in _named(names, text)})

    def _less_naming(self, tests: Sequence[str], text_of: Callable[[str], str]) -> list[str]:
        named = {test: _named(self._surroundings.withheld, text_of(test)) for test in tests}
        names = sorted({name for found in named.values() for name in found})
        return self._less(tests, [test for test in tests if named[test]], lambda found: doubts.withheld(found, names))

    def _less(self, tests: Sequence[str], doubted: Sequence[str], why: Callable[[Sequence[str]], Doubt]) -> list[str]:
        if doubted:
            self.doubts.append(why(self._runs.outermost(doubted)))
        left_out = set(doubted)
        return [test for test in tests if test not in left_out]


def _named(names: Collection[str], text: str) -> list[str]:
    return [name for name in names if name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]
