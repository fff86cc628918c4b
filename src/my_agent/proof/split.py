"""A change split in two: the tests, which are all that a check executes besides the code under test, and the code."""

import posixpath
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from my_agent.proof import inline_tests
from my_agent.proof.edits import Edit, differs_only_in_imports, edits_in, without_additions
from my_agent.proof.files import as_text
from my_agent.proof.imports import Imports, imported_words, module_names
from my_agent.proof.renames import Renames
from my_agent.proof.scripts.selection import narrows
from my_agent.proof.scripts.trace import Trace, is_runner
from my_agent.proof.settings import changed_settings
from my_agent.proof.test_code import is_test_code
from my_agent.proof.test_data import is_read_by_tests
from my_agent.proof.test_paths import is_code
from my_agent.proof.versions import ChangedFile, Diff


class Mix(NamedTuple):
    """A version of the workspace, as what to do to the present one."""

    revert: frozenset[str]
    write: dict[str, bytes]


class Split:
    def __init__(self, diff: Diff, *checks: str) -> None:
        self.diff = diff
        self._before, self.trace = Trace(checks, diff.old, usual=False), Trace(checks, diff.new, usual=False)
        self._edits: dict[str, list[Edit]] = {}
        self.settings = {changed.path: changed for changed in changed_settings(diff, self._before.commands)}
        """A manifest is the code's, unless what changed in it is the runner's."""
        self.tests = frozenset(self.settings).union(self._test_side())
        """Changed files that are tests through and through."""
        code = (change for change in diff.changes if change.path not in self.tests)
        self._inline = {change.path: mixed for change in code if (mixed := _mixed(change))}
        self.only_tests = self.tests.issuperset(diff.paths)

    @property
    def touched(self) -> frozenset[str]:
        return self.tests.union(self._inline)

    @property
    def starts_a_runner(self) -> bool:
        return any(map(is_runner, (*self._before.commands, *self.trace.commands)))

    @property
    def leaves_out_tests(self) -> bool:
        """Whether the check picks only some of the tests."""
        return any(narrows(command, self.diff.old) for command in self._before.commands)

    @property
    def steps(self) -> set[str]:
        """The shell scripts, makefiles and manifests that the check goes through."""
        return {step.path for trace in (self._before, self.trace) for step in trace.steps.values()}

    @property
    def scripts(self) -> set[str]:
        """The files that the check is known to execute, whatever its results say."""
        named = {posixpath.normpath(f"{c.folder}/{word}") for c in self.trace.commands for word in c.words}
        classes = {word.rpartition(".")[2] for c in self.trace.commands if c.program == "java" for word in c.words}
        named.update(path for path in self.tests if posixpath.basename(path).removesuffix(".java") in classes)
        return self._before.scripts | self.trace.scripts | self.steps | (named & self.tests)

    def old_code_new_tests(self, paths: Sequence[str]) -> Mix:
        """`paths` are all that changed, folders and modes included."""
        return Mix(frozenset(paths) - self.tests, {path: mixed[0] for path, mixed in self._inline.items()})

    def new_code_old_tests(self) -> Mix:
        return Mix(self.tests, {path: mixed[1] for path, mixed in self._inline.items()})

    def edits(self, path: str) -> list[Edit]:
        if path not in self._edits:
            self._edits[path] = edits_in(path, self._tests_only, self.renames) if self.diff.old.has(path) else []
        return self._edits[path]

    def only_imports_changed(self, path: str) -> bool:
        return self.diff.new.has(path) and differs_only_in_imports(path, self._tests_only)

    @property
    def touches_only_test_code(self) -> bool:
        """And no data, settings or scripts."""
        return all(self.diff.new.is_test(path) or is_test_code(path, self.diff) for path in self.tests)

    def touches_only_test_files(self) -> bool:
        """Whether the touched files hold nothing but tests, and no other test imports them."""
        if self._inline or not all(map(self.diff.new.holds_tests, self.tests)):
            return False
        return not any(map(Imports(self.diff.new, self.diff.new.tests).include, self.tests))

    @cached_property
    def adds_to_old_tests(self) -> bool:
        """Whether an addition may act in them, as an assertion does, or a call that is made on loading."""
        paths = filter(self.diff.old.has, self.tests)
        return any(edits_in(path, self.diff, self.renames, strictly=True) != self.edits(path) for path in paths)

    def old_tests_renamed(self) -> dict[str, bytes]:
        """What to write over the new files, where additions are all that is no rename."""
        paths = (path for path in self.tests if self.diff.old.has(path) and self.diff.new.holds_tests(path))
        plain = (path for path in paths if self.diff.new.has(path) and not self.edits(path))
        return {path: without_additions(path, self.diff, self.renames).encode() for path in plain}

    def only_adds_and_renames_tests(self) -> bool:
        """Whether the old tests do no more than before: they have no other edit, and bring in no more code."""
        old, new = self.diff.old, self.diff.new
        edits = (edits_in(path, self.diff, self.renames, strictly=True) for path in self.tests)
        if not self.touches_only_test_files() or any(edits):
            return False
        before, now = imported_words(old, old.tests), imported_words(new, self.tests)
        return module_names(filter(is_code, new.files)).isdisjoint(now - before - self.renames.come)

    def edits_shared_test_code(self) -> bool:
        """Whether an edit may change what the tests of an untouched file do."""
        if not self.touches_only_test_code:
            return True
        return not self.touches_only_test_files() and any(map(self.edits, self.touched))

    @cached_property
    def renames(self) -> Renames:
        return Renames(self.diff)

    @cached_property
    def _tests_only(self) -> Diff:
        """Where tests and code share a file, as if only the tests had changed."""
        return self.diff.with_new({path: mixed[0] for path, mixed in self._inline.items()})

    def _test_side(self) -> set[str]:
        before, after, diff = self._before, self.trace, self.diff
        executed = before.scripts | after.scripts | before.expected | after.expected
        for title in before.steps.keys() | after.steps.keys():
            old, new = before.steps.get(title), after.steps.get(title)
            if (old and old.lines) != (new and new.lines):
                executed.update(step.path for step in (old, new) if step)
        return {p for p in diff.paths if p in executed or is_test_code(p, diff) or is_read_by_tests(p, diff)}


def _mixed(change: ChangedFile) -> tuple[bytes, bytes] | None:
    """The old code with the new tests, and the new code with the old, if tests inside this file changed."""
    path = change.path
    if change.old is None or change.new is None or not path.endswith((".py", ".rs")):
        return None
    old, new = as_text(change.old), as_text(change.new)
    if not (inline_tests.has_tests(path, old) or inline_tests.has_tests(path, new)):
        return None
    mixed = inline_tests.with_tests_of(path, old, new), inline_tests.with_tests_of(path, new, old)
    return None if mixed[0] == old else (mixed[0].encode(), mixed[1].encode())
