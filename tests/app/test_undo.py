import errno
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from my_agent.app.changes import diffs_of
from my_agent.app.other_agents import at_work
from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.models.errors import UsageError
from my_agent.models.events import Notice
from my_agent.snapshots import restore
from tests.support.model import call
from tests.support.project import wait_until
from tests.support.workbench import picture


def notices(project):
    return " ".join(update.text for update in project.runtime.bus.subscribe().drain() if isinstance(update, Notice))


async def test_one_file_can_be_undone_and_the_rest_later(project):
    project.script({"executor": [call("bash", command="touch a b")]})
    async with project.session() as session:
        await session.submit("Go.")
        with pytest.raises(UsageError, match="has not been undone"):
            await session.redo(session.state)
        assert (await session.undo(session.state, ["a"])).restored == ["a"] and not session.tree.undone
        assert (await session.undo(session.state)).restored == ["b"]
        assert (await session.redo(session.state)).restored == ["a", "b"]


@pytest.mark.parametrize("move", ["mv .env .env.local", "mv app server", "mkdir new; mv app/data.db new/other.db"])
async def test_an_ignored_file_that_a_run_moved_goes_back_and_forth(project, move):
    for name in (".gitignore", ".env", "app/main.py", "app/data.db"):
        project.file(name, ".env\n*.db\n" if name == ".gitignore" else name)
    project.script({"executor": [call("write", path="app/main.py", content="new"), call("bash", command=move)]})
    before = picture(project.workspace)
    async with project.session() as session:
        await session.submit("Go.")
        after = picture(project.workspace)
        await session.undo(session.state)
        assert picture(project.workspace) == before != after
        await session.redo(session.state)
        assert picture(project.workspace) == after


COMMIT = "git add .; git -c user.name=a -c user.email=a@example.com commit -qm work"


async def test_ignored_files_that_commands_destroy_come_back_and_are_in_no_evidence(project):
    files = {".gitignore": ".env\n*.db\n/data\n", ".env.example": "", ".env": "MINE", "dev.db": "1", "data/a/b": "2"}
    for name, content in files.items():
        project.file(name, content)
    model = project.script({"executor": [call("bash", command="cp .env.example .env; rm -r dev.db data; touch a")]})
    before = picture(project.workspace)
    async with project.session() as session:
        assert (await session.submit("Go.")).files_changed == ("a",)
        assert [diff.path for diff in await diffs_of(project.runtime, session.state)] == ["a"]
    assert not any("MINE" in request.text for request in model.requests)
    assert project.run("undo", "last").returncode == 0 and picture(project.workspace) == before


@pytest.mark.parametrize(
    ("command", "asks"),
    [
        ("rm -rf data", True),
        ("cd data && rm *.bin", True),
        ("echo > data/large.bin", True),
        ("cp .gitignore data/large.bin", True),
        ("mv other/large.bin data", True),
        ("find data -name '*.bin' -delete", True),
        ("find . -name '*.bin' -print0 | xargs -0 rm", True),
        ("ls data/* | xargs rm", True),
        ("gzip data/large.bin", True),
        ("find . -name '*.tmp' -delete; find . -name '*.tmp' | xargs rm -f; gzip -k data/large.bin", False),
        ("echo >> data/large.bin", False),
        ("mv data/large.bin other/moved", False),
        ("rm data/small link", False),
    ],
)
async def test_a_command_that_would_destroy_what_is_not_kept_asks(project, command, asks):
    for name, size in [("data/large.bin", 2000), ("data/small", 1), ("other/large.bin", 1)]:
        project.file(name, "x" * size)
    project.file(".gitignore", "/data\n")
    (project.workspace / "link").symlink_to("data/large.bin")
    project.script({"executor": [call("bash", command=command)]}, snapshots={"max_file_mb": 0.001})
    asked = project.events((await project.ask()).run_id, "approval_requested")
    assert ["destroys data/large.bin" in event.data.reason for event in asked] == ([True] if asks else [])


def test_a_loss_is_named_in_the_summary_and_undo_then_fails(project):
    project.file(".gitignore", "*.db\n")
    project.file("large.db", "x" * 2000)
    remove = call("bash", command="python -c 'import os; os.remove(\"large.db\")'")
    project.script({"executor": [remove]}, snapshots={"max_file_mb": 0.001})
    assert "Cannot be undone\n    ! large.db" in project.run("-p", "Go.").stderr
    undone = project.run("undo", "last")
    assert undone.returncode == 1 and "large.db" in undone.stdout


async def test_undo_passes_over_verify_and_names_the_commit_that_it_goes_past(project):
    subprocess.run(f"git init -q; touch first; {COMMIT}", shell=True, cwd=project.workspace, check=True)
    project.script({"executor": [call("write", path="a", content="1")]})
    await project.ask()
    assert "Commit" not in project.run("undo", "last", "--dry-run").stdout
    subprocess.run(COMMIT, shell=True, cwd=project.workspace, check=True)
    project.run("verify")
    assert "Removed: a\nCommit " in project.run("undo", "last").stdout


async def test_a_redo_that_could_not_write_can_be_tried_again(project, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    project.script({"executor": [call("write", path="a", content="1")]})
    async with project.session() as session:
        await session.submit("Go.")
        await session.undo(session.state)
        with monkeypatch.context() as disk:
            disk.setattr(restore, "create", full)
            assert (await session.redo(session.state)).kept == ["a"]
        assert (await session.redo(session.state)).restored == ["a"]


async def test_sessions_and_undo_follow_a_renamed_folder(project):
    project.script({"executor": [call("write", path="a", content="1")]})
    await project.ask("EARLIER")
    renamed = project.workspace.rename(project.root / "renamed")
    project.file("other", "Another folder takes its place.")
    model = project.script({}, workspace="renamed")
    assert project.run("undo", "last").returncode == 0 and not os.listdir(renamed)
    await project.ask()
    async with project.session(SessionChoice("resume", "EARLIER")) as session:
        await session.submit("Go on.")
    assert "EARLIER" in model.of("executor")[-1].text


def test_a_killed_call_can_be_undone_and_redone_from_the_command_line(project):
    made = project.workspace / "made"
    project.script({"executor": [call("bash", command="echo 1 > made; sleep 300")]})
    process = project.start("-p", "Go.")
    wait_until(lambda: made.exists() and made.read_text())
    process.kill()
    process.wait()
    assert "Removed: made\nSet aside first: made" in project.run("undo", "last", "--dry-run").stdout and made.exists()
    assert "set aside in" in project.run("undo", "last").stdout and not made.exists()
    assert "Redone: made" in project.run("redo", "last").stdout and made.read_text() == "1\n"


async def test_a_protected_pattern_that_matches_nothing_is_warned_about(project):
    project.file("tests/a.py", "")
    await project.ask(protect=("tests/**", "test/**"))
    said = notices(project)
    assert "test/** matches no file" in said and "tests/**" not in said


async def test_both_of_two_agents_in_one_workspace_are_warned(project):
    first, settings = [], project.settings()
    with at_work(replace(settings, workspace=project.workspace / "package"), first.append):
        await project.ask()
    assert "Another my-agent" in notices(project) and "Another my-agent" in first[0]


async def test_an_agent_that_works_elsewhere_or_was_killed_is_no_cause_for_a_warning(project):
    settings = project.settings()
    dying = (
        "import os, sys, types, pathlib; from my_agent.app.other_agents import at_work\n"
        "data, workspace = map(pathlib.Path, sys.argv[1:])\n"
        "with at_work(types.SimpleNamespace(data_dir=data, workspace=workspace), print): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", dying, settings.data_dir, project.workspace], check=True)
    with at_work(replace(settings, workspace=project.root / "work-too"), pytest.fail):
        await project.ask()
    assert "Another" not in notices(project) and not os.listdir(settings.data_dir / "running")


@pytest.mark.parametrize("persist", [True, False])
async def test_what_protection_takes_away_is_set_aside_and_outlasts_the_run(project, persist):
    project.file("tests/old.py", "old")
    project.script({"executor": [call("bash", command="echo saved meanwhile | tee tests/old.py tests/new.py")]})
    async with Runtime(replace(project.settings(protect=("tests/",)), persist=persist)) as runtime:
        with closing(Session.open(runtime, SessionChoice())) as session:
            updates = runtime.bus.subscribe()
            await session.submit("Go.")
    (folder,) = (runtime.settings.data_dir / "set-aside").iterdir()
    assert [path.read_text() for path in folder.glob("tests/*")] == ["saved meanwhile\n"] * 2
    assert os.listdir(project.workspace / "tests") == ["old.py"] and str(folder) in str(updates.drain())
