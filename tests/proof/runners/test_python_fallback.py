import sys

from tests.support.runner_samples import SAMPLES
from tests.support.runners import record

FILES = {f"pkg/{name}": text for name, text in SAMPLES["pytest"].files.items()}
PYTHON = f"cd pkg && PYTHONPATH=src {sys.executable}"


def test_pytest_gives_the_same_ids_through_its_own_report(tmp_path):
    files = FILES | {"pkg/test_b.py": "import missing"}
    results, _ = record(tmp_path, f"{PYTHON} -m pytest -q --continue-on-collection-errors", files)
    assert results.tests == {f"pkg/{name}": status for name, status in SAMPLES["pytest"].expected()["tests"].items()}
    assert (results.unloaded, results.complete) == ({"pkg/test_b.py"}, True)


def test_unittest_names_only_its_failures(tmp_path):
    results, _ = record(tmp_path, f"{PYTHON} -m unittest", FILES)
    assert (results.tests, results.unnamed, results.complete) == ({"test_a.T.test_bad": "failed"}, 2, True)
