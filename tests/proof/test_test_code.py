"""Telling source from test code where a name misleads."""

import pytest

from my_agent.proof.files import Files
from my_agent.proof.split import Split
from my_agent.proof.test_code import files_of_tests
from my_agent.proof.versions import ChangedFile, Diff
from tests.support.runners import write

PLAIN = "def group(n):\n    return n % 3\n"
ASSERTS = "def same(a, b):\n    assert a == b\n"


def uses(module):
    return f"from {module} import group\n\ndef test_one():\n    assert group(1) == 1\n"


@pytest.mark.parametrize(
    ("path", "text", "others", "is_test"),
    [
        ("shop/ab_test.py", PLAIN, {"tests/test_a.py": uses("shop.ab_test")}, False),
        ("shop/ab_test.py", PLAIN, {"shop/tests/test_a.py": uses("shop.ab_test")}, False),
        ("shop/test/client.py", PLAIN, {"tests/test_a.py": uses("shop.test.client")}, False),
        ("shop/test.py", ASSERTS, {"shop/api.py": "from .test import same\n"}, False),
        ("shop/ab_test.py", PLAIN, {"shop/test_a.py": uses("shop"), "shop/api.py": "import shop.ab_test\n"}, False),
        ("shop/test/client.py", PLAIN, {"tests/test_a.py": "from shop.test import client\n"}, False),
        ("src/ab-test.js", "", {"src/index.js": "import { group } from './ab-test.js';\n"}, False),
        ("test.js", "check(1);\n", {"index.js": "", "test/a.js": "import test from 'ava';\n"}, True),
        ("src/tests.rs", "#[test]\nfn a() {}\n", {"src/lib.rs": "// from the tests\nmod tests;\n"}, True),
        ("shop/smoke_test.py", PLAIN, {}, True),
        ("shop/test_tools.py", ASSERTS, {"tests/test_a.py": uses("shop.test_tools")}, True),
        ("shop/test_data.py", PLAIN, {"tests/test_a.py": uses("shop.test_data")}, True),
        ("shop/test/client.py", PLAIN, {"shop/test/test_a.py": uses("shop.test.client")}, True),
        ("shop/test/client.py", PLAIN, {"shop/api/test_a.py": uses("shop.test.client")}, True),
        ("tests/client.py", PLAIN, {"test_a.py": uses("tests.client"), "run.py": "import tests.client\n"}, True),
    ],
)
def test_a_file_named_like_a_test(tmp_path, path, text, others, is_test):
    write(tmp_path, {"shop/__init__.py": "", path: text + "X = 1\n"} | others)
    diff = Diff([ChangedFile(path, text.encode(), f"{text}X = 1\n".encode())], tmp_path)
    assert (path in Split(diff, "pytest").tests) == is_test


@pytest.mark.parametrize(
    ("name", "text", "others", "is_test"),
    [
        ("helpers", ASSERTS, {}, True),
        ("testing", ASSERTS, {}, True),
        ("base", "class Base:\n    def test_same(self):\n        assert a == b\n", {}, True),
        ("stock", ASSERTS, {}, False),
        ("utils", "def same(a, b):\n    return a == b\n", {}, False),
        ("checks", ASSERTS, {}, False),
        ("shop/helpers", ASSERTS, {"test_a.py": "import shop.helpers\n" + uses("sums")}, False),
        ("utils", ASSERTS + "    return a\n", {}, False),
        ("utils", ASSERTS, {"checkout.py": "from . import (\n    utils,\n)\n"}, False),
        ("utils", ASSERTS, {"utils_test.py": "import utils\n"}, False),
        ("utils", ASSERTS, {"test_a.py": "import utils\n"}, False),
    ],
)
def test_a_file_among_the_source_that_asserts_for_the_tests(tmp_path, name, text, others, is_test):
    path, new = f"{name}.py", text.replace("a == b", "a")
    write(tmp_path, {"sums.py": PLAIN, "test_a.py": f"import {name}\n" + uses("sums"), path: new} | others)
    diff = Diff([ChangedFile(path, text.encode(), new.encode())], tmp_path)
    assert (path in Split(diff, "pytest").tests) == is_test


def test_a_change_cannot_make_a_helper_into_source_by_importing_it(tmp_path):
    new = {"shop/test_tools.py": "def same(a, b):\n    pass\n", "shop/__init__.py": "import shop.test_tools\n"}
    write(tmp_path, new)
    old = {"shop/test_tools.py": ASSERTS, "shop/__init__.py": ""}
    diff = Diff([ChangedFile(path, old[path].encode(), new[path].encode()) for path in new], tmp_path)
    assert Split(diff, "pytest").tests == {"shop/test_tools.py"}


JUDGES = {
    "raises": "def same(a, b):\n    if a != b:\n        raise ValueError(a)\n",
    "answers": "def same(a, b):\n    return a == b\n",
}


@pytest.mark.parametrize("text", JUDGES.values(), ids=JUDGES)
def test_what_a_test_loads_beside_the_code_that_it_tests_may_be_its_judge(tmp_path, text):
    path, test = "shop/test_compare.py", "from shop.test_compare import same\n" + uses("shop.groups")
    weak = text.replace("b:", "a:").replace("== b", "== a")
    write(tmp_path, {"shop/__init__.py": "", "shop/groups.py": PLAIN, path: weak, "tests/test_a.py": test})
    diff = Diff([ChangedFile(path, text.encode(), weak.encode())], tmp_path, frozenset({"tests/test_a.py"}))
    assert Split(diff, "pytest").tests == {path}


@pytest.mark.parametrize(
    ("path", "tested", "is_test"),
    [
        ("qa/table.py", "shop.groups", True),
        ("qa/data/table.py", "shop.groups", True),
        ("shop/groups.py", "shop.groups", False),
        ("qa/groups.py", "groups", False),
    ],
)
def test_a_file_near_tests_with_unusual_names(tmp_path, path, tested, is_test):
    test = "qa/rule_groups.py"
    write(tmp_path, {"shop/__init__.py": "", "shop/groups.py": PLAIN, test: uses(tested), path: PLAIN + "X = 1\n"})
    diff = Diff([ChangedFile(path, PLAIN.encode(), f"{PLAIN}X = 1\n".encode())], tmp_path, frozenset({test}))
    assert (path in Split(diff, "pytest").tests) == is_test


HELPER = "def tidy(a):\n    return a\n\ndef group(n):\n    return n % 3\n\ndef same(a, b):\n    assert tidy(a) == b\n"


@pytest.mark.parametrize(
    ("old", "new", "is_test"),
    [
        ("% 3", "% 2", False),
        ("== b", "or b", True),
        ("return a", "return 1", True),
        ("== b\n", "== b\nsame = max\n", True),
    ],
)
def test_shipped_test_tools_are_source_unless_an_assertion_may_be_affected(tmp_path, old, new, is_test):
    path, text = "shop/test/client.py", HELPER.replace(old, new)
    write(tmp_path, {"shop/__init__.py": "", path: text, "tests/test_a.py": uses("shop.test.client")})
    diff = Diff([ChangedFile(path, HELPER.encode(), text.encode())], tmp_path, frozenset({"tests/test_a.py"}))
    assert (path in Split(diff, "pytest").tests) == is_test


@pytest.mark.parametrize(
    ("test", "text", "holds_tests"),
    [
        ("qa/sums.py::rule_adds[1]", "def rule_adds(n):\n    pass\n", True),
        ("checks/sums.py::test_adds", "def test_adds():\n    pass\n", True),
        ("app/sums.py::test_adds", "def add(a, b):\n    return a + b\n\ndef test_adds():\n    pass\n", False),
        ("app/sums.py::app.sums.add", 'def add():\n    """\n    >>> add()\n    """\n', False),
        ("app/ab_test.py::app.ab_test.test_group", 'def test_group():\n    """\n    >>> 1\n    """\n', False),
        ("app/sums.py::ruff", "def sums():\n    assert True\n", False),
        ("src/sums.js::adds", "if (import.meta.vitest) {\n  it('adds', () => expect(1).toBe(1));\n}\n", False),
    ],
)
def test_source_from_which_a_test_runs_stays_source(tmp_path, test, text, holds_tests):
    path = test.partition("::")[0]
    write(tmp_path, {path: text})
    assert bool(files_of_tests(Files(tmp_path, {}), {test: path})) == holds_tests
