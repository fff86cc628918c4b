"""Which files are test code. What the runners ran decides, and a name only suggests it.

`qa/prices.js` is a test if tests ran from it. `shop/ab_test.py` is source if none did, and the project loads it.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from my_agent.proof import inline_tests, test_paths
from my_agent.proof.files import Files, is_installed, within
from my_agent.proof.imports import loading, may_import, module_names
from my_agent.proof.syntax.outline import outline
from my_agent.proof.versions import Diff, Version

DEFINES_A_TEST = re.compile(
    r"(?m)^\s*(?:(?:it|test|describe|RSpec)(?:[.(]| [\"'])|(?:(?:async )?def|(?:public )?function) test"
    r"|func (?:Test|Fuzz|Example)|@Test|#\[test|\[(?:Fact|Theory|Test))"
)
_ASSERTS = re.compile(r"assert|expect *[({]|\bfail *\(|\bshould[.(]", re.I)
_USES_A_FRAMEWORK = re.compile(r"mock|monkeypatch|fixture|pytest|unittest|\b(jest|vi|sinon)\.", re.I)
_HAVE_PLAIN_IMPORTS = ("python", "javascript", "ruby", "php")
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct")
_JUDGES = re.compile(r"test(ing|utils?|lib|base)|assert(s|ions)|matchers", re.I)
_SERVES_TESTS = re.compile(r"test|check|conf|setup|bench|^(nox|gulp|grunt)file", re.I)


def files_of_tests(project: Files, tests: Mapping[str, str]) -> frozenset[str]:
    """Of the files that runners gave for these tests, those that hold tests and not the code under test."""
    names: dict[str, set[str]] = defaultdict(set)
    for test, path in tests.items():
        parts = re.split(r"::|\.", test.partition("[")[0].split("::", 1)[-1])
        # A doctest is named after its module.
        if not (path.endswith(".py") and _stem(path) in parts and ">>>" in project.text(path)):
            names[path].add(parts[-1])

    with_titles = {path for test, path in tests.items() if " > " in test}

    def holds_only_tests(path: str) -> bool:
        text = project.text(path)
        if path.endswith((".py", ".rs")):
            # A plugin may give any file a test of its own, such as a linter's.
            is_defined = not names[path].isdisjoint(re.findall(r"\b(?:def|fn) (\w+)", text))
            return is_defined and (test_paths.sounds_like_a_check(path) or not _has_code_of_its_own(path, text))
        # A runner that takes any file for a test names it by its path alone.
        is_test = path in with_titles or DEFINES_A_TEST.search(text) or _ASSERTS.search(text)
        return bool(is_test) and "import.meta.vitest" not in text

    own = (path for path in names if test_paths.is_code(path) and project.has(path) and not is_installed(path))
    return frozenset(path for path in own if test_paths.is_test_code(path) or holds_only_tests(path))


def _has_code_of_its_own(path: str, text: str) -> bool:
    """Beside inline tests. In Python, that is a public function or class, unless it is a fixture or only asserts."""
    rest = inline_tests.with_tests_of(path, text, "") if inline_tests.has_tests(path, text) else ""
    parts = re.findall(r"(?ms)^(?:@[^\n]*\n)*(?:async def|def|class) [^_].*?(?=^\S|\Z)", rest)
    own = [part for part in parts if not ("fixture" in part or (_ASSERTS.search(part) and "return " not in part))]
    return bool(own if path.endswith(".py") else rest)


def is_test_code(path: str, diff: Diff) -> bool:
    """A test, or code that only supports tests. In doubt it is, since a weakened helper must never pass for a fix."""
    # The change itself cannot make an old helper into source by importing it.
    project, ran = diff.old if diff.old.has(path) else diff.new, diff.new.ran
    if not project.is_test(path):
        return _serves_unnamed_tests(path, project, diff.new) or _asserts_for_tests(path, project, diff)
    own, text = test_paths.test_folder(path), diff.old.text(path) + diff.new.text(path)
    package = posixpath.dirname(own or path) or "."
    if path in ran or (own and package == ".") or path.endswith("_test.go") or test_paths.is_support_file(path):
        return True
    near = [file for file in project.tests if within(file, package) and test_paths.test_folder(file) in (own, None)]
    is_among_tests = any(file in ran or _holds(file, project.text(file)) for file in near if file != path)
    if (own and is_among_tests) or (_holds(path, text) and not ran):
        return True
    source, loads = _source_in(package, project), loading(path, package)
    if any(loads.search(project.text(file)) for file in source):
        return False
    is_beside_source = any((posixpath.dirname(file) or ".") == package for file in source)
    if is_among_tests or not is_beside_source or test_paths.sounds_like_support(path):
        return True
    if _holds(path, text) or _USES_A_FRAMEWORK.search(text) or _changes_what_is_asserted(path, diff):
        return True
    # What a test loads along with other code of the project may be how it judges that code.
    old, new = ([side.text(file) for file in side.tests if file != path] for side in (diff.old, diff.new))
    users, others = [*filter(loads.search, old)] or [*filter(loads.search, new)], module_names(_source_in(".", project))
    return all(others & may_import(line for line in user.split("\n") if not loads.search(line)) for user in users)


def _serves_unnamed_tests(path: str, project: Version, now: Version) -> bool:
    """Whether it is a helper, or a test that did not run, near tests that only running showed to be tests."""
    unnamed = [file for file in project.ran if not test_paths.is_test_code(file)]
    if not unnamed or test_paths.language(path) not in _HAVE_PLAIN_IMPORTS:
        return False
    if any(_is_loaded_by([path], test, project) for test in unnamed):  # A runner may name the helper's file.
        return True
    folder = max((posixpath.commonpath([path, test]) for test in unnamed), key=len)
    tests = [test for test in unnamed if within(test, folder)] if folder else []
    if not tests or _is_named_by(tests, path):
        return False
    source = _source_in(".", project)
    inside = {file for file in source if within(file, folder)}
    outside = [file for file in source if file not in inside]
    # A folder is the tests' own if they test other code than its own, and no other code loads it.
    tests_others = may_import(map(now.text, tests)) & (module_names(outside) - module_names(inside))
    is_loaded = posixpath.basename(folder) in may_import(map(project.text, outside))
    if tests_others and not is_loaded and not any(_is_named_by(tests, file) for file in inside):
        return True

    def seems_to_support(file: str) -> bool:
        is_beside = any(within(file, posixpath.dirname(test)) for test in tests)
        return is_beside and bool(test_paths.sounds_like_support(file) or _ASSERTS.search(project.text(file)))

    users = (file for file in source if not seems_to_support(file))
    return (
        seems_to_support(path)
        and bool(tests_others or test_paths.sounds_like_support(path))
        and not _is_loaded_by(users, path, project)
    )


def _asserts_for_tests(path: str, project: Version, diff: Diff) -> bool:
    """Whether it is a helper or a base class among the source, by which tests judge other code, and that changes.

    `reach.helpers` finds those with any name, but only where it may plant in a copy, which tox for one rules out."""
    if test_paths.language(path) not in _HAVE_PLAIN_IMPORTS:
        return False
    stem, text = _stem(path), project.text(path)
    is_named_so = diff.old.has(path) and (test_paths.sounds_like_support(f"{stem}.") or _JUDGES.fullmatch(stem))
    if not (is_named_so or _holds(path, text)) or not (file := outline(path, text)):
        return False
    bodies = (function.node.text() for function in file.functions)
    if not any(_ASSERTS.search(body) and not re.search(r"\breturn +\S", body) for body in bodies):
        return False
    if not _changes_what_is_asserted(path, diff) or any(stem in _stem(test) for test in project.tests):
        return False
    beside = (test for test in project.tests if within(test, posixpath.dirname(path) or "."))
    users = [project.text(test) for test in beside if _is_loaded_by([test], path, project)]
    source = [each for each in project.files if test_paths.is_code(each) and each != path and not project.is_test(each)]
    judges_others = users and may_import([text, *users]) & (module_names(source) - module_names([path]))
    return bool(judges_others) and not any(re.search(rf"\b{re.escape(stem)}\b", project.text(each)) for each in source)


def _source_in(package: str, project: Version) -> list[str]:
    code = (file for file in project.files if within(file, package) and test_paths.is_code(file))
    return [file for file in code if not (_SERVES_TESTS.search(posixpath.basename(file)) or project.is_test(file))]


def _is_loaded_by(files: Iterable[str], path: str, project: Version) -> bool:
    """Outside its folder, an import must name that too, since many folders have a `utils`."""
    folder = posixpath.dirname(path) or "."
    near, far = loading(path, folder), loading(path, posixpath.dirname(folder) or ".")
    return any((near if within(file, folder) else far).search(project.text(file)) for file in files if file != path)


def _is_named_by(tests: Iterable[str], path: str) -> bool:
    """Whether one is a test of it, as `check_cart.py` and `cart.check.js` are of `cart`."""
    name = re.escape(_stem(path))
    named = re.compile(rf"(^|/)([^/]+[_-]{name}\.|{name}\.\w+\.)\w+$")
    return any(map(named.search, tests))


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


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


def _holds(path: str, text: str) -> bool:
    """Tests. In Python, source too may have a function whose name starts with `test`."""
    judges = _ASSERTS.search(text) or _USES_A_FRAMEWORK.search(text)
    return bool(DEFINES_A_TEST.search(text) and (not path.endswith(".py") or judges))
