"""Test helpers among the source, whatever their names. A run shows them: all tests pass while they do nothing.

A function that the tests are about fails one when it is cut short. One by which they judge other code does not.
"""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from my_agent.proof import planting, test_paths
from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.files import as_text
from my_agent.proof.reach.bench import Bench, Subject
from my_agent.proof.reach.changed import Source, is_import, source_of, words
from my_agent.proof.split import Split
from my_agent.proof.syntax.outline import Outline, Unit, outline
from my_agent.proof.versions import ChangedFile, Version

_ASSERTS = re.compile(
    r"(await |with )?[\w$.:>-]*?((?i:assert)|refute|(?<!\.)\bexpect\b|\b(raises|fail)\(|\btb?\.(Fatal|Error|Fail)"
    r"|\brequire\.[A-Z])"
)
_RAISES = re.compile(r"(raise|throw|panic)\b")
_MAY_JUDGE = re.compile(r"assert|refute|expect|raise|throw|panic|fail|testing", re.I)
_RETURNS = re.compile(r"return\b *([^;]*);?")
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
        if names and (idle := await asyncio.to_thread(_idle, source, names)):
            entries = [planting.entry(function) for function in idle.functions if function.name in names]
            traced = await bench.trace(check, {source.path: (idle, list(filter(None, entries)))}, tests)
            if traced.is_whole and (traced.ran or None in entries):
                found.add(source.path)
    return found


def _suspects(source: Source, split: Split, check: Subject) -> tuple[set[str], list[str]]:
    """The changed functions that may only judge, and the tests that may call them, or none for all."""
    old, new, passing = split.diff.old, split.diff.new, check.d.tests("passed")
    tests = _naming(source.path, new, {*new.tests, *split.scripts})
    # The change itself cannot make a helper into source by using it.
    code = (path for path in old.files if test_paths.is_code(path) and not (old.is_test(path) or path in tests))
    titles = set(map(short_name, passing))
    names = _changed_judges(source, titles.union(*tests.values()), _naming(source.path, old, code))
    callers = {path for path in tests if tests[path] & names}
    may_narrow = callers <= set(check.files.values()) and names.isdisjoint(titles)
    return names, [test for test in passing if may_narrow and check.files.get(test) in callers]


def _naming(path: str, project: Version, paths: Iterable[str]) -> dict[str, set[str]]:
    """The words of each of these files that may load this one. Some files go by the name of their folder."""
    module = re.sub(r"/(__init__|index|mod|lib|[^/]*(?=\.go$))\.\w+$", "", path)
    name, folder = posixpath.basename(module).partition(".")[0].replace("_", "").lower(), posixpath.dirname(path)
    goes_by_folder = module != path or path.endswith(".go")

    def may_load(other: str) -> bool:
        is_beside = goes_by_folder and posixpath.dirname(other) == folder
        return other != path and (is_beside or name in project.text(other).replace("_", "").lower())

    return {other: words(project.text(other)) for other in filter(may_load, paths)}


def _judging(file: Outline) -> set[str]:
    """The names of the functions that compute no result, and assert, end by raising, or call another that does."""
    plain = [f for f in file.functions if not f.function and _result(f) is not None]
    asserting = {unit.nesting[-1] for unit in file.units if unit.owner and _asserts(unit)}
    names = {f.name for f in plain if f in asserting or any(_RAISES.match(u.node.text()) for u in f.statements[-1:])}
    while more := {f.name for f in plain if f.name not in names and any(names & {*u.form} for u in f.statements[-1:])}:
        names |= more
    return names


def _asserts(unit: Unit) -> bool:
    body = unit.node.field("body") if unit.name else unit.node  # That of an arrow function may be one expression.
    return bool(body and _ASSERTS.match(body.text()))


def _result(function: Unit) -> str | None:
    """The name that it returns in the end, or nothing. None if it returns anything else."""
    values = [found[1].strip() if (found := _RETURNS.fullmatch(u.node.text())) else "" for u in function.statements]
    last = "".join(values[-1:])
    return last if not any(values[:-1]) and re.fullmatch(r"\$?\w*", last) else None


def _changed_judges(source: Source, called: set[str], others: Mapping[str, set[str]]) -> set[str]:
    """The judging functions that only tests use, if the change is to them or to what serves them alone."""
    judging, uses = _judging(source.old), defaultdict[str, set[str]](set)
    for unit in (*source.old.units[1:], *source.new.units[1:]):
        uses[_name(unit)].update(unit.form)
    functions = {_name(function) for function in (*source.old.functions, *source.new.functions)}

    def reached(names: set[str]) -> set[str]:
        while more := {name for each in names for name in uses[each] if name in uses} - names:
            names = names | more
        return names

    by_judges, named = reached(judging & called), (called - judging).union(*others.values())
    own = by_judges - reached((functions - by_judges - judging) | (named & (functions | by_judges)))
    changed = {_name(unit) for unit in (*source.changed, *source.gone) if not is_import(unit)}
    judges = {name for name in own & judging & called if reached({name}) & own & changed}
    # Where more changed, the whole file is the tests' only if nothing else loads it.
    return judges if changed & functions <= own or (not others and changed & own & judging) else set()


def _name(unit: Unit) -> str:
    """Of the outermost function that it is in, or of the data that it defines."""
    names = (token for token in unit.form if token.isidentifier() and token not in _ONLY_DECLARES)
    return unit.nesting[-1].name if unit.owner else next(names, "")


def _idle(source: Source, names: set[str]) -> Outline | None:
    """The file in which these functions return before they judge or do anything new. Earlier work is still done."""
    judging, edits = _judging(source.old), []
    for function in (function for function in source.new.functions if function.name in names):
        inside = (unit for unit in source.new.units if function in unit.nesting and not unit.name)
        lines = {
            unit.line
            for unit in inside
            if unit in source.changed or _asserts(unit) or _RAISES.match(unit.node.text()) or judging & {*unit.form}
        }
        first = next((unit for unit in function.statements if not lines.isdisjoint(unit.span)), None)
        edits += planting.cut_short(source.new, function, first, _result(function) or "")
    return outline(source.path, planting.applied(source.new.text, edits))
