"""The functions among the source by which tests may judge a result, as far as their text tells."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, takewhile
from typing import NamedTuple

from my_agent.proof import test_paths
from my_agent.proof.imports import users_of
from my_agent.proof.reach.changed import Source, is_import, words
from my_agent.proof.split import Split
from my_agent.proof.syntax.outline import Outline, Unit, outline

_ASSERTS = re.compile(
    r"(return )?(await |with )?([\w$.:>-]|\(\))*?((?i:assert)|refute|(?<!\.)\bexpect\b|\b(raises|fail)\("
    r"|\brequire\.[A-Z]|\btb?\.(Fatal|Error|Fail))|(raise|throw) (new )?[\w.]*Assertion"
)
_RAISES = re.compile(r"(raise|throw|panic)\b")
_RETURNS = re.compile(r"return\b *([^;]*);?")
_SETS = re.compile(r"(@\w+|[\w$]+(\.\w+|->\w+|\[[^]]*\])+) *[-+*/]?=(?!=)")
_COMPUTES_NOTHING = re.compile(r"[\w$]*((\.|->)\w+(\(\))?|\[[^]]*\])*")
_ONLY_DECLARES = ("const", "let", "var", "export", "static", "final")
_EXPORTS = re.compile(r"__all__|export [{*]|(module\.)?exports\b")
# In these two, a test's call of the function stands as §.
_MUST_BE_TRUE = re.compile(
    r"(?im)(assert!?|\bok|true,?|if !|if not|unless)[\s(]*(t, *)?§[ )]*([,;{:#]|$)|§.{0,20}(\btrue|be_?truthy)"
)
_MUST_BE_EMPTY = re.compile(
    r"(?i)(assert not|false|none|null|nil|empty|NoError)[\s(]*(t, *)?§|§\)?(; \w+ !=|,| ===?| is|\.to\w+\() *"
    r"(\[\]|\"\"|''|none|nil|null)"
)


class Suspect(NamedTuple):
    names: set[str]
    """Of the functions that tests call."""
    parts: set[str]
    """What changed of these, and of all that serves them."""
    is_only_a_helper: bool
    """If not, it may be the code under test as well: other source uses it, or it is handed no expectation."""


class Judges:
    """A changed file's functions that may judge, with those of other files that pass their work on to them."""

    def __init__(self, source: Source, split: Split, tests: Mapping[str, str], titles: set[str]) -> None:
        """`tests` are the old texts of the tests, by path, and the new ones of what was added."""
        self._source, self._split, self._tests, self._titles = source, split, tests, titles
        self._uses = defaultdict[str, set[str]](set)
        self.changed = {name_of(unit) for unit in (*source.changed, *source.gone) if not is_import(unit)}
        self._files: list[Outline] = []
        self._read(source.old, source.new)
        self.working = _working(source)
        self.asserting = _judging(source.old) | self.working
        self.predicates, self.comparers = set[str](), set[str]()
        """Tests demand that the first always say yes, and that the second never tell two values apart."""
        for function in source.old.functions:
            if function.name not in self.asserting and self._reached({function.name}) & self.changed:
                self._read_calls(function)

    def suspects(self) -> list[Suspect]:
        if not (self.asserting | self.predicates | self.comparers):
            return []
        called = self._titles.union(*map(words, self._tests.values()))
        used = self._read_users()
        sure = self.asserting | self.comparers
        functions = {name_of(function) for file in self._files for function in file.functions}
        by_judges = self._reached(sure & called)
        others = (functions - by_judges - sure) | (((called - sure) | used) & (functions | by_judges))
        own = by_judges - self._reached(others)
        # One that the tests hand nothing is a self-test, and what it calls is the code under test.
        is_handed = {f.name for file in self._files for f in file.functions if parameters(f)}

        def among(names: set[str], parts: set[str], is_only_a_helper: bool) -> Suspect:
            served = {name: self._reached({name}) & (parts if name in is_handed else parts & names) for name in names}
            found = {name for name in names & called if served[name] & self.changed}
            return Suspect(found, self.changed & {part for name in found for part in served[name]}, is_only_a_helper)

        every = sure | self.predicates
        shared = self._reached(every) - (self._reached(functions - self._reached(every) | called - every) - every)
        return [each for each in (among(own & sure, own, True), among(every, shared, False)) if each.names]

    def _read(self, *files: Outline) -> None:
        self._files += files
        for unit in (unit for file in files for unit in file.units[1:] if not _passes_on(unit)):
            self._uses[name_of(unit)].update(unit.form)

    def _reached(self, names: set[str]) -> set[str]:
        while more := {name for each in names for name in self._uses.get(each, ()) if name in self._uses} - names:
            names = names | more
        return names

    def _read_calls(self, function: Unit) -> None:
        calls = [call for text in self._tests.values() for call in _calls(function.name, text)]
        if function.function or not (calls and parameters(function)):
            return
        if say_yes := all(_MUST_BE_TRUE.search(call.place) for call in calls):
            self.predicates.add(function.name)
        is_handed_results = len(parameters(function)) > 1 and all(call.is_handed_a_result for call in calls)
        if is_handed_results and (say_yes or all(_MUST_BE_EMPTY.search(call.place) for call in calls)):
            self.comparers.add(function.name)

    def _read_users(self) -> set[str]:
        """Take in the files that only pass the judging on, and return the words of the other users.

        They are read as they were, since the change itself cannot make a helper into the code under test."""
        old, used, paths = self._split.diff.old, set[str](), [self._source.path]
        code = [p for p in old.files if test_paths.is_code(p) and not (old.is_test(p) or p in self._tests)]
        for path in paths:
            for user in users_of(path, old, (each for each in code if each not in paths)):
                text, judges = old.text(user), self.asserting | self.comparers
                if not (judges & words(text) and (file := outline(user, text))):
                    used |= words(text)
                    continue
                wrappers = _judging(file, self.asserting)
                rest = (unit for unit in file.units[1:] if name_of(unit) not in wrappers and not _passes_on(unit))
                if any(judges.intersection(unit.form) for unit in rest):
                    used |= words(text)
                else:
                    self.asserting |= wrappers
                    self._read(file)
                    paths.append(user)
        return used


class _Call(NamedTuple):
    place: str
    """The text around it."""
    is_handed_a_result: bool


def _calls(name: str, text: str) -> Iterator[_Call]:
    for found in re.finditer(rf"{re.escape(name)}\((?<!\w.{{{len(name) + 1}}})", text):
        rest = text[found.end() :][:1000]
        depths = accumulate((letter == "(") - (letter == ")") for letter in rest)
        handed = rest[: sum(1 for _ in takewhile(lambda depth: depth >= 0, depths))]
        before = re.sub(r"(\w+(\.|::|->))+$|\$$", "", text[max(found.start() - 80, 0) : found.start()])
        place = f"{before.rstrip().rpartition(chr(10))[2]} §{rest[len(handed) + 1 :].partition(chr(10))[0]}"
        results = re.findall(r"(\w+)(?:, *\w+)? *:?= .*\w\(", text[max(found.start() - 1000, 0) : found.start()])
        yield _Call(place, bool(re.search(r"\w\(", handed)) or not words(handed).isdisjoint(results))


def _passes_on(unit: Unit) -> bool:
    """Whether it only imports or exports."""
    return not unit.owner and (is_import(unit) or bool(_EXPORTS.match(unit.node.text())))


def _judging(file: Outline, known: Iterable[str] = ()) -> set[str]:
    """The names of the functions that compute no result, and end by judging."""
    endings = {f: _ending(f, file) for f in file.functions if not f.function and result_of(f) is not None}
    names = set(known) | {f.name for f, units in endings.items() if any(map(_asserts, units)) or _compares(f, units)}
    while more := {f.name for f, units in endings.items() if any(names & {*unit.form} for unit in units)} - names:
        names |= more
    return names


def _working(source: Source) -> set[str]:
    """The names of the functions that do some work and assert how it went, where only those assertions changed."""
    names = {name_of(unit) for unit in source.gone if unit.function and is_an_assertion(unit)}
    names -= {name_of(unit) for unit in (*source.gone, *source.changed) if not is_an_assertion(unit)}
    for function in (function for function in source.old.functions if function.name in names):
        leading = takewhile(is_an_assertion, function.statements)  # Preconditions.
        if any(unit in source.gone for unit in leading) or any(_SETS.match(u.node.text()) for u in function.statements):
            names.discard(function.name)
    return names


def is_an_assertion(unit: Unit) -> bool:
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
    return len({*parameters(function)} & {*ending[0].form}) > 1 and bool(_RAISES.match(ending[-1].node.text()))


def parameters(function: Unit) -> list[str]:
    listed = function.node.field("parameters")
    named = (
        name.text().strip("*$.")
        for each in (listed.named_children() if listed else ())
        for name in each.field_children("name") or [each.field("pattern") or each]
    )
    return [name for text in named if (name := re.split("[:=]", text)[0].strip()) not in ("self", "&self", "cls")]


def result_of(function: Unit) -> str | None:
    """What it hands back in the end, if anything. None if it computes that, or returns something earlier."""
    returns = (None if _asserts(unit) else _RETURNS.fullmatch(unit.node.text()) for unit in function.statements)
    *earlier, last = ["", *(found[1].strip() if found else "" for found in returns)]
    return last if not any(earlier) and _COMPUTES_NOTHING.fullmatch(last) else None


def name_of(unit: Unit) -> str:
    """Of the outermost function that it is in, or of the data that it defines."""
    names = (token for token in unit.form if token.isidentifier() and token not in _ONLY_DECLARES)
    return unit.nesting[-1].name if unit.owner else next(names, "")
