import pytest

from my_agent.proof.discovery import find_suites, how_tests_run
from my_agent.proof.versions import Version
from tests.support.fakes.cases import lay_out

VENV = {".venv/bin/python": ""}


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, []),
        (VENV | {"pyproject.toml": "[tool.pytest.ini_options]\n"}, [".venv/bin/python -m pytest -q"]),
        (VENV | {"test_a.py": "def test_a(): ..."}, [".venv/bin/python -m pytest -q"]),
        (VENV | {"tests/test_a.py": "class A(TestCase): ..."}, [".venv/bin/python -m unittest discover -s tests"]),
        ({"pyproject.toml": "[project]\n"}, []),
        (VENV | {"tests/unit/test_a.py": "def test_a(): ..."}, [".venv/bin/python -m pytest -q"]),
        (
            VENV | {"tests/test_a.py": "class A(TestCase): ...", "tests/unit/test_b.py": "def test_b(): ..."},
            [".venv/bin/python -m pytest -q"],
        ),
        ({"package.json": '\ufeff{"scripts": {"test": "jest"}}'}, ["npm test"]),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, []),
        ({"package.json": "[1"}, []),
        (
            {"Makefile": "check: all\n", "go.mod": "", "Cargo.toml": ""},
            ["make check", "go test ./...", "cargo test --no-fail-fast"],
        ),
        ({"pom.xml": "", "mvnw": ""}, ["./mvnw -q test"]),
    ],
)
def test_the_top_level_says_how_tests_run(files, commands, tmp_path):
    lay_out(files, tmp_path)
    assert [line.split("`")[1] for line in how_tests_run(tmp_path)] == commands


@pytest.mark.parametrize(("installed", "command"), [("pnpm", "pnpm test"), ("yarn", "npm test")])
def test_a_lock_file_names_the_package_manager_only_if_it_is_installed(installed, command, tmp_path, monkeypatch):
    lay_out({"package.json": '{"scripts": {"test": "jest"}}', "pnpm-lock.yaml": "", f"bin/{installed}": ""}, tmp_path)
    (tmp_path / "bin" / installed).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert [line.split("`")[1] for line in how_tests_run(tmp_path)] == [command]


def test_python3_is_named_where_there_is_no_python(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    lay_out({"pytest.ini": ""}, tmp_path)
    assert how_tests_run(tmp_path) == ["`python3 -m pytest -q` (pytest.ini configures pytest)"]


@pytest.mark.parametrize(("environment", "prefixed"), [({}, True), (VENV, False)])
def test_code_under_src_is_put_on_the_path_unless_the_project_has_an_environment(environment, prefixed, tmp_path):
    lay_out({"pytest.ini": "", "src/shop/__init__.py": ""} | environment, tmp_path)
    assert how_tests_run(tmp_path)[0].startswith("`PYTHONPATH=src python") == prefixed


@pytest.mark.parametrize(
    ("start", "changed", "suites"),
    [
        (".", ["api/x/a.go", "web app/b.js", "README"], ["cd api && go test ./...", "cd 'web app' && make test"]),
        ("api/x", ["web app/b.js"], ["cd api && go test ./..."]),
        (".", ["README"], []),
    ],
)
def test_in_a_monorepo_the_suites_are_the_nearest_packages_or_those_that_changed(start, changed, suites, tmp_path):
    lay_out({"api/go.mod": "", "web app/Makefile": "test:\n", "web app/Cargo.toml": ""}, tmp_path)
    assert find_suites(Version(tmp_path, {}), start, changed) == suites


def test_a_changed_package_in_another_language_is_tested_too(tmp_path):
    node = '{"scripts": {"test": "jest"}}'
    lay_out({"package.json": node, "web/package.json": node, "api/go.mod": "", "cli/go.mod": ""}, tmp_path)
    assert find_suites(Version(tmp_path, {}), ".", ["web/a.js", "api/a.go"]) == ["npm test", "cd api && go test ./..."]
