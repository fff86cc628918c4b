"""Edits to a test file, other than spacing, imports, renames and whole added tests."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from my_agent.proof.imports import STATEMENT, imports_of
from my_agent.proof.renames import TOKEN, Renames
from my_agent.proof.versions import Diff
from my_agent.workspace.diff import differences

_BLOCK_COMMENT = re.compile(r"(?ms)^([ \t]*)/\*((?:(?!\*/|^[ \t]*/\*).)*)\*/[ \t]*$")
_TEST_NAME = re.compile(r"\s*(?:(?:async|pub|public|static) +)*(?:def|func|fn|function|void|int|sub) +(\w+)")
_OPENS_A_TEST = re.compile(
    r"\s*(?:@test |(?:it|test|describe|context|suite|specify|t\.Run|TEST\w*)\b(?!\.only)[.( ]"
    r"|(?:t\.)?(?:is(?:nt|_deeply)?|ok|like|(?:\w+E|e)quals?)(?:\(| [\w$'\"])"
    r"|t\.(?:not|true|false|same|match|throws)\w*\(|refute"
    r"|(?:self\.|t\.|\$this->|self::)?(?:[aA]ssert|expect)|(?:RUN_TEST|CHECK|EXPECT_\w+|ASSERT\w*)\(|test_\w+\(\);)"
)
_OPENS_A_BODY = re.compile(r"\s*(?:(?:\w+ +)*?(?:def|func|fn|function|void) |(?:it|test|specify)[( ])")
_CALL = re.compile(r"\b(?!(?:range|zip|len|list|dict|set|tuple|sorted|str|int|float|param)\()\w+\(")
_OPENS_A_GROUP = re.compile(r"\s*(?:class |(?:RSpec\.)?(?:describe|context|suite)[( ])")
_DEFINITION = re.compile(r"\s*(?:\w+ +)*?(?:def|class|func|fn|function|void|struct|type|const|mod) +(\w+)")
_RUNS_UNASKED = re.compile(r"set_?up|tear_?down|before|after|pytest_|TestMain|^init$|load_tests|^__|^run$", re.I)
_MARK = re.compile(r"\s*(?:@(?!test )|#\[|\[\w+.*\]$)(?!.*(?:autouse|Before|After))")
_CLOSES = re.compile(r"\s*(?:[{})\]][^\w]*|end)$")
_ENDS_THE_RUN = re.compile(r"\b_?[eE]xit[ (!]*0?\)?;?$|\.only\b|^\s*(?:fit|fdescribe)\(")


class Edit(NamedTuple):
    old: tuple[str, ...]
    new: tuple[str, ...]
    test: str | None
    """The function in which it lies, where that has a name."""


def edits_in(path: str, diff: Diff, renames: Renames, strictly: bool = False) -> list[Edit]:
    """A file that only moved has none. `strictly`, an addition is one too if it may act where no new test runs."""
    target = path if diff.new.has(path) else _moved_to(path, diff)
    old = _lines(path, renames.with_old_keywords(diff.old.text(path)))
    new = _lines(path, renames.with_old_keywords(diff.new.text(target)) if target else "")
    renames = renames.with_variables("\n".join(old), "\n".join(new))
    either, became = renames.either, dict[str, str]()
    was, now = ([renames.masked(line, either).rstrip(";") for line in lines] for lines in (old, new))
    known = set(re.findall(r"\w+", "\n".join(old)))
    edits, at, to = [], 0, 0
    for gone, come in (*differences(was, now), (slice(len(was), len(was)), slice(len(now), len(now)))):
        for index, (one, other) in enumerate(zip(old[at : gone.start], new[to : come.start], strict=True), at):
            if one != other and not renames.explain(one, other, became):
                edits.append(Edit((one,), (other,), _enclosing(path, old, slice(index, index + 1))))
        at, to = gone.stop, come.stop
        respaced = _tokens(was[gone]) == _tokens(now[come]) if not path.endswith(".py") else was[gone] == now[come]
        harmless = (block for block in _placings(new, come) if _adds_tests(block, known))
        if not respaced and (was[gone] or not any(not strictly or _is_inert(block) for block in harmless)):
            edits.append(Edit(tuple(old[gone]), tuple(new[come]), _enclosing(path, old, gone)))
    return edits


def differs_only_in_imports(path: str, diff: Diff) -> bool:
    """Or in comments and blank lines."""
    return _lines(path, diff.old.text(path)) == _lines(path, diff.new.text(path))


def without_additions(path: str, diff: Diff, renames: Renames) -> str:
    """The new file without the added lines that may act in its old tests. It keeps its imports."""
    old, new = diff.old.text(path), diff.new.text(path)
    either, lines, imports = renames.either, new.split("\n"), imports_of(path, new).split("\n")
    was, now = (renames.masked(renames.with_old_keywords(text), either).split("\n") for text in (old, new))
    for gone, come in reversed(differences(was, now)):
        code = [line for line in lines[come] if line not in imports and not re.match(r"\s*(#|//|$)", line)]
        if not (was[gone] or _is_inert(code)):
            lines[come] = [line for line in lines[come] if line in imports]
    return "\n".join(lines)


def _moved_to(path: str, diff: Diff) -> str | None:
    lines = set(_lines(path, diff.old.text(path)))
    holders = _added_by_line(diff, diff.new.holds_tests(path))
    # A file that shares most of the lines has one of any half of them, so the rarest half is enough to look for.
    rarest = sorted((holders.get(line, set()) for line in lines), key=len)[: (len(lines) + 1) // 2]
    shared = {other: sum(other in holders.get(line, ()) for line in lines) for other in sorted(set().union(*rarest))}
    best = max(shared, key=shared.__getitem__, default=None)
    return best if best and shared[best] * 2 > len(lines) else None


@lru_cache(maxsize=2)
def _added_by_line(diff: Diff, holds_tests: bool) -> dict[str, set[str]]:
    """For each line, the new files of test code that have it."""
    holders: dict[str, set[str]] = {}
    for path in diff.paths:
        if not diff.old.has(path) and diff.new.is_test(path) and diff.new.holds_tests(path) == holds_tests:
            for line in _lines(path, diff.new.text(path)):
                holders.setdefault(line, set()).add(path)
    return holders


@lru_cache(maxsize=64)
def _lines(path: str, text: str) -> list[str]:
    """Without imports, comments and blank lines. Python is laid out afresh, since its indentation has meaning."""
    if path.endswith(".py"):
        try:
            with warnings.catch_warnings(action="ignore"):
                text = ast.unparse(_WithoutImports().visit(ast.parse(text)))
        except (SyntaxError, ValueError, RecursionError):
            pass
    else:
        # Go's comments hold build conditions, and the expected output of examples.
        comment = "(?!)" if path.endswith(".go") else r"#(?!!)" if path.endswith((".rb", ".sh", ".bats")) else "//"
        text = re.sub(rf"(?m)^[ \t]*{comment}.*", "", STATEMENT.sub("", text))
        if comment == "//":
            text = _BLOCK_COMMENT.sub(_annotations, text)
    return [line.rstrip() for line in text.split("\n") if line.strip()]


def _annotations(comment: re.Match[str]) -> str:
    """What a runner may read in a block comment, such as `@dataProvider`, on one line."""
    return comment[1] + " ".join(" ".join(re.findall(r"@.*", comment[2])).split())


class _WithoutImports(ast.NodeTransformer):
    def visit_Import(self, node: ast.AST) -> None:
        return None

    visit_ImportFrom = visit_Import

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        is_prose = isinstance(node.value, ast.Constant) and ">>>" not in str(node.value.value)
        return None if is_prose else node


def _tokens(lines: Sequence[str]) -> list[str]:
    """Less what formatters choose: quotes, semicolons and trailing commas."""
    text = re.sub(r",(?=\s*[)\]}])", "", "\n".join(lines))
    return [token.replace("'", '"') for token in TOKEN.findall(text) if token != ";"]


def _placings(lines: list[str], added: slice) -> Iterator[list[str]]:
    """An insertion among lines that repeat, such as closing braces, can be read as starting in several places."""
    start, stop = added.start, added.stop
    while start > 0 and lines[start - 1] == lines[stop - 1]:
        start, stop = start - 1, stop - 1
    yield lines[start:stop]
    while stop < len(lines) and lines[start] == lines[stop]:
        start, stop = start + 1, stop + 1
        yield lines[start:stop]


def _adds_tests(block: list[str], known: set[str]) -> bool:
    """Whole tests, assertions and helpers, none of which takes the name of something older."""
    if any(map(_ENDS_THE_RUN.search, block)) or _CLOSES.match(block[0]):
        return False
    outermost = min(map(indent, block))
    heads = [line for line in block if indent(line) == outermost]
    if (lead := block[: block.index(heads[0])]) and not _adds_tests(lead, known):  # These end an older function.
        return False
    for line in heads:
        defined = _DEFINITION.match(line)
        is_new = defined and defined[1] not in known and not _RUNS_UNASKED.search(re.sub(r"^test.*", "", defined[1]))
        if not (is_new or _OPENS_A_TEST.match(line) or _MARK.match(line) or _CLOSES.match(line)):
            return False
    return not _MARK.match(heads[-1])


def _is_inert(block: list[str]) -> bool:
    """Whether these added lines only define tests and functions, so that loading them calls nothing."""
    depth = None
    for line in block:
        if depth is None or indent(line) <= depth:
            depth = indent(line) if _OPENS_A_BODY.match(line) else None
            only_declares = depth is not None or _OPENS_A_GROUP.match(line) or _MARK.match(line) or _CLOSES.match(line)
            if not only_declares or len(_CALL.findall(re.split(r"=>|(?<=[ (])function\b", line)[0])) > 1:
                return False
    return True


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _enclosing(path: str, lines: list[str], place: slice) -> str | None:
    prefixes = ("Test",) if path.endswith(".go") else ("test", "Test", "TEST")  # In Go, `testParse` is a helper.
    index = place.start if place.stop > place.start else place.start - 1
    depth = float("inf")
    for line in reversed(lines[: index + 1]):
        if indent(line) < depth:
            depth = indent(line)
            if (found := _TEST_NAME.match(line)) and found[1].startswith(prefixes):
                return found[1]
    return None
