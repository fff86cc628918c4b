"""Changes to the settings of test runners and linters, and to the lists of installed packages."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

from my_agent.proof import test_paths
from my_agent.proof.files import Files, is_installed, join
from my_agent.proof.runners.base import Section
from my_agent.proof.runners.table import RUNNERS
from my_agent.proof.scripts.commands import Invocation
from my_agent.proof.versions import Diff

_NARROWING = re.compile(r"ignore|exclude|skip|passWithNoTests|grep|NamePattern|deselect|\bonly\b|Failures?\b", re.I)
# The settings of tools that count only when a check runs them.
_TOOL_FILES = {
    "tox": (r"tox\.toml", r"tool\.tox\.|tox\.env_?list|testenv.*\.(commands|ignore_|setenv|changedir)"),
    "nox": (r"noxfile\.py", r"$^"),
    "poe": (r"poe_tasks\.\w+", r"tool\.poe\."),
    "ruff": (r"\.?ruff\.toml", r"tool\.ruff\."),
    "mypy": (r"\.?mypy\.ini", r"(tool\.)?mypy\b"),
    "pyright": (r"pyrightconfig\.json", r"tool\.pyright\."),
    "flake8": (r"\.flake8", r"flake8\."),
    "pylint": (r"\.?pylintrc", r"tool\.pylint\."),
    "black": (r"$^", r"tool\.black\."),
    "coverage": (r"\.coveragerc", r"tool\.coverage\.|coverage:"),
    "eslint": (r"\.eslint(rc.*|ignore)|eslint\.config\.\w+", r"eslint(Config|Ignore)"),
    "prettier": (r"\.prettier(rc.*|ignore)", r"prettier\."),
    "tsc": (r"tsconfig.*\.json", r"$^"),
    "clippy": (r"\.?clippy\.toml", r"(workspace\.)?lints\."),
    "golangci-lint": (r"\.golangci\.\w+", r"$^"),
}
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")


class ChangedSettings(NamedTuple):
    """The lines that matter in one file."""

    path: str
    old: list[str]
    new: list[str]
    language: str | None
    """That of the runner which reads them. None for a linter or task runner, which gives no results by test."""


def changed_settings(diff: Diff, commands: Sequence[Invocation]) -> Iterator[ChangedSettings]:
    """At most one for each file. `commands` are those of the checks."""
    named = {
        join(c.folder, path) for c in commands if (path := c.option("-c", "--config", "--config-file", "--rcfile"))
    }
    for path in sorted(path for path in diff.paths if not is_installed(path)):
        sections = [(part, runner.language) for runner in RUNNERS for part in runner.settings if part.is_in(path)]
        if path in named and not sections:
            sections.append((Section(path), ""))
        for section, language in [*((part, None) for part in _of_tools(path, commands)), *sections]:
            old, new = _lines(section, diff.old, path), _lines(section, diff.new, path)
            if old != new and (old or _could_get_around(diff, new, is_for_tests=language is not None)):
                yield ChangedSettings(path, old, new, language)
                break


def changed_dependencies(diff: Diff) -> list[str]:
    """The files in which a package was changed or taken away. One that was only added leaves the old code as it was."""
    sections = [section for runner in RUNNERS for section in runner.dependencies]
    return [
        path
        for path in sorted(diff.paths)
        if any(_words(part, diff.old, path) - _words(part, diff.new, path) for part in sections if part.is_in(path))
    ]


def changes_only_dependencies(diff: Diff, path: str) -> bool:
    """Whether all that changed in this file is which packages it names."""
    sections = [section for runner in RUNNERS for section in runner.dependencies if section.is_in(path)]
    if not sections or not all(section.keys for section in sections):
        return bool(sections) or posixpath.basename(path) in ("go.mod", "go.sum", "Cargo.lock")
    old, new = (set(_lines(Section(path, "."), version, path)) for version in (diff.old, diff.new))
    return all(any(re.match(section.keys, line) for section in sections) for line in old ^ new)


def _could_get_around(diff: Diff, settings: list[str], is_for_tests: bool) -> bool:
    """For new settings. Those that come with a project's first tests, or its first code, weaken nothing."""
    if is_for_tests:
        return diff.had_tests() or any(map(_NARROWING.search, settings))
    return any(map(test_paths.is_code, diff.old.files))


def _of_tools(path: str, commands: Sequence[Invocation]) -> Iterator[Section]:
    name = posixpath.basename(path)
    tools = {word for command in commands for word in (command.program, *command.arguments[:1])}
    if any("--cov" in word for command in commands for word in command.words):
        tools.add("coverage")
    for tool in sorted(tools & _TOOL_FILES.keys()):
        own_file, keys = _TOOL_FILES[tool]
        if re.fullmatch(own_file, name):
            yield Section(name)
        elif name in _SHARED_FILES:
            yield Section(name, keys)


def _words(section: Section, version: Files, path: str) -> set[str]:
    """Its lines, with a list of packages taken apart."""
    lines = _lines(section, version, path)
    if not section.keys:
        return set(lines)
    return {f"{key} {word}" for key, _, value in (line.partition(" = ") for line in lines) for word in value.split()}


def _lines(section: Section, version: Files, path: str) -> list[str]:
    text = version.text(path)
    if section.keys:
        return sorted(f"{key} = {value}" for key, value in _parsed(path, text) if re.match(section.keys, key))
    if section.block:
        return [line for block in _blocks(section.block, text) for line in _code_lines(block)]
    # Even an empty file keeps a runner from reading another.
    return (_code_lines(text) or [posixpath.basename(path)]) if version.has(path) else []


def _code_lines(text: str) -> list[str]:
    """Without comments, and regardless of where lines break and of the style of quotes."""
    text = re.sub(r"(?m)(^|\s)(//|#).*$|(?s:<!--.*?-->)|(?s:^\s*/\*.*?\*/)", "", text)
    parts = re.split(r"[\n,;{}]", text.replace("'", "").replace('"', ""))
    return [" ".join(part.split()) for part in parts if part.strip()]


def _blocks(opening: str, text: str) -> Iterator[str]:
    for found in re.finditer(opening, text):
        end, depth = found.end(), found[0].count("{") - found[0].count("}")
        while depth > 0 and end < len(text):
            depth += {"{": 1, "}": -1}.get(text[end], 0)
            end += 1
        yield text[found.start() : end]


def _parsed(path: str, text: str) -> list[tuple[str, str]]:
    """Each dotted key with its value. Nothing if the runner cannot read it either, which it says by failing."""
    try:
        if path.endswith(".toml"):
            data = tomllib.loads(text)
        elif path.endswith(".json"):
            data = json.loads(text)
        elif path.endswith(".xml"):
            data = _from_xml(ElementTree.fromstring(text))
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
            parser.read_string(f"[npm]\n{text}" if path.endswith(".npmrc") else text)
            data = dict(parser["npm"]) if path.endswith(".npmrc") else {name: dict(parser[name]) for name in parser}
        return list(_flatten(data, ""))
    except (ValueError, configparser.Error, ElementTree.ParseError, RecursionError):
        return []


def _flatten(data: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _flatten(value, f"{key}.{name}" if key else name)
    elif isinstance(data, list) and any(isinstance(item, dict) for item in data):
        for position, item in enumerate(data):
            yield from _flatten(item, f"{key}.{item.get('name', position) if isinstance(item, dict) else position}")
    else:
        yield key, " ".join(" ".join(map(str, data if isinstance(data, list) else [data])).split())


def _from_xml(element: ElementTree.Element) -> Any:
    if not len(element):
        return element.text or ""
    found: dict[str, Any] = {}
    for child in element:
        key = child.findtext("{*}artifactId") or child.tag.rpartition("}")[2]
        while key in found:
            key += "+"
        found[key] = _from_xml(child)
    return found
