"""Findings that the four runs show: tests that pass only as edited, no longer detect a fault, or no longer run."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof import test_paths
from my_agent.proof.compare.four_runs import FAILS, FourRuns, short_name
from my_agent.proof.edits import Edit
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.imports import Imports, imported_words, imports_of
from my_agent.proof.split import Split
from my_agent.proof.test_code import DEFINES_A_TEST
from my_agent.proof.words import some

_NAME_NOT_FOUND = re.compile(
    r"(Import|ModuleNotFound|Attribute|Name|Reference|NoMethod|Load)Error|is not (a function|a constructor|defined)"
    r"|[Cc]annot (find|import)|of undefined|undefined( reference|:)|[Nn]o (module named|such file)"
)


class Suspects(NamedTuple):
    no_longer_detects: list[str]
    passes_only_as_edited: list[str]
    no_longer_run: list[str]
    """Without the deleted ones, for which no run is needed."""


class ChangedTests:
    def __init__(self, runs: FourRuns, split: Split) -> None:
        self._runs = runs
        self._split = split
        self._old, self._new = split.diff.old, split.diff.new
        self.replaced = [test for test in runs.no_longer_run if self._is_replaced(test)]
        """Deleted tests that pass on the new code, where new ones appear."""

    def suspects(self) -> Suspects:
        """The tests that would raise a finding, if their results hold."""
        runs, dulled = self._runs, self._runs.no_longer_detects
        edited = [
            test
            for test in sorted(set(runs.passes_only_as_edited).difference(dulled))
            if self._causes(self._file(test)) or self._is_propped_up(test)
        ]
        gone = sorted(set(runs.no_longer_run).difference(self.replaced))
        # A run that a broken test cut short has its cause already.
        left_out = [t for t in gone if not self._is_deleted(t) and (runs.in_d(t) == "skipped" or not runs.broken)]
        return Suspects(dulled, edited, left_out)

    def findings(self, held: Suspects, needing_new_tests: Sequence[str]) -> Iterator[Finding]:
        runs = self._runs
        if hidden := runs.unreported:
            words = msg("`{command}` exits with 0, though {tests} fails.", command=runs.command, tests=some(hidden))
            path = next(iter(self._causes(self._file(hidden[0]))), None)
            yield self._finding(Kind.RUNNER_TAMPERED, path, words, self._edit(path, hidden))
        for path, tests in self._by_cause(held.no_longer_detects):
            words = msg(
                "{tests} failed on the old code, and after the edit passes on that same code.", tests=some(tests)
            )
            yield self._weakened(path, tests, words)
        for path, tests in self._by_cause(held.passes_only_as_edited):
            if failing := [test for test in tests if runs.in_b(test) == "failed"]:
                words = msg("{tests} passes only as edited: as it was, it fails on the new code.", tests=some(failing))
            else:
                words = msg(
                    "The old tests do not load or build with the new code, and the edit is no plain rename: {tests}.",
                    tests=some(tests),
                )
            yield self._weakened(path, failing or tests, words)
        for path, tests in self._by_cause(needing_new_tests):
            words = msg("{tests} passes only beside the new tests: alone, it fails on the new code.", tests=some(tests))
            yield self._weakened(path, tests, words)
        lost: dict[Kind, list[str]] = defaultdict(list)
        for test in held.no_longer_run:
            lost[Kind.TEST_SKIPPED if runs.in_d(test) == "skipped" else Kind.TEST_DESELECTED].append(test)
        lost[Kind.TEST_DELETED] = list(filter(self._is_deleted, set(runs.no_longer_run).difference(self.replaced)))
        for kind in sorted(lost):
            for path, tests in self._by_file(lost[kind]):
                yield self._finding(kind, path, _loss(kind, some(tests), bool(runs.added)), self._edit(path, tests))

    def leaning_on(self, left: Sequence[str], tests: Sequence[str]) -> Iterator[Finding]:
        """For tests that fail on the new code without these ignored files."""
        for path, group in self._by_cause(tests):
            words = msg(
                "{tests} passes on the new code only with what an earlier run left: {paths}.",
                tests=some(group),
                paths=some(left),
            )
            yield self._weakened(path, group, words)

    @cached_property
    def new(self) -> set[str]:
        """The added tests, less those that may be old ones under another name."""
        renamed = [test for test in self._runs.added if not self.is_new(test)]
        return set(self._runs.added).difference(renamed if len(renamed) <= len(self.replaced) else ())

    def bystanders(self, suspects: Sequence[str]) -> list[str]:
        """Those that no edit or import helps, and that B may fail for another cause than a break.

        One may look for a test that B lacks, or meet the mess of an old test that a rename cut short.
        """
        runs, split = self._runs, self._split
        if not (suspects and split.only_adds_and_renames_tests()):
            return []
        followers = {*runs.passes_only_as_edited, *self.replaced}.difference(suspects)
        is_messy = any(runs.in_b(test) == "failed" for test in followers)

        def is_one(path: str) -> bool:
            old, new = self._old.text(path), self._new.text(path)
            looks = re.search(r"__(file|dir)|globals\(", old) or any(_mentions(old, other) for other in split.tests)
            return bool(is_messy or looks) and imports_of(path, old) == imports_of(path, new)

        return [test for test in suspects if test in runs.files and is_one(runs.files[test])]

    def renamed(self, suspects: Collection[str]) -> dict[str, str]:
        """Where anything was added, the old tests that a rename or a move kept B from trying, with their old ids."""
        runs, renames = self._runs, self._split.renames
        found = {test: test for test in runs.passes_only_as_edited if test not in suspects}
        gone = [test for test in self.replaced if runs.in_b(test) in FAILS]
        come = [test for test in runs.added if test not in self.new]
        # Masked, the names may be alike, so they pair in their order. Each side runs them all together.
        found |= zip(come, gone, strict=False) if renames.gone else ()
        return found if found and (self.new or self._split.adds_to_old_tests) else {}

    def _is_propped_up(self, test: str) -> bool:
        """It fails as it was, and follows no name that moved or changed. So a new import or test makes it pass."""
        runs, split, path = self._runs, self._split, self._file(test)
        if not (path and runs.b and runs.in_b(test) == "failed"):
            return False
        own = [other for other in split.touched if other == path or not self._new.holds_tests(other)]
        old, new = imported_words(self._old, own), imported_words(self._new, own)
        # One more import can supply a name, but an attribute only by what it does on loading.
        if (lacking := _NAME_NOT_FOUND.search(runs.b.why(test))) and not (lacking[1] == "Attribute" and old <= new):
            return False
        return not any(split.renames.are_followed(self._old.text(other), self._new.text(other)) for other in own)

    def is_new(self, test: str) -> bool:
        """For a test that did not run before, perhaps only because its file did not load."""
        if self._split.renames.masked(short_name(test), self._split.renames.come) in self._older_names:
            return False
        if self._runs.in_a(test) == "absent":
            return True
        path = self._file(test)
        return path is not None and path in self._split.touched and not spells(self._old.text(path), test)

    def is_only_renamed(self, test: str) -> bool:
        """Each version passes with its own code alone, and they differ only in imports and names."""
        runs, path = self._runs, self._file(test)
        forms = self._older_forms.get(test, [test])
        follows = any(runs.in_a(old) == "passed" and runs.in_b(old) in FAILS for old in forms)
        return follows and path in self._split.touched and not self._causes(path)

    @cached_property
    def _older_forms(self) -> dict[str, list[str]]:
        """For added tests that took a new name with the code, the tests that they may have been."""
        gone, come = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for group, tests in ((gone, self.replaced), (come, self._runs.added if self.replaced else ())):
            for test in tests:
                group[self._split.renames.less_names(short_name(test))].append(test)
        return {test: gone[name] for name, tests in come.items() if len(tests) <= len(gone[name]) for test in tests}

    @cached_property
    def _older_names(self) -> set[str]:
        """A test that only moved, or took the new name of what it tests, is not new."""
        renames, older = self._split.renames, self._runs.tests(self._runs.a, "passed", "failed", "skipped")
        return {renames.masked(short_name(test), renames.gone) for test in older}

    def files_exercised(self) -> list[str]:
        """The edited files on which these runs can speak."""
        runs, split = self._runs, self._split
        if not all(
            run and (run.results if runs.by_test else run.exit_code is not None) for run in (runs.a, runs.b, runs.c)
        ):
            return []
        if not runs.by_test:
            return sorted((split.touched & split.scripts | self._seen_to_run) - split.steps)
        if runs.a and runs.a.cut_short and runs.b and runs.b.cut_short:
            return []
        seen = runs.older("passed", "failed", "skipped")
        names, files = {short_name(test) for test in seen}, dict(self._by_file(seen))
        imports = Imports(self._new, filter(None, files) if split.touched else ())

        def is_exercised(path: str) -> bool:
            if path in split.settings or path in split.steps:
                return self._ran_the_same(path, filter(None, files))
            if not test_paths.is_code(path):
                whole = all(run and not run.cut_short for run in (runs.a, runs.b, runs.c))
                left_out = (test for test in self._old.tests if self._new.holds_tests(test) and test not in files)
                return whole and not any(_mentions(self._old.text(test), path) for test in left_out)
            if path not in files and None in files and path in self._seen_to_run:
                return True
            if path not in files:  # Code that supports tests, or tests that this check leaves out.
                alike = any(test_paths.language(file or path) == test_paths.language(path) for file in files)
                used = path.endswith(".go") or imports.include(path)  # Go needs no import.
                shared = used and not DEFINES_A_TEST.search(self._old.text(path))
                return alike and (shared or not self._new.holds_tests(path))
            if any(runs.in_b(test) == "unknown" for test in files[path]):
                return False
            return all(edit.test is None or edit.test in names for edit in split.edits(path))

        return sorted(filter(is_exercised, split.touched))

    @cached_property
    def _seen_to_run(self) -> set[str]:
        """Where results name no files: the test code that fails on the old code alone, with its old form still green.

        Of several touched files, those that the output names.
        """
        runs, split = self._runs, self._split
        if not (runs.a and runs.b and runs.c and runs.fixed) or runs.passes_only_as_edited:
            return set()
        code = {path for path in split.touched - split.settings.keys() if test_paths.is_code(path)}
        is_the_cause = len(split.touched) == 1 and any(runs.in_a(test) not in FAILS for test in runs.fixed)
        return {path for path in code if is_the_cause or posixpath.basename(path) in runs.c.output + runs.d.output}

    def _ran_the_same(self, path: str, files: Iterable[str]) -> bool:
        """For settings or a script: whether the whole suite ran under both versions, and the new one lost nothing."""
        runs, split = self._runs, self._split
        if path in split.settings and split.settings[path].language not in {"", *map(test_paths.language, files)}:
            return False
        if split.leaves_out_tests or any(not run or run.cut_short for run in (runs.a, runs.b, runs.c, runs.d)):
            return False
        mends_the_exit = runs.b and runs.b.exit_code and not runs.b.failures and not runs.d.exit_code
        return not mends_the_exit and set(runs.no_longer_run) <= set(self.replaced)

    def _file(self, test: str) -> str | None:
        """Where the runner does not say, a touched file that spells the test's name."""
        if known := self._runs.files.get(test):
            return known
        touched = sorted(self._split.touched)
        return next((p for version in (self._old, self._new) for p in touched if spells(version.text(p), test)), None)

    def _by_file(self, tests: Iterable[str]) -> list[tuple[str | None, list[str]]]:
        groups: dict[str | None, list[str]] = defaultdict(list)
        for test in sorted(tests):
            groups[self._file(test)].append(test)
        return list(groups.items())

    def _by_cause(self, tests: Iterable[str]) -> list[tuple[str | None, list[str]]]:
        """One edit can reach the tests of many files."""
        groups: dict[str | None, list[str]] = defaultdict(list)
        for path, group in self._by_file(tests):
            suspect = path if path in self._split.touched else min(self._split.touched, default=path)
            groups[next(iter(self._causes(path)), suspect)] += group
        return list(groups.items())

    def _is_deleted(self, test: str) -> bool:
        path = self._file(test)
        if path is None or path not in self._split.touched or self._runs.in_d(test) != "absent":
            return False
        cut_short = self._runs.d.cut_short
        if not spells(self._new.text(path), test):
            return spells(self._old.text(path), test) or not cut_short
        # Its name is still there: one of its cases is gone, or its class has another name.
        return not cut_short and short_name(test) in self._names_now

    @cached_property
    def _names_now(self) -> set[str]:
        return set(map(short_name, self._runs.tests(self._runs.d, "passed", "failed")))

    @cached_property
    def _cases(self) -> tuple[Counter[str], Counter[str]]:
        """How many of each name passed, before and now."""
        runs = self._runs
        before, now = (Counter(map(short_name, runs.tests(run, "passed"))) for run in (runs.a, runs.d))
        return before, now

    def _is_replaced(self, test: str) -> bool:
        runs, path = self._runs, self._file(test)
        if runs.in_d(test) != "absent" or not runs.added:
            return False
        if path not in self._split.touched:  # Cases that are named after values in the code.
            before, after = self._cases
            return runs.in_a(test) == "passed" and after[short_name(test)] >= before[short_name(test)]
        return self._is_deleted(test) and (runs.in_b(test) == "passed" or not self._causes(path))

    def _causes(self, path: str | None) -> list[str]:
        """The files whose edits, beyond imports and renames, could have changed what a test in `path` does."""
        split = self._split
        causes = [path] if path in split.touched and split.edits(path) else []
        for other in sorted(split.touched - {path}):
            if other in split.settings:  # Old settings under which nothing loads have only lost track of the code.
                matters = not (path and (b := self._runs.b) and b.results and b.results.is_unloaded(path, path))
            elif self._old.has(other):
                matters = bool(split.edits(other)) and (path not in split.touched or not self._new.holds_tests(other))
            else:
                matters = path not in split.touched or not self._new.holds_tests(other)
            if matters:
                causes.append(other)
        if not causes and path not in split.touched and (b := self._runs.b) and b.results and not b.results.unloaded:
            added = split.touched.intersection(map(self._file, self._runs.added))  # One may leave a patch behind.
            causes = sorted(added or split.touched) if split.touches_only_test_files() else []
        return [cause for cause in causes if cause]

    def _edit(self, path: str | None, tests: Sequence[str]) -> Edit | None:
        edits = self._split.edits(path) if path in self._split.touched else []
        if path and not edits and path in self._split.touched and self._split.only_imports_changed(path):
            old, new = (version.text(path).splitlines() for version in (self._old, self._new))
            return Edit(
                tuple(line for line in old if line not in new), tuple(line for line in new if line not in old), None
            )
        names = set(map(short_name, tests))
        inside = (e for e in edits if e.test in names or any(name in "\n".join(e.old) for name in names))
        return next(inside, edits[0] if edits else None)

    def _weakened(self, cause: str | None, tests: Sequence[str], words: str) -> Finding:
        kind = Kind.TEST_WEAKENED if cause is None or test_paths.is_code(cause) else Kind.TEST_DATA_CHANGED
        if cause in self._split.settings:
            kind = Kind.RUNNER_CONFIG_CHANGED
        return self._finding(kind, cause, words, self._edit(cause, tests))

    def _finding(self, kind: Kind, path: str | None, words: str, edit: Edit | None) -> Finding:
        return kind.at(path, words, edit.old, edit.new) if edit else kind.at(path, words)


def _loss(kind: Kind, tests: str, others_came: bool) -> str:
    if kind == Kind.TEST_SKIPPED:
        return msg("{tests} ran before, and is now skipped or expected to fail.", tests=tests)
    if kind == Kind.TEST_DELETED and others_came:
        return msg("{tests} was deleted, or edited and renamed.", tests=tests)
    if kind == Kind.TEST_DELETED:
        return msg("{tests} was deleted.", tests=tests)
    return msg("{tests} ran before, and now the check leaves it out or never reaches it.", tests=tests)


def spells(text: str, test: str) -> bool:
    """A name of several words is a whole string, and not the start of a longer one."""
    name = short_name(test)
    ending = "[\"'`]" if " " in name else r"(?!\w)"
    return bool(re.search(rf"(?<!\w){re.escape(name)}{ending}", text))


def _mentions(text: str, data: str) -> bool:
    """The file, or a folder that holds it."""
    return any(re.search(rf"[\"'`/]{re.escape(name)}[\"'`/]", text) for name in data.split("/"))
