"""The loop that takes a run from state to state. A resumed run enters the same loop."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from my_agent.agent import changes
from my_agent.agent.approval import approval_needed
from my_agent.agent.budgets import time_limit
from my_agent.agent.halt import Halt
from my_agent.agent.roles.analyzer import analyze, begin, drop_early_reply
from my_agent.agent.roles.executor import execute, work_on_answer
from my_agent.agent.roles.monitor import monitor
from my_agent.agent.roles.planner import plan, replan
from my_agent.agent.roles.review import assurance, review
from my_agent.agent.run import Run
from my_agent.agent.winding_up import wind_up
from my_agent.diagnostics import log_failure
from my_agent.i18n import joined, msg
from my_agent.models import events as e
from my_agent.models.config import Mode
from my_agent.models.errors import UsageError
from my_agent.models.messages import clean
from my_agent.models.states import BUDGETS, GOING_NOWHERE, Reason, State
from my_agent.models.tools import PlanDecision, ToolResult
from my_agent.snapshots.store import SnapshotError
from my_agent.state.table import ACTIVE, PAUSED
from my_agent.state.threads import MAIN, Scope

HANDLERS: dict[State, Callable[[Run], Awaitable[State]]] = {
    State.IDLE: begin,
    State.ANALYZING: analyze,
    State.PLANNING: plan,
    State.EXECUTING: execute,
    State.MONITORING: monitor,
    State.REPLANNING: replan,
    State.REVIEWING: review,
    State.REVISING: work_on_answer,
}
"""Each returns the state to be in next, which may be its own."""

Work = Callable[[Run], Awaitable[None]]
"""It moves a run to COMPLETED, or raises `Halt`."""


OUTCOME_UNKNOWN = (
    "Outcome unknown: the agent was killed while this ran, and it was not repeated. "
    "Look at what it did before you try again."
)


async def follow_table(run: Run) -> None:
    """The usual work: the handler of each state in turn, from wherever the run stands, within its time limit."""
    state = run.state
    try:
        async with time_limit(run):
            while state.state in ACTIVE:
                if state.question:
                    await _put_question(run, state.question)
                elif (after := await HANDLERS[state.state](run)) != state.state:
                    run.move(after)
    except Halt as halt:
        if state.denied and halt.reason in GOING_NOWHERE:
            raise approval_needed(state) from None
        if halt.reason not in BUDGETS | GOING_NOWHERE:
            raise
        await drop_early_reply(run)
        raise await wind_up(run, halt) from None


async def _put_question(run: Run, question: str) -> None:
    interactor = run.services.interactor
    answer = await interactor.answer(question) if interactor else None
    if answer is None:
        raise Halt(Reason.QUESTION, question, State.NEEDS_INPUT)
    run.commit(e.UserSpoke(kind="answer", text=clean(answer)))


class Driver(Run):
    def steer(self, message: e.UserSpoke) -> None:
        if self.state.finished:
            raise UsageError("The run has ended.")
        self.commit(message)

    def change_mode(self, mode: Mode) -> None:
        self.commit(e.ModeChanged(mode=mode))
        self.services.mode_changed.set()

    async def reopen(self, resumed: e.RunResumed, answer: e.UserSpoke | None, alive: float) -> None:
        """Make a stopped run ready to be driven again. `alive` is when it was last known to run."""
        state, wanted_approval = self.state, self.state.reason == Reason.APPROVAL_NEEDED
        if state.state == State.COMPLETED:  # Killed just before its last event.
            return
        held_up = [p.step.id for p in state.steps_with("pending", "running") if p.step.id in state.denied.values()]
        snapshot, later = await changes.since_stop(self, alive)
        self.commit(resumed.model_copy(update={"snapshot": snapshot, "later": later}))
        for scope, thread in reversed(list(state.threads.items())):
            for call in list(thread.open_calls.values()):
                if call.id in thread.started and thread.started[call.id].mutating:
                    result = ToolResult(text=OUTCOME_UNKNOWN, status="unknown")
                elif answer:  # The user has spoken since, so the model decides afresh.
                    result = ToolResult(text="Cancelled before it gave a result.", status="cancelled")
                else:
                    continue
                self.commit(e.ToolFinished(call_id=call.id, name=call.name, result=result, role=scope.role), scope)
        if wanted_approval:
            text = f"The run goes on in {state.started.mode} mode. Try the denied calls again if they are still needed."
            for scope in [Scope(step=id_) for id_ in held_up] or [MAIN]:
                if not state.thread(scope).open_calls:
                    self.note("reminder", text, scope)
        if answer:
            self.commit(answer)
        if state.reason == Reason.PLAN_READY and (answer or state.plan_choice is None):
            self.commit(e.PlanDecided(decision=PlanDecision(choice="revise" if answer else "accept")))
        if state.state in PAUSED:
            self.move(state.resume_to or State.IDLE)

    async def drive(self, work: Work = follow_table) -> None:
        """Drive the run to a final state. Cancelling the task ends it as CANCELLED, and this still returns."""
        try:
            if halt := await self._attempt(work):
                await self._stop(halt)
            state = self.state
            self.commit(
                e.RunFinished(state=state.state, reason=state.reason, assurance=assurance(state), proof=state.proof)
            )
        finally:
            self.build_folders.close()
            self.log.close()

    async def _attempt(self, work: Work) -> Halt | None:
        try:
            await work(self)
        except Halt as halt:
            return halt
        except asyncio.CancelledError:
            _uncancel()
            return Halt(Reason.CANCELLED, msg("Cancelled."), State.CANCELLED)
        except SnapshotError as error:
            return Halt(
                Reason.SNAPSHOT_FAILED, msg("Changes cannot be checked or undone without a snapshot. {why}", why=error)
            )
        except UsageError as error:
            return Halt(Reason.INTERNAL_ERROR, str(error))
        except Exception as error:
            where = log_failure("run_failed", run=self.state.run_id)
            words = msg("my-agent failed: {kind}: {why}.", kind=type(error).__name__, why=error)
            details = msg("The traceback is in {path}.", path=where) if where else ""
            return Halt(Reason.INTERNAL_ERROR, joined(" ", (words, details)))
        return None

    async def _stop(self, halt: Halt) -> None:
        """End the run early. However it stops, the user learns what changed."""
        try:
            await drop_early_reply(self)
            with contextlib.suppress(SnapshotError):
                if self.state.mid_check or self.state.kind.may_revise:  # `verify` has looked, and passed over logs.
                    await changes.drifted(self)
                await changes.gather(self)
        except asyncio.CancelledError:
            _uncancel()
        except Exception:
            log_failure("evidence_failed", run=self.state.run_id)
        source = self.state.state
        if halt.state == State.NEEDS_INPUT and not self.state.question:
            self.commit(e.QuestionAsked(question=str(halt)))
        resume_to = halt.resume_to or source
        self.commit(
            e.StateChanged(source=source, to=halt.state, reason=halt.reason, message=str(halt), resume_to=resume_to)
        )


def _uncancel() -> None:
    if task := asyncio.current_task():
        task.uncancel()
