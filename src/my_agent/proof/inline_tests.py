"""Tests in the same file as the code: Python's doctests and test functions, Rust's test modules and doc tests."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

_RUST_TESTS = re.compile(r"^[ \t]*#\[(?:cfg\(test\)|(?:\w+::)*test\b[^\]\n]*)\][^{;]*?\b(?:mod|fn) +(\w+)[^{;]*", re.M)
_RUST_TOKEN = re.compile(r'//.*|/\*(?s:.*?)\*/|r(#*)"(?s:.*?)"\1|"(?s:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|[{};]')
_RUST_ITEM = re.compile(
    r"^((?:[ \t]*///.*\n)*)(?:[ \t]*#\[.*\n)*[ \t]*(?:pub\S* +|const +|async +|unsafe +)*"
    r"(?:fn|struct|enum|trait|type|macro_rules!) +(\w+)",
    re.M,
)


class _Span(NamedTuple):
    """The lines, or for Rust the characters, that are tests or may become tests."""

    key: str
    start: int
    stop: int
    stands_alone: bool


def has_tests(path: str, text: str) -> bool:
    if path.endswith(".rs"):
        return "```" in text or bool(_RUST_TESTS.search(text))
    return path.endswith(".py") and bool(
        re.search(r">>>|^(def test_|class Test|class \w+\([\w.]*TestCase\))", text, re.M)
    )


def with_tests_of(path: str, code: str, tests: str) -> str:
    """`code`, with its tests replaced by those in `tests`. A file that does not parse stays as it is."""
    try:
        own, theirs = list(_spans(path, code)), {span.key: span for span in _spans(path, tests)}
    except (SyntaxError, ValueError, RecursionError):
        return code
    pieces, position = [], 0
    for span in sorted(own, key=lambda span: span.start):
        other = theirs.pop(span.key, None)
        old, new = code[span.start : span.stop], tests[other.start : other.stop] if other else ""
        # Documentation with no examples is the code's, and so is that of something which the other side lacks.
        if span.stands_alone or (other and re.search(r">>>|```", old + new)):
            pieces += [code[position : span.start], new]
            position = span.stop
    added = [f"\n{tests[span.start : span.stop]}" for span in theirs.values() if span.stands_alone]
    return "".join([*pieces, code[position:], *added])


def _spans(path: str, text: str) -> Iterator[_Span]:
    return _rust_spans(text) if path.endswith(".rs") else _python_spans(text)


def _python_spans(text: str) -> Iterator[_Span]:
    starts = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]

    def visit(name: str, body: list[ast.stmt]) -> Iterator[_Span]:
        first = body[0] if body else None
        if first and not text[starts[first.lineno - 1] :][: first.col_offset].strip():
            documented = isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant)
            start = starts[_first_line(first) - 1]
            yield _Span(f"{name} doc", start, starts[first.end_lineno or 0] if documented else start, False)
        for node in body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                bases = " ".join(map(ast.unparse, getattr(node, "bases", ())))
                if not name and (node.name.startswith(("test_", "Test")) or "TestCase" in bases):
                    yield _Span(node.name, starts[_first_line(node) - 1], starts[node.end_lineno or 0], True)
                else:
                    yield from visit(f"{name}.{node.name}", node.body)

    with warnings.catch_warnings(action="ignore"):
        return visit("", ast.parse(text).body)


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _rust_spans(text: str) -> Iterator[_Span]:
    position, seen = 0, dict[str, int]()
    while True:
        tests = _RUST_TESTS.search(text, position)
        for item in _RUST_ITEM.finditer(text, position, tests.start() if tests else len(text)):
            seen[item[2]] = seen.get(item[2], 0) + 1
            yield _Span(f"{item[2]} doc {seen[item[2]]}", item.start(1), item.end(1), False)
        if not tests:
            return
        position = _end_of_item(text, tests.end())
        yield _Span(tests[1], tests.start(), position, True)


def _end_of_item(text: str, start: int) -> int:
    depth = 0
    for token in _RUST_TOKEN.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and token[0] in ("}", ";"):
            return token.end()
    raise ValueError("a brace is not closed")
