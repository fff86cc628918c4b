"""The reducer, which folds events into a `RunState`. It refuses none: what is in a log has happened."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from my_agent.i18n import joined
from my_agent.models import events as e
from my_agent.models.bulk import collector_paused
from my_agent.models.messages import Message, Role, Text
from my_agent.models.plans import Plan
from my_agent.models.states import Reason, State
from my_agent.state.evidence import apply_evidence, mutated, observe
from my_agent.state.run import RunState, Spent, StepState, UserMessage
from my_agent.state.threads import JUDGE, PLANNER, Scope, Thread, ThreadEntry

P = TypeVar("P", bound=e.Payload)
Rule = Callable[[RunState, e.Event, P], None]
_RULES: dict[type[e.Payload], Rule[Any]] = {}
PLAN_QUESTION = "Is this plan right?"
_CONVERSING: frozenset[Role] = frozenset({"executor", "planner", "judge", "subagent"})


@collector_paused()
def fold(events: Iterable[e.Event]) -> RunState:
    run = RunState()
    for event in events:
        apply(run, event)
    return run


def apply(run: RunState, event: e.Event) -> None:
    if rule := _RULES.get(type(event.data)):
        rule(run, event, event.data)
    else:
        apply_evidence(run, event.data)
    run.run_id, run.seq, run.time = event.run_id, event.seq, event.time


def _on(payload: type[P]) -> Callable[[Rule[P]], Rule[P]]:
    return lambda rule: _RULES.setdefault(payload, rule)


def _thread(run: RunState, event: e.Event, role: Role = "executor") -> Thread:
    return run.thread(Scope("subagent" if event.parent_call else role, event.step, event.parent_call))


def _add(thread: Thread, event: e.Event, message: Message, pinned: bool = False) -> None:
    thread.entries.append(ThreadEntry(event.run_id, event.seq, message, pinned))


def _adopt(run: RunState, plan: Plan, restarted: Iterable[str]) -> None:
    fresh = set(restarted)
    run.plan, run.planned_for = plan, len(run.user_messages)
    run.steps = {
        step.id: run.steps[step.id] if step.id in run.steps and step.id not in fresh else StepState(step)
        for step in plan.steps
    }


def _hear(run: RunState, said: UserMessage) -> None:
    run.user_messages.append(said)
    run.last_mutation = None
    run.review_stands = False


@_on(e.RunStarted)
def _started(run: RunState, event: e.Event, data: e.RunStarted) -> None:
    run.started, run.started_at, run.active_since = data, event.time, event.time


@_on(e.RunResumed)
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


@_on(e.StateChanged)
def _state_changed(run: RunState, event: e.Event, data: e.StateChanged) -> None:
    if data.source == State.NEEDS_INPUT:
        run.question = None
    if data.to == State.REVISING:
        run.review_stands = False
    run.state, run.reason, run.message, run.resume_to = data.to, data.reason, data.message, data.resume_to


@_on(e.RunFinished)
def _finished(run: RunState, event: e.Event, data: e.RunFinished) -> None:
    run.finished, run.assurance = True, data.assurance


@_on(e.ModelCalled)
def _called(run: RunState, event: e.Event, data: e.ModelCalled) -> None:
    run.model_calls += 1
    run.spent.calls += 1


@_on(e.ModelReplied)
def _replied(run: RunState, event: e.Event, data: e.ModelReplied) -> None:
    run.usage += data.usage
    run.spent.tokens += data.usage.input_tokens + data.usage.output_tokens
    run.spent.cost += data.usage.cost or 0
    if (message := data.message) is None:
        return
    if data.role == "responder":
        # It was written under another prompt, so only its text can join the executor's history.
        run.thread().cut_off, run.answer = False, message.text
        _add(run.thread(), event, Message.assistant(message.text))
    elif data.role in _CONVERSING:
        thread = _thread(run, event, data.role)
        _add(thread, event, message)
        thread.turns += 1
        thread.idle += 1
        thread.cut_offs = thread.cut_offs + 1 if data.cut_off else 0
        thread.cut_off, thread.results = data.cut_off, []
        thread.open_calls = {call.id: call for call in message.calls}
        run.call_ids.update(thread.open_calls)
        if thread is run.thread() and thread.answer is not None:
            run.answer = thread.answer


@_on(e.ContentWithheld)
def _content_withheld(run: RunState, event: e.Event, data: e.ContentWithheld) -> None:
    run.withheld.update(data.keys)


@_on(e.WindowLearned)
def _window_learned(run: RunState, event: e.Event, data: e.WindowLearned) -> None:
    run.windows[data.model] = data.tokens


@_on(e.Analyzed)
def _analyzed(run: RunState, event: e.Event, data: e.Analyzed) -> None:
    run.analysis = data


@_on(e.ModeChanged)
def _mode_changed(run: RunState, event: e.Event, data: e.ModeChanged) -> None:
    run.started, run.allowed_checks = run.started.model_copy(update={"mode": data.mode}), None


@_on(e.PlanCreated)
def _plan_created(run: RunState, event: e.Event, data: e.PlanCreated) -> None:
    _adopt(run, data.plan, run.steps)
    run.plan_choice = None
    entries = run.threads.pop(PLANNER, Thread()).entries
    run.planner_reads.entries += [entry for entry in entries if entry.message.calls or entry.message.role == "tool"]


@_on(e.PlanDecided)
def _plan_decided(run: RunState, event: e.Event, data: e.PlanDecided) -> None:
    run.plan_choice = data.decision.choice
    if data.decision.allow and run.plan:
        run.allowed_checks = tuple(check for step in run.plan.steps for check in step.checks)
    if data.decision.comment:
        _hear(run, UserMessage(data.decision.comment, question=PLAN_QUESTION))
    if data.decision.comment or data.decision.choice == "revise":  # The planner has heard it, so no monitor need.
        run.monitored = run.planned_for = len(run.user_messages)


@_on(e.PlanRevised)
def _plan_revised(run: RunState, event: e.Event, data: e.PlanRevised) -> None:
    before = [] if data.for_user else run.model_checks
    if data.for_user:
        run.withdrawn += [progress.step for progress in run.steps.values() if progress.step not in data.plan.steps]
    _adopt(run, data.plan, data.restarted)
    for id_ in run.steps.keys() & set(data.restarted):
        run.steps[id_].feedback = f"The plan was revised: {data.reason}\nWhat led to that: {run.replan_cause}"
    standing = run.model_checks
    run.dropped_checks = [check for check in dict.fromkeys(run.dropped_checks + before) if check not in standing]
    run.replan_cause = None
    if data.abandoned:
        run.abandoned = True
    elif data.mode == "FULL_REPLAN":
        run.spent.full_replans += 1
    else:
        run.spent.local_replans += 1


@_on(e.StepStarted)
def _step_started(run: RunState, event: e.Event, data: e.StepStarted) -> None:
    if progress := run.steps.get(event.step or ""):
        progress.status, progress.attempts = "running", data.attempt
    if not (thread := _thread(run, event)).entries:
        run.inherit(thread)
    _add(thread, event, Message.user(data.brief), pinned=True)
    thread.turns = 0
    thread.errors.clear()
    thread.start_afresh()


@_on(e.StepFinished)
def _step_finished(run: RunState, event: e.Event, data: e.StepFinished) -> None:
    if progress := run.steps.get(event.step or ""):
        progress.status, progress.out_of_turns = "finished", data.out_of_turns
        progress.result = _thread(run, event).answer or ""


@_on(e.StepRuled)
def _step_ruled(run: RunState, event: e.Event, data: e.StepRuled) -> None:
    run.monitored = max(run.monitored, data.heard)
    if run.replan_cause is None and not (data.decision == "replan" and data.by == "model"):
        run.planned_for = max(run.planned_for, data.heard)
    if data.decision == "replan":
        run.replan_cause = data.reason
    if (progress := run.steps.get(event.step or "")) is None:
        return
    progress.failures = run.failures_of(run.as_corrected(progress.step.checks))
    if data.decision == "continue" or data.step_done:
        progress.status = "completed"
    else:
        progress.status, progress.feedback = "failed" if data.decision == "replan" else "pending", data.reason
        if data.decision == "needs_input":
            progress.attempts -= 1


@_on(e.NoteAdded)
def _note_added(run: RunState, event: e.Event, data: e.NoteAdded) -> None:
    thread = _thread(run, event, data.role)
    if data.kind == "brief" and data.role == "executor":
        run.inherit(thread)
    _add(thread, event, Message.user(data.text), pinned=data.kind in ("brief", "revision"))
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


@_on(e.UserSpoke)
def _user_spoke(run: RunState, event: e.Event, data: e.UserSpoke) -> None:
    answers = data.kind == "answer"
    _hear(run, UserMessage(data.text, data.attachments, run.question if answers else None))
    if answers:
        run.question = None
        if run.reason == Reason.APPROVAL_NEEDED:
            run.denied.clear()


@_on(e.UserHeard)
def _user_heard(run: RunState, event: e.Event, data: e.UserHeard) -> None:
    thread = _thread(run, event)
    parts = [
        part
        for said in run.user_messages[thread.heard : data.count]
        for part in (Text(text=str(said)), *said.attachments)
    ]
    _add(thread, event, Message(role="user", parts=tuple(parts)), pinned=True)
    thread.heard = data.count
    thread.start_afresh()


@_on(e.QuestionAsked)
def _question_asked(run: RunState, event: e.Event, data: e.QuestionAsked) -> None:
    others = run.question not in (None, data.question)  # Steps that run together may each ask.
    run.question = joined("\n", (run.question or "", data.question)) if others else data.question


@_on(e.ApprovalDecided)
def _approval_decided(run: RunState, event: e.Event, data: e.ApprovalDecided) -> None:
    run.denied.pop(data.subject, None)
    if data.unattended:
        run.denied[data.subject] = event.step


@_on(e.ToolStarted)
def _tool_started(run: RunState, event: e.Event, data: e.ToolStarted) -> None:
    _thread(run, event, data.role).started[data.call_id] = data
    run.denied.pop(f"{data.name}: {data.subject}", None)  # A rule has allowed it since.
    observe(run, data.snapshot, own=False)
    if data.mutating:
        check = run.checks.get(data.subject)
        if check and not check.result.passed and check.mutations == run.mutations:
            # Trying a failed check by hand mends nothing, so if it passes next time it is flaky.
            run.checks[data.subject] = check._replace(mutations=run.mutations + 1)
        mutated(run)


@_on(e.ToolFinished)
def _tool_finished(run: RunState, event: e.Event, data: e.ToolFinished) -> None:
    thread, result = _thread(run, event, data.role), data.result
    call, started = thread.open_calls.pop(data.call_id, None), thread.started.pop(data.call_id, None)
    observe(run, data.snapshot, own=True)
    _add(thread, event, Message.result(data.call_id, result.text, result.images))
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


@_on(e.ReviewStarted)
def _review_started(run: RunState, event: e.Event, data: e.ReviewStarted) -> None:
    run.threads.pop(JUDGE, None)
    run.review_stands = False


@_on(e.ReviewFinished)
def _review_finished(run: RunState, event: e.Event, data: e.ReviewFinished) -> None:
    run.review, run.review_stands = data, True


@_on(e.Compacted)
def _compacted(run: RunState, event: e.Event, data: e.Compacted) -> None:
    _thread(run, event, data.role).compaction = data.compaction
