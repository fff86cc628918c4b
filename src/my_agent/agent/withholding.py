"""Leaving out of requests what a provider refuses to read, so that one file does not end a session.

Providers word such refusals in many ways, or not at all, so the cause is found by asking again without it.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from my_agent.agent.run import Run
from my_agent.context.compaction import is_enclosure
from my_agent.context.history import Conversation, request_entry
from my_agent.i18n import msg
from my_agent.models.events import ContentWithheld, Warned
from my_agent.models.messages import Image, Message, Part, Reasoning, Text, ToolCall
from my_agent.state.threads import MAIN, Scope

WITHHELD = "[The {kind} here was withheld, because the provider refused the request that held it. Go on without it.]"


class Withholding:
    """What one model is not shown in one scope. A part is known by a key, which the log keeps."""

    def __init__(self, run: Run, scope: Scope = MAIN, model: str | None = None) -> None:
        self._run, self._scope, self._model = run, scope, model
        self.tried: list[set[str]] = []
        self._refusal: Exception | None = None

    def shown(self, messages: Iterable[Message]) -> tuple[Message, ...]:
        if not (keys := self._known().union(*self.tried[-1:])):
            return tuple(messages)
        keys -= self._task()
        return tuple(self._without(message, keys) for message in messages)

    def text(self, text: str) -> str:
        return self.shown([Message.user(text)])[0].text

    def conversation(self) -> Conversation:
        """What came before the run, for quoting to other roles, who would be refused too."""
        before = self._run.conversation
        refused = [request for request in before.requests if self.text(request) != request]
        rules = tuple(rule for rule in before.constraints if not any(rule in request for request in refused))
        return replace(before, requests=tuple(r for r in before.requests if r not in refused), constraints=rules)

    def try_without_more(self, messages: Sequence[Message], refusal: Exception) -> bool:
        """Leave out the next suspect, the least loss first. False if there is none."""
        # The last reply answered the last request that was accepted.
        fresh = messages[max((n for n, message in enumerate(messages) if message.role == "assistant"), default=0) :]
        suspects = [
            {key for key, _, part in self._parts(messages) if isinstance(part, Image)},
            {key for key, message, part in self._parts(fresh) if _is_material(message, part)},
            # Only the executor's history outlasts a run, and with it the words of a request that was refused.
            {key for key, _, _ in self._parts(fresh) if self._scope.role == "executor"},
            # After a change of model, what the last one accepted is no guide.
            {key for key, message, part in self._parts(messages) if _is_material(message, part)},
        ]
        for suspect in suspects:
            if (keys := suspect - self._known() - self._task()) and keys not in self.tried:
                # First the same again, or a passing fault would be blamed on whatever the next try lacks.
                self.tried.append(keys if self.tried else set())
                self._refusal = self._refusal or refusal
                return True
        return False

    def confirm(self) -> None:
        """The request was accepted, so what it lacked stays out."""
        if self.tried and (keys := self.tried[-1]):
            self._run.commit(ContentWithheld(keys=tuple(sorted(keys))), self._scope)
            words = "A request was refused, so the model goes on without {n} of its pictures, results or texts: {why}"
            self._run.commit(Warned(text=msg(words, n=len(keys), why=self._refusal)))  # `warn` would say it only once.
        self.tried, self._refusal = [], None

    def _known(self) -> set[str]:
        return self._run.state.withheld | self._run.conversation.withheld

    def _task(self) -> set[str]:
        """The words that say what to do, which are never withheld."""
        entries = (request_entry(self._run.state), *self._run.state.thread(self._scope).entries)
        parts = self._parts(entry.message for entry in entries if entry.pinned)
        return {key for key, message, part in parts if not _is_material(message, part)}

    def _parts(self, messages: Iterable[Message]) -> Iterator[tuple[str, Message, Part]]:
        model = self._run.services.model_for(self._scope.role, self._model).endpoint.model
        for message in messages:
            for part in message.parts:
                # A result goes by its call, since compaction and redaction change its text.
                name = part.base64 if isinstance(part, Image) else part.id if isinstance(part, ToolCall) else part.text
                known_by = f"{model} {part.type} {message.call_id or name}"
                yield hashlib.sha256(known_by.encode(errors="replace")).hexdigest()[:16], message, part

    def _without(self, message: Message, keys: Collection[str]) -> Message:
        parts: list[Part] = []
        for key, _, part in self._parts([message]):
            if key not in keys:
                parts.append(part)
            elif isinstance(part, ToolCall):
                parts.append(part.model_copy(update={"arguments": "{}"}))
            elif not isinstance(part, Reasoning):
                parts.append(Text(text=WITHHELD.format(kind=part.type)))
        return Message(role=message.role, parts=tuple(parts), call_id=message.call_id, opaque=message.opaque)


def _is_material(message: Message, part: Part) -> bool:
    """Whether it came from a tool or a file, and is nobody's own words."""
    return message.role == "tool" or isinstance(part, Image) or is_enclosure(part)
