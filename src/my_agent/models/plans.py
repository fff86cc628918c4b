"""Plans and their revisions."""

from typing import Literal

from pydantic import ConfigDict, Field

from my_agent.models.base import Frozen

ReplanMode = Literal["PATCH_STEP", "REPLAN_REMAINDER", "FULL_REPLAN"]
StepStatus = Literal["pending", "running", "finished", "completed", "failed"]
"""A step is `finished` when its executor has stopped, and `completed` once the monitor agrees."""


class Step(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(min_length=1, max_length=64)
    goal: str = Field(min_length=1)
    depends_on: tuple[str, ...] = ()
    preconditions: tuple[str, ...] = ()
    allowed_tools: tuple[str, ...] | None = None
    completion_criteria: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()


class Plan(Frozen):
    version: int = 1
    goal: str = ""
    steps: tuple[Step, ...]


class PlanDiff(Frozen):
    """The ids of the steps that a revision added, removed and changed."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
