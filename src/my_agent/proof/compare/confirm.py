"""Confirming that a difference between two runs comes from the change: the same tests again, in the opposite order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from my_agent.proof.compare.four_runs import FAILS, FourRuns
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.compare.trials import APART, Trials
from my_agent.proof.runners.check_run import Options

_FIRST_ORDER = (Scenario.IN_PLACE, Scenario.NEW, Scenario.OLD, Scenario.OLD_TESTS, Scenario.NEW_TESTS)
_MORE_ROUNDS = 2
"""How many rounds in a row must agree once any test has proved unsteady."""
_LAST_CHANCES = (APART - 1, APART - 2)


class Difference(NamedTuple):
    """What a test did in the runs on which a claim rests."""

    test: str
    seen: dict[Scenario, str]


class Confirmation:
    def __init__(self, trials: Trials, runs: FourRuns, new_side: Scenario) -> None:
        """`new_side` is where D is repeated."""
        self._trials = trials
        self._runs = runs
        self._new_side = new_side
        self._seen: dict[tuple[str, Scenario, Options | None], set[str]] = defaultdict(set)
        self.unconfirmed: dict[str, None] = {}
        """Tests that could not be run again."""
        self.green: CheckOutcome | None = None
        """A repetition of the whole of D that exited with 0."""

    def difference(self, test: str, *outcomes: CheckOutcome | None) -> Difference:
        """`outcomes` are among the four runs."""
        seen = {}
        for outcome in filter(None, outcomes):
            scenario = self._new_side if outcome is self._runs.d else outcome.scenario
            seen[scenario] = self._look(outcome, test)
            if not outcome.only:
                self._seen[test, scenario, None].add(seen[scenario])
        return Difference(test, seen)

    async def holding(self, differences: Sequence[Difference], enough: bool = False) -> list[Difference]:
        """Those that show again. With `enough`, one that does is enough, and the rest get no whole runs."""
        narrow = self._trials.narrowed(self._runs, [difference.test for difference in differences])
        # A test that fails every other time shows that only when one side runs twice in a row.
        last = next((trial for trial, _ in reversed(self._trials.lab.made)), None)
        sides = [side for side in _FIRST_ORDER if any(side in difference.seen for difference in differences)]
        is_mirrored = last is None or (not last.round and sides[-1:] == [last.scenario])
        held = await self._rounds(differences, narrow, 1 if last else 2, 1 if is_mirrored else _MORE_ROUNDS)
        rest = [difference for difference in differences if difference not in held]
        # A test may need others before it, or be spoilt by them or by an import. Only whole runs can tell.
        if narrow and not (enough and held):
            rest = [difference for difference in rest if difference.test not in self.unconfirmed]
            held += await self._rounds(rest, None, 2, _MORE_ROUNDS)
        return held

    async def passing_at_times(self, tests: Iterable[str]) -> list[str]:
        """Those of these failing tests that have passed on the new code, given two more chances."""
        tests = list(tests)
        for round in _LAST_CHANCES:
            if waiting := [Difference(test, {}) for test in tests if not self._has_passed(test)]:
                await self._repeat(self._new_side, None, round, waiting)
        return list(filter(self._has_passed, tests))

    @property
    def flaky(self) -> list[str]:
        """Tests that gave two results on the same code, with the same selection."""
        return list(dict.fromkeys(test for (test, _, _), seen in self._seen.items() if len(seen) > 1))

    def _has_passed(self, test: str) -> bool:
        return any(key[:2] == (test, self._new_side) and "passed" in seen for key, seen in self._seen.items())

    async def _rounds(
        self, differences: Sequence[Difference], narrow: Options | None, first: int, needed: int
    ) -> list[Difference]:
        """Repeat until so many rounds in a row agree throughout. Odd ones start with the old side."""
        held, round, agreed = list(differences), first, 0
        while held and agreed < needed:
            count = len(held)
            for scenario in reversed(_FIRST_ORDER) if round % 2 else _FIRST_ORDER:
                if not (waiting := [difference for difference in held if scenario in difference.seen]):
                    continue
                if (outcome := await self._repeat(scenario, narrow, round, waiting)) is None:
                    self.unconfirmed.update(dict.fromkeys(difference.test for difference in held))
                    return []
                held = [d for d in held if scenario not in d.seen or d.seen[scenario] == self._look(outcome, d.test)]
            agreed, round = agreed + 1 if len(held) == count else 0, round + 1
            if len(held) < count:
                needed = _MORE_ROUNDS
        return held

    async def _repeat(
        self, scenario: Scenario, narrow: Options | None, round: int, waiting: Sequence[Difference]
    ) -> CheckOutcome | None:
        if (outcome := await self._trials.run(scenario, narrow, round)) is None:
            return None
        for test, _ in waiting:
            self._seen[test, scenario, narrow].add(self._look(outcome, test))
        if scenario is self._new_side and narrow is None and outcome.is_green:
            self.green = outcome
        return outcome

    def _look(self, outcome: CheckOutcome, test: str) -> str:
        """A test's result, in words that two runs can be compared by."""
        if test == self._runs.command and outcome.exit_code:
            return "failed" if outcome.fails_as_a_whole else "failed in its tests"
        standing = self._runs.standing(outcome, test)
        return "failed" if standing in FAILS or (outcome.results is None and outcome.exit_code) else standing
