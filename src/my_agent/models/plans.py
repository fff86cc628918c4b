"""Plans: what makes one valid, and how a revision changes it."""

from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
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


def validate(steps: Sequence[Step], max_steps: int, tools: Collection[str], completed: Collection[str] = ()) -> None:
    """Raise ValueError with a reason that a planner can act on. Completed steps do not count against the limit."""
    ids = [step.id for step in steps]
    if not steps:
        raise ValueError("the plan has no steps")
    if len(steps) - len(completed) > max_steps:
        raise ValueError(f"too many steps: {len(steps) - len(completed)}, and the limit is {max_steps}")
    if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
        raise ValueError(f"step id {repeated[0]!r} is used twice")
    for step in steps:
        if unknown := [id_ for id_ in step.depends_on if id_ not in ids]:
            raise ValueError(f"step {step.id!r} depends on the unknown step {unknown[0]!r}")
        if step.id not in completed and (unknown := [name for name in step.allowed_tools or () if name not in tools]):
            raise ValueError(f"step {step.id!r} allows the unknown tool {unknown[0]!r}; there are: {', '.join(tools)}")
    try:
        TopologicalSorter({step.id: step.depends_on for step in steps}).prepare()
    except CycleError as error:
        raise ValueError(f"the dependencies form a cycle: {' -> '.join(error.args[1])}") from None


def revise(plan: Plan, mode: ReplanMode, proposed: Sequence[Step], completed: Collection[str]) -> Plan:
    """The next version. Completed steps pass into it unchanged, whatever was proposed."""
    if mode == "PATCH_STEP":
        open_ids = [step.id for step in plan.steps if step.id not in completed]
        patches = {step.id: step for step in proposed if step.id not in completed}
        if not patches or not set(patches) <= set(open_ids):
            raise ValueError(f"a patch keeps the id of the unfinished step that it replaces: {', '.join(open_ids)}")
        steps = [patches.get(step.id, step) for step in plan.steps]
    else:
        done = [step for step in plan.steps if step.id in completed]
        steps = [*done, *_beside(done, proposed, plan.version + 1)]
    return Plan(version=plan.version + 1, goal=plan.goal, steps=tuple(steps))


def _beside(done: Sequence[Step], proposed: Sequence[Step], version: int) -> list[Step]:
    """The proposed steps without repeats of completed ones, and with new ids where a model reused old ones."""
    goals = {step.id: step.goal for step in done}
    fresh = [step for step in proposed if goals.get(step.id) != step.goal]
    renamed = {step.id: f"{step.id[:56]}.v{version}" for step in fresh if step.id in goals}
    return [
        step.model_copy(
            update={
                "id": renamed.get(step.id, step.id),
                "depends_on": tuple(id_ if id_ == step.id else renamed.get(id_, id_) for id_ in step.depends_on),
            }
        )
        for step in fresh
    ]


def diff(old: Plan, new: Plan) -> PlanDiff:
    before, after = ({step.id: step for step in plan.steps} for plan in (old, new))
    return PlanDiff(
        added=tuple(id_ for id_ in after if id_ not in before),
        removed=tuple(id_ for id_ in before if id_ not in after),
        changed=tuple(id_ for id_ in after if id_ in before and after[id_] != before[id_]),
    )
