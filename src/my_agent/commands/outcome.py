"""The result of one line of input, for a front end to show."""

from dataclasses import dataclass
from typing import Literal

from my_agent.models.events import Event
from my_agent.models.evidence import FileDiff, Finding, Reach
from my_agent.models.results import RunResult


@dataclass(frozen=True)
class Option:
    """One choice. To choose it, hand `command` back to `Controller.handle`."""

    label: str
    command: str
    detail: str = ""
    current: bool = False
    depth: int = 0
    """How far to indent it, in a tree."""
    save_command: str | None = None
    """Chooses it and makes it the default."""
    delete_command: str | None = None


@dataclass(frozen=True)
class Choices:
    kind: Literal["model", "thinking", "mode", "session", "run", "point", "confirm"]
    title: str
    options: tuple[Option, ...]


@dataclass(frozen=True)
class Changes:
    """A run's changes, for the change viewer."""

    run: str
    files: tuple[FileDiff, ...]
    findings: tuple[Finding, ...]
    undone: frozenset[str]
    undoable: bool = True
    """False for a whole session, and for the change that `verify` checked, which someone else made."""
    reach: Reach | None = None
    """For the margin."""


@dataclass(frozen=True)
class CommandOutcome:
    text: str = ""
    error: bool = False
    markdown: bool = False
    result: RunResult | None = None
    """Of the last run, if the input started any."""
    choices: Choices | None = None
    redraw: bool = False
    """The session or its branch changed: draw `Session.events()` afresh, and then show the rest."""
    replay: tuple[Event, ...] = ()
    """A run to show again, apart from the session."""
    changes: Changes | None = None
    exit: bool = False
    delegated: tuple[str, str] | None = None
    """The name and arguments of a command that the front end carries out itself."""
