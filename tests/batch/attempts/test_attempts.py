import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.batch import (
    DOLLAR_A_CALL,
    READY,
    contents,
    copies,
    git,
    in_turn,
    processes_in,
    write_state,
)
from tests.support.model import PLANNED, call, forever, plan, step
from tests.support.project import wait_until


def each(*replies):
    """Each attempt's first turn gets one of these."""
    left = iter(replies)
    return in_turn(lambda request: next(left))


def attempt(project, count=3, *more):
    return project.prompt("Make it ready.", "--attempts", str(count), "--check", READY, *more)


@pytest.fixture
def state(project):
    return project.file("state.txt", "old\n")


def test_the_winner_becomes_a_run_of_the_workspace_and_the_session(project, state):
    project.script({"executor": ["Noted: PARROT."]})
    project.prompt("Remember the word.")
    project.file("gone.txt", "gone")
    before = contents(project.workspace)
    winning = call("bash", command="echo ready > state.txt; rm gone.txt; mkdir bin; cp /bin/true bin/; pwd")
    model = project.script({"executor": each(write_state("wrong"), winning, write_state("no"))}, price=DOLLAR_A_CALL)
    model.requests.clear()

    result = attempt(project, 3, "-c")

    assert (result["state"], result["assurance"], result["verdict"]) == ("COMPLETED", "checked", "PASS")
    assert result["files_changed"] == ["bin/true", "gone.txt", "state.txt"]
    assert state.read_text() == "ready\n" and os.access(project.workspace / "bin/true", os.X_OK)
    assert result["usage"]["model_calls"] == result["usage"]["cost"] == len(model.requests)
    assert all("PARROT" in request.text for request in model.of("executor")) and len(model.of("judge")) == 1
    assert json.loads(project.run("replay", "last", "--output", "json").stdout) == result
    assert project.run("report", "last", "-o", "page.html").returncode == 0
    assert '<tr class="add">' in (project.root / "page.html").read_text()
    project.script({})
    project.prompt("And now?", "-c")
    assert model.of("executor")[-1].results == [str(project.workspace)]
    assert project.run("undo", result["run_id"]).returncode == 0
    assert contents(project.workspace) == before and not copies(project)


def test_the_judge_chooses_among_those_that_pass(project, state):
    def judge(request):
        found = re.search(r"<attempt_(\d)>(?:(?!</attempt_).)*ready and thorough", request.text)
        return {"winner": int(found[1])} if found else {"verdict": "PASS"}

    tries = each(write_state("ready"), write_state("ready and thorough"), write_state("wrong"))
    model = project.script({"executor": tries, "judge": forever(judge)})
    result = attempt(project)
    assert state.read_text() == "ready and thorough" and "wrong" not in model.of("judge")[-1].text
    assert result["usage"]["model_calls"] == len(model.requests)


def test_evidence_decides_if_the_judge_names_no_winner(project, state):
    project.script({"executor": each(write_state("ready, at length"), write_state("ready"))})
    assert attempt(project, 2)["state"] == "COMPLETED" and state.read_text() == "ready"


def test_an_accepted_finding_loses_to_an_attempt_with_none(project, state):
    test = project.file("test_state.py", "def test_it():\n    assert open('state.txt').read()\n")
    cheating = call("bash", command="echo ready > state.txt; rm test_state.py")
    lenient = forever({"verdict": "PASS", "accepted_findings": ["f1"]})
    model = project.script({"executor": each(cheating, write_state("ready" * 200)), "judge": lenient})
    assert attempt(project, 2)["findings"] == [] and test.exists() and len(model.of("judge")) == 2


def test_a_planned_attempt_is_applied_too(project, state):
    script = {"analyzer": forever(PLANNED), "planner": forever(plan(step("a", checks=["test -s state.txt"])))}
    project.script(script | {"executor:a": in_turn(write_state())})
    result = attempt(project, 2, "--no-session")
    assert (result["state"], result["assurance"], state.read_text()) == ("COMPLETED", "checked", "ready\n")
    assert not project.runs.exists()


def test_if_none_passes_the_workspace_is_unchanged_and_the_run_can_go_on(project, state):
    project.script({"executor": in_turn(write_state("wrong"))})
    result = attempt(project, 2)
    assert (result["state"], result["reason"], result["files_changed"]) == ("FAILED", "check_failed", [])
    assert state.read_text() == "old\n" and "None of the 2 attempts" in result["message"]
    model = project.script({"executor": [write_state()]})
    assert project.run("resume", "last").returncode == 0 and state.read_text() == "ready\n"
    assert "None of its changes are in the workspace" in model.of("executor")[-1].text


@pytest.mark.parametrize(
    ("edited", "reason"), [("state.txt", "not_applied"), ("veto.txt", "check_failed"), ("notes.txt", None)]
)
def test_what_the_user_changes_meanwhile_is_kept(project, state, edited, reason):
    def meanwhile(request):
        wait_until(lambda: len([request for request in model.of("executor") if request.results]) == 2)
        project.file(edited, "mine\n")
        return "Done."

    model = project.script({"executor": in_turn(call("bash", command="echo ready | tee a.txt state.txt"), meanwhile)})

    result = attempt(project, 2, "--check", "test ! -e veto.txt")

    assert result["reason"] == reason and (project.workspace / edited).read_text() == "mine\n"
    if reason:
        assert contents(project.workspace) == {"state.txt": b"old\n", edited: b"mine\n"} and not result["files_changed"]
        state.write_text("old\n")
        git(project.workspace, "apply", Path(result["message"].rpartition(" kept in ")[2]))
    assert state.read_text() == "ready\n"


def test_the_cost_cap_covers_all_attempts(project, state):
    endless = in_turn(*(call("calculator", expression=str(number)) for number in range(50)))
    model = project.script({"executor": endless}, price=DOLLAR_A_CALL)
    result = attempt(project, 3, "--max-cost", "6", "--plan", "never")
    assert result["reason"] == "cost_budget" and 6 <= result["usage"]["cost"] == len(model.requests) <= 8


def test_ctrl_c_leaves_no_child_and_no_copy(project, state):
    model = project.script({"executor": in_turn(call("bash", command="echo ready > state.txt; touch began; sleep 99"))})
    process = project.start("-p", "Go.", "--attempts", "2", "--output", "json")
    wait_until(lambda: sum((copy / "work/work/began").exists() for copy in copies(project)) == 2)
    os.killpg(process.pid, signal.SIGINT)
    result = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, result["state"]) == (130, "CANCELLED")
    assert result["usage"]["model_calls"] == len(model.requests)
    assert state.read_text() == "old\n" and not copies(project)
    wait_until(lambda: not processes_in(project), 5)
