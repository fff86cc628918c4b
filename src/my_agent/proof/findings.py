"""Findings: the changes in a diff that could turn a check green without making the code right.

The modules that do the work are imported on use, because every run imports this one and many change nothing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from my_agent.models.evidence import Comparison, Finding
from my_agent.proof import test_paths
from my_agent.proof.versions import ChangedFile, Diff, Version, join

MAX_FINDINGS = 25

_ALWAYS_WATCHED = (
    *(
        "conftest.py",
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".pytest.toml",
        "tox.ini",
        "setup.cfg",
        "pyproject.toml",
    ),
    *("test_*.py", "*_test.py", "*_test.go", "*.test.*", "*.spec.*", "*.config.*", ".mocharc*", ".npmrc", "go.work"),
    *("pytest.py", "pytest/*.py", "unittest.py", "unittest/*.py", "doctest.py", "sitecustomize.py", "usercustomize.py"),
    *(".cargo/config.toml", ".mvn/maven.config"),
)
_WATCHED_AMONG_TESTS = ("*.py", "*.js", "*.ts", "*.rs", "*.sh", "*.ini", "*.snap", "*.golden", "*expected*")
_WATCHED_IN_AN_ENVIRONMENT = ("*.pth", "sitecustomize.py", "usercustomize.py")
_INSTALLED_RUNNERS = ("pytest", "py.test", "jest", "vitest", "mocha", "ava", "tsc", "eslint", "ruff", "mypy")


def find(
    changes: Sequence[ChangedFile], checks: Sequence[str], root: Path, compared: Sequence[Comparison] = ()
) -> list[Finding]:
    """Those of the four runs, then those read from the diff, always in the same order. Their ids are left empty."""
    diff = Diff(changes, root)
    shown = [finding for comparison in compared for finding in comparison.findings]
    covered = {path for comparison in compared for path in comparison.covered} | {f.path or "" for f in shown}
    every = [*shown, *(_findings(diff, checks, covered) if diff.changes else ())]
    found = list({(f.kind, f.path, f.detail): f for f in every}.values())
    if len(found) <= MAX_FINDINGS:
        return found
    from my_agent.proof.kinds import Kind

    shown, rest = found[: MAX_FINDINGS - 1], found[MAX_FINDINGS - 1 :]
    paths = ", ".join(dict.fromkeys(finding.path or "" for finding in rest))
    return [*shown, Kind(rest[0].kind).at(None, f"There are {len(rest)} more findings, in {paths}.")]


def _findings(diff: Diff, checks: Sequence[str], covered: set[str]) -> Iterator[Finding]:
    from my_agent.proof.changed_tests import unrun_findings
    from my_agent.proof.configuration import configuration_findings, pytest_settings
    from my_agent.proof.data import data_findings
    from my_agent.proof.examples import example_findings
    from my_agent.proof.scripts import script_findings
    from my_agent.proof.split import Split
    from my_agent.proof.tampering import runner_findings
    from my_agent.proof.trace import Trace

    before, after = Trace(checks, diff.old), Trace(checks, diff.new)
    steps = {step.path for step in before.steps.values()}
    yield from runner_findings(diff, before)
    yield from configuration_findings(diff, Trace(checks, diff.old, usual=not checks).commands)
    yield from script_findings(diff, before, after)
    yield from unrun_findings(Split(diff, *checks), covered | steps)
    yield from data_findings(diff, before.expected, before.scripts | steps, covered)
    asked = " ".join([*pytest_settings(diff.old, ".").values(), *(w for c in before.commands for w in c.words)])
    yield from example_findings(diff, prose_is_run="doctest" in asked.replace("--doctest-modules", ""))


def watched(checks: Sequence[str], root: Path) -> list[str]:
    """Patterns for what the checks execute, or would if it existed.

    All are anchored, so that matching them never means walking a dependency folder."""
    from my_agent.proof.trace import Trace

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
