import pytest

from my_agent.proof.compare.changed_tests import ChangedTests
from my_agent.proof.compare.four_runs import FourRuns
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.runners.results import Results
from my_agent.proof.split import Split
from my_agent.proof.versions import ChangedFile, Diff
from tests.support.fakes.cases import lay_out


@pytest.mark.parametrize(("function", "covered"), [("BenchmarkSum", ["b_test.go"]), ("TestSum", [])])
def test_the_runs_speak_for_a_go_file_that_ran_no_test_only_if_it_has_none(function, covered, tmp_path):
    old, new = (f"func {function}() {{\n\tsum({n})\n}}\n" for n in (1, 2))
    lay_out({"a_test.go": "func TestOne() {}\n", "b_test.go": new}, tmp_path)
    split = Split(Diff([ChangedFile("b_test.go", old.encode(), new.encode())], tmp_path), "go test")
    run = CheckOutcome(0, results=Results({"shop.TestOne": "passed"}, files={"shop.TestOne": "a_test.go"}))
    assert ChangedTests(FourRuns("go test", run, run, run, run, split.touched), split).files_exercised() == covered


@pytest.mark.parametrize(
    ("files", "b", "c", "covered"),
    [
        (["a.test.js"], 0, CheckOutcome(1), ["a.test.js"]),
        (["a.test.js"], 0, CheckOutcome(0), []),
        (["a.test.js"], 1, CheckOutcome(1), []),
        (["a.test.js", "b.test.js"], 0, CheckOutcome(1, "at /p/b.test.js:3"), ["b.test.js"]),
    ],
)
def test_an_unreadable_runner_speaks_for_the_files_that_it_was_seen_to_run(files, b, c, covered, tmp_path):
    lay_out(dict.fromkeys(files, "plan(2)\n"), tmp_path)
    split = Split(Diff([ChangedFile(path, b"plan(1)\n", b"plan(2)\n") for path in files], tmp_path), "spec")
    runs = FourRuns("spec", CheckOutcome(0), CheckOutcome(0), CheckOutcome(b), c, split.touched)
    assert ChangedTests(runs, split).files_exercised() == covered
