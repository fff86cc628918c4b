"""Applying the best attempt: its history and changes become the run's own."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from my_agent.agent import changes
from my_agent.agent.checks import run_checks
from my_agent.agent.halt import Halt
from my_agent.agent.run import Run
from my_agent.batch.attempts.ranking import Attempt, choose, ranked, survivors
from my_agent.i18n import edited, joined, msg
from my_agent.models import events as e
from my_agent.models.errors import UsageError
from my_agent.models.evidence import FileChange, Segment
from my_agent.models.states import Reason, State
from my_agent.models.tools import ToolResult
from my_agent.snapshots.store import SnapshotError, Snapshots
from my_agent.state.run import RunState, Spent
from my_agent.state.table import ACTIVE
from my_agent.state.threads import Scope
from my_agent.store.codec import decode, encode
from my_agent.store.events import MemoryEventStore

Attempts = AbstractAsyncContextManager[list[Attempt]]
"""Their snapshots last as long as the context. If the task is cancelled, it stops them and still gives them."""

# A history of its own, since no model made these calls.
_APPLYING = Scope(step="attempts")
_NOT_APPLIED = "The work above was done in a copy that is gone. None of its changes are in the workspace."


async def apply_best(run: Run, making: Attempts, patches: Path) -> None:
    try:
        async with making as attempts:
            best = await _take_best(run, attempts)
            if best.result.state != State.COMPLETED:
                raise _none_passed(best, len(attempts), run.state.run_id)
            await _apply(run, best, patches / f"{run.state.run_id}.patch")
        run.move(State.COMPLETED)
    except SnapshotError as error:
        raise Halt(Reason.SNAPSHOT_FAILED, str(error)) from None
    except (UsageError, OSError) as error:
        raise Halt(Reason.SETUP_FAILED, str(error)) from None
    finally:
        thread = run.state.thread()
        if run.state.state != State.COMPLETED and thread.entries and not thread.open_calls:
            run.commit(e.NoteAdded(kind="reminder", text=_NOT_APPLIED))


async def _take_best(run: Run, attempts: Sequence[Attempt]) -> Attempt:
    """Take over the best attempt's history. Whatever happens, every attempt's calls are counted."""
    deliberation: list[e.Update] = []
    adopted: Attempt | None = None
    try:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        passed = survivors(attempts)
        best, why = ranked(attempts)[0], ""
        if len(passed) > 1 and run.config.review.enabled:
            best, why = await choose(_side_run(run, attempts, deliberation.append), passed)
        _adopt(run, adopted := best)
    finally:
        _count(run, [event for attempt in attempts if attempt is not adopted for event in attempt.events])
        _count(run, [update for update in deliberation if isinstance(update, e.Event)])
    if passed:
        count = sum(attempt.result.state == State.COMPLETED for attempt in attempts)
        values = {"n": count, "count": len(attempts), "number": best.number}
        if why:
            run.warn(msg("{n} of {count} attempts passed. Attempt {number} wins: {why}", **values, why=why))
        else:
            run.warn(msg("{n} of {count} attempts passed. Attempt {number} wins.", **values))
    return best


def _side_run(run: Run, attempts: Sequence[Attempt], emit: Callable[[e.Update], None]) -> Run:
    spent = Spent(cost=sum(attempt.result.usage.cost or 0 for attempt in attempts))
    state = RunState(run_id="choice", started=run.state.started, spent=spent)
    log = MemoryEventStore().open(state.run_id)
    return Run(replace(run.services, emit=emit), state, log, run.conversation, "", run.briefing)


def _adopt(run: Run, attempt: Attempt) -> None:
    """Log an attempt's events one for one, since a compaction names messages by their run and number."""
    old_id, new_id = attempt.result.run_id.encode(), run.state.run_id.encode()
    for event in attempt.events[1:]:
        if isinstance(event.data, e.StateChanged) and event.data.to not in ACTIVE:
            break
        data = (decode(encode(event).replace(old_id, new_id)) or event).data
        if isinstance(data, e.SnapshotTaken):
            data = e.Warned(text=msg("Files in the copy changed outside any call."))
        elif getattr(data, "snapshot", None):  # Those were of the copy.
            data = data.model_copy(update={"snapshot": None})
        run.commit(data, Scope(step=event.step, parent_call=event.parent_call))


def _count(run: Run, events: Iterable[e.Event]) -> None:
    for event in events:
        if isinstance(event.data, e.ModelCalled):
            run.commit(event.data)
        elif isinstance(event.data, e.ModelReplied):
            run.commit(e.ModelReplied(role=event.data.role, usage=event.data.usage))


async def _apply(run: Run, winner: Attempt, patch_file: Path) -> None:
    """Apply all of an attempt's change or none. It stays only if what passed in the copy passes here too."""
    state = run.state
    held = [
        check.result.command
        for check in state.standing_checks
        if check.result.source == "model" and check.result.passed
    ]
    compared = {check.result.command: check.comparison for check in state.standing_checks if check.comparison}
    applied = state.segments
    try:
        if clashes := await _write(run, winner):
            paths = ", ".join(clashes[:20])
            problem = msg("These files changed meanwhile, or cannot be written: {paths}.", paths=paths)
            raise Halt(Reason.NOT_APPLIED, joined(" ", (problem, _keep_patch(winner, patch_file))))
        applied = list(applied)  # What changes while the checks run may be the user's, and is never put back.
        results = await run_checks(run, [*held, *state.user_checks])
        if failed := [result.command for result in results if not result.passed]:
            problem = msg(
                "These checks passed in the copy, and fail in the workspace: {commands}.", commands="; ".join(failed)
            )
            raise Halt(Reason.CHECK_FAILED, joined(" ", (problem, _keep_patch(winner, patch_file))))
        changed = await changes.between(run, state.segments)
    except BaseException:
        if made := await changes.between(run, applied):
            async with _mutation(run, "undo", f"attempt {winner.number}"):
                await run.services.snapshots.restore(made)
        raise
    for command, comparison in compared.items():
        run.commit(e.CheckCompared(command=command, comparison=comparison))
    run.commit(e.EvidenceGathered(files_changed=tuple(change.path for change in changed), findings=state.findings))


async def _write(run: Run, winner: Attempt) -> list[str]:
    """Write the files. Returns those left alone, since they are no longer as the attempt found them."""
    services = run.services
    if not winner.changes and not run.state.standing_checks:
        return []
    for change in winner.changes:
        services.snapshots.watch_path(services.layout.root / change.path)
    # Restoring the reverse of a change makes it, with the same care for what the user has done since.
    reverse = [FileChange(path=c.path, status="modified", old=c.new, new=c.old) for c in winner.changes]
    theirs = Snapshots(services.layout, winner.snapshots, run.config.snapshots, run.warn)
    async with _mutation(run, "apply", f"attempt {winner.number}"), contextlib.aclosing(theirs):
        return (await theirs.restore(reverse)).kept


def _mutation(run: Run, name: str, subject: str) -> AbstractAsyncContextManager[None]:
    """Log a change like a tool call, which is how `undo` knows of it, even after a kill."""
    call: dict[str, Any] = {"call_id": f"{name}_{run.state.seq}", "name": name}

    async def finish(segment: Segment) -> None:
        run.commit(e.ToolFinished(**call, result=ToolResult(text=subject), snapshot=segment.after), _APPLYING)

    return changes.recorded(run, _APPLYING, e.ToolStarted(**call, subject=subject, mutating=True), finish)


def _keep_patch(winner: Attempt, patch_file: Path) -> str:
    patch_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    patch_file.write_bytes(winner.patch)
    return msg(
        "Nothing was applied. The patch of attempt {number} is kept in {path}", number=winner.number, path=patch_file
    )


def _none_passed(best: Attempt, count: int, run_id: str) -> Halt:
    result = best.result
    message = result.message or ""
    why = edited(message, lambda text: text.replace(result.run_id, run_id)) if result.run_id else message
    return Halt(
        Reason(result.reason or Reason.INTERNAL_ERROR),
        msg(
            "None of the {count} attempts passed, so the workspace is unchanged. Attempt {number}: {why}",
            count=count,
            number=best.number,
            why=why,
        ),
        result.state,
        resume_to=next((ev.data.resume_to for ev in best.events[::-1] if isinstance(ev.data, e.StateChanged)), None),
    )
