"""Telling source from test code where a name misleads."""

import pytest

from my_agent.proof.split import Split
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


def test_a_change_cannot_make_a_helper_into_source_by_importing_it(tmp_path):
    new = {"shop/test_tools.py": "def same(a, b):\n    pass\n", "shop/__init__.py": "import shop.test_tools\n"}
    write(tmp_path, new)
    old = {"shop/test_tools.py": ASSERTS, "shop/__init__.py": ""}
    diff = Diff([ChangedFile(path, old[path].encode(), new[path].encode()) for path in new], tmp_path)
    assert Split(diff, "pytest").tests == {"shop/test_tools.py"}
