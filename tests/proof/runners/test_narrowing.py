"""Narrowed runs of compiled languages, which build nothing but what the chosen tests need."""

import shutil

import pytest

from my_agent.proof.runners.check_run import Options
from tests.support.runners import record

GO_TESTS = 'package p\nimport "testing"\nfunc TestOne(t *testing.T) {}\nfunc TestTwo(t *testing.T) {}\n'
RUST_TESTS = "#[test]\nfn one() {}\n#[test]\nfn two() {}\n"


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_go(tmp_path):
    files = {"go.mod": "module shop\n", "a/a_test.go": GO_TESTS, "b/b_test.go": "package p\nno Go\n"}
    results, process = record(tmp_path, "go test ./...", files, options=Options(("a/a_test.go",), ("TestTwo",)))
    assert (process.returncode, results.tests, results.complete) == (0, {"shop/a.TestTwo": "passed"}, True)


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Cargo")
@pytest.mark.parametrize("command", ["cargo test -q", "cargo test -- --nocapture"])
def test_cargo(tmp_path, command):
    files = {"Cargo.toml": '[package]\nname = "shop"\n', "src/lib.rs": "", "tests/a.rs": RUST_TESTS, "tests/b.rs": "!"}
    results, process = record(tmp_path, command, files, options=Options(("tests/a.rs",), ("two",), keep_going=True))
    assert (process.returncode, results.tests, results.complete) == (0, {"tests/a.rs::two": "passed"}, True)
