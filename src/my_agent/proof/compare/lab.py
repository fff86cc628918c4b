"""The extra runs of one check: which version of the workspace each needs, and the time that they may take."""

import time
from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.models.evidence import Purpose
from my_agent.process.terminal import opens_a_server
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.runners.check_run import Options
from my_agent.proof.split import Mix, Split


class Trial(NamedTuple):
    """One extra run."""

    scenario: Scenario
    options: Options = Options(keep_going=True)
    round: int = 0
    """Tells a repetition from the run that it repeats."""
    placeholders: tuple[str, ...] = ()
    """Variables that get a made-up value."""
    without: tuple[str, ...] = ()
    """Ignored files that are taken out of the copy."""
    written: tuple[tuple[str, bytes], ...] = ()
    """Files that get another content in the copy."""
    spare_home: bool = False
    """The sandbox lets it write to a home folder that is thrown away."""

    @property
    def purpose(self) -> Purpose:
        if self.spare_home:
            return "home"
        if self.placeholders or self.without:
            return "variables" if self.placeholders and self.scenario is Scenario.NEW else "built"
        return "confirm" if self.round else "go_on" if self.options.forgive else "compare"


class Check(NamedTuple):
    command: str
    is_users: bool = True
    is_suite: bool = False
    """Its tests may fail as they did before, and it must show that no others do."""
    needs_proof: bool = False
    always_compares: bool = True
    """If not, the user's command runs on the old code only if it has tests or fails, since it may have side effects."""
    broken_earlier: Collection[str] = ()
    """Tests that an unfinished request broke. They count as passing on the old code."""
    known_broken: Collection[str] = ()
    """Those that this request has been shown to break."""


class Change(NamedTuple):
    split: Split | None
    """None if nothing changed, and then there is no other code to run."""
    paths: Sequence[str] = ()
    """All that differs, with folders, modes and what the check itself wrote."""
    old: str = "old"
    new: str = "new"
    """Each names a content of the workspace, so that no run is made twice on the same."""
    code: Hashable = None
    """Names the content of B, which stays the same while only tests change."""
    new_tests: Callable[[CheckOutcome], Sequence[str]] = lambda run: ()
    """Those of a run's passing tests that it added or edited. This may be slow."""


RunOn = Callable[[Trial, Mix, float], Awaitable[CheckOutcome]]
"""Runs the check on a version of the workspace, for at most so many seconds."""


@dataclass
class Budget:
    """The time left for extra runs, and the runs that have been made. Checks share it."""

    seconds: float | None
    """None if extra runs are turned off."""
    made: dict[tuple[str, Hashable, Trial], CheckOutcome] = field(default_factory=dict)


class Lab:
    def __init__(self, check: Check, change: Change, budget: Budget, run_on: RunOn) -> None:
        self.check = check
        self.change = change
        self.not_known: dict[str, None] = {}
        """Sentences that say which runs have no result, and why."""
        self._budget = budget
        self._run_on = run_on

    @property
    def made(self) -> list[tuple[Trial, CheckOutcome]]:
        """This check's runs on this change, in order."""
        made = self._budget.made.items()
        return [(key[2], outcome) for key, outcome in made if key == self._key(key[2])]

    def has_made(self, trial: Trial) -> bool:
        return self._key(trial) in self._budget.made

    async def run(self, trial: Trial) -> CheckOutcome | None:
        """None if its result is not known."""
        outcome = self._budget.made.get(self._key(trial)) or await self._make(trial)
        if outcome.exit_code is not None:
            return outcome
        where = {
            Scenario.OLD: msg("on the old code"),
            Scenario.OLD_TESTS: msg("with the old tests"),
            Scenario.NEW_TESTS: msg("with the new tests on the old code"),
            Scenario.EMPTY: msg("in an empty folder"),
        }.get(trial.scenario, msg("a second time"))
        self.note(
            msg(
                "`{command}` has no result {what}: {why}",
                command=self.check.command,
                what=where,
                why=outcome.unfinished,
            )
        )
        return None

    def note(self, sentence: str) -> None:
        self.not_known[sentence] = None

    async def _make(self, trial: Trial) -> CheckOutcome:
        budget, began = self._budget, time.monotonic()
        if budget.seconds is None:
            return CheckOutcome(None, unfinished=msg("proof.extra_runs is off."))
        if budget.seconds <= 0:
            return CheckOutcome(None, unfinished=msg("The time for extra runs is spent (proof.max_seconds)."))
        if trial.scenario is not Scenario.IN_PLACE and opens_a_server(self.check.command):
            why = msg("a running server has only the new code. For proof, name the page's file.")
            return CheckOutcome(None, unfinished=why)
        revert, write = self._mix(trial.scenario)
        outcome = await self._run_on(trial, Mix(revert, write | dict(trial.written)), budget.seconds)
        budget.seconds -= time.monotonic() - began
        outcome = budget.made[self._key(trial)] = replace(
            outcome, scenario=trial.scenario, only=trial.options.files, forgiven=trial.options.forgive
        )
        return outcome

    def _key(self, trial: Trial) -> tuple[str, Hashable, Trial]:
        change = self.change
        lasting = {} if trial.round else {Scenario.OLD: change.old, Scenario.OLD_TESTS: change.code}
        return self.check.command, (lasting | {Scenario.EMPTY: "empty"}).get(trial.scenario) or change.new, trial

    def _mix(self, scenario: Scenario) -> Mix:
        split, paths = self.change.split, self.change.paths
        if split and scenario is Scenario.NEW_TESTS:
            return split.old_code_new_tests(paths)
        if split and scenario is Scenario.OLD_TESTS:
            return split.new_code_old_tests()
        return Mix(frozenset(paths if scenario is Scenario.OLD else ()), {})
