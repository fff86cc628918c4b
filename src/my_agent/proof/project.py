"""How a project runs its tests, from a look at its manifests."""

import json
import posixpath
import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from my_agent.process.terminal import split_check
from my_agent.proof.versions import Version, within
from my_agent.workspace.walk import project_top

_PYTEST_SECTIONS = {
    "pytest.toml": "",
    "pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}
_BY_MANIFEST = {"go.mod": "go test ./...", "Cargo.toml": "cargo test --no-fail-fast"}
_MANIFESTS = (
    *_PYTEST_SECTIONS,
    *_BY_MANIFEST,
    *("setup.py", "manage.py", "package.json", "pom.xml", "build.gradle", "build.gradle.kts", "Makefile"),
)
_MAX_TESTS_READ = 200
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")


def how_tests_run(root: Path) -> list[str]:
    project = Version(root, {})
    return [f"`{command}` ({why})" for command, why in [*filter(None, [_make(project)]), *_runners(project)]]


def find_suites(project: Version, start: str, changed: Iterable[str]) -> list[str]:
    """Those of the nearest package at or above `start`, and of changed packages whose tests those cannot run."""
    found = _nearest_suites(project, start)
    kinds = {_kind(command) for _, command in found}
    if not kinds & {"make", "just"}:
        folders = dict.fromkeys(posixpath.dirname(path) or "." for path in changed if not found or within(path, start))
        found += [way for folder in folders for way in _nearest_suites(project, folder) if _kind(way[1]) not in kinds]
    return [in_folder(folder, command) for folder, command in dict.fromkeys(found)]


def _kind(command: str) -> str:
    program = command.split()[0]
    return "python" if "python" in command else "node" if program in ("npm", "pnpm", "yarn", "bun") else program


def in_folder(folder: str, command: str) -> str:
    check, keys = split_check(command)
    moved = f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {check}"
    return command if folder == "." else moved if keys is None else command.removesuffix(check) + moved


def _nearest_suites(project: Version, start: str) -> list[tuple[str, str]]:
    """Each command, after the folder that it runs in."""
    for folder in map(str, (PurePosixPath(start), *PurePosixPath(start).parents)):
        if folder != "." and not any(project.has(f"{folder}/{name}") for name in _MANIFESTS):
            continue
        package = project.below(folder)
        made, runners = _make(package), _runners(package)
        # `make test` is the project's own word. `make check` is as often a linter.
        if ways := [made] if made and (made[0].endswith("test") or not runners) else runners:
            return [(folder, command) for command, _ in ways]
    return []


def _runners(project: Version) -> list[tuple[str, str]]:
    ways = [_python(project), _node(project), _java(project)]
    ways += [(command, name) for name, command in _BY_MANIFEST.items() if project.has(name)]
    return [way for way in ways if way]


def _make(project: Version) -> tuple[str, str] | None:
    for name, tool in (("GNUmakefile", "make"), ("makefile", "make"), ("Makefile", "make"), ("justfile", "just")):
        for target in ("test", "check"):
            if re.search(rf"^{target}\s*:(?!=)", project.text(name), re.M):
                return f"{tool} {target}", f"{name} has that target"
    return None


def _python(project: Version) -> tuple[str, str] | None:
    for name, section in _PYTEST_SECTIONS.items():
        if project.has(name) and section in project.text(name):
            return f"{_interpreter(project)} -m pytest -q", f"{name} configures pytest"
    if project.has("manage.py"):
        return f"{_interpreter(project)} manage.py test", "a Django project"
    in_folders = {folder: project.below(folder).tests for folder in ("tests", "test")}
    paths = [*project.names(), *(f"{folder}/{name}" for folder, names in in_folders.items() for name in names)]
    if not (tests := [path for path in paths if _TEST_FILE.fullmatch(posixpath.basename(path))]):
        return None
    folder, *others = dict.fromkeys(map(posixpath.dirname, tests))
    # unittest would pass over plain functions, and over folders that are no packages.
    texts = map(project.text, tests[:_MAX_TESTS_READ])
    if all(project.has(f"{name}/__init__.py") for name in others) and all(
        "TestCase" in text and "pytest" not in text for text in texts
    ):
        start = f" discover -s {shlex.quote(folder)}" if folder and not project.has(f"{folder}/__init__.py") else ""
        return f"{_interpreter(project)} -m unittest{start}", f"{tests[0]} uses unittest"
    return f"{_interpreter(project)} -m pytest -q", f"{tests[0]} is laid out for pytest"


def virtualenv(root: Path) -> str | None:
    """The path of its Python from `root`. A package may share the one at the top of its repository."""
    depth = len(root.relative_to(project_top(root)).parts)
    paths = (f"{'../' * up}{name}/bin/python" for up in range(depth + 1) for name in (".venv", "venv"))
    return next((path for path in paths if (root / path).is_file()), None)


def _interpreter(project: Version) -> str:
    if python := virtualenv(project.root):
        return python
    for lock, tool in (("uv.lock", "uv"), ("poetry.lock", "poetry")):
        if project.has(lock) and shutil.which(tool):
            return f"{tool} run python"
    # Outside the project's own environment, code under src/ is not installed, or is an older copy.
    uninstalled = any(name.endswith(".py") or project.has(f"src/{name}/__init__.py") for name in project.names("src"))
    return ("PYTHONPATH=src " if uninstalled else "") + ("python" if shutil.which("python") else "python3")


def _node(project: Version) -> tuple[str, str] | None:
    script = package_scripts(project, "package.json").get("test")
    if script is None:
        return None
    locked = (name for lock, name in _LOCK_FILES.items() if project.has(lock))
    manager = next((name for name in locked if shutil.which(name.split()[0])), "npm")
    return f"{manager} test", "package.json has a test script"


def package_scripts(project: Version, path: str) -> dict[str, str]:
    """Without the placeholder that `npm init` writes."""
    try:
        scripts = dict(json.loads(project.text(path))["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
    return {name: text for name, text in scripts.items() if isinstance(text, str) and "no test specified" not in text}


def _java(project: Version) -> tuple[str, str] | None:
    if project.has("pom.xml"):
        return f"{'./mvnw' if project.has('mvnw') else 'mvn'} -q test", "pom.xml"
    for name in ("build.gradle", "build.gradle.kts"):
        if project.has(name):
            return f"{'./gradlew' if project.has('gradlew') else 'gradle'} test", name
    return None
