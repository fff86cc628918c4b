from pathlib import Path

from my_agent.batch.attempts.ranking import Attempt, ranked
from my_agent.models.evidence import Gap, Proof
from my_agent.state.run import RunState
from my_agent.view.result import result_of


def test_a_longer_attempt_that_its_tests_hold_comes_before_one_with_a_gap():
    def attempt(number, diff, *gaps):
        result = result_of(RunState()).model_copy(update={"proof": Proof(level="proven", gaps=gaps)})
        return Attempt(number, result, (), diff, b"", (), Path())

    untested = attempt(1, "+a", Gap(path="a.py", line=1, kind="not_run", detail="f(): no test runs it"))
    assert ranked([untested, attempt(2, "+a\n+test")])[0].number == 2
