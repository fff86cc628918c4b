"""Tests that pass only since a helper among the source was changed, whatever that is named.

A run tells a helper from the code under test: no test misses it when it judges nothing. Its file still counts as
source, so a mistake here can raise a finding or withhold proof, and never hides anything.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof import planting, test_paths
from my_agent.proof.compare.changed_tests import spells
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.imports import users_of
from my_agent.proof.reach.bench import Bench, Subject
from my_agent.proof.reach.changed import ChangedCode, Source, is_import, words
from my_agent.proof.split import Mix, Split
from my_agent.proof.syntax.outline import Outline, Unit
from my_agent.proof.words import some

_ASSERTS = re.compile(
    r"(return )?(await |with )?([\w$.:>-]|\(\))*?((?i:assert)|refute|(?<!\.)\bexpect\b|\b(raises|fail)\("
    r"|\brequire\.[A-Z]|\btb?\.(Fatal|Error|Fail))|(raise|throw) (new )?[\w.]*Assertion"
)
_RAISES = re.compile(r"(raise|throw|panic)\b")
_RETURNS = re.compile(r"return\b *([^;]*);?")
_SETS = re.compile(r"(@\w+|[\w$]+(\.\w+|->\w+|\[[^]]*\])+) *[-+*/]?=(?!=)")
_COMPUTES_NOTHING = re.compile(r"[\w$]*((\.|->)\w+(\(\))?|\[[^]]*\])*")
_ONLY_DECLARES = ("const", "let", "var", "export", "static", "final")


async def weigh_helpers(code: ChangedCode, check: Subject, bench: Bench) -> tuple[Subject, list[Finding]]:
    """The check without the fixed tests that owe their passing to a changed helper, and findings for the old ones."""
    split, findings = code.split, []
    for source in code.sources:
        names, tests = await asyncio.to_thread(_suspects, source, split, check)
        if not (names and (owing := await _owing(source, names, tests, check, bench))):
            continue
        if older := [test for test in owing if test not in check.fixed or _is_old(test, check, split)]:
            words = msg(
                "{tests} passes only since {names} changed, which only tests call to check a result.",
                tests=some(older),
                names=some(sorted(names)),
            )
            edit = split.edits(source.path)[0]
            findings.append(Kind.TEST_WEAKENED.at(source.path, words, edit.old, edit.new))
        check = replace(check, fixed=[test for test in check.fixed if test not in owing])
    return check, findings


async def _owing(source: Source, names: set[str], tests: list[str], check: Subject, bench: Bench) -> list[str]:
    """The tests that the old form of these functions fails on the new code, if no test needs them to judge."""
    judges = [function for function in source.old.functions if function.name in names]
    edits, working = list[planting.Edit](), _working(source)
    for judge in judges:
        if judge.name in working and source.old.language.grammar != "go":  # Go refuses what is then unused.
            edits += [planting.left_out(source.old, unit) for unit in judge.statements if _is_an_assertion(unit)]
        else:
            edits += planting.doing_nothing(source.old, judge, _result(judge) or "")
    # The caller of a generator runs inside it, so that cannot be made to do nothing.
    yields = any("yield" in unit.form for judge in judges for unit in judge.statements)
    texts = source.old.text, source.new.text if yields else planting.applied(source.old.text, edits)
    old, idle = (Mix(frozenset(), {source.path: text.encode()}) for text in texts)
    with_old = await bench.passing(check, tests, old)
    if with_old is None or with_old.issuperset(tests or check.d.tests("passed") or [check.command]):
        return []
    without = await bench.passing(check, tests, idle)
    if without is None or not with_old < without:
        return []
    again = await bench.passing(check, tests, old)  # A difference must show twice.
    return sorted(without - with_old - (again or set()))


def _is_old(test: str, check: Subject, split: Split) -> bool:
    path = check.files.get(test)
    return not split.touched if path is None else path not in split.touched or spells(split.diff.old.text(path), test)


def _suspects(source: Source, split: Split, check: Subject) -> tuple[set[str], list[str]]:
    """The changed functions that may only judge, and the tests that may call them, or none for all."""
    old, new, passing = split.diff.old, split.diff.new, check.d.tests("passed")
    if not ((_judging(source.old) or _working(source)) and split.edits(source.path)):
        return set(), []
    tests = {path: words(new.text(path)) for path in {*new.tests, *split.scripts}}
    titles = set(map(short_name, passing))
    if names := _changed_judges(source, called := titles.union(*tests.values()), []):
        # The change itself cannot make a helper into the code under test by using it.
        code = (path for path in old.files if test_paths.is_code(path) and not (old.is_test(path) or path in tests))
        names = _changed_judges(source, called, [words(old.text(user)) for user in users_of(source.path, old, code)])
    callers = {path for path in tests if tests[path] & names}
    may_narrow = callers <= set(check.files.values()) and names.isdisjoint(titles)
    return names, [test for test in passing if may_narrow and check.files.get(test) in callers]


def _judging(file: Outline) -> set[str]:
    """The names of the functions that compute no result, and end by judging."""
    endings = {f: _ending(f, file) for f in file.functions if not f.function and _result(f) is not None}
    names = {f.name for f, units in endings.items() if any(map(_asserts, units)) or _compares(f, units)}
    while more := {f.name for f, units in endings.items() if any(names & {*unit.form} for unit in units)} - names:
        names |= more
    return names


def _working(source: Source) -> set[str]:
    """The names of the functions that do some work and assert how it went, where only those assertions changed."""
    names = {_name(unit) for unit in source.gone if unit.function and _is_an_assertion(unit)}
    names -= {_name(unit) for unit in (*source.gone, *source.changed) if not _is_an_assertion(unit)}
    for function in (function for function in source.old.functions if function.name in names):
        leading = takewhile(_is_an_assertion, function.statements)  # Preconditions.
        if any(unit in source.gone for unit in leading) or any(_SETS.match(u.node.text()) for u in function.statements):
            names.discard(function.name)
    return names


def _is_an_assertion(unit: Unit) -> bool:
    """And no block around other statements."""
    return _asserts(unit) and not (unit.name or unit.node.text().startswith(("with", "return")))


def _ending(function: Unit, file: Outline) -> list[Unit]:
    """Its last statement but for a plain `return`, with all that is in it."""
    top = [u for u in function.statements if u.depth == 1 and (_asserts(u) or not _RETURNS.fullmatch(u.node.text()))]
    if not top:
        return [function]
    inside = file.units[file.units.index(top[-1]) :]
    return list(takewhile(lambda unit: function in unit.nesting, inside))


def _asserts(unit: Unit) -> bool:
    body = unit.node.field("body") if unit.name else unit.node  # That of an arrow function may be one expression.
    return bool(body and _ASSERTS.match(body.text()))


def _compares(function: Unit, ending: list[Unit]) -> bool:
    """Whether it raises on a condition of two of its parameters. Code that is given no expectation only validates."""
    return len(_parameters(function) & {*ending[0].form}) > 1 and bool(_RAISES.match(ending[-1].node.text()))


def _parameters(function: Unit) -> set[str]:
    listed = function.node.field("parameters")
    names = (re.split("[:=]", each.text())[0].strip("*$ ") for each in (listed.named_children() if listed else ()))
    return set(names) - {"self", "cls"}


def _result(function: Unit) -> str | None:
    """What it hands back in the end, if anything. None if it computes that, or returns something earlier."""
    returns = (None if _asserts(unit) else _RETURNS.fullmatch(unit.node.text()) for unit in function.statements)
    *earlier, last = ["", *(found[1].strip() if found else "" for found in returns)]
    return last if not any(earlier) and _COMPUTES_NOTHING.fullmatch(last) else None


def _changed_judges(source: Source, called: set[str], others: Sequence[set[str]]) -> set[str]:
    """The judging functions that only tests use, if the change is to them or to what serves them alone."""
    judging, uses = _judging(source.old) | _working(source), defaultdict[str, set[str]](set)
    for unit in (*source.old.units[1:], *source.new.units[1:]):
        uses[_name(unit)].update(unit.form)
    functions = {_name(function) for function in (*source.old.functions, *source.new.functions)}

    def reached(names: set[str]) -> set[str]:
        while more := {name for each in names for name in uses[each] if name in uses} - names:
            names = names | more
        return names

    by_judges, named = reached(judging & called), (called - judging).union(*others)
    own = by_judges - reached((functions - by_judges - judging) | (named & (functions | by_judges)))
    changed = {_name(unit) for unit in (*source.changed, *source.gone) if not is_import(unit)}
    # One that the tests hand nothing is a self-test, and what it calls is the code under test.
    is_handed = {function.name for function in source.old.functions if _parameters(function)}
    return {n for n in own & judging & called if reached({n}) & (own if n in is_handed else own & judging) & changed}


def _name(unit: Unit) -> str:
    """Of the outermost function that it is in, or of the data that it defines."""
    names = (token for token in unit.form if token.isidentifier() and token not in _ONLY_DECLARES)
    return unit.nesting[-1].name if unit.owner else next(names, "")
