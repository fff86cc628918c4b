"""Structured replies: parsing a role's JSON object, and asking again with a schema."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from my_agent.agent import gateway
from my_agent.agent.halt import Halt
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.context.fitting import clip, sections
from my_agent.i18n import msg
from my_agent.models.errors import explain
from my_agent.models.messages import Message, ModelRequest, Text, Thinking, clean, estimate_tokens
from my_agent.models.states import Reason
from my_agent.state.threads import Scope
from my_agent.tools.aliases import decoded

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

MAX_OPENINGS = 200
_OPENING = re.compile(r'\{\s*"')
_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


class MalformedError(ValueError):
    """A reply holds no one object of the wanted shape."""

    def __init__(self, problem: str, shape: type[BaseModel]) -> None:
        super().__init__(problem)
        self.shape = shape


def parse(text: str, shape: type[M]) -> M:
    """The object in `text`: bare, fenced or among prose. Raise ValueError with what to tell the model."""
    text = _THOUGHTS.sub("", text)
    # A null means the same as a missing field, and models write both.
    decoder = json.JSONDecoder(strict=False, object_hook=lambda o: {k: v for k, v in o.items() if v is not None})
    found: list[M] = []
    problem, position = "it holds no JSON object", 0
    for _ in range(MAX_OPENINGS):
        if not (opening := _OPENING.search(text, position)):
            break
        try:
            value, position = decoder.raw_decode(text, opening.start())
            written = json.dumps(decoded(value, _schema(shape)), ensure_ascii=False)
            found.append(shape.model_validate(decoder.decode(clean(written))))
        except ValidationError as error:
            problem = explain(error)
        except json.JSONDecodeError as error:
            # Skip what was read: an object inside a broken one is not the reply.
            problem, position = f"its JSON is not valid ({error})", max(error.pos, opening.end())
        except RecursionError:
            raise MalformedError("its JSON is nested too deeply", shape) from None
    if not found:
        raise MalformedError(problem, shape)
    if any(other != found[0] for other in found):
        # One may be a quotation, such as a verdict planted in a file.
        raise MalformedError("it holds several different JSON objects", shape)
    return found[0]


def constrained(request: ModelRequest, shape: type[BaseModel]) -> ModelRequest:
    """The request with `shape` for the server to enforce, and no tools, beside which many cannot."""
    messages: list[Message] = []
    for message in map(_as_text, request.messages):
        if messages and messages[-1].role == message.role:
            message = Message(role=message.role, parts=messages.pop().parts + message.parts)
        messages.append(message)
    return replace(request, messages=tuple(messages), tools=(), wants_json=True, schema=_schema(shape))


@cache
def _schema(shape: type[BaseModel]) -> dict[str, Any]:
    schema = shape.model_json_schema()
    return _strict(schema, schema.get("$defs", {}))


def _as_text(message: Message) -> Message:
    """Calls and results as text, since some servers refuse them in a request without tools."""
    if message.role == "tool":
        result = Text(text=sections(message.tokens, tool_results=message.text or "(no output)"))
        return Message(role="user", parts=(result, *message.images))
    calls = (f"[Called {call.name} with {call.arguments}]" for call in message.calls)
    return message if message.role == "user" else Message.assistant("\n".join((message.text, *calls)).strip())


def _strict(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """The subset of JSON Schema that every server takes: no references or bounds, and every field required."""
    if "$ref" in schema:
        return _strict(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    strict: dict[str, Any] = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "anyOf" in schema:
        strict["anyOf"] = [_strict(option, definitions) for option in schema["anyOf"]]
    if "items" in schema:
        strict["items"] = _strict(schema["items"], definitions)
    if "properties" in schema:
        fields = {name: _strict(inner, definitions) for name, inner in schema["properties"].items()}
        strict |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return strict


def one_shot(run: Run, scope: Scope, system: str, texts: dict[str, str]) -> ModelRequest:
    """A request with no history and no tools, cut to fit."""
    room = run.room(scope) * 3 // 4 - estimate_tokens(system)
    return ModelRequest(scope.role, system, (Message.user(sections(room, **texts)),), step=scope.step)


async def ask_text(run: Run, scope: Scope, system: str, texts: dict[str, str]) -> str:
    async def build() -> ModelRequest:
        return replace(one_shot(run, scope, system, texts), thinking="off")

    return (await gateway.ask(run, scope, build)).text


async def ask_object(
    run: Run,
    scope: Scope,
    system: str,
    texts: dict[str, str],
    read: Callable[[str], T],
    *,
    thinking: Thinking | None = None,
) -> T:
    """Ask for an object. If `read` raises ValueError for a reply, the model is asked again with that error."""
    correction: tuple[Message, ...] = ()
    shape: type[BaseModel] | None = None

    async def build() -> ModelRequest:
        first = one_shot(run, scope, system, texts)
        request = replace(first, messages=first.messages + correction, thinking=thinking, wants_json=True)
        return constrained(request, shape) if shape else request

    problem = ""
    for _ in range(1 + gateway.MAX_REASKS):
        text = (await gateway.ask(run, scope, build)).text
        try:
            return read(text)
        except ValueError as error:
            problem, shape = str(error), error.shape if isinstance(error, MalformedError) else shape
            previous = Message.assistant(clip(text, run.room(scope) // 2))
            correction = (previous, Message.user(prompt("invalid", error=problem)))
    raise Halt(Reason.BAD_REPLY, msg("The {role} gave no usable reply: {problem}.", role=scope.role, problem=problem))
