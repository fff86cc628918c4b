"""Comparing a check's runs, on suites that are simulated in memory."""

import random
from collections import Counter

import pytest

from my_agent.proof.compare.excuses import Surroundings
from my_agent.proof.compare.outcome import CheckOutcome, Scenario
from my_agent.proof.compare.same_failure import is_same_failure
from my_agent.proof.runners.results import Results
from tests.support.simulated_suite import SKIP, SimulatedSuite, World, level


def passes(world):
    return None


def fails(world):
    return "no printer"


def fixed(world):
    return None if world.is_new else "1 != 2"


def broken(world):
    return "12 != 8" if world.is_new else None


def leaves_a_row(world):
    return "UNIQUE" if "row" in world.database else world.database.add("row")


def breaks_and_leaves_a_mess(world):
    if "mess" in world.database:
        return "UNIQUE"
    return (world.database.add("mess") or "12 != 8") if world.is_new else None


def needs_what_only_the_old_code_makes(world):
    if not world.is_new:
        world.database.add("table")
    return None if "table" in world.database else "no such table"


def sets_up(world):
    world.process.add("ready")


def needs_set_up(world):
    return None if "ready" in world.process else "not ready"


def spoilt_by_set_up(world):
    return "spoilt" if "ready" in world.process else None


def fails_in_run(*numbers):
    return lambda world: "slow" if world.runs in numbers else None


def every_other_run(parity):
    return lambda world: "busy" if world.runs % 2 == parity else None


def coin(world):
    return "tails" if world.dice.random() < 0.5 else None


def suite(*tests, **more):
    return SimulatedSuite([{f"test_{n}.py::test_{n}": test for n, test in enumerate((passes, *tests))}], **more)


def kinds(comparison):
    return [doubt.kind for doubt in comparison.doubts]


async def test_a_fix_is_confirmed_on_both_sides_in_the_opposite_order_with_that_test_alone(tmp_path):
    simulated = suite(fixed)
    assert (await simulated.compared(tmp_path)).fixed == ("test_1.py::test_1",)
    assert [(trial.scenario, trial.options.names) for trial in simulated.trials] == [
        (Scenario.IN_PLACE, ()),
        (Scenario.OLD, ()),
        (Scenario.OLD, ("test_1",)),
        (Scenario.NEW, ("test_1",)),
    ]


@pytest.mark.parametrize("obeys", [True, False])
@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ([fixed, fails], "proven"),
        ([broken, fails], "refuted"),
        ([fails_in_run(1)], "unproven"),
        ([fails_in_run(2)], "unproven"),
        ([fails_in_run(1), fixed], "proven"),
        ([leaves_a_row], "unproven"),
        ([breaks_and_leaves_a_mess], "inconclusive"),
        ([needs_what_only_the_old_code_makes], "inconclusive"),
        ([sets_up, lambda world: needs_set_up(world) or fixed(world)], "proven"),
        ([sets_up, lambda world: needs_set_up(world) or broken(world)], "refuted"),
        ([lambda world: sets_up(world) if world.is_new else None, spoilt_by_set_up], "refuted"),
        ([lambda world: "sooner" if world.is_new else "later"], "inconclusive"),
        ([lambda world: f"no row with id k{world.runs}z"], "unproven"),
        ([lambda world: SKIP if world.runs == 1 else None], "unproven"),
        ([lambda world: SKIP if world.is_new else None], "inconclusive"),
    ],
)
async def test_what_a_suite_comes_to(tests, expected, obeys, tmp_path):
    assert level(await suite(*tests, obeys=obeys).compared(tmp_path)) == expected


@pytest.mark.parametrize(("obeys", "expected"), [(True, "refuted"), (False, "inconclusive")])
async def test_what_an_old_failure_keeps_back_is_run_or_doubted(obeys, expected, tmp_path):
    steps = [{"a.py::one": passes, "a.py::old": fails}, {"b.py::two": broken}]
    assert level(await SimulatedSuite(steps, obeys=obeys).compared(tmp_path)) == expected
    assert level(await suite(fails, broken, stops_early=True, obeys=obeys).compared(tmp_path)) == expected


@pytest.mark.parametrize(("test", "expected"), [(fails, "unproven"), (fixed, "proven"), (broken, "refuted")])
async def test_ids_that_vary_are_paired(test, expected, tmp_path):
    assert level(await SimulatedSuite([{"a.py::one": passes, "a.py::key[{}]": test}]).compared(tmp_path)) == expected


async def test_a_failure_in_one_order_alone_is_not_confirmed(tmp_path):
    unlucky = suite(lambda world: "spoilt" if world.is_new and world.trial.options.seed == 0 else None)
    assert level(await unlucky.compared(tmp_path)) == "unproven"


@pytest.mark.parametrize("without_it", ["401", SKIP])
async def test_a_test_that_goes_otherwise_with_a_withheld_variable_is_not_excused(without_it, tmp_path):
    (tmp_path / "settings.py").write_text("KEY = getenv('SECRET_KEY')")
    surroundings = Surroundings(withheld=["SECRET_KEY"])
    needs_it = suite(lambda world: "403" if world.trial.placeholders else without_it)
    assert kinds(await needs_it.compared(tmp_path, surroundings=surroundings)) == ["variable_withheld"]
    assert kinds(await suite(lambda world: without_it).compared(tmp_path, surroundings=surroundings)) == []


async def test_what_both_sides_share_matters_only_to_a_failure_that_may_rest_on_it(tmp_path):
    built, shared = Surroundings(built=lambda: ["a.so"]), Surroundings(not_reverted=lambda: ["submodule"])
    needs_it = suite(lambda world: "no a.so" if world.trial.without else "12 != 8")
    assert kinds(await needs_it.compared(tmp_path, surroundings=built)) == ["old_side_not_old"]
    assert kinds(await suite(fails).compared(tmp_path, surroundings=built)) == []
    assert kinds(await suite(fails).compared(tmp_path, surroundings=shared)) == ["old_side_not_old"]
    assert kinds(await suite(fixed).compared(tmp_path, surroundings=shared)) == []


async def test_a_kept_result_never_excuses_a_failure(tmp_path):
    tests = {"test_0.py::test_0": "passed", "test_1.py::test_1": "failed"}
    kept = CheckOutcome(1, results=Results(tests, causes={"test_1.py::test_1": "12 != 8"}))
    assert level(await suite(broken).compared(tmp_path, kept=kept)) == "refuted"


@pytest.mark.parametrize(("test", "expected"), [(fixed, "unproven"), (broken, "inconclusive"), (fails, "inconclusive")])
async def test_with_no_time_for_extra_runs_nothing_is_proven_or_excused(test, expected, tmp_path):
    comparison = await suite(test).compared(tmp_path, seconds=0)
    assert level(comparison) == expected and "proof.max_seconds" in comparison.not_known[0]


@pytest.mark.parametrize(
    ("new", "old", "again", "same"),
    [
        ("<A at 0x7f01aa> in /tmp/pytest-3/x, a.py:12", "<A at 0x7f99bb> in /tmp/pytest-4/x, a.py:19", None, True),
        ("'x:7' != 'error at line 2'", "'x:9' != 'error at line 5'", None, False),
        ("assert 12 == 8", "assert 9 == 8", None, False),
        ("port 4410 refused", "port 5521 refused", "port 6632 refused", True),
        ("port 4410 timed out", "port 5521 refused", "port 6632 refused", False),
        ("{'b', 'a'} != 1", "{'a', 'b'} != 1", "{'a', 'b'} != 1", False),
        ("got k1 and 2", "got k2 and 1", "got k3 and 1", False),
        ("id a-b-c gone", "id d gone", "id e-f gone", True),
    ],
)
def test_the_same_failure(new, old, again, same):
    assert is_same_failure(new, old, again) == same


def generated(seed, *planted, chance=False):
    """An untidy suite: flaky, order-dependent, stateful and stopping early, in one step or several."""
    dice = random.Random(seed)
    kinds = [
        [passes],
        [fails],
        [lambda world: f"refused at port {world.dice.randrange(10**9)}"],
        [leaves_a_row],
        [sets_up, needs_set_up],
        [sets_up, spoilt_by_set_up],
        [fails_in_run(dice.randint(1, 6))],
        [every_other_run(dice.randrange(2))],
        [lambda world: SKIP],
    ]
    groups = [*dice.choices(kinds, k=dice.randint(1, 6)), *([test] for test in planted), *([[coin]] if chance else [])]
    dice.shuffle(groups)
    steps = [{f"first{n}.py::test": passes} for n in range(dice.choice([1, 1, 2, 3]))]
    for number, group in enumerate(groups):
        varies = "[{}]" if dice.random() < 0.15 else ""
        dice.choice(steps).update({f"test_{number}_{n}.py::test_{n}{varies}": test for n, test in enumerate(group)})
    return SimulatedSuite(steps, dice.random() < 0.3, dice.random() < 0.7, World(dice=dice))


async def test_a_comment_is_never_proven_or_refuted(tmp_path):
    levels = {seed: level(await generated(seed).compared(tmp_path)) for seed in range(600)}
    assert {seed: found for seed, found in levels.items() if found in ("proven", "refuted")} == {}
    assert Counter(levels.values())["unproven"] > 300


@pytest.mark.parametrize("test", [broken, breaks_and_leaves_a_mess])
async def test_a_planted_break_never_passes(test, tmp_path):
    levels = {seed: level(await generated(seed, test, chance=seed % 2).compared(tmp_path)) for seed in range(600)}
    assert {seed: found for seed, found in levels.items() if found in ("proven", "unproven")} == {}


async def test_nor_does_one_that_the_old_code_mends(tmp_path):
    for seed in range(300):
        simulated = generated(seed, needs_what_only_the_old_code_makes, chance=seed % 2)
        # Where a chance failure keeps the test from running, the old code gets to it first.
        is_reached = simulated.obeys or not simulated.stops_early
        if is_reached and needs_what_only_the_old_code_makes in simulated.steps[0].values():
            assert level(await simulated.compared(tmp_path)) in ("inconclusive", "refuted"), seed


async def test_a_truly_random_test_misleads_no_more_often_than_the_manual_says(tmp_path):
    worlds = (World(dice=random.Random(seed)) for seed in range(1000))
    levels = Counter([level(await suite(coin, world=world).compared(tmp_path)) for world in worlds])
    assert 0 < levels["proven"] < 100 and 0 < levels["refuted"] < 100 and levels["inconclusive"] < 100
