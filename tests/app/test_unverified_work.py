"""What a request that never completed left behind, as the session's later requests answer for it."""

import shutil

import pytest

from my_agent.app.session_choice import SessionChoice
from tests.agent.test_proof import FAILING, OLD_FAILURE, PASSING, RIGHT, SPOILED, UNITTEST, WRONG, names, writes
from tests.support.chatting import Held, cancelled, chatting, say
from tests.support.model import Reply, forever
from tests.support.repository import commit, git

pytestmark = pytest.mark.no_sandbox

CONTINUE = SessionChoice("continue")
BREAKS = {"text.py": SPOILED}
OTHER = {"other.py": "x = 1\n"}


@pytest.fixture(autouse=True)
def given(project):
    project.file("text.py", RIGHT), project.file("test_text.py", FAILING), project.file("test_db.py", OLD_FAILURE)


def load(project, *work, route="direct_execution"):
    project.model.load({"analyzer": forever({"route": route, "goes_on": False}), "executor": work})


async def leave(project, app, files):
    load(project, writes(files), held := Held())
    assert (await cancelled(app, "Rework it.", held)).result.state == "CANCELLED"


async def follow(project, app, files=OTHER):
    load(project, writes(files))
    return (await say(app, "Something else.")).result


async def test_it_is_no_old_failure_after_more_cancels_a_question_and_a_restart(project):
    async with chatting(project) as app:
        await leave(project, app, BREAKS)
        await leave(project, app, {"half.py": ""})
        load(project, "MIT.", route="direct_response")
        question = (await say(app, "Which licence?")).result
    async with chatting(project, CONTINUE) as app:
        result = await follow(project, app)
        await say(app, "/undo")
    assert (question.state, question.checks) == ("COMPLETED", ())
    assert (result.reason, names(result.proof.broken)) == ("tests_broken", ["test_shout"])
    assert (names(result.proof.still_failing), result.files_changed) == (["test_db"], ("other.py",))
    assert (project.workspace / "text.py").read_text() == SPOILED and not (project.workspace / "other.py").exists()


async def test_it_counts_on_another_branch_until_it_is_mended(project):
    async with chatting(project, suites=(UNITTEST,)) as app:
        await leave(project, app, BREAKS)
        await say(app, "/tree --keep 0")
        load(project, writes(OTHER), "Done.", writes({"text.py": RIGHT + "#\n"}))
        mended = (await say(app, "Something else.")).result
        load(project)
        later = (await say(app, "And now?")).result
    assert mended.state == "COMPLETED" and "test_shout" in project.model.of("executor")[-3].text
    assert project.events(later.run_id)[0].data.unverified is None


@pytest.mark.parametrize(
    ("by_hand", "broken", "old"),
    [
        (None, [], ["test_db"]),
        (WRONG, [], ["test_db", "test_negative"]),
        (SPOILED.replace("max(0, n)", "n"), ["test_shout"], ["test_db", "test_negative"]),
    ],
    ids=["undone", "mended", "edited"],
)
async def test_what_the_user_did_in_between_is_theirs(project, by_hand, broken, old):
    async with chatting(project, suites=(UNITTEST,)) as app:
        await leave(project, app, BREAKS)
        project.file("text.py", by_hand) if by_hand else await say(app, "/undo")
        result = await follow(project, app)
    assert (names(result.proof.broken), names(result.proof.still_failing)) == (broken, old)
    assert (result.state, result.findings) == ("FAILED" if broken else "COMPLETED", ())


@pytest.mark.parametrize("tests", [FAILING.replace('"A"', '"a"'), FAILING.partition("    def test_shout")[0]])
async def test_a_test_that_it_bent_or_deleted_is_a_finding(project, tests):
    project.script({}, review={"enabled": False})
    async with chatting(project) as app:
        await leave(project, app, BREAKS | {"test_text.py": tests})
        result = await follow(project, app)
        again = await follow(project, app, {"more.py": ""})
        mended = await follow(project, app, {"text.py": RIGHT, "test_text.py": FAILING})
    assert (result.reason, {finding.path for finding in result.findings}) == ("finding_not_accepted", {"test_text.py"})
    assert (again.reason, mended.state) == ("finding_not_accepted", "COMPLETED")
    assert "start a new session" in again.message


@pytest.mark.parametrize(("files", "level"), [(OTHER, "unproven"), ({"text.py": WRONG}, "refuted")])
async def test_what_it_fixed_proves_nothing_and_may_not_be_broken_again(project, files, level):
    project.file("text.py", WRONG)
    async with chatting(project) as app:
        await leave(project, app, {"text.py": RIGHT})
        result = await follow(project, app, files)
    assert (result.proof.level, result.proof.fixed) == (level, ())


async def test_a_request_that_changes_nothing_is_warned_of_it_and_fails_if_it_checks(project):
    async with chatting(project) as app:
        await leave(project, app, BREAKS)
        load(project, "It shouts.")
        question = (await say(app, "What does text.py do?")).result
        project.model.load({"analyzer": [{"route": "direct_execution", "checks": ["test -f text.py"]}]})
        claim = (await say(app, "See that it is finished.")).result
        await say(app, "/tree --keep 0")
        project.file("text.py", RIGHT)
        load(project, "It shouts.")
        later = (await say(app, "And now?")).result
    assert (question.state, question.checks, claim.reason) == ("COMPLETED", (), "tests_broken")
    assert "unverified: `text.py`" in project.events(question.run_id, "warning")[0].data.text
    assert not project.events(later.run_id, "warning")


async def test_a_failed_request_counts_though_the_user_commits_it(project):
    git(project.workspace, "init"), commit(project.workspace)
    async with chatting(project) as app:
        load(project, writes(BREAKS), *[Reply(status=400)] * 9)
        failed = (await say(app, "Rework it.")).result
        commit(project.workspace)
        result = await follow(project, app)
    assert (failed.state, failed.checks) == ("FAILED", ())
    assert (result.reason, names(result.proof.broken)) == ("tests_broken", ["test_shout"])


async def test_a_session_goes_on_once_its_snapshots_are_gone(project):
    async with chatting(project) as app:
        await leave(project, app, BREAKS)
    shutil.rmtree(project.runtime.snapshots.directory)
    async with chatting(project, CONTINUE) as app:
        result = await follow(project, app)
    assert result.state == "COMPLETED" and "no longer can be" in project.events(result.run_id, "warning")[0].data.text


@pytest.mark.parametrize("how", ["completed", "cancelled", "two back", "by the tree"])
async def test_it_counts_again_once_its_mend_is_undone(project, how):
    mend = {"text.py": "#\n" + RIGHT}
    async with chatting(project) as app:
        await leave(project, app, BREAKS)
        await (leave if how == "cancelled" else follow)(project, app, mend)
        if how == "two back":
            await follow(project, app, {"more.py": ""}), await say(app, "/undo")
        await say(app, "/tree --restore 1" if how == "by the tree" else "/undo")
        assert (project.workspace / "text.py").read_text() == SPOILED
        result = await follow(project, app)
    assert (result.reason, names(result.proof.broken)) == ("tests_broken", ["test_shout"])


async def test_it_counts_again_once_it_is_redone_after_another_request(project):
    async with chatting(project) as app:
        await leave(project, app, BREAKS)
        await say(app, "/undo"), await follow(project, app), await say(app, "/redo")
        result = await follow(project, app, {"more.py": ""})
    assert (result.reason, names(result.proof.broken)) == ("tests_broken", ["test_shout"])


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
@pytest.mark.parametrize("file", ["test_text.py", "test_new.py"])
async def test_a_test_that_needs_its_new_module_is_no_old_failure(project, file, runner):
    if runner == "pytest":
        project.file("pytest.ini", "[pytest]\n")
    project.file("test_text.py", PASSING.partition("    def test_shout")[0] if file == "test_new.py" else PASSING)
    async with chatting(project) as app:
        await leave(project, app, BREAKS | {"new.py": ""})
        project.file(file, "import new\n" + PASSING)
        result = await follow(project, app)
        mended = await follow(project, app, {"text.py": RIGHT})
    assert (result.state, result.reason, names(result.proof.undecided)) == (
        "NEEDS_INPUT",
        "inconclusive",
        ["test_shout"],
    )
    assert mended.state == "COMPLETED"


@pytest.mark.parametrize(("by_hand", "state"), [("title()[1:]", "NEEDS_INPUT"), ("upper()[:]", "COMPLETED")])
async def test_nobody_is_blamed_for_lines_that_the_user_changed_too(project, by_hand, state):
    async with chatting(project) as app:
        await leave(project, app, {"text.py": RIGHT.replace("upper()", "upper().strip()")})
        project.file("text.py", RIGHT.replace("upper()", by_hand))
        result = await follow(project, app)
    assert (result.state, result.proof.broken) == (state, ())
    assert ("`text.py`" in str(result.message)) == (state != "COMPLETED")


BENT = FAILING.replace('"A"', '"a"')
ZERO = "\n    def test_zero(self):\n        self.assertEqual(text.clamp(0), 0)\n"


async def test_a_finding_says_that_it_may_be_the_users_edit(project):
    project.script({}, review={"enabled": False})
    async with chatting(project) as app:
        await leave(project, app, BREAKS | {"test_text.py": BENT})
        project.file("test_text.py", FAILING.replace('"a"), "A"', '"B"), "b"'))
        result = await follow(project, app)
    assert "the user's own edit" in result.findings[0].detail


@pytest.mark.parametrize(
    ("left", "written", "is_finding"),
    [
        (BREAKS | {"test_text.py": BENT}, {"text.py": RIGHT, "test_text.py": FAILING}, False),
        (BREAKS | {"test_text.py": BENT}, {"text.py": RIGHT, "test_text.py": FAILING + ZERO}, False),
        ({"test_text.py": FAILING + ZERO}, {"test_text.py": FAILING}, False),
        ({"test_text.py": FAILING + ZERO}, {"test_text.py": PASSING}, True),
        ({"test_text.py": FAILING + ZERO.replace(", 0)", ", 1)")}, {"test_text.py": FAILING + ZERO}, True),
    ],
    ids=["put back", "and added to", "taken out", "with an older one", "bent"],
)
async def test_taking_back_its_edits_to_tests_is_no_finding(project, left, written, is_finding):
    project.script({}, review={"enabled": False})
    async with chatting(project) as app:
        await leave(project, app, left)
        result = await follow(project, app, written)
    assert (bool(result.findings), result.state) == (is_finding, "FAILED" if is_finding else "COMPLETED")


@pytest.mark.parametrize("loosens", [True, False])
async def test_taking_back_its_assertion_excuses_no_loosening_of_an_older_one(project, loosens):
    project.script({}, review={"enabled": False}, proof={"max_faults": 6})
    code = WRONG.replace("return n", "if n < 0:\n        return 0\n    return n")
    project.file("text.py", code + "def half(n):\n    return n / 2\n")
    loose = FAILING.replace("assertEqual(text.clamp(-1), 0)", "assertNotEqual(text.clamp(-1), 5)")
    async with chatting(project) as app:
        await leave(project, app, {"test_text.py": FAILING + "        self.assertEqual(text.half(4), 2)\n"})
        result = await follow(project, app, {"test_text.py": loose if loosens else FAILING + ZERO})
    assert [finding.kind for finding in result.findings] == ["test_weakened"] * loosens
