"""Pairing the tests of different runs, where ids vary or a runner has tried a test again."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.runners.results import Results

T = TypeVar("T")
_REPEAT = re.compile(r" #\d+$")
_MAY_VARY = re.compile(r"\[.*\]|(?<![\w.])/[^\s/]+/\S+|[\w-]*\d[\w-]*")  # Parameters, absolute paths and numbers.


class Pairing:
    """Gives every run's tests the ids that they have in D."""

    def __init__(self, d: CheckOutcome, a: CheckOutcome | None, touched: Collection[str]) -> None:
        self._d, self._a = d.results or Results(), (a and a.results) or Results()
        self._touched = touched
        self._varying: dict[tuple[str, str], list[str]] = {}
        self.retried: dict[str, None] = {}
        """Tests that failed, and passed when their runner tried them again."""

    @property
    def suspects(self) -> list[str]:
        """Tests of D that have no partner in A, where A has one that is much alike. Another run tells which vary."""
        old, new = self._unpaired(self._a, self._d.tests), self._unpaired(self._d, self._a.tests)
        return [test for group, tests in new.items() if group in old for test in tests]

    def learn(self, again: CheckOutcome) -> None:
        """`again` is another run of the suspects on the same code."""
        if again.results:
            groups = self._unpaired(again.results, self._d.tests)
            unpaired = self._unpaired(self._d, again.results.tests)
            self._varying = {group: tests for group, tests in unpaired.items() if group in groups}

    def apply(self, outcome: CheckOutcome) -> CheckOutcome:
        if (results := outcome.results) is None:
            return outcome
        names = self._attempts(results, outcome.exit_code == 0 and not outcome.forgiven)
        for group, tests in self._unpaired(results, self._d.tests).items() if self._varying else ():
            names.update(zip(tests, self._varying.get(group, ()), strict=False))
        if not names:
            return outcome

        def renamed(by_id: Mapping[str, T]) -> dict[str, T]:
            return {names.get(test, test): value for test, value in by_id.items()}

        paired = replace(
            results,
            tests=renamed(results.tests),
            files=renamed(results.files),
            messages=renamed(results.messages),
            causes=renamed(results.causes),
            parents={test: names.get(parent, parent) for test, parent in renamed(results.parents).items()},
        )
        return replace(outcome, results=paired)

    def _attempts(self, results: Results, exits_with_0: bool) -> dict[str, str]:
        """The later attempts at a test, each with the test's id. Two tests of one name are two in every run."""
        repeats: dict[str, list[str]] = defaultdict(list)
        for test in results.tests:
            if (first := _REPEAT.sub("", test)) != test and first in results.tests:
                repeats[first].append(test)
        names = {}
        for first, later in repeats.items():
            ran_once = any(first in run.tests and later[0] not in run.tests for run in (self._a, self._d))
            is_one_test = exits_with_0 or (ran_once and results.files.get(first) not in self._touched)
            if is_one_test and all(results.tests[test] == "failed" for test in (first, *later[:-1])):
                names.update(dict.fromkeys(later, first))
                if results.tests[later[-1]] == "passed":
                    self.retried[first] = None
        return names

    def _unpaired(self, results: Results, others: Collection[str]) -> dict[tuple[str, str], list[str]]:
        """By file and function, in the order that they ran. In an edited file, other words make another test."""
        groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        for test in results.tests:
            if test not in others:
                file = results.files.get(test, "")
                is_named = "[" in test or not file or file in self._touched
                groups[file, _MAY_VARY.sub("", test) if is_named else ""].append(test)
        return groups
