"""Which runs `verify` saves, and which it must not."""

import json
import subprocess
import sys

import pytest

from tests.support.repository import BROKEN, BUGGY, DOUBLE, EVEN, FIXED, HEAD, ODD, commit, start
from tests.support.workbench import needs_bubblewrap

GREEN = HEAD + EVEN + DOUBLE


@pytest.fixture
def repo(project):
    start(project).file("test_sums.py", GREEN)
    commit(project.workspace)
    return project


def verify(repo):
    """The result, and whether the old code's whole suite was run."""
    result = json.loads(repo.run("verify", "--output", "json").stdout)
    runs = [(event.data.run, event.data.purpose) for event in repo.events(result["run_id"], "extra_run_started")]
    return result, ("before", "compare") in runs


@needs_bubblewrap
def test_a_later_call_keeps_the_base_s_passes_but_not_to_judge_a_failure_or_with_other_variables(repo):
    repo.script({}, proof={"max_faults": 0})
    repo.file("sums.py", BUGGY + "#\n")
    assert verify(repo)[1]
    repo.env["GITHUB_RUN_ID"] = "2"
    repo.file("sums.py", FIXED), repo.file("test_sums.py", HEAD + EVEN + ODD)
    result, ran_the_base = verify(repo)
    assert (result["proof"]["level"], ran_the_base) == ("proven", False)
    repo.file("sums.py", BROKEN), repo.file("test_sums.py", GREEN)
    result, ran_the_base = verify(repo)
    assert (result["proof"]["level"], ran_the_base) == ("refuted", True)
    repo.env["RUN_SLOW_TESTS"] = "1"
    repo.file("sums.py", FIXED)
    assert verify(repo)[1]


@pytest.mark.parametrize("why", ["the base fails", "tests could write the entry"])
def test_a_later_call_runs_the_base_again(repo, why):
    repo.script({}, sandbox={"enabled": why == "the base fails"}, proof={"max_faults": 0})
    if why == "the base fails":
        repo.file("test_sums.py", GREEN + ODD)
        commit(repo.workspace)
    repo.file("sums.py", FIXED)
    assert [verify(repo)[1] for _ in range(2)] == [True, True]


def test_a_new_test_that_may_affect_others_runs_alone_on_the_old_code_but_cannot_hide_a_break(repo):
    repo.script({}, proof={"max_faults": 0})
    repo.file("sums.py", FIXED.replace("* 2", "* 3"))
    patching = HEAD.replace("\n\n\n", "\nimport sums\n\nsums.double = lambda n: n * 2\n\n\n")
    repo.file("test_a.py", patching + ODD)
    result = verify(repo)[0]
    assert (result["proof"]["level"], result["proof"]["fixed"]) == ("inconclusive", ["test_a.Sums.test_odd"])
    assert any("test_double" in finding["detail"] for finding in result["findings"])


def test_a_new_doctest_does_not_bring_every_test_to_the_old_code(repo):
    repo.script({}, proof={"max_faults": 0})
    repo.file("sums.py", FIXED.replace("(n):\n", '(n):\n    """\n    >>> half(3)\n    1.5\n    """\n', 1))
    repo.file("test_sums.py", GREEN + ODD)
    tally = repo.root / "tally"
    done = repo.run("verify", "--output", "json", "--suite", f"python -m unittest 2>> {tally}")
    assert json.loads(done.stdout)["proof"]["level"] == "proven"
    assert [line.split()[1] for line in tally.read_text().splitlines() if line.startswith("Ran")][:4] == list("3221")


def test_a_deleted_file_that_is_too_large_to_hold_is_whole_on_the_old_side(repo):
    size = 40_000_000
    (repo.workspace / "data.bin").write_bytes(bytes(size - 3) + b"end")
    reads = f"\n    def test_data(self):\n        assert open('data.bin', 'rb').read()[{size - 3}:] == b'end'\n"
    repo.file("test_sums.py", GREEN + reads)
    commit(repo.workspace)
    (repo.workspace / "data.bin").unlink()
    assert verify(repo)[0]["proof"]["broken"] == ["test_sums.Sums.test_data"]


ENDLESS_STAGE = """
import os, signal, sys
from my_agent.cli.main import main
from my_agent.proof.compare.changed_tests import ChangedTests

def endless(self):
    os.kill(os.getpid(), signal.SIGTERM)
    while True:
        pass

ChangedTests.suspects = endless
sys.exit(main(["verify", "--output", "json"]))
"""


def test_sigterm_ends_a_stage_that_only_computes(repo):
    repo.script({})
    repo.file("sums.py", FIXED)
    command = [sys.executable, "-c", ENDLESS_STAGE]
    done = subprocess.run(command, cwd=repo.root, env=repo.env, capture_output=True, timeout=60)
    assert (done.returncode, json.loads(done.stdout)["state"]) == (143, "CANCELLED")


@pytest.mark.parametrize(("wanted", "alone"), [("1", True), ("1.5", False)], ids=["a new test", "a helper"])
def test_the_old_code_gets_the_new_tests_alone_unless_none_of_them_fails(repo, wanted, alone):
    def tests(expected, more=""):
        old = "".join(f"\n    def test_{n}(self):\n        assert half({n * 2}) == {n}\n" for n in range(4))
        helper = (
            f"\n    def wanted(self):\n        return {expected}\n\n    def test_three(self):\n"
            "        assert self.wanted() in (1, half(3))\n"
        )
        return GREEN + old + helper + more

    repo.script({}, proof={"max_faults": 0})
    repo.file("test_sums.py", tests(1))
    commit(repo.workspace)
    repo.file("sums.py", FIXED)
    repo.file("test_sums.py", tests(wanted, ODD if alone else "\n    def test_nothing(self):\n        pass\n"))
    result = verify(repo)[0]
    runs = [(event.data.run, event.data.purpose) for event in repo.events(result["run_id"], "extra_run_started")]
    assert (result["proof"]["level"], runs.count(("new_tests", "compare"))) == ("proven", 1 if alone else 2)


def test_a_new_test_in_a_shared_base_runs_alone_on_the_old_code(repo):
    def base(more=""):
        return f"from sums import half\n\n\nclass Base:\n    def test_zero(self):\n        assert not half(0)\n{more}"

    repo.script({}, proof={"max_faults": 0})
    repo.file("test_base.py", base())
    repo.file("test_sums.py", "from test_base import Base\n" + GREEN.replace("TestCase)", "TestCase, Base)"))
    commit(repo.workspace)
    repo.file("sums.py", FIXED), repo.file("test_base.py", base(ODD))
    tally = repo.root / "tally"
    done = repo.run("verify", "--output", "json", "--suite", f"python -m unittest 2>> {tally}")
    assert json.loads(done.stdout)["proof"]["level"] == "proven"
    assert [line.split()[1] for line in tally.read_text().splitlines() if line.startswith("Ran")][:4] == list("4331")
