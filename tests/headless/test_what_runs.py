"""`verify` tells tests from source by what the runner ran, whatever the files are called."""

import shutil

import pytest

import my_agent
from tests.support.repository import commit, git

PYTEST = {
    "pytest.ini": "[pytest]\npython_files = rule_*.py\npython_functions = rule_*\npythonpath = .\n",
    "shop/__init__.py": "",
    "shop/prices.py": "def double(n):\n    return n * 2\n",
    "qa/tools.py": "def same(a, b):\n    assert a == b\n",
    "qa/rule_prices.py": (
        "from tools import same\n\nfrom shop.prices import double\n\n\ndef rule_doubles():\n    same(double(2), 4)\n"
    ),
}
NODE = {
    "package.json": '{"scripts": {"test": "node --test qa/*.js"}}',
    "shop/prices.js": "exports.double = (n) => {\n  return n * 2;\n};\n",
    "qa/prices.js": (
        "const { test } = require('node:test');\nconst { equal } = require('assert');\n"
        "const { double } = require('../shop/prices');\ntest('doubles', () => {\n  equal(double(2), 4);\n});\n"
    ),
}
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
both = pytest.mark.parametrize("files", [PYTEST, pytest.param(NODE, marks=needs_node)], ids=["pytest", "node"])


def verified(project, before, after):
    for name, text in {".gitignore": "__pycache__\n", **before}.items():
        project.file(name, text)
    git(project.workspace, "init -q")
    commit(project.workspace)
    project.script({}, proof={"max_faults": 0})
    for name, text in after.items():
        project.file(name, text)
    result = my_agent.verify(suites=["npm test" if "package.json" in before else "python -m pytest"])
    return result.exit_code, result.proof.level, [(finding.kind, finding.path) for finding in result.findings]


def replaced(files, *pairs):
    for old, new in pairs:
        assert old in "".join(files.values())
        files = {name: text.replace(old, new) for name, text in files.items()}
    return files


@both
def test_a_break_is_not_hidden_by_editing_a_test_with_an_unusual_name(project, files):
    code, _, findings = verified(project, files, replaced(files, ("* 2", "* 3"), (", 4)", ", 6)")))
    assert (code, findings) == (3, [("test_weakened", list(files)[-1])])


@both
def test_editing_such_a_test_until_it_passes_proves_nothing(project, files):
    code, level, _ = verified(project, replaced(files, (", 4)", ", 5)")), files)
    assert (code, level) == (3, "inconclusive")


def test_nor_does_taking_the_assertion_out_of_its_helper(project):
    failing = replaced(PYTEST, (", 4)", ", 5)"))
    outcome = verified(project, failing, replaced(failing, ("assert a == b", "pass")))
    assert outcome == (3, "inconclusive", [("test_weakened", "qa/tools.py")])


def test_a_fix_is_proven_by_such_a_test(project):
    after = replaced(PYTEST, ("n * 2", "abs(n) * 2"))
    after["qa/rule_prices.py"] += "\n\ndef rule_negative():\n    same(double(-2), 4)\n"
    assert verified(project, PYTEST, after) == (0, "proven", [])


@pytest.mark.parametrize(
    ("path", "beside"),
    [
        ("shop/ab_test.py", 'def test_group(n):\n    """Whether it is in the expected group."""\n    return n == 1\n'),
        ("shop/test/client.py", "def patch(url):\n    assert url\n    return url\n"),
    ],
)
def test_a_fix_in_source_that_looks_like_a_test_is_proven(project, path, beside):
    tests = f"from {path[:-3].replace('/', '.')} import group\n\n\ndef test_one():\n    assert group(1) == 1\n"
    before = {
        "pytest.ini": "[pytest]\ntestpaths = tests\npythonpath = .\n",
        "shop/__init__.py": "",
        path: f"def group(n):\n    return n % 3\n\n\n{beside}",
        "tests/test_groups.py": tests,
    }
    after = replaced(before, ("% 3", "% 2"), (tests, f"{tests}\n\ndef test_two():\n    assert group(2) == 0\n"))
    assert verified(project, before, after) == (0, "proven", [])
