"""The measuring of a change: whether its proof executes it, and which of its lines the tests run and hold."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import get_args

from my_agent.i18n import msg
from my_agent.models.evidence import Finding, Gap, GapKind, Hold, Reach, Why
from my_agent.process.terminal import opens_a_server
from my_agent.proof import planting, test_paths
from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.proof.reach import pages, suspects
from my_agent.proof.reach.bench import Bench, Subject
from my_agent.proof.reach.changed import ChangedCode, Source, is_import
from my_agent.proof.reach.helpers import weigh_helpers
from my_agent.proof.reach.weakened import Weakening
from my_agent.proof.split import Mix
from my_agent.proof.syntax.outline import Unit
from my_agent.proof.words import one_line, quote, some
from my_agent.workspace.diff import checksum

_LEAST_FAULT_SECONDS = 2
_MOST_NAMED = 2
_BRANCHES = re.compile(r"(if|case|switch|try)(_statement)?")
_NEVER_IN_TESTS = re.compile(r"if [\w.]*TYPE_CHECKING:(?s:.*)|if __name__ == .*:\s*.*")
_DOES_NOTHING = ("pass", "...", "raise NotImplementedError", "raise NotImplementedError()")


class Measuring:
    """`checks` are those that may be run again."""

    def __init__(self, code: ChangedCode, checks: Sequence[Subject], bench: Bench, most_faults: int) -> None:
        self._code, self._bench, self._most_faults = code, bench, most_faults
        # A suite is likeliest to run everything, and then the rest need not be traced.
        self._checks = sorted(checks, key=lambda check: -len(check.d.tests("passed")))
        self._fixing: list[Subject] = []
        self._probed = {source: _probed(source) for source in code.sources}
        """For each changed function and statement, the place whose probe speaks for it."""
        self._by_fixed, self._by_new, self._by_any = set[Unit](), set[Unit](), set[Unit]()
        self._fixed_are_known = self._new_are_known = self._all_are_known = True
        self._unnoticed: dict[Unit, Gap] = {}
        self._faults_left, self._began = 0, time.monotonic()

    async def measure(self, browsed: Sequence[CheckOutcome] = (), open_page: pages.Opener | None = None) -> Reach:
        """`browsed` are the `page:` checks that passed."""
        code, findings = self._code, list[Finding]()
        for index, check in enumerate(self._checks):
            if check.fixed or not index:
                self._checks[index], found = await weigh_helpers(code, check, self._bench)
                findings += [finding for finding in found if all(finding.path != each.path for each in findings)]
        self._fixing = [check for check in self._checks if check.fixed]
        await self._trace()
        entered = [f for source in code.sources for f in source.functions if self._ran(source, f, self._by_fixed)]
        proves = bool(entered and self._fixed_are_known)
        for check in self._fixing:
            if not proves and (entered or await self._depends_on_the_change(check)):
                proves = not await self._bench.goes_by_times(check, code.files)
        gaps, unmeasured = list[Gap](), [*code.unread, *code.unparsed]
        tests_ran = bool(self._by_any) or any(check.d.tests("passed") for check in self._checks)
        if not (self._all_are_known and tests_ran):
            unmeasured += [source.path for source in code.sources if self._places_left(source, self._by_any)]
        unloaded = await pages.unloaded(code, browsed, open_page)
        proves = proves and not any(page.may_crash for page in unloaded)
        gaps += [page.gap for page in unloaded if page.gap and (tests_ran or (page.may_crash and self._fixing))]
        unmeasured += [page.path for page in unloaded if page.gap not in gaps and page.path in code.others]
        if tests_ran:
            weakening = Weakening(code, self._checks, self._bench, self._most_faults)
            findings += await weakening.findings()
            await self._plant_faults()
            gaps += [*await asyncio.to_thread(suspects.in_code, code), *weakening.undecided]
            gaps += [*self._not_run(), *self._unnoticed.values()]
            gaps += self._only_old_tests() if entered and self._fixed_are_known and self._new_are_known else []
        words = msg("Whether the tests run the changes in {files} was not measured.", files=some(unmeasured))
        not_known = [words] if unmeasured else []
        if unseen := [page.path for page in unloaded if page.is_unseen]:
            not_known.append(msg("No browser loaded {files}, so a crash there would not show.", files=some(unseen)))
        measured = {source: lines for source in code.sources if tests_ran and (lines := self._lines(source))}
        return Reach(
            proves=proves,
            why=None if proves else self._why(),
            functions=tuple(dict.fromkeys(function.name for function in entered if proves)),
            gaps=tuple(sorted(gaps, key=lambda gap: get_args(GapKind).index(gap.kind))),
            lines={source.path: lines for source, lines in measured.items()},
            checksums={source.path: _checksum(source, lines) for source, lines in measured.items()},
            unmeasured=tuple(unmeasured),
            faults_left=self._faults_left,
            findings=tuple(findings),
            not_known=tuple(not_known) if tests_ran or self._fixing else (),
        )

    def _ran(self, source: Source, unit: Unit, ran: set[Unit]) -> bool:
        return self._probed[source].get(unit) in ran

    def _places_left(self, source: Source, ran: set[Unit]) -> list[Unit]:
        return [place for place in dict.fromkeys(self._probed[source].values()) if place not in ran]

    async def _extend(self, ran: set[Unit], check: Subject, tests: Sequence[str] = ()) -> bool:
        """Add what these tests run to `ran`. False if they may run more."""
        places = {source.path: (source.new, self._places_left(source, ran)) for source in self._probed}
        if not any(left for _, left in places.values()):
            return True
        if opens_a_server(check.command):  # The server runs the real files, and not those with probes.
            return False
        traced = await self._bench.trace(check, places, tests)
        ran |= traced.ran
        return traced.is_whole

    async def _trace(self) -> None:
        """The fixed tests first, then the other new ones, and the rest only for what they leave."""
        rest = list(self._checks)
        for check in self._fixing:
            is_known = await self._extend(self._by_fixed, check, check.fixed)
            self._fixed_are_known &= is_known
            if is_known and (not check.fixes_tests or len(check.fixed) == len(check.d.tests("passed"))):
                rest.remove(check)
        self._by_new |= self._by_fixed
        for check in rest if self._by_fixed and self._fixed_are_known else ():
            if tests := [test for test in self._code.new_tests(check.d) if test not in check.fixed]:
                self._new_are_known &= await self._extend(self._by_new, check, tests)
        self._by_any |= self._by_new
        for check in rest:
            self._all_are_known &= await self._extend(self._by_any, check)

    async def _depends_on_the_change(self, check: Subject) -> bool:
        """Whether what it fixed, which was not seen to enter a changed function, fails without the rest."""
        code, bench, is_trusted = self._code, self._bench, check.fixes_tests or check.is_named_by_user
        is_trusted = is_trusted or bool(pages.loaded_by(check.d, code.others))
        if not bench.has_time:
            return is_trusted and bool(code.sources or code.unread or code.others)
        tests = " ".join(source.new.text for source in code.tests)
        new_names = {name for source in code.sources for name in source.new_names}
        old = {source: source.with_old_data(tests, new_names) for source in code.sources}
        if not self._fixed_are_known:  # A command that only objects to probes is a linter, or reads the text.
            old = {source: source.old.text for source in code.sources if check.fixes_tests}
        old = {source: text for source, text in old.items() if text != source.new.text}
        loaded = [source for source in old if planting.loading(source.new) in self._by_fixed]
        # Where no probe can tell whether a file was loaded, ruining it does.
        unheard = [s.path for s in old if s not in loaded and not (self._fixed_are_known and planting.loading(s.new))]
        unheard += code.unread
        ruined = {path: planting.ruined(code.split.diff.new.text(path)).encode() for path in unheard}
        if ruined and await bench.passes(check, check.fixed, Mix(frozenset(), ruined)):
            unheard = []
        emptied = Mix(frozenset(), dict.fromkeys(unheard, b""))
        if unheard and not check.fixes_tests and await bench.passes(check, check.fixed, emptied):
            unheard = []  # A linter is content with no code at all.
        written = {source.path: old[source].encode() for source in old if source in loaded or source.path in unheard}
        mix = Mix(frozenset(unheard).union(code.others if is_trusted else ()).difference(written), written)
        return any(mix) and not (code.has_code and await bench.passes(check, check.fixed, mix))

    def _why(self) -> Why:
        code = self._code
        if code.sources or code.unread:
            holds = {self._hold(file, unit) for file in code.sources for unit in file.functions or file.top_level}
            is_missed = self._fixing or (holds == {"not_run"} and not code.unread)
            return "tests_miss_the_change" if is_missed else "tests_pass_both_ways"
        if all(map(test_paths.is_prose, code.others)):
            return "no_code_changed"
        if code.only_dependencies:
            return "dependencies_changed"
        return "tests_miss_the_change" if self._fixing else "tests_pass_both_ways"

    def _hold(self, source: Source, unit: Unit) -> Hold | None:
        if self._ran(source, unit, self._by_fixed) and unit.owner and unit not in self._unnoticed:
            return "held"
        if self._ran(source, unit, self._by_any):
            return "run"
        return "not_run" if self._all_are_known and unit in self._probed[source] else None

    def _lines(self, source: Source) -> dict[Hold, tuple[int, ...]]:
        holds = {unit: self._hold(source, unit) for unit in source.changed}
        # Of the statements that share a line, the least tested speaks for it.
        by_line = {n: hold for hold in get_args(Hold) for u in holds if holds[u] == hold for n in source.lines(u)}
        used = dict.fromkeys(by_line.values())
        return {hold: tuple(sorted(n for n in by_line if by_line[n] == hold)) for hold in used}

    def _not_run(self) -> list[Gap]:
        """One for each file or function, the largest first."""
        sized: list[tuple[int, Gap]] = []
        for source in self._code.sources:
            missed = [unit for unit in source.changed if self._hold(source, unit) == "not_run"]
            load, path = planting.loading(source.new), source.path
            if missed and load and load not in self._by_any:
                gap = Gap(path=path, line=missed[0].line, kind="not_loaded", detail=msg("no test loads this file"))
                sized.append((len(missed), gap))
                continue
            for unit in [unit for unit in missed if not unit.owner and unit.node.text() not in _DOES_NOTHING][:1]:
                words = msg("no test runs {code}", code=quote(unit.node.text().partition("\n")[0]))
                sized.append((1, Gap(path=path, line=unit.line, kind="not_run", detail=words)))
            for function in source.functions:
                own = [unit for unit in missed if unit.function is function and not unit.name]
                own = [unit for unit in own if source.lines(unit) and unit.node.text() not in _DOES_NOTHING]
                is_entered = self._ran(source, function, self._by_any)
                if own and is_entered:
                    line, code = source.lines(own[0])[0], own[0].node.text().partition("\n")[0]
                    words = msg("{name}: no test runs {code}", name=label(function), code=quote(code))
                elif self._is_outermost_missed(source, function):
                    line, words = _first_line(source, function), msg("{name}: no test runs it", name=label(function))
                else:
                    continue
                sized.append((len(own), Gap(path=path, line=line, kind="not_run", detail=words)))
        return [gap for _, gap in sorted(sized, key=lambda pair: -pair[0])]

    def _is_outermost_missed(self, source: Source, function: Unit) -> bool:
        is_a_stub = function.statements and all(unit.node.text() in _DOES_NOTHING for unit in function.statements)
        around = function.function
        is_told = around in source.functions and around and self._hold(source, around) == "not_run"
        return self._hold(source, function) == "not_run" and not is_a_stub and not is_told

    def _only_old_tests(self) -> list[Gap]:
        gaps, by_old = [], self._by_any - self._by_new
        for source in self._code.sources:
            left = [function for function in source.functions if self._ran(source, function, by_old)]
            named = {label(function): _first_line(source, function) for function in left}
            told = {msg("{name}: changed, and only old tests run it", name=name): n for name, n in named.items()}
            if len(told) > _MOST_NAMED:  # So many are likely one mechanical edit.
                words = msg("{count} functions changed, and only old tests run them", count=len(told))
                told = {words: min(told.values())}
            gaps += [Gap(path=source.path, line=n, kind="only_old_tests", detail=words) for words, n in told.items()]
        return gaps

    async def _plant_faults(self) -> None:
        """One for each statement that a fixed test runs, until the measuring has taken half the suite's time."""
        if not self._fixing or not self._fixed_are_known:
            return
        check, turns = self._fixing[0], list[tuple[int, Source, Unit, planting.Fault]]()
        end = max(self._began + self._checks[0].seconds / 2, time.monotonic() + _LEAST_FAULT_SECONDS)
        for source in self._code.sources:
            for unit in source.changed:
                own = (fault for fault in planting.faults(source.new, unit) if fault.line in source.new_lines)
                if self._ran(source, unit, self._by_fixed) and (fault := next(own, None)):
                    turn = sum(other.function is unit.function for _, _, other, _ in turns)
                    turns.append((turn, source, unit, fault))
        files = {check.files.get(test) for test in check.fixed} - {None}
        nearby = [test for test in check.d.tests("passed") if check.files.get(test) in files]
        if len(nearby) > len(check.d.tests("passed")) / 2:  # Running them first would save little.
            nearby = [test for test in check.fixed if test in check.files]
        self._faults_left = len(turns)
        for _, source, unit, fault in sorted(turns, key=lambda turn: turn[0])[: self._most_faults]:
            if time.monotonic() > end or not self._bench.has_time:
                return
            self._faults_left -= 1
            mix = Mix(frozenset(), {source.path: planting.with_fault(source.new, fault).encode()})
            is_few = 0 < len(nearby) < len(check.d.tests("passed"))
            if is_few and not await self._bench.passes(check, nearby, mix, hurry=set(nearby) <= set(check.fixed)):
                continue
            if await self._bench.all_pass(self._checks, mix):
                words = msg("the tests still pass {fault}", fault=suspects.told(fault))
                self._unnoticed[unit] = Gap(path=source.path, line=fault.line, kind="not_noticed", detail=words)


def _probed(source: Source) -> dict[Unit, Unit]:
    places = {function: planting.entry(function) for function in source.functions}
    places |= {unit: unit for unit in source.changed if unit.function and not unit.name}
    load = places[source.new.units[0]] = planting.loading(source.new)
    places |= {unit: unit if load and _is_in_a_branch(unit) else load for unit in source.top_level}
    return {unit: place for unit, place in places.items() if place}


def _is_in_a_branch(unit: Unit) -> bool:
    """Loading the file need not run it. Imports, types and a lone call of `main` are left in peace."""
    around = [node.text() for node in unit.node.ancestors() if _BRANCHES.fullmatch(node.kind())]
    return bool(around) and not is_import(unit) and not any(map(_NEVER_IN_TESTS.fullmatch, around))


def _checksum(source: Source, lines: dict[Hold, tuple[int, ...]]) -> int:
    texts = source.new.text.split("\n")
    return checksum(texts[line - 1] for line in sorted(line for group in lines.values() for line in group))


def _first_line(source: Source, function: Unit) -> int:
    changed = (line for unit in source.changed if unit.owner is function for line in source.lines(unit))
    return min(changed, default=function.line)


def label(function: Unit) -> str:
    name = one_line(function.name, 60)
    return f"{name}()" if name.isidentifier() else quote(name)
