"""A source file as its functions and statements, each with a form that comments and spacing do not alter."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from my_agent.proof.syntax.languages import Language, language_of

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_CHARACTERS = 500_000
# These are the names that tree-sitter's grammars give to nodes.
_FUNCTION = re.compile(
    r"(generator_)?function(_definition|_declaration|_expression|_item)?|arrow_function|func_literal"
    r"|(method|constructor)_(definition|declaration)|(singleton_)?method"
)
_BLOCK = re.compile(
    r"(statement_)?block|compound_statement|statement_list|constructor_body|body_statement|then|else|do_group"
)
_CASE = re.compile(r"switch_(case|default|block_statement_group)|(case|default)_statement")
_PART_OF_A_BLOCK = re.compile(
    r"statement_list|case_(clause|statement)|rescue|ensure|else|el(se|if)_clause|label|\w*attribute_item|preproc_\w+"
    r"|explicit_constructor_invocation|empty_statement|heredoc_body|hash_bang_line|php_tag"
)
_TAKES_A_BODY = re.compile(r"(if|while|do|\w*for\w*)_statement|else_clause")
_ANNOTATION = re.compile(r"type|type_annotation|type_parameters?|->")
_QUOTES = ("'", "string_start", "string_end")
_OPENS_A_BRANCH = frozenset({"else", "elif", "elsif", "case", "default", "when", "except", "catch", "finally", "=>"})
_CLOSES = re.compile(r"(\s|(#|//).*\n)*[)\]}]")
_DIRECTIVE = re.compile(r"""["']use [a-z]+["']""")
_RUST_TEST = re.compile(r"#\[(cfg\(test\)|(\w+::)?test\b)")


@dataclass(eq=False)
class Unit:
    """A statement or a function, without the statements and functions inside it."""

    node: SgNode
    function: Unit | None
    """The innermost one around it."""
    depth: int
    name: str = ""
    """Only a function has one."""
    is_bare: bool = False
    """It is the body of an `if` or a loop, and has no braces."""
    place: str = ""
    """A function's class, or a statement's depth and branch."""
    form: list[str] = field(default_factory=list)
    lines: set[int] = field(default_factory=set)
    statements: list[Unit] = field(default_factory=list)
    """A function's own, at any depth."""

    @property
    def line(self) -> int:
        return self.node.range().start.line + 1

    @property
    def span(self) -> range:
        return range(self.line, self.node.range().end.line + 2)

    @property
    def owner(self) -> Unit | None:
        """The function that it is, or is in."""
        return self if self.name else self.function

    @property
    def nesting(self) -> list[Unit]:
        """The functions that it is, or is in, from the innermost."""
        return [*([self] if self.name else []), *(self.function.nesting if self.function else [])]

    @property
    def key(self) -> str:
        return f"{self.place} {' '.join(self.form)}"


class Outline:
    def __init__(self, text: str, language: Language) -> None:
        from ast_grep_py import SgRoot  # It is large, and most requests parse nothing.

        self.text, self.language = text, language
        self.annotations: list[str] = []
        """Those of functions' signatures. They are kept apart, since they seldom change what a function does."""
        self.root = SgRoot(text, language.grammar).root()
        self.units = [Unit(self.root, None, 0)]
        """The first is the file itself, and holds what is in no other, such as a macro."""
        self._read(self.root, self.units[0])

    @property
    def functions(self) -> list[Unit]:
        return [unit for unit in self.units if unit.name]

    def _read(self, node: SgNode, unit: Unit, around: str = "") -> None:
        kind, children, place = node.kind(), node.children(), node.range()
        is_top = node is self.root
        if not is_top and (not children or kind.endswith(("_content", "string_literal"))):
            text = node.text()
            if not _is_punctuation(kind, around, self.text, place.end.index):
                unit.form.append(text.replace("'", '"') if kind in _QUOTES else text)
            if text.strip() not in ("", "{", "}"):
                unit.lines.update(range(place.start.line + 1, place.start.line + 2 + text.rstrip().count("\n")))
            return
        is_marked = not (is_top or kind.endswith(("parameter", "parenthesized_expression", "empty_statement")))
        if is_marked:
            unit.form.append(f"<{kind}")
        is_test, done = False, place.start.index
        for child in children:
            span = child.range()
            unit.form += self.text[done : span.start.index].replace("\\\n", "").split()  # Text that is no node.
            done = span.end.index
            if child.kind() == "attribute_item" and _RUST_TEST.match(child.text()):
                is_test = True
            elif is_test:
                is_test = child.kind().endswith(("attribute_item", "comment"))
            elif child.kind() == "expression_statement" and _DIRECTIVE.match(child.text()):
                unit.form.append(child.text().strip("\"';"))  # No probe may come before it.
            elif not _says_nothing(child):
                self._take(child, node, unit)
        unit.form += self.text[done : place.end.index].split()
        if is_marked:
            unit.form.append(">")

    def _take(self, node: SgNode, parent: SgNode, unit: Unit) -> None:
        kind, around = node.kind(), parent.kind()
        is_in_block = parent is self.root or _BLOCK.fullmatch(around)
        if self.language.grammar == "bash":
            is_bare, is_in_branch = False, any(before.kind() in ("then", "else") for before in node.prev_all())
        else:
            is_bare = _is_bare(node, parent)
            is_in_branch = bool(_CASE.fullmatch(around)) and kind.endswith(("_statement", "declaration"))
        if unit.name and _ANNOTATION.fullmatch(kind):
            self.annotations.append("".join(node.text().split()))
            return
        if _FUNCTION.fullmatch(kind) and node.field("body"):
            inner = Unit(node, unit.owner, 0, _name(node, unit.owner))
            inner.place = _class_of(node)
            if not (is_in_block or around.endswith(("_body", "_list"))):
                unit.form.append(inner.name)
        elif is_bare or ((is_in_block or is_in_branch) and node.is_named() and not _PART_OF_A_BLOCK.fullmatch(kind)):
            inner = Unit(node, unit.owner, unit.depth + 1, is_bare=is_bare)
            inner.place = f"{inner.depth} {sum(map(_OPENS_A_BRANCH.__contains__, unit.form))}"
            if unit.owner:
                unit.owner.statements.append(inner)
        else:
            self._read(node, unit, around)
            return
        self.units.append(inner)
        self._read(node, inner)


def outline(path: str, text: str) -> Outline | None:
    """None if it cannot be parsed."""
    language = language_of(path)
    try:
        return Outline(text, language) if language and len(text) <= MAX_CHARACTERS else None
    except RecursionError:
        return None


def _is_punctuation(kind: str, around: str, text: str, end: int) -> bool:
    """Whether a formatter may add or drop this token, which ends at `end` of the file's text."""
    if kind == ",":
        return around != "subscript" and bool(_CLOSES.match(text, end))
    return kind in ("(", ")", "\n") or (kind == ";" and "for" not in around) or (kind == ":" and "parameter" in around)


def _is_bare(node: SgNode, parent: SgNode) -> bool:
    kind = node.kind()
    if not (_TAKES_A_BODY.fullmatch(parent.kind()) and kind.endswith("_statement")) or _BLOCK.fullmatch(kind):
        return False
    bodies = (parent.field(name) for name in ("body", "consequence", "alternative"))
    return parent.kind() == "else_clause" or any(body and body.range() == node.range() for body in bodies)


def _says_nothing(node: SgNode) -> bool:
    """Whether it is a comment that no compiler reads, or a docstring."""
    kind = node.kind()
    if kind.endswith(("comment", "line_continuation")):
        return not node.text().startswith("//go:")
    inner = node.child(0) if kind == "expression_statement" else None
    return bool(inner and inner.kind() in ("string", "concatenated_string"))


def _class_of(function: SgNode) -> str:
    """Or Go's receiver, or the type that Rust implements it for."""
    fields = {"class": "name", "impl": "type", "method": "receiver"}
    names = (
        node.field(fields.get(node.kind().partition("_")[0], "none")) for node in (function, *function.ancestors())
    )
    return " ".join(name.text() for name in names if name)


def _name(function: SgNode, around: Unit | None) -> str:
    """One without a name goes by what it is assigned to, or by the title that it is passed with."""
    named, parent = function.field("name") or function.field("declarator"), function.parent()
    while named and (inner := named.field("declarator")):
        named = inner
    assert parent
    if named := next(filter(None, (named, *map(parent.field, ("name", "key", "left", "property")))), None):
        return named.text().rpartition(".")[2] or "anonymous"
    first = parent.child(1) if parent.kind() == "arguments" else None
    if first and first.kind().endswith("string"):
        return first.text()[1:-1] or "anonymous"
    return around.name if around else "anonymous"
