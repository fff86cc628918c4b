"""The totals of hand-written test programs."""

import pytest

from my_agent.proof.runners.totals import counts_a_failure


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Tests failed: 1\nTests passed: 300\n#####\n", True),
        ("PASSED: 5 FAILED: 2", True),
        ("\x1b[31m12 tests passed, 3 tests failed\x1b[0m\r\n", True),
        ("4 passes, 1 failure", True),
        ("Passed: 3\nFailed: 1\nSkipped: 0\nTotal: 4\nTime: 1s\nDone\n[The output was 90,000 bytes. Read it.]", True),
        ("Tests failed: 0\nTests passed: 300", False),
        ("Passed: 5 Failed: 0", False),
        ("total 5 passed 5 failed 0 skipped 0", False),
        ("passed: 5, expected failures: 2", False),
        ("retrying after 2 failures", False),
        ("1 passed, 1 failed\nagain\n2 passed, 0 failed", False),
        ("1 passed, 1 failed\n" + "more of a demo\n" * 6, False),
    ],
)
def test_whether_they_count_a_failure(output, expected):
    assert counts_a_failure(output) is expected
