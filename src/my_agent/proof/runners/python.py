"""pytest and unittest. Results come from hooks, which are loaded into the project's own interpreter."""

import os
import posixpath
import re
import shlex
import shutil
from pathlib import Path

from my_agent.proof.files import Files
from my_agent.proof.runners import python_fallback
from my_agent.proof.runners.base import Runner, Section, Suite, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.journals import HOOKS
from my_agent.proof.runners.python_fallback import PYTEST_SECTIONS
from my_agent.proof.runners.variables import Variables
from my_agent.workspace.walk import project_top

_PROGRAMS = ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry", "pdm", "pipenv", "hatch")
_RESTORE_PATH = """\
case ":$PYTHONPATH:" in *:{folder}:*) ;; *) export PYTHONPATH={folder}"${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac"""
# Where tox.ini, tox.toml and pyproject.toml keep the defaults of every environment.
_TOX_SECTIONS = ("testenv", "env_run_base", "tool.tox.env_run_base")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_MAX_TESTS_READ = 200


def _prepare(run: CheckRun, variables: Variables) -> None:
    # PYTEST_PLUGINS would be simpler, but pytest fails when a command sets a PYTHONPATH that lacks the plugin.
    folder = run.scratch / "python"
    package = folder / "my_agent_hooks"
    shutil.copytree(HOOKS / "python", package, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    (package / "startup.py").replace(folder / "sitecustomize.py")
    variables.prepend("PYTHONPATH", str(folder), os.pathsep)
    python_fallback.prepare(run, variables)
    if not variables.base.get("PYTHONHASHSEED"):  # Otherwise the order of a set differs from one run to the next.
        variables.changed["PYTHONHASHSEED"] = "1"
    if "PYTHONPATH" in run.scripts:
        programs = {*_PROGRAMS, *re.findall(r"\bpython3\.\d+\b", run.scripts)}
        variables.wrap(programs, run.scratch / "python-bin", _RESTORE_PATH.format(folder=shlex.quote(str(folder))))
    # A PYTHONPATH of the user's own must stay out of tox's environments, as it does without us.
    if re.search(r"\btox\b", run.scripts) and not variables.base.get("PYTHONPATH"):
        variables.prepend("TOX_OVERRIDE", ";".join(f"{name}.pass_env+=PYTHONPATH" for name in _TOX_SECTIONS), ";")


def _usual_suite(project: Files) -> Suite | None:
    for name, section in PYTEST_SECTIONS.items():
        if project.has(name) and ("pytest" in name or f"[{section}" in project.text(name)):
            return Suite(f"{_interpreter(project)} -m pytest -q", f"{name} configures pytest")
    if project.has("manage.py"):
        return Suite(f"{_interpreter(project)} manage.py test", "a Django project")
    paths = [*project.names(), *(f"{at}/{name}" for at in ("tests", "test") for name in project.below(at).files)]
    if not (tests := [path for path in paths if _TEST_FILE.fullmatch(posixpath.basename(path))]):
        return None
    folder, *others = dict.fromkeys(map(posixpath.dirname, tests))
    # unittest would pass over plain functions, and over folders that are no packages.
    texts = map(project.text, tests[:_MAX_TESTS_READ])
    if all(project.has(f"{name}/__init__.py") for name in others) and all(
        "TestCase" in text and "pytest" not in text for text in texts
    ):
        start = f" discover -s {shlex.quote(folder)}" if folder and not project.has(f"{folder}/__init__.py") else ""
        return Suite(f"{_interpreter(project)} -m unittest{start}", f"{tests[0]} uses unittest")
    return Suite(f"{_interpreter(project)} -m pytest -q", f"{tests[0]} is laid out for pytest")


def virtualenv(root: Path) -> str | None:
    """The path of its Python from `root`. A package may share the one at the top of its repository."""
    depth = len(root.relative_to(project_top(root)).parts)
    paths = (f"{'../' * up}{name}/bin/python" for up in range(depth + 1) for name in (".venv", "venv"))
    return next((path for path in paths if (root / path).is_file()), None)


def _interpreter(project: Files) -> str:
    if python := virtualenv(project.root):
        return python
    for lock, tool in (("uv.lock", "uv"), ("poetry.lock", "poetry")):
        if project.has(lock) and shutil.which(tool):
            return f"{tool} run python"
    # Outside the project's own environment, code under src/ is not installed, or is an older copy.
    uninstalled = any(name.endswith(".py") or project.has(f"src/{name}/__init__.py") for name in project.names("src"))
    return ("PYTHONPATH=src " if uninstalled else "") + ("python" if shutil.which("python") else "python3")


RUNNER = Runner(
    language="python",
    suffixes=(".py",),
    programs=("pytest", "py.test", "unittest", "nose2"),
    launchers=("tox", "nox", "manage.py test"),
    test_files=r"(^|/)(test[^/]*|[^/]*_test)\.py$",
    support_files=("conftest.py",),
    watched=(
        *("test_*.py", "*_test.py", "pytest.py", "pytest/*.py", "unittest.py", "unittest/*.py", "doctest.py"),
        *("sitecustomize.py", "usercustomize.py"),
    ),
    telltales=r"PYTEST_(CURRENT_TEST|VERSION|XDIST)|[\"']test[\"'] +in +sys\.argv|^\s*(import|from) +_pytest\b"
    r"|\bTestCase\.\w+ *=(?!=)|^(os\._exit|sys\.exit|exit)\(0?\)|atexit\.register\(.*os\._exit"
    r"|^def pytest_(sessionfinish|runtest\w+|collection_modifyitems|ignore_collect|pyfunc_call|cmdline_main)\b",
    manifests=(*PYTEST_SECTIONS, "setup.py", "manage.py"),
    settings=(
        *(Section(name, "" if "pytest" in name else rf"{section}\.") for name, section in PYTEST_SECTIONS.items()),
        Section("pyproject.toml", r"tool\.(hatch\.envs\..*\.scripts|pdm\.scripts)\.|project\.entry-points\.pytest11"),
    ),
    dependencies=(
        *whole_files("*requirements*.txt", "requirements/*.txt", "constraints*.txt", "environment.y*ml"),
        *whole_files("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock*.toml"),
        Section("pyproject.toml", r"[\w.-]*dependenc"),
        Section("setup.cfg", r"options\.\w*require"),
    ),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=python_fallback.read,
)
