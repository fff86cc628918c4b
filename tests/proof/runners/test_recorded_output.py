"""The runners that CI lacks, from what they really wrote. `python -m benchmarks.runners --save` renews it."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from my_agent.proof.recorder import Recorder
from tests.support.runner_samples import MORE_SAMPLES, RECORDINGS, SAMPLES, SAVED_ROOT
from tests.support.runners import record, write


def replay(root, name, edit=str, stale=False):
    texts = {key: "\n".join(lines) for key, lines in json.loads((RECORDINGS / f"{name}.json").read_text()).items()}
    output = texts.pop("output")
    write(root, SAMPLES[name].files)
    recorder = Recorder(SAMPLES[name].command, root, root / "scratch", seen_as=Path(SAVED_ROOT))
    write(root, texts)
    written = time.time() + (-60 if stale else 1)
    for report in texts:
        os.utime(root / report, (written, written))
    return recorder.read(edit(output))


@pytest.mark.parametrize("name", sorted(path.stem for path in RECORDINGS.iterdir()))
def test_each_sample(tmp_path, name):
    assert SAMPLES[name].found(replay(tmp_path, name)) == SAMPLES[name].expected()


@pytest.mark.parametrize(
    ("name", "test_id", "file", "message"),
    [
        ("go", "example.com/shop.TestBad", "a_test.go", "got 1"),
        ("cargo", "my-core/src/lib.rs::price::bad", "my-core/src/price.rs", "left: 1 right: 2"),
        ("maven", "shop.PriceTest.bad", "src/test/java/shop/PriceTest.java", "expected:<1> but was:<2>"),
        ("gradle", "shop.PriceTest.bad", "src/test/java/shop/PriceTest.java", "expected:<1> but was:<2>"),
        ("ava", "test/a.js > bad", "test/a.js", "- 1 + 2"),
        ("tap", "test/a.js > bad", "test/a.js", "-2 +1"),
        ("tape", "bad", "test/a.js", "expected: 2 actual: 1"),
        ("prove", "t/a.t > bad", "t/a.t", "got: '1' # expected: '2'"),
        ("prove", "t/a.t > group", "t/a.t", "got: '3'"),
        ("ctest", "bad", None, "1 is not 2"),
        ("minitest", "test/a_test.rb > PriceTest > test_bad", "test/a_test.rb", "Expected: 1 Actual: 2"),
        ("test-unit", "test/a_test.rb > PriceTest > test_bad", "test/a_test.rb", "<1> expected but was <2>"),
        ("rspec", "spec/a_spec.rb > price > bad", "spec/a_spec.rb", "expected: 2 got: 1"),
        ("phpunit", "Shop.PriceTest.testBad", "tests/PriceTest.php", "2 is identical to 1"),
        ("bun", "a.test.ts > bad", "a.test.ts", "Expected: 2 Received: 1"),
        ("nextest", "src/lib.rs::bad", "src/lib.rs", "left: 1 right: 2"),
        ("dotnet", "Shop.PriceTests.Bad", "tests/PriceTests.cs", "1 is not 2"),
    ],
)
def test_files_and_messages(tmp_path, name, test_id, file, message):
    results = replay(tmp_path, name, lambda output: output.replace("\n", "\r\n"))
    assert results.files.get(test_id) == file
    assert message in results.messages[test_id]
    if name in MORE_SAMPLES and file:  # The line at which it failed tells this failure from another.
        assert results.causes[test_id].split("\n")[-1] in SAMPLES[name].files[file]


@pytest.mark.parametrize(
    ("name", "last_words"),
    [
        ("go", "=== RUN   Example"),
        ("cargo", "failures:"),
        ("maven", "Results:"),
        ("gradle", "FAILURE"),
        ("tap", "# Subtest: test/a.js"),
        ("tape", "1..3"),
        ("prove", "Result:"),
        ("ctest", "6/6"),
        ("bun", "b.test.ts:"),
        ("nextest", "Summary"),
    ],
)
def test_output_that_is_cut_short_is_incomplete(tmp_path, name, last_words):
    assert not replay(tmp_path, name, lambda output: output.partition(last_words)[0]).complete


@pytest.mark.parametrize(("name", "line"), [("bun", "(fail) bad"), ("ctest", "***Failed"), ("nextest", "FAIL [")])
def test_a_failure_that_is_counted_but_not_named_leaves_the_results_incomplete(tmp_path, name, line):
    assert not replay(tmp_path, name, lambda output: output.replace(line, "\n?\n")).complete


@pytest.mark.parametrize("name", ["maven", "maven-quiet", "gradle"])
def test_reports_of_an_earlier_run_are_not_read(tmp_path, name):
    assert replay(tmp_path, name, stale=True) is None


def test_earlier_reports_count_when_gradle_vouches_for_them(tmp_path):
    assert replay(tmp_path, "gradle-up-to-date", stale=True).tests == {"shop.PriceTest.good": "passed"}


def test_tap_may_put_a_subtest_in_braces_after_its_point(tmp_path):
    output = "TAP version 13\nnot ok 1 - test/a.js # time=1ms {\n    not ok 1 - bad\n    1..1\n}\nok 2 - b\n1..2\n"
    results = replay(tmp_path, "tap", lambda _: output)
    assert (results.tests, results.unloaded) == ({"test/a.js": "failed", "b": "passed"}, set())


def test_a_go_package_that_does_not_build_leaves_those_below_it(tmp_path):
    results = replay(tmp_path, "go")
    assert results.is_unloaded("example.com/shop/broken.TestB", "broken/b_test.go")
    assert not results.is_unloaded("example.com/shop/broken/sub.TestGone", "broken/sub/c_test.go")


def test_a_line_too_many_for_cargos_totals_leaves_the_passes_unnamed(tmp_path):
    def add(output):
        return output.replace("test price::good", "test made_up ... ok\ntest price::good")

    results = replay(tmp_path, "cargo-quiet", add)
    assert (results.tests, results.unnamed) == ({"my-core/src/lib.rs::price::bad": "failed"}, 3)


def test_totals_that_a_rust_test_prints_are_not_taken_for_cargos(tmp_path):
    def add(output):
        fake = "test result: ok. 4 passed; 0 failed; 0 ignored; 0 measured"
        return output.replace("test price::good", f"{fake}\ntest price::good")

    assert replay(tmp_path, "cargo-quiet", add).tests["my-core/src/lib.rs::price::bad"] == "failed"


def test_dotnet_uses_no_build_server_even_if_the_user_does(tmp_path):
    variables = Recorder("dotnet test", tmp_path, tmp_path).environment({"UseSharedCompilation": "true"})
    assert variables["UseSharedCompilation"] == "false"


def test_flags_saved_by_go_env_are_kept(tmp_path):
    write(tmp_path, {".config/go/env": "GOFLAGS=-tags=slow\n", "scratch/.keep": ""})
    variables = Recorder("go test", tmp_path, tmp_path / "scratch").environment({"HOME": str(tmp_path)})
    assert variables["GOFLAGS"].split() == ["-test.v=true", "-tags=slow"]


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Cargo")
def test_a_quiet_cargo_is_made_to_name_its_tests(tmp_path):
    sample = SAMPLES["cargo-quiet"]
    assert sample.found(record(tmp_path, sample.command, sample.files)[0]) == sample.expected()
