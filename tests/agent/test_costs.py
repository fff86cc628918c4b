"""What ordinary work costs in model calls and in runs of the project's tests, which tally themselves."""

import asyncio
import threading

import pytest

from tests.support.model import PLANNED, Reply, plan, step

PYTEST = "python -m pytest -q"
PLAIN_LOOP_CALLS = 6
TALLY = """
def pytest_collection_finish(session):
    with open({path!r}, "a") as tally:
        print(*sorted({{item.path.stem for item in session.items}}), file=tally)
"""
FIX = ("edit", {"path": "calc.py", "old_text": "a // 2", "new_text": "a / 2"})


def a_test(name, claim):
    return f"import calc\n\n\ndef test_{name}():\n    assert calc.{claim}\n"


@pytest.fixture
def runs(project):
    """Gives the test files of each run so far. Only a run of the whole suite has `test_add`."""
    tally = project.root / "cache" / "tally"
    tally.parent.mkdir()
    project.file("pyproject.toml", "[tool.pytest.ini_options]\n")
    project.file("conftest.py", TALLY.format(path=str(tally)))
    project.file("calc.py", "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a // 2\n")
    project.file("test_add.py", a_test("add", "add(2, 3) == 5"))
    return lambda: tally.read_text().splitlines()


def script(project, replies):
    """With the faults that are planted by default, and a sandbox that lets the tally be written."""
    sandbox = {"writable": [str(project.root / "cache")]}
    return project.script(replies, proof={"max_faults": None}, sandbox=sandbox)


def adding(name, factor):
    function = f"def {name}(a):\n    return a * {factor}\n\n\ndef add("
    return [
        ("edit", {"path": "calc.py", "old_text": "def add(", "new_text": function}),
        ("write", {"path": f"test_{name}.py", "content": a_test(name, f"{name}(5) == {5 * factor}")}),
        ("end_step", {"report": f"Added {name}."}),
    ]


async def test_three_steps_and_a_steer_that_revises_the_plan(project, runs):
    loop, steered = asyncio.get_running_loop(), threading.Event()

    def steer_meanwhile(_):
        loop.call_soon_threadsafe(lambda: (session.steer("Make the last one tenfold."), steered.set()))
        steered.wait(20)
        return Reply(calls=adding("triple", 3))

    def adds(name):
        return step(name, checks=[f"{PYTEST} test_{name}.py"], completion_criteria=["It is tested."])

    reads = Reply(calls=[("read", {"path": "calc.py"}), ("read", {"path": "test_add.py"})])
    model = script(
        project,
        {
            "analyzer": [PLANNED],
            "planner": [reads, plan(adds("double"), adds("triple"), adds("fivefold"))],
            "executor:double": [Reply(calls=adding("double", 2))],
            "executor:triple": [steer_meanwhile],
            "monitor": [{"decision": "replan", "reason": "The last step changes."}],
            "replanner": [{"mode": "REPLAN_REMAINDER", "steps": [adds("tenfold")]}],
            "executor:tenfold": [Reply(calls=adding("tenfold", 10))],
            "judge": [{"verdict": "PASS", "accepted_findings": ["f1"]}],
        },
    )
    async with project.session() as session:
        result = await session.submit("Add double, triple and fivefold.")
    assert (result.state, result.proof.level, len(result.proof.fixed)) == ("COMPLETED", "proven", 3)
    assert len(model.requests) <= 2 * PLAIN_LOOP_CALLS
    assert sum("test_add" in files for files in runs()) <= 3


@pytest.mark.parametrize("own", [[], [("bash", {"command": PYTEST, "check": True})]], ids=["untried", "tried"])
async def test_a_one_line_fix(project, runs, own):
    project.file("test_half.py", a_test("half", "half(3) == 1.5"))
    script(project, {"executor": [Reply(calls=[FIX, *own])]})
    result = await project.ask("Fix half.")
    assert (result.state, result.proof.level) == ("COMPLETED", "proven")
    assert sum("test_add" in files for files in runs()) <= 2  # The model's own run stands for ours.


@pytest.mark.parametrize(
    ("check", "then", "passes"),
    [
        ("test -f flag", ("write", {"path": "other", "content": ""}), True),
        ("test -f flag", ("bash", {"command": "rm flag"}), False),
        ("rm flag", ("ls", {}), False),
    ],
    ids=["a file changed", "a command ran", "it changed a file itself"],
)
async def test_a_check_that_passed_as_a_call_runs_again_after_a_change(project, check, then, passes):
    project.file("flag", "")
    counted = ("bash", {"command": f"echo >> ../cache/tally; {check}", "check": True})
    (project.root / "cache").mkdir()
    config = {"sandbox": {"writable": [str(project.root / "cache")]}, "proof": {"extra_runs": False}}
    project.script({"executor": [Reply(calls=[counted, then])]}, **config)
    (result,) = (await project.ask()).checks
    assert result.passed == passes and (project.root / "cache" / "tally").read_text().count("\n") >= 2
