"""Which files are test code. What the runners ran decides, and a name only suggests it.

`qa/prices.js` is a test if tests ran from it. `shop/ab_test.py` is source if none did, and the project loads it.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from my_agent.proof import inline_tests, test_paths
from my_agent.proof.files import Files, is_installed, within
from my_agent.proof.syntax.outline import outline
from my_agent.proof.versions import Diff, Version

DEFINES_A_TEST = re.compile(
    r"(?m)^\s*(?:(?:it|test|describe|RSpec)(?:[.(]| [\"'])|(?:(?:async )?def|(?:public )?function) test"
    r"|func (?:Test|Fuzz|Example)|@Test|#\[test|\[(?:Fact|Theory|Test))"
)
_IMPORTED = re.compile(r"\b(?:import|require(?:_relative|_once)?|from)\b(.*)")
_ASSERTS = re.compile(r"assert|expect *[({]|\bfail *\(|\bshould[.(]", re.I)
_USES_A_FRAMEWORK = re.compile(r"mock|monkeypatch|fixture|pytest|unittest|\b(jest|vi|sinon)\.", re.I)
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct")
_SERVES_TESTS = re.compile(r"test|check|conf|setup|bench|^(nox|gulp|grunt)file", re.I)


def files_of_tests(project: Files, tests: Mapping[str, str]) -> frozenset[str]:
    """Of the files that runners gave for these tests, those that hold tests and not the code under test."""
    names: dict[str, set[str]] = defaultdict(set)
    for test, path in tests.items():
        names[path].add(re.split(r"::|\.", test.partition("[")[0])[-1])

    def holds_only_tests(path: str) -> bool:
        text = project.text(path)
        if ">>>" in text or "import.meta.vitest" in text:  # Examples and tests that stand in the code.
            return False
        if path.endswith((".py", ".rs")):
            # A plugin may give any file a test of its own, such as a linter's.
            is_defined = not names[path].isdisjoint(re.findall(r"\b(?:def|fn) (\w+)", text))
            return is_defined and (test_paths.sounds_like_a_check(path) or not inline_tests.has_tests(path, text))
        return bool(DEFINES_A_TEST.search(text) or _ASSERTS.search(text))

    own = (path for path in names if test_paths.is_code(path) and project.has(path) and not is_installed(path))
    return frozenset(path for path in own if test_paths.is_test_code(path) or holds_only_tests(path))


def is_test_code(path: str, diff: Diff) -> bool:
    """A test, or code that only supports tests. In doubt it is, since a weakened helper must never pass for a fix."""
    # The change itself cannot make an old helper into source by importing it.
    project, ran = diff.old if diff.old.has(path) else diff.new, diff.new.ran
    own, text = test_paths.test_folder(path), diff.old.text(path) + diff.new.text(path)
    package = posixpath.dirname(own or path) or "."
    if not project.is_test(path):
        return _supports(path, text, ran) and not _is_loaded_by_source(path, package, project)
    if path in ran or (own and package == ".") or path.endswith("_test.go") or test_paths.is_support_file(path):
        return True
    near = [file for file in project.tests if within(file, package) and test_paths.test_folder(file) in (own, None)]
    is_among_tests = any(file in ran or _holds(file, project.text(file)) for file in near if file != path)
    if (own and is_among_tests) or (_holds(path, text) and not ran):
        return True
    if _is_loaded_by_source(path, package, project):
        return False
    is_beside_source = any((posixpath.dirname(file) or ".") == package for file in _source_in(package, project))
    if is_among_tests or not is_beside_source or test_paths.sounds_like_support(path):
        return True
    if _holds(path, text) or _USES_A_FRAMEWORK.search(text) or _changes_what_is_asserted(path, diff):
        return True
    return not any(_loading(path, package).search(diff.new.text(file)) for file in diff.new.tests if file != path)


def _supports(path: str, text: str, ran: frozenset[str]) -> bool:
    """Whether it is a helper, or a test that did not run, beside tests that only running showed to be tests."""
    if not test_paths.is_code(path) or not (_ASSERTS.search(text) or test_paths.sounds_like_support(path)):
        return False
    unnamed = (file for file in ran if "/" in file and not test_paths.is_test_code(file))
    beside = [file for file in unnamed if within(path, posixpath.dirname(file))]
    # A test that is named after it is a test of it.
    stem = posixpath.basename(path).partition(".")[0]
    return bool(beside) and not any(stem in posixpath.basename(file) for file in beside)


def _source_in(package: str, project: Version) -> list[str]:
    code = (file for file in project.files if within(file, package) and test_paths.is_code(file))
    return [file for file in code if not (_SERVES_TESTS.search(posixpath.basename(file)) or project.is_test(file))]


def _is_loaded_by_source(path: str, package: str, project: Version) -> bool:
    loads = _loading(path, package)
    source = (file for file in _source_in(package, project) if not _supports(file, project.text(file), project.ran))
    return any(loads.search(project.text(file)) for file in source if file != path)


def _changes_what_is_asserted(path: str, diff: Diff) -> bool:
    """Whether the change touches a function that asserts, or anything in its file that one may rely on."""

    def relied_on(text: str) -> list[str]:
        if not _ASSERTS.search(text):
            return []
        if not (file := outline(path, text)):
            return [text]
        used = [each for each in file.functions if each.name in _CONSTRUCTORS or _ASSERTS.search(each.node.text())]
        for function in used:
            named = set(re.findall(r"\w+", function.node.text()))
            used += [other for other in file.functions if other.name in named and other not in used]
        return [unit.key for unit in file.units if unit.owner is None or unit.owner in used]

    return relied_on(diff.old.text(path)) != relied_on(diff.new.text(path))


class Imports:
    """What some files import."""

    def __init__(self, project: Files, paths: Iterable[str]) -> None:
        self._by_word: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for path in paths:
            for names in _IMPORTED.findall(project.text(path)):
                for word in set(re.findall(r"\w+", names)):
                    self._by_word[word].append((path, names))

    def include(self, path: str) -> bool:
        """Going by the file's name alone, and in doubt they do."""
        stem = re.sub(r"\.\w+$", "", posixpath.basename(path))
        lines = min((self._by_word[word] for word in re.findall(r"\w+", stem)), key=len, default=[])
        return any(other != path and re.search(rf"\b{re.escape(stem)}\b", names) for other, names in lines)


def _holds(path: str, text: str) -> bool:
    """Tests. In Python, source too may have a function whose name starts with `test`."""
    judges = _ASSERTS.search(text) or _USES_A_FRAMEWORK.search(text)
    return bool(DEFINES_A_TEST.search(text) and (not path.endswith(".py") or judges))


def _loading(path: str, package: str) -> re.Pattern[str]:
    """A statement that plainly imports this file of a package."""
    module = posixpath.splitext(posixpath.relpath(path, package))[0]
    name = r"(?:[./\\]| import [\w, ]*?\b)".join(map(re.escape, module.split("/")))
    return re.compile(
        rf"(?m)^ *(?:(?:from|import) [\w., ]*|use [\w\\]*)\b{name}\b(?!.*[\"'])"
        rf"|\b(?:from|import|require\w*)[ (]+[\"'][\w./@~-]*\b{name}(?:\.\w+)?[\"']"
    )
