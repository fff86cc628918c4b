"""Source files rewritten for a copy: with probes, with a fault, or with only some of their tests."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, NamedTuple

from my_agent.proof.syntax.outline import Outline, Unit

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_FIRST_LINES = re.compile(r"(#!.*\n)?(#.*coding[:=].*\n)?")
_SWAPS = {"+": "-", "-": "+", "*": "/", "/": "*", "==": "!=", "!=": "==", "===": "!==", "!==": "==="}
_ONLY_TELLS = re.compile(
    r"(raise|throw|assert|panic|print\w*)\b|[\w.]*(?i:\b_?log(ger|ging)?|console|warnings|debug)[.(]|fmt\.F?[pP]rint"
)
_RETURN = re.compile(r"return(_statement|_expression)?")
_ACTS = re.compile(r"expression_statement|(assignment|inc|dec)_statement")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Fault(NamedTuple):
    line: int
    was: str
    now: str
    """Empty if the statement is taken out."""
    edit: Edit


def applied(text: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place keep their order."""
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, text[done:]])


def entry(function: Unit) -> Unit | None:
    """Where a probe tells that a function was entered. None if it is empty."""
    body = function.node.field("body")
    is_an_expression = function.node.kind() == "arrow_function" and body and body.kind() != "statement_block"
    return function if is_an_expression else next(iter(function.statements), None)


def loading(file: Outline) -> Unit | None:
    """Where a probe tells that a file was loaded."""
    top = (unit for unit in file.units[1:] if not unit.function and unit.node.kind() != "future_import_statement")
    return next(top, None) if file.language.runs_on_load else None


def with_probes(file: Outline, probes: Mapping[Unit, Path]) -> str:
    """Each probe touches its path, whose name is a number."""
    numbers = [int(path.name) for path in probes.values()]
    edits = [_header(file, min(numbers))]
    for unit, path in probes.items():
        quoted = json.dumps(str(path), ensure_ascii=False)
        probe = Template(file.language.probe).substitute(n=path.name, file=quoted, id=min(numbers))
        edits += _before(file, unit, probe)
    # What closes a probe must come before the probe of a statement that starts right there.
    edits.sort(key=lambda edit: edit.text not in ("}", ")"))
    return applied(file.text, edits) + Template(file.language.footer).substitute(id=min(numbers), n=max(numbers) + 1)


def _header(file: Outline, number: int) -> Edit:
    package = file.root.find(kind="package_clause") if file.language.grammar == "go" else None
    first_lines = _FIRST_LINES.match(file.text)
    assert first_lines
    place = package.range().end.index if package else first_lines.end()
    return Edit(place, place, Template(file.language.header).substitute(id=number))


def _before(file: Outline, unit: Unit, probe: str) -> list[Edit]:
    body = unit.node.field("body") if unit.name else None
    if body and unit.node.kind() == "arrow_function":
        start, end, _ = replaced(body, "")
        return [Edit(start, start, f"({probe}, "), Edit(end, end, ")")]
    start, end, _ = replaced(unit.node, "")
    if unit.is_bare:
        return [Edit(start, start, f"{{ {probe}; "), Edit(end, end, "}")]
    if file.language.grammar == "c" and unit.node.kind() in ("declaration", "type_definition"):
        # C89 allows no statement before a declaration.
        probe = f"int probed{start} __attribute__((unused)) = __extension__ ({{ {probe} 0; }})"
    indent = file.text[file.text.rfind("\n", 0, start) + 1 : start]
    if indent.strip() or file.language.grammar != "python":
        return [Edit(start, start, f"{probe}; ")]
    return [Edit(start, start, f"{probe}\n{indent}")]


def faults(file: Outline, unit: Unit) -> Iterator[Fault]:
    """Ways to break one statement, the one that tests most often miss first. Logs and messages are left alone."""
    node, language = unit.node, file.language
    if unit.name or not unit.function or _ONLY_TELLS.match(node.text()):
        return

    def fault(part: "SgNode", now: str, planted: str = "") -> Fault:
        return Fault(part.range().start.line + 1, part.text(), now, replaced(part, planted or now))

    if node.kind() == "if_statement" and (condition := node.field("condition")):
        if condition.kind() == "parenthesized_expression":
            condition = condition.named_children()[0]
        yield from (fault(condition, side.text()) for side in _sides(condition))
        if not all(_ONLY_TELLS.match(line.strip()) for line in node.text().rstrip("} \t\n").split("\n")[1:] or [""]):
            yield fault(condition, language.truths[0])
        return
    first = node.child(0)
    # A new Python variable that is left out only makes the next line crash.
    is_declaration = first and first.kind() == "assignment" and node.text().partition("=")[0].strip().isidentifier()
    if _ACTS.fullmatch(node.kind()) and not is_declaration and len(unit.lines) == node.text().count("\n") + 1:
        yield fault(node, "", left_out(file, unit).text)
    for part in _own(node):
        match [child.text() for child in part.children()]:
            case [left, operator, right] if operator in _SWAPS:
                yield fault(part, f"{left} {_SWAPS[operator]} {right}")
    values = node.named_children() if node.kind() == "return_statement" and language.null else []
    if values and values[0].kind() not in ("none", "null", "undefined", "false"):
        yield fault(node, f"return {language.null}", f"return {language.null};")


def _sides(condition: "SgNode") -> list["SgNode"]:
    operator, left, right = (condition.field(name) for name in ("operator", "left", "right"))
    return [left, right] if operator and left and right and operator.text() in ("and", "or", "&&", "||") else []


def _own(node: "SgNode") -> Iterator["SgNode"]:
    """The expressions of a statement, without those of the blocks inside it."""
    for child in node.named_children():
        if not child.kind().endswith(("block", "_statement", "_clause", "_case", "_body")):
            yield child
            yield from _own(child)


def with_fault(file: Outline, fault: Fault) -> str:
    header = _header(file, 0) if file.language.runs_on_load else Edit(0, 0, "")
    return applied(file.text, [header, fault.edit])


def left_out(file: Outline, statement: Unit) -> Edit:
    return replaced(statement.node, "pass" if file.language.grammar == "python" else "{}")


def doing_nothing(file: Outline, function: Unit, result: str) -> list[Edit]:
    """What makes a function return `result` at once."""
    if (first := entry(function)) is function and (body := function.node.field("body")):
        return [replaced(body, "{}")]
    # Java refuses code that it can tell is never reached.
    leave = f"if (true) return {result}" if file.language.grammar == "java" else f"return {result}"
    return _before(file, first, leave) if first else []


def saying_yes(file: Outline, function: Unit) -> list[Edit]:
    """What makes a predicate return true whatever it finds. One that crashes still does."""
    nodes = (node for unit in function.statements for node in (unit.node, *unit.node.named_children()))
    values = [value for node in nodes if _RETURN.fullmatch(node.kind()) for value in node.named_children()[:1]]
    last = next((u.node for u in reversed(function.statements) if u.depth == 1), function.node.field("body"))
    values += [last] if last and not last.kind().endswith(("statement", "return")) else []
    form = "(({}) or True)" if file.language.grammar == "python" else "(({}) || 1 == 1)"  # `go vet` refuses `true`.
    return list(dict.fromkeys(replaced(value, form.format(value.text())) for value in values))


def handed_twice(file: Outline, function: Unit, first: str, second: str) -> list[Edit]:
    """What makes a function take its first parameter for its second as well."""
    form = {"php": "${} = ${}", "rust": "let {} = {}"}.get(file.language.grammar, "{} = {}")
    return _before(file, start, form.format(second, first)) if (start := entry(function)) else []


def ruined(text: str) -> str:
    """No language can run it, though `grep` finds all that it did. A shell stops before it can do harm."""
    return f"exit 1\n)]}}\n{text}\n)]}}\n"


def without_tests(file: Outline, titles: Collection[str]) -> str:
    """Node's runners cannot be narrowed to single tests from outside, so the others are marked as skipped."""
    edits = []
    for function in file.functions:
        call = next((node for node in function.node.ancestors() if node.kind() == "call_expression"), None)
        callee = call and call.field("function")
        if function.name in titles and callee and callee.text() in ("it", "test"):
            edits.append(replaced(callee, f"{callee.text()}.skip"))
    return applied(file.text, [_header(file, 0), *dict.fromkeys(edits)])


def replaced(node: "SgNode", text: str) -> Edit:
    place = node.range()
    return Edit(place.start.index, place.end.index, text)
