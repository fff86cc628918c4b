"""Comparing a check with and without the change: which extra runs to make, and what they show."""

import asyncio
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Self

from my_agent.agent import changes
from my_agent.agent.check_runs import Check
from my_agent.agent.extra_runs import ExtraRuns
from my_agent.agent.run import Run
from my_agent.context.fitting import clip
from my_agent.i18n import msg
from my_agent.models.evidence import Comparison, FileChange, Segment
from my_agent.process.hints import is_refused_write
from my_agent.process.terminal import split_check
from my_agent.proof import dependencies
from my_agent.proof.compare.changed_tests import ChangedTests
from my_agent.proof.compare.four_runs import CheckOutcome, FourRuns
from my_agent.proof.split import Split
from my_agent.proof.versions import Diff
from my_agent.proof.words import some

MESSAGES_KEPT = 10
_LEFT_OVER = re.compile(r"File exists|already exists|EEXIST|AlreadyExists", re.I)
_MISSING = re.compile(r"No such file|ENOENT|does not exist|NoSuchFile|FileNotFound", re.I)


class Comparer:
    def __init__(
        self, run: Run, check: Check, changed: Sequence[FileChange], split: Split | None, now: str, first: str | None
    ) -> None:
        """`split` is None if the run changed nothing, and then there is no other code to run."""
        self._run = run
        self._check = check
        self._paths = [change.path for change in changed]
        self._split = split
        self._first = first
        self.extra = ExtraRuns(run, check, changed, now)

    @classmethod
    async def of(cls, run: Run, check: Check, during: Segment | None = None) -> Self:
        """`during` is what the check has just changed, which the log does not hold yet."""
        state = run.state
        now = during.after if during else state.snapshot or ""
        changed = await changes.between(run, state.all_changes) if state.mutations else []
        if not changed:
            return cls(run, check, [], None, now, None)
        diff = Diff(await changes.contents(run, changed), run.services.layout.root)
        split = await asyncio.to_thread(Split, diff, split_check(check.runs)[0])
        segments = [*state.all_changes, *filter(None, [during])]
        changed = await changes.between(run, segments)
        # Where others' work came in between, the old code is like no snapshot.
        whole = Segment(before=segments[0].before, after=now)
        return cls(
            run,
            check,
            changed,
            split,
            now,
            whole.before if await changes.between(run, [whole], raw=True) == changed else None,
        )

    async def on_failure(self, d: CheckOutcome, known_broken: Sequence[str]) -> tuple[FourRuns, Comparison]:
        """Only A, and D again if that would blame a test for the first time."""
        runs = self._runs(d, await self._baseline(d))
        if runs.broken and self.extra.reused:
            runs = self._runs(d, await self.extra.before(self._first, afresh=True))
        confirmed, flaky = set(known_broken), list[str]()
        if not confirmed.issuperset(runs.broken) and (again := await self.extra.again()):
            d, flaky = d.confirmed_by(again)
            runs = self._runs(d, runs.a)
            confirmed.update(self._runs(again, runs.a).broken)
        return runs, await self._failures(runs, [test for test in runs.broken if test in confirmed], flaky)

    async def whole(self, d: CheckOutcome, earlier: Comparison | None) -> Comparison:
        """`earlier` is what `on_failure` found."""
        split, check = self._split, self._check
        if split is None:
            runs = self._runs(d, d, d, d)
        elif check.source == "user" and d.exit_code == 0 and not self._has_tests(d) and not self._tries_everything:
            self._note(
                msg(
                    "`{command}` names no tests, so only --require-proof runs it on the old code.",
                    command=check.command,
                )
            )
            runs = self._runs(d, None)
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

    @property
    def _tries_everything(self) -> bool:
        started = self._run.state.started
        return started.require_proof or started.base is not None

    def _has_tests(self, d: CheckOutcome) -> bool:
        return d.results is not None or bool(self._split and self._split.starts_a_runner)

    def _is_new(self, d: CheckOutcome, split: Split) -> bool:
        """The run wrote the check's own script, so with the old tests there is nothing to run."""
        return not self._has_tests(d) and any(not split.diff.old.has(path) for path in split.scripts & split.tests)

    async def _baseline(self, d: CheckOutcome) -> CheckOutcome | None:
        if (split := self._split) is None:
            return d
        if self._is_new(d, split):
            return await self.extra.mixed("new_tests", split.old_code_new_tests(self._paths), ())
        return await self.extra.before(self._first)

    async def _all_four(self, d: CheckOutcome, split: Split) -> FourRuns:
        a = await self._baseline(d)
        if not split.touched:
            return self._runs(d, a, d, a)
        if self._is_new(d, split):
            return self._runs(d, a, None, a)
        old, new, narrow = split.diff.old, split.diff.new, False
        if d.results and a and a.results and bool(await asyncio.to_thread(split.is_self_contained)):
            known = self._runs(d, a).files
            narrow = all(test in known for results in (a.results, d.results) for test in results.tests)
            if narrow and split.touched.isdisjoint({*known.values(), *a.results.unloaded, *d.results.unloaded}):
                return self._runs(d, a, d, a)
        in_b, in_c = (sorted(filter(version.has, split.touched)) if narrow else [] for version in (old, new))
        if split.only_tests:
            return self._runs(d, a, a, d)
        c = (
            a
            if narrow and not in_c
            else await self.extra.mixed("new_tests", split.old_code_new_tests(self._paths), in_c)
        )
        b = d if narrow and not in_b else await self.extra.mixed("old_tests", split.new_code_old_tests(), in_b)
        return self._runs(d, a, b, c)

    def _runs(
        self, d: CheckOutcome, a: CheckOutcome | None, b: CheckOutcome | None = None, c: CheckOutcome | None = None
    ) -> FourRuns:
        run, split = self._run, self._split
        only_talks = split is None and run.state.analysis and run.state.analysis.route == "direct_response"
        earlier = () if only_talks or run.state.started.base else run.conversation.broken
        touched = split.touched if split else ()
        return FourRuns(self._check.command, d, a, b, c, touched, earlier, self._check.source == "user")

    def _may_be_the_copy(self, why: str) -> bool:
        """A copy holds what the check left behind, and with no sandbox lacks what lies beside the workspace."""
        if self._run.state.started.base:  # Every run of `verify` is in a copy.
            return False
        return bool(_LEFT_OVER.search(why) or (_MISSING.search(why) and not self._run.services.shell.sandboxed))

    async def _fail_in_any_copy(self, runs: FourRuns) -> list[str]:
        """Those that look fixed only because the old code ran in a copy."""
        suspects = [test for test in runs.fixed if runs.c and self._may_be_the_copy(runs.c.why(test))]
        if not suspects:
            return []
        control = await self.extra.unchanged_copy()
        passing = {*runs.tests(control, "passed"), *([runs.command] if control and control.exit_code == 0 else ())}
        if doubted := [test for test in suspects if test not in passing]:
            self._note_copy(doubted)
        return doubted

    def _note_copy(self, tests: Sequence[str]) -> None:
        self._note(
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
        if old and not self.extra.reused and await asyncio.to_thread(lambda: self._dependencies_changed):
            self._note(msg("The run changed the installed packages, so which tests failed before it is not known."))
            old, a = [], None
        if doubted := [t for t in old if a and self._may_be_the_copy(a.why(t)) and not self._may_be_the_copy(d.why(t))]:
            self._note_copy(doubted)
            old = [test for test in old if test not in doubted]
        if self._run.services.shell.sandboxed and (stopped := [t for t in old if is_refused_write(d.why(t))]):
            self._note(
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
            messages={
                t: clip(messages[t], 1000) for t in [t for t in (*broken, *failing) if t in messages][:MESSAGES_KEPT]
            },
            flaky=tuple(flaky),
            not_known=tuple(self.extra.not_known),
        )

    @cached_property
    def _dependencies_changed(self) -> bool:
        state = self._run.state
        began = datetime.fromisoformat(state.started_at).timestamp()
        could_have = state.mutations and not state.started.base
        return bool(could_have) and dependencies.changed_since(state.started.installed, began)

    def _note_gaps(self, runs: FourRuns) -> None:
        command, before, now = self._check.command, runs.a and runs.a.results, runs.d.results
        if runs.by_test and runs.a and self._split and not (before and before.complete):
            self._note(msg("The results of `{command}` on the old code could not be read in full.", command=command))
        elif before and now and (mended := sorted(before.unloaded - now.unloaded)):
            names = ", ".join(mended[:5])
            self._note(
                msg("{names} did not load or build before the change, so its tests have no old result.", names=names)
            )
        if before and runs.c and runs.c.results is None and not runs.unloaded_on_old_code:
            self._note(msg("`{command}` gave no results with the new tests on the old code.", command=command))
        if (runs.by_test or self._has_tests(runs.d)) and not (now and now.complete):
            self._note(msg("The results of `{command}` could not be read in full.", command=command))
        elif now and now.stopped_early:
            self._note(msg("`{command}` stopped at a failure, so the tests after it did not run.", command=command))

    async def _vouches(self, runs: FourRuns) -> bool:
        d, command = runs.d, self._check.command
        if self._check.source == "user" or d.exit_code != 0:
            return True
        if d.results and not (d.count("passed") or d.failures or d.results.unnamed):
            self._note(msg("`{command}` ran no test, so it vouches for nothing.", command=command))
            return False
        if (d.results and d.results.complete and not d.failures) or (runs.c and runs.c.exit_code):
            return True
        empty = await self.extra.in_an_empty_folder() if self._run.state.mutations else None
        if empty and empty.exit_code == 0:
            self._note(
                msg("`{command}` also passes without the project's files, so it vouches for nothing.", command=command)
            )
        return bool(empty and empty.exit_code)

    def _note(self, words: str) -> None:
        self.extra.not_known[words] = None
