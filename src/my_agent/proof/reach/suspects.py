"""Gaps that show without a run: code fitted to a test, and errors that are swallowed."""

import re
from collections.abc import Iterator

from my_agent.i18n import msg
from my_agent.models.evidence import Gap
from my_agent.proof.planting import Fault
from my_agent.proof.reach.changed import ChangedCode, Source
from my_agent.proof.syntax.outline import Unit
from my_agent.proof.words import quote

_LITERAL = re.compile(r"\w*string(_literal)?|integer|float|number|(int|float|number|decimal_integer)_literal")
_SHORTEST_INPUT = 3
_CATCHES_ALL = re.compile(r"except\s*(\(?(Base)?Exception\)?(\s+as\s+\w+)?\s*)?:|catch\s*(\(\s*\w+(:.*)?\))?\s*\{")


def in_code(code: ChangedCode) -> list[Gap]:
    in_tests = {token for source in code.tests for unit in source.changed for token in unit.form}
    return [
        gap
        for source in code.sources
        for unit in source.changed
        if unit.function
        for gap in (*_fitted(source, unit, in_tests), *_swallowing(source, unit))
    ]


def _fitted(source: Source, unit: Unit, in_tests: set[str]) -> Iterator[Gap]:
    """A new `if` that compares with a new test's input, and returns that test's answer as a constant."""
    condition, body = unit.node.field("condition"), unit.node.field("consequence")
    if not (condition and body and "==" in condition.text()):
        return
    if not (answer := re.fullmatch(r"""[\s{]*return\s+["']?(.+?)["']?[\s;}]*""", body.text())):
        return
    is_constant = answer[1].isdigit() or re.search(r"""return\s+["']""", body.text())
    for node in condition.find_all(regex=".") if is_constant and answer[1] in in_tests else ():
        value = node.text().strip("\"'")
        is_from_a_test = len(value) >= _SHORTEST_INPUT and value in in_tests and value not in source.old.text
        if _LITERAL.fullmatch(node.kind()) and is_from_a_test:
            words = msg(
                "a new condition gives a fixed answer for {input}, a test's own input", input=quote(node.text())
            )
            yield Gap(path=source.path, line=unit.line, kind="suspect", detail=words)
            return


def _swallowing(source: Source, unit: Unit) -> Iterator[Gap]:
    """A new handler of every error that calls nothing, raises nothing, and does not look at the error."""
    for clause in unit.node.children() if unit.node.kind() == "try_statement" else ():
        head, line = _CATCHES_ALL.match(clause.text()), clause.range().start.line + 1
        if not head or line not in source.new_lines or source.new.text.count(head[0]) <= source.old.text.count(head[0]):
            continue
        error = re.findall(r"(?:as\s+|catch\s*\(\s*)(\w+)", head[0])
        if not re.search(
            "|".join([r"\w\(|\b(raise|throw)\b", *(rf"\b{name}\b" for name in error)]), clause.text()[head.end() :]
        ):
            words = msg("{code} hides every error", code=quote(head[0].rstrip(":{ ")))
            yield Gap(path=source.path, line=line, kind="suspect", detail=words)


def told(fault: Fault) -> str:
    """A fault as a clause."""
    if fault.now:
        return msg("with {now} in place of {was}", now=quote(fault.now), was=quote(fault.was))
    return msg("without {was}", was=quote(fault.was))
