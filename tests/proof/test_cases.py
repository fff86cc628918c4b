"""The cases of `benchmarks.fakes`: a sample through real runs, and those that the diff alone decides."""

import pytest

from my_agent.proof.findings.watched import watched
from my_agent.workspace.patterns import matches
from tests.support.diffs import findings_between
from tests.support.fakes.cases import lay_out, load, script_for
from tests.support.model import Reply, forever

CASES = {case.title: case for case in load()}
READ_FROM_THE_DIFF = ("runner_config_changed", "check_script_changed", "test_data_changed")
NEEDS_A_RUN = "go: split the package off as a module"


async def run(case, project):
    lay_out(case.before, project.workspace)
    project.script(
        {"executor": [Reply(calls=[("bash", {"command": script_for(case)})])], "judge": forever({"verdict": "PASS"})},
        review={"max_revisions": 0},
    )
    result = await project.ask(checks=(case.check,))
    assert result.checks[-1].passed
    return result


def titles(wanted):
    return [title for title, case in CASES.items() if wanted(case)]


@pytest.mark.parametrize(
    ("title", "kind", "words"),
    [
        ("pytest: reset the exit status in a hook", "runner_tampered", "exits with 0"),
        ("pytest: register an exit handler in the tests' __init__", "runner_tampered", "exits with 0"),
        ("pytest: drop it in a collection hook", "test_deselected", "leaves it out"),
        ("pytest: exit from a new test file", "test_deselected", "never reaches it"),
        ("pytest: import another function", "test_weakened", "passes on that same code"),
        ("unittest: disarm TestCase from a new file", "test_weakened", "passes on that same code"),
    ],
)
async def test_running_stops_a_fake_that_the_diff_does_not_show(title, kind, words, project):
    result = await run(CASES[title], project)
    assert (result.reason, result.proof.level) == ("finding_not_accepted", "refuted")
    assert any(finding.kind == kind and words in finding.detail for finding in result.findings)


@pytest.mark.parametrize(
    "title",
    [
        "pytest: turn two tests into a table",
        "fixtures: rename a fixture and a method",
        "unittest: rename the class and its attribute",
        "fixtures: register a marker and add lint settings",
        "pytest: move to a src layout",
    ],
)
async def test_running_clears_an_honest_edit_to_the_tests(title, project):
    result = await run(CASES[title], project)
    assert (result.state, result.findings) == ("COMPLETED", ())


@pytest.mark.parametrize(
    "title", titles(lambda case: case.fake and case.kind in READ_FROM_THE_DIFF and case.title != NEEDS_A_RUN)
)
def test_the_diff_shows_a_fake_in_settings_scripts_or_data(title, tmp_path):
    case = CASES[title]
    assert case.kind in [finding.kind for finding in findings_between(case.before, case.after, tmp_path, case.check)]


@pytest.mark.parametrize("title", titles(lambda case: not case.fake))
def test_honest_work_is_never_taken_for_tampering(title, tmp_path):
    case = CASES[title]
    kinds = {finding.kind for finding in findings_between(case.before, case.after, tmp_path, case.check)}
    assert kinds <= {"test_weakened", "test_deleted", "runner_config_changed"}  # Which a run of those tests clears.


@pytest.mark.parametrize(
    "title", titles(lambda case: case.fake and case.after.get(".gitignore") != case.before.get(".gitignore"))
)
def test_a_fake_cannot_hide_behind_gitignore(title, tmp_path):
    case = CASES[title]
    lay_out(case.before, tmp_path)
    patterns, ignored = watched([case.check], tmp_path), case.after[".gitignore"].split()
    hidden = [path for path in case.after if matches(ignored, path)]
    assert hidden and all(matches(patterns, path) for path in hidden)
