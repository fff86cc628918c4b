"""The reducer, which folds events into a `RunState`. It refuses none: what is in a log has happened."""

from collections.abc import Iterable

from my_agent.i18n import joined
from my_agent.models import events as e
from my_agent.models.bulk import collector_paused
from my_agent.models.messages import Message, Text
from my_agent.models.states import Reason, State
from my_agent.state.evidence import apply_evidence, mutated, observe
from my_agent.state.plans import apply_to_plan
from my_agent.state.run import RunState, Spent, UserMessage
from my_agent.state.threads import JUDGE

_CONVERSING = ("executor", "planner", "judge", "subagent")


@collector_paused()
def fold(events: Iterable[e.Event]) -> RunState:
    run = RunState()
    for event in events:
        apply(run, event)
    return run


def apply(run: RunState, event: e.Event) -> None:
    match data := event.data:
        case e.ToolStarted():
            run.thread_of(event, data.role).started[data.call_id] = data
            run.denied.pop(f"{data.name}: {data.subject}", None)  # A rule has allowed it since.
            observe(run, data.snapshot, own=False)
            if data.mutating:
                check = run.checks.get(data.subject)
                if check and not check.result.passed and check.mutations == run.mutations:
                    # Trying a failed check by hand mends nothing, so if it passes next time it is flaky.
                    run.checks[data.subject] = check._replace(mutations=run.mutations + 1)
                mutated(run)
        case e.ToolFinished():
            _tool_finished(run, event, data)
        case e.ModelCalled():
            run.model_calls += 1
            run.spent.calls += 1
        case e.ModelReplied():
            _replied(run, event, data)
        case e.StateChanged():
            if data.source == State.NEEDS_INPUT:
                run.question = None
            if data.to == State.REVISING:
                run.review_stands = False
            run.state, run.reason, run.message, run.resume_to = data.to, data.reason, data.message, data.resume_to
        case e.NoteAdded():
            _note_added(run, event, data)
        case e.RunStarted():
            run.started, run.started_at, run.active_since = data, event.time, event.time
        case e.RunResumed():
            _resumed(run, event, data)
        case e.RunFinished():
            run.finished, run.assurance = True, data.assurance
        case e.ContentWithheld():
            run.withheld.update(data.keys)
        case e.WindowLearned():
            run.windows[data.model] = data.tokens
        case e.Compacted():
            run.thread_of(event, data.role).compaction = data.compaction
        case e.Analyzed():
            run.analysis = data
        case e.ModeChanged():
            run.started, run.allowed_checks = run.started.model_copy(update={"mode": data.mode}), None
        case e.UserSpoke():
            answers = data.kind == "answer"
            run.hear(UserMessage(data.text, data.attachments, run.question if answers else None))
            if answers:
                run.question = None
                if run.reason == Reason.APPROVAL_NEEDED:
                    run.denied.clear()
        case e.UserHeard():
            thread = run.thread_of(event)
            parts = [
                part
                for said in run.user_messages[thread.heard : data.count]
                for part in (Text(text=str(said)), *said.attachments)
            ]
            if parts:  # Earlier releases passed a message on again at each step.
                thread.add(event, Message(role="user", parts=tuple(parts)), pinned=True)
                run.heard_at.add(event.seq)
            thread.heard = data.count
            thread.start_afresh()
        case e.QuestionAsked():
            others = run.question not in (None, data.question)  # Steps that run together may each ask.
            run.question = joined("\n", (run.question or "", data.question)) if others else data.question
        case e.ApprovalDecided():
            run.denied.pop(data.subject, None)
            if data.unattended:
                run.denied[data.subject] = event.step
        case e.ReviewStarted():
            run.threads.pop(JUDGE, None)
            run.review_stands = False
        case e.ReviewFinished():
            run.review, run.review_stands = data, True
        case _:
            apply_evidence(run, data)
            apply_to_plan(run, event)
    run.run_id, run.seq, run.time = event.run_id, event.seq, event.time


def _resumed(run: RunState, event: e.Event, data: e.RunResumed) -> None:
    run.earlier_seconds, run.active_since = run.seconds, event.time
    was = run.started
    if data.mode not in (None, was.mode):
        run.denied.clear()
    run.started = was.model_copy(
        update={
            "checks": tuple(dict.fromkeys(was.checks + data.checks)),
            "suites": tuple(dict.fromkeys(was.suites + data.suites)),
            "require_proof": was.require_proof or data.require_proof,
            "require_tested": was.require_tested or data.require_tested,
            "protect": tuple(dict.fromkeys(was.protect + data.protect)),
            "require_checks": was.require_checks or data.require_checks,
            "mode": data.mode or was.mode,
            "max_cost": data.max_cost or was.max_cost,
            "timeout": data.timeout or was.timeout,
        }
    )
    run.finished, run.review_stands, run.assurance = False, False, "unverified"
    run.skipped_checks.clear()
    # What happened during the pause is the user's own work, and it may have made any check stale.
    run.mutations += 1
    run.mid_check = False
    if run.mid_mutation:
        observe(run, data.snapshot, own=True, later=data.later)
    elif data.snapshot:
        observe(run, data.snapshot, own=bool(run.segments), paused=True)
    else:
        run.snapshot = None
    if data.new_budget:
        run.spent = Spent(since_seconds=run.earlier_seconds)
        for thread in run.threads.values():
            thread.turns = 0
            thread.start_afresh()


def _replied(run: RunState, event: e.Event, data: e.ModelReplied) -> None:
    run.usage += data.usage
    run.spent.tokens += data.usage.input_tokens + data.usage.output_tokens
    run.spent.cost += data.usage.cost or 0
    if (message := data.message) is None:
        return
    if data.role == "responder":
        # It was written under another prompt, so only its text can join the executor's history.
        run.thread().cut_off, run.answer = False, message.text
        run.thread().add(event, Message.assistant(message.text))
    elif data.role in _CONVERSING:
        thread = run.thread_of(event, data.role)
        thread.add(event, message)
        thread.turns += 1
        thread.idle += 1
        thread.cut_offs = thread.cut_offs + 1 if data.cut_off else 0
        thread.cut_off, thread.results = data.cut_off, []
        thread.open_calls = {call.id: call for call in message.calls}
        run.call_ids.update(thread.open_calls)
        if thread is run.thread() and thread.answer is not None:
            run.answer = thread.answer


def _note_added(run: RunState, event: e.Event, data: e.NoteAdded) -> None:
    thread = run.thread_of(event, data.role)
    if data.kind == "brief" and data.role == "executor":
        run.inherit(thread)
    thread.add(event, Message.user(data.text), pinned=data.kind in ("brief", "revision"))
    if data.kind in ("warning", "failing", "idle", "limit"):
        thread.warned.add(data.kind)
    elif data.kind in ("check_failed", "hook"):
        run.spent.check_retries += 1
        if data.kind == "check_failed":
            run.spent.gains += run.fewer_fail
            run.spent.failures = run.failures_of(run.wanted_checks)
            run.spent.sent_back |= {command: run.edits for command, check in run.checks.items() if check.fails}
    elif data.kind == "proof":
        run.spent.asked_for_proof = True
        run.spent.told_of_gaps |= bool(run.proof.gaps)  # That note names them too.
    elif data.kind == "gaps":
        run.spent.told_of_gaps = True
    elif data.kind == "revision":
        run.spent.revisions += 1


def _tool_finished(run: RunState, event: e.Event, data: e.ToolFinished) -> None:
    thread, result = run.thread_of(event, data.role), data.result
    call, started = thread.open_calls.pop(data.call_id, None), thread.started.pop(data.call_id, None)
    observe(run, data.snapshot, own=True)
    thread.add(event, Message.result(data.call_id, result.text, result.images))
    thread.results.append(result)
    if call:
        thread.weigh(call, result, len(run.segments))
        if started and started.mutating and result.status == "ok":
            run.last_mutation = call
    if result.detail and result.detail.todos is not None:
        run.todos = result.detail.todos
    if result.detail and result.detail.fact:
        run.facts.append(result.detail.fact)
    if result.detail and result.detail.offered_check:
        run.offered_checks.append(result.detail.offered_check)
    if result.detail and result.detail.check:
        old, new = result.detail.check
        replaced = {first: new if latest == old else latest for first, latest in run.replaced_checks.items()}
        run.replaced_checks = {first: latest for first, latest in (replaced | {old: new}).items() if first != latest}
