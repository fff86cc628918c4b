"""Which session to open. It stands apart so that the interface can paint before the runtime is imported."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.models.messages import clean

if TYPE_CHECKING:
    from my_agent.store.sessions import SessionStore

MAX_ID = 200


class SessionChoice(NamedTuple):
    kind: Literal["new", "continue", "resume", "named"] = "new"
    """`resume` needs a session that exists; `named` begins one if there is none."""
    id: str | None = None
    title: str | None = None
    restore_model: bool = False
    """Go back to the model last chosen inside the session. Leave it off when the command line names a model."""

    def id_in(self, store: "SessionStore", warn: Callable[[str], None]) -> str | None:
        """The id of the session to open, or None for a new one."""
        if self.kind == "new":
            return None
        if self.kind == "continue":
            if not (summaries := store.summaries()):
                warn(msg("There is no earlier session in this workspace, so this is a new one."))
            return summaries[0].id if summaries else None
        if self.kind == "resume" and self.id is None:
            recent = "".join(f"\n  {summary.id}  {summary.title}" for summary in store.summaries()[:10])
            if not recent:
                raise UsageError(msg("There is no session to resume."))
            raise UsageError(msg("Say which session to resume:{sessions}", sessions=recent))
        if not self.id or len(self.id) > MAX_ID or clean(self.id) != self.id:
            raise UsageError(f"A session id must be 1 to {MAX_ID} characters of valid text.")
        return store.find(self.id) if self.kind == "resume" else self.id
