"""One session's updates to the editor: made from a transcript's items, live or loaded, and sent in order."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from uuid import uuid4

from acp import Client, schema

from my_agent.acp.calls import Calls
from my_agent.acp.messages import MessageQueue, SessionUpdate, said
from my_agent.app.runtime import Runtime
from my_agent.i18n import tr
from my_agent.models.events import Event, Update
from my_agent.models.messages import Image
from my_agent.models.results import RunResult
from my_agent.models.states import State
from my_agent.models.tools import Todo
from my_agent.state.run import RunState, StepState
from my_agent.view import items as it
from my_agent.view import markdown, summary, wording
from my_agent.view.markdown import note
from my_agent.view.text import one_line, printable
from my_agent.view.transcript import Transcript


class Translator:
    def __init__(self, folder: Path, redact: Callable[[str], str]) -> None:
        self.transcript = Transcript()
        self.calls = Calls(folder, redact)
        self._messages = MessageQueue()
        self._told: set[it.Item] = set()
        self._entries: list[schema.PlanEntry] = []

    def tell(self, update: Update, *, stored: bool = False) -> Iterator[SessionUpdate]:
        for item in self.transcript.apply(update):
            if stored and isinstance(item, it.UserMessage):  # The editor shows a new one by itself.
                yield from _user_message(item)
            yield from self._show(item)
        if isinstance(update, Event):
            yield from self._plan(running=not self.transcript.run.finished)

    def retell(self, events: Iterable[Event]) -> Iterator[SessionUpdate]:
        for _, run in groupby(events, lambda event: event.run_id):
            for event in run:
                yield from self.tell(event, stored=True)
            if not self.transcript.run.finished:  # A run that was killed has no last event.
                for item in self.transcript.settle():
                    yield from self._show(item)
                words = tr("This run was interrupted, and nothing in it is confirmed.")
                yield from self._messages.say(f"**✗ {words}**")
                yield from self._plan(running=False)

    def _show(self, item: it.Item) -> Iterable[SessionUpdate]:
        match item:
            case it.Reply() | it.Thought() if not item.nested:  # What a subagent has to say is its call's result.
                return self._messages.say(item)
            case it.Call() | it.Check() | it.PlanMade() | it.Revision():
                return self.calls.show(item)
            case it.RunSummary():
                return self._messages.say(_closing(item.result, self.transcript.run))
            case it.Comparing() if item.runs or (item.comparison and summary.comparison_lines(item.comparison)):
                return self.calls.show(item)
            case it.Found() if self._is_new(item):
                return self._messages.say(markdown.evidence([summary.finding_line(item.finding, ruled=False)]))
            case it.Judgement() if (item.review.verdict == "REVISE" or item.unaccepted) and self._is_new(item):
                return self._messages.say(markdown.judgement(item))
            case it.Compaction():
                return self._messages.say(note(f"{tr('Compaction')}: {wording.compaction(item.compacted)}"))
            case it.Note():
                return self._messages.say(note(item.text))
        return ()

    def _is_new(self, item: it.Item) -> bool:
        """Whether an item has yet to be sent. A message cannot be revised, so it is sent once."""
        new = item not in self._told
        self._told.add(item)
        return new

    def _plan(self, running: bool) -> Iterator[SessionUpdate]:
        """The run's steps or, if it has none, the session's todo list."""
        steps = [_step_entry(step, running) for step in self.transcript.run.steps.values()]
        if (entries := steps or [*map(_todo_entry, self.transcript.todos)]) != self._entries:
            self._entries = entries
            yield schema.AgentPlanUpdate(entries=entries)


def _closing(result: RunResult, run: RunState) -> str:
    """The closing words of a run. They follow the model's answer, whether or not that is true."""
    if result.state == State.CANCELLED and run.plan_choice == "revise":
        return tr("Say what should change in the plan.")
    paragraphs = [markdown.run_summary(result)]
    if result.question:
        paragraphs += [printable(result.question), tr("Your next message answers this.")]
    elif result.state != State.COMPLETED and result.answer:
        paragraphs.append(tr("The answer above is not confirmed."))
    return "\n\n".join(paragraphs)


def _step_entry(progress: StepState, running: bool) -> schema.PlanEntry:
    """A step as an entry of the plan. The protocol has no status for a failure, so the text says it."""
    text = one_line(progress.step.goal) + (f" ({tr('failed')})" if progress.status == "failed" else "")
    if progress.status == "completed":
        return schema.PlanEntry(content=text, priority="medium", status="completed")
    busy = running and progress.status in ("running", "finished")
    return schema.PlanEntry(content=text, priority="medium", status="in_progress" if busy else "pending")


def _todo_entry(todo: Todo) -> schema.PlanEntry:
    status: schema.PlanEntryStatus = "completed" if todo.status == "done" else todo.status
    return schema.PlanEntry(content=one_line(todo.text), priority="medium", status=status)


def _user_message(message: it.UserMessage) -> Iterator[SessionUpdate]:
    id = str(uuid4())
    yield schema.UserMessageChunk(content=schema.TextContentBlock(text=message.text), message_id=id)
    for part in message.attachments:
        if isinstance(part, Image):
            image = schema.ImageContentBlock(data=part.base64, mime_type=part.media_type)
            yield schema.UserMessageChunk(content=image, message_id=id)


class Channel:
    def __init__(self, client: Client, session_id: str, runtime: Runtime, folder: Path) -> None:
        self.translator = Translator(folder, runtime.redactor)
        self.client = client
        self.session_id = session_id
        self._updates = runtime.bus.subscribe()
        self._live = False
        self._outbox: deque[SessionUpdate] = deque()
        self._sending = asyncio.Lock()

    @contextmanager
    def live(self) -> Iterator[None]:
        """Pass on what happens. Warnings from between turns wait for this, since an editor may not show them then."""
        self._live, pump = True, asyncio.create_task(self._pump())
        try:
            yield
        finally:
            pump.cancel()
            self._collect()
            self._live = False

    def post(self, *updates: SessionUpdate) -> None:
        self._collect()
        self._outbox.extend(updates)

    async def say(self, markdown: str) -> None:
        self.post(*said(markdown))
        await self.flush()

    async def flush(self) -> None:
        self._collect()
        await asyncio.shield(self._send())  # A cancelled turn must not lose the update that is on its way.

    def _collect(self) -> None:
        for update in self._updates.drain() if self._live else ():
            self._outbox.extend(self.translator.tell(update))

    async def _pump(self) -> None:
        async for update in self._updates:
            self._outbox.extend(self.translator.tell(update))
            await self.flush()

    async def _send(self) -> None:
        async with self._sending:
            while self._outbox:
                with suppress(ConnectionError):  # The editor has gone; the end of stdin closes the session.
                    await self.client.session_update(session_id=self.session_id, update=self._outbox.popleft())
