"""Results that a runner prints amid much else."""

import json
import shutil

import pytest

import my_agent
from my_agent.agent import check_runs
from my_agent.process import spill
from my_agent.proof.recorder import Recorder
from tests.support.repository import commit, git

TESTS = """package p
import ("fmt"; "strings"; "testing")
func noise(mb int) { fmt.Print(strings.Repeat(strings.Repeat(".", 99999) + "\\n", mb * 10)) }
func TestFirst(t *testing.T) { noise(%d) }
func TestMiddle(t *testing.T) {}
func TestLast(t *testing.T) { noise(2) }
"""


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
@pytest.mark.parametrize(("megabytes", "code", "passing"), [(5, 0, 3), (65, 3, 0)])
def test_no_test_is_lost_from_the_middle(project, megabytes, code, passing):
    project.script({}, proof={"extra_runs": not code})  # The old code would only print it all again.
    git(project.workspace, "init")
    project.file("go.mod", "module p\n"), project.file("p_test.go", TESTS % megabytes)
    commit(project.workspace)
    project.file("NOTES.md", "A note.\n")
    done = project.run("verify", "--output", "json")
    assert (done.returncode, json.loads(done.stdout)["proof"]["passing"]) == (code, passing)
    assert ("64 MB" in done.stdout) == bool(code)


@pytest.fixture
def small_limits(monkeypatch):
    for module in (spill, check_runs):
        for name, value in {"WHOLE_MB": 1, "HEAD_BYTES": 4000, "TAIL_BYTES": 1000}.items():
            monkeypatch.setattr(module, name, value)


def tap_project(project, script, **config):
    project.script({}, proof={"extra_runs": False}, **config)
    git(project.workspace, "init")
    noise = "noise() { yes $(printf %099d 0) | head -c $1; }"
    project.file("tap.sh", f"{noise}\necho 'TAP version 13'; echo 1..2; echo 'ok 1 - first'\n{script}\n")
    commit(project.workspace)
    project.file("NOTES.md", "A note.\n")


def test_only_the_ends_of_endless_output_are_read(project, small_limits, monkeypatch):
    texts, read = [], Recorder.read
    monkeypatch.setattr(Recorder, "read", lambda self, text: texts.append(text) or read(self, text))
    script = "noise 500000; echo MIDDLE; noise 1000000; echo LATEST; sleep 60"
    tap_project(project, script, review={"check_timeout": 1})
    result = my_agent.verify(suites=["sh tap.sh"])
    assert result.exit_code and "Stopped after 1 s" in project.events(result.run_id, "check_finished")[0].data.output
    assert "ok 1 - first" in texts[0] and "LATEST" in texts[0] and "MIDDLE" not in texts[0] and len(texts[0]) < 5100


@pytest.mark.parametrize(("size", "code", "passing"), [(20_000, 0, 2), (1_100_000, 3, 0)])
def test_a_check_in_a_terminal_has_the_same_limit(project, small_limits, size, code, passing):
    tap_project(project, f"noise {size // 2}; echo 'ok 2 - middle'; noise {size // 2}")
    result = my_agent.verify(suites=["pty: sh tap.sh"])
    assert (result.exit_code, result.proof.passing) == (code, passing)
    assert ("over 1 MB" in result.model_dump_json()) == bool(code)
