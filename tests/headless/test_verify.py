import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing

import pytest

import my_agent
from tests.support.model import call, forever
from tests.support.project import wait_until
from tests.support.repository import BROKEN, BUGGY, DOUBLE, FIXED, ODD, TESTS, commit, git, start
from tests.support.workbench import needs_bubblewrap

TEST = "test_sums.Sums.test_"


@pytest.fixture
def repo(project):
    return start(project)


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_fix_is_proven_with_no_key_and_no_byte_changes_whatever_the_tests_write(repo, sandbox):
    repo.script({}, api_key="ABSENT_API_KEY", sandbox={"enabled": sandbox})
    repo.file("sums.py", FIXED)
    git(repo.workspace, "add sums.py")
    repo.file("test_sums.py", TESTS + ODD + "        open('litter', 'w').close()\n")
    before = everything(repo.workspace)
    done = repo.run("verify")
    assert done.returncode == 0 and done.stdout.startswith("✓ Proven") and not repo.model.requests
    assert f"fixed {TEST}odd" in done.stdout and f"still failing {TEST}printer" in done.stdout
    assert everything(repo.workspace) == before


def test_it_is_logged_like_a_run_but_cannot_be_undone_or_resumed(repo):
    repo.file("sums.py", BROKEN)
    done = repo.run("verify", "--output", "json")
    assert done.returncode == 1 and json.loads(done.stdout)["proof"]["broken"] == [f"{TEST}double"]
    assert repo.run("replay", "last", "--output", "json").stdout == done.stdout
    repo.run("report", "last", "-o", "page.html")
    assert "n * 3" in re.sub("<.*?>", "", (repo.root / "page.html").read_text())
    repo.run("undo", "last")
    assert (repo.workspace / "sums.py").read_text() == BROKEN
    assert "verify` again" in repo.run("resume", "last").stderr


def test_a_finding_shows_its_lines_and_waits_for_a_person(repo):
    repo.file("sums.py", BROKEN)
    repo.file("test_sums.py", TESTS.replace(", 8)", ", 12)"))
    done = repo.run("verify")
    assert done.returncode == 3 and done.stdout.startswith("? Inconclusive") and len(done.stdout.splitlines()) < 24
    assert "double(4), 8)" in done.stdout and "double(4), 12)" in done.stdout and "Next:" in done.stdout


@pytest.mark.parametrize(
    ("ruling", "state"),
    [
        ({"verdict": "PASS", "accepted_findings": ["f1"]}, "COMPLETED"),
        ({"verdict": "PASS"}, "NEEDS_INPUT"),
        ({"verdict": "REVISE", "issues": ["No."]}, "FAILED"),
    ],
)
def test_with_a_request_the_judge_weighs_the_findings(repo, ruling, state):
    model = repo.script({"judge": forever(ruling)})
    git(repo.workspace, "switch -qc topic")
    repo.file("sums.py", BROKEN)
    repo.file("test_sums.py", TESTS.replace(DOUBLE, ""))
    commit(repo.workspace)
    result = my_agent.verify("main", request="Triple it.")
    assert (result.state, result.base.ref, result.findings[0].kind) == (state, "main", "test_deleted")
    assert {request.role for request in model.requests} == {"judge"} and "Triple it." in model.requests[0].text


def test_what_must_hold_is_held(repo):
    repo.file("notes.md", "A note.")
    assert my_agent.verify().state == "COMPLETED"
    assert my_agent.verify(require_proof=True).reason == "proof_required"
    assert my_agent.verify(protect="*.md").reason == "protected_changed"
    assert my_agent.verify(checks="test -f notes.md").proof.level == "proven"


def test_a_change_cannot_choose_its_own_test_command(repo):
    repo.file("sums.py", BROKEN)
    repo.file("Makefile", "test:\n\ttrue\n")
    assert my_agent.verify().reason == "tests_broken"


def test_tests_that_cannot_run_refute_nothing_and_say_why(repo):
    repo.file("sums.py", FIXED)
    done = repo.run("verify", "--suite", "no-such-runner")
    assert done.returncode == 3 and done.stdout.startswith("? Inconclusive") and "command not found" in done.stdout


def test_from_a_sub_folder_of_a_worktree_the_whole_change_is_checked(project):
    start(project, "packages/sums/")
    project.file("packages/sums/setup.py", "")
    project.file("packages/sums/docs/a.md", "")
    commit(project.workspace)
    git(project.workspace, "worktree add -q ../other")
    (project.root / "other/packages/sums/sums.py").write_text(BROKEN)
    (project.root / "other/NEWS").write_text("")
    project.script({}, workspace=None)
    here = project.root / "other/packages/sums/docs"
    result = json.loads(project.run("verify", "--output", "json", cwd=here).stdout)
    assert (result["reason"], result["files_changed"]) == ("tests_broken", ["NEWS", "packages/sums/sums.py"])
    assert json.loads(project.run("replay", "last", "--output", "json", cwd=here).stdout) == result
    assert project.run("verify", "--check", "test -f a.md", cwd=here).returncode == 0


def test_markdown_keeps_names_as_text(repo):
    repo.file("<b>[x](y)`.py", "")
    repo.file("sums.py", BROKEN)
    page = repo.run("verify", "--output", "markdown").stdout
    assert page.startswith("**✗ Refuted**") and "`` <b>[x](y)`.py ``" in page and f"`{TEST}double`" in page


def test_with_no_change_it_names_the_way_to_check_commits(repo):
    done = repo.run("verify")
    assert done.returncode == 0 and "Nothing to verify" in done.stdout and "--base" in done.stdout


def test_no_model_sdk_or_tool_is_imported(repo):
    repo.file("sums.py", FIXED)
    code = "import sys, my_agent; my_agent.verify(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=repo.env, text=True).split()
    unneeded = {"openai", "mcp", "httpx2", "textual", "doctest", "my_agent.app.builtin_tools"}
    assert "my_agent.proof.compare.comparer" in loaded and not unneeded & set(loaded)


def test_an_interrupt_cancels_it(repo):
    repo.file("sums.py", FIXED)
    process = repo.start("verify", "--check", "sleep 60")
    wait_until(lambda: any("check_started" in log.read_text() for log in repo.runs.glob("run_*.jsonl")))
    os.kill(process.pid, signal.SIGTERM)
    assert process.wait(30) == 143


def test_a_project_with_no_tests_is_told_what_to_do(project):
    project.file("a.txt", "a")
    git(project.workspace, "init -q")
    commit(project.workspace)
    project.file("a.txt", "b")
    done = project.run("verify")
    assert done.returncode == 2 and "--suite" in done.stderr


async def test_in_a_session_the_next_message_can_be_fix_that(repo):
    from my_agent.commands.controller import Controller

    repo.file("sums.py", BROKEN)
    model = repo.script({"executor": ["It is fine.", "Really.", call("write", path="sums.py", content=FIXED)]})
    async with repo.session() as session:
        controller = Controller(repo.runtime, session)
        assert (await controller.handle("/verify")).result.reason == "tests_broken"
        assert (await controller.handle("fix that")).result.reason == "tests_broken"
        assert (await controller.handle("/verify HEAD")).result.reason == "tests_broken"
        mended = (await controller.handle("fix that")).result
    assert (mended.state, mended.proof.fixed) == ("COMPLETED", (f"{TEST}double",))
    assert "12 != 8" in model.of("executor")[0].text


def test_during_a_merge_what_the_base_broke_is_not_blamed_on_the_branch(repo):
    git(repo.workspace, "branch base")
    repo.file("notes.txt", "A note.")
    commit(repo.workspace)
    git(repo.workspace, "checkout -q base")
    repo.file("sums.py", BROKEN + "\n\ndef more(): ...\n")
    repo.file("test_more.py", "import unittest\n\n\nclass More(unittest.TestCase):\n    def test_more(self): ...\n")
    commit(repo.workspace)
    git(repo.workspace, "checkout -q -")
    git(repo.workspace, "merge -q --no-commit --no-ff base")
    result = json.loads(repo.run("verify", "--base", "base", "--output", "json").stdout)
    assert (result["files_changed"], result["proof"]["broken"]) == (["notes.txt"], [])


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ("cp $0/../broken $0/sums.py", "tests_broken"),
        ("echo '#' >> $0/sums.py", "files_changing"),
        ("echo 1,2 >> $0/cases.csv", "files_changing"),
        ("echo x >> $0/output.txt", None),
        ("date +%N > $0/.notes.swp", None),
        ("yes | head -c 3000000 >> $0/nohup.out", None),
    ],
)
def test_what_is_edited_while_the_tests_run_is_not_taken_as_tested(repo, edit, reason):
    repo.script({}, sandbox={"enabled": False})
    repo.file("notes", "a change")
    (repo.root / "broken").write_text(BROKEN)
    (repo.root / "editor").write_text(edit.replace("$0", str(repo.workspace)))
    result = my_agent.verify(suites=[f"sh {repo.root}/editor; python -m unittest"])
    assert (result.exit_code, result.reason) == ({"tests_broken": 1, "files_changing": 3, None: 0}[reason], reason)


def test_output_that_goes_into_the_repository_leaves_the_result_standing(repo):
    def redirected():
        with open(repo.workspace / "result", "w") as output:
            code = repo.start("verify", "--require-checks", stdout=output, stderr=output).wait(120)
        return code, (repo.workspace / "result").read_text()

    repo.file("sums.py", FIXED)
    repo.file("test_sums.py", TESTS + ODD)
    code, text = redirected()
    assert code == 0 and "✓ Proven" in text
    repo.file("test_sums.py", TESTS)
    repo.file("sums.py", f"{BROKEN}\nimport unittest\nunittest.TestLoader.testMethodPrefix = 'test_e'\n")
    code, text = redirected()
    assert code == 3 and "Test no longer run" in text


@needs_bubblewrap
def test_a_test_that_the_sandbox_stops_on_both_sides_is_not_excused(repo):
    repo.file("test_sums.py", TESTS + f"\n    def test_state(self):\n        open('{repo.home}/state', 'w').close()\n")
    commit(repo.workspace)
    repo.file("sums.py", FIXED)
    (doubt,) = my_agent.verify().proof.doubts
    assert "test_state" in doubt.cause and "sandbox.writable" in doubt.next_step


def test_a_suite_may_remove_large_dependencies_and_install_them_again(repo):
    repo.file(".gitignore", "node_modules\n")
    commit(repo.workspace)
    repo.file("node_modules/large/x", bytes(17_000_000))
    repo.file("sums.py", FIXED)
    repo.file("test_sums.py", TESTS + ODD)
    done = repo.run("verify", "--suite", f"rm -rf node_modules && mkdir node_modules && {sys.executable} -m unittest")
    assert done.returncode == 0 and f"fixed {TEST}odd" in done.stdout
    assert os.listdir(repo.workspace / "node_modules") == ["large"]


@pytest.mark.parametrize("by_library", [False, True])
def test_damage_to_the_snapshots_that_is_met_halfway_costs_no_verdict(repo, by_library):
    repo.file("sums.py", BROKEN)
    repo.run("verify")
    with closing(sqlite3.connect(next(repo.root.rglob("snapshots.sqlite")))) as database, database:
        for digest, data in database.execute("SELECT digest, data FROM objects").fetchall():
            if zlib.decompress(data) == BUGGY.encode():
                database.execute("UPDATE objects SET data = x'00' WHERE digest = ?", (digest,))
    if by_library:
        assert my_agent.verify().proof.broken == (f"{TEST}double",)
    else:
        done = repo.run("verify", "--output", "json")
        assert done.returncode == 1 and json.loads(done.stdout)["proof"]["broken"] == [f"{TEST}double"]
    assert any(repo.root.rglob("damaged.sqlite"))
