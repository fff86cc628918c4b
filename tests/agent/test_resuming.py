import asyncio
import os
import resource
import time

import pytest

from tests.support.model import PLANNED, call, forever, plan, step
from tests.support.project import wait_until

WRITE = call("write", path="a", content="ready")
TEST = "def test_sum():\n    assert 1 + 1 == 3\n"
WEAKEN = call("edit", path="test_a.py", old_text="3", new_text="2")


@pytest.mark.parametrize("resumed", [False, True])
def test_undo_after_a_kill_spares_what_the_user_has_done_since(project, resumed):
    notes = project.file("notes", "old")
    project.script({"executor": [call("bash", command="sleep 1; echo x > both; touch made; sleep 60")]})
    process = project.start("--prompt", "Go.")
    wait_until((project.workspace / "made").exists)
    process.kill()
    process.wait()
    time.sleep(1)
    theirs = [project.file(name, "mine") for name in ("both", "new/file", notes.name)]
    (project.workspace / "empty").mkdir()
    if resumed:
        assert project.run("resume", "last").returncode == 0
    said = project.run("undo", "last").stdout
    assert [path.read_text() for path in theirs] == ["mine"] * 3 and "after the run: both" in said
    assert sorted(os.listdir(project.workspace)) == ["both", "empty", "new", "notes"]


async def test_a_cancel_while_a_finished_call_is_being_recorded_loses_nothing(project):
    project.script({"executor": [WRITE]})
    async with project.session() as session:
        take = project.runtime.snapshots.take

        async def cancel_once_written(*args, **options):
            if (project.workspace / "a").exists():
                project.runtime.snapshots.take = take
                session.cancel()
            return await take(*args, **options)

        project.runtime.snapshots.take = cancel_once_written
        result = await session.submit("Go.")
    (finished,) = project.events(result.run_id, "tool_finished")
    assert (result.state, result.files_changed, finished.data.result.status) == ("CANCELLED", ("a",), "ok")


async def test_what_a_cancelled_check_made_is_the_runs(project):
    async with project.session(checks=("touch made; sleep 60",)) as session:
        running = asyncio.create_task(session.submit("Go."))
        await asyncio.to_thread(wait_until, (project.workspace / "made").exists)
        session.cancel()
        assert (await running).files_changed == ("made",)


async def test_a_finding_goes_once_the_user_has_put_the_file_back(project):
    project.file("test_a.py", TEST)
    project.script({"executor": [WEAKEN, WRITE]})
    run_id = (await project.ask()).run_id
    project.file("test_b.py", "# The user's own, which is not the run's.")
    assert (await project.resume(run_id)).reason == "finding_not_accepted"
    project.file("test_a.py", TEST)
    result = await project.resume(run_id)
    assert (result.state, result.findings, result.files_changed) == ("COMPLETED", (), ("a",))


async def test_undo_keeps_a_file_that_the_user_changed_during_a_pause(project):
    project.script({"executor": [WRITE, call("ask_user", question="Like this?")]})
    async with project.session() as session:
        await session.submit("Go.")
        mine = project.file("a", "improved")
        await session.submit("Yes.")
        assert (await session.undo(session.state)).kept == ["a"] and mine.read_text() == "improved"


async def test_a_step_that_fails_for_want_of_an_approval_waits_for_one(project):
    script = {"analyzer": [PLANNED], "planner": [plan(step("s", checks=["test -f a"]))], "executor:s": [WRITE]}
    model = project.script(script)
    waiting = await project.ask(mode="review")
    assert (waiting.reason, waiting.exit_code) == ("approval_needed", 3) and not model.of("replanner")
    model.load({"executor:s": [WRITE]})
    result = await project.resume(waiting.run_id, mode="autonomous")
    assert result.assurance == "checked" and "goes on in autonomous mode" in model.of("executor", "s")[-1].text


async def test_a_model_that_insists_on_a_denied_call_waits_and_an_allow_rule_frees_it(project):
    project.script({"executor": forever(WRITE)})
    waiting = await project.ask(mode="review")
    assert waiting.reason == "approval_needed"
    project.script({"executor": [WRITE]}, permissions={"allow": ["write"]})
    result = await project.resume(waiting.run_id)
    assert (result.state, result.findings, result.files_changed) == ("COMPLETED", (), ("a",))


async def test_a_password_that_is_a_common_word_does_not_lift_protection_on_resume(project):
    project.env["DATABASE_PASSWORD"] = "postgres"
    schema = project.file("postgres/schema.sql", "right")
    project.script({"executor": [call("ask_user", question="Sure?"), call("bash", command="rm */schema.sql")]})
    waiting = await project.ask(protect=("postgres/**",))
    assert (await project.resume(waiting.run_id, "Yes.")).state == "COMPLETED" and schema.exists()


def test_a_log_that_cannot_grow_gives_one_message_and_the_run_resumes(project):
    project.script({"executor": ["word " * 8000]})
    done = project.run("-p", "Go.", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    assert done.returncode == 2 and "Cannot write" in done.stderr
    assert project.run("resume", "last").returncode == 0
