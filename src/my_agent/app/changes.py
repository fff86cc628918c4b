"""What a run changed in the workspace: its diffs, and putting its files back."""

from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress

from my_agent.app.other_agents import at_work
from my_agent.app.runtime import Runtime
from my_agent.i18n import joined, msg
from my_agent.models.errors import UsageError
from my_agent.models.evidence import FileDiff, Segment, Unverified
from my_agent.models.messages import clean
from my_agent.models.states import State
from my_agent.snapshots.store import Restored, SnapshotError
from my_agent.state.run import RunState
from my_agent.store.session_tree import Noted, Redone, SessionTree, Undone
from my_agent.store.sessions import SessionLog

NAMED_FILES = 50


async def diffs_of(runtime: Runtime, state: RunState) -> list[FileDiff]:
    """What the run's own calls changed, with one that a kill left open. For `verify`, the change it checked."""
    try:
        killed = await _killed_call(runtime, state)
        changes = await runtime.snapshots.changes([*state.own_changes, *filter(None, [killed])])
    except SnapshotError as error:
        raise UsageError(msg("The changes of run {run} cannot be read. {why}", run=state.run_id, why=error)) from None
    return await runtime.snapshots.diffs(changes, runtime.redactor)


async def left_unverified(runtime: Runtime, runs: Sequence[RunState], tree: SessionTree) -> Unverified | None:
    """The work that is still to be verified after these runs. `verify` and a question only pass it on."""
    work, is_undone = runs[0].started.unverified if runs else None, False
    for run in runs:
        is_undone |= run.run_id in (tree.redoable if run.state == State.COMPLETED else tree.restored)
        if not (run.kind.may_revise and (run.edits or run.mid_mutation)):
            continue
        if run.state == State.COMPLETED:  # What it vouched for holds only until an undo, or a redo of unfinished work.
            work = work if is_undone else None
            continue
        own = list(run.all_changes)
        with suppress(SnapshotError):  # The run that needs these snapshots says that they are gone.
            own += filter(None, [await _killed_call(runtime, run)])
        if own:
            work = work or Unverified(started_at=run.started_at, installed=run.started.installed)
            work = work.model_copy(update={"segments": (*work.until(own[0].before), *own)})
    return work


async def restore(
    runtime: Runtime, log: SessionLog, state: RunState, paths: Sequence[str], *, redo: bool, dry_run: bool
) -> Restored:
    """Undo or redo a run, and record that in its session, with a note for the model."""
    run = state.run_id
    if redo and run not in log.tree.redoable:
        raise UsageError(msg("Run {run} has not been undone, so there is nothing to redo.", run=run))
    working = nullcontext() if dry_run else at_work(runtime.settings, runtime.warn)
    with closing(runtime.store.open(run)), working:  # The log's lock refuses a run that is still going.
        try:
            killed = log.tree.killed.get(run) or await _killed_call(runtime, state, full=True)
            segments = [*state.undoable, *filter(None, [killed])]
            result = await runtime.snapshots.undo(segments, paths, redo=redo, dry_run=dry_run, began=state.started_at)
        except SnapshotError as error:
            words = "Run {run} cannot be redone." if redo else "Run {run} cannot be undone."
            raise UsageError(joined(" ", (msg(words, run=run), str(error)))) from None
    if dry_run:
        return result
    in_part = bool(paths) or "unwritable" in result.reasons.values()  # After a full disk, it can be tried again.
    log.add(Redone(run=run, in_part=in_part) if redo else Undone(run=run, in_part=in_part, killed=killed))
    if names := [*result.restored, *(rename.target for rename in result.moved)]:
        files = ", ".join(names[:NAMED_FILES]) + (", …" if len(names) > NAMED_FILES else "")
        what = "redid your changes to these files"
        if not redo:
            what = "undid your changes to these files, which are as they were before"
        log.add(Noted(text=clean(f"[The user {what}: {files}]")))
    return result


async def _killed_call(runtime: Runtime, state: RunState, *, full: bool = False) -> Segment | None:
    """The segment from the start of a call that a kill left open until now. If `full`, with ignored files."""
    if not (state.mid_mutation and (before := state.full_snapshot if full else state.snapshot)):
        return None
    return await runtime.snapshots.since_kill(before, runtime.store.last_alive(state.run_id), full=full)
