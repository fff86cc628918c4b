"""One run of a check: which version of the workspace it ran on, and what it gave."""

from dataclasses import dataclass
from enum import Enum, auto

from my_agent.proof.runners.results import Results, Status


class Scenario(Enum):
    OLD = auto()
    """A: the old tests on the old code."""
    OLD_TESTS = auto()
    """B: the old tests on the new code."""
    NEW_TESTS = auto()
    """C: the new tests on the old code."""
    NEW = auto()
    """D, in a copy like the others."""
    IN_PLACE = auto()
    """D, where it first ran."""
    EMPTY = auto()
    """In a folder with nothing but the installed packages."""


@dataclass(frozen=True)
class CheckOutcome:
    exit_code: int | None
    """None if it did not finish."""
    output: str = ""
    results: Results | None = None
    only: tuple[str, ...] = ()
    """The test files to which it was narrowed."""
    unfinished: str = ""
    """Why it has no exit code."""
    timed_out: bool = False
    forgiven: bool = False
    """Its runners were told to exit with 0 though tests fail, so another exit code is another step's."""
    wrote_home: bool = False
    """It wrote to the spare home folder that it was given."""
    wrote_back: tuple[str, ...] = ()
    """Of the ignored files that were taken away for it, those that it wrote anew."""
    scenario: Scenario = Scenario.IN_PLACE

    @property
    def failures(self) -> list[str]:
        """Tests and subtests that failed, and files that did not load."""
        if self.results is None:
            return []
        return [
            *(test for test, status in self.results.tests.items() if status == "failed"),
            *sorted(self.results.unloaded),
        ]

    @property
    def is_green(self) -> bool:
        return self.exit_code == 0 and not self.failures

    @property
    def cut_short(self) -> bool:
        """Whether a test that it does not name may simply not have been reached."""
        return self.results is None or self.results.stopped_early or not self.results.complete

    @property
    def fails_as_a_whole(self) -> bool:
        """Whether it fails, and its tests' failures do not account for that."""
        is_explained = self.results and self.results.complete and self.failures and not self.forgiven
        return bool(self.exit_code) and not is_explained

    def tests(self, *statuses: Status) -> list[str]:
        """Without subtests."""
        results = self.results or Results()
        return [test for test, status in results.tests.items() if status in statuses and test not in results.parents]

    def why(self, test: str) -> str:
        """What is known of the cause of a failure."""
        return self.results.causes.get(test, self.output) if self.results else self.output
