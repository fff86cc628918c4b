"""A run that changes code gets the project's own suite, where the user names no check."""

import pytest

from my_agent.view.wording import outcome
from tests.agent.test_proof import FAILING, OLD_FAILURE, PASSING, RIGHT, SPOILED, WRONG, change, proposing, writes
from tests.support.model import forever

pytestmark = pytest.mark.no_sandbox

NARROW = "python -m unittest -k negative"
GIVEN = {"text.py": WRONG, "test_text.py": FAILING}


def commands(result):
    return [check.command for check in result.checks]


async def test_a_narrow_check_cannot_complete_over_a_broken_test(project):
    result = await change(project, GIVEN, {"text.py": SPOILED}, script=proposing(NARROW))
    assert (result.reason, result.proof.level) == ("tests_broken", "refuted")
    assert "test_shout" in project.model.of("executor")[2].text


@pytest.mark.parametrize(
    ("written", "flags", "ran"),
    [
        ({"NOTES.md": "A note."}, {}, []),
        ({"text.py": RIGHT}, {"no_suite": True}, []),
        ({"text.py": RIGHT}, {"suites": (NARROW,)}, [NARROW]),
        ({"text.py": RIGHT}, {}, ["python -m unittest"]),
    ],
)
async def test_when_it_runs(project, written, flags, ran):
    assert commands(await change(project, GIVEN, written, **flags)) == ran


async def test_a_models_check_that_is_the_same_stands_for_it(project):
    result = await change(project, GIVEN, {"text.py": RIGHT}, script=proposing("python3 -m unittest -v"))
    assert commands(result) == ["python3 -m unittest -v"] and "Nothing broke" in outcome(result).why


async def test_old_failures_raise_no_finding_and_vouch_for_nothing(project):
    result = await change(project, GIVEN | {"test_db.py": OLD_FAILURE}, {"text.py": RIGHT})
    assert (result.state, result.proof.level, result.assurance, result.findings) == (
        "COMPLETED",
        "proven",
        "reviewed",
        (),
    )


async def test_a_failing_test_that_was_asked_for_is_for_the_judge(project):
    script = {"judge": forever({"verdict": "PASS", "accepted_findings": ["f1"]})}
    result = await change(
        project, {"text.py": WRONG, "test_text.py": PASSING}, {"test_text.py": FAILING}, script=script
    )
    assert (result.state, [finding.kind for finding in result.findings]) == ("COMPLETED", ["check_failing"])


async def test_one_that_cannot_run_is_not_sent_back_and_leaves_the_outcome_inconclusive(project):
    result = await change(project, GIVEN | {"test_text.py": "import absent\n" + FAILING}, {"text.py": RIGHT})
    assert (result.state, result.proof.level, len(project.model.of("executor"))) == ("COMPLETED", "inconclusive", 2)


async def test_one_that_nobody_can_approve_is_said_not_to_have_run(project):
    config = {"permissions": {"allow": ["write"]}}
    result = await change(project, GIVEN, {"text.py": RIGHT}, config=config, mode="review")
    assert (result.state, result.findings) == ("COMPLETED", ()) and "did not run" in result.proof.not_known[0]


async def test_one_that_is_too_slow_is_not_started_again(project):
    project.file("Makefile", "test:\n\tsleep 30\n")
    work = [writes({"text.py": RIGHT}), "Done.", writes({"text.py": WRONG}), "Done."]
    project.script({"executor": work}, review={"check_timeout": 0.3})
    first, second = await project.ask(), await project.ask()
    assert ([doubt.kind for doubt in first.proof.doubts], commands(second)) == (["unfinished"], [])
    assert "review.check_timeout" in second.proof.not_known[0]


async def test_a_break_that_hides_behind_the_cache_of_its_first_run_is_not_flaky(project):
    cold = "import os\n\nif not os.path.exists('cache'):\n    open('cache', 'w').close()\n    shout = str.lower\n"
    given = {".gitignore": "cache\n", "text.py": RIGHT, "test_text.py": PASSING}
    result = await change(project, given, {"text.py": f"{RIGHT}\n{cold}"})
    assert (result.reason, result.proof.flaky) == ("tests_broken", ())
