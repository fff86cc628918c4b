"""The runs of a check, in the workspace or in a copy, and all that comparing them needs to know of the run."""

import asyncio
import re
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from my_agent.agent import changes
from my_agent.agent.run import Run
from my_agent.context.fitting import clip
from my_agent.copies import build_folders
from my_agent.copies.copy import Copy, empty_copy, overwrite, reverted_copy
from my_agent.git.run import Git
from my_agent.i18n import edited, joined, msg
from my_agent.models.errors import ToolError
from my_agent.models.events import Delta, ExtraRunStarted
from my_agent.models.evidence import Comparison, Doubt, ExtraRun, FileChange, Purpose, Segment
from my_agent.process.environment import withheld
from my_agent.process.shell import Author, Completed
from my_agent.process.spill import HEAD_BYTES, TAIL_BYTES, WHOLE_MB, shorten
from my_agent.process.terminal import split_check
from my_agent.proof import dependencies
from my_agent.proof.built import built_from, left_by_tests, stale_builds, written_since
from my_agent.proof.compare.cache import OutcomeCache, machine
from my_agent.proof.compare.comparer import compare
from my_agent.proof.compare.excuses import Surroundings
from my_agent.proof.compare.failures import Examined, examine
from my_agent.proof.compare.lab import Change, Check, Lab, Trial
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.reach.changed import ChangedCode
from my_agent.proof.recorder import Recorder
from my_agent.proof.runners.check_run import Options
from my_agent.proof.runners.totals import counts_a_failure
from my_agent.proof.split import Mix, Split
from my_agent.proof.words import some
from my_agent.snapshots.patches import is_stored
from my_agent.snapshots.store import SnapshotError
from my_agent.state.threads import Scope
from my_agent.store.redaction import MARKER
from my_agent.workspace.text import without_escapes

OUTPUT_BYTES = 8000
_PLACEHOLDER = "withheld-by-my-agent"
# Models pipe into these to shorten the output, which would make a check that cannot fail.
_ONLY_SHOWS = re.compile(r"(?<!\|)\|&?\s*(?:tail|head|tee|cat)\b[^|]*$")
_LOGGED_AS: dict[Scenario, ExtraRun] = {
    Scenario.OLD: "before",
    Scenario.OLD_TESTS: "old_tests",
    Scenario.NEW_TESTS: "new_tests",
    Scenario.NEW: "again",
    Scenario.IN_PLACE: "again",
    Scenario.EMPTY: "empty",
}


class CheckRuns(NamedTuple):
    """The runs of one check."""

    run: Run
    command: str
    runs: str
    """The command, or what a hook made of it."""
    source: Author
    scope: Scope
    on_output: Callable[[str], None] | None = None
    """Where its output goes, if not to the check on the screen."""
    on_end: Callable[[Completed], None] = lambda _: None
    earlier: Sequence[Segment] = ()
    """Changes from before the run, which its old code is to lack as well."""

    async def first(self, timeout: float | None = None) -> CheckOutcome:
        trial = Trial(Scenario.IN_PLACE, Options(keep_going=self.is_suite))
        return await self._placed(trial, [], {}, timeout or self.run.config.review.check_timeout)

    @property
    def is_suite(self) -> bool:
        return self.command in self.run.state.suites

    async def examine(self, d: CheckOutcome, during: Segment, began: float) -> Examined:
        """For a run that failed. `during` is what it changed, which the log does not hold yet."""
        lab, surroundings = await self._lab(d, during)
        if not self.run.state.kind.runs_in_copy:
            surroundings = surroundings._replace(left_behind=partial(written_since, self.run.services.layout, began))
        examined = await examine(lab, surroundings, d)
        if not _blame(examined)[0] and (whole := await self._with_unverified()):
            examined = _together(examined, await whole.examine(d, during, began), await changes.entangled(self.run))
        if d.timed_out and examined.a is None and self.run.config.proof.extra_runs:
            self._cache.put(self._key_if_slow, CheckOutcome(None))
        return examined

    async def compare(self, examined: Examined) -> Comparison:
        lab, surroundings = await self._lab(examined.d, None)
        old, installed = lab.change.old, self.run.state.started.installed
        keys = [self._key(old, installed, is_green) for is_green in (False, True)] if old != lab.change.new else []
        own = await compare(lab, surroundings, examined, next(filter(None, map(self._cache.get, keys)), None))
        if (whole := await self._with_unverified()) is None:
            return own
        found, back = await whole.compare(examined), await changes.taken_back(self.run)
        own = own.model_copy(update={"findings": tuple(each for each in own.findings if each.path not in back)})
        both = {name: (*getattr(own, name), *getattr(found, name)) for name in ("findings", "doubts")}
        return own.model_copy(update=both | {"files_exercised": found.files_exercised})

    async def _with_unverified(self) -> "CheckRuns | None":
        earlier = [] if self.earlier else await changes.unverified(self.run)
        return self._replace(earlier=earlier) if earlier else None

    async def planted(
        self, changed: Sequence[FileChange], purpose: Purpose, options: Options, mix: Mix, seconds: float
    ) -> CheckOutcome:
        """Run it on a copy with probes or a fault. The outcome is not kept, and decides nothing about the check."""
        return await self._extra(changed, None, Trial(Scenario.NEW, options), mix, seconds, purpose)

    @property
    def is_too_slow(self) -> bool:
        """Whether it has lately run out of time, on the old code too."""
        return self._cache.get(self._key_if_slow) is not None

    @property
    def _key_if_slow(self) -> object:
        return ("too slow", str(self.run.services.layout.root), self.command, self.run.config.review.check_timeout)

    async def _lab(self, d: CheckOutcome, during: Segment | None) -> tuple[Lab, Surroundings]:
        run, state = self.run, self.run.state
        now = during.after if during else state.snapshot or ""
        split, first, segments = None, None, [*self.earlier, *state.all_changes]
        if changed := await changes.between(run, segments) if state.mutations or self.earlier else []:
            diff = await changes.diff_of(run, await changes.contents(run, changed), d)
            split = await asyncio.to_thread(Split, diff, split_check(self.runs)[0])
            segments += filter(None, [during])
            changed = await changes.between(run, segments)
            # Where others' work came in between, the old code is like no snapshot.
            if await changes.between(run, [Segment(before=segments[0].before, after=now)], raw=True) == changed:
                first = segments[0].before
        last = state.checks.get(self.command)
        check = Check(
            self.command,
            is_users=self.source == "user",
            is_suite=self.is_suite,
            needs_proof=state.started.require_proof,
            always_compares=state.started.require_proof or state.kind.always_compares,
            broken_earlier=run.conversation.broken if state.kind.may_revise and not state.only_talks else (),
            known_broken=last.comparison.broken if last and last.comparison else (),
        )
        paths = [file.path for file in changed]
        change = Change(split, paths, first or now, now if state.mutations else "")
        if self.earlier:  # Its runs must not be taken for those of the run's own change.
            change = change._replace(old=f"whole {change.old}", new=f"whole {now}")
        if split:
            code = (change.old, frozenset(file for file in changed if file.path not in split.tests))
            change = change._replace(code=code, new_tests=lambda outcome: ChangedCode(split).new_tests(outcome))
        surroundings = Surroundings(
            withheld(run.services.shell.variables(self.source, is_check=True)),
            partial(self._not_reverted, changed),
            lambda: built_from(run.services.layout, paths, self._since()),
            partial(stale_builds, run.services.layout, paths),
            left_by_tests=lambda: left_by_tests(run.services.layout, split.diff.new, self._since()) if split else [],
            git_has_the_change=self._git_has_the_change,
            sandboxed=run.services.shell.sandboxed,
        )
        return Lab(check, change, run.extra_runs, partial(self._extra, changed, first)), surroundings

    def keep(self, snapshot: str, outcome: CheckOutcome) -> None:
        """Store what it gave on this content, so that one request's D is the next one's A."""
        if self.run.config.proof.extra_runs and outcome.exit_code is not None:
            installed = dependencies.installed(self.run.services.layout.root)
            self._cache.put(self._key(snapshot, installed, outcome.is_green), outcome)

    @property
    def _cache(self) -> OutcomeCache:
        return OutcomeCache(self.run.services.outcomes, self.run.services.redactor)

    def _key(self, snapshot: str, installed: dict[str, str], is_green: bool) -> object:
        """Only a pass serves another session, and only where no change or test could have written the entry."""
        run, shell, root = self.run, self.run.services.shell, self.run.services.layout.root
        is_shared = is_green and shell.sandboxed and not run.services.outcomes.is_relative_to(root)
        where = (str(root), shell.sandboxed, run.config.sandbox.network, installed, run.config.proof.junit)
        what = (self.runs, self.source, snapshot, machine(root, shell.variables(self.source, is_check=True)))
        return ("" if is_shared else run.state.started.session_id, where, what)

    @property
    def _beginning(self) -> tuple[float, dict[str, str]]:
        """When the change began, and the packages that were installed then."""
        state = self.run.state
        if self.earlier and (work := state.started.unverified):
            return datetime.fromisoformat(work.started_at).timestamp(), work.installed
        return datetime.fromisoformat(state.started_at).timestamp(), state.started.installed

    def _since(self) -> float:
        """When the old code was last the present one."""
        root, base = self.run.services.layout.root, self.run.state.started.base
        if base:
            return int(Git(root, root).text("rev-list", "-1", "--timestamp", base.commit).split()[0])
        return self._beginning[0]

    def _git_has_the_change(self) -> bool:
        root, base = self.run.services.layout.root, self.run.state.started.base
        return not base or bool(Git(root, root).text("diff-index", "--cached", "--name-only", base.commit))

    def _not_reverted(self, changed: Sequence[FileChange]) -> list[str]:
        run, started = self.run, self.run.state.started
        paths = [*(started.base.apart if started.base else ()), *(file.path for file in changed if not is_stored(file))]
        if run.state.kind.may_revise and (run.state.mutations or self.earlier):
            began, installed = self._beginning
            folders = dependencies.changed_since(installed, began)
            paths += [run.services.layout.show(Path(folder)) for folder in folders]
        return paths

    def _place(self, scenario: Scenario, reverted: Sequence[FileChange]) -> AbstractAsyncContextManager[Copy | None]:
        if scenario is Scenario.EMPTY:
            return empty_copy(self.run.services.snapshots)
        if scenario is Scenario.IN_PLACE and not self.run.state.kind.runs_in_copy:
            return nullcontext()
        return reverted_copy(self.run.services.snapshots, reverted)

    async def _extra(
        self,
        changed: Sequence[FileChange],
        first: str | None,
        trial: Trial,
        mix: Mix,
        seconds: float,
        purpose: Purpose | None = None,
    ) -> CheckOutcome:
        run = self.run
        run.commit(
            ExtraRunStarted(command=self.command, run=_LOGGED_AS[trial.scenario], purpose=purpose or trial.purpose),
            self.scope,
        )
        try:
            reverted = [change for change in changed if change.path in mix.revert]
            outcome = await self._placed(trial, reverted, mix.write, min(seconds, run.config.review.check_timeout))
        except (SnapshotError, OSError) as error:
            return CheckOutcome(None, unfinished=str(error))
        if first and trial == Trial(Scenario.OLD) and not run.state.kind.may_revise:
            self.keep(first, outcome)  # The next `verify` has the same old code.
        return outcome

    async def _placed(
        self, trial: Trial, reverted: Sequence[FileChange], files: Mapping[str, bytes], timeout: float
    ) -> CheckOutcome:
        bytecode = self.run.bytecode
        while True:
            async with self._place(trial.scenario, reverted) as copy:
                if copy is None:
                    return await self._build_and_execute(None, trial, (), (), timeout)
                await asyncio.to_thread(overwrite, copy, files, trial.without)
                await asyncio.to_thread(bytecode.lend, copy.path)
                if trial.spare_home:
                    copy.add_spare_home()
                began = time.time_ns()
                outcome = await self._build_and_execute(copy, trial, reverted, files, timeout)
                await asyncio.to_thread(bytecode.take_back, copy.path, began)
                outcome = replace(outcome, wrote_back=tuple(p for p in trial.without if (copy.path / p).is_file()))
                if copy.home:
                    return replace(outcome, wrote_home=copy.home.was_written)
                if not (outcome.exit_code and copy.packages.gives_up_overlays()):
                    return outcome

    async def _build_and_execute(
        self, copy: Copy | None, trial: Trial, reverted: Sequence[FileChange], written: Collection[str], timeout: float
    ) -> CheckOutcome:
        run, variables = self.run, dict.fromkeys(trial.placeholders, _PLACEHOLDER)
        if build_folders.VARIABLE not in self.runs:
            return await self._execute(copy, trial, variables, timeout)
        # Tests that are written into a file of code make another version, as probes and faults do not.
        mixed = trial.scenario if written and trial.scenario is not Scenario.NEW else None
        version = (self.runs, frozenset(reverted), mixed, trial.without, trial.placeholders, trial.spare_home)
        top = copy.path if copy else run.services.layout.root

        async def check(folder: Path) -> CheckOutcome:
            return await self._execute(copy, trial, variables | {build_folders.VARIABLE: str(folder)}, timeout)

        return await run.build_folders.run(run.state.snapshot, version, top, written, check)

    async def _execute(self, copy: Copy | None, trial: Trial, added: dict[str, str], timeout: float) -> CheckOutcome:
        def show(text: str) -> None:
            run.services.emit(Delta("output", text, step=self.scope.step))

        if MARKER in self.runs:
            why = msg("This check held a secret, which the log does not keep. Pass secrets in variables (shell.env).")
            return CheckOutcome(None, why, unfinished=why)
        run, (command, keys) = self.run, split_check(self.runs)
        shell, root, shows = run.services.shell, run.services.layout.root, self.on_output or show
        if self.source == "model" and _ONLY_SHOWS.search(command):
            command = f"set -o pipefail; {command}"
        folder, seen_as = copy.path if copy else root, root if shell.sandboxed else None
        with tempfile.TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True) as scratch:
            recorder = await asyncio.to_thread(
                Recorder, command, folder, Path(scratch).resolve(), run.config.proof.junit, trial.options, seen_as
            )
            variables = recorder.environment(shell.variables(self.source, is_check=True)) | added
            try:
                done = await shell.run(
                    command,
                    by=self.source,
                    env=variables,
                    timeout=timeout,
                    on_output=shows,
                    keys=keys,
                    copy=copy,
                    has_results=True,
                )
            except ToolError as error:
                return CheckOutcome(None, str(error), unfinished=str(error))
            self.on_end(done)
            text = shorten(done.whole, HEAD_BYTES, TAIL_BYTES) if done.is_cut and done.timed_out else done.whole
            results = await asyncio.to_thread(recorder.read, text)
            if done.is_cut and not done.timed_out and results != await asyncio.to_thread(recorder.read, ""):
                why = msg("It printed over {n} MB, so not all its results could be read.", n=WHOLE_MB)
                return CheckOutcome(None, why, unfinished=why)
        output = edited(done.output, lambda text: clip(without_escapes(text), OUTPUT_BYTES))
        if self.is_suite and done.exit_code == 0 and results is None and counts_a_failure(done.output):
            note = msg("It exited with 0, but its own totals count a failure, so it is taken to have failed.")
            return CheckOutcome(1, joined("\n", [output, msg("[{note}]", note=note)]))
        why_not = output if done.exit_code is None else ""
        if done.timed_out:
            setting = "proof.max_seconds" if timeout < run.config.review.check_timeout else "review.check_timeout"
            why_not = msg("Stopped after {seconds:g} s ({setting}).", seconds=timeout, setting=setting)
            output = joined("\n", [output, msg("[{note}]", note=why_not)])
        return CheckOutcome(done.exit_code, output, results, unfinished=why_not, timed_out=done.timed_out)


def _together(own: Examined, whole: Examined, entangled: Sequence[str]) -> Examined:
    """A failure that only the earlier changes may explain is never passed over, even where there is no telling."""
    worse = own if entangled else max(own, whole, key=_blame)
    mine, found, kept = (each.comparison or Comparison() for each in (own, whole, worse))
    unclear = (*found.undecided, *((*found.broken, *found.failing) if entangled else ()))
    if kept.broken or not (tests := [test for test in unclear if test not in (*mine.undecided, *mine.failing)]):
        return worse
    cause: str = msg("{tests} fails, and an unfinished request may have broken it.", tests=some(tests))
    if entangled:
        cause = joined(" ", (cause, msg("Its edits to {files} overlap with yours.", files=some(entangled))))
    doubt = Doubt(kind="unfinished_request", cause=cause, next_step=msg("Make it pass, or start a new session."))
    update = {
        "undecided": tuple(dict.fromkeys((*kept.undecided, *tests))),
        "still_failing": tuple(test for test in kept.still_failing if test not in tests),
        "doubts": (doubt, *mine.doubts),
        "messages": found.messages | kept.messages,
    }
    return worse._replace(comparison=kept.model_copy(update=update))


def _blame(examined: Examined) -> tuple[int, int, bool]:
    """How much it holds against the change, the worst first."""
    found = examined.comparison or Comparison()
    return len(found.broken), len(found.failing), bool(found.doubts)
