"""Which untouched files a changed test may affect, by the results of real runners."""

import shutil

import pytest

from my_agent.proof.compare.spillover import affected_files
from my_agent.proof.split import Split
from my_agent.proof.versions import ChangedFile, Diff
from tests.support.runners import record

PYTHON = "import os, unittest\n\n\nclass T(unittest.TestCase):\n    def test_one(self):\n        pass\n"
PATCHES = "\n    def test_two(self):\n        os.answer = 42\n"
FILLS = "\n    def test_two(self):\n        seen = {}\n        seen['answer'] = 42\n"
NODE = 'const { test } = require("node:test");\ntest("one", () => {});\n'


def affected(root, command, files, path, text):
    a, d = record(root, command, files)[0], record(root, command, {path: text})[0]
    change = ChangedFile(path, files[path].encode(), text.encode())
    return affected_files(Split(Diff([change], root), command), a, d)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "\n    def test_two(self):\n        pass\n", set()),
        ("", PATCHES, {"test_c.py"}),
        (PATCHES, "", {"test_c.py"}),
        ("", FILLS.format("__import__('collections').ChainMap(vars(os))"), {"test_c.py"}),
        ("", "\nos.answer = 42\n", None),
        ("\nos.answer = 42\n", "", None),
        ("", PATCHES + "\nT().test_two()\n", None),
        ("", PATCHES.replace("test_two", "setUp"), None),
        ("", "\n    def test_two(self, _=setattr(os, 'answer', 42)):\n        pass\n", None),
    ],
)
def test_a_python_test_affects_later_files_and_loading_affects_all(tmp_path, old, new, expected):
    files = {"test_a.py": PYTHON, "test_b.py": PYTHON + old, "test_c.py": PYTHON}
    assert affected(tmp_path, "python -m unittest", files, "test_b.py", PYTHON + new) == expected


def test_two_runs_of_a_runner_have_no_one_order(tmp_path):
    files, command = {"test_a.py": PYTHON, "test_b.py": PYTHON}, "python -m unittest; python -m unittest test_b test_a"
    assert affected(tmp_path, command, files, "test_b.py", PYTHON + PATCHES) is None


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(("command", "expected"), [("node --test", set()), ("node -r ./b.test.js a.test.js", None)])
def test_a_file_with_its_own_process_affects_no_other(tmp_path, command, expected):
    files = {"a.test.js": NODE, "b.test.js": NODE}
    assert affected(tmp_path, command, files, "a.test.js", NODE + "Math.answer = 42;\n") == expected


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
@pytest.mark.parametrize("body", ["return 2", "seen[0] = 2; return 2"])
def test_a_go_file_affects_its_package_alone(tmp_path, body):
    test = 'package p\nimport "testing"\nfunc TestOne(t *testing.T) {}\n'
    helper = "package p\nvar seen [1]int\nfunc wanted() int { return 1 }\n"
    files = {"go.mod": "module shop\n", "a/a_test.go": test, "a/want_test.go": helper, "b/b_test.go": test}
    edited = helper.replace("return 1", body)
    assert affected(tmp_path, "go test ./...", files, "a/want_test.go", edited) == {"a/a_test.go"}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_file_that_each_process_loads_first_affects_all(tmp_path):
    files = {"test/a.test.js": NODE, "test/env.js": "\n"}
    assert affected(tmp_path, "node -r ./test/env.js --test", files, "test/env.js", "Math.answer = 42;\n") is None


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_a_go_file_affects_the_tests_of_a_package_that_did_not_build_before(tmp_path):
    test = 'package p\nimport "testing"\nfunc TestOne(t *testing.T) { _ = rate }\n'
    files = {"go.mod": "module shop\n", "a/a_test.go": test, "a/want_test.go": "package p\n"}
    assert affected(tmp_path, "go test ./...", files, "a/want_test.go", "package p\nvar rate = 3\n") == {"a/a_test.go"}
