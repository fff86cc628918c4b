"""Which untouched files a changed test may affect, by the results of real runners."""

import shutil

import pytest

from my_agent.proof.compare.spillover import affected_files
from my_agent.proof.split import Split
from my_agent.proof.versions import ChangedFile, Diff
from tests.support.runners import record

PYTHON = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_one(self):\n        pass\n"
NODE = 'const { test } = require("node:test");\ntest("one", () => {});\n'
GO = 'package p\nimport "testing"\nfunc TestOne(t *testing.T) { _ = rate }\n'
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


def affected(root, command, files, path, text):
    a, d = record(root, command, files)[0], record(root, command, {path: text})[0]
    change = ChangedFile(path, files[path].encode(), text.encode())
    return affected_files(Split(Diff([change], root), command), a, d)


@pytest.mark.parametrize(
    ("command", "path", "expected"),
    [("", "test_b.py", None), (" test_a", "test_b.py", None), ("", "b.test.js", set())],
    ids=["it ran", "it may have been loaded", "another language"],
)
def test_a_file_in_a_shared_process_affects_all(tmp_path, command, path, expected):
    files = {"test_a.py": PYTHON, "test_b.py": PYTHON, "b.test.js": NODE}
    assert affected(tmp_path, f"python -m unittest{command}", files, path, files[path] + "\n") == expected


@needs_node
@pytest.mark.parametrize(
    ("command", "added", "expected"),
    [
        ("node --test", "Math.answer = 42;", set()),
        ("node --test", "require('fs').writeFileSync('answer.txt', '42');", None),
        ("node -r ./b.test.js a.test.js", "", None),
    ],
)
def test_a_file_with_its_own_process_affects_others_only_through_files(tmp_path, command, added, expected):
    files = {"a.test.js": NODE, "b.test.js": NODE}
    assert affected(tmp_path, command, files, "a.test.js", f"{NODE}{added}\n") == expected


@needs_node
def test_a_file_that_each_process_loads_first_affects_all(tmp_path):
    files = {"test/a.test.js": NODE, "test/env.js": "\n"}
    assert affected(tmp_path, "node -r ./test/env.js --test", files, "test/env.js", "Math.answer = 42;\n") is None


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
@pytest.mark.parametrize("old", ["var rate = 2", ""], ids=["it built before", "it did not"])
def test_a_go_file_affects_its_package_alone(tmp_path, old):
    files = {"go.mod": "module shop\n", "a/a_test.go": GO, "b/b_test.go": GO + "var rate = 2\n"}
    files["a/want_test.go"] = f"package p\n{old}\n"
    assert affected(tmp_path, "go test ./...", files, "a/want_test.go", "package p\nvar rate = 3\n") == {"a/a_test.go"}


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Cargo")
def test_a_rust_file_affects_its_program_alone(tmp_path):
    test, manifest = "#[test]\nfn one() {}\n", '[package]\nname = "shop"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
    files = {"Cargo.toml": manifest, "src/lib.rs": "", "tests/other.rs": test}
    files["Cargo.lock"] = 'version = 3\n\n[[package]]\nname = "shop"\nversion = "0.1.0"\n'
    files |= {"tests/it/main.rs": "mod a;\nmod b;\n", "tests/it/a.rs": test, "tests/it/b.rs": test}
    assert affected(tmp_path, "cargo test --locked", files, "tests/it/a.rs", test + "\n") == {"tests/it/b.rs"}
