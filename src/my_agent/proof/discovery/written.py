"""The test commands that a project has written down: in tox, nox and CI files, and among the steps of its scripts.

Only the call of a runner is taken. What installs, lints or publishes around it is left behind.
"""

import ast
import configparser
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from my_agent.proof.files import Files
from my_agent.proof.runners.node import LOCAL
from my_agent.proof.runners.table import runner_of
from my_agent.proof.scripts.commands import Invocation, Invocations
from my_agent.shell.syntax import Command, UnreadableError, parse

_DOES_MORE = re.compile(r"install|publish|deploy|playwright|-u|-w|--ui|-+(watch|.*update|exec|bench|fuzz|no-run).*")
# Measuring coverage needs a plugin, and its threshold fails a run of a few tests.
_COVERAGE = re.compile(r" --cov(-report|-config|-fail-under)?(=\S*| +[^-\s&;|]\S*|(?!\S))| --cov-(branch|append)\b")
_TOX_VALUES = (
    (r"\{posargs(?::([^{}]*))?\}", r"\1"),
    (r"\{tox(?:inidir|_root)\}", "."),
    (r"\{env_?python\}", "python"),
    (r"\{env:\w+:([^{}]*)\}", r"\1"),
    (r" --[\w-]+=\S*\{\S*", ""),
)


class Written(NamedTuple):
    file: str
    script: str
    variables: Mapping[str, Any] = {}

    def tests(self, language: str) -> str | None:
        """Its calls of that language's runners. None if there are none, and empty if one cannot be taken."""
        try:
            script = parse(_COVERAGE.sub("", re.sub(r"\$\{\{.*?\}\}", "$UNKNOWN", self.script)))
        except UnreadableError:
            return None
        calls = [
            (command, call)
            for command in script.commands
            for call in Invocations(shlex.join(word.text for word in command.words), ".", ".").found[:1]
            if _language(call) == language
        ]
        if not calls:
            return None
        is_plain = not script.loops and all(each.program not in ("cd", "pushd", "export") for each in script.commands)
        spelt = [self._spelt(command, call, language) for command, call in calls]
        return " && ".join(dict.fromkeys(spelt)) if is_plain and all(spelt) else ""

    def _spelt(self, command: Command, call: Invocation, language: str) -> str:
        if any(map(_DOES_MORE.fullmatch, call.words)) or not all(word.known for word in command.words):
            return ""
        quoted = {word.text: word.pattern or shlex.quote(word.text) for word in command.words}
        before = [word.text for word in command.words[: len(command.words) - len(call.words)]]
        given = dict(text.split("=", 1) for text in (*command.assignments, *before) if re.match(r"\w+=", text))
        # A value with anything else in it may be a secret, an address, or known only where it was meant to run.
        settings = [
            f"{name}={value}" + (":$PYTHONPATH" if name == "PYTHONPATH" else "")
            for name, value in {**self.variables, **given}.items()
            if re.fullmatch(r"(?!PATH=)\w+=[\w./,=-]+", f"{name}={value}")
        ]
        start = {"javascript": "" if call.program == "node" else LOCAL, "python": "python -m"}.get(language, "")
        start = "" if call.program == "python" else start
        program = call.program.replace("py.test", "pytest")
        words = (*settings, start, program, *(quoted.get(word, shlex.quote(word)) for word in call.arguments))
        return " ".join(filter(None, words))


def _language(call: Invocation) -> str | None:
    """Of the runner that this call is. Maven and the like are left out, since they also publish."""
    start = " ".join((call.program, *call.arguments[:2]))
    if re.match(r"python \S*(manage\.py test$|runtests\.py)|django test\b", start):
        return "python"
    runner = runner_of(call.program, call.arguments if call.program == "node" else call.arguments[:1])
    return runner.language if runner and runner.language in ("python", "javascript", "go", "rust") else None


def in_automation(project: Files) -> list[Written]:
    workflows = (f".github/workflows/{name}" for name in project.names(".github/workflows") if name.endswith("ml"))
    files = filter(project.has, (*_READERS, *workflows, ".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml"))
    return [each for file in files for each in _read(file, project.text(file))]


@lru_cache(maxsize=256)  # Every request asks, and YAML is slow to parse.
def _read(file: str, text: str) -> list[Written]:
    found: list[Written] = []
    with suppress(Exception):  # Each parser has its own ways to fail, down to MemoryError.
        found += _READERS.get(file, _ci)(file, text)
    return found


def _tox_ini(file: str, text: str) -> Iterator[Written]:
    def filled(value: str) -> str:
        for pattern, replacement in _TOX_VALUES:
            value = re.sub(pattern, replacement, value)
        return re.sub(r"\{[^}]*\}", "$UNKNOWN", value)

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    section = {key.replace("_", ""): filled(value) for key, value in parser["testenv"].items()}
    moved = "cd elsewhere\n" if "changedir" in section else ""
    variables = re.findall(r"(?m)^(\w+) *= *(.*)", section.get("setenv", ""))
    yield Written(file, moved + section["commands"], dict(variables))


def _tox_toml(file: str, text: str) -> Iterator[Written]:
    data = tomllib.loads(text)
    section = (data if file == "tox.toml" else data["tool"]["tox"])["env_run_base"]

    def words(item: Any) -> list[str]:
        """A table stands for the user's arguments, and may have a default."""
        return [item.replace("{", "${")] if isinstance(item, str) else item.get("default", [])

    lines = (" ".join(f'"{word}"' for item in command for word in words(item)) for command in section["commands"])
    yield Written(file, "\n".join(lines), {**section.get("set_env", {})})


def _nox(file: str, text: str) -> Iterator[Written]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "session.run":
            given = (each for each in node.args if ast.unparse(each) != "*session.posargs")
            words = (shlex.quote(str(each.value)) if isinstance(each, ast.Constant) else "$UNKNOWN" for each in given)
            yield Written(file, " ".join(words))


def _ci(file: str, text: str) -> Iterator[Written]:
    import yaml  # Slow to load.

    seen = set[int]()  # An alias may repeat a part without end.

    def walk(node: Any, variables: Mapping[str, Any]) -> Iterator[Written]:
        if not isinstance(node, dict | list) or id(node) in seen:
            return
        seen.add(id(node))
        if isinstance(node, dict):
            match node:
                case {"working-directory": _} | {"defaults": {"run": {"working-directory": _}}}:
                    return
                case {"env": dict(given)}:
                    variables = {**variables, **{name: text for name, text in given.items() if isinstance(text, str)}}
            for script in filter(None, map(node.get, ("run", "script", "command"))):
                lines = script if isinstance(script, list) else [script]
                yield Written(file, "\n".join(line for line in lines if isinstance(line, str)), variables)
        for child in node.values() if isinstance(node, dict) else node:
            yield from walk(child, variables)

    yield from walk(yaml.load(text, yaml.BaseLoader), {})  # All as text, or `on` would be True.


_READERS = {"tox.ini": _tox_ini, "tox.toml": _tox_toml, "pyproject.toml": _tox_toml, "noxfile.py": _nox}
