"""Snapshots around a run's calls, the files that changed, and the findings in them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path

from my_agent.agent.run import Run
from my_agent.context.fitting import clip
from my_agent.i18n import joined, msg
from my_agent.models.events import CheckStarted, EvidenceGathered, IgnoredKept, SnapshotTaken, ToolStarted
from my_agent.models.evidence import Comparison, FileChange, Finding, Segment
from my_agent.process.terminal import split_check
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.files import MAX_FILE_BYTES
from my_agent.proof.findings.collect import find
from my_agent.proof.findings.keys import keys_of
from my_agent.proof.findings.watched import watched
from my_agent.proof.test_code import files_of_tests
from my_agent.proof.test_paths import is_prose
from my_agent.proof.versions import ChangedFile, Diff
from my_agent.proof.words import some
from my_agent.snapshots.changes import MIXED, sides
from my_agent.snapshots.store import SnapshotError
from my_agent.state.run import CheckState, RunState
from my_agent.state.threads import Scope, without_timings
from my_agent.workspace.patterns import matches

HEARTBEAT_SECONDS = 0.25


def _commands(state: RunState) -> tuple[str, ...]:
    rewritten = (check.result.rewritten for check in state.standing_checks if check.result.rewritten)
    return tuple(split_check(check)[0] for check in (*state.wanted_checks, *rewritten))


async def snapshot(run: Run, only: Sequence[Path] = (), *, ignored: bool = False) -> str:
    """Protected files and whatever the checks execute are in it, ignored or not. `Snapshots.take` has the rest."""
    snapshots, commands = run.services.snapshots, _commands(run.state)
    if (terms := (*run.state.started.protect, *commands)) != run.watched_for:
        snapshots.watch([*run.state.started.protect, *watched(commands, run.services.layout.root)])
        run.watched_for = terms
    now = await snapshots.take(run.state.snapshot, only, ignored=ignored)
    if (full := snapshots.full[now]) != run.state.full_of.get(now, now) and (ignored or run.state.full_of):
        run.commit(IgnoredKept(snapshot=now, full=full))
    return now


@asynccontextmanager
async def recorded(
    run: Run,
    scope: Scope,
    started: ToolStarted | CheckStarted,
    finish: Callable[[Segment], Awaitable[None]],
    only: Sequence[Path] = (),
) -> AsyncIterator[None]:
    """Snapshot, log, sync, act, snapshot. `finish` logs the end, however the action ends.

    `only` holds all the files that the action can change, if they are known."""
    take = partial(snapshot, run, only, ignored=not (only or run.state.kind.runs_in_copy))
    # In `verify` each check comes straight after a snapshot.
    before = (run.state.kind.runs_in_copy and run.state.snapshot) or await take()
    run.commit(started.model_copy(update={"snapshot": before}), scope)
    try:
        await asyncio.to_thread(run.log.sync)
        with _heartbeat(run):
            yield
        await finish(Segment(before=before, after=await take()))
    except BaseException:
        await finish(Segment(before=before, after=await take()))
        raise


@contextmanager
def _heartbeat(run: Run) -> Iterator[None]:
    """After a kill, the log's time tells what the call changed from what the user changed afterwards."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def beat() -> None:
        nonlocal timer
        timer = loop.call_later(HEARTBEAT_SECONDS, beat)
        with suppress(OSError):
            run.log.touch()

    timer = loop.call_later(HEARTBEAT_SECONDS, beat)
    try:
        yield
    finally:
        timer.cancel()


async def since_stop(run: Run, alive: float) -> tuple[str | None, tuple[str, ...]]:
    """The workspace as a resumed run finds it and, if a kill left a call open, the files changed after the kill."""
    state = run.state
    now = await snapshot(run, ignored=state.mid_mutation) if state.all_changes or state.mid_mutation else None
    if not (state.mid_mutation and state.full_snapshot):
        return now, ()
    return now, (await run.services.snapshots.since_kill(state.full_snapshot, alive, full=True)).later


async def drifted(run: Run) -> bool:
    """Record any change made outside a call. A run that has never touched the workspace does not look."""
    if run.state.snapshot is None or (now := await snapshot(run)) == run.state.snapshot:
        return False
    run.commit(SnapshotTaken(snapshot=now))
    return True


async def between(run: Run, segments: Sequence[Segment], *, raw: bool = False) -> list[FileChange]:
    return await run.services.snapshots.changes(segments, raw=raw)


async def unverified(run: Run) -> list[Segment]:
    """Earlier requests' changes, if this run changes or checks anything. They can count against it, never for it."""
    state = run.state
    if not (state.started.unverified and state.kind.may_revise) or state.only_talks:
        return []
    try:
        if state.snapshot is None:  # They may have been undone since.
            run.commit(SnapshotTaken(snapshot=await snapshot(run)))
        left = [change.path for change in await between(run, state.earlier_changes)]
    except SnapshotError as error:
        run.warn(msg("An earlier request's changes were never verified, and no longer can be. {why}", why=error))
        return []
    if left:
        run.warn(msg("An earlier request's changes are still unverified: {files}", files=some(left)))
    return state.earlier_changes if left and (state.edits or state.plan or state.wanted_checks) else []


async def entangled(run: Run) -> list[str]:
    """The files in which the user's edits cannot be told from an earlier request's."""
    left = await between(run, await unverified(run))
    return [c.path for c in left if not is_prose(c.path) and any(side and side.shared == MIXED for side in sides(c))]


async def taken_back(run: Run) -> set[str]:
    """The files in which the run has left no line as an earlier request changed it. Only their net change counts."""
    if not (earlier := await unverified(run)):
        return set()

    async def lines(segments: Sequence[Segment]) -> dict[str, set[bytes]]:
        files = await contents(run, await between(run, segments))
        return {f.path: set((f.old or b"").splitlines()) ^ set((f.new or b"").splitlines()) for f in files}

    left, now = await lines(earlier), await lines([*earlier, *run.state.all_changes])
    return {path for path in left if left[path].isdisjoint(now.get(path, ()))}.difference(await entangled(run))


async def with_unverified(run: Run, *, by_checks: bool = True, net: Collection[str] = ()) -> list[ChangedFile]:
    """The run's changed files and the earlier ones that it answers for, each from its oldest version that differs.

    The `net` paths count only if they differ from before the earlier requests."""
    changed: dict[str, FileChange] = {}
    for earlier in dict.fromkeys([(), tuple(await unverified(run))]):
        segments = [segment for segment in (*earlier, *run.state.all_changes) if by_checks or not segment.by_check]
        changed |= {c.path: c for c in await between(run, segments) if earlier or c.path not in net}
    return await contents(run, list(changed.values()))


async def protected_among(run: Run, segments: Sequence[Segment]) -> list[FileChange]:
    protect = run.state.started.protect
    changed = await between(run, segments, raw=True) if protect else []
    return [change for change in changed if matches(protect, change.path)]


async def gather(run: Run, accept: Sequence[str] = ()) -> None:
    """Commit the files changed and the findings. A finding that still stands keeps its id. `accept` holds keys."""
    state = run.state
    await asyncio.to_thread(run.services.redactor.learn_files)  # A change may hold a new file of secrets.
    ids = {(finding.kind, finding.path, finding.detail): finding.id for finding in state.findings}
    number, findings = state.findings_numbered, []
    back, mixed = await taken_back(run), await entangled(run)
    changed = await with_unverified(run, net=back)
    diff = await diff_of(run, changed)
    in_files = await _in_files(run, diff) if changed else []
    told = {finding.path for finding in in_files if finding.kind == "test_weakened"}
    planted = [finding for finding in (state.reach.findings if state.reach else ()) if finding.path not in told]
    planted = [finding for finding in planted if finding.path not in back or _loses_older_lines(finding, diff)]
    found = list(dict.fromkeys([*in_files, *planted, *_in_run(state)]))
    theirs = msg("This may be the user's own edit, made over an unfinished request's.")
    found = [f.model_copy(update={"detail": joined(" ", (f.detail, theirs))}) if f.path in mixed else f for f in found]
    for finding, key in zip(found, keys_of(found, diff), strict=True):
        if (id_ := ids.get((finding.kind, finding.path, finding.detail))) is None:
            number += 1
            id_ = f"f{number}"
        findings.append(finding.model_copy(update={"id": id_, "key": key, "accepted_by_user": key in accept}))
    files = tuple(change.path for change in await between(run, state.own_changes))
    lost = tuple(await run.services.snapshots.lost(state.undoable))
    if (files, tuple(findings), lost) != (state.files_changed, state.findings, state.beyond_undo):
        run.commit(EvidenceGathered(files_changed=files, findings=tuple(findings), beyond_undo=lost))


def _loses_older_lines(finding: Finding, diff: Diff) -> bool:
    old, new = (version.text(finding.path or "") for version in (diff.old, diff.new))
    return any(old.count(line) > new.count(line) for line in finding.old_lines)


async def contents(run: Run, changes: Sequence[FileChange]) -> list[ChangedFile]:
    async def read(ref: str | None) -> bytes | None:
        return None if ref is None else await run.services.snapshots.read(ref, MAX_FILE_BYTES)

    return [ChangedFile(change.path, await read(change.old), await read(change.new)) for change in changes]


async def diff_of(run: Run, changes: Sequence[ChangedFile], *latest: CheckOutcome) -> Diff:
    """With the files from which the run's checks have run tests. The `latest` outcomes are not the run's yet."""
    diff = Diff(changes, run.services.layout.root)
    outcomes = (*latest, *(outcome for each in run.outcomes.values() for outcome in (each.a, each.d)))
    tests = {test: file for each in outcomes if each and each.results for test, file in each.results.files.items()}
    return Diff(changes, diff.new.root, await asyncio.to_thread(files_of_tests, diff.new, tests)) if tests else diff


async def _in_files(run: Run, diff: Diff) -> list[Finding]:
    state = run.state
    compared = [check.comparison for check in state.standing_checks if check.comparison and state.checks_are_fresh]
    return await asyncio.to_thread(find, diff, _commands(state), compared)


def _still_failing(check: CheckState) -> str:
    command, comparison = check.result.command, check.comparison or Comparison()
    if comparison.by_test and (comparison.still_failing or comparison.failing):
        parts = [msg("`{command}` still fails.", command=command)]
        if comparison.failing:
            parts.append(msg("Not known to have failed before: {tests}.", tests=some(comparison.failing)))
        if comparison.still_failing:
            parts.append(msg("These failed before the run too: {tests}.", tests=some(comparison.still_failing)))
        return joined(" ", parts)
    words = {
        None: msg("`{command}` still fails.", command=command),
        True: msg("`{command}` still fails, and passed before the run.", command=command),
        False: msg("`{command}` still fails, and failed before the run too.", command=command),
    }[comparison.passed_before]
    ending = "\n".join(without_timings(check.result.output).strip().splitlines()[-8:])
    return joined("\n", [words, clip(ending, 1000)])


def _in_run(state: RunState) -> list[Finding]:
    dropped = [
        msg("A revision of the plan dropped the check `{command}`.", command=command)
        for command in state.dropped_checks
        if command not in state.user_checks
    ]
    for old, new in state.replaced_checks.items():
        dropped.append(msg("The executor replaced the check `{old}` with `{new}`.", old=old, new=new))
    findings = [Finding(kind="check_dropped", detail=detail) for detail in dropped]
    findings += [
        Finding(kind="check_failing", detail=_still_failing(check))
        for check in state.standing_checks
        if not check.result.passed and check.result.source == "model" and not (check.is_undecided or state.proof.broken)
    ]
    for call in state.denied:
        words = msg("Nobody could approve this call, so it did not run: {call}", call=clip(call, 500))
        findings.append(Finding(kind="approval_denied", detail=words))
    return findings
