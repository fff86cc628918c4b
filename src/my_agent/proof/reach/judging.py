"""The functions among the source by which tests may judge a result, as far as their text tells."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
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
_ONLY_DECLARES = ("const", "let", "var", "export", "module", "exports", "static", "final")
_EXPORTS = re.compile(r"__all__|export [{*]|(module\.)?exports( *=|\.\w+ *= *(require\(|[A-Za-z_$][\w$.]*;?$))")
_ASSIGNS = re.compile(r"\b(\w+(?:, \w+)?) :?= (.*)")
_AROUND = 1000
"""How many characters are read on each side of a call."""
# In these two, a test's call of the function stands as §.
_MUST_BE_TRUE = re.compile(
    r"(?im)(assert!?|\bok|true,?|(if \(?|; )!|if not|unless)[\s(]*(t, *)?§[ )]*([,;{:#]|$|throw)"
    r"|§.{0,20}(\btrue|be_?truthy)"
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


class Tests:
    """The texts of a check's tests, by path."""

    def __init__(self, split: Split, files: Iterable[str], titles: set[str]) -> None:
        """`files` are those that tests ran from."""
        self.titles, paths = titles, {*split.diff.new.tests, *split.scripts}
        inline = {path for path in files if path.endswith(".rs")} - paths
        self.old, self.new = (
            {path: side.text(path) for path in paths}
            | {path: side.text(path).partition("#[cfg(test)]")[2] for path in inline}
            for side in (split.diff.old, split.diff.new)
        )

    @cached_property
    def words(self) -> dict[str, set[str]]:
        """A name in Ruby may end in a question mark."""
        return {path: words(text).union(re.findall(r"\b\w+\?", text)) for path, text in self.new.items()}

    def calls(self, name: str) -> "list[_Call]":
        """As they were, if there were any: the change itself cannot make a helper into the code under test."""
        sides = ([call for text in side.values() for call in _calls(name, text)] for side in (self.old, self.new))
        return next(filter(None, sides), [])


class Judges:
    """A changed file's functions that may judge, with those of other files that pass their work on to them."""

    def __init__(self, source: Source, split: Split, tests: Tests) -> None:
        self._source, self._split, self._tests = source, split, tests
        self._uses = defaultdict[str, set[str]](set)
        self.changed = {name_of(unit) for unit in (*source.changed, *source.gone) if not is_import(unit)}
        self._files: list[Outline] = []
        self._read(source.old, source.new)
        affected = {f.name for f in source.old.functions if self._reached({f.name}) & self.changed}
        self.working = _working(source)
        self.asserting = _judging(source.old) | self.working
        self.predicates, self.comparers = set[str](), set[str]()
        """Tests demand that the first always say yes, and that the second find a result to be as expected."""
        for function in source.old.functions:
            if function.name in affected - self.asserting and not function.function and parameters(function):
                self._read_calls(function)
        self._affected = affected & (self.asserting | self.predicates | self.comparers)

    def suspects(self) -> list[Suspect]:
        if not self._affected:
            return []
        called, used = self._tests.titles.union(*self._tests.words.values()), self._read_users()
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
        found = more = names
        while more := {name for each in more for name in self._uses.get(each, ()) if name in self._uses} - found:
            found = found | more
        return found

    def _read_calls(self, function: Unit) -> None:
        calls = self._tests.calls(function.name)
        if calls and all(_MUST_BE_TRUE.search(call.place) for call in calls):
            self.predicates.add(function.name)
        places = [call.place for call in calls if call.compares_a_result and len(parameters(function)) > 1]
        if places and any(all(map(demand.search, places)) for demand in (_MUST_BE_TRUE, _MUST_BE_EMPTY)):
            self.comparers.add(function.name)

    def _read_users(self) -> set[str]:
        """Take in the files that only pass the judging on, and return the words of the other users.

        They are read as they were, since the change itself cannot make a helper into the code under test."""
        old, used, paths = self._split.diff.old, set[str](), [self._source.path]
        scripts, judges = self._split.scripts, self._affected
        code = [path for path in old.files if test_paths.is_code(path) and not (old.is_test(path) or path in scripts)]
        for path in paths:
            for user in users_of(path, old, (each for each in code if each not in paths)):
                text = old.text(user)
                if judges & words(text) and (file := outline(user, text)):
                    users = {name_of(u) for u in file.units[1:] if judges.intersection(u.form) and not _passes_on(u)}
                    if users <= _judging(file, judges & self.asserting):
                        self.asserting, judges = self.asserting | users, judges | users
                        self._read(file)
                        paths.append(user)
                        continue
                used |= words(text)
        return used


class _Call(NamedTuple):
    place: str
    """The line on which its result is used."""
    compares_a_result: bool
    """Its first two arguments are made in different ways, as a result and its expectation are."""


def _calls(name: str, text: str) -> Iterator[_Call]:
    for found in re.finditer(rf"{re.escape(name)}\((?!\))(?<!\w.{{{len(name) + 1}}})", text):
        before, rest = text[max(found.start() - _AROUND, 0) : found.start()], text[found.end() : found.end() + _AROUND]
        depths = accumulate((letter in "([{") - (letter in ")]}") for letter in rest)
        inside = list(zip(rest, takewhile(lambda depth: depth >= 0, depths), strict=False))
        handed = "".join("\0" if (letter, depth) == (",", 0) else letter for letter, depth in inside).split("\0")
        values = {variable: value for named, value in _ASSIGNS.findall(before) for variable in words(named)}
        makers = [{*re.findall(r"(\w+)\(", values.get(each.strip("&$ \n"), each))} for each in handed[:2]]
        before, after = re.sub(r"(\w+(\.|::|->))+$", "", before[-80:]), rest[len(inside) + 1 :]
        if (kept := re.search(r"(\w+) :?= $", before)) and (
            use := re.search(rf"\n(.*?)\$?(?<!\.)\b{kept[1]}\b", after)
        ):
            before, after = (before, after) if after.startswith("; ") else (use[1], after[use.end() :])
        yield _Call(before.rstrip().split("\n")[-1] + " §" + after.split("\n")[0], makers[0] != makers[-1])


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
