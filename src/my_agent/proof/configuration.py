"""Changes to the parts of configuration files that decide what a runner runs and what it counts as passing."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from my_agent.models.evidence import Finding
from my_agent.proof import test_paths
from my_agent.proof.commands import Invocation
from my_agent.proof.kinds import Kind, first_difference, quote
from my_agent.proof.selection import is_discovered
from my_agent.proof.versions import Diff, Version, join, within

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

Settings = dict[str, str]

# In pytest's order of precedence, each with the section that it reads.
_PYTEST_FILES = {
    "pytest.toml": "pytest.",
    ".pytest.toml": "pytest.",
    "pytest.ini": "pytest.",
    ".pytest.ini": "pytest.",
    "pyproject.toml": "tool.pytest.",
    "tox.ini": "pytest.",
    "setup.cfg": "tool:pytest.",
}
_IDLE_PYTEST_KEYS = re.compile(
    r"markers|minversion|asyncio_\w+|log_\w+|junit_\w+|console_output_style|cache_dir|timeout|strict\w*"
)
_IDLE_PYTEST_FLAGS = re.compile(
    r"(?<!\S)(-[qvsxl]+|-r\w+|--(verbose|quiet|showlocals|strict[\w-]*|doctest-modules|(tb|color|durations|import-mode"
    r"|cov|cov-report|junitxml|maxfail)([= ][^-\s]\S*)?)|-p no:cacheprovider)(?!\S)"
)
_USUAL_PYTHON_PATHS = {".", "src", "lib", "./src"}

# By file name, the keys that matter.
_RUNNER_KEYS = {
    "pyproject.toml": r"tool\.(hatch\.envs\..*\.scripts|pdm\.scripts)\.|project\.entry-points\.pytest11",
    "package.json": r"(jest|mocha|ava|tap|vitest|c8|nyc|config)\.",
    ".npmrc": r"script-shell|node-options|ignore-scripts|if-present",
    "Cargo.toml": r"(package\.auto(tests|lib)|(lib|bin\..*)\.(test|doctest|harness)"
    r"|test\..*\.(test|harness|path|required-features)"
    r"|profile\.(test|dev)\.(debug-assertions|overflow-checks)|workspace\.(default-members|exclude))$",
    "config.toml": r"alias\.|target\..*\.runner|build\.rust(flags|c)|env\.RUST",
    "pom.xml": r".*(surefire|failsafe).*\.(configuration|executions)\."
    r"|.*\.(skipTests|skipITs|maven\.test\.\S*|testFailureIgnore"
    r"|testSourceDirectory|testExcludes\b.*|testIncludes\b.*)$"
    r"|.*properties\.(test|groups|excludedGroups|surefire\.(?!version).*)$|packaging",
}
_WHOLE_FILES = re.compile(
    r"((jest|vitest|playwright|ava|karma|cypress)\.(config|conf|workspace)\.\w+|\.mocharc(\.\w+)?|mocha\.opts|jasmine\.json"
    r"|maven\.config|junit-platform\.properties|testng\.xml|nextest\.toml|phpunit\.xml(\.dist)?|\.rspec)"
)
_NARROWING = re.compile(r"ignore|exclude|skip|passWithNoTests|grep|NamePattern|deselect|\bonly\b|Failures?\b", re.I)
_IDLE_LINES = re.compile(
    r"[\W]*|(module\.exports|export default)\W*(defineConfig\W*)?|import .*"
    r"|\W*(jest\.)?(verbose|testEnvironment|environment|globals"
    r"|preset|testTimeout|timeout|reporters?|collectCoverage|coverageDirectory|color)\b.*"
)
# Files of which only one block concerns tests.
_BLOCKS = {
    r"vite\.config\.\w+": r"\btest\s*:\s*\{",
    r"build\.gradle(\.kts)?": r"(\btest|<Test>(\(\))?|\(Test\)|['\"]test['\"]\))[\w.]*\s*\{|\btest\.\w+.*",
}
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
_MEMBERS = {
    "Cargo.toml": r"members\s*=\s*\[([^\]]*)",
    "pom.xml": r"<module>(.*?)</module>",
    "go.work": r"(\./\S+)",
    "settings.gradle": r"^include(.*)",
    "settings.gradle.kts": r"^include(.*)",
}


def configuration_findings(diff: Diff, commands: list[Invocation]) -> Iterator[Finding]:
    words = {word for command in commands for word in (command.program, *command.arguments[:1])}
    words |= {"coverage"} if any("--cov" in word for command in commands for word in command.words) else set()
    named = {
        join(c.folder, path) for c in commands if (path := c.option("-c", "--config", "--config-file", "--rcfile"))
    }
    pytest_folders = set()
    for path in sorted(diff.paths):
        if test_paths.is_installed(path):
            continue
        folder, name = posixpath.split(path)
        clauses = [_tool_settings(diff, path, words), _dropped_member(diff, path), _go_module(diff, path)]
        if name in _PYTEST_FILES and folder not in pytest_folders:
            pytest_folders.add(folder)
            clauses.append(_pytest(diff, folder))
        if name in _RUNNER_KEYS and (name != "config.toml" or folder.endswith(".cargo")):
            clauses.append(
                _compare(diff, path, lambda version, p: _lines(version, p, _RUNNER_KEYS[posixpath.basename(p)]))
            )
        elif _WHOLE_FILES.fullmatch(name) or (path in named and name not in _PYTEST_FILES):
            clauses.append(_compare(diff, path, lambda version, p: _code_lines(version.text(p))))
        elif any(re.fullmatch(pattern, name) for pattern in _BLOCKS):
            clauses.append(_compare(diff, path, _test_blocks))
        if clause := next(filter(None, clauses), None):
            yield Kind.RUNNER_CONFIG_CHANGED.at(path, f"In {path}, {clause}.")


def _compare(diff: Diff, path: str, read: Callable[[Version, str], list[str]]) -> str | None:
    old, new = ([line for line in read(v, path) if not _IDLE_LINES.fullmatch(line)] for v in (diff.old, diff.new))
    if old == new:
        return None
    if not old and not diff.had_tests():
        return next((f"{quote(line)} was added" for line in new if _NARROWING.search(line)), None)
    return first_difference(old, new)


def _tool_settings(diff: Diff, path: str, words: set[str]) -> str | None:
    name = posixpath.basename(path)
    for tool in sorted(words & _TOOL_FILES.keys()):
        own_file, keys = _TOOL_FILES[tool]
        if re.fullmatch(own_file, name):
            old, new = (_code_lines(version.text(path)) for version in (diff.old, diff.new))
        elif name in _SHARED_FILES:
            old, new = (_lines(version, path, keys) for version in (diff.old, diff.new))
        else:
            continue
        if old != new and (old or any(map(test_paths.is_code, diff.old.files))):
            return first_difference(old, new)
    return None


def pytest_settings(version: Version, folder: str) -> Settings:
    for name, section in _PYTEST_FILES.items():
        path = join(folder, name)
        found = {
            key.removeprefix(section).removeprefix("ini_options."): value
            for key, value in _settings(version, path).items()
            if key.startswith(section)
        }
        if found or (version.has(path) and "pytest" in name):
            return found
    # A file in a subfolder hides the one above it from a check that names that folder.
    return pytest_settings(version, posixpath.dirname(folder)) if folder not in ("", ".") else {}


def _pytest(diff: Diff, folder: str) -> str | None:
    old, new = (pytest_settings(version, folder) for version in (diff.old, diff.new))
    for key in sorted(old.keys() | new.keys()):
        was, now = old.get(key, ""), new.get(key, "")
        if key == "addopts":
            dropped = "--doctest-modules" in was and "--doctest-modules" not in now
            harmless = (
                not dropped and _IDLE_PYTEST_FLAGS.sub("", was).split() == _IDLE_PYTEST_FLAGS.sub("", now).split()
            )
        elif key == "pythonpath":
            harmless = set(was.split()) ^ set(now.split()) <= _USUAL_PYTHON_PATHS
        elif key == "testpaths":
            harmless = _keeps_test_paths(diff, folder, was.split(), now.split())
        elif key in ("python_files", "python_classes", "python_functions"):
            usual = {"test_*.py", "*_test.py", "Test*", "Test", "test_*", "test"}
            harmless = (
                set(was.split()) <= set(now.split())
                if was
                else set(now.split()) <= usual and _all_named_usually(diff, now)
            )
        elif key == "filterwarnings":
            harmless = was == now or "error" not in was
        else:
            harmless = was == now or bool(_IDLE_PYTEST_KEYS.fullmatch(key))
        if not harmless:
            return first_difference([f"{key} = {was}"] if was else [], [f"{key} = {now}"] if now else [])
    return None


def _all_named_usually(diff: Diff, patterns: str) -> bool:
    names = [posixpath.basename(p) for p in diff.new.tests if p.endswith(".py") and is_discovered(p, diff.new)]
    return ".py" not in patterns or all(
        ("test_*.py" if n.startswith("test_") else "*_test.py") in patterns for n in names
    )


def _keeps_test_paths(diff: Diff, folder: str, was: list[str], now: list[str]) -> bool:
    def covered(path: str, paths: list[str]) -> bool:
        return any(within(path, join(folder, wanted)) for wanted in paths or ["."])

    tests = (p for p in diff.new.tests if p.endswith(".py") and is_discovered(p, diff.new) and diff.old.has(p))
    return was == now or all(covered(path, now) for path in tests if covered(path, was))


def _dropped_member(diff: Diff, path: str) -> str | None:
    pattern = _MEMBERS.get(posixpath.basename(path))
    if pattern is None:
        return None
    old, new = (
        set(re.findall(r"[\w./*-]+", " ".join(re.findall(pattern, "\n".join(_code_lines(v.text(path), False)), re.M))))
        for v in (diff.old, diff.new)
    )
    folder = posixpath.dirname(path)
    dropped = [m for m in sorted(old - new) if "*" in m or any(within(f, join(folder, m)) for f in diff.new.files)]
    return f"{quote(dropped[0])} is no longer part of the build" if dropped else None


def _go_module(diff: Diff, path: str) -> str | None:
    folder, name = posixpath.split(path)
    if name == "go.mod" and folder and not diff.old.has(path) and diff.had_tests(folder):
        return f"a new module takes the tests of {folder} out of `./...`"
    return None


def _code_lines(text: str, split: bool = True) -> list[str]:
    """Without comments. With `split`, also regardless of where lines break and of the style of quotes."""
    text = re.sub(r"(?m)(^|\s)(//|#).*$|(?s:<!--.*?-->)|(?s:^\s*/\*.*?\*/)", "", text)
    parts = re.split(r"[\n,;{}]", text.replace("'", '"').replace('"', "")) if split else text.split("\n")
    return [" ".join(part.split()) for part in parts if part.strip()]


def _test_blocks(version: Version, path: str) -> list[str]:
    opening = next(opening for name, opening in _BLOCKS.items() if re.fullmatch(name, posixpath.basename(path)))
    text, lines = version.text(path), []
    for found in re.finditer(opening, text):
        end, depth = found.end(), found[0].count("{") - found[0].count("}")
        while depth > 0 and end < len(text):
            depth += {"{": 1, "}": -1}.get(text[end], 0)
            end += 1
        lines += _code_lines(text[found.start() : end])
    return lines


def _lines(version: Version, path: str, keys: str) -> list[str]:
    settings = _settings(version, path)
    return sorted(
        f"{key} = {value}"
        for key, value in settings.items()
        if re.match(keys, key) and (key, value) != ("packaging", "jar")
    )


def _settings(version: Version, path: str) -> Settings:
    if not (text := version.text(path)).strip():
        return {}
    import configparser
    import tomllib
    from xml.etree import ElementTree

    try:
        if path.endswith(".toml"):
            return dict(_flatten(tomllib.loads(text), ""))
        if path.endswith(".json"):
            return dict(_flatten(json.loads(text), ""))
        if path.endswith(".xml"):
            return dict(_flatten(_from_xml(ElementTree.fromstring(text)), ""))
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        parser.read_string(f"[npm]\n{text}" if path.endswith(".npmrc") else text)
        return dict(
            _flatten(dict(parser["npm"]) if path.endswith(".npmrc") else {s: dict(parser[s]) for s in parser}, "")
        )
    except (ValueError, configparser.Error, ElementTree.ParseError, RecursionError):
        # The runner cannot read it either, and says so by failing.
        return {}


def _flatten(data: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _flatten(value, f"{key}.{name}" if key else name)
    elif isinstance(data, list) and any(isinstance(item, dict) for item in data):
        for position, item in enumerate(data):
            yield from _flatten(item, f"{key}.{item.get('name', position) if isinstance(item, dict) else position}")
    else:
        yield key, " ".join(" ".join(map(str, data if isinstance(data, list) else [data])).split())


def _from_xml(element: "Element") -> Any:
    if not len(element):
        return element.text or ""
    found: dict[str, Any] = {}
    for child in element:
        key = child.findtext("{*}artifactId") or child.tag.rpartition("}")[2]
        while key in found:
            key += "+"
        found[key] = _from_xml(child)
    return found
