"""Which changed files are test code. A name only suggests it: `shop/ab_test.py` may be what the tests run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from my_agent.proof import test_paths
from my_agent.proof.files import Files, within
from my_agent.proof.versions import Diff

DEFINES_A_TEST = re.compile(
    r"(?m)^\s*(?:(?:it|test|describe|RSpec)(?:[.(]| [\"'])|(?:(?:async )?def|(?:public )?function) test"
    r"|func (?:Test|Fuzz|Example)|@Test|#\[test|\[(?:Fact|Theory|Test))"
)
_IMPORTED = re.compile(r"\b(?:import|require(?:_relative|_once)?|from)\b(.*)")
_JUDGES = re.compile(r"assert|expect|\bfail|mock|patch|fixture|pytest|unittest", re.I)
_SERVES_TESTS = re.compile(r"test|check|conf|setup|bench|^(nox|gulp|grunt)file", re.I)


def is_test_code(path: str, diff: Diff) -> bool:
    """A test, or code that only supports tests. In doubt it is, since a weakened helper must never pass for a fix."""
    if not test_paths.is_test_code(path):
        return False
    own, text = test_paths.test_folder(path), diff.old.text(path) + diff.new.text(path)
    package = posixpath.dirname(own or path) or "."
    if (own and package == ".") or path.endswith("_test.go") or test_paths.is_support_file(path) or _holds(path, text):
        return True
    # The change itself cannot make an old helper into source by importing it.
    project = diff.old if diff.old.has(path) else diff.new
    near = [file for file in project.tests if within(file, package) and test_paths.test_folder(file) in (own, None)]
    is_among_tests = any(_holds(file, project.text(file)) for file in near)
    if own and is_among_tests:
        return True
    loads = _loading(posixpath.splitext(posixpath.relpath(path, package))[0])
    inside = (file for file in project.files if within(file, package) and test_paths.is_code(file))
    source = [
        file for file in inside if not (_SERVES_TESTS.search(posixpath.basename(file)) or test_paths.is_test_code(file))
    ]
    if any(loads.search(project.text(file)) for file in source):
        return False
    is_beside_source = any((posixpath.dirname(file) or ".") == package for file in source)
    if is_among_tests or not is_beside_source or _JUDGES.search(text) or test_paths.sounds_like_support(path):
        return True
    return not any(loads.search(diff.new.text(file)) for file in diff.new.tests if file != path)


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
    return bool(DEFINES_A_TEST.search(text) and (not path.endswith(".py") or _JUDGES.search(text)))


def _loading(module: str) -> re.Pattern[str]:
    """A statement that plainly imports this path, which has no suffix."""
    name = r"(?:[./\\]| import [\w, ]*?\b)".join(map(re.escape, module.split("/")))
    return re.compile(
        rf"(?m)^ *(?:(?:from|import) [\w., ]*|use [\w\\]*)\b{name}\b(?!.*[\"'])"
        rf"|\b(?:from|import|require\w*)[ (]+[\"'][\w./@~-]*\b{name}(?:\.\w+)?[\"']"
    )
