import pytest

from my_agent.models.plans import Plan, PlanDiff, Step, diff, revise, validate


def step(id, *depends_on, **fields):
    return Step(**{"id": id, "goal": f"do {id}", "depends_on": depends_on} | fields)


PLAN = Plan(goal="all", steps=(step("a"), step("b", "a"), step("c", "b")))


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([step("a", "b"), step("b", "a")], "cycle"),
        ([step("a", "a")], "cycle"),
        ([step("a", "ghost")], "unknown step 'ghost'"),
        ([step(str(n)) for n in range(9)], "too many steps"),
        ([step("a"), step("a")], "used twice"),
        ([step("a", allowed_tools=["shell"])], "unknown tool 'shell'; there are: bash"),
        ([], "no steps"),
    ],
)
def test_an_invalid_plan_is_refused_with_the_reason(steps, reason):
    with pytest.raises(ValueError, match=reason):
        validate(steps, 8, ["bash"])


def test_completed_steps_count_neither_against_the_limit_nor_for_their_tools():
    steps = [step("a", allowed_tools=["gone"]), step("b", "a")]
    validate(steps, 1, ["bash"], completed=["a"])
    with pytest.raises(ValueError, match="too many steps: 2"):
        validate(steps, 1, ["gone"])


def test_a_patch_replaces_its_step_in_place():
    revised = revise(PLAN, "PATCH_STEP", [step("a", goal="undo"), step("b", "a", goal="another way")], ["a"])
    assert [s.goal for s in revised.steps] == ["do a", "another way", "do c"]
    assert (revised.version, revised.goal, diff(PLAN, revised)) == (2, "all", PlanDiff(changed=("b",)))


@pytest.mark.parametrize("proposed", [[], [step("a")], [step("new")]])
def test_a_patch_must_name_an_unfinished_step(proposed):
    with pytest.raises(ValueError, match="replaces: b, c"):
        revise(PLAN, "PATCH_STEP", proposed, ["a"])


@pytest.mark.parametrize("mode", ["REPLAN_REMAINDER", "FULL_REPLAN"])
@pytest.mark.parametrize("repeated", [[], [step("a")]])
def test_a_replan_keeps_completed_steps_once(mode, repeated):
    revised = revise(PLAN, mode, [*repeated, step("d", "a")], ["a"])
    assert revised.steps == (step("a"), step("d", "a"))
    assert diff(PLAN, revised) == PlanDiff(added=("d",), removed=("b", "c"))


def test_new_work_under_a_completed_id_is_renamed_with_what_depends_on_it():
    revised = revise(PLAN, "FULL_REPLAN", [step("a", goal="something new"), step("b", "a")], ["a"])
    assert revised.steps == (step("a"), step("a.v2", goal="something new"), step("b", "a.v2"))
