import sys

import pytest

from tests.permissions.test_in_a_run import Approver
from tests.support.model import call
from tests.support.policy import Gate, bash


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    (gate.root / "test_a.py").touch()
    gate.policy.remember(bash("pytest -q"))
    return gate


@pytest.mark.parametrize(
    "command",
    [
        "pytest -x -ra -k 'a or b' 'sub/test_b.py::test[1]' -p no:cacheprovider --tb=short 2>&1 | tail",
        "cd sub && ../.venv/bin/python3.12 -m pytest --lf",
        "source .venv/bin/activate && timeout 60 pytest",
        "{root}/.venv/bin/pytest {root}/test_a.py",
        "PYTHONPATH=src:$PYTHONPATH uv run python -m pytest",
        'VIRTUAL_ENV="$PWD"/.venv PATH="$PWD"/.venv/bin:"$PATH" make test',
        "python3 -m unittest discover -s sub -p 'test_*.py' -v",
        "python -m unittest test_a.Case.test_one",
        "node_modules/.bin/vitest run --reporter=dot",
        "npx jest --coverage --runInBand -i",
        "pytest -rfEp --co -k 'a -p'",
        "node --test --test-reporter=spec",
        "CI=1 npm test -- -t adds",
        "go test -race -run TestA ./...",
        "cargo test -p core -- --nocapture",
        "./mvnw -q test -Dtest=ATest",
    ],
)
def test_one_approval_covers_every_way_to_run_the_tests(gate, command):
    assert gate.decision(command.replace("{root}", str(gate.root))) == "allow"
    gate.policy.forget()
    assert gate.decision(command) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("./pytest", "sub/python -m pytest", "/tmp/.venv/bin/pytest", "sub/out/.venv/bin/pytest", "pytest-other"),
        *(".venv/bin/../../sub/pytest", "uv run ./pytest", "uv run --with other pytest", "source sub/activate"),
        *("python -c pass -m pytest", "PATH=sub pytest", "PYTHONPATH=/tmp pytest", "pytest $MORE", "pytest @more"),
        *(
            "pytest -p other",
            "pytest -qpother",
            "pytest --pyargs other",
            "pytest --basetemp=sub",
            "pytest -o addopts=x",
        ),
        *("pytest ../outside", "pytest sub/out", "cd ../outside && pytest", "pytest > a.txt", "pytest; touch a"),
        *("python -m unittest os.getcwd", "go test -exec other", "go test --toolexec=other", "cargo test --config x"),
        *(
            "npm test --script-shell=other",
            "mocha --require other",
            "node --test --import other",
            "make test deploy",
            "make test SHELL=other",
        ),
        *("pytest --pastebin=all", "echo '!touch a' | pytest --trace", "npm test --scri=other", "node --test --run x"),
        *("pnpm test --config.script-shell=other", "mocha -n import=other", "vitest --execArgv=--import=other"),
        *("vitest --coverage.reportsDirectory=sub", "jest --clearCache --cacheDirectory sub", "vitest --api"),
        *("vitest --typecheck.checker=other", "vitest --reporter=data:,1", "cargo nextest run --debugger other"),
        *("'pytest x'", "'timeout 5' x pytest", "python '-m pytest'", "pytest -k -ra -pother"),
    ],
)
def test_it_covers_nothing_else(gate, command):
    assert gate.decision(command) == "ask"


def test_it_can_be_kept_for_this_project_alone(tmp_path):
    rules = Gate(tmp_path / "a").policy.rules_for(bash(".venv/bin/python -m pytest -k half"), "review")
    assert rules == (f"tests({tmp_path.resolve()}/a/project)",)
    assert Gate(tmp_path / "a", allow=rules).decision("pytest -x") == "allow"
    assert Gate(tmp_path / "a", allow=rules).decision("touch a") == "ask"
    assert Gate(tmp_path / "b", allow=rules).decision("pytest -x") == "ask"


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("git add -A && git commit -m 'Fix the half of odd numbers'", ("bash(git add *)", "bash(git commit *)")),
        ("npm run build -- --watch", ("bash(npm run build *)",)),
        ("python tools/make.py --all", ("bash(python tools/make.py *)",)),
        ("make lint", ("bash(make lint)",)),
        ("python -c 'print(1 + 1)'", ()),
        ("hg commit -m 'Fix the half'", ()),
    ],
)
def test_a_saved_rule_is_a_prefix_and_never_holds_a_message(tmp_path, command, rules):
    assert Gate(tmp_path).policy.rules_for(bash(command), "review") == rules


async def test_it_covers_the_runtimes_own_run_of_the_tests(project):
    project.file("Makefile", f"check:\n\t{sys.executable} -m unittest\n")
    project.file("test_a.py", "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n")
    work = [call("bash", command="python -m unittest -v"), call("write", path="a.py", content="A = 1\n")]
    project.script({"executor": [*work, "Done."]}, mode="review")
    approver = Approver("session")
    result = await project.ask(interactor=approver)
    assert [request.subject for request in approver.asked] == ["python -m unittest -v", "a.py"]
    assert [(check.command, check.passed) for check in result.checks] == [("make check", True)]
