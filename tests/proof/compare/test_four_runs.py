"""Reading a check's four runs."""

import pytest

from my_agent.proof.compare.four_runs import FourRuns, short_name
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.runners.results import Results


def outcome(code, **tests):
    return CheckOutcome(code, results=Results(tests))


@pytest.mark.parametrize(
    ("a", "d", "hidden"),
    [
        (outcome(1, one="failed"), outcome(0, one="failed"), ["one"]),
        (outcome(0, one="passed"), outcome(0, one="passed", two="failed"), ["two"]),
        (None, outcome(0, one="failed"), ["one"]),
        (outcome(1, one="failed"), outcome(1, one="failed"), []),
        (outcome(0, one="failed"), outcome(0, one="failed"), []),
        (outcome(0, one="passed"), outcome(0, one="failed"), []),
    ],
    ids=["newly hidden", "a new test", "no baseline", "reported", "hidden before too", "broken instead"],
)
def test_failures_behind_an_exit_code_of_0(a, d, hidden):
    assert FourRuns("check", d, a).unreported == hidden


@pytest.mark.parametrize(
    ("test", "name"),
    [
        ("example.com/shop.TestPrice/odd/1.5", "TestPrice"),
        ("gopkg.in/yaml.v3.ExampleLoad", "ExampleLoad"),
        ("shop.FuzzPrice/seed#0", "FuzzPrice"),
        ("tests.test_a.TestPrice.test_odd", "test_odd"),
        ("test_a.py::TestPrice::test_odd[a.b]", "test_odd"),
        ("a.test.js > price > is 1.5 when odd", "is 1.5 when odd"),
    ],
)
def test_the_name_that_a_tests_file_spells(test, name):
    assert short_name(test) == name


def test_b_speaks_for_the_tests_that_a_never_reached():
    a = CheckOutcome(1, results=Results({"first": "failed"}, stopped_early=True))
    b = outcome(1, first="passed", edited="failed", gone="passed", same="passed")
    runs = FourRuns("check", outcome(0, first="passed", edited="passed", same="passed", new="passed"), a, b, a)
    assert (runs.passes_only_as_edited, runs.no_longer_run, runs.added) == (["edited"], ["gone"], ["new"])
