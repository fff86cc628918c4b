"""The base class of the stream readers."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from my_agent.i18n import msg
from my_agent.models.errors import ModelError
from my_agent.models.messages import Finish, Message, Opaque, ToolCall, clean
from my_agent.ports import DeltaKind, OnDelta

MAX_REPLY_CHARACTERS = 4_000_000


class Counts(NamedTuple):
    """Tokens as the server reported them."""

    prompt: int
    """Cached tokens included."""
    cached: int
    output: int
    cache_written: int = 0
    cost: float | None = None


UNSIGNED = {"unsigned_reasoning": True}
"""Marks a message whose reasoning came whole and with no signature, as from a gateway, which may want it back."""


class ReportedError(Exception):
    """An event told of a failure. `body` is the server's account of it."""

    def __init__(self, body: Any) -> None:
        self.body = body


class Reader(ABC):
    """Folds the events of one stream into a message."""

    def __init__(self, origin: str, on_delta: OnDelta) -> None:
        self.finish: Finish | None = None
        self.counts: Counts | None = None
        self.meant_to_call = False
        """The server gave a tool call as the reason for the end."""
        self.progress = 0
        """Counts the pieces that were not blank."""
        self._origin = origin
        self._on_delta = on_delta
        self._characters = 0
        self._calls_shown: list[object] = []

    @abstractmethod
    def take(self, event: dict[str, Any]) -> None: ...

    @abstractmethod
    def message(self) -> Message: ...

    def end(self) -> None:  # noqa: B027
        """The server ended the stream in good order, with `[DONE]` or without."""

    def _count(self, text: str) -> str:
        self._characters += len(text)
        self.progress += bool(text.strip())
        if self._characters > MAX_REPLY_CHARACTERS:
            problem = msg("The model's reply passed the limit of {n:,} characters.", n=MAX_REPLY_CHARACTERS)
            raise ModelError("too_large", problem)
        return text

    def _show(self, kind: DeltaKind, text: str) -> str:
        if self._count(text):
            self._on_delta(kind, clean(text))
        return text

    def _show_call(self, call: object, name: str, piece: str) -> str:
        """A piece of a call's arguments. `call` is whatever stands for that call in the reader.

        Where a server interleaves calls, only the latest to begin is shown.
        """
        if piece and not any(call is shown for shown in reversed(self._calls_shown)):
            self._calls_shown.append(call)
            self._on_delta("call", clean(name))
        return self._show("arguments", piece) if piece and call is self._calls_shown[-1] else self._count(piece)

    def _opaque(self, fields: dict[str, Any]) -> Opaque | None:
        return Opaque(provider=self._origin, fields=fields) if fields else None

    def _call(self, call_id: str, name: str, arguments: str, opaque: Opaque | None = None) -> ToolCall:
        # No arguments at all is how some servers write `{}`, unless the reply was cut before they began.
        if not arguments.strip() and self.finish == "stop":
            arguments = "{}"
        return ToolCall(id=clean(call_id), name=clean(name), arguments=clean(arguments), opaque=opaque)
