"""Tests whose ids differ from one run to the next."""

from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.compare.pairing import Pairing
from my_agent.proof.runners.results import Results


def ran(*titles):
    tests = [f"t/a.t > {title}" for title in titles]
    return CheckOutcome(0, results=Results(dict.fromkeys(tests, "passed"), dict.fromkeys(tests, "t/a.t")))


def test_a_temporary_path_in_a_title_is_paired_in_an_edited_file_and_a_steady_path_is_not():
    a = ran("made /tmp/qWeRt/a", "serves /api/old")
    d, again = (ran(f"made /tmp/{name}/a", "serves /api/new") for name in ("AsDfG", "zXcVb"))
    pairing = Pairing(d, a, touched={"t/a.t"})
    assert "t/a.t > made /tmp/AsDfG/a" in pairing.suspects
    pairing.learn(again)
    assert pairing.apply(a).tests("passed") == ["t/a.t > made /tmp/AsDfG/a", "t/a.t > serves /api/old"]
