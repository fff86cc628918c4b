import shutil

import pytest

from tests.support.runners import record

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")

HEAD = 'const { test, describe, it, after } = require("node:test");\n'
EVERY_KIND = """
test("passes", () => console.log("ok 9 - made up"));
test("twice", () => {});
test("twice", () => { throw new Error("second"); });
test("skipped", { skip: true }, () => {});
test("to do", { todo: true }, () => { throw new Error(); });
test("parent", async (t) => { await t.test("child", () => {}); });
describe("group", () => { it("inner", () => {}); it("bad", () => { throw new Error(); }); });
describe("cleans up", () => { after(() => { throw new Error("still open"); }); it("inner", () => {}); });
"""


@pytest.mark.parametrize("command", ["node --test --test-reporter=spec", "node a.test.js"])
def test_every_kind_of_outcome(tmp_path, command):
    results, _ = record(tmp_path, f"cd pkg && {command}", {"pkg/a.test.js": HEAD + EVERY_KIND})
    assert {name.removeprefix("pkg/a.test.js > "): status for name, status in results.tests.items()} == {
        "passes": "passed",
        "twice": "passed",
        "twice #2": "failed",
        "skipped": "skipped",
        "to do": "skipped",
        "parent": "passed",
        "parent > child": "passed",
        "group > inner": "passed",
        "group > bad": "failed",
        "cleans up > inner": "passed",
        "cleans up": "failed",
    }
    assert results.messages["pkg/a.test.js > twice #2"] == "second"
    assert results.complete


def test_files_that_do_not_load_and_plain_scripts(tmp_path):
    files = {
        "a.test.mjs": 'import test from "node:test"; import { gone } from "node:fs"; test("a", () => {});',
        "b.test.js": HEAD + 'test("b", () => {}); require("./missing");',
        "c.test.js": 'require("assert").equal(1, 2);',
    }
    results, _ = record(tmp_path, "node --test", files)
    assert (results.unloaded, results.tests) == ({"a.test.mjs", "b.test.js"}, {"c.test.js": "failed"})
    assert results.complete


def test_leaving_with_success_half_way_is_incomplete(tmp_path):
    results, process = record(tmp_path, "node --test", {"a.test.js": HEAD + 'test("a", () => process.exit(0));'})
    assert (process.returncode, results.complete, results.tests) == (0, False, {})


def test_a_filter_that_leaves_out_the_first_test(tmp_path):
    files = {"a.test.js": HEAD + 'test("other", () => {}); test("wanted", () => {});'}
    results, _ = record(tmp_path, "node --test --test-name-pattern=wanted", files)
    assert [name for name, status in results.tests.items() if status == "passed"] == ["a.test.js > wanted"]
    assert results.complete


def test_a_run_that_a_test_starts_does_not_count(tmp_path):
    outer = 'test("outer", () => { require("child_process").execSync("node inner.js"); });'
    results, _ = record(tmp_path, "node --test", {"a.test.js": HEAD + outer, "inner.js": HEAD + 'test("inner");'})
    assert results.tests == {"a.test.js > outer": "passed"}


def test_no_test_differs_from_no_runner(tmp_path):
    assert record(tmp_path, "node --test")[0].tests == {}
    assert record(tmp_path, "node -e 1")[0] is None
