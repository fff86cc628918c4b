"""The runs of one comparison, made alike and with their tests paired."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from my_agent.proof.compare.four_runs import FourRuns, short_name
from my_agent.proof.compare.lab import Lab, Trial
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.compare.pairing import Pairing
from my_agent.proof.runners.check_run import Options

APART = -1
"""The round of a repetition that is no part of a confirmation, and must not stand in for one."""
_SEEDS = 1000


class Trials:
    """Runs that are to be compared with `d`, and so are forgiven if it was. They lack the ignored files `without`."""

    def __init__(self, lab: Lab, d: CheckOutcome, without: Sequence[str] = ()) -> None:
        self.lab = lab
        self.touched: Collection[str] = lab.change.split.touched if lab.change.split else ()
        self.pairing = Pairing(d, None, self.touched)
        self._d = d
        self._without = tuple(without)

    async def start(self, a: CheckOutcome | None) -> FourRuns:
        """D beside A."""
        self.pairing = Pairing(self._d, a, self.touched)
        if suspects := self.pairing.suspects:
            narrow = self.narrowed(self.four(self._d, a=a), suspects)
            if again := await self.run(Scenario.NEW, narrow, APART):
                self.pairing.learn(again)
        return self.four(self.pairing.apply(self._d), a=a and self.pairing.apply(a))

    def four(self, d: CheckOutcome, *, a: CheckOutcome | None) -> FourRuns:
        check = self.lab.check
        is_users = check.is_users or check.is_suite
        return FourRuns(
            check.command, d, a, touched=self.touched, broken_earlier=check.broken_earlier, is_users=is_users
        )

    def trial(self, scenario: Scenario, narrow: Options | None = None, round: int = 0) -> Trial:
        if scenario is Scenario.IN_PLACE and self._d.forgiven:  # Steps that its failures kept back may have effects.
            scenario = Scenario.NEW
        # Both sides of a round get the same order, and the next round another, so that no luck of order is confirmed.
        options = replace(narrow or Options(), keep_going=True, forgive=self._d.forgiven)
        return Trial(scenario, replace(options, afresh=round != 0, seed=round % _SEEDS), round, without=self._without)

    async def run(self, scenario: Scenario, narrow: Options | None = None, round: int = 0) -> CheckOutcome | None:
        return await self.make(self.trial(scenario, narrow, round))

    async def make(self, trial: Trial) -> CheckOutcome | None:
        outcome = await self.lab.run(trial)
        return outcome and self.pairing.apply(outcome)

    def narrowed(self, runs: FourRuns, tests: Sequence[str]) -> Options | None:
        """A selection that holds these tests. None if the file of one is not known."""
        unloaded = runs.d.results.unloaded if runs.d.results else ()
        files = {test if test in unloaded else runs.files.get(test, "") for test in tests}
        if "" in files:
            return None
        names = () if files.intersection(unloaded) else sorted(set(map(short_name, tests)))
        return Options(tuple(sorted(files)), tuple(names))
