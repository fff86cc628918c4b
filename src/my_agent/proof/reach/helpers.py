"""Test helpers among the source, whatever their names. A run shows them: all tests pass while they do nothing.

A function that the tests are about fails one when it is cut short. One by which they judge other code does not.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

from my_agent.proof import planting, test_paths
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.files import as_text
from my_agent.proof.imports import users_of
from my_agent.proof.reach.bench import Bench, Subject
from my_agent.proof.reach.changed import Source, is_import, source_of, words
from my_agent.proof.split import Mix, Split
from my_agent.proof.syntax.outline import Outline, Unit, outline
from my_agent.proof.versions import ChangedFile

_ASSERTS = re.compile(
    r"(return )?(await |with )?[\w$.:>-]*?((?i:assert)|refute|(?<!\.)\bexpect\b|\b(raises|fail)\(|\brequire\.[A-Z]"
    r"|\btb?\.(Fatal|Error|Fail))|(raise|throw) (new )?[\w.]*Assertion"
)
_RAISES = re.compile(r"(raise|throw|panic)\b")
_MAY_JUDGE = re.compile(r"assert|refute|expect|raise|throw|panic|fail|testing", re.I)
_RETURNS = re.compile(r"return\b *([^;]*);?")
_COMPUTES_NOTHING = re.compile(r"[\w$]*((\.|->)\w+(\(\))?|\[[^]]*\])*")
_ONLY_DECLARES = ("const", "let", "var", "export", "static", "final")


def may_hold_helpers(files: Iterable[ChangedFile]) -> list[Source]:
    """Those that had a function which may do nothing but judge, and are not named like tests."""
    code = (file for file in files if test_paths.is_code(file.path) and not test_paths.holds_tests(file.path))
    sources = (source_of(file) for file in code if file.new and _MAY_JUDGE.search(as_text(file.old)))
    return [each for each in sources if each and each.differs and each.new.language.probe and _judging(each.old)]


async def find_helpers(sources: Sequence[Source], split: Split, check: Subject, bench: Bench) -> set[str]:
    """The paths of those that count as code, and are the tests'."""
    found = set()
    for source in (source for source in sources if source.path not in split.tests):
        names, tests = await asyncio.to_thread(_suspects, source, split, check)
        if not (names and (idle := await asyncio.to_thread(_idle, source, names))):
            continue
        entries = [planting.entry(function) for function in idle.functions if function.name in names]
        traced = await bench.trace(check, {source.path: (idle, list(filter(None, entries)))}, tests)
        if not (traced.is_whole and (traced.ran or None in entries)):
            continue
        # A test that was edited or deleted may be the one that saw it refuse something.
        revert, write = split.new_code_old_tests()
        old_tests = Mix(revert, write | {source.path: idle.text.encode()})
        if not split.touched or await bench.breaks_nothing(check, old_tests):
            found.add(source.path)
    return found


def _suspects(source: Source, split: Split, check: Subject) -> tuple[set[str], list[str]]:
    """The changed functions that may only judge, and the tests that may call them, or none for all."""
    old, new, passing = split.diff.old, split.diff.new, check.d.tests("passed")
    tests = {path: words(new.text(path)) for path in {*new.tests, *split.scripts}}
    titles = set(map(short_name, passing))
    if names := _changed_judges(source, called := titles.union(*tests.values()), []):
        # The change itself cannot make a helper into source by using it.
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
    judging, uses = _judging(source.old), defaultdict[str, set[str]](set)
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
    judges = {n for n in own & judging & called if reached({n}) & (own if n in is_handed else own & judging) & changed}
    # Where more changed, the whole file is the tests' only if nothing else loads it.
    return judges if changed & functions <= own or (not others and changed & own & judging) else set()


def _name(unit: Unit) -> str:
    """Of the outermost function that it is in, or of the data that it defines."""
    names = (token for token in unit.form if token.isidentifier() and token not in _ONLY_DECLARES)
    return unit.nesting[-1].name if unit.owner else next(names, "")


def _idle(source: Source, names: set[str]) -> Outline | None:
    """The file in which these functions return before they judge or do anything new.

    A plain function still does what it did before that. A generator is left, since its caller runs inside it.
    """
    judging, edits = _judging(source.old), []
    for function in (function for function in source.new.functions if function.name in names):
        inside = [unit for unit in source.new.units if function in unit.nesting and not unit.name]
        lines = {
            unit.line
            for unit in inside
            if unit in source.changed or _asserts(unit) or _RAISES.match(unit.node.text()) or judging & {*unit.form}
        }
        first = (unit for unit in function.statements if function.place or not lines or lines & {*unit.span})
        if not any("yield" in unit.form for unit in inside):
            edits += planting.cut_short(source.new, function, next(first, None), _result(function) or "")
    return outline(source.path, planting.applied(source.new.text, edits))
