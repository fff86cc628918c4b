"""Which session to open. It stands apart so that the interface can paint before the runtime is imported."""

from typing import Literal, NamedTuple


class SessionChoice(NamedTuple):
    kind: Literal["new", "continue", "resume", "named"] = "new"
    """`resume` needs a session that exists; `named` begins one if there is none."""
    id: str | None = None
    title: str | None = None
    restore_model: bool = False
    """Go back to the model last chosen inside the session. Leave it off when the command line names a model."""
