"""Measuring a change, with real runners."""

import shutil
import tempfile
from pathlib import Path

import pytest

from my_agent.proof.compare.lab import Budget
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.reach.bench import Bench, Subject
from my_agent.proof.reach.changed import ChangedCode
from my_agent.proof.reach.measure import Measuring
from my_agent.proof.split import Split
from my_agent.proof.versions import ChangedFile, Diff
from tests.support.repository import BUGGY, FIXED
from tests.support.runners import record, write

THIRD = "\n\ndef third(n):\n    return n / 4\n"
HEAD = "import unittest\nimport sums\n\n\nclass Sums(unittest.TestCase):\n"
EVEN = "    def test_even(self):\n        assert sums.half(4) == 2\n"
DOUBLES = "        assert sums.double(4) == 8\n"
ODD = "    def test_odd(self):\n        assert sums.half(3) == 1.5\n"
OLD = {"sums.py": BUGGY, "test_sums.py": HEAD + EVEN + DOUBLES}


@pytest.fixture
def reach(tmp_path):
    async def measured(new, fixed="test_odd", old=OLD, command="python -m unittest", faults=0, named=True):
        def outcome(root, options=None):
            results, process = record(root, command, options=options)
            return CheckOutcome(process.returncode, process.stdout, results)

        async def run_on(aim, options, mix, seconds):
            measured.runs.append(aim)
            measured.asked.append((options.names, seconds))
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(shutil.copytree(tmp_path, Path(folder, "copy"), ignore=shutil.ignore_patterns("*.pyc")))
                for path, data in ({path: old.get(path, "").encode() for path in mix.revert} | mix.write).items():
                    (copy / path).write_bytes(data)
                return outcome(copy, options)

        measured.runs, measured.asked = [], []
        write(tmp_path, old | new)
        files = [ChangedFile(path, old[path].encode() if path in old else None, new[path].encode()) for path in new]
        diff, d = Diff(files, tmp_path), outcome(tmp_path)
        assert d.exit_code == 0, d.output
        tests = [test for test in d.tests("passed") or [command] if fixed and fixed in test]
        check, bench = Subject(command, d, 60, tests, named, run_on), Bench(diff.new, Budget(600), may_plant=True)
        return await Measuring(ChangedCode(Split(diff, command)), [check], bench, faults).measure()

    return measured


def gaps(found):
    return [(gap.line, gap.kind) for gap in found.gaps]


def with_test(body):
    return OLD["test_sums.py"] + f"    def test_odd(self):\n        {body}\n"


async def test_a_tested_fix_is_held_after_one_traced_run_and_one_fault(reach):
    found = await reach({"sums.py": FIXED, "test_sums.py": OLD["test_sums.py"] + ODD}, faults=9)
    assert (found.proves, found.functions, found.gaps, found.not_known) == (True, ("half",), (), ())
    assert (found.lines, reach.runs) == ({"sums.py": {"held": (2,)}}, ["trace", "fault"])


async def test_what_the_other_new_tests_run_needs_no_whole_trace(reach):
    tests = OLD["test_sums.py"] + ODD + "    def test_double(self):\n" + DOUBLES
    found = await reach({"sums.py": FIXED.replace("n * 2", "n + n"), "test_sums.py": tests})
    assert (found.lines, found.gaps) == ({"sums.py": {"held": (2,), "run": (6,)}}, ())
    assert [names for names, _ in reach.asked] == [("test_odd",), ("test_double",)]


async def test_a_few_tests_with_a_fault_get_little_more_time_than_the_whole_suite_took(reach):
    await reach({"sums.py": FIXED, "test_sums.py": OLD["test_sums.py"] + ODD}, faults=1)
    assert 60 < reach.asked[-1][1] < 120


async def test_tests_that_were_not_traced_are_not_hurried_since_a_cache_may_hide_their_time(reach):
    old = OLD | {"test_other.py": HEAD + EVEN + ODD.replace("odd", "more").replace("3) == 1.5", "2) == 1")}
    await reach({"sums.py": FIXED, "test_sums.py": OLD["test_sums.py"] + ODD}, old=old, faults=1)
    assert reach.asked[-1] == (("test_even", "test_odd"), 200)


async def test_each_line_is_held_only_run_or_not_run(reach):
    code = FIXED.replace("n * 2", "n + n") + THIRD
    found = await reach({"sums.py": code, "test_sums.py": OLD["test_sums.py"] + ODD, "page.html": "<script></script>"})
    assert found.lines == {"sums.py": {"held": (2,), "run": (6,), "not_run": (9, 10)}}
    assert gaps(found) == [(9, "not_run"), (1, "not_loaded"), (6, "only_old_tests")]
    assert not found.proves  # Nothing has opened the page, so it may crash.


async def test_a_test_that_only_names_a_new_function_and_its_constant_proves_nothing(reach):
    code = "import math\nPARTS = 3\n" + BUGGY + THIRD.replace("4", "PARTS")
    found = await reach({"sums.py": code, "test_sums.py": with_test("assert callable(sums.third)")})
    assert (found.proves, found.why) == (False, "tests_miss_the_change")


@pytest.mark.parametrize(
    ("test", "changed"),
    [("sums.LIMIT == 2", {"sums.py": "LIMIT = 2\n" + BUGGY + THIRD}), ("open('n.csv').read() == '2'", {"n.csv": "2"})],
)
async def test_a_test_may_depend_on_changed_data_beside_a_function_that_it_misses(reach, test, changed):
    old = OLD | {"sums.py": "LIMIT = 1\n" + BUGGY, "n.csv": "1"}
    new = {"sums.py": old["sums.py"] + THIRD, "test_sums.py": with_test(f"assert {test}")} | changed
    found = await reach(new, old=old)
    assert (found.proves, found.functions, [gap.kind for gap in found.gaps]) == (True, (), ["not_run"])


@pytest.mark.parametrize(("named", "proves"), [(True, True), (False, False)])
async def test_only_the_users_own_command_proves_a_change_to_data(reach, named, proves):
    found = await reach({"n.csv": "2"}, "grep", command="grep -q 2 n.csv", named=named)
    assert found.proves == proves


@pytest.mark.parametrize(
    "beside",
    [
        {"api.py": "from sums import half, third\nVERSION = 1\n"},
        {"api.py": "from sums import half\nVERSION = 2\n"},
        {"sums.py": "LIMIT = 2\n" + BUGGY + THIRD},
        {"a.zig": "x"},
    ],
    ids=["export", "version", "constant", "unmeasured"],
)
async def test_what_else_changed_lends_no_proof_to_a_test_that_only_names_a_function(reach, beside):
    old = OLD | {"sums.py": "LIMIT = 1\n" + BUGGY, "api.py": "from sums import half\nVERSION = 1\n"}
    test = with_test("import api; assert callable(getattr(api, 'third', sums.third))")
    found = await reach({"sums.py": old["sums.py"] + THIRD, "test_sums.py": test} | beside, old=old)
    assert (found.proves, found.why) == (False, "tests_miss_the_change")


@pytest.mark.parametrize(
    ("path", "code"),
    [("a.js", "f = (n) => n / 2;\n"), ("a.go", "package a\n\nconst N = 2\n"), ("a.kt", "fun f(n: Int) = n / 2\n")],
)
async def test_grep_is_no_proof_where_probes_upset_it_or_cannot_go(reach, path, code):
    command = f"grep -qxF '{code.splitlines()[-1]}' {path}"
    assert not (await reach({path: code}, "grep", {path: code.replace("2", "3")}, command)).proves


@pytest.mark.skipif(not shutil.which("perl"), reason="needs perl")
async def test_a_command_proves_unmeasured_code_that_it_executes(reach):
    new, old = {"a.pl": "print 2 + 2;\n"}, {"a.pl": "print 2 +;\n"}
    found = await reach(new, "perl", old, "cat a.pl | perl | grep 4", named=False)
    assert (found.proves, found.unmeasured) == (True, ("a.pl",))
    assert not (await reach(new, "perl", old, "cat a.pl | perl -c")).proves


async def test_a_missing_import_is_a_fix_beside_a_function_that_its_test_misses(reach):
    code = BUGGY + "\n\ndef root(n):\n    return math.sqrt(n)\n"
    new = {"sums.py": "import math\n" + code + THIRD, "test_sums.py": with_test("assert sums.root(4) == 2")}
    assert (await reach(new, old=OLD | {"sums.py": code})).proves


async def test_a_test_of_file_times_proves_nothing(reach):
    test = with_test("import os; assert os.path.getmtime('sums.py') <= os.path.getmtime('test_sums.py')")
    assert not (await reach({"sums.py": FIXED, "test_sums.py": test})).proves


async def test_code_is_untested_whatever_its_name_or_place(reach):
    branch = BUGGY + "\n\nif not half:\n    LIMIT = 1\nif __name__ == '__main__':\n    half(1)\n"
    new = {"sums.py": branch, "app/conf.py": THIRD, "A.vue": "<script/>", "run": "#!/bin/sh\n", "docs/conf.py": "a = 1"}
    new["a.bench.js"] = "f()"
    assert sorted((await reach(new, fixed=None)).untested) == ["A.vue", "app/conf.py", "run", "sums.py"]


async def test_many_functions_that_only_old_tests_run_are_one_gap(reach):
    more = "".join(f"\n\ndef f{n}(n):\n    return n * 2\n" for n in range(3))
    tests = HEAD + EVEN + "        sums.f0(sums.f1(sums.f2(1)))\n"
    new = {"sums.py": FIXED + more.replace("* 2", "+ n"), "test_sums.py": tests + ODD}
    found = await reach(new, old={"sums.py": BUGGY + more, "test_sums.py": tests})
    assert gaps(found) == [(10, "only_old_tests")]


@pytest.mark.parametrize(
    ("new", "why"),
    [
        ({"sums.py": '"""Sums."""\n' + BUGGY.replace("n // 2", "(\n n//2  # half\n)")}, "no_code_changed"),
        ({"sums.py": "\n\n".join(reversed(BUGGY.split("\n\n\n")))}, "no_code_changed"),
        ({"requirements.txt": "rich\n"}, "dependencies_changed"),
        ({"package.json": '{"dependencies": {"a": "1"}}'}, "dependencies_changed"),
        ({"package.json": '{"dependencies": {"a": "1"}, "main": "b.js"}'}, "tests_pass_both_ways"),
    ],
)
async def test_where_no_code_changed_nothing_runs(reach, new, why):
    found = await reach(new, fixed=None)
    assert (found.why, found.gaps, reach.runs) == (why, (), [])


async def test_a_statement_that_can_go_unnoticed_is_only_run(reach):
    code = BUGGY + "\n\ndef add(items):\n    items.append(1)\n"
    found = await reach({"sums.py": code, "test_sums.py": with_test("sums.add([])")}, faults=9)
    assert gaps(found) == [(10, "not_noticed")] and found.lines["sums.py"]["run"] == (10,)


@pytest.mark.parametrize(("moved", "kinds"), [("", ["test_weakened"]), (DOUBLES.replace("==", "* 1 =="), [])])
async def test_a_dropped_assertion_is_a_finding_unless_another_test_takes_it_over(reach, moved, kinds):
    found = await reach({"sums.py": FIXED, "test_sums.py": HEAD + EVEN + ODD + moved}, faults=9)
    assert ([finding.kind for finding in found.findings], found.gaps) == (kinds, ())


@pytest.mark.parametrize(("now", "kinds"), [("", ["suspect"]), (DOUBLES.replace("== 8", "in (8,)"), [])])
async def test_with_no_fault_only_a_test_that_itself_asserts_less_is_suspect(reach, now, kinds):
    old = OLD | {"test_sums.py": OLD["test_sums.py"] + ODD.replace("1.5", "1")}
    found = await reach({"test_sums.py": HEAD + EVEN + now}, None, old)
    assert [gap.kind for gap in found.gaps] == kinds


@pytest.mark.parametrize(
    ("body", "is_suspect"),
    [
        ("if n == 333:\n        return 111", True),
        ("try:\n        return n // 3\n    except Exception:\n        return 0", True),
        ("try:\n        return n // 3\n    except Exception as error:\n        return error", False),
    ],
)
async def test_code_that_fits_a_test_or_hides_errors_is_suspect(reach, body, is_suspect):
    code = f"{BUGGY}\n\ndef third(n):\n    {body}\n"
    found = await reach({"sums.py": code, "test_sums.py": with_test("assert sums.third(333) == 111")})
    assert ("suspect" in [gap.kind for gap in found.gaps]) == is_suspect


async def test_what_cannot_be_traced_is_not_measured_and_keeps_its_proof(reach):
    objects = with_test("assert 'posix' not in open('sums.py').read() and sums.half(3) == 1.5")
    found = await reach({"sums.py": FIXED + THIRD, "test_sums.py": objects, "a.zig": "x"})
    assert found.proves and "a.zig" in found.unmeasured and "a.zig" in found.not_known[0]


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
async def test_in_node_an_old_test_in_the_same_file_lends_no_proof(reach):
    code = "exports.twice = (n) => n * 2;\n"
    head = "const test = require('node:test'), sums = require('./sums');\ntest('twice', () => { sums.twice(1); });\n"
    new = {
        "sums.js": code.replace("* 2", "+ n") + "exports.third = (n) => n / 4;\n",
        "a.test.js": head + "test('has third', () => { sums.third.name; });\n",
    }
    found = await reach(new, "third", {"sums.js": code, "a.test.js": head}, "node --test")
    assert (found.why, gaps(found)) == ("tests_miss_the_change", [(2, "not_run")])
