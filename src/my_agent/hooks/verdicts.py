"""What hooks reply, and how they fail."""

from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Block:
    """Returned by a hook to stop a request, a tool call or an answer."""

    reason: str = ""


class HookError(Exception):
    """A hook broke the protocol. The message completes "The hook failed: "."""


class Reply(NamedTuple):
    """All that one hook had to say. A Python hook gives only `value`."""

    value: Any = None
    """A `Block`, a replacement, or None for no change."""
    ask: str | None = None
    """The reason, if the user must approve the call whatever the mode."""
    context: str = ""
    """For the model."""
    notice: str = ""
    """For the user."""
    stop: str | None = None
    """The reason, if the whole run must end."""
