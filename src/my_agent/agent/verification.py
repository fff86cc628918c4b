"""A run that only reviews: the checks, findings and verdict for a change that someone else made."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from my_agent.agent import changes, prompt_sections
from my_agent.agent.checks import compare_checks, run_again, run_checks
from my_agent.agent.halt import Halt
from my_agent.agent.roles import review
from my_agent.agent.roles.judge import judge
from my_agent.agent.run import Run
from my_agent.agent.suites import run_own_suites
from my_agent.context.fitting import clip, sections
from my_agent.git.change import GitChange, departures, find_change
from my_agent.git.repository import find_repository
from my_agent.i18n import msg
from my_agent.models.events import NoteAdded, SnapshotTaken
from my_agent.models.evidence import Segment
from my_agent.models.states import Reason, State
from my_agent.proof import test_paths
from my_agent.proof.versions import ChangedFile
from my_agent.proof.words import some
from my_agent.state.run import RunState
from my_agent.store.names import file_name
from my_agent.workspace.locks import locked
from my_agent.workspace.walk import project_top

NOTED_TOKENS = 6000
_POLL_SECONDS = 0.2
_LOG_OR_SWAP_FILE = re.compile(r"(\.log|(^|/)nohup\.out|(^|/)\.[^/]+\.sw[op])$")


async def verify(run: Run, change: GitChange, judged: bool, start: str | None, accept: Sequence[str]) -> None:
    """`start` is the folder from which to look for the project's suites, where the user named no check."""
    run.move(State.REVIEWING)
    root = run.services.layout.root
    async with _turn(run) as waited:
        present = await asyncio.to_thread(find_change, root, change.commit) if waited else change
        untested = await _test(run, present, start)
    if change.head:
        edited = await asyncio.to_thread(departures, root, change.head)
        untested = untested or [path for path in edited if not _LOG_OR_SWAP_FILE.search(path)]
    await changes.gather(run, accept)
    for key in sorted({*accept} - {finding.key for finding in run.state.findings}):
        run.warn(msg("No finding has the key {key}. A key changes with the edits that it covers.", key=key))
    try:
        await _rule(run, judged, untested)
    finally:
        _note(run)
    run.move(State.COMPLETED)


@asynccontextmanager
async def _turn(run: Run) -> AsyncIterator[bool]:
    """Wait for any other `verify` in this repository, since their tests may share a port. Yields whether it waited."""
    root, waited = Path(run.state.started.workspace), False
    repository = next(iter(find_repository(project_top(root)).folders), root)
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(
                    locked(run.services.outcomes / f"{file_name(str(repository))}.lock", create=True, wait=0)
                )
                break
            except BlockingIOError:
                run.warn(msg("Waiting for another `verify` in this repository."))
                waited = True
                await asyncio.sleep(_POLL_SECONDS)
        yield waited


async def _test(run: Run, change: GitChange, start: str | None) -> list[str]:
    """Run and compare the checks. Returns the files that kept changing meanwhile."""
    for sentence in change.left_out:
        run.warn(sentence)
    if change.old:
        now = await changes.snapshot(run)
        run.commit(SnapshotTaken(snapshot=await run.services.snapshots.without(now, change)))
        run.commit(SnapshotTaken(snapshot=now))
    earlier = len(run.state.all_changes)
    results = await (run_own_suites(run, run_checks, start) if start else run_checks(run, run.state.user_checks))
    if untested := await _compare(run, change, earlier):
        run.warn(msg("These changed while the tests ran, so they run again: {files}", files=some(untested)))
        earlier = len(run.state.all_changes)
        await run_again(run, results)
        untested = await _compare(run, change, earlier)
    return untested


async def _compare(run: Run, change: GitChange, earlier: int) -> list[str]:
    """Returns the files that someone has changed since the run had `earlier` segments."""
    await compare_checks(run)
    if run.state.snapshot is None:
        return []
    since = Segment(before=run.state.snapshot, after=await changes.snapshot(run))
    changed = await changes.between(run, [*run.state.all_changes[earlier:], since], raw=True)
    root = run.services.layout.root
    untested = [file.path for file in await changes.contents(run, changed) if not _is_a_log(file, root, change)]
    if untested and since.after != since.before:  # Recording a log's growth would make the checks stale.
        run.commit(SnapshotTaken(snapshot=since.after))
    return untested


def _is_a_log(file: ChangedFile, root: Path, change: GitChange) -> bool:
    """Also an editor's swap file, and whatever this command's own output goes to, directly or through `tee`."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), (root / file.path).stat()):
                return True
    is_new = file.old is None or (file.path in change.old and change.old[file.path] is None)
    is_growing_text = is_new and file.path.endswith(".txt") and (file.new or b"").startswith(file.old or b"")
    return bool(is_growing_text or _LOG_OR_SWAP_FILE.search(file.path)) and not test_paths.is_test_data(file.path)


async def _rule(run: Run, judged: bool, untested: list[str]) -> None:
    await review.refuse_protected(run)
    if untested and run.state.proof.level != "refuted":
        words = msg("These kept changing while the tests ran: {files}", files=some(untested))
        raise Halt(Reason.FILES_CHANGING, words, State.NEEDS_INPUT)
    if not judged and _found_nothing_that_works(run.state):
        words = msg(
            "No command ran a test here. Tried: {commands}. "
            "Install what the tests need, or name their command with --suite CMD.",
            commands="; ".join(f"`{command}`" for command in run.state.checks),
        )
        raise Halt(Reason.NO_TESTS, words)
    review.refuse_facts(run.state)
    if judged:
        await judge(run)
    review.conclude(run)


def _found_nothing_that_works(state: RunState) -> bool:
    proof = state.proof
    is_idle = proof.level == "inconclusive" and {doubt.kind for doubt in proof.doubts} <= {"never_worked", "no_tests"}
    return bool(state.found_suites) and is_idle and not (proof.ran or state.unaccepted)


def _note(run: Run) -> None:
    """What the next request in the session needs, in order to be as short as "fix that"."""
    state, base = run.state, run.state.started.base
    facts = sections(
        NOTED_TOKENS,
        files_changed=clip(prompt_sections.bullets(state.files_changed), 3000),
        checks=prompt_sections.checks_text(state),
        proof=prompt_sections.proof_text(state),
        findings=prompt_sections.bullets(map(prompt_sections.finding_text, state.findings)),
    )
    lead = f"[The user ran `verify` on the change since commit {base and base.commit}. You did not make that change.]"
    run.commit(NoteAdded(kind="brief", text=f"{lead}\n\n{facts}"))
