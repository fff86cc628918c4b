"""The reducer's rules for evidence: snapshots of the workspace, checks, and what they showed."""

from typing import Any

from my_agent.models import events as e
from my_agent.models.evidence import Reach, Segment
from my_agent.state.run import CheckState, RunState


def observe(run: RunState, snapshot: str | None, own: bool, **marks: Any) -> bool:
    """Record the workspace as it stands; say whether it has changed."""
    before, run.snapshot = run.snapshot, snapshot or run.snapshot
    if snapshot is None:
        return False
    full_before, run.full_snapshot = run.full_snapshot, run.full_of.get(snapshot, snapshot)
    if before is None or full_before is None:
        return False
    if own and not run.kind.runs_in_copy and full_before != run.full_snapshot:
        run.undoable.append(Segment(before=full_before, after=run.full_snapshot, **marks))
    if before == snapshot:
        return False
    run.all_changes.append(segment := Segment(before=before, after=snapshot, **marks))
    if own and not run.kind.runs_in_copy:
        run.segments.append(segment)
    else:
        mutated(run)
    return True


def mutated(run: RunState) -> None:
    run.mutations += 1
    run.last_mutation = None


def apply_evidence(run: RunState, data: e.Payload) -> None:
    match data:
        case e.SuitesFound():
            run.found_suites = data.commands
            for command in filter(run.checks.__contains__, data.commands):  # A model's check may stand for one.
                check = run.checks[command]
                run.checks[command] = check._replace(result=check.result.model_copy(update={"suite": True}))
        case e.CheckStarted():
            run.mid_check = True
            run.denied.pop(f"bash: {data.command}", None)
            observe(run, data.snapshot, own=False)
        case e.CheckFinished():
            run.mid_check = False
            run.checks.pop(data.command, None)
            run.reach = None
            if observe(run, data.snapshot, own=True, by_check=True) and data.source == "model":
                mutated(run)
            run.checks[data.command] = CheckState(data, run.mutations, data.comparison)
        case e.CheckCompared():
            if data.command in run.checks:
                run.checks[data.command] = run.checks[data.command]._replace(comparison=data.comparison)
        case e.ExtraRunStarted():
            if data.purpose == "trace":  # A run that is stopped here has not shown that its tests execute the change.
                run.reach = Reach()
        case e.ReachMeasured():
            run.reach = data.reach
        case e.CheckSkipped():
            run.skipped_checks[data.command] = data.reason
        case e.SnapshotTaken():
            # With a call or a check still open, the run is being stopped, and this is as far as that got.
            if observe(run, data.snapshot, own=run.mid_mutation or run.mid_check) and run.mid_check:
                mutated(run)
        case e.IgnoredKept():
            run.full_of[data.snapshot] = data.full
        case e.EvidenceGathered():
            known = {finding.id for finding in run.findings}
            run.findings_numbered += len({finding.id for finding in data.findings} - known)
            run.files_changed, run.findings, run.beyond_undo = data.files_changed, data.findings, data.beyond_undo
