"""The base class of tools, and the registry of those in a session."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Generic, NamedTuple, TypeVar, cast, get_args

from pydantic import BaseModel, ConfigDict, model_validator

from my_agent.models.messages import ToolSpec
from my_agent.models.tools import Effect, Intent, Subagent, Todo, ToolResult, Traits
from my_agent.ports import Spawn
from my_agent.process.shell import Completed
from my_agent.tools.schema import portable

A = TypeVar("A", bound=BaseModel)
_json_schema = lru_cache(lambda arguments: arguments.model_json_schema())


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_only(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") != "allow":
            refuse_unknown(given, [field.alias or name for name, field in cls.model_fields.items()])
        return given


def refuse_unknown(given: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuse unknown arguments that are not null: without `append`, say, a call would do something else."""
    if unknown := [name for name, value in given.items() if name not in known and value is not None]:
        taken = ", ".join(known) or "nothing"
        raise ValueError(f"it takes no {', '.join(unknown)}, so it did not run. It takes: {taken}")


class CallContext(NamedTuple):
    """What one call is given beside its arguments."""

    progress: Callable[[str], None]
    spawn: Spawn
    todos: tuple[Todo, ...] = ()
    checks: tuple[str, ...] = ()
    """Those that models have proposed."""
    run_as_check: Callable[[str], Awaitable[Completed]] | None = None


class Tool(ABC, Generic[A]):
    """A tool that a model can call. The message of a `ToolError` from `intent` or `run` goes to the model."""

    name: str
    description: str
    effect: Effect
    traits = Traits()
    for_subagents = True
    peers: Sequence["Tool[Any]"] = ()
    """The session's tools, once this is one of them."""

    def is_granted(self, subagent: Subagent) -> bool:
        return self.for_subagents and subagent.grants(self.name, self.effect)

    @cached_property
    def arguments(self) -> type[A]:
        """The class that the tool names in its base, as in `Tool[ReadArguments]`."""
        return cast(type[A], get_args(cast(Any, self).__orig_bases__[0])[0])

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, _lean(portable(_json_schema(self.arguments))))

    async def intent(self, args: A) -> Intent:
        """Say what the call would do, without doing it."""
        first = next(iter(args.model_dump().values()), "")
        return Intent(self.name, self.effect, subject=str(first))

    @abstractmethod
    async def run(self, args: A, context: CallContext) -> ToolResult: ...


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop what costs tokens in every request and tells the model nothing: empty defaults, and `null` as a choice."""
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) == 1:
        schema = {**options[0], **{key: value for key, value in schema.items() if key != "anyOf"}}
    lean = {key: value for key, value in schema.items() if key != "default" or value}
    if "properties" in lean:
        lean["properties"] = {name: _lean(inner) for name, inner in lean["properties"].items()}
    if isinstance(lean.get("items"), dict):
        lean["items"] = _lean(lean["items"])
    return lean


class Registry:
    def __init__(
        self,
        tools: Iterable[Tool[Any]],
        disabled: Container[str] = (),
        added: Callable[[], Sequence[Tool[Any]]] = tuple,
    ) -> None:
        """`added` gives those that can change during a run. A later tool replaces an earlier one of the same name."""
        self._fixed, self._disabled, self._added = list(tools), disabled, added
        self.refresh()

    def refresh(self) -> None:
        self._tools = {tool.name: tool for tool in (*self._fixed, *self._added()) if tool.name not in self._disabled}
        for tool in self:
            tool.peers = list(self)

    def get(self, name: str) -> Tool[Any] | None:
        return self._tools.get(name)

    def __iter__(self) -> Iterator[Tool[Any]]:
        return iter(self._tools.values())

    def file_readers(self) -> list[str]:
        return [tool.name for tool in self if tool.traits.kind in ("read", "search")]
