import json

import pytest

from my_agent.proof.discovery.candidates import candidates, how_tests_run
from my_agent.proof.versions import Version
from tests.support.fakes.cases import lay_out

VENV = {".venv/bin/python": ""}
PYTEST = "python -m pytest -q"
LOCAL = "npx --offline --no-install"
PLAIN, CASE = "def test_a(): ...", "class A(TestCase):\n  def test_a(self): ..."


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """Installs these programs and `python`, and no others."""

    def install(*names):
        lay_out(dict.fromkeys(("python", *names), ""), folder := tmp_path / "bin")
        for program in folder.iterdir():
            program.chmod(0o755)
        monkeypatch.setenv("PATH", str(folder))

    return install


@pytest.fixture
def ranked(tmp_path, tools):
    def commands(files, language="python", changed=(), ask=lambda folder, command: ""):
        lay_out(files, root := tmp_path / "project")
        return [suite.command for suite in candidates(Version(root, {}), language, changed, ask)]

    tools()
    return commands


def scripts(**named):
    return {"package.json": json.dumps({"name": "shop", "main": "dist/index.js", "scripts": named})}


def workflow(*steps):
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"test": {"steps": [{"run": step} for step in steps]}}})}


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, []),
        (VENV | {"pyproject.toml": "[tool.pytest.ini_options]\n"}, [f".venv/bin/{PYTEST}"]),
        (VENV | {"tests/test_a.py": CASE}, [".venv/bin/python -m unittest discover -s tests"]),
        ({"pyproject.toml": "[project]\n"}, []),
        (VENV | {"tests/test_a.py": CASE, "tests/unit/test_b.py": CASE}, [f".venv/bin/{PYTEST}"]),
        ({"package.json": '\ufeff{"scripts": {"test": "jest"}}'}, ["npm test"]),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, []),
        ({"package.json": "[1"}, []),
        ({"Makefile": "check: all\n", "go.mod": ""}, ["make check", "go test ./..."]),
        ({"Makefile": "test := x\n", "pom.xml": "", "mvnw": ""}, ["./mvnw -q test"]),
        ({**VENV, "test_a.py": CASE, "tox.ini": "[testenv]\ncommands = pytest -x"}, [".venv/bin/python -m pytest -x"]),
    ],
)
def test_the_top_level_says_how_tests_run(files, commands, tmp_path):
    lay_out(files, tmp_path)
    assert [line.split("`")[1] for line in how_tests_run(tmp_path)] == commands


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tox.toml", '[env_run_base]\ncommands = [["pytest"]]\nset_env = [{ file = ".env" }]'),
        (".travis.yml", 'script: "\\UFFFFFFFF"'),
        (".travis.yml", ALIASES + "defaults: *a25\nenv: {A: *a25}\nscript: pytest -q"),
    ],
    ids=["list", "escape", "aliases"],
)
def test_an_odd_file_does_not_stop_a_request(name, text, tmp_path):
    lay_out({"pytest.ini": "", name: text}, tmp_path)
    assert " -m pytest -q`" in how_tests_run(tmp_path)[0]


def test_python3_is_named_where_there_is_no_python(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    lay_out({"pytest.ini": ""}, tmp_path)
    assert how_tests_run(tmp_path) == ["`python3 -m pytest -q` (pytest.ini configures pytest)"]


def test_a_task_comes_before_what_tox_runs_and_that_before_a_guess(ranked):
    tox = "[testenv]\nsetenv =\n  MODE = test\ncommands =\n  pip install .\n  pytest --cov=shop {posargs:unit}\n"
    found = ranked({"Makefile": "test:\n\tpython demo.py\ncheck:\n\truff .\n", "tox.ini": tox, "test_a.py": PLAIN})
    assert found == ["make test", "MODE=test python -m pytest unit", PYTEST]


@pytest.mark.parametrize(
    ("files", "first"),
    [
        (
            workflow("pip install .", "sudo uv run coverage run -m pytest 'a b' && twine upload x"),
            "python -m pytest 'a b'",
        ),
        ({".travis.yml": "env: {FAST: on}\nscript: py.test"}, "FAST=on python -m pytest"),
        (workflow("pytest unit", "pytest slow"), PYTEST),
        (workflow("pytest unit", "pytest ${{ matrix.part }}"), PYTEST),
        (workflow("cd docs && pytest unit"), PYTEST),
        (workflow("pytest $(./publish.sh)"), PYTEST),
        (workflow("pytest --snapshot-update"), PYTEST),
        (workflow("pip install pytest", "echo pytest"), PYTEST),
        ({".travis.yml": "script:\n- python tests/runtests.py -v"}, "python tests/runtests.py -v"),
        ({".gitlab-ci.yml": "a: &a [pytest unit]\nb: {script: *a}"}, "python -m pytest unit"),
        (
            {"noxfile.py": "session.install('.')\nsession.run('pytest', 'unit', *session.posargs)"},
            "python -m pytest unit",
        ),
        ({"tox.toml": "[env_run_base]\ncommands = [['pytest', {default = ['unit']}]]"}, "python -m pytest unit"),
        ({"tox.ini": "[testenv]\ncommands = pytest {envsitepackagesdir}/shop"}, PYTEST),
        ({"tox.ini": "[[", "tox.toml": "=", "noxfile.py": "(", ".travis.yml": "{"}, PYTEST),
    ],
)
def test_only_a_plain_call_of_a_runner_is_taken_from_automation(ranked, files, first):
    assert ranked(files | {"pytest.ini": ""})[0] == first


@pytest.mark.parametrize(
    ("language", "step"),
    [("java", "mvn deploy"), ("rust", "cargo install test"), ("javascript", "npx playwright install")],
)
def test_a_runners_other_work_is_never_taken(ranked, language, step):
    assert ranked(workflow(step), language) == []


@pytest.mark.parametrize(
    ("files", "first"),
    [
        ({"shop/__init__.py": "", "shop/tests/__init__.py": "", "shop/tests/test_a.py": CASE}, "python -m unittest"),
        ({"lib/checks/test_a.py": PLAIN}, PYTEST),
        ({"tests.py": PLAIN}, f"{PYTEST} tests.py"),
        ({"examples/test_a.py": PLAIN, "api/setup.py": "", "api/test_a.py": PLAIN, "x/ab_test.py": ""}, None),
    ],
)
def test_test_files_are_found_anywhere(ranked, files, first):
    assert next(iter(ranked(files)), None) == first


def test_the_runner_in_a_script_can_be_tried_without_the_linter_before_it(ranked):
    found = ranked(scripts(test="xo && npm run unit", unit="cross-env TZ=UTC nyc mocha test/*.js"), "javascript")
    assert found == ["npm test", f"TZ=UTC {LOCAL} mocha test/*.js"]


@pytest.mark.parametrize(("installed", "command"), [("pnpm", "pnpm test"), ("yarn", "npm test")])
def test_a_lock_file_names_the_package_manager_only_if_it_is_installed(installed, command, tools, ranked):
    tools(installed)
    assert ranked(scripts(test="jest") | {"pnpm-lock.yaml": ""}, "javascript")[0] == command


@pytest.mark.parametrize(
    "files",
    [
        {"poetry.lock": ""},
        {"pyproject.toml": "[tool.hatch.envs.default]"},
        {"pyproject.toml": 'build-backend = "hatchling.build"'},
        {".pdm-python": "{}/bin/python\n"},
        {"environment.yml": "name: shop\n", "../.conda/environments.txt": "/opt/other\n{}\n"},
    ],
)
def test_an_environment_elsewhere_is_used_behind_make_too(files, ranked, tools, tmp_path, monkeypatch):
    tools("poetry", "hatch")
    monkeypatch.setenv("HOME", str(tmp_path))
    lay_out({"bin/python": ""}, place := tmp_path / "shop")
    files = {name: text.format(place) for name, text in files.items()} | {"pytest.ini": "", "Makefile": "test:\n"}
    found = ranked(files, ask=lambda folder, command: f"A warning\n{place}\n" if command[:5] in "poetry hatch" else "")
    assert found == [f'VIRTUAL_ENV={place} PATH={place}/bin:"$PATH" make test', f"{place}/bin/{PYTEST}"]


@pytest.mark.parametrize(("record", "prefixed"), [("{}/project/src\n", False), ("", True)])
def test_code_under_src_is_put_on_the_path_unless_it_is_installed_from_there(record, prefixed, ranked, tmp_path):
    installed = VENV | {".venv/lib/python3.12/site-packages/shop.pth": record.format(tmp_path)}
    assert (
        ranked({"pytest.ini": "", "src/shop/__init__.py": ""} | installed)[0].startswith("PYTHONPATH=src") == prefixed
    )


@pytest.mark.parametrize(
    ("imported", "test", "first"),
    [
        ("../dist/a.js", "mocha", "npm run build && npm test"),
        ("..", "mocha", "npm run build && npm test"),
        ("shop", "mocha", "npm run build && npm test"),
        ("../src/a.js", "mocha", "npm test"),
        ("./dist/a.js", "mocha", "npm test"),
        ("assert", "mocha dist/test", "npm run build && npm test"),
        ("..", "npm run build && mocha", "npm test"),
    ],
)
def test_output_is_built_first_only_if_tests_read_it(ranked, imported, test, first):
    files = scripts(test=test, build="tsc") | {".gitignore": "/dist/\n", "test/a.js": f"require('{imported}')"}
    assert ranked(files, "javascript")[0] == first


@pytest.mark.parametrize(("changed", "builds"), [("fast.c", True), ("slow.py", False)])
def test_an_extension_is_built_if_its_source_changed(ranked, changed, builds):
    found = ranked({"setup.py": "setup(ext_modules=[...])", "test_a.py": CASE}, changed=[changed])
    assert ["build_ext --inplace" in command for command in found] == [builds, builds]


def test_scikit_build_core_installs_each_side_into_the_projects_environment(ranked):
    files = VENV | {"pytest.ini": "", "pyproject.toml": 'build-backend = "scikit_build_core.build"'}
    (command,) = ranked(files, changed=["half.c"])
    assert ".venv" in command.partition("pip install")[0] and command.endswith(f"-e . && .venv/bin/{PYTEST}")


def test_maturin_builds_into_the_projects_environment_wherever_it_is_installed(ranked):
    files = VENV | {"pytest.ini": "", "pyproject.toml": 'build-backend = "maturin"'}
    build = 'VIRTUAL_ENV="$PWD"/.venv PATH="$PWD"/.venv/bin:"$PATH" maturin develop -q'
    assert ranked(files, changed=["src/lib.rs"]) == [f"{build} && .venv/bin/{PYTEST}"]
