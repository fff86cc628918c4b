"""Runs of the checks on a copy in which something is planted, and what they show."""

import asyncio
import os
import tempfile
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from my_agent.proof import planting
from my_agent.proof.compare.alone import without_others
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.compare.lab import Budget
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.compare.pairing import Pairing
from my_agent.proof.runners.check_run import Options
from my_agent.proof.split import Mix
from my_agent.proof.syntax.outline import Outline, Unit
from my_agent.proof.versions import ChangedFile, Version

Aim = Literal["trace", "fault"]
Places = Mapping[str, tuple[Outline, Collection[Unit]]]
"""By path, a file and the places in it that get a probe."""
AS_IT_IS = Mix(frozenset(), {})
_SLOWER, _HURRIED_GRACE_SECONDS = 3, 5
_GRACE_SECONDS = {"trace": 120, "fault": 20}
"""A copy may have to build afresh, and a fault may make a loop endless."""


@dataclass(frozen=True)
class Subject:
    """A check that passed, or some of whose tests did."""

    command: str
    d: CheckOutcome
    seconds: float
    fixed: Sequence[str]
    is_named_by_user: bool
    run_on: Callable[[Aim, Options, Mix, float], Awaitable[CheckOutcome]]
    """Runs it in a copy, for at most so many seconds."""

    @property
    def fixes_tests(self) -> bool:
        """If not, only the command as a whole was fixed."""
        return self.command not in self.fixed

    @property
    def files(self) -> Mapping[str, str]:
        return self.d.results.files if self.d.results else {}


class Traced(NamedTuple):
    ran: set[Unit]
    is_whole: bool
    """The tests went as they do without probes. If not, a place that was not reached may yet be run by them."""


class Bench:
    def __init__(self, project: Version, budget: Budget, may_plant: bool) -> None:
        self._project, self._budget = project, budget if may_plant else Budget(None)
        self._traced_in = 0.0
        """The seconds that the slowest trace took, with its building."""

    @property
    def has_time(self) -> bool:
        return (self._budget.seconds or 0) > 0

    async def trace(self, check: Subject, places: Places, tests: Sequence[str] = (), mix: Mix = AS_IT_IS) -> Traced:
        """Which places these tests run, or all tests if none is given."""
        with tempfile.TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True) as folder:
            marks: dict[Unit, Path] = {}
            written = dict(mix.write)
            if tests and not mix.revert and all(test in check.files for test in tests):
                written = await asyncio.to_thread(without_others, self._project, check.files, tests)
            for path, (file, units) in places.items():
                own = {unit: Path(folder, str(len(marks) + n)).resolve() for n, unit in enumerate(units)}
                marks |= own
                written |= {path: planting.with_probes(file, own).encode()} if own else {}
            for mark in marks.values():
                mark.write_text(".")
                os.utime(mark, (0, 0))
            began = time.monotonic()
            outcome = await self._run(check, "trace", tests, Mix(mix.revert, written))
            self._traced_in = max(self._traced_in, time.monotonic() - began)
            ran = {unit for unit, mark in marks.items() if mark.exists() and mark.stat().st_mtime}
        return Traced(ran, _goes_as_before(check, tests, outcome))

    async def passes(self, check: Subject, tests: Sequence[str], mix: Mix, hurry: bool = False) -> bool | None:
        """Whether they pass on this version too. None if there is no telling. Only traced tests can be hurried."""
        outcome = await self._run(check, "fault", tests, mix, hurry)
        return None if outcome.exit_code is None else _goes_as_before(check, tests, outcome)

    async def passing(self, check: Subject, tests: Sequence[str], mix: Mix) -> set[str] | None:
        """Those that pass in D and on this version too, or the command if it names no tests."""
        outcome = await self._run(check, "fault", tests, mix, goes_on=True)
        if outcome.exit_code is None:
            return None
        if not (wanted := tests or check.d.tests("passed")):
            return {check.command} if outcome.exit_code == check.d.exit_code else set()
        return set(outcome.tests("passed")).intersection(wanted)

    async def goes_by_times(self, check: Subject, files: Sequence[ChangedFile]) -> bool:
        """Whether its fixed tests fail once these files are merely written anew, as they were for the old code."""
        on_disk = ((file, self._project.root / file.path) for file in files)
        plain = ((file, path.lstat()) for file, path in on_disk if path.is_file() and not path.is_symlink())
        same = Mix(frozenset(), {f.path: f.new for f, found in plain if f.new and len(f.new) == found.st_size})
        # The second run is for a test that cannot pass alone.
        return await self.passes(check, check.fixed, same) is False and await self.passes(check, (), same) is False

    async def all_pass(self, checks: Sequence[Subject], mix: Mix) -> bool:
        for check in checks:
            if not await self.passes(check, (), mix):
                return False
        return True

    async def _run(
        self, check: Subject, aim: Aim, tests: Sequence[str], mix: Mix, hurry: bool = False, goes_on: bool = False
    ) -> CheckOutcome:
        budget, began = self._budget, time.monotonic()
        if budget.seconds is None or not self.has_time:
            return CheckOutcome(None)
        narrowed = tests if all(test in check.files for test in tests) else ()
        files, names = sorted({check.files[test] for test in narrowed}), sorted(set(map(short_name, narrowed)))
        options = Options(tuple(files), tuple(names), keep_going=True, forgive=check.d.forgiven, afresh=True)
        options = replace(options, one_failure=aim == "fault" and check.d.is_green and not goes_on)
        limit = _SLOWER * check.seconds + _GRACE_SECONDS[aim]
        limit = min(limit, check.seconds + 2 * self._traced_in + _HURRIED_GRACE_SECONDS) if hurry else limit
        outcome = await check.run_on(aim, options, mix, min(budget.seconds, limit))
        budget.seconds -= time.monotonic() - began
        return outcome


def _goes_as_before(check: Subject, tests: Sequence[str], outcome: CheckOutcome) -> bool:
    """It goes by the tests where it can, since a coverage tool or a formatter may object to what was planted."""
    d, now = check.d, outcome.results
    if outcome.exit_code is None or not d.tests("passed") or check.command in tests:
        return outcome.exit_code == d.exit_code
    if now is None or not now.complete:
        return False

    def named(run: CheckOutcome, ids: Sequence[str]) -> set[tuple[str | None, str]]:
        """Without parameters, which may differ from run to run."""
        return {(run.results.files.get(test) if run.results else None, short_name(test)) for test in ids}

    wanted = named(d, tests or d.tests("passed"))
    failing = named(outcome, outcome.failures) - named(d, d.failures)
    pairing = Pairing(d, None, set(check.files.values()))  # A title may hold an address or a temporary path.
    pairing.learn(outcome)
    passed = {name for run in (outcome, pairing.apply(outcome)) for name in named(run, run.tests("passed"))}
    return wanted <= passed and not (failing & wanted if tests else failing)
