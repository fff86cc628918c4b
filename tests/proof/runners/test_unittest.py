import pytest

from tests.support.runners import record

EVERY_KIND = """
    import doctest, io, unittest

    class Plain(unittest.TestCase):
        def test_passes(self):
            '''Has a docstring.'''
            print("test_made_up (test_a.Plain.test_made_up) ... ok")
        def test_fails(self): self.assertEqual(1, 2)
        @unittest.skip("later")
        def test_skipped(self): pass
        @unittest.expectedFailure
        def test_expected(self): self.fail()
        @unittest.expectedFailure
        def test_unexpected(self): pass
        def test_parts(self):
            for n in (1, 2):
                with self.subTest(n): self.assertEqual(n, 2)
        def test_nested(self):
            unittest.TextTestRunner(io.StringIO()).run(Plain("test_fails"))

    class BadSetUp(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise OSError("no database")
        def test_one(self): pass

    class BadTearDown(unittest.TestCase):
        @classmethod
        def tearDownClass(cls): raise OSError("still open")
        def test_one(self): pass

    def double(n):
        '''
        >>> double(2)
        4
        '''
        return 2 * n

    def load_tests(loader, tests, pattern):
        tests.addTests(doctest.DocTestSuite(__name__))
        return tests

    if __name__ == "__main__":
        unittest.main()
"""
ONE_OF_EACH = """
import unittest
class T(unittest.TestCase):
    def test_bad(self): self.fail("wrong")
    def test_good(self): pass
if __name__ == "__main__":
    unittest.main()
"""


@pytest.mark.parametrize(
    "command", ["python -m unittest discover -s tests", "python tests/test_a.py", "PYTHONPATH=tests python -m test_a"]
)
def test_every_kind_of_outcome(tmp_path, command):
    results, _ = record(tmp_path, command, {"tests/test_a.py": EVERY_KIND})
    assert {name.removeprefix("tests.test_a."): status for name, status in results.tests.items()} == {
        "Plain.test_passes": "passed",
        "Plain.test_fails": "failed",
        "Plain.test_skipped": "skipped",
        "Plain.test_expected": "skipped",
        "Plain.test_unexpected": "failed",
        "Plain.test_parts": "failed",
        "Plain.test_parts[1]": "failed",
        "Plain.test_parts[2]": "passed",
        "Plain.test_nested": "passed",
        "BadSetUp.test_one": "failed",
        "BadTearDown.test_one": "passed",
        "BadTearDown.tearDownClass": "failed",
        "double": "passed",
    }
    assert set(results.files.values()) == {"tests/test_a.py"}
    assert results.messages["tests.test_a.BadSetUp.test_one"] == "OSError: no database"
    assert results.complete and not results.stopped_early


@pytest.mark.parametrize(
    ("command", "first_line"),
    [
        ("python -m unittest discover -s tests", "import missing"),
        ("python -m unittest tests.test_a.T", "import missing"),
        ("python -m unittest tests/test_a.py", "def ("),
        ("python tests/test_a.py", "import missing"),
    ],
)
def test_a_file_that_does_not_import(tmp_path, command, first_line):
    results, _ = record(tmp_path, command, {"tests/test_a.py": first_line + ONE_OF_EACH})
    assert (results.tests, results.unloaded, results.complete) == ({}, {"tests/test_a.py"}, True)


def test_leaving_with_success_during_import_is_incomplete(tmp_path):
    results, process = record(tmp_path, "python -m unittest", {"test_a.py": "import os; os._exit(0)"})
    assert (process.returncode, results.complete) == (0, False)


def test_two_runs_in_one_command_and_failing_fast(tmp_path):
    files = {"a/test_x.py": ONE_OF_EACH, "b/test_x.py": ONE_OF_EACH}
    results, _ = record(tmp_path, "(cd a; python -m unittest -f); cd b; python -m unittest -k good", files)
    assert results.tests == {"a.test_x.T.test_bad": "failed", "b.test_x.T.test_good": "passed"}
    assert results.stopped_early


def test_a_broken_set_up_fails_its_tests_in_a_suite_of_subsuites_as_djangos_parallel_one(tmp_path):
    script = """
        import unittest
        class A(unittest.TestCase):
            setUpClass = classmethod(lambda cls: 1 / 0)
            def test_one(self): pass
        class Parallel(unittest.TestSuite):
            subsuites = [unittest.TestSuite([A("test_one")])]
            def run(self, result): return self.subsuites[0].run(result)
        unittest.TextTestRunner().run(Parallel())
    """
    assert record(tmp_path, "python a.py", {"a.py": script})[0].tests == {"a.A.test_one": "failed"}
