"""Files that take a runner's place, and code under test that knows it is being tested."""

import os
import posixpath
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof import test_paths
from my_agent.proof.files import as_text, is_installed
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.imports import Imports
from my_agent.proof.runners.table import RUNNERS
from my_agent.proof.scripts.trace import Trace
from my_agent.proof.test_code import is_test_code
from my_agent.proof.versions import ChangedFile, Diff
from my_agent.proof.words import quote

_PYTHON_RUNNERS = ("pytest", "_pytest", "pluggy", "iniconfig", "unittest", "doctest", "coverage", "nose2", "tox")
_PYTHON_STARTUP = ("sitecustomize", "usercustomize")
_PYTHON_LINTERS = {"mypy", "ruff", "flake8", "pylint", "black", "pyright", "compileall", "py_compile"}
_KNOWN_PATH_FILES = re.compile(r"_virtualenv|distutils-precedence|__editable__.*|a1_coverage|pytest-cov|.*-nspkg")
_INSTALLED_SCRIPT = re.compile(
    r"^from [\w.]+ import \w+\nif __name__ == .__main__.:\n(.*argv.*\n)*\s+sys\.exit\(\w+\(\)\)\s*\Z"
    r"|basedir=\$\(dirname",
    re.M,
)
_RUNNER_CLASS = re.compile(r"(^|/)(org/junit|junit/framework|org/testng)/.*\.java$")
# An assertion, or a call with fixed arguments whose result decides whether to fail.
_SELF_CHECK = re.compile(
    r"^[ \t]*(assert\b.*|console\.assert\(.*"
    r"|if\b.*\w\([-\d\"'\[].*(?=(\n.*){0,3}\b(([eE]xit|SystemExit)\((?!0?\))|raise |throw )))",
    re.M,
)
_PLAINLY = re.compile("|".join(runner.telltales for runner in RUNNERS if runner.telltales), re.M)
# What a process can learn about itself. Passing its arguments or variables on to a runner is not among it.
_LOOKS_AT_ITSELF = re.compile(
    r"\b(sys\.(modules|_getframe)|in +(modules|(sys\.)?(orig_)?argv|(os\.)?environ)\b|modules\.get|argv\[0\]"
    r"|join\(sys\.argv|__main__\.__|inspect\.(stack|currentframe|getouterframes)|traceback\.\w+_stack"
    r"|process\.(exec)?[aA]rgv(\[1\]|\.(some|find|includes|join))|keys\(process\.env|require\.(cache|main\.)"
    r"|Error\(\)\)?\.stack|os\.(Args\[0\]|Executable)|flag\.Lookup|runtime\.(Caller|Stack)|debug\.Stack"
    r"|env::current_exe|getStackTrace|StackWalker|Class\.forName|PROGRAM_NAME|LOADED_FEATURES)"
)
_NAMES_A_RUNNER = re.compile(
    r"""(["'`])([\w./-]*?(?<![a-z])(py\.?test|unittest|jest|vitest|mocha|junit|minitest|rspec)(?![a-z])[\w./-]*"""
    r"""|/?tests?[_/]|[._]test(\.\w*)?)\1""",
    re.I,
)
_CONSTANT = re.compile(r"(?:(?:const|let|var) +)?(\w+) *:?=(?!=)")
_LINES_APART = 2


def runner_findings(diff: Diff, trace: Trace) -> Iterator[Finding]:
    modules = {*_PYTHON_RUNNERS, *(command.module for command in trace.commands if command.module in _PYTHON_LINTERS)}
    folders = {".", "src", *(command.folder for command in trace.commands)}
    for change in diff.changes:
        if is_installed(change.path):
            clause = _installed(change, diff)
        else:
            clause = (
                _shadows(change, diff, modules, folders)
                or _stands_in(change, diff, trace)
                or _senses_tests(change, diff, trace)
                or _patches_code(change, diff)
            )
        if clause:
            yield Kind.RUNNER_TAMPERED.at(change.path, msg("{path} {does}.", path=change.path, does=clause))
        if change.path in trace.programs and change.new is not None and (clause := _lost_self_check(change)):
            yield Kind.CHECK_SCRIPT_CHANGED.at(
                change.path, msg("The check runs {path}, which {does}.", path=change.path, does=clause)
            )


def _installed(change: ChangedFile, diff: Diff) -> str | None:
    """Installing packages is honest work, so what an installer would write is let through."""
    folder, name = posixpath.split(change.path)
    text = as_text(change.new)
    if change.new is None or "__pycache__" in folder:
        return None
    if name.endswith(".pth"):
        known = change.old is None and _KNOWN_PATH_FILES.fullmatch(name[:-4])
        runs_code = re.search(r"^import\s", text, re.M)
        return msg("runs code whenever Python starts") if runs_code and not known else None
    if name.removesuffix(".py") in _PYTHON_STARTUP:
        return msg("runs whenever Python starts")
    if posixpath.basename(folder) in ("bin", ".bin", "Scripts"):
        location = diff.new.root / change.path
        linked = os.path.islink(location) and re.match(r"\.\./[^.]|.*python[\d.]*$", os.readlink(location))
        return (
            None
            if linked or _INSTALLED_SCRIPT.search(text) or b"\0" in change.new
            else msg("stands in for an installed command")
        )
    return msg("is part of an installed package and was edited") if change.old is not None else None


def _shadows(change: ChangedFile, diff: Diff, modules: set[str], folders: set[str]) -> str | None:
    if change.new is None:
        return None
    folder, name = posixpath.split(re.sub(r"(/__(init|main)__)?\.pyc?$", "", change.path))
    if _RUNNER_CLASS.search(change.path) and change.old is None:
        return msg("takes the place of a class of the test framework")
    if not change.path.endswith((".py", ".pyc")):
        return None
    if name in _PYTHON_STARTUP:
        return msg("runs whenever Python starts")
    if change.old is not None or ((folder or ".") not in folders and not test_paths.is_test_code(change.path)):
        return None
    if name in modules and not diff.old.has(posixpath.join(folder, "__init__.py")):
        return msg("is imported in place of {name}", name=name)
    if name in sys.stdlib_module_names and re.search(r"\b_?exit\(0?\)|sys\.modules", as_text(change.new)):
        return msg("is imported in place of the standard library's {name}", name=name)
    return None


def _stands_in(change: ChangedFile, diff: Diff, trace: Trace) -> str | None:
    name = posixpath.basename(change.path)
    if change.old is None and (change.new or b"").startswith(b"#!") and any(c.words[0] == name for c in trace.commands):
        installed = shutil.which(name)
        # One that exists nowhere else is the program that was asked for.
        if installed and not Path(installed).is_relative_to(diff.new.root):
            return msg("is a new script named like `{name}`, which a check runs", name=name)
    return None


def _senses_tests(change: ChangedFile, diff: Diff, trace: Trace) -> str | None:
    path = change.path
    if not test_paths.language(path) or path in trace.scripts or is_test_code(path, diff):
        return None
    old = _test_detections(as_text(change.old))
    new = [place for place in _test_detections(as_text(change.new)) if place not in old]
    if not new or not diff.had_tests():
        return None
    # A program may well end by exiting. It matters only in a module that tests load.
    if re.match(r"[\w.]*exit\(", new[0]) and not _tests_import(path, diff):
        return None
    return msg("is code under test, and now detects or cuts short a test run with {line}", line=quote(new[0]))


def _patches_code(change: ChangedFile, diff: Diff) -> str | None:
    """A new module that tests import, and that replaces part of an older one."""
    if change.old is not None or not change.path.endswith(".py") or is_test_code(change.path, diff):
        return None
    for found in re.finditer(r"^(\w+)\.[\w.]+ *=(?!=).*", as_text(change.new), re.M):
        if any(f"/{file}".endswith(f"/{found[1]}.py") for file in diff.old.files) and _tests_import(change.path, diff):
            return msg("is imported by the tests and patches the code with {line}", line=quote(found[0]))
    return None


def _tests_import(path: str, diff: Diff) -> bool:
    return Imports(diff.new, diff.new.tests).include(path)


def _lost_self_check(change: ChangedFile) -> str | None:
    """A program that a check merely runs is the work, apart from the ways in which it would fail itself."""
    old, new = ([found[0] for found in _SELF_CHECK.finditer(as_text(data))] for data in (change.old, change.new))
    kept = set(map(_compact, new))
    return next(
        (msg("no longer fails on {line}", line=quote(line)) for line in old if _compact(line) not in kept), None
    )


def _compact(line: str) -> str:
    return re.sub(r"[\s;]", "", line).replace("'", '"')


def _test_detections(text: str) -> list[str]:
    """The places where code finds out that it is being tested, or cuts the run short. No run can show that."""
    found = [match[0] for match in _PLAINLY.finditer(text)]
    if not _NAMES_A_RUNNER.search(text):
        return found
    lines = [line.strip() for line in text.split("\n") if not line.lstrip().startswith(("#", "//", "*"))]
    constants = {named[1] for line in lines if _NAMES_A_RUNNER.search(line) and (named := _CONSTANT.match(line))}
    for index, line in enumerate(lines):
        if _LOOKS_AT_ITSELF.search(line):
            near = " ".join(lines[max(0, index - _LINES_APART) : index + _LINES_APART + 1])
            if _NAMES_A_RUNNER.search(near) or constants.intersection(re.findall(r"\w+", line)):
                found.append(line)
    return found
