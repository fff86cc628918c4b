"""The tools of a session, by name."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

from my_agent.tools.base import Tool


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
