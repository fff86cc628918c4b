import shutil
import sys

from my_agent.proof.runners.check_run import Options
from tests.support.runners import record, write

EVERY_KIND = """
    import os, unittest, pytest

    @pytest.fixture
    def bad_setup(): raise OSError("no database")
    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("still open")

    def test_passes(): print("PASSED test_a.py::test_made_up")
    def test_fails(): assert 1 == 2
    def test_setup(bad_setup): pass
    def test_teardown(bad_teardown): pass
    @pytest.mark.skip
    def test_skipped(): pass
    @pytest.mark.xfail
    def test_expected(): assert False
    @pytest.mark.xfail(strict=True)
    def test_unexpected(): pass
    @pytest.mark.parametrize("value", ["a::b", __file__])
    def test_each(value): pass
    class TestParts(unittest.TestCase):
        def test_parts(self):
            for n in (1, 2):
                with self.subTest(n): self.assertEqual(n, 2)
    def double(n):
        '''
        >>> double(2)
        4
        '''
        return 2 * n
"""
ONE_OF_EACH = "def test_good(): pass\ndef test_bad(): assert False\n"


def test_every_kind_of_outcome_in_a_subfolder(tmp_path):
    results, _ = record(tmp_path, "cd pkg && pytest --color=yes --doctest-modules", {"pkg/test_a.py": EVERY_KIND})
    assert {name.removeprefix("pkg/test_a.py::"): status for name, status in results.tests.items()} == {
        "test_a.double": "passed",
        "test_passes": "passed",
        "test_fails": "failed",
        "test_setup": "failed",
        "test_teardown": "failed",
        "test_skipped": "skipped",
        "test_expected": "skipped",
        "test_unexpected": "failed",
        "test_each[a::b]": "passed",
        "test_each[pkg/test_a.py]": "passed",
        "TestParts::test_parts": "failed",
        "TestParts::test_parts[1]": "failed",
        "TestParts::test_parts[2]": "passed",
    }
    assert set(results.files.values()) == {"pkg/test_a.py"}
    assert results.messages["pkg/test_a.py::test_setup"] == "OSError: no database"
    assert results.complete and not results.stopped_early


def test_a_file_that_does_not_import_interrupts_the_run(tmp_path):
    results, _ = record(tmp_path, "pytest", {"test_a.py": ONE_OF_EACH, "test_b.py": "import missing"})
    assert (results.tests, results.unloaded) == ({}, {"test_b.py"})
    assert results.complete and results.stopped_early
    assert results.is_unloaded("test_b.py::test_x", "test_b.py")
    assert not results.is_unloaded("test_a.py::test_good", "test_a.py")


def test_a_conftest_that_does_not_import_takes_its_folder_with_it(tmp_path):
    results, _ = record(tmp_path, "pytest tests", {"tests/conftest.py": "import missing"})
    assert results.is_unloaded("tests/test_a.py::test_x", "tests/test_a.py")
    assert not results.is_unloaded("tests2/test_a.py::test_x", "tests2/test_a.py")


def test_leaving_with_success_half_way_is_incomplete(tmp_path):
    source = "import os\ndef test_first(): pass\ndef test_leaves(): os._exit(0)\ndef test_last(): pass"
    results, process = record(tmp_path, "pytest", {"test_a.py": source})
    assert (process.returncode, results.complete, results.tests) == (0, False, {"test_a.py::test_first": "passed"})


def test_runs_that_a_test_starts_do_not_count_and_see_the_users_variables(tmp_path):
    outer = """
        import os, subprocess, sys, pytest
        def test_outer():
            assert os.environ["PYTHONPATH"] == "mine" and "NODE_OPTIONS" not in os.environ
            assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"]).returncode == 1
            assert pytest.main(["inner.py"]) == 1
    """
    files = {"test_a.py": outer, "inner.py": ONE_OF_EACH}
    results, _ = record(tmp_path, "pytest -s", files, {"PYTHONPATH": "mine", "NODE_OPTIONS": ""})
    assert results.tests == {"test_a.py::test_outer": "passed"}


def test_xdist(tmp_path):
    results, _ = record(tmp_path, "pytest -p xdist -n 1", {"test_a.py": ONE_OF_EACH})
    assert results.tests == {"test_a.py::test_good": "passed", "test_a.py::test_bad": "failed"}
    assert results.complete


def test_narrowing_to_some_files(tmp_path):
    files = {"test_a.py": ONE_OF_EACH + "\nopen('imported', 'w').close()\n", "test_b.py": ONE_OF_EACH}
    results, _ = record(tmp_path, "pytest", files, options=Options(("test_b.py",)))
    assert set(results.files.values()) == {"test_b.py"} and not (tmp_path / "imported").exists()
    results, _ = record(tmp_path, "pytest test_a.py::test_good test_b.py", options=Options(("test_b.py",)))
    assert set(results.files.values()) == {"test_b.py"}


def test_collecting_alone_runs_no_test(tmp_path):
    results, _ = record(tmp_path, "pytest --collect-only", {"test_a.py": ONE_OF_EACH})
    assert results.tests == {} and results.complete


def test_a_script_that_sets_pythonpath(tmp_path):
    files = {"check.sh": "PYTHONPATH=src pytest -x", "src/lib.py": "", "test_a.py": "import lib\n" + ONE_OF_EACH}
    results, _ = record(tmp_path, "sh check.sh", files)
    assert results.tests == {"test_a.py::test_good": "passed", "test_a.py::test_bad": "failed"}
    assert results.stopped_early


def test_a_copy_that_is_seen_at_another_path_gives_the_same_ids(tmp_path):
    seen = tmp_path / "seen"
    write(seen, {"test_a.py": ONE_OF_EACH})
    copy = shutil.copytree(seen, tmp_path / "copy")
    results, _ = record(copy, f"cd {seen} && pytest", seen_as=seen)
    assert set(results.tests) == {"test_a.py::test_good", "test_a.py::test_bad"}


def test_the_projects_own_sitecustomize_still_runs(tmp_path):
    files = {"mine/sitecustomize.py": "print('mine ran')"}
    results, process = record(tmp_path, f"{sys.executable} -c pass", files, {"PYTHONPATH": "mine"})
    assert (results, process.stdout) == (None, "mine ran\n")


def test_a_suite_goes_on_past_a_collection_error(tmp_path):
    files = {"test_a.py": "import missing\n", "test_b.py": "def test_b(): pass\n"}
    results, _ = record(tmp_path, "pytest", files, options=Options(keep_going=True))
    assert (results.tests, results.unloaded) == ({"test_b.py::test_b": "passed"}, {"test_a.py"})
    assert not results.stopped_early
