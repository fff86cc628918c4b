"""The exception that stops a run early."""

from my_agent.models.states import Reason, State


class Halt(Exception):
    """Raised wherever a run finds that it cannot go on. The driver ends the run, unless a caller can do without."""

    def __init__(
        self, reason: Reason, message: str, state: State = State.FAILED, resume_to: State | None = None
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.state = state
        self.resume_to = resume_to


class RefusedError(Halt):
    """The provider refused a request, perhaps for what it held."""
