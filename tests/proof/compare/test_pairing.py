"""Tests whose ids differ from one run to the next."""

from my_agent.proof.compare.lab import Budget
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.compare.pairing import Pairing
from my_agent.proof.reach.bench import AS_IT_IS, Bench, Subject
from my_agent.proof.runners.results import Results
from my_agent.proof.versions import Version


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


async def test_a_run_with_something_planted_goes_as_before_though_a_title_varies(tmp_path):
    async def passes(outcome):
        async def run_on(aim, options, mix, seconds):
            return outcome

        d = ran("steady", "refuses HASH(0x55c3c181)")
        check = Subject("prove", d, 1, d.tests("passed"), False, run_on)
        return await Bench(Version(tmp_path, {}), Budget(100), True).passes(check, check.fixed, AS_IT_IS)

    assert await passes(ran("steady", "refuses HASH(0x563191dd)"))
    assert not await passes(ran("steady", "accepts HASH(0x563191dd)"))
    failing = ran("steady", "refuses HASH(0x563191dd)")
    failing.results.tests["t/a.t > refuses HASH(0x563191dd)"] = "failed"
    assert not await passes(failing)
