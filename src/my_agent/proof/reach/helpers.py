"""Tests that pass only since a helper among the source was changed, whatever that is named.

A run tells a helper from the code under test: no test misses it when it judges nothing. Its file still counts as
source, so a mistake here can raise a finding or withhold proof, and never hides anything.
"""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof import planting
from my_agent.proof.compare.changed_tests import spells
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.reach.bench import Bench, Subject
from my_agent.proof.reach.changed import ChangedCode, Source, is_import, words
from my_agent.proof.reach.judging import Judges, Suspect, Tests, is_an_assertion, name_of, parameters, result_of
from my_agent.proof.split import Mix, Split
from my_agent.proof.syntax.outline import Outline, Unit, outline
from my_agent.proof.words import some


async def weigh_helpers(code: ChangedCode, check: Subject, bench: Bench) -> tuple[Subject, list[Finding]]:
    """The check without the fixed tests that owe their passing to a changed helper, and findings for the old ones."""
    split, findings = code.split, list[Finding]()
    if not (sources := [source for source in code.sources if split.edits(source.path)]):
        return check, findings
    tests = await asyncio.to_thread(Tests, split, check.files.values(), set(map(short_name, check.d.tests("passed"))))
    for source in sources:
        weighing = await asyncio.to_thread(_Weighing, source, split, tests, check, bench)
        names, owing = await weighing.owing()
        if older := [test for test in owing if test not in check.fixed or weighing.is_old(test)]:
            told = msg(
                "{tests} passes only since {names} changed, by which it checks a result.",
                tests=some(older),
                names=some(sorted(names)),
            )
            edit = split.edits(source.path)[0]
            findings.append(Kind.TEST_WEAKENED.at(source.path, told, edit.old, edit.new))
        check = replace(check, fixed=[test for test in check.fixed if test not in owing])
    return check, findings


class _Weighing:
    """The runs for one changed file."""

    def __init__(self, source: Source, split: Split, tests: Tests, check: Subject, bench: Bench) -> None:
        self._source, self._split, self._check, self._bench = source, split, check, bench
        self._judges = Judges(source, split, tests)
        self._suspects = self._judges.suspects()
        names, passing = {name for suspect in self._suspects for name in suspect.names}, check.d.tests("passed")
        callers = {path for path in tests.new if names and names & tests.words[path]}
        may_narrow = callers <= set(check.files.values()) and names.isdisjoint(tests.titles)
        self._tests = [test for test in passing if may_narrow and check.files.get(test) in callers]
        """Those that may call a suspect, or none for all."""
        self._all = set(self._tests or passing or [check.command])
        self._passing_with: dict[str, set[str] | None] = {}

    def is_old(self, test: str) -> bool:
        path, split = self._check.files.get(test), self._split
        if path is None:
            return not split.touched
        return path not in split.touched or spells(split.diff.old.text(path), test)

    async def owing(self) -> tuple[set[str], list[str]]:
        """The helpers, and the tests that their old form fails on the new code."""
        old, new = self._source.old, self._source.new
        for suspect in self._suspects:
            owing = await self._owing(suspect, text := self._with_parts(new, old, suspect))
            if owing is None and text != old.text:  # Go refuses the imports that only their new form uses.
                owing = await self._owing(suspect, old.text)
            if owing:
                return suspect.names, sorted(owing)
        return set(), []

    async def _owing(self, suspect: Suspect, text: str) -> set[str] | None:
        """None if no test passes with this version of the file, even where the helpers judge nothing."""
        older = {test for test in self._all if self.is_old(test)}
        passed_before = older.difference(self._check.fixed)
        at_stake = self._all if suspect.is_only_a_helper else passed_before
        if not (at_stake and (file := outline(self._source.path, text))):
            return set()
        with_old = await self._passing(text)
        if with_old is None or with_old >= at_stake:
            return set()
        without = await self._passing(self._idle(file, suspect)) or set()
        if not (with_old or without):
            return None
        owing, missing_it = without - with_old, with_old - without
        if missing_it & older and not suspect.names <= self._judges.comparers:
            return set()
        if missing_it or not suspect.is_only_a_helper:  # It may be code under test, so only a hidden break counts.
            owing = await self._also_on_the_old_code(suspect, owing & passed_before)
        again = await self._run(text) if owing else None  # A difference must show twice.
        return owing.difference(again or ())

    async def _also_on_the_old_code(self, suspect: Suspect, tests: set[str]) -> set[str]:
        """A helper that was loosened lets the old results by too. One that moved with the code does not."""
        source = self._source
        text = self._with_parts(source.old, source.new, suspect)
        return tests and tests.intersection(await self._run(text, self._split.diff.paths - {source.path}) or ())

    def _with_parts(self, file: Outline, other: Outline, suspect: Suspect) -> str:
        """One version of the file with the other's helpers, since it may also hold a break or a fix."""
        return other.text if self._judges.changed <= suspect.parts else _mixed(file, other, suspect.parts)

    def _idle(self, file: Outline, suspect: Suspect) -> str:
        """The file with helpers that judge nothing."""
        judges, edits = self._judges, list[planting.Edit]()
        names = suspect.names if any(f.name in suspect.names for f in file.functions) else suspect.parts
        for judge in (function for function in file.functions if function.name in names):
            if any("yield" in unit.form for unit in judge.statements):
                return self._source.new.text  # The caller of a generator runs inside it, so that cannot be left out.
            if judge.name in judges.predicates and not suspect.is_only_a_helper:
                edits += planting.saying_yes(file, judge)
            elif judge.name in judges.comparers:
                edits += planting.handed_twice(file, judge, *parameters(judge)[:2])
            elif judge.name in judges.working and file.language.grammar != "go":  # Go refuses what is then unused.
                edits += [planting.left_out(file, unit) for unit in judge.statements if is_an_assertion(unit)]
            elif judge.name in judges.asserting:
                edits += planting.doing_nothing(file, judge, result_of(judge) or "")
        return planting.applied(file.text, edits)

    async def _passing(self, text: str) -> set[str] | None:
        if text not in self._passing_with:
            self._passing_with[text] = await self._run(text)
        return self._passing_with[text]

    async def _run(self, text: str, old: Collection[str] = ()) -> set[str] | None:
        mix = Mix(frozenset(old), {self._source.path: text.encode()})
        return await self._bench.passing(self._check, self._tests, mix)


def _mixed(file: Outline, other: Outline, parts: Collection[str]) -> str:
    """A file with these functions and data as they are in another version of it, and with what they import there."""

    def named(side: Outline) -> dict[tuple[str, str], Unit]:
        """A statement comes before the function that it names."""
        return {(name_of(u), u.name and u.place): u for u in reversed(side.units[1:]) if not u.function}

    ours, theirs = named(file), {key: unit for key, unit in named(other).items() if key[0] in parts}
    needed, keys = words(" ".join(unit.node.text() for unit in theirs.values())), {unit.key for unit in file.units}
    imports = (unit for unit in other.units[1:] if not unit.function and is_import(unit) and unit.key not in keys)
    heading = [unit.node.range().end.index for unit in takewhile(is_import, file.units[1:])]
    top = heading[-1] if heading else min((unit.node.range().start.index for unit in file.units[1:]), default=0)
    edits = [planting.Edit(top, top, f"\n{unit.node.text()}\n") for unit in imports if needed.intersection(unit.form)]
    for key, unit in reversed(theirs.items()):
        if key in ours:
            edits.append(planting.replaced(ours[key].node, unit.node.text()))
        elif method := next((ours[each].node.range() for each in ours if key[1] and each[1] == key[1]), None):
            at = method.end.index
            edits.append(planting.Edit(at, at, f"\n{' ' * method.start.column}{unit.node.text()}"))
        else:
            edits.append(planting.Edit(top, top, f"\n{unit.node.text()}\n"))
    return planting.applied(file.text, edits)
