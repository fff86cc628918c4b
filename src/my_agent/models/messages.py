"""Messages, and the requests and replies that carry them, in a form that belongs to no provider."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from my_agent.models.base import Frozen

Role = Literal[
    "analyzer", "planner", "executor", "monitor", "replanner", "responder", "judge", "summarizer", "subagent"
]
SPEAKING_ROLES: frozenset[Role] = frozenset({"executor", "responder", "subagent"})
"""Their text is shown. The other roles reply in JSON, and what they decide has events of its own."""
Finish = Literal["stop", "length", "refusal"]
Thinking = Literal["off", "minimal", "low", "medium", "high", "max"]

BYTES_PER_TOKEN = 3  # Low for English and about right for Chinese, so estimates err on the safe side.
IMAGE_TOKENS = 1200
MAX_REQUEST_BYTES = 1_000_000


def estimate_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN + 1


def clean(text: str) -> str:
    """Replace lone surrogates, which no request or log can encode."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Opaque(Frozen):
    """Fields that only `provider` understands and that go back to it unchanged."""

    provider: str
    fields: dict[str, Any]


class Text(Frozen):
    type: Literal["text"] = "text"
    text: str


class Image(Frozen):
    type: Literal["image"] = "image"
    media_type: str
    base64: str


class Reasoning(Frozen):
    type: Literal["reasoning"] = "reasoning"
    text: str
    opaque: Opaque | None = None


class ToolCall(Frozen):
    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: str
    """Exactly as the model wrote them, so not always valid JSON."""
    opaque: Opaque | None = None


Part = Annotated[Text | Image | Reasoning | ToolCall, Field(discriminator="type")]


class Message(Frozen):
    role: Literal["user", "assistant", "tool"]
    parts: tuple[Part, ...]
    call_id: str | None = None
    """The call that a tool message answers."""
    opaque: Opaque | None = None

    @classmethod
    def user(cls, text: str) -> Self:
        return cls(role="user", parts=(Text(text=text),))

    @classmethod
    def assistant(cls, text: str) -> Self:
        return cls(role="assistant", parts=(Text(text=text),))

    @classmethod
    def result(cls, call_id: str, text: str, images: tuple[Image, ...] = ()) -> Self:
        return cls(role="tool", call_id=call_id, parts=(Text(text=text), *images))

    def with_parts(self, parts: Iterable[Part]) -> Self:
        """The same message with other parts. `model_copy` would keep the old `text` and `calls`, which are cached."""
        return type(self)(role=self.role, parts=tuple(parts), call_id=self.call_id, opaque=self.opaque)

    @cached_property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @cached_property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCall))

    @property
    def reasoning(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Reasoning))

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(part for part in self.parts if isinstance(part, Image))

    @cached_property
    def tokens(self) -> int:
        """Its estimated size in tokens, with an allowance for the framing of the message and of each call."""
        written = self.text + self.reasoning + "".join(call.name + call.arguments for call in self.calls)
        return estimate_tokens(written) + IMAGE_TOKENS * len(self.images) + 12 + 25 * len(self.calls)


class Usage(Frozen):
    input_tokens: int = 0
    """The whole prompt, cached tokens included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars; None when the price is unknown."""

    def __add__(self, other: "Usage") -> "Usage":
        priced = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=sum(priced) if priced else None,
        )


@dataclass(frozen=True, eq=False)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(f"{self.name}{self.description}{self.parameters}")


@dataclass(frozen=True)
class ModelRequest:
    role: Role
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    step: str | None = None
    thinking: Thinking | None = None
    """None leaves it to the provider."""
    wants_json: bool = False
    """The reply should be one JSON object; the wire asks for that as best it can."""
    schema: dict[str, Any] | None = None
    """With `wants_json` and no tools: the JSON Schema that the server should enforce, if it can."""


@dataclass(frozen=True)
class ModelReply:
    message: Message
    finish: Finish = "stop"
    usage: Usage = field(default_factory=Usage)
    warning: str | None = None
    """Something the user should know, such as a server that silently cut the prompt."""
