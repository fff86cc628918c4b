"""What one run of a check gave."""

from dataclasses import dataclass, replace

from my_agent.models.evidence import Comparison
from my_agent.proof.runners.results import Results, Status


@dataclass(frozen=True)
class CheckOutcome:
    """One run of a check. `exit_code` is None if it did not finish."""

    exit_code: int | None
    output: str = ""
    results: Results | None = None
    only: tuple[str, ...] = ()
    """The test files to which it was narrowed."""
    unfinished: str = ""
    """Why it has no exit code."""

    @property
    def failures(self) -> list[str]:
        """Tests that failed, and files that did not load."""
        if self.results is None:
            return []
        return [
            *(test for test, status in self.results.tests.items() if status == "failed"),
            *sorted(self.results.unloaded),
        ]

    @property
    def cut_short(self) -> bool:
        """Whether a test that it does not name may simply not have been reached."""
        return self.results is None or self.results.stopped_early or not self.results.complete

    def count(self, status: Status) -> int:
        return sum(found == status for found in self.results.tests.values()) if self.results else 0

    def why(self, test: str) -> str:
        """What is known of the cause of a failure."""
        return self.results.messages.get(test, self.output) if self.results else self.output

    def fails_only_as_before(self, comparison: Comparison) -> bool:
        """What a suite needs: each failure is a test's, that test failed before too, and some test passed."""
        results = self.results
        if self.exit_code is None or results is None or not results.complete:
            return False
        explained = comparison.still_failing or comparison.flaky
        return bool(
            explained and not comparison.broken and not comparison.failing and (self.count("passed") or results.unnamed)
        )

    def confirmed_by(self, again: "CheckOutcome") -> tuple["CheckOutcome", list[str]]:
        """The second run, in which a test fails only if it failed both times, and the tests that did so once."""
        if self.results is None and again.results is None:
            return again, []
        if self.results is None or again.results is None or not again.results.complete:
            return self, []
        first, second = self.results.tests, again.results.tests
        flaky = [test for test in second if {first.get(test), second[test]} == {"passed", "failed"}]
        tests: dict[str, Status] = {**second, **dict.fromkeys(flaky, "passed")}
        return replace(again, results=replace(again.results, tests=tests)), flaky
