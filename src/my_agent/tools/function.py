"""A typed Python function as a tool."""

import asyncio
import contextvars
import inspect
import json
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, get_args

from pydantic import Field, create_model
from pydantic_core import to_json

from my_agent.models.errors import ToolError, UsageError
from my_agent.models.messages import clean
from my_agent.models.tools import Effect, Intent, ToolResult
from my_agent.tools.base import Arguments, CallContext, Tool


class FunctionTool(Tool[Arguments]):
    """A Python function as a tool. Its signature gives the arguments, and its docstring the description."""

    def __init__(self, function: Callable[..., Any], effect: Effect = "external", name: str | None = None) -> None:
        self.name = name or str(getattr(function, "__name__", ""))
        if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", self.name, re.ASCII):
            raise UsageError(f"{self.name!r} cannot name a tool: use at most 64 ASCII letters, digits, _ and -.")
        # A write or a command is ruled on by its paths or its text, which a plain function does not declare.
        effects = [option for option in get_args(Effect) if option not in ("write", "execute", "delegate")]
        if effect not in effects:
            raise UsageError(f"Tool {self.name}: the effect must be one of {', '.join(effects)}.")
        self.effect = effect
        documented = function.func if isinstance(function, partial) else function
        self.description = inspect.getdoc(documented) or self.name.replace("_", " ")
        self._function = function
        try:
            self.arguments = _arguments_of(function)
            _ = self.spec  # A type with no JSON form should fail here, not in the middle of a run.
        except Exception as error:
            raise UsageError(f"{self.name} cannot be a tool: {str(error).splitlines()[0]}") from error

    async def intent(self, args: Arguments) -> Intent:
        return Intent(self.name, self.effect, subject=one_line(args.model_dump(by_alias=True, exclude_unset=True)))

    async def run(self, args: Arguments, context: CallContext) -> ToolResult:
        fields = type(args).model_fields
        values = {str(fields[key].alias): getattr(args, key) for key in args.model_fields_set}
        try:
            value = await invoke(self._function, **values)
        except ToolError:
            raise
        except Exception as error:
            raise ToolError(f"{type(error).__name__}: {error}") from error
        if isinstance(value, ToolResult):
            return value
        if value is None:
            return ToolResult(text="Done.")
        return ToolResult(
            text=clean(value) if isinstance(value, str) else to_json(value, bytes_mode="base64", fallback=str).decode()
        )


def one_line(arguments: Mapping[str, Any]) -> str:
    """All the arguments of a call, since whoever approves it cannot know which of them matter."""
    return ", ".join(f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in arguments.items())


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, so that it can neither stall the event loop nor end the process."""
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        value = await _in_thread(lambda: function(*args, **kwargs))
        return await value if inspect.isawaitable(value) else value
    except SystemExit as error:
        raise RuntimeError(f"it called sys.exit({error.code!r})") from None


async def _in_thread(work: Callable[[], Any]) -> Any:
    # Not `asyncio.to_thread`: its threads are joined at exit, so a function that hangs would outlast Ctrl+C.
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration:
            future.set_exception(RuntimeError("it raised StopIteration"))  # No asyncio future can hold one.
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)


def _arguments_of(function: Callable[..., Any]) -> type[Arguments]:
    fields: dict[str, Any] = {}
    for index, (name, parameter) in enumerate(inspect.signature(function, eval_str=True).parameters.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"its parameter {parameter} cannot be passed by name.")
        written = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        # Aliases let a parameter be called `json` or `_id`, which a pydantic field cannot.
        fields[f"field{index}"] = (written, Field(default, alias=name))
    return create_model("Arguments", __base__=Arguments, **fields)
