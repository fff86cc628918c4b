"""pytest and unittest. Results come from hooks, which are loaded into the project's own interpreter."""

import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Collection, Iterator
from itertools import islice

from my_agent.i18n import msg
from my_agent.proof.files import Files, within
from my_agent.proof.runners import python_fallback
from my_agent.proof.runners.base import NATIVE, Runner, Section, Suite, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.journals import HOOKS
from my_agent.proof.runners.python_fallback import PYTEST_SECTIONS
from my_agent.proof.runners.variables import Variables

_PROGRAMS = ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry", "pdm", "pipenv", "hatch")
_RESTORE_PATH = """\
case ":$PYTHONPATH:" in *:{folder}:*) ;; *) export PYTHONPATH={folder}"${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac"""
# Where tox.ini, tox.toml and pyproject.toml keep the defaults of every environment.
_TOX_SECTIONS = ("testenv", "env_run_base", "tool.tox.env_run_base")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_MAY_HOLD_TESTS = re.compile(r"(^|/)(test[^/]*|[^/]*_tests?|tests?/[^/]+)\.py$")
_SAMPLES = re.compile(r"(^|/)(examples?|samples?|fixtures?|templates?|testdata|docs?|third_party)/")
_DEFINES_A_TEST = re.compile(r"^[ \t]*(async )?def test", re.MULTILINE)
_PYTEST = "python -m pytest -q"
"""Discovery puts the project's own interpreter in the place of `python`."""
_MAX_TESTS_READ = 200


def _prepare(run: CheckRun, variables: Variables) -> None:
    # PYTEST_PLUGINS would be simpler, but pytest fails when a command sets a PYTHONPATH that lacks the plugin.
    folder = run.scratch / "python"
    package = folder / "my_agent_hooks"
    shutil.copytree(HOOKS / "python", package, dirs_exist_ok=True)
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
            return Suite(_PYTEST, msg("{file} configures pytest", file=name))
    if project.has("manage.py"):
        return Suite("python manage.py test", "manage.py")
    paths = [*project.names(), *(f"{at}/{name}" for at in ("tests", "test") for name in project.below(at).files)]
    return next(_suites_of(project, [path for path in paths if _TEST_FILE.fullmatch(posixpath.basename(path))]), None)


def _other_suites(project: Files) -> Iterator[Suite]:
    """From test files anywhere in the tree, but for those of examples and of other packages."""
    scripts = filter(project.has, ("runtests.py", "run_tests.py", "tests/runtests.py", "manage.py"))
    yield from (Suite(f"python {name}" + (" test" if name == "manage.py" else ""), name) for name in scripts)
    manifests = (path for path in project.files if "/" in path and posixpath.basename(path) in RUNNER.manifests)
    packages = set(map(posixpath.dirname, manifests))
    named = (path for path in project.files if _MAY_HOLD_TESTS.search(path) and not _SAMPLES.search(path))
    own = (path for path in named if not any(within(path, folder) for folder in packages))
    tests = list(islice((path for path in own if _DEFINES_A_TEST.search(project.text(path))), _MAX_TESTS_READ))
    if usual := [path for path in tests if _TEST_FILE.fullmatch(posixpath.basename(path))]:
        yield from _suites_of(project, usual)
    elif tests:  # No runner looks for files with such names.
        why = msg("{file} holds tests", file=tests[0])
        yield Suite(f"{_PYTEST} {shlex.join(tests)}", why)
        if _are_for_unittest(project, tests):
            yield Suite(f"python -m unittest {shlex.join(tests)}", why)


def _suites_of(project: Files, tests: list[str]) -> Iterator[Suite]:
    if not tests:
        return
    why = msg("{file} holds tests", file=tests[0])
    folders = set(map(posixpath.dirname, tests))
    start = top = posixpath.commonpath(list(folders))
    while start and project.has(f"{start}/__init__.py"):
        start = posixpath.dirname(start)
    # unittest would pass over plain functions, other names, and folders that are no packages.
    is_found = all(posixpath.basename(path).startswith("test") for path in tests)
    if is_found and all(_is_package(project, at, top) for at in folders) and _are_for_unittest(project, tests):
        yield Suite("python -m unittest" + (f" discover -s {shlex.quote(start)}" if start else ""), why)
    yield Suite(_PYTEST, why)
    if top:  # An example elsewhere may keep pytest from collecting.
        yield Suite(f"{_PYTEST} {shlex.quote(f'./{top}')}", why)


def _is_package(project: Files, folder: str, top: str) -> bool:
    above = posixpath.dirname(folder)
    return folder == top or (project.has(f"{folder}/__init__.py") and _is_package(project, above, top))


def _are_for_unittest(project: Files, tests: list[str]) -> bool:
    texts = map(project.text, tests[:_MAX_TESTS_READ])
    return all("TestCase" in text and not re.search(r"(?m)pytest|^def test", text) for text in texts)


def _build(project: Files, changed: Collection[str]) -> str:
    """Extensions are imported from where they were last built, whatever their source says now."""
    if not any(map(NATIVE.search, changed)):
        return ""
    if re.search(r"ext_modules|rust_extensions|ext-modules", project.text("setup.py") + project.text("pyproject.toml")):
        setup = "setup.py" if project.has("setup.py") else "-c 'import setuptools; setuptools.setup()'"
        return f"python {setup} -q build_ext --inplace --force"
    if re.search(r"build-backend\W+maturin", project.text("pyproject.toml")):
        return "maturin develop -q"
    if re.search(r"build-backend\W+scikit_build_core", project.text("pyproject.toml")):
        pip = "uv pip install --reinstall" if shutil.which("uv") else "python -m pip install --require-virtualenv"
        return f"{pip} -q --no-deps -e ."
    libraries = re.findall(r"(?m)^([\w./-]+\.(?:so|dylib)) *:", project.text("Makefile"))
    return f"make {' '.join(libraries)}" if libraries else ""


RUNNER: Runner = Runner(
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
    other_suites=_other_suites,
    build=_build,
    prepare=_prepare,
    read=python_fallback.read,
)
