"""Replies and thinking as message chunks.

An editor shows one stream of text and cannot take any of it back. Of steps that run together, one streams at a
time, and the others catch up after it.
"""

from collections import deque
from collections.abc import Iterator
from uuid import uuid4

from acp import schema

from my_agent.i18n import tr
from my_agent.view.items import Reply, Thought
from my_agent.view.markdown import note

SessionUpdate = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
)
PARAGRAPH = "\n\n"
"""Ends every message, for the editors that run all of a turn's chunks together."""


def said(markdown: str) -> list[SessionUpdate]:
    content = schema.TextContentBlock(text=markdown + PARAGRAPH)
    return [schema.AgentMessageChunk(content=content, message_id=str(uuid4()))] if markdown else []


class MessageQueue:
    def __init__(self) -> None:
        self._queue: deque[Reply | Thought | str] = deque()
        self._sent: dict[Reply | Thought, str] = {}
        self._message_id: str | None = None
        """Set while the first in the queue is partly sent."""

    def say(self, what: Reply | Thought | str) -> Iterator[SessionUpdate]:
        """The chunks for an item that is new or has changed, or for Markdown."""
        if isinstance(what, str) or what not in self._queue:
            self._queue.append(what)
        while self._queue:
            if isinstance(first := self._queue[0], str):
                yield from said(first)
            else:
                yield from self._send(first)
                if first.streaming:
                    return
            self._queue.popleft()

    def _send(self, item: Reply | Thought) -> Iterator[SessionUpdate]:
        chunk = schema.AgentThoughtChunk if isinstance(item, Thought) else schema.AgentMessageChunk
        sent = self._sent.get(item, "")
        text = item.text[len(sent) :] if item.text.strip() and item.text.startswith(sent) else ""
        if text:
            self._sent[item], self._message_id = item.text, self._message_id or str(uuid4())
        ends = isinstance(item, Reply) and not item.streaming and self._message_id is not None
        if text or ends:
            yield chunk(content=schema.TextContentBlock(text=text + PARAGRAPH * ends), message_id=self._message_id)
        if ends and isinstance(item, Reply) and item.standing == "interrupted":
            yield from said(note(tr("This reply was interrupted.")))
        if not item.streaming:
            self._message_id = None
