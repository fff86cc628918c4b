"""Runners that shuffle their tests take the run's seed, unless they are given one."""

import shutil

import pytest

from my_agent.proof.runners.check_run import Options
from tests.support.runners import record

FILES = {
    "a_test.rb": "require 'minitest/autorun'\nclass A < Minitest::Test\n  def test_a; end\nend\n",
    "a_spec.rb": "RSpec.configure { |c| c.order = :random }\nRSpec.describe('a') { it('is') {} }\n",
    # The option as pytest-randomly declares it.
    "conftest.py": """
        def pytest_addoption(parser):
            parser.addoption("--randomly-seed", dest="randomly_seed", default="default")

        def pytest_report_header(config):
            return f"seed {config.option.randomly_seed}"
    """,
    "test_a.py": "def test_a(): pass\n",
}


@pytest.mark.parametrize(
    ("command", "flag"),
    [("ruby a_test.rb", "--seed 9"), ("rspec a_spec.rb", "--seed 9"), ("python -m pytest", "--randomly-seed=9")],
)
def test_the_seed(tmp_path, command, flag):
    if not command.startswith("python") and not shutil.which("rspec"):
        pytest.skip("needs Ruby with RSpec")
    for typed, expected in ((command, 77), (f"{command} {flag}", 9)):
        results, process = record(tmp_path, typed, FILES, options=Options(seed=77))
        assert f"seed {expected}\n" in process.stdout
        assert list(results.tests.values()) == ["passed"]
