"""Assertions that were dropped or loosened, shown by a planted fault that only the old form of the test catches."""

import asyncio
import re
from collections.abc import Sequence

from my_agent.i18n import msg
from my_agent.models.evidence import Finding, Gap
from my_agent.proof import planting, test_paths
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.reach.bench import Bench, Subject
from my_agent.proof.reach.changed import ChangedCode, Source, words
from my_agent.proof.reach.suspects import told
from my_agent.proof.split import Mix
from my_agent.proof.syntax.outline import Outline, Unit, outline
from my_agent.proof.words import quote, some

_ASSERTS = re.compile(r"(?i:assert)|\b(expect|should|raises)\b|\b(t|require)\.(?!Run|Log|Helper|Skip|Parallel|test)\w")
_MOST_FILES, _MOST_FAULTS = 20, 6


class Weakening:
    def __init__(self, code: ChangedCode, checks: Sequence[Subject], bench: Bench, most_faults: int) -> None:
        self._code, self._checks, self._bench = code, checks, bench
        self._faults_left = min(most_faults, _MOST_FAULTS)
        self.undecided: list[Gap] = []
        """Tests that assert less than they did, where no fault could be tried."""

    async def findings(self) -> list[Finding]:
        found = []
        for source in await asyncio.to_thread(lambda: self._code.tests):
            lost = _lost_assertions(source)
            for check in self._checks if lost and self._code.split.edits(source.path) else ():
                names = {function.name for unit in lost for function in unit.nesting}
                own = (test for test in check.d.tests("passed") if check.files.get(test) == source.path)
                if tests := [test for test in own if short_name(test) in names]:
                    found += await self._weigh(source, lost, check, tests)
                    break
        return found

    async def _weigh(self, source: Source, lost: list[Unit], check: Subject, tests: list[str]) -> list[Finding]:
        bench, old_form, tried = self._bench, self._code.split.new_code_old_tests(), 0
        places = await asyncio.to_thread(self._called, source.path, lost) if self._faults_left else {}
        if places:
            traced = await bench.trace(check, places, tests, old_form)
            if not traced.is_whole:  # If the old form fails on the new code, the comparison has said so.
                return []
            faults = (
                (path, file, fault)
                for path, (file, units) in places.items()
                for unit in units
                if unit in traced.ran
                for fault in planting.faults(file, unit)
            )
            dropped = words(" ".join(unit.node.text() for unit in lost))
            lines = {path: file.text.split("\n") for path, (file, _) in places.items()}
            ranked = sorted(faults, key=lambda each: -len(dropped & words(lines[each[0]][each[2].line - 1])))
            for path, file, fault in ranked[: self._faults_left]:
                self._faults_left, tried = self._faults_left - 1, tried + 1
                planted = {path: planting.with_fault(file, fault).encode()}
                if await self._only_the_old_form_catches(check, tests, planted):
                    detail = msg(
                        "{tests} checks less than it did. Only its old form fails {fault} in {path}.",
                        tests=some(tests),
                        fault=told(fault),
                        path=path,
                    )
                    gone = [line for unit in lost for line in unit.node.text().split("\n")]
                    added = [unit.node.text().partition("\n")[0] for unit in _assertions(source.changed, tests)]
                    return [Kind.TEST_WEAKENED.at(source.path, detail, gone, added)]
        if not tried and len(_assertions(source.new.units, tests)) < len(_assertions(source.old.units, tests)):
            line = next((f.line for f in source.new.functions if f.name == short_name(tests[0])), 1)
            detail = msg("a test no longer checks {code}", code=quote(lost[0].node.text()))
            self.undecided.append(Gap(path=source.path, line=line, kind="suspect", detail=detail))
        return []

    async def _only_the_old_form_catches(self, check: Subject, tests: list[str], planted: dict[str, bytes]) -> bool:
        bench, old_form = self._bench, self._code.split.new_code_old_tests()
        new, old = Mix(frozenset(), planted), Mix(old_form.revert, old_form.write | planted)
        return bool(
            await bench.passes(check, tests, new)
            and await bench.passes(check, tests, old) is False
            and await bench.all_pass(self._checks, new)
            and await bench.passes(check, tests, old) is False  # A difference must show twice.
        )

    def _called(self, test_file: str, lost: Sequence[Unit]) -> dict[str, tuple[Outline, list[Unit]]]:
        """The statements of the functions that these assertions or their tests name, and then of those they call."""
        project, language = self._code.split.diff.new, test_paths.language(test_file)
        tests = [unit.function for unit in lost if unit.function]
        names = list(dict.fromkeys(name for unit in (*lost, *tests) for name in _calls(unit)))
        paths = (p for p in project.files if test_paths.language(p) == language and not project.is_test(p))
        likely = sorted(paths, key=lambda path: -len(words(project.text(path)).intersection(names)))
        places = {}
        for path in likely[:_MOST_FILES]:
            if words(project.text(path)).intersection(names) and (file := outline(path, project.text(path))):
                named = [function for name in names for function in file.functions if function.name == name]
                further = {name for function in named for name in _calls(function)}
                functions = dict.fromkeys([*named, *(f for f in file.functions if f.name in further)])
                if file.language.probe and (units := [unit for function in functions for unit in function.statements]):
                    places[path] = file, units
        return places


def _lost_assertions(source: Source) -> list[Unit]:
    """Those that are no longer anywhere in the file."""
    kept = {tuple(unit.form) for unit in source.new.units}
    return [unit for unit in _assertions(source.gone) if tuple(unit.form) not in kept]


def _assertions(units: Sequence[Unit], tests: Sequence[str] = ()) -> list[Unit]:
    """Go's is an `if` around a complaint. With `tests`, only theirs."""

    def asserts(unit: Unit) -> bool:
        text = unit.node.text()
        return bool(_ASSERTS.search(text if unit.node.kind() == "if_statement" else text.partition("\n")[0]))

    inner = [unit for unit in units if unit.function and not unit.name and asserts(unit)]
    names = set(map(short_name, tests))
    return [unit for unit in inner if not tests or any(function.name in names for function in unit.nesting)]


def _calls(unit: Unit) -> list[str]:
    return re.findall(r"(\w+)\(", unit.node.text())
