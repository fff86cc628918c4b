"""The extra runs of a check: on the old code, with the old tests, a second time, and in an empty folder."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext

from my_agent.agent.changes import as_it_was
from my_agent.agent.check_runs import Check, execute
from my_agent.agent.run import Run
from my_agent.copies.copy import Copy, empty_copy, overwrite
from my_agent.i18n import msg
from my_agent.models.events import ExtraRunStarted
from my_agent.models.evidence import ExtraRun, FileChange
from my_agent.proof import dependencies
from my_agent.proof.compare.cache import OutcomeCache
from my_agent.proof.compare.four_runs import CheckOutcome
from my_agent.proof.split import Mix
from my_agent.snapshots.store import SnapshotError


def keep(run: Run, check: Check, snapshot: str, outcome: CheckOutcome) -> None:
    """This request's D is the next one's A."""
    if run.config.proof.extra_runs and outcome.exit_code is not None:
        _cache(run).put(_key(run, check, snapshot, dependencies.installed(run.services.layout.root)), outcome)


def _cache(run: Run) -> OutcomeCache:
    return OutcomeCache(run.services.outcomes, run.services.redactor)


def _key(run: Run, check: Check, snapshot: str, installed: dict[str, str]) -> object:
    """Within a session only: what a test needs besides files, such as a database, may differ in another."""
    where = (str(run.services.layout.root), run.services.shell.sandboxed, installed, run.config.proof.junit)
    return (run.state.started.session_id, where, check.runs, check.source, snapshot)


class ExtraRuns:
    """Each gives None if its result is not known, and says why in `not_known`."""

    def __init__(self, run: Run, check: Check, changes: Sequence[FileChange], snapshot: str) -> None:
        self._run = run
        self._check = check
        self._changes = changes
        self._snapshot = snapshot
        self.not_known: dict[str, None] = {}
        self.reused = False
        """Whether A came from an earlier request."""

    async def before(self, first_snapshot: str | None, afresh: bool = False) -> CheckOutcome | None:
        """`first_snapshot` is that of the old code, if it has one."""
        made = (self._check.runs, "before", first_snapshot or self._snapshot)
        run, key = self._run, _key(self._run, self._check, first_snapshot or "", self._run.state.started.installed)
        kept = _cache(run).get(key) if first_snapshot and not afresh and made not in run.extra_outcomes else None
        self.reused = kept is not None
        if kept:
            return kept
        outcome = await self._once(made, "before", Mix(frozenset(change.path for change in self._changes), {}))
        if outcome and first_snapshot and run.state.started.base:  # The next `verify` has the same old code.
            _cache(run).put(key, outcome)
        return outcome

    async def mixed(self, which: ExtraRun, mix: Mix, only: Sequence[str]) -> CheckOutcome | None:
        return await self._once((self._check.runs, which, self._snapshot), which, mix, only)

    async def in_an_empty_folder(self) -> CheckOutcome | None:
        return await self._once((self._check.runs, "empty", ""), "empty", None)

    async def unchanged_copy(self) -> CheckOutcome | None:
        return await self.mixed("again", Mix(frozenset(), {}), ())

    async def again(self) -> CheckOutcome | None:
        outcome = await self._execute("again", nullcontext())
        return outcome and self._finished("again", outcome)

    async def _once(
        self, key: tuple[str, str, str], which: ExtraRun, mix: Mix | None, only: Sequence[str] = ()
    ) -> CheckOutcome | None:
        made, services = self._run.extra_outcomes, self._run.services
        if key not in made:
            reverted = [change for change in self._changes if mix and change.path in mix.revert]
            copy = as_it_was(self._run, reverted) if mix else empty_copy(services.layout)
            if (outcome := await self._execute(which, copy, mix, only)) is None:
                return None
            made[key] = outcome
        return self._finished(which, made[key])

    async def _execute(
        self,
        which: ExtraRun,
        copy: AbstractAsyncContextManager[Copy | None],
        mix: Mix | None = None,
        only: Sequence[str] = (),
    ) -> CheckOutcome | None:
        run, began = self._run, time.monotonic()
        if not run.config.proof.extra_runs:
            return self._unknown(which, msg("proof.extra_runs is off"))
        if (left := run.config.proof.max_seconds - run.extra_seconds) <= 0:
            return self._unknown(which, msg("the time for extra runs is spent (proof.max_seconds)"))
        run.commit(ExtraRunStarted(command=self._check.command, run=which), self._check.scope)
        try:
            async with copy as folder:
                if folder and mix:
                    await asyncio.to_thread(overwrite, folder, mix.write)
                return await execute(run, self._check, min(left, run.config.review.check_timeout), folder, only)
        except (SnapshotError, OSError) as error:
            return self._unknown(which, str(error))
        finally:
            run.extra_seconds += time.monotonic() - began

    def _finished(self, which: ExtraRun, outcome: CheckOutcome) -> CheckOutcome | None:
        if outcome.exit_code is not None:
            return outcome
        return self._unknown(which, outcome.output.strip().rpartition("\n")[2].strip("[]"))

    def _unknown(self, which: ExtraRun, why: str) -> CheckOutcome | None:
        what = {
            "before": msg("on the old code"),
            "old_tests": msg("with the old tests"),
            "new_tests": msg("with the new tests on the old code"),
            "again": msg("a second time"),
            "empty": msg("in an empty folder"),
        }[which]
        words = msg(
            "`{command}` has no result {what}: {why}.", command=self._check.command, what=what, why=why.rstrip(".")
        )
        self.not_known[words] = None
        return None
