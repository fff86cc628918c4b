import json

import pytest

from my_agent.headless.stop_hook import MAX_IN_A_ROW
from tests.support.repository import BROKEN, FIXED, start


def stop(project, again=False, *args, session="s", **more):
    event = {"hook_event_name": "Stop", "session_id": session, "cwd": str(project.workspace), "stop_hook_active": again}
    done = project.run("verify", "--hook", *args, input=json.dumps(event | more))
    return done.returncode, json.loads(done.stdout)["systemMessage"] if done.stdout else done.stderr


@pytest.fixture
def repo(project):
    project.script({}, workspace=None)  # The event says where the agent works.
    return start(project)


def test_it_is_silent_unless_something_is_wrong_and_objects_once_to_a_state(repo):
    assert stop(repo) == (0, "") and not repo.runs.exists()
    repo.file("sums.py", BROKEN)
    code, reasons = stop(repo)
    assert code == 2 and "test_double" in reasons and "12 != 8" in reasons
    repo.file("sums.py", FIXED)
    assert stop(repo, again=True) == (0, "")
    repo.file("sums.py", BROKEN)
    assert stop(repo) == (0, "") and len(list(repo.runs.glob("run_*.jsonl"))) == 2
    assert stop(repo, session="another")[0] == 2
    repo.file("sums.py", FIXED)
    assert stop(repo, session="another") == (0, "") and len(list(repo.runs.glob("run_*.jsonl"))) == 3


def test_an_agent_that_never_mends_it_can_still_stop(repo):
    answers = []
    for turn in range(MAX_IN_A_ROW + 1):
        repo.file("notes", str(turn))
        answers.append(stop(repo, turn > 0, "--check", "test ! -e notes"))
    assert [code for code, _ in answers] == [2] * MAX_IN_A_ROW + [1] and "test ! -e notes" in answers[-1][1]


@pytest.mark.parametrize(("from_codex", "expected"), [({}, 1), ({"turn_id": "t"}, 0)])
def test_its_own_error_exits_1_except_where_that_would_hide_the_reason(repo, from_codex, expected):
    code, message = stop(repo, False, "--base", "absent", **from_codex)
    assert code == expected and "no commit named absent" in message


@pytest.mark.parametrize(("args", "event"), [((), "{"), (("--wrong",), "{}")])
def test_a_wrong_call_is_neither_an_objection_nor_a_pass(repo, args, event):
    done = repo.run("verify", "--hook", *args, input=event, cwd=repo.workspace)
    assert done.returncode == 1 and done.stderr.startswith("my-agent: ")
