"""Undo and redo of a run: the restore itself, its entry in the session's log, and the note for the model."""

from collections.abc import Sequence
from contextlib import closing, nullcontext

from my_agent.app.other_agents import at_work
from my_agent.app.runtime import Runtime
from my_agent.i18n import joined, msg
from my_agent.models.errors import UsageError
from my_agent.models.messages import clean
from my_agent.snapshots.store import Restored, SnapshotError
from my_agent.state.run import RunState
from my_agent.store.session_tree import Noted, Redone, Undone
from my_agent.store.sessions import SessionLog

_NAMED = 50


async def restore_run(
    runtime: Runtime, log: SessionLog, state: RunState, paths: Sequence[str], *, redo: bool, dry_run: bool
) -> Restored:
    run = state.run_id
    if redo and run not in log.tree.redoable:
        raise UsageError(msg("Run {run} has not been undone, so there is nothing to redo.", run=run))
    working = nullcontext() if dry_run else at_work(runtime.settings, runtime.warn)
    with closing(runtime.store.open(run)), working:  # The log's lock refuses a run that is still going.
        try:
            killed = log.tree.killed.get(run) or await runtime.killed_call(state)
            segments = [*state.segments, *filter(None, [killed])]
            result = await runtime.snapshots.undo(segments, paths, redo=redo, dry_run=dry_run)
        except SnapshotError as error:
            words = "Run {run} cannot be redone." if redo else "Run {run} cannot be undone."
            raise UsageError(joined(" ", (msg(words, run=run), str(error)))) from None
    if dry_run:
        return result
    log.add(Redone(run=run, in_part=bool(paths)) if redo else Undone(run=run, in_part=bool(paths), killed=killed))
    if names := [*result.restored, *(rename.target for rename in result.moved)]:
        files = clean(", ".join(names[:_NAMED]) + (", …" if len(names) > _NAMED else ""))
        what = "redid your changes to these files"
        if not redo:
            what = "undid your changes to these files, which are as they were before"
        log.add(Noted(text=f"[The user {what}: {files}]"))
    return result
