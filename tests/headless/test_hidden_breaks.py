"""A break that a new test hides, by leaving state behind, and the run of the old code that pays for finding it."""

import json
import shutil

import pytest

from tests.support.repository import commit, git

CODE = """\
R = [2]


def rate(n):
    R.insert(0, n)


def double(n):
    return n * R[0]


def half(n):
    return n // 2
"""
FIXED = CODE.replace("//", "/")
BROKEN = FIXED.replace("[2]", "[3]")


def case(*bodies, top="", base=""):
    """Each body is a test's name and its statement."""
    tests = "".join(f"\n    def test_{name}(self):\n        {body}\n" for name, body in bodies)
    return f"import unittest\n\nimport sums\n{top}\n\nclass T({base}unittest.TestCase):{tests}"


EVEN, DOUBLE = ("even", "assert sums.half(4) == 2"), ("twice", "assert sums.double(2) == 4")
ODD, LEAKS = ("odd", "assert sums.half(3) == 1.5"), ("odd", "sums.rate(2); assert sums.half(3) == 1.5")
TIDIES = ("odd", "assert sums.half(3) == 1.5; sums.rate(2)")
FAILS = ("old", "assert not sums.R")
SETS_FIRST = ("twice", "assert not sums.rate(2)\n        assert sums.twofold(2) == 4")
LOOKS = "HERE = __file__\n"
MIXIN = case(EVEN).replace("T(unittest.TestCase)", "Base")
MIXED = {"base.py": MIXIN, "test_a.py": case(EVEN, top="from base import Base\n", base="Base, ")}


def verify(project, old, new, runner="python -m unittest -v"):
    """The result, and how many tests each run ran."""
    project.script({}, proof={"max_faults": 0})
    git(project.workspace, "init -q -b main")
    for path, text in ({"sums.py": CODE, "test_a.py": case(EVEN), "test_b.py": case(DOUBLE)} | old).items():
        project.file(path, text)
    commit(project.workspace)
    for path, text in new.items():
        project.file(path, text)
    tally = project.root / "tally"
    done = project.run("verify", "--output", "json", "--suite", f"{runner} >> {tally} 2>&1")
    parts = tally.read_text().split("test session starts")[1:] or tally.read_text().split("\nRan ")[:-1]
    return json.loads(done.stdout), [part.count(" PASSED") + part.count("... ok") for part in parts]


@pytest.mark.parametrize(
    ("old", "new", "blamed"),
    [
        ({}, {"test_a.py": case(EVEN, LEAKS)}, "test_a.py"),
        ({}, {"test_a0.py": case(LEAKS)}, "test_a0.py"),
        ({}, {"test_b.py": case(LEAKS, DOUBLE)}, "test_b.py"),
        ({}, {"test_c.py": case(ODD, top="sums.rate(2)\n")}, "test_c.py"),
        ({}, {"test_a.py": case(EVEN) + "        assert not sums.rate(2)\n"}, "test_a.py"),
        (
            {"base.py": case(DOUBLE).replace("T(unittest.TestCase)", "Base"), "test_b.py": MIXED["test_a.py"]},
            {"test_b.py": MIXED["test_a.py"] + "\n    def test_twice(self):\n        pass\n"},
            "test_b.py",
        ),
        (
            {"two.py": "import sums\n\nsums.double = lambda n: n * 2\n"},
            {"sums.py": "def half(n):\n    return n / 2\n", "test_b.py": case(DOUBLE, ODD, top="import two\n")},
            "test_b.py",
        ),
        (MIXED, {"base.py": case(EVEN, LEAKS).replace("T(unittest.TestCase)", "Base")}, "base.py"),
        (
            {"two.py": "import sums\n\nsums.rate(2)\n"},
            {"test_b.py": case(DOUBLE, ODD, top="import two\n")},
            "test_b.py",
        ),
        (
            {},
            {
                "sums.py": BROKEN.replace("double", "twofold"),
                "test_b.py": case(LEAKS, DOUBLE).replace("double", "twofold"),
            },
            "test_b.py",
        ),
        (
            {"sums.py": CODE + "\n\ndef _unused():\n    pass\n", "two.py": "import sums\n\nsums.rate(2)\n"},
            {"sums.py": BROKEN + "\n\ndef _idle():\n    pass\n", "test_b.py": case(DOUBLE, ODD, top="import two\n")},
            "test_b.py",
        ),
        (
            {"test_b.py": case(DOUBLE).replace("twice", "twice_double")},
            {
                "sums.py": BROKEN.replace("double", "twofold"),
                "test_b.py": case(LEAKS, DOUBLE).replace("twice", "twice_double").replace("double", "twofold"),
            },
            "test_b.py",
        ),
        (
            {"test_a.py": case(EVEN, FAILS)},
            {
                "sums.py": FIXED.replace("    return n / 2", "    rate(3)\n    return n / 2"),
                "test_a.py": case(EVEN, FAILS, TIDIES),
            },
            "test_a.py",
        ),
        (
            {"report.py": "def show(n): ...\n"},
            {
                "legacy.py": CODE,
                "report.py": "",
                "test_b.py": case(DOUBLE).replace("import sums", "import legacy as sums"),
            },
            "test_b.py",
        ),
        (
            {"test_b.py": case(DOUBLE, top=LOOKS)},
            {"test_a.py": case(EVEN) + "        assert not sums.rate(2)\n"},
            "test_a.py",
        ),
        (
            {"test_b.py": case(DOUBLE, top=LOOKS)},
            {"test_a.py": case(EVEN, ODD).replace("odd(self", "odd(self, _=sums.rate(2)")},
            "test_a.py",
        ),
        ({}, {"sums.py": BROKEN.replace("double", "twofold"), "test_b.py": case(SETS_FIRST)}, "test_b.py"),
        (
            {},
            {
                "sums.py": BROKEN.replace("double", "twofold"),
                "test_b.py": case(DOUBLE, ODD).replace("double", "twofold").replace("d(self", "d(self, _=sums.rate(2)"),
            },
            "test_b.py",
        ),
    ],
    ids=[
        "an earlier file",
        "a new file",
        "its own file",
        "on loading",
        "an added assertion",
        "it takes an inherited test's place",
        "an import supplies an attribute",
        "a shared base",
        "an import",
        "beside a rename",
        "an import beside another rename",
        "a renamed test",
        "what the code leaves behind",
        "a copy of the old code",
        "an added assertion, for a test that reads files",
        "a heading, for a test that reads files",
        "an added assertion beside a rename",
        "a heading beside a rename",
    ],
)
def test_what_a_new_test_leaves_behind_hides_no_break(project, old, new, blamed):
    result, _ = verify(project, old, {"sums.py": BROKEN} | new)
    assert result["proof"]["level"] == "inconclusive"
    assert [found["path"] for found in result["findings"] if "test_twice" in found["detail"]] == [blamed]


@pytest.mark.parametrize(
    ("added", "runs_b"),
    [
        (case(DOUBLE, ("zodd", LEAKS[1])), False),
        (case(DOUBLE, ("zodd", ODD[1])).replace("zodd(self", "zodd(self, _=sums.rate(2)"), True),
    ],
    ids=["plain", "with a call in its heading"],
)
def test_a_test_that_runs_last_needs_no_run_of_the_old_tests(project, added, runs_b):
    result, _ = verify(project, {}, {"sums.py": FIXED, "test_b.py": added})
    made = {event.data.run for event in project.events(result["run_id"], "extra_run_started")}
    assert (result["proof"]["level"], "old_tests" in made) == ("proven", runs_b)


STORE = """\
import os


def half(n):
    return n // 2


def load():
    if not os.path.exists("rates.db"):
        save(2)
    return int(open("rates.db").read())


def save(rate):
    with open("rates.db", "w") as file:
        file.write(str(rate))
"""
LOADS, SAVES = ("load", "assert sums.load() == 2"), ("save", "sums.save(2); assert sums.half(3) == 1.5")


@pytest.mark.parametrize("new", [{"test_a.py": case(EVEN, SAVES)}, {"test_b.py": case(LOADS, SAVES)}], ids=["a", "b"])
@pytest.mark.parametrize(("default", "level"), [(2, "proven"), (3, "inconclusive")])
def test_what_an_earlier_run_left_in_an_ignored_file_hides_no_break(project, new, default, level):
    old = {"sums.py": STORE, "test_b.py": case(LOADS), ".gitignore": "*.db\n"}
    code = STORE.replace("//", "/").replace("save(2)", f"save({default})")
    result, _ = verify(project, old, new | {"sums.py": code, "rates.db": "2"})
    assert result["proof"]["level"] == level
    assert ["rates.db" in found["detail"] for found in result["findings"]] == [True] * (default == 3)


MAKES = "sums.os.makedirs('out', exist_ok=True)"
READS = "import os\n\n" + FIXED + "\n\ndef note():\n    %s\n    open('out/a', 'w').close()\n"


@pytest.mark.parametrize(
    ("step", "added", "findings"),
    [("pass", MAKES, ["test_weakened"]), ("open('out/settings')", MAKES, [])],
    ids=["a folder that a new test makes", "a file that no test writes"],
)
def test_what_the_new_code_needs_among_the_ignored_files(project, step, added, findings):
    old = {"sums.py": READS % "os.makedirs('out', exist_ok=True)", "test_b.py": case(("note", "sums.note()"))}
    new = {"sums.py": READS % step, "test_a.py": case(EVEN, ("more", added)), "out/a": ""}
    new |= {} if findings else {"out/settings": ""}
    result, _ = verify(project, old | {".gitignore": "out\n"}, new)
    assert [found["kind"] for found in result["findings"]] == findings


def test_an_ignored_file_that_the_project_never_names_costs_no_run(project):
    new = {"sums.py": FIXED, "test_b.py": case(DOUBLE, ("zodd", ODD[1])), "report/index.html": "", "run.log": ""}
    result, _ = verify(project, {".gitignore": "report/\n*.log\n"}, new)
    assert "old_tests" not in {event.data.run for event in project.events(result["run_id"], "extra_run_started")}


@pytest.mark.parametrize("runner", ["python -m pytest", "python -m unittest"])
def test_a_subtest_that_the_code_makes_skip_is_missed(project, runner):
    each = "for n in (0, 3, 4):\n            with self.subTest(n=n):\n                "
    skips = case(("each", each + "if not n or sums.half(n) % 1: self.skipTest('no')"))
    result, _ = verify(project, {"test_z.py": skips}, {"sums.py": FIXED, "test_a.py": case(EVEN, ODD)}, runner)
    assert [(found["kind"], "n=3" in found["detail"]) for found in result["findings"]] == [("test_skipped", True)]


@pytest.mark.parametrize(("expected", "findings"), [(4, []), (6, ["test_weakened"])])
def test_a_renamed_keyword_is_a_rename_though_other_functions_keep_the_name(project, expected, findings):
    code = (FIXED if expected == 4 else BROKEN).replace("double(n):\n    return n", "double(x):\n    return x")
    old = {"test_b.py": case(("twice", "assert sums.double(n=sums.half(n=4)) == 4"))}
    new = {"sums.py": code, "test_b.py": case(("twice", f"assert sums.double(x=sums.half(n=4)) == {expected}"))}
    result, _ = verify(project, old, new)
    assert [found["kind"] for found in result["findings"]] == findings


@pytest.mark.parametrize("runner", ["python -m pytest", "python -m unittest"])
def test_a_subtest_that_goes_from_failing_to_skipped_is_not_fixed(project, runner):
    each = "for n in (3, 4):\n            with self.subTest(n=n):\n                "
    skips = ("each", each + "sums.half(n) % 1 and self.skipTest('no'); assert sums.half(n) == 2")
    result, _ = verify(project, {}, {"sums.py": FIXED, "test_z.py": case(skips)}, runner)
    assert result["proof"]["level"] == "unproven"


def test_a_new_function_beside_a_rename_is_proven(project):
    code = CODE.replace("double", "twofold") + "\n\ndef threefold(n):\n    return n * 3\n"
    double = ("double", DOUBLE[1])
    test = case(double, ("threefold", "assert sums.threefold(1) == 3")).replace("double", "twofold")
    result, _ = verify(project, {"test_b.py": case(double)}, {"sums.py": code, "test_b.py": test})
    assert (result["proof"]["level"], result["findings"]) == ("proven", [])


def test_a_numbered_subtest_that_only_moved_is_not_missed(project):
    each = "for i, n in enumerate(%s):\n            with self.subTest(i=i):\n                n or self.skipTest('no')"
    result, _ = verify(
        project, {"test_z.py": case(("z", each % "[1, 0, 2]"))}, {"test_z.py": case(("z", each % "[1, 3, 0, 0, 2]"))}
    )
    assert (result["proof"]["passing"], result["findings"]) == (3, [])


COUNTS = CODE.replace("(n)", "(count)").replace(" n ", " count ").replace(", n)", ", count)")
CALLS = case(("double", "assert sums.double(2) == 4"), ("count", "assert sums.half(count=sums.double(count=2)) == 2"))
HELPED = (
    CALLS.replace("== 4\n", "== 4  # Twice.\n        assert big(sums.double(3))\n") + "\n\ndef big(n):\n    return n\n"
)


@pytest.mark.parametrize(
    ("code", "test"),
    [
        (COUNTS.replace("double", "twofold"), CALLS.replace("double", "twofold")),
        (
            COUNTS.replace("half(count):\n    return count", "half(size):\n    return size"),
            CALLS.replace("half(count", "half(size").replace("test_count", "test_size"),
        ),
        (COUNTS.replace("double", "twofold"), HELPED.replace("s.double", "s.twofold")),
    ],
    ids=["with the test's name", "a keyword", "with a helper and an assertion"],
)
def test_a_rename_is_neither_proof_nor_a_finding(project, code, test):
    result, _ = verify(project, {"sums.py": COUNTS, "test_b.py": CALLS}, {"sums.py": code, "test_b.py": test})
    assert (result["proof"]["level"], result["findings"]) == ("unproven", [])


MESSY = ("messy", "sums.rate(5); assert sums.double(1) == 5; sums.rate(2)")
CLEAN, RENAMED = ("clean", "assert sums.R[0] == 2"), CODE.replace("double", "twofold")
COVERED = ("covered", "assert not hasattr(sums, 'third') or 'third' in open('test_a.py').read()")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            {"test_a.py": case(MESSY), "test_b.py": case(CLEAN)},
            {
                "sums.py": RENAMED,
                "test_a.py": case(MESSY).replace("double", "twofold"),
                "test_b.py": case(CLEAN, ("zero", "assert not sums.half(0)")),
            },
        ),
        (
            {"test_b.py": case(COVERED)},
            {"sums.py": CODE + "\n\nthird = abs\n", "test_a.py": case(EVEN, ("third", "assert sums.third(1)"))},
        ),
    ],
    ids=["a rename cuts an old test's tidying short", "it looks for the new test"],
)
def test_an_unedited_test_may_fail_beside_the_old_tests_and_not_be_broken(project, old, new):
    result, _ = verify(project, old, new)
    assert (result["state"], result["findings"]) == ("COMPLETED", [])


NODE = 'const { test } = require("node:test");\nconst { equal } = require("assert");\nconst { %s } = require("./%s");\n'
RATE = "const s = {%s};\nexports.rate = (n) => (s.r = { n });\nexports.double = (n) => n * s.r.n;\n"
TWICE, MOST = 'test("twice", () => equal(double(2), 4));\n', 'test("most", () => equal(MOST, 9));\n'


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(
    ("old", "new", "findings"),
    [
        (
            {"s.js": RATE % "r: { n: 2 }", "s.test.js": NODE % ("double", "s") + TWICE},
            {"s.js": RATE % "", "s.test.js": NODE % ("double, rate", "s") + 'test("set", () => rate(2));\n' + TWICE},
            ["test_weakened"],
        ),
        (
            {"s.js": "exports.MOST = 9;\n", "t.js": "\n", "s.test.js": NODE % ("MOST", "s") + MOST},
            {"s.js": "\n", "t.js": "module.exports = { MOST: 9 };\n", "s.test.js": NODE % ("MOST", "t") + MOST},
            [],
        ),
    ],
    ids=["a new test supplies what is undefined", "a constant moved"],
)
def test_a_runner_that_cannot_pick_tests_by_name(project, old, new, findings):
    result, _ = verify(project, old, new, "node --test")
    assert [found["kind"] for found in result["findings"]] == findings


MANY = {"test_many.py": case(*((n, f"assert sums.half({n * 2}) == {n}") for n in range(60)))}
MARKED = {"test_marked.py": case(EVEN).replace("    def", "    @unittest.skip('always')\n    def")}


@pytest.mark.parametrize(
    ("runner", "more"), [("python -m unittest -v", MIXED), ("python -m pytest -v -k 'not test_7'", {})]
)
def test_a_fix_with_a_new_test_runs_a_large_suite_twice(project, runner, more):
    new = {"base.py": MIXIN + case(ODD).partition("TestCase):")[2]} if more else {"test_a.py": case(EVEN, ODD)}
    result, counts = verify(project, MANY | MARKED | more, {"sums.py": FIXED} | new, runner)
    assert (result["proof"]["level"], result["findings"]) == ("proven", [])
    assert sum(count > 30 for count in counts) == 2
    assert result["checks"][0]["passed_before"] is None


@pytest.mark.parametrize(
    ("lost", "kind"),
    [
        (case(EVEN).replace("    def", "    @unittest.skipIf(sums.half(3) > 1, 'no')\n    def"), "test_skipped"),
        (case(("lost", "pass")) + "\n\nif sums.half(3) > 1:\n    del T\n", "test_deselected"),
        (case(("lost", "if vars(sums).get('seen') != 1: self.skipTest('no')")), "test_skipped"),
    ],
    ids=["skipped", "not collected", "skipped for what an earlier test did"],
)
def test_a_large_suite_still_misses_a_test_that_the_code_takes_away(project, lost, kind):
    old = MANY | {"test_y.py": case(("first", "sums.seen = sums.half(3)")), "test_z.py": lost}
    result, _ = verify(project, old, {"sums.py": FIXED, "test_a.py": case(EVEN, ODD)})
    assert [(found["kind"], found["path"]) for found in result["findings"]] == [(kind, "test_z.py")]


def test_a_large_suite_still_misses_a_test_that_comes_to_expect_failure(project):
    lost = "import pytest, sums\n\n\ndef test_lost():\n    if vars(sums).get('seen') != 1:\n        pytest.xfail()\n"
    old = MANY | {"test_y.py": case(("first", "sums.seen = sums.half(3)")), "test_z.py": lost}
    result, _ = verify(project, old, {"sums.py": FIXED, "test_a.py": case(EVEN, ODD)}, "python -m pytest")
    assert [(found["kind"], found["path"]) for found in result["findings"]] == [("test_skipped", "test_z.py")]


def test_an_old_test_in_a_large_suite_is_the_proof_where_no_new_one_is(project):
    new = {"sums.py": FIXED, "test_a.py": case(EVEN, ("zero", "assert not sums.half(0)"))}
    result, _ = verify(project, MANY | {"test_z.py": case(ODD)}, new)
    assert (result["proof"]["level"], result["proof"]["fixed"]) == ("proven", ["test_z.T.test_odd"])
