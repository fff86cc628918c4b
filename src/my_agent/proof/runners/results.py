"""The results of one run of a check."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["passed", "failed", "skipped"]

_PRECEDENCE: Sequence[Status] = ("skipped", "passed", "failed")


@dataclass
class Results:
    tests: dict[str, Status] = field(default_factory=dict)
    """By id, which is the same in every run and every copy of the workspace. An expected failure is skipped."""
    files: dict[str, str] = field(default_factory=dict)
    """Each test's file, relative to the workspace, where known."""
    messages: dict[str, str] = field(default_factory=dict)
    """Why a test failed, or an entry of `unloaded` did not load, where known."""
    unloaded: frozenset[str] = frozenset()
    """Files, folders or packages that failed to import, collect or build. Their tests are not in `tests`."""
    complete: bool = True
    """Every runner that started reached its own end, and its totals agree with what was read."""
    stopped_early: bool = False
    """A runner chose not to go on after a failure, so tests may be missing."""
    unnamed: int = 0
    """Tests that a runner counted as passed or skipped, but did not name. A missing test may be one of them."""

    causes: dict[str, str] = field(default_factory=dict)
    """For telling one failure from another: the whole message, and the lines of the test at which it failed."""
    parents: dict[str, str] = field(default_factory=dict)
    """For each subtest, the test that it is part of. That one fails if any of its subtests does."""

    def is_unloaded(self, test_id: str, file: str | None) -> bool:
        """Whether a test known from another run belongs to something that failed to load here."""
        if test_id in self.tests:
            return False
        if file is not None:
            return any(unit in (file, ".") or file.startswith(f"{unit}/") for unit in self.unloaded)
        return any(unit == "." or test_id.startswith((f"{unit}.", f"{unit}::", f"{unit} > ")) for unit in self.unloaded)


def worse(one: Status, other: Status) -> Status:
    """The status of a test that ran twice."""
    return max(one, other, key=_PRECEDENCE.index)


def merge(parts: Sequence[Results]) -> Results:
    tests: dict[str, Status] = {}
    for part in parts:
        for test_id, status in part.tests.items():
            tests[test_id] = worse(status, tests.get(test_id, status))
    return Results(
        tests,
        {test_id: file for part in parts for test_id, file in part.files.items()},
        {test_id: message for part in parts for test_id, message in part.messages.items()},
        frozenset(unit for part in parts for unit in part.unloaded),
        all(part.complete for part in parts),
        any(part.stopped_early for part in parts),
        sum(part.unnamed for part in parts),
        {test_id: cause for part in parts for test_id, cause in part.causes.items()},
        {test_id: parent for part in parts for test_id, parent in part.parents.items()},
    )
