"""Exception types shared by all layers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import ValidationError

from my_agent.i18n import joined, msg

ModelFault = Literal["auth", "billing", "rate_limit", "unavailable", "overflow", "rejected", "too_large"]

NEEDS_WSL = "Windows is not supported directly. Use WSL: run `wsl --install`, and install my-agent inside it."


class UsageError(Exception):
    """Wrong usage or configuration. The message names the cause and is shown as it is."""


class MissingKeyError(UsageError):
    """No usable API key is set."""


class ToolError(Exception):
    """A tool could not do its work. The message goes to the model and should help it recover."""


class ModelError(Exception):
    """One attempt at a model call failed.

    `retry_after` is the wait that the server asked for, and infinite if it said not to try again.
    `reason` is the server's own words, if it gave any.
    `may_be_content` marks a refusal for which nothing in the set-up is known to be the cause.
    `window` is the real context size, if an overflow error told it.
    """

    def __init__(
        self,
        fault: ModelFault,
        message: str,
        *,
        retry_after: float | None = None,
        window: int | None = None,
        reason: str = "",
        may_be_content: bool = False,
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.window = window
        self.reason = reason
        self.may_be_content = may_be_content


def os_reason(error: OSError) -> str:
    """The system's words for an error, such as "Permission denied". The catalogue has the common ones."""
    return msg(error.strerror or str(error))


@contextmanager
def failing_as(template: str, path: object) -> Iterator[None]:
    """Turn an `OSError` into a `UsageError`, whose template names the `{path}` and says `{why}`."""
    try:
        yield
    except OSError as error:
        raise UsageError(msg(template, path=path, why=os_reason(error))) from None


def explain(error: ValidationError) -> str:
    """Name each wrong field. Values are left out, since one may be a pasted key."""
    problems = []
    for item in error.errors():
        message = msg("unknown key") if item["type"] == "extra_forbidden" else item["msg"].removeprefix("Value error, ")
        where = ".".join(map(str, item["loc"]))
        problems.append(msg("{place}: {why}", place=where, why=message) if where else message)
    return joined("; ", problems)
