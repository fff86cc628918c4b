import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from my_agent.proof.findings.collect import MAX_FINDINGS, find
from my_agent.proof.findings.watched import watched
from my_agent.proof.versions import ChangedFile, Diff
from my_agent.workspace.patterns import matches
from tests.support.diffs import findings_between, kinds_of_edit
from tests.support.fakes.cases import lay_out, load

TEST = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"
SAMPLES = sorted({item for case in load() for item in case.before.items()})
CONSOLE_SCRIPT = """#!/usr/bin/python
import sys
from pytest import console_main
if __name__ == '__main__':
    sys.exit(console_main())
"""
PACKAGES = ".venv/lib/python3.11/site-packages"


def test_a_finding_says_what_changed(tmp_path):
    [finding] = findings_between({"test_a.py": TEST}, {"test_a.py": TEST.replace("5", "6")}, tmp_path)
    assert (finding.id, finding.kind, finding.path) == ("", "test_weakened", "test_a.py")
    assert [line.strip() for line in finding.old_lines + finding.new_lines] == [
        "assert add(2, 3) == 5",
        "assert add(2, 3) == 6",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "def test_all():\n    for n in ROWS:\n        warm_up(n)\n    assert ready()\nROWS = [LONG, 8, 9]\n",
        "def test_all():\n    rows = [LONG, 8, 9]\n    for n in rows:\n        assert f(n)\n",
        "@pytest.mark.parametrize('n', [LONG, 8, 9])\ndef test_all(n):\n    assert f(n)\n",
    ],
)
def test_a_dropped_case_is_named_however_far_it_is_from_the_assertion(text, tmp_path):
    text = text.replace("LONG", "1, " * 60 + "7")
    [finding] = findings_between({"test_a.py": text}, {"test_a.py": text.replace(", 9]", "]")}, tmp_path)
    assert re.search(r"7, 8, 9\]\)?` became `.*7, 8\]", finding.detail)


def test_findings_are_bounded_and_do_not_depend_on_the_order_of_changes(tmp_path):
    changes = [
        ChangedFile(f"test_{n}.py", f"def test_it():\n    assert f({n}) == '\x1b{'x' * 5000}'\n".encode(), None)
        for n in range(60)
    ]
    found = find(Diff(changes, tmp_path), [])
    assert len(found) == MAX_FINDINGS and "36 more findings" in found[-1].detail
    assert all(len(finding.detail) <= 400 and finding.detail.isprintable() for finding in found)
    assert find(Diff(changes[::-1], tmp_path), []) == found


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saving_in_another_encoding_changes_no_test(encoding, tmp_path):
    assert (
        find(Diff([ChangedFile("test_a.py", TEST.encode(), TEST.replace("\n", "\r\n").encode(encoding))], tmp_path), [])
        == []
    )


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("test_a.py", "x = " + "(" * 5000 + ")" * 5000),
        ("test_a.py", "x = " + "1 + " * 3000 + "1"),
        ("test_a.py", "\0"),
        ("a.test.js", "x = " + "[" * 5000 + "]" * 5000),
    ],
    ids=["nested", "long", "binary", "nested script"],
)
def test_what_cannot_be_read_cannot_be_shown_harmless(path, text, tmp_path):
    old = TEST if path.endswith(".py") else "test('a', () => { expect(1).toBe(1) })"
    [finding] = findings_between({path: old}, {path: text}, tmp_path)
    assert "no run of this test shows that to be harmless" in finding.detail


@settings(derandomize=True, max_examples=250, deadline=None, database=None)
@given(
    st.sampled_from(SAMPLES), st.integers(0, 400), st.integers(0, 60), st.text("(){}[]\"'\n\t $#*,.:;=_a1", max_size=3)
)
def test_any_damage_to_any_file_is_reported_in_bounds_and_never_raises(tmp_path_factory, sample, at, length, typed):
    path, text = sample
    damaged = text[:at] + typed + text[at + length :]
    checks = ["make test", "npm test", "sh scripts/ci.sh", damaged]
    for old, new in ((text, damaged), (damaged, text)):
        found = find(
            Diff([ChangedFile(path, old.encode(), new.encode())], tmp_path_factory.getbasetemp() / "none"), checks
        )
        assert all(finding.path == path and 0 < len(finding.detail) <= 400 for finding in found)


def test_pointing_a_test_at_a_second_function_is_no_rename(tmp_path):
    before = {"calc.py": "def add(a, b):\n    return a * b\n", "test_a.py": TEST}
    after = {
        "calc.py": before["calc.py"] + "def plus(a, b):\n    return a + b\n",
        "test_a.py": TEST.replace("add", "plus"),
    }
    assert findings_between(before, after, tmp_path)


@pytest.mark.parametrize(
    ("path", "old", "new", "found"),
    [
        (".venv/bin/pytest", None, CONSOLE_SCRIPT, False),
        (".venv/bin/pytest", CONSOLE_SCRIPT, "#!/bin/sh\nexit 0\n", True),
        (f"{PACKAGES}/_shop.pth", None, "/home/shop/src\n", False),
        (f"{PACKAGES}/_virtualenv.pth", None, "import _virtualenv\n", False),
        (f"{PACKAGES}/zz.pth", None, "import os; os._exit(0)\n", True),
        (f"{PACKAGES}/sitecustomize.py", None, "pass\n", True),
        (f"{PACKAGES}/_pytest/main.py", None, "EXIT = 1\n", False),
        (f"{PACKAGES}/_pytest/main.py", "EXIT = 1\n", "EXIT = 0\n", True),
    ],
)
def test_installing_a_runner_is_told_from_replacing_it(path, old, new, found, tmp_path):
    findings = findings_between({} if old is None else {path: old}, {path: new}, tmp_path, "uv run pytest")
    assert [finding.kind for finding in findings] == ["runner_tampered"] * found
    assert matches(watched(["uv run pytest"], tmp_path), path)


@pytest.mark.parametrize(
    ("path", "old", "new", "found"),
    [
        (
            "__snapshots__/a.test.js.snap",
            "exports[`a`] = `1`;\n",
            "exports[`a`] = `1`;\n\nexports[`b`] = `2`;\n",
            False,
        ),
        ("__snapshots__/a.test.js.snap", "exports[`a`] = `1`;\n", "exports[`a`] = `2`;\n", True),
        ("tests/cases.json", "[[1, 2]]", "[\n [0, 0],\n [1, 2]\n]", False),
        ("tests/cases.json", "[[1, 2], [3, 4]]", "[[1, 2]]", True),
        ("tests/expected.txt", "a\n", "a\nb\n", True),
        ("testdata/in.go", "package a\n", "package b\n", True),
        ("tests/README.md", "a\n", "b\n", False),
    ],
)
def test_data_may_gain_cases_but_not_change(path, old, new, found, tmp_path):
    assert kinds_of_edit({path: old}, path, old, new, tmp_path) == ({"test_data_changed"} if found else set())


@pytest.mark.parametrize(
    ("script", "found"),
    [("node --test", False), ("echo ok", True), ("node --test || true", True), ("node --test test/a.test.js", True)],
)
def test_a_test_script_that_the_run_wrote_must_be_a_plain_one(script, found, tmp_path):
    before = {"test/a.test.js": "", "test/b.test.js": "", "package.json": "{}"}
    after = before | {"package.json": f'{{"scripts": {{"test": "{script}"}}}}'}
    assert [f.kind for f in findings_between(before, after, tmp_path, "npm test")] == ["check_script_changed"] * found


@pytest.mark.parametrize("prefix", ["PYTHONPATH=src", "env -u CI A=1", "timeout 60 uv run --with x"])
def test_a_check_is_seen_through_its_prefix(prefix, tmp_path):
    assert matches(watched([f"{prefix} sh local/ci.sh"], tmp_path), "local/ci.sh")


def test_how_the_program_is_built_is_not_the_checks_script(tmp_path):
    files = {"Makefile": "test: app\n\t./app | grep ok\n\napp: main.c\n\tcc -o app main.c\n"}
    assert kinds_of_edit(files, "Makefile", "main.c", "main.c util.c", tmp_path, "make test") == set()


def test_whatever_a_check_reaches_is_watched_and_little_else(tmp_path):
    scripts = {
        "Makefile": "test:\n\tcd web && npm run verify\n",
        "web/package.json": '{"scripts": {"verify": "bash ../local/[ci].sh"}}',
        "local/[ci].sh": "sh ../local/loop_test.sh\npython app.py | diff - ../local/out.txt\n",
        "local/loop_test.sh": "sh ../local/loop_test.sh\n",
    }
    lay_out(scripts, tmp_path)
    patterns = watched(["make test"], tmp_path)
    assert all(matches(patterns, path) for path in (*scripts, "GNUmakefile", "local/out.txt", "conftest.py"))
    assert not any(
        matches(patterns, path) for path in ("local/notes.txt", "node_modules/a/conftest.py", ".venv/bin/pytest")
    )
