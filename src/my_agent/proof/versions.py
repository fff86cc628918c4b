"""What a run changed, and the workspace as it stood on either side of that."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from my_agent.proof import test_paths
from my_agent.proof.files import Files


class ChangedFile(NamedTuple):
    """`old` is None for a new file and `new` is None for a deleted one."""

    path: str
    old: bytes | None
    new: bytes | None


class Version(Files):
    """The workspace on one side of a change."""

    ran: frozenset[str] = frozenset()
    """The files of tests that are known to have run."""

    def is_test(self, path: str) -> bool:
        """Whether it ran as a test, or is named like a test or the code that supports one."""
        return path in self.ran or test_paths.is_test_code(path)

    def holds_tests(self, path: str) -> bool:
        """As opposed to the code that supports them."""
        return test_paths.holds_tests(path) or (path in self.ran and not test_paths.is_test_code(path))

    @cached_property
    def tests(self) -> list[str]:
        """Tests and the code that supports them."""
        return list(filter(self.is_test, self.files))


class Diff:
    def __init__(self, changes: Sequence[ChangedFile], root: Path, ran: frozenset[str] = frozenset()) -> None:
        files = (change for change in changes if change.old != change.new and not change.path.endswith("/"))
        self.changes = sorted(files, key=lambda change: change.path)
        self.paths = {change.path for change in self.changes}
        self.old = Version(root, {change.path: change.old for change in self.changes})
        self.new = Version(root, {change.path: change.new for change in self.changes})
        self.old.ran = self.new.ran = ran

    def with_new(self, files: Mapping[str, bytes]) -> "Diff":
        changes = [change._replace(new=files.get(change.path, change.new)) for change in self.changes]
        return Diff(changes, self.new.root, self.new.ran)

    def had_tests(self) -> bool:
        """Whether there was anything to get around. A project's first tests weaken nothing."""
        rust = (path for path in self.old.files if path.endswith(".rs"))
        return bool(self.old.tests) or any("#[test]" in self.old.text(path) for path in rust)
