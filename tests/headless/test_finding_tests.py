"""`verify` with no flag, where the first guess is wrong or not enough."""

import json
import shutil

import pytest

from tests.support.repository import BROKEN, BUGGY, DOUBLE, FIXED, HEAD, commit, git

SUMS = {"sums.py": BUGGY, "test_sums.py": HEAD + DOUBLE}


def changed(project, old, new):
    for name, text in old.items():
        project.file(name, text)
    git(project.workspace, "init -q -b main")
    commit(project.workspace)
    for name, text in new.items():
        project.file(name, text)
    return verify(project)


def verify(project):
    done = project.run("verify", "--output", "json")
    return done.returncode, json.loads(done.stdout), done.stderr


def commands(result):
    return [check["command"] for check in result["checks"]]


def test_a_demo_does_not_hide_the_real_suite(project):
    code, result, told = changed(project, SUMS | {"Makefile": "test:\n\tpython sums.py\n"}, {"sums.py": BROKEN})
    assert (code, result["proof"]["broken"]) == (1, ["test_sums.Sums.test_double"])
    assert "Trying `python -m unittest`: test_sums.py holds tests." in told


def test_a_command_that_never_worked_is_passed_over_and_remembered(project):
    code, result, told = changed(project, SUMS | {"Makefile": "test:\n\tabsent-linter\n"}, {"sums.py": FIXED})
    assert (code, commands(result)) == (0, ["python -m unittest"]) and "make test" in told
    code, _, told = verify(project)
    assert code == 0 and "make test" not in told


def test_a_command_that_the_change_broke_is_not_passed_over(project):
    make = "test:\n\tgrep -q // sums.py\n\tpython -m unittest\n"
    code, result, _ = changed(project, SUMS | {"Makefile": make}, {"sums.py": FIXED})
    assert (code, commands(result)) == (1, ["make test"])


def test_if_none_works_it_says_what_was_tried_though_a_demo_passes(project):
    files = {"test_sums.py": "import absent\n\ndef test_a(): ...\n", "Makefile": "test:\n\tpython sums.py\n"}
    code, result, _ = changed(project, SUMS | files, {"sums.py": BROKEN})
    assert (code, result["reason"]) == (2, "no_tests") and "`make test`; `python -m pytest -q`" in result["message"]


@pytest.mark.parametrize(("old", "expected"), [("import absent\n", 2), ("", 1)])
def test_a_new_file_that_does_not_load_refutes_only_where_some_test_works(project, old, expected):
    test = "def test_a(): ...\n"
    assert changed(project, {"test_a.py": old + test}, {"test_b.py": f"import absent\n{test}"})[0] == expected


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_a_go_package_that_does_not_build_is_listed_once(project):
    test = 'package a\nimport "testing"\nfunc Test{}(t *testing.T) {{}}\n'
    files = {"go.mod": "module shop\n", "a.go": "package a\n"} | {f"{name}_test.go": test.format(name) for name in "XY"}
    code, result, _ = changed(project, files, {"a.go": "package a\nvar a = absent\n"})
    assert (code, len(result["proof"]["broken"]), result["proof"]["failing"]) == (1, 2, ["X_test.go"])


def test_a_folder_outside_testpaths_is_tested_and_an_example_raises_no_alarm(project):
    files = {"pytest.ini": "[pytest]\ntestpaths = tests\n", "tests/test_a.py": "def test_a(): ...\n"}
    files |= {"examples/app/Makefile": "test:\n\tabsent\n", "examples/app/test.sh": ""}
    files |= {f"plugin/{name}": text for name, text in SUMS.items()}
    code, result, _ = changed(project, files, {"plugin/sums.py": BROKEN, "examples/app/a.sh": "true\n"})
    assert (code, commands(result)) == (1, ["python -m pytest -q", "python -m pytest -q ./plugin"])


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_each_side_builds_what_its_tests_read(project):
    scripts = {"build": "mkdir -p dist && cp one.js dist/", "test": "node --test"}
    test = "require('node:test')('one', () => require('assert').equal(require('./dist/one.js'), 1));\n"
    files = {"package.json": json.dumps({"scripts": scripts}), "one.test.js": test, ".gitignore": "dist\n"}
    files |= dict.fromkeys(("one.js", "dist/one.js"), "module.exports = 1;\n")
    code, result, _ = changed(project, files, {"one.js": "module.exports = 2;\n"})
    assert (code, len(result["proof"]["broken"])) == (1, 1)
