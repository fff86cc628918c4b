"""What ordinary work costs in model calls and in runs of the project's tests, which tally themselves."""

import asyncio
import threading

import pytest

from tests.support.model import PLANNED, Reply, call, plan, step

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
        },
    )
    async with project.session() as session:
        result = await session.submit("Add double, triple and fivefold.")
    assert (result.state, result.proof.level, len(result.proof.fixed)) == ("COMPLETED", "proven", 3)
    assert len(model.requests) <= 2 * PLAIN_LOOP_CALLS
    assert sum("test_add" in files for files in runs()) <= 3
    compared = {event.data.command for event in project.events(result.run_id, "extra_run_started")}
    assert len(compared) == 1 and not result.findings  # The suite's comparison speaks for the steps' checks.


@pytest.mark.parametrize("own", [[], [("bash", {"command": PYTEST, "check": True})]], ids=["untried", "tried"])
async def test_a_one_line_fix(project, runs, own):
    project.file("test_half.py", a_test("half", "half(3) == 1.5"))
    script(project, {"executor": [Reply(calls=[FIX, *own])]})
    result = await project.ask("Fix half.")
    assert (result.state, result.proof.level) == ("COMPLETED", "proven")
    assert sum("test_add" in files for files in runs()) <= 2  # The model's own run stands for ours.


@pytest.mark.parametrize(("path", "times"), [("test_more.py", 1), ("more.py", 2)])
async def test_the_old_tests_run_again_only_when_the_code_has_changed_again(project, runs, path, times):
    untested = adding("triple", 3)[0]
    tested = ("write", {"path": "test_half.py", "content": a_test("half", "half(3) == 1.5")})
    more = call("write", path=path, content="import calc\n")
    project.script({"executor": [Reply(calls=[FIX, untested, tested]), "Done.", more, "Done."]})
    result = await project.ask("Fix half.")
    made = [(event.data.run, event.data.purpose) for event in project.events(result.run_id, "extra_run_started")]
    assert (project.workspace / path).exists() and made.count(("old_tests", "compare")) == times


@pytest.mark.parametrize(("variable", "stands"), [("DEEP=1", True), ("DEEP=0", False)])
async def test_a_models_run_stands_for_the_suite_only_with_its_variables(project, runs, variable, stands):
    project.file("tox.ini", "[testenv]\nsetenv =\n    DEEP=1\ncommands = pytest\n")
    check = f"{variable} python -m pytest -v"
    script(project, {"executor": [Reply(calls=[FIX, ("bash", {"command": check, "check": True})])]})
    (suite,) = (each.command for each in (await project.ask("Fix half.")).checks if each.suite)
    assert suite.startswith("DEEP=1 ") and (suite == check) == stands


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


@pytest.mark.parametrize("by", ["user", "job"])
async def test_a_check_that_passed_as_a_call_runs_again_after_a_change_that_no_call_made(project, by):
    project.file(".gitignore", "flag\n")
    flag, outside = project.file("flag", ""), project.root / "flag"
    outside.touch()  # It stands for what only a job knows, such as a server's state.
    job = [call("bash", command="sleep 60", background=True)] if by == "job" else []
    check = call("bash", command=f"sh -c 'test -f flag -a -f {outside}'", check=True)
    work = [*job, check, lambda _: (outside if job else flag).unlink() or "Done."]
    project.script({"executor": work}, proof={"extra_runs": False})
    result = await project.ask(mode="yolo")
    assert (result.state, result.checks[0].passed) == ("FAILED", False)


async def test_a_models_check_hides_no_failure_that_the_suite_counts(project):
    project.file("Makefile", "test:\n\t@sh test.sh\n")
    project.file("test.sh", "grep -q 1 n.c && echo '2 passed, 0 failed' || echo '1 passed, 1 failed'\n")
    project.file("n.c", "int n = 1;\n")
    work = [call("edit", path="n.c", old_text="1", new_text="2"), call("bash", command="make test", check=True)]
    project.script({"executor": work})
    assert (await project.ask()).reason == "tests_broken"


async def test_a_call_that_offers_a_check_keeps_a_commands_limits(project):
    work = [call("bash", command=command, check=True) for command in ("seq 4000; true", "sleep 3 && touch late")]
    model = project.script({"executor": [*work, Reply(status=401)]}, shell={"timeout": 2})
    await project.ask()
    long, slow = model.of("executor")[-1].results
    assert "\n2000\n" in long and "Timed out" in slow


async def test_a_test_that_two_runners_ran_is_compared_and_counted_once(project, runs):
    case = "import calc, unittest\nclass Half(unittest.TestCase):\n    def test_odd(self): assert calc.half(3) == 1.5\n"
    project.file("test_half.py", case)
    script(project, {"executor": [Reply(calls=[FIX, ("bash", {"command": "python -m unittest", "check": True})])]})
    result = await project.ask("Fix half.")
    assert (result.proof.passing, result.proof.fixed) == (2, ("test_half.py::Half::test_odd",))
