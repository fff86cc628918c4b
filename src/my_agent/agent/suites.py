"""Which of the project's own suites a change calls for."""

import asyncio
import re
from collections.abc import Sequence

from my_agent.agent import changes
from my_agent.agent.run import Run
from my_agent.proof import test_paths
from my_agent.proof.discovery import find_suites, suites_left_out
from my_agent.proof.scripts.commands import Invocations
from my_agent.proof.versions import Diff

_ONLY_CHANGE_THE_OUTPUT = ("-q", "-v", "-vv")


async def own(run: Run) -> list[str]:
    """None for a change to prose. A model's check that is the same, and passed, stands for one."""
    diff = await _diff(run)
    if all(map(test_paths.is_prose, diff.paths)):
        return []
    # The old code says how its tests run, or a change could choose its own examiner.
    found = await asyncio.to_thread(
        lambda: find_suites(diff.old, ".", diff.paths) or find_suites(diff.new, ".", diff.paths)
    )
    passed = {
        _essence(check.result.command): check.result.command for check in run.state.standing_checks if not check.fails
    }
    return [passed.get(_essence(suite), suite) for suite in found]


async def left_out(run: Run, done: Sequence[str]) -> list[str]:
    """The suites of changed packages in which those that are `done` ran no test."""
    if not done or not run.state.skipped_checks.keys().isdisjoint(done):
        return []
    diff, results = await _diff(run), (run.outcomes[suite].d.results for suite in done if suite in run.outcomes)
    tested = {file for each in results if each for file in (*each.files.values(), *each.unloaded)}
    return await asyncio.to_thread(suites_left_out, diff.new, sorted(diff.paths), done, tested)


async def _diff(run: Run) -> Diff:
    work = [segment for segment in run.state.all_changes if not segment.by_check]
    return Diff(await changes.contents(run, await changes.between(run, work)), run.services.layout.root)


def _essence(command: str) -> object:
    """What is the same for two spellings of a plain command."""
    if not re.fullmatch(r"[\w ./-]+(&&[\w ./-]+)?", command):
        return command
    calls = Invocations(command, ".", ".").found
    return tuple((c.folder, c.program, *(w for w in c.arguments if w not in _ONLY_CHANGE_THE_OUTPUT)) for c in calls)
