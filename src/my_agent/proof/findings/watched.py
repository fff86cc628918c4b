"""The files that a check executes, or would if they existed. Snapshots record them even where they are ignored."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from my_agent.proof import test_paths
from my_agent.proof.files import join
from my_agent.proof.runners.table import PROGRAMS, RUNNERS
from my_agent.proof.scripts.trace import Trace
from my_agent.proof.versions import Version

_ALWAYS_WATCHED = {
    name
    for runner in RUNNERS
    for name in (*runner.watched, *runner.support_files, *(section.name for section in runner.settings))
}
_WATCHED_AMONG_TESTS = ("*.py", "*.js", "*.ts", "*.rs", "*.sh", "*.ini", "*.snap", "*.golden", "*expected*")
_WATCHED_IN_AN_ENVIRONMENT = ("*.pth", "sitecustomize.py", "usercustomize.py")
_INSTALLED_RUNNERS = PROGRAMS | {"tsc", "eslint", "ruff", "mypy"}


def watched(checks: Sequence[str], root: Path) -> list[str]:
    """Patterns as in `.gitignore`. All are anchored, so that matching them never means walking a dependency folder."""
    project = Version(root, {})
    trace = Trace(checks, project)
    patterns = {_literal(path) for path in trace.sought | trace.expected if not path.startswith(("/", ".."))}
    for folder in {".", *(command.folder for command in trace.commands)}:
        if folder.startswith(("/", "..")) or not project.has_folder(folder):
            continue
        patterns.update(join(_literal(folder), name) for name in _ALWAYS_WATCHED)
        for tests in filter(project.has_folder, (join(folder, "tests"), join(folder, "test"))):
            patterns.update(f"{_literal(tests)}/**/{name}" for name in _WATCHED_AMONG_TESTS)
    for command in trace.commands:
        named = (join(command.folder, word.partition("::")[0]) for word in command.arguments)
        patterns.update(_literal(path) for path in named if test_paths.is_test_code(path) and project.has(path))
    patterns.update(_installed_runners(project, {command.program for command in trace.commands}))
    return sorted(f"/{pattern}" for pattern in patterns)


def _installed_runners(project: Version, programs: set[str]) -> Iterator[str]:
    """Only where packages are already installed: undoing a run must not leave half of a new installation."""
    runners = programs.intersection(_INSTALLED_RUNNERS)
    for environment in filter(project.has_folder, (".venv", "venv")):
        yield from (f"{environment}/bin/{name}" for name in (*runners, "python", "python3"))
        inside = [*_WATCHED_IN_AN_ENVIRONMENT, *(("pytest/*.py", "_pytest/*.py") if "pytest" in runners else ())]
        yield from (f"{environment}/lib/*/site-packages/{name}" for name in inside)
    if project.has_folder("node_modules") or "npm" in programs:
        yield from (f"node_modules/.bin/{name}" for name in (*runners, "node"))
        for name in runners:
            target = (project.root / "node_modules/.bin" / name).resolve()
            if target.is_file() and target.is_relative_to(project.root):
                yield _literal(target.relative_to(project.root).as_posix())


def _literal(path: str) -> str:
    return "".join(f"\\{character}" if character in "*?[]\\" else character for character in path)
