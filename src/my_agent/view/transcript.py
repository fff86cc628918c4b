"""Folds events into transcript items, for every front end, live or replayed."""

from collections.abc import Callable, Iterable
from typing import Self

from my_agent.i18n import display, tr
from my_agent.models import events as ev
from my_agent.models.messages import SPEAKING_ROLES, Message, Usage
from my_agent.models.states import State
from my_agent.models.tools import Todo, Traits
from my_agent.state.reducer import apply
from my_agent.state.run import RunState
from my_agent.view import items as it
from my_agent.view import wording
from my_agent.view.evidence_items import EvidenceItems
from my_agent.view.repeats import repeats
from my_agent.view.result import result_of
from my_agent.view.text import one_line

LIVE_OUTPUT_CHARACTERS = 8000

Earlier = Callable[[str], Iterable[ev.Event]]
Stream = tuple[str | None, str | None]
"""The step and the parent call that a reply belongs to. Several can stream at once."""


class Transcript:
    """The items that updates add up to. `earlier` gives the stored events of a run that resumes unseen."""

    def __init__(self, earlier: Earlier = lambda run_id: ()) -> None:
        self.items: list[it.Item] = []
        self.run = RunState()
        """The latest run, as far as it is shown."""
        self.todos: tuple[Todo, ...] = ()
        self.usage = Usage()
        self.context_used: float | None = None
        """The share of the model's window that the executor's last request filled."""
        self.proposal: it.PlanMade | it.Revision | None = None
        """The latest version of the plan."""
        self.files: dict[str, tuple[int, int] | None] = {}
        """What the latest run has changed. Whoever has its snapshots fills in the lines added and removed."""
        self.outdated = False
        """An undo or a redo has changed the files since the latest run."""
        self._evidence = EvidenceItems(self._place, self._change)
        self._earlier = earlier
        self._touched: dict[it.Item, None] = {}
        self._window: int | None = None
        self._candidate: it.Reply | None = None
        self._check: it.Check | None = None
        self._calls: dict[str, it.Call] = {}
        self._cut_short: dict[str, it.Call] = {}
        self._arguments: dict[str, str] = {}
        self._traits: dict[str, Traits] = {}
        self._thoughts: dict[Stream, it.Thought] = {}
        self._replies: dict[Stream, it.Reply] = {}
        self._drafts: dict[Stream, list[it.CallDraft]] = {}
        self._wave: dict[str, it.Item] = {}
        self._round: list[it.Item] = []
        """The evidence since the work was last sent back."""

    @classmethod
    def of(cls, events: Iterable[ev.Event], earlier: Earlier = lambda run_id: ()) -> Self:
        """The transcript of stored events, in which nothing runs any more."""
        transcript = cls(earlier)
        for event in events:
            transcript.apply(event)
        transcript.settle()
        return transcript

    @property
    def last_answer(self) -> str | None:
        return next((item.text for item in reversed(self.items) if isinstance(item, it.Reply)), None)

    def awaiting(self, call_id: str) -> it.Call | it.Check:
        """The item that an approval is for."""
        return self._calls.get(call_id) or self._check or it.Check("")

    def apply(self, update: ev.Update) -> list[it.Item]:
        """Take in an update, and return the items added or changed. A withdrawn one is among them, with no text."""
        self._touched = {}
        match update:
            case ev.Notice():
                self._place(it.Note(display(update.text), update.level), ev.Delta("text"))
            case ev.Delta(kind="output"):
                self._add_output(update)
            case ev.Delta() if update.role in SPEAKING_ROLES:
                self._stream(update)
            case ev.Event():
                self._follow(update)
                self._show(update)
        return list(self._touched)

    def settle(self) -> list[it.Item]:
        """Mark whatever is still open as cut short, since nothing runs any more, and return those items."""
        for stream in list(self._drafts):
            self._withdraw_drafts(stream)
        for thought in self._thoughts.values():
            self._change(thought, streaming=False)
        for reply in self._replies.values():
            self._change(reply, streaming=False, standing="interrupted")
        works = [work for work in (*self._calls.values(), self._check) if work]
        cut = [*self._thoughts.values(), *self._replies.values(), *works, self._evidence.running]
        self._evidence.settle()
        for work in works:
            self._change(work, status="over")
        if self._candidate and self._candidate.standing:
            self._change(self._candidate, standing="unconfirmed")
        self._cut_short |= self._calls
        self._thoughts, self._replies, self._calls, self._check = {}, {}, {}, None
        return [item for item in cut if item]

    def _follow(self, event: ev.Event) -> None:
        """Bring `run` up to this event."""
        if self.run.run_id != event.run_id:
            self.settle()
            self.run, self.proposal, self._candidate = RunState(run_id=event.run_id), None, None
            self.files, self._evidence = {}, EvidenceItems(self._place, self._change)
            self._arguments.clear()
            self._cut_short.clear()
            self._round.clear()
            for stored in self._earlier(event.run_id) if event.seq else ():
                if stored.seq < event.seq:
                    apply(self.run, stored)
                    self._show(stored)
        apply(self.run, event)

    def _show(self, event: ev.Event) -> None:
        self._evidence.follow(event, self.run)
        match data := event.data:
            case ev.EvidenceGathered():
                self.files = {path: self.files.get(path) for path in data.files_changed}
            case ev.NoteAdded(kind="check_failed" | "proof" | "gaps" | "revision"):
                self._place(it.Note(wording.sent_back(data.kind, self.run), "sent_back"), event)
                self._round = [item for item in self._round if isinstance(item, it.Note)]
            case ev.QuestionAsked() if not (self.run.kind.may_revise or self.run.review):
                pass  # Nothing waits for an answer, and the closing card says what to look at.
            case ev.ReviewFinished(verdict="PASS") if self.run.analysis and not self.run.files_changed:
                # Nothing was checked, so a pass would claim too much for a mere answer.
                self.items[-1].repeated = self.run.analysis.route == "direct_response" and not self.run.findings
            case ev.RunResumed():
                self.settle()
            case ev.StateChanged() if data.to is not State.MONITORING:
                self._wave.clear()
            case ev.RunFinished():
                if self._candidate and data.state is State.COMPLETED:
                    self._change(self._candidate, standing=None)
                self.settle()
                if self.proposal and not all(step.attempts for step in self.run.steps.values()):
                    self._change(self.proposal, repeated=False)
                self._place(it.RunSummary(result_of(self.run)), event)
            case ev.ModelReplied():
                self._count(data, event)
                if data.role in SPEAKING_ROLES:
                    self._finish_reply(data.message, event)
                self._traits |= data.traits
                if data.message:
                    self._arguments.update((call.id, call.arguments) for call in data.message.calls)
            case ev.ApprovalRequested() | ev.ApprovalDecided() | ev.ToolStarted() | ev.ToolFinished():
                self._show_call(data, event)
            case ev.CheckStarted():
                self._show_check(event, data.command, status="running", started=True)
            case ev.CheckFinished():
                self._show_check(event, data.command, status="over", output="", result=data)
            case ev.CheckSkipped():
                self._show_check(event, data.command, status="over", skipped=data.reason)
            case ev.PlanCreated() | ev.PlanRevised():
                before = self.proposal.plan if self.proposal else None
                self.proposal = (
                    it.PlanMade(data.plan) if isinstance(data, ev.PlanCreated) else it.Revision(data, before)
                )
                self.proposal.repeated = isinstance(data, ev.PlanCreated)  # By its approval, the board and its steps.
                self._place(self.proposal, event)
            case ev.PlanDecided() if self.proposal:
                self._change(self.proposal, decision=data.decision)
                self.proposal.repeated &= data.decision.choice == "accept"
            case ev.StepStarted() if event.step:
                known = self.run.steps.get(event.step)
                self._wave.pop(event.step, None)
                self._place(attempt := it.StepAttempt(known.step.goal if known else "", data.attempt), event)
                self._wave[event.step] = attempt
            case _:
                if isinstance(data, ev.Compacted) and self._window and not event.parent_call:
                    self.context_used = data.tokens_after / self._window
                if item := _item_of(data):
                    self._place(item, event)

    def _count(self, replied: ev.ModelReplied, event: ev.Event) -> None:
        self.usage += replied.usage
        if replied.role == "executor" and replied.window and replied.usage.input_tokens and not event.parent_call:
            self._window = replied.window
            self.context_used = replied.usage.input_tokens / replied.window

    def _stream(self, delta: ev.Delta) -> None:
        stream = (delta.step, delta.parent_call)
        if delta.kind == "call":
            self._drafts.setdefault(stream, []).append(draft := it.CallDraft(delta.text))
            self._place(draft, delta)
        elif delta.kind == "arguments":
            for draft in self._drafts.get(stream, [])[-1:]:
                self._update(draft, delta, text=draft.text + delta.text)
        elif delta.kind == "reset":
            self._withdraw_drafts(stream)
            self._withdraw(self._thoughts.pop(stream, None), delta)
            self._withdraw(self._replies.pop(stream, None), delta, standing="interrupted")
        elif delta.kind == "reasoning":
            if stream not in self._thoughts:
                self._thoughts[stream] = it.Thought(streaming=True)
                self._place(self._thoughts[stream], delta)
            self._update(self._thoughts[stream], delta, text=self._thoughts[stream].text + delta.text)
        else:
            if stream not in self._replies:
                if stream in self._thoughts:
                    self._change(self._thoughts[stream], streaming=False)
                self._replies[stream] = it.Reply(streaming=True)
                self._place(self._replies[stream], delta)
            self._update(self._replies[stream], delta, text=self._replies[stream].text + delta.text)

    def _finish_reply(self, message: Message | None, event: ev.Event) -> None:
        """Put the stored message in place of what was streamed, so that a replay shows the same."""
        stream = (event.step, event.parent_call)
        thought, reply = self._thoughts.get(stream, it.Thought()), self._replies.get(stream, it.Reply())
        self._stream(ev.Delta("reset", step=event.step, parent_call=event.parent_call))
        if message and message.reasoning.strip():
            self._change(thought, text=message.reasoning)
            self._place(thought, event)
        if message and message.text.strip():
            self._change(reply, text=message.text, standing=None, with_calls=bool(message.calls))
            self._place(reply, event)
            if not (message.calls or event.step or event.parent_call):
                if self._candidate:
                    self._change(self._candidate, standing="superseded")
                reply.standing, self._candidate = "under_review", reply

    def _show_call(
        self, data: ev.ApprovalRequested | ev.ApprovalDecided | ev.ToolStarted | ev.ToolFinished, event: ev.Event
    ) -> None:
        # A resumed run says how an interrupted call ended, or makes it again, which gets a card of its own.
        if (earlier := self._cut_short.pop(data.call_id, None)) and isinstance(data, ev.ToolFinished):
            self._calls[data.call_id] = earlier
        elif earlier:
            self._arguments[data.call_id] = earlier.arguments
        call = self._calls.get(data.call_id)
        if call is None:
            if isinstance(data, ev.ApprovalDecided):
                return
            if isinstance(data, ev.ApprovalRequested) and data.call_id not in self._arguments:
                self._show_check(event, data.subject, status="waiting")  # No model made this call, so it is a check.
                return
            name = data.tool if isinstance(data, ev.ApprovalRequested) else data.name
            call = self._calls[data.call_id] = it.Call(name, self._arguments.pop(data.call_id, ""))
            call.traits = self._traits.get(name, call.traits)
            self._place(call, event)
        match data:
            case ev.ApprovalRequested():
                self._update(call, event, status="waiting", subject=data.subject)
            case ev.ApprovalDecided():
                self._update(call, event, status="running", approval=data.approval)
            case ev.ToolStarted():
                by_judge = data.role == "judge"
                self._update(call, event, status="running", started=True, subject=data.subject, by_judge=by_judge)
            case ev.ToolFinished():
                self._update(call, event, status="over", output="", result=data.result, seconds=data.seconds)
                del self._calls[data.call_id]
                if data.result.detail and data.result.detail.todos is not None:
                    self.todos = data.result.detail.todos

    def _show_check(self, event: ev.Event, command: str, **fields: object) -> None:
        if self._check is None:
            self._check = it.Check(command)
            self._place(self._check, event)
            self._evidence.claim(self._check)
        self._change(self._check, command=command, **fields)
        if self._check.status == "over":
            self._check = None

    def _add_output(self, delta: ev.Delta) -> None:
        if running := self._calls.get(delta.call_id) if delta.call_id else self._evidence.running or self._check:
            self._update(running, delta, output=(running.output + delta.text)[-LIVE_OUTPUT_CHARACTERS:])

    def _place(self, item: it.Item, source: ev.Event | ev.Delta) -> None:
        """Add an item beside the others of its step, since steps may run together."""
        self._change(item, step=source.step, nested=source.parent_call is not None)
        if isinstance(source, ev.Event):
            item.id, item.time = f"{source.run_id}:{source.seq}", source.time
        if isinstance(item, it.Check | it.Comparing | it.Found | it.Note | it.RunSummary) and item.id:
            for earlier in (earlier for earlier in self._round if repeats(item, earlier)):
                self._change(earlier, repeated=True)
            self._round.append(item)
        if parent := self._calls.get(source.parent_call or ""):
            parent.children.append(item)
            self._change(parent)
        elif source.step is not None and source.step in self._wave:
            self.items.insert(self._index(self._wave[source.step]) + 1, item)
            self._wave[source.step] = item
        else:
            self.items.append(item)

    def _withdraw_drafts(self, stream: Stream) -> None:
        for draft in reversed(self._drafts.pop(stream, [])):
            self._withdraw(draft, ev.Delta("reset", step=stream[0], parent_call=stream[1]))

    def _withdraw(self, item: it.Item | None, source: ev.Delta, **fields: object) -> None:
        if item is None:
            return
        self._change(item, text="", streaming=False, **fields)
        if parent := self._calls.get(source.parent_call or ""):
            self._change(parent, children=[child for child in parent.children if child is not item])
        else:
            index = self._index(item)
            del self.items[index]
            if item.step is not None and self._wave.get(item.step) is item:
                self._wave[item.step] = self.items[index - 1]

    def _update(self, item: it.Item, source: ev.Event | ev.Delta, **fields: object) -> None:
        self._change(item, **fields)
        if parent := self._calls.get(source.parent_call or ""):
            self._change(parent)

    def _index(self, item: it.Item) -> int:
        """An item's position, searched from the end, where it usually is."""
        return next(index for index in reversed(range(len(self.items))) if self.items[index] is item)

    def _change(self, item: it.Item, **fields: object) -> None:
        vars(item).update(fields)
        item.version += 1
        self._touched[item] = None


def _item_of(data: ev.Payload) -> it.Item | None:
    """The item for an event that needs nothing but itself."""
    match data:
        case ev.RunStarted():
            return it.UserMessage(display(data.request), "request", data.attachments)
        case ev.UserSpoke():
            return it.UserMessage(data.text, data.kind, data.attachments)
        case ev.QuestionAsked():
            return it.Question(display(data.question))
        case ev.StepRuled():
            return it.Ruling(data)
        case ev.Compacted():
            return it.Compaction(data)
        case ev.SuitesFound() if data.why:
            return it.Note(display(data.why))
        case ev.Warned():
            return it.Note(display(data.text), "warning")
        case ev.NoteAdded(kind="warning" | "hook"):
            return it.Note(tr("Told the model: {text}", text=one_line(data.text)), "warning")
        case ev.ModelRetrying():
            text = tr("Retry {n} in {delay:.1f}s: {error}", n=data.attempt, delay=data.delay, error=data.error)
            return it.Note(text, "warning")
    return None
