"""The project's own suites for a change. Each candidate is run as a check, until one shows that it runs real tests."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from pathlib import Path

from my_agent.agent import changes
from my_agent.agent.run import Run
from my_agent.i18n import msg
from my_agent.models.events import CheckFinished, SuitesFound
from my_agent.proof import dependencies, test_paths
from my_agent.proof.compare.cache import OutcomeCache
from my_agent.proof.compare.failures import Examined
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.discovery.candidates import in_folder
from my_agent.proof.discovery.packages import Package, Packages
from my_agent.proof.runners.base import Suite
from my_agent.proof.scripts.commands import Invocations
from my_agent.proof.scripts.trace import Trace
from my_agent.proof.versions import Diff

_ONLY_CHANGE_THE_OUTPUT = ("-q", "-v", "-vv")
_ASK_SECONDS = 30

RunChecks = Callable[[Run, Sequence[str]], Awaitable[list[CheckFinished]]]


async def run_own_suites(run: Run, run_checks: RunChecks, start: str = ".") -> list[CheckFinished]:
    """Test the package at `start`, and each changed one that this leaves out. A run tests no change to prose."""
    state = run.state
    diff = Diff(await changes.with_unverified(run, by_checks=False), run.services.layout.root)
    search = _Search(run, run_checks, diff)
    if not (state.kind.may_revise and all(map(test_paths.is_prose, diff.paths))):
        await search.through(start)
    if tuple(search.kept) != state.found_suites:
        run.commit(SuitesFound(commands=tuple(search.kept)))
    return [search.results[command] for command in search.kept if command in search.results]


class _Search:
    def __init__(self, run: Run, run_checks: RunChecks, diff: Diff) -> None:
        self.kept: dict[str, None] = {}
        self.results: dict[str, CheckFinished] = {}
        self._run, self._run_checks, self._diff = run, run_checks, diff
        base = run.state.started.base
        self._packages = Packages(diff.old, diff.new, sorted({*diff.paths, *(base.apart if base else ())}))
        self._memory = OutcomeCache(run.services.outcomes, run.services.redactor)
        self._loop = asyncio.get_running_loop()
        self._ask = cache(self._answer)
        self._failed: list[str] = []

    async def through(self, start: str) -> None:
        first = await asyncio.to_thread(self._packages.first, start)
        done: set[Package] = set()
        pending = first
        # What one suite runs may spare the next package a suite of its own, so they are taken one at a time.
        while pending and self._run.state.skipped_checks.keys().isdisjoint(self.kept):
            await self._test(pending[0])
            done.add(pending[0])
            tested = {file for command in self.kept for file in _files(self._run.outcomes.get(command))}
            left_out = await asyncio.to_thread(self._packages.left_out, tested)
            pending = [package for package in (*first, *left_out) if package not in done]
        if not self.kept:
            self.kept = dict.fromkeys(self._failed[:1])

    async def _test(self, package: Package) -> None:
        """Keep the first candidate that runs its tests, and every earlier one that worked on either side."""
        found = await asyncio.to_thread(self._packages.candidates, package, self._ask)
        failed: dict[str, CheckOutcome] = {}
        passed: list[str] = []
        for suite in sorted(found, key=lambda suite: self._memory.get(self._key(suite.command)) is not None):
            command = await self._try(suite)
            examined = self._run.outcomes.get(command) if command in self.results else None
            if examined and _never_worked(examined):
                failed[command] = examined.d
                self._memory.put(self._key(suite.command), CheckOutcome(None))
                continue
            if examined and passed and examined.d.exit_code == 0 and _found_no_test(examined.d):
                continue
            self.kept[command] = None
            if examined is None or examined.d.exit_code is None or _tests(examined, package):
                return
            if not _has_passed_a_test(examined.d):
                passed.append(command)
        self._failed += failed
        # A demo that passes must not stand for tests that are there and cannot run.
        is_hidden = any(d.failures for d in failed.values()) or not self._may_test_unread(passed, package)
        if failed and is_hidden and await asyncio.to_thread(self._packages.is_needed, package):
            self.kept[max(failed, key=lambda command: bool(failed[command].failures))] = None

    async def _try(self, suite: Suite) -> str:
        """Returns the command that ran. A model's check that is the same, and passed, stands for it."""
        state = self._run.state
        passed = (check.result.command for check in state.standing_checks if not check.fails)
        command = next((each for each in passed if _essence(each) == _essence(suite.command)), suite.command)
        if command not in self.results:
            if command not in state.found_suites:
                why = msg("Trying `{command}`: {why}.", command=command, why=suite.why)
                self._run.commit(SuitesFound(commands=(*state.found_suites, command), why=why))
            for result in await self._run_checks(self._run, [command]):
                self.results[command] = result
        return command

    def _may_test_unread(self, commands: list[str], package: Package) -> bool:
        """Whether these, which gave no results by test, may have run its tests. Python's runners are all read."""
        words = (word for call in Trace(commands, self._diff.old, usual=False).commands for word in call.words)
        return bool(commands) and (package.language != "python" or any(map(test_paths.is_test_code, words)))

    def _key(self, command: str) -> object:
        """A candidate is known not to work only for the same old code, packages and names of variables."""
        state, root, shell = self._run.state, self._run.services.layout.root, self._run.services.shell
        old = state.all_changes[0].before if state.all_changes else ""
        setting = (dependencies.installed(root), sorted(shell.variables("user")), shell.sandboxed)
        return ("runs no test", str(root), command, old, setting)

    def _answer(self, folder: Path, question: str) -> str:
        """Ask a tool where its environment is, from another thread. A project's plugins may run, so it is a command."""
        state, shell = self._run.state, self._run.services.shell
        if state.kind.may_revise and not (shell.sandboxed or state.started.mode == "yolo"):
            return ""
        if state.started.base:  # Tools go by the real folder's path, and `--head` works in a copy.
            folder = Path(state.started.workspace, folder.relative_to(self._run.services.layout.root))
        asked = shell.run(in_folder(str(folder), question), by="user", timeout=_ASK_SECONDS, keep_bytecode=True)
        done = asyncio.run_coroutine_threadsafe(asked, self._loop).result(2 * _ASK_SECONDS)
        return done.output if done.exit_code == 0 else ""


def _has_passed_a_test(outcome: CheckOutcome | None) -> bool:
    return bool(outcome and outcome.results and (outcome.tests("passed") or outcome.results.unnamed))


def _found_no_test(outcome: CheckOutcome) -> bool:
    return outcome.results is not None and not (outcome.results.tests or outcome.results.unnamed)


def _never_worked(examined: Examined) -> bool:
    """Whether it fails on both sides with no test passing. Failing tests count where the old code had none to run."""
    d, a, _ = examined
    if not (d.exit_code and a and a.exit_code) or _has_passed_a_test(d) or _has_passed_a_test(a):
        return False
    return bool(a.failures) or not d.tests("failed")


def _tests(examined: Examined, package: Package) -> bool:
    """Whether it ran tests of this package's language, on either side."""
    languages = set(map(test_paths.language, _files(examined)))
    is_ours = not (languages and package.language) or not languages.isdisjoint((package.language, None))
    return is_ours and bool(examined.d.tests("failed") or any(map(_has_passed_a_test, (examined.d, examined.a))))


def _files(examined: Examined | None) -> list[str]:
    results = examined.d.results if examined else None
    return [*results.files.values(), *results.unloaded] if results else []


def _essence(command: str) -> object:
    """What is the same for two spellings of a plain command."""
    if not (plain := re.fullmatch(r"((?:\w+=[\w./-]* )*)[\w ./-]+(&&[\w ./-]+)?", command)):
        return command
    calls = Invocations(command, ".", ".").found
    words = ((c.folder, c.program, *(w for w in c.arguments if w not in _ONLY_CHANGE_THE_OUTPUT)) for c in calls)
    return plain[1], *words
