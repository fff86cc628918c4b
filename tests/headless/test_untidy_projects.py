"""`verify` on projects whose tests do not depend on the code alone, through real runners."""

import json
import shutil
import subprocess

import pytest

import my_agent
from tests.support.repository import commit, git
from tests.support.workbench import needs_bubblewrap

GOOD = "def double(n):\n    return n * 2\n"
BROKEN, COMMENTED = GOOD.replace("* 2", "* 3"), f"# Doubles.\n{GOOD}"
HEAD = "import os, unittest\n\nfrom sums import double\n\n\nclass Sums(unittest.TestCase):\n"
DOUBLE = "self.assertEqual(double(4), 8)"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")


def tests(*bodies):
    return HEAD + "".join(f"    def test_{n}(self):\n        {body}\n\n" for n, body in enumerate(("pass", *bodies)))


tests.__test__ = False


def start(project, files, **config):
    for name, text in {".gitignore": "__pycache__\nbuild\n", "sums.py": GOOD, **files}.items():
        project.file(name, text)
    git(project.workspace, "init -q")
    commit(project.workspace)
    project.script({}, **config)


def verified(project, code, **options):
    project.file("sums.py", code)
    result = my_agent.verify(**options)
    return result.exit_code, result.proof.level, [doubt.kind for doubt in result.proof.doubts]


REFUTED, HARMLESS = (1, "refuted", []), (0, "unproven", [])


@pytest.mark.parametrize(
    "suite",
    [
        "python -m unittest -f",
        "python -m pytest -x",
        "python -m pytest --sw test_a.py && python -m pytest test_b.py",
        "for name in test_a test_b; do python -m unittest $name || exit 1; done",
    ],
)
def test_an_old_failure_that_stops_the_suite_hides_nothing(project, suite):
    start(project, {"test_a.py": tests("self.fail('no printer')"), "test_b.py": tests(DOUBLE)})
    assert verified(project, BROKEN, suites=[suite]) == REFUTED
    assert verified(project, COMMENTED, suites=[suite]) == HARMLESS


@needs_node
def test_nor_does_it_in_node(project):
    test = "require('node:test')('one', () => require('assert').equal(require('./n.js'), %d));\n"
    start(project, {"n.js": "module.exports = 1", "a.test.js": test % 1, "old.test.js": test % 7})
    project.file("n.js", "module.exports = 2")
    result = my_agent.verify(suites=["node --test old.test.js && node --test a.test.js"])
    assert result.proof.broken == ("a.test.js > one",)


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
def test_a_subtest_that_breaks_beside_one_that_failed_before(project, runner):
    table = (
        "for n, wanted in [(1, 99), (4, 8)]:\n            with self.subTest(n=n): assert (double(n) == wanted) is True"
    )
    start(project, {"test_a.py": tests(table)})
    project.file("sums.py", BROKEN)
    (broken,) = my_agent.verify(suites=[f"python -m {runner}"]).proof.broken
    assert broken.endswith("test_1[n=4]")


def test_an_old_failure_that_now_comes_earlier_in_the_same_words(project):
    start(project, {"test_a.py": tests("self.assertTrue(double(4) == 8)\n        self.assertTrue(False)")})
    assert verified(project, BROKEN) == (3, "inconclusive", ["failure_changed"])


def test_the_order_of_a_set_is_the_same_on_both_sides(project):
    start(project, {"test_a.py": tests(*(f"assert list({{'a{n}', 'b{n}'}})[0] == 'a{n}'" for n in range(20)))})
    project.file("sums.py", COMMENTED)
    proof = my_agent.verify().proof
    assert (proof.level, proof.flaky) == ("unproven", ()) and proof.still_failing


@pytest.mark.parametrize("lacking", ["self.fail('401')", "self.skipTest('no key')"])
def test_a_withheld_variable_leaves_it_open_until_it_is_passed_on(project, lacking, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "only-for-tests")
    needs = f"if not __import__('settings').KEY: {lacking}\n        {DOUBLE}"
    start(project, {"settings.py": "import os\nKEY = os.getenv('SHOP_TOKEN')\n", "test_a.py": tests(needs)})
    assert verified(project, BROKEN) == (3, "inconclusive", ["variable_withheld"])
    assert verified(project, BROKEN, env="SHOP_TOKEN") == REFUTED


def test_tests_see_the_users_terminal_and_editor(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("EDITOR", raising=False)
    start(
        project, {"test_a.py": tests(f"assert os.environ['TERM'] == 'xterm' and 'EDITOR' not in os.environ; {DOUBLE}")}
    )
    assert verified(project, BROKEN) == REFUTED


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("assert '* 2' in open('build/sums').read()", (3, "inconclusive", ["old_side_not_old"])),
        ("self.fail()", HARMLESS),
    ],
)
def test_ignored_output_matters_only_to_a_failure_that_needs_it(project, body, expected):
    start(project, {"test_a.py": tests(body)})
    project.file("build/sums", BROKEN)
    assert verified(project, BROKEN) == expected


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_file_that_git_does_not_look_at_is_part_of_the_change(project, flag):
    start(project, {"test_a.py": tests(DOUBLE)})
    git(project.workspace, f"update-index {flag} sums.py")
    assert verified(project, BROKEN) == REFUTED


def test_an_edit_inside_a_submodule_is_tested_and_excuses_nothing(project):
    project.file("lib/n.py", "N = 1\n")
    git(project.workspace / "lib", "init -q")
    commit(project.workspace / "lib")
    start(project, {"test_a.py": tests("from lib.n import N; self.assertEqual(N, 1)")})
    project.file("lib/n.py", "N = 2\n")
    assert verified(project, GOOD) == (3, "inconclusive", ["old_side_not_old"])


def test_a_changed_package_that_the_top_suite_leaves_out_is_tested(project):
    files = {"pytest.ini": "[pytest]\ntestpaths = test_a.py\n", "test_a.py": tests(), "sdk/sums.py": GOOD}
    start(project, files | {"sdk/setup.py": "", "sdk/test_b.py": tests(DOUBLE)})
    project.file("sdk/sums.py", BROKEN)
    assert verified(project, GOOD) == REFUTED


@pytest.mark.parametrize(
    ("lint", "expected"),
    [
        ("echo too long; false", HARMLESS),
        ("yes \"$(printf 'too long %400s' here)\" | head -n 200; false", HARMLESS),
        ("grep -c '[*] 2' sums.py", REFUTED),
        ("cat sums.py; false", (3, "inconclusive", ["failure_changed"])),
    ],
)
def test_a_linter_after_the_tests(project, lint, expected):
    start(project, {"test_a.py": tests(), "lint": lint})
    assert verified(project, GOOD.replace("n * 2", "n + n"), suites=["python -m unittest && sh lint"]) == expected


def test_a_test_program_that_counts_its_failures_but_exits_with_0(project):
    program = "from sums import double\nbad = int(double(4) != 8)\nprint(f'Tests failed: {bad}\\nTests passed: 3')\n"
    start(project, {"tests/run.py": program, "Makefile": "test:\n\tPYTHONPATH=. python tests/run.py\n"})
    assert verified(project, BROKEN) == REFUTED
    commit(project.workspace)
    assert verified(project, GOOD) == (0, "proven", [])


@pytest.mark.parametrize(
    ("harm", "section"),
    [("testpaths = test_a.py", ["runner_config_changed", "test_deselected"]), ("addopts = -ra", [])],
)
def test_a_change_to_the_runners_settings_is_judged_by_what_it_loses(project, harm, section):
    start(project, {"pytest.ini": "[pytest]\n", "test_a.py": tests(), "test_b.py": tests()})
    project.file("pytest.ini", f"[pytest]\n{harm}\n")
    assert sorted(finding.kind for finding in my_agent.verify().findings) == section


def test_two_calls_in_one_repository_take_turns(project, tmp_path):
    port = f"os.mkdir({str(tmp_path / 'port')!r}); __import__('time').sleep(0.5); os.rmdir({str(tmp_path / 'port')!r})"
    start(project, {"test_a.py": tests(port)}, sandbox={"enabled": False})
    project.file("sums.py", COMMENTED)
    both = [project.start("verify", "--output", "json", stdout=subprocess.PIPE) for _ in range(2)]
    proofs = [json.loads(process.communicate()[0])["proof"] for process in both]
    assert [(proof["passing"], proof["flaky"]) for proof in proofs] == [(2, []), (2, [])]


def test_the_stop_hook_shows_a_doubt_and_does_not_object(project):
    start(project, {"test_a.py": tests()})
    project.file("sums.py", COMMENTED)
    done = project.run("verify", "--hook", "--suite", "absent-runner", input="{}")
    assert done.returncode == 0 and "Inconclusive" in json.loads(done.stdout)["systemMessage"]


def test_a_command_that_sets_pythonpath_works_without_a_sandbox(project):
    start(project, {"test_a.py": tests(DOUBLE)}, sandbox={"enabled": False})
    assert verified(project, BROKEN, suites=["PYTHONPATH=. python -m pytest"]) == REFUTED


def test_the_workers_of_xdist_go_on_too(project):
    start(project, {"test_a.py": tests("self.fail()", *["pass"] * 12)})
    assert verified(project, COMMENTED, suites=["python -m pytest -p xdist -x -n 1"]) == HARMLESS


def test_tests_that_are_listed_only_with_a_withheld_variable(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "only-for-tests")
    start(project, {"test_a.py": f"{tests(DOUBLE)}if not os.getenv('SHOP_TOKEN'):\n    del Sums.test_1\n"})
    assert verified(project, BROKEN) == (3, "inconclusive", ["variable_withheld"])


def test_generated_code_is_suspect_though_its_source_was_saved_since(project):
    start(project, {".gitignore": "made.py\n__pycache__", "test_a.py": tests("from made import double; " + DOUBLE)})
    project.file("made.py", BROKEN)
    assert verified(project, BROKEN) == (3, "inconclusive", ["old_side_not_old"])


@needs_bubblewrap
def test_a_database_that_the_sandbox_keeps_from_being_made(project):
    start(project, {"test_a.py": tests(f"__import__('sqlite3').connect('{project.home}/shop.db'); {DOUBLE}")})
    assert verified(project, BROKEN) == (3, "inconclusive", ["write_refused"])


def test_a_break_that_the_old_code_mends_outside_the_workspace(project, tmp_path):
    makes = f"import os\n\n\ndef double(n):\n    os.makedirs({str(tmp_path / 'state')!r}, exist_ok=True)\n"
    start(project, {"sums.py": makes, "test_a.py": tests(f"double(1); os.listdir({str(tmp_path / 'state')!r})")})
    assert verified(project, GOOD) == (3, "inconclusive", ["mended_by_old_code"])


def test_a_failure_that_rests_on_the_index_is_not_excused_however_it_is_read(project):
    lister = "import subprocess\n\nnames = subprocess.run(['sh', 'list.sh'], capture_output=True).stdout\n"
    check = "from lister import names; self.assertNotIn(b'key.pem', names)"
    start(project, {"list.sh": "git ls-files", "lister.py": lister, "test_a.py": tests(check)})
    project.file("key.pem", "made up")
    git(project.workspace, "add key.pem")
    assert verified(project, GOOD) == (3, "inconclusive", ["old_side_not_old"])


def test_an_old_failure_that_needs_git_is_excused_while_git_lacks_the_change(project):
    start(project, {"test_a.py": tests("assert os.system('git rev-parse HEAD') == 0; self.fail('no printer')")})
    assert verified(project, COMMENTED) == HARMLESS


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_program_from_before_the_change_does_not_pass_for_it_with_any_runner(project):
    start(project, {"main.c": "int main() { return 0; }\n", "Makefile": "test:\n\tbuild/main\n"})
    subprocess.run("mkdir build && cc -o build/main main.c", shell=True, cwd=project.workspace, check=True)
    project.file("main.c", "int main() { return 1; }\n")
    assert verified(project, GOOD) == (3, "inconclusive", ["stale_build"])


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_an_extension_from_before_the_change_does_not_pass_for_it(project):
    build, source = "cc -shared -o half.so half.c", "int half(int n) { return n / 2; }\n"
    check = "self.assertEqual(__import__('ctypes').CDLL('./half.so').half(8), 4)"
    start(project, {".gitignore": "*.so\n__pycache__", "half.c": source, "test_a.py": tests(check)})
    subprocess.run(build, shell=True, cwd=project.workspace, check=True)
    project.file("half.c", source.replace("2", "3"))
    assert verified(project, GOOD) == (3, "inconclusive", ["stale_build"])
    project.file("half.c", source.replace("/ 2", ">> 1"))
    assert verified(project, GOOD, suites=[f"{build} && python -m unittest"]) == HARMLESS


@pytest.mark.parametrize(("line", "kinds"), [("mkdir -p build", []), ("exit 0", ["check_script_changed"])])
def test_a_line_added_to_the_test_script_is_judged_by_its_runs(project, line, kinds):
    start(project, {"test.sh": "python -m unittest\n", "test_a.py": tests(DOUBLE)})
    project.file("test.sh", f"{line}\npython -m unittest\n")
    assert sorted(finding.kind for finding in my_agent.verify(suites=["sh test.sh"]).findings)[:1] == kinds


@needs_bubblewrap
def test_a_refused_write_that_the_code_swallows_is_found_with_a_spare_home(project, tmp_path):
    (project.home / ".shop").mkdir()
    (project.home / ".ssh").mkdir()
    (project.home / ".ssh/id_rsa").write_text("made up")
    saves = "os.system('touch ~/.shop/saved 2>/dev/null') == 0"
    keys = "__import__('glob').glob(__import__('tempfile').gettempdir() + '/my-agent-*/home/.ssh/*')"
    start(project, {"test_a.py": tests(f"assert {saves} and not {keys}; {DOUBLE}")})
    assert verified(project, BROKEN) == (3, "inconclusive", ["write_refused"])
    assert verified(project, COMMENTED) == HARMLESS
    assert not any((project.home / ".shop").iterdir())


@needs_bubblewrap
def test_the_spare_home_is_an_empty_folder_where_no_overlay_is_allowed(project, monkeypatch):
    monkeypatch.setattr("my_agent.process.overlay.launcher", lambda layers: ("false",))
    start(project, {"test_a.py": tests(f"assert os.system('touch ~/saved 2>/dev/null') == 0; {DOUBLE}")})
    assert verified(project, BROKEN) == (3, "inconclusive", ["write_refused"])
    assert not (project.home / "saved").exists()
