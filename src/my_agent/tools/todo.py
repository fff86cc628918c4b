"""The `todo` tool. It keeps nothing: the list comes in with the call and leaves in its result."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Literal

from pydantic import Field

from my_agent.models.errors import ToolError
from my_agent.models.tools import Detail, Intent, Todo, ToolResult, Traits
from my_agent.tools.base import Arguments, CallContext, Tool

MAX_ITEMS = 100
MAX_TEXT = 500
MARKS = {"pending": "[ ]", "in_progress": "[>]", "done": "[x]"}


class Change(Arguments):
    id: str | None = None
    text: str | None = None
    status: Literal["pending", "in_progress", "done", "drop"] | None = None
    depends_on: list[str] | None = None


class TodoArguments(Arguments):
    items: list[Change] = Field(default_factory=list)


class TodoTool(Tool[TodoArguments]):
    name = "todo"
    description = "Add todos, or update them by id."
    effect = "session"
    traits = Traits(kind="think", quiet=True)
    for_subagents = False

    async def intent(self, args: TodoArguments) -> Intent:
        return Intent(self.name, self.effect, subject=", ".join(item.text or item.id or "" for item in args.items))

    async def run(self, args: TodoArguments, context: CallContext) -> ToolResult:
        if len(args.items) > MAX_ITEMS:
            raise ToolError(f"One call changes at most {MAX_ITEMS} items.")
        todos = {todo.id: todo for todo in context.todos}
        named = {change.id for change in args.items}
        touched = [_apply(change, todos, named) for change in args.items]
        _check(todos, touched)
        result = tuple(todos.values())
        return ToolResult(text=show(result) or "The todo list is empty.", detail=Detail(todos=result))


def show(todos: Sequence[Todo]) -> str:
    done = {todo.id for todo in todos if todo.status == "done"}
    lines = []
    for todo in todos:
        waiting = ", ".join(id for id in todo.depends_on if id not in done)
        lines.append(f"{MARKS[todo.status]} {todo.id}. {todo.text}" + (f" (after {waiting})" if waiting else ""))
    return "\n".join(lines)


def _apply(change: Change, todos: dict[str, Todo], named: set[str | None]) -> str:
    """Make one change, and return the id of its item."""
    text = " ".join((change.text or "").split())
    # An item that is added twice stays one item.
    id = change.id or next((todo.id for todo in todos.values() if todo.text == text), None)
    id = id or next(id for id in map(str, count(1)) if id not in todos and id not in named)
    if len(id) + len(text) > MAX_TEXT:
        raise ToolError(f"An item holds at most {MAX_TEXT} characters.")
    if id not in todos and (not text or change.status == "drop"):
        raise ToolError(f"There is no item {id}; a new one needs text. The list:\n{show(list(todos.values()))}")
    if change.status == "drop":
        del todos[id]
        for other in todos.values():
            todos[other.id] = other.model_copy(update={"depends_on": tuple(d for d in other.depends_on if d != id)})
        return id
    old = todos.get(id) or Todo(id=id, text=text)
    depends_on = old.depends_on if change.depends_on is None else tuple(dict.fromkeys(change.depends_on))
    todos[id] = Todo(id=id, text=text or old.text, status=change.status or old.status, depends_on=depends_on)
    return id


def _check(todos: dict[str, Todo], touched: list[str]) -> None:
    if len(todos) > MAX_ITEMS:
        raise ToolError(f"The list holds at most {MAX_ITEMS} items. Drop some that are done.")
    for todo in (todos[id] for id in touched if id in todos):
        for id in todo.depends_on:
            if id not in todos:
                raise ToolError(f"Item {todo.id} depends on {id}, which is not in the list. Nothing was changed.")
            if todo.status != "pending" and todos[id].status != "done":
                raise ToolError(f"Item {todo.id} must wait until {id} is done. Nothing was changed.")
    try:
        TopologicalSorter({todo.id: todo.depends_on for todo in todos.values()}).prepare()
    except CycleError as error:
        raise ToolError(
            f"These items wait for each other: {' -> '.join(error.args[1])}. Nothing was changed."
        ) from None
