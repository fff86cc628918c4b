"""Tests that pass only since a helper among the source was changed, whatever that is named.

A run tells a helper from the code under test: no test misses it when it judges nothing. Its file still counts as
source, so a mistake here can raise a finding or withhold proof, and never hides anything.
"""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof import planting
from my_agent.proof.compare.changed_tests import spells
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.reach.bench import Bench, Subject
from my_agent.proof.reach.changed import ChangedCode, Source, words
from my_agent.proof.reach.judging import Judges, Suspect, is_an_assertion, name_of, parameters, result_of
from my_agent.proof.split import Mix, Split
from my_agent.proof.syntax.outline import Outline, outline
from my_agent.proof.words import some


async def weigh_helpers(code: ChangedCode, check: Subject, bench: Bench) -> tuple[Subject, list[Finding]]:
    """The check without the fixed tests that owe their passing to a changed helper, and findings for the old ones."""
    split, findings = code.split, []
    for source in (source for source in code.sources if split.edits(source.path)):
        weighing = await asyncio.to_thread(_Weighing, source, split, check, bench)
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

    def __init__(self, source: Source, split: Split, check: Subject, bench: Bench) -> None:
        self._source, self._split, self._check, self._bench = source, split, check, bench
        old, new, passing = split.diff.old, split.diff.new, check.d.tests("passed")
        texts = {path: old.text(path) or new.text(path) for path in {*new.tests, *split.scripts}}
        titles = set(map(short_name, passing))
        self._judges = Judges(source, split, texts, titles)
        self._suspects = self._judges.suspects()
        names = {name for suspect in self._suspects for name in suspect.names}
        callers = {path for path in texts if names and names & words(new.text(path))}
        may_narrow = callers <= set(check.files.values()) and names.isdisjoint(titles)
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
        source = self._source
        for suspect in self._suspects:
            # The break may be in their own file. But they may need more of the old one, such as an import.
            alone = [_with_parts(source.new, source.old, suspect.parts)] if self._judges.changed - suspect.parts else []
            for text in (*alone, source.old.text):
                if owing := await self._owing(suspect, text):
                    return suspect.names, sorted(owing)
        return set(), []

    async def _owing(self, suspect: Suspect, text: str) -> set[str]:
        older = {test for test in self._all if self.is_old(test)}
        passed_before = older.difference(self._check.fixed)
        if not ((suspect.is_only_a_helper or passed_before) and (file := outline(self._source.path, text))):
            return set()
        with_old = await self._passing(text)
        if with_old is None or with_old >= (self._all if suspect.is_only_a_helper else passed_before):
            return set()
        without = await self._passing(self._idle(file, suspect)) or set()
        owing, missing_it = without - with_old, with_old - without
        if owing and (missing_it or not suspect.is_only_a_helper):
            # It may be code under test. Then only a break that it hides counts, and not a fix.
            owing = set() if missing_it & older else await self._also_on_the_old_code(suspect, owing & passed_before)
        return owing and owing - (
            await self._run(Mix(frozenset(), self._written(text))) or set()
        )  # It must show twice.

    async def _also_on_the_old_code(self, suspect: Suspect, tests: set[str]) -> set[str]:
        """A helper that was loosened lets the old results by too. One that moved with the code does not."""
        source = self._source
        is_all = self._judges.changed <= suspect.parts
        text = source.new.text if is_all else _with_parts(source.old, source.new, suspect.parts)
        mix = Mix(frozenset(self._split.diff.paths - {source.path}), self._written(text))
        return tests and tests & (await self._run(mix) or set())

    def _idle(self, file: Outline, suspect: Suspect) -> str:
        """The file with helpers that judge nothing."""
        judges, edits = self._judges, list[planting.Edit]()
        names = suspect.names if any(f.name in suspect.names for f in file.functions) else suspect.parts
        for judge in (function for function in file.functions if function.name in names):
            if any("yield" in unit.form for unit in judge.statements):
                return self._source.new.text  # The caller of a generator runs inside it, so that cannot be left out.
            if judge.name in judges.predicates and not suspect.is_only_a_helper:
                edits += planting.doing_nothing(file, judge, file.language.truths[0])
            elif judge.name in judges.comparers:
                edits += planting.handed_twice(file, judge, *parameters(judge)[:2])
            elif judge.name in judges.working and file.language.grammar != "go":  # Go refuses what is then unused.
                edits += [planting.left_out(file, unit) for unit in judge.statements if is_an_assertion(unit)]
            elif judge.name in judges.asserting:
                edits += planting.doing_nothing(file, judge, result_of(judge) or "")
        return planting.applied(file.text, edits)

    async def _passing(self, text: str) -> set[str] | None:
        if text not in self._passing_with:
            self._passing_with[text] = await self._run(Mix(frozenset(), self._written(text)))
        return self._passing_with[text]

    async def _run(self, mix: Mix) -> set[str] | None:
        return await self._bench.passing(self._check, self._tests, mix)

    def _written(self, text: str) -> dict[str, bytes]:
        return {self._source.path: text.encode()}


def _with_parts(file: Outline, other: Outline, parts: Collection[str]) -> str:
    """One version of a file, with these functions and data as they are in the other."""
    ours, theirs = (
        {(name_of(u), u.name, u.place): u for u in side.units[1:] if not u.function and name_of(u) in parts}
        for side in (file, other)
    )
    edits = sorted(planting.replaced(ours[key].node, theirs[key].node.text()) for key in ours.keys() & theirs.keys())
    return planting.applied(file.text, (e for e in edits if not any(o.start < e.start < o.end for o in edits)))
