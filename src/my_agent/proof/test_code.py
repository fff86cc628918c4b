"""Which changed files are test code. A name only suggests it: `shop/ab_test.py` may be what the tests run."""

import posixpath
import re

from my_agent.proof import test_paths
from my_agent.proof.files import within
from my_agent.proof.versions import Diff, Version

DEFINES_A_TEST = re.compile(
    r"(?m)^\s*(?:(?:it|test|describe|RSpec)(?:[.(]| [\"'])|(?:(?:async )?def|(?:public )?function) test"
    r"|func (?:Test|Fuzz|Example)|@Test|#\[test|\[(?:Fact|Theory|Test))"
)
_JUDGES = re.compile(r"assert|expect|\bfail|mock|patch|fixture|pytest|unittest", re.I)
_SERVES_TESTS = re.compile(r"test|check|conf|setup|bench|^(nox|gulp|grunt)file", re.I)


def is_test_code(path: str, diff: Diff) -> bool:
    """A test, or code that only supports tests. In doubt it is, since a weakened helper must never pass for a fix."""
    if not test_paths.is_test_code(path):
        return False
    texts = diff.old.text(path) + diff.new.text(path)
    judges = bool(_JUDGES.search(texts))
    if path.endswith("_test.go") or test_paths.is_support_file(path) or (judges and DEFINES_A_TEST.search(texts)):
        return True
    # The change itself cannot make an old helper into source by importing it.
    project = diff.old if diff.old.has(path) else diff.new
    source = [file for file in project.files if test_paths.is_code(file) and not test_paths.is_test_code(file)]
    package = test_paths.package_around(path)
    is_beside_source = any((posixpath.dirname(file) or ".") == package for file in source)
    if judges or test_paths.sounds_like_support(path) or not is_beside_source or _is_among_tests(path, project):
        return not _is_run_by_source(path, package, source, project)
    return not any(imports(diff.new.text(file), path) for file in (*source, *diff.new.tests) if file != path)


def imports(text: str, path: str) -> bool:
    """Going by the file's name alone."""
    stem = re.escape(re.sub(r"\.\w+$", "", posixpath.basename(path)))
    return bool(re.search(rf"\b(import|require(_relative|_once)?|from)\b.*\b{stem}\b", text))


def _is_among_tests(path: str, project: Version) -> bool:
    """Whether tests lie in its own folder of tests, or are kept beside the source of its package."""
    package, own = test_paths.package_around(path), test_paths.test_folder(path)
    if own and package == ".":
        return True
    near = (file for file in project.tests if file != path and within(file, package))
    return any(
        test_paths.test_folder(file) in (own, None) and DEFINES_A_TEST.search(project.text(file))
        for file in near
        if _JUDGES.search(project.text(file))
    )


def _is_run_by_source(path: str, package: str, source: list[str], project: Version) -> bool:
    """By the source of its own package, and under its whole name there, since `utils` alone could be any file."""
    if test_paths.test_folder(path) and _is_among_tests(path, project):
        return False
    name = r"[./]".join(map(re.escape, posixpath.splitext(posixpath.relpath(path, package))[0].split("/")))
    loads = re.compile(rf"(?m)^(?:from +[\w.]*|import +[\w.]*|.*\b(?:from|require\w*)[ (]+[\"'][\w./]*)\b{name}\b")
    users = (file for file in source if within(file, package) and not _SERVES_TESTS.search(posixpath.basename(file)))
    return any(loads.search(project.text(file)) for file in users)
