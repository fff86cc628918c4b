"""The shell parser: a script as the simple commands that it would run.

tree-sitter reads some scripts differently from bash without reporting an error. So only a small part of the language
counts as understood, and each token of it is checked again here. The rest is still searched for commands, which is
good enough to refuse something but never to allow it.
"""

import glob
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from my_agent.i18n import msg

MAX_LENGTH = 100_000
MAX_WORDS = 5000
MAX_PIPES = 2000
MAX_DEPTH = 32
MAX_CPU_SECONDS = 0.5

_PARSER = Parser(Language(tree_sitter_bash.language()))
_NESTING = {"subshell", "compound_statement", "command_substitution", "process_substitution", "do_group"}
_STRUCTURE = _NESTING | {
    *("program", "list", "pipeline", "negated_command", "redirected_statement", "command", "command_name"),
    *("if_statement", "elif_clause", "else_clause", "for_statement", "variable_assignment", "variable_assignments"),
    *("file_redirect", "herestring_redirect", "concatenation", "test_command", "unary_expression"),
}
_ONE_LINE = {"command", "redirected_statement", "file_redirect", "herestring_redirect", "test_command"}
_BARE = re.compile(r"""(?:\\[^\n]|[^ \t\n\\"'`$;&|<>()])++""")
_QUOTED = re.compile(r"""(?:\\[^\n]|[^\\"`$]|\$(?![\w({\[@*#?!$-]))*+""")
_TOKENS = {
    "word": _BARE,
    "number": re.compile(r"-?\w+"),
    "raw_string": re.compile(r"'[^']*'"),
    "ansi_c_string": re.compile(r"\$'(?:\\.|[^\\'])*+'"),
    "simple_expansion": re.compile(r"\$(?:\w+|[?#@*$!])"),
    "expansion": re.compile(r"\$\{\w+\}"),
    # A name in arithmetic is evaluated in turn, and its value can hold a command.
    "arithmetic_expansion": re.compile(r"\$\(\([\d +*/%-]+\)\)"),
    "brace_expression": re.compile(r"\{\d{1,4}\.\.\d{1,4}\}"),
    "variable_name": re.compile(r"\w+"),
    "file_descriptor": re.compile(r"\d"),
    "test_operator": re.compile(r"-[defhLnrswxz]"),
    "comment": re.compile(r"#[^\n]*"),
}
_MISREAD = re.compile(r"[\x00-\x08\x0b-\x1f]|[^ ]\\\n|\\ \\\n|\}[<>]")
_BLANKS = re.compile(rb"(?:[ \t]|\\\n)*+")
_BLANK_LINES = re.compile(rb"(?:[ \t\n]|\\\n)*+")
_NAMES = {
    "heredoc_redirect": msg("a here-document"),
    "function_definition": msg("a function"),
    "while_statement": msg("a loop"),
}


class UnreadableError(Exception):
    """The command cannot be examined at all. The message says why, and what to do."""


class Word(NamedTuple):
    text: str
    """The word without its quotes, and with the home folder filled in."""
    known: bool = True
    """False if the value is only settled when the command runs."""
    pattern: str | None = None
    """The pattern, if the shell expands the word to file names."""


class Command(NamedTuple):
    """A program with its arguments; or, with no words, assignments or redirections alone."""

    words: tuple[Word, ...] = ()
    assignments: tuple[str, ...] = ()
    reads: tuple[Word, ...] = ()
    writes: tuple[Word, ...] = ()
    stdin: str | None = None
    """The text of its here-document or here-string."""
    captured: bool = False
    """Its output goes to another command or to a file."""
    subshells: tuple[int, ...] = ()
    """The subshells that it runs in, outermost first. A `cd` ends with the innermost."""
    appends: tuple[Word, ...] = ()
    """Those of `writes` that it only adds to."""

    @property
    def program(self) -> str:
        return self.words[0].text.rpartition("/")[2] if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words[1:]]

    @property
    def text(self) -> str:
        return " ".join([*self.assignments, *(word.text for word in self.words)])


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    doubt: str | None = None
    """The first thing that was not understood; with one, `commands` may be incomplete."""
    forks_itself: bool = False
    """It defines a function that pipes itself into itself."""
    loops: dict[str, str] = field(default_factory=dict)
    """The first value of each `for` loop's variable."""


def parse(text: str, depth: int = 0) -> Script:
    if len(text) > MAX_LENGTH:
        problem = msg("The command is longer than {n:,} characters. Put it in a script file.", n=MAX_LENGTH)
        raise UnreadableError(problem)
    # At the end of a broken pipeline tree-sitter takes quadratic memory, in one step that cannot be given up.
    if text.count("|") > MAX_PIPES:
        problem = msg("The command has more than {n:,} `|` characters. Put the text in a file.", n=MAX_PIPES)
        raise UnreadableError(problem)
    if "\0" in text:
        raise UnreadableError(msg("The command holds a NUL character, which no shell accepts."))
    return _Reader(text).read(depth)


def statements(text: str) -> list[str]:
    """A script's top-level statements, without comments or layout."""
    try:
        reader = _Reader(text)
        nodes = _tree(reader.source).named_children
    except UnreadableError:
        return text.splitlines()
    return [" ".join(reader.tokens(node)) for node in nodes if node.type != "comment"]


def deeper(depth: int) -> int:
    if depth >= MAX_DEPTH:
        raise UnreadableError(msg("The command nests more than {n} levels deep. Split it up.", n=MAX_DEPTH))
    return depth + 1


def _tree(source: bytes) -> Node:
    # Some malformed input, such as thousands of open here-documents, takes quadratic time. Only a source that is
    # read through a callback can be given up.
    deadline = time.thread_time() + MAX_CPU_SECONDS
    try:
        tree = _PARSER.parse(
            lambda offset, _: source[offset:], progress_callback=lambda *_: time.thread_time() > deadline
        )
    except ValueError:
        _PARSER.reset()
        raise UnreadableError(msg("The command is too tangled to parse. Check its syntax, or split it up.")) from None
    return tree.root_node


def _is_forked(node: Node, parent: Node) -> bool:
    """Whether it runs in a subshell with no brackets to show it: as a stage of a pipeline, or in the background."""
    if parent.type == "pipeline":
        # tree-sitter takes all of `cd a && b 2>&1` for the first stage of `cd a && b 2>&1 | c`.
        return (node.child_by_field_name("body") or node).type != "list"
    return parent.type != "list" and node.next_sibling is not None and node.next_sibling.type == "&"


class _Reader:
    def __init__(self, text: str) -> None:
        self.script = Script()
        if _MISREAD.search(text):
            self.doubt(msg("a control character or a broken word"))
        if re.search(r"\n\\", text):
            # tree-sitter glues such a line to the command before it.
            self.doubt(msg("a line that starts with a backslash"))
            text = re.sub(r"(?<!\\)\n\\(?=\w)", "\n", text)
        self.source = text.encode(errors="replace")
        self.redirections: dict[int, list[Node]] = {}
        self.prefixes: set[int] = set()
        self.word_count = 0

    def doubt(self, what: str) -> None:
        self.script.doubt = self.script.doubt or what

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def read(self, depth: int) -> Script:
        root = _tree(self.source)
        if root.has_error or (self.source[: root.start_byte] + self.source[root.end_byte :]).strip():
            self.doubt(msg("syntax that could not be parsed"))
        # A stack, not recursion: a long chain of `&&` is a tree as deep as it is long.
        pending = [(root, depth, True, False, tuple[int, ...]())]
        commands = self.script.commands
        while pending:
            node, depth, checking, captured, subshells = pending.pop()
            if node.type in _NESTING:
                depth = deeper(depth)
            if checking and not self.script.doubt:
                self.check(node)
            known = len(commands)
            self.collect(node, depth)
            if captured or subshells:
                commands[known:] = [new._replace(captured=captured, subshells=subshells) for new in commands[known:]]
            checking = checking and node.type not in _TOKENS
            if node.type == "subshell" or node.type.endswith("_substitution"):
                subshells += (node.start_byte,)
            for index, child in enumerate(reversed(node.named_children)):
                shells = (*subshells, child.start_byte) if _is_forked(child, node) else subshells
                pending.append((child, depth, checking, self.captures(node, captured, last=index == 0), shells))
        return self.script

    def captures(self, node: Node, captured: bool, last: bool) -> bool:
        """Whether the output of one of this node's children is captured, given whether its own is."""
        if node.type == "redirected_statement":
            return captured or bool(re.match(r">+ *(?!/dev/|&)\S", self.text(node.named_children[-1])))
        if not last and node.type in ("pipeline", "list"):
            return node.type == "pipeline"
        return captured or node.type.endswith("_substitution")

    def tokens(self, node: Node) -> Iterator[str]:
        if node.type in ("string", "raw_string") and re.fullmatch(r"""["'][\w./=-]+["']""", self.text(node)):
            yield self.text(node)[1:-1]
        elif node.type in ("string", "concatenation", "heredoc_body", "simple_expansion") or not node.children:
            if node.type not in ("comment", ";"):
                yield self.text(node)
        else:
            for child in node.children:
                yield from self.tokens(child)
                # `a; b` must not read as `a b`.
                if child.type == "command" and child.next_named_sibling and node.type not in ("list", "pipeline"):
                    yield ";"

    def check(self, node: Node) -> None:
        """Raise a doubt unless bash is sure to read this node as tree-sitter did."""
        kind = node.type
        if kind in _TOKENS:
            stray = kind == "comment" and self.source[node.start_byte - 1 : node.start_byte] not in b" \t\n"
            if stray or not _TOKENS[kind].fullmatch(self.text(node)):
                self.doubt(f"`{self.text(node)[:40]}`")
        elif kind == "string":
            if not all(_QUOTED.fullmatch(piece) for piece in self.pieces(node) if isinstance(piece, str)):
                self.doubt(msg("an expansion inside quotes"))
        elif kind in _STRUCTURE:
            self.check_structure(node)
        elif kind != "string_content":
            self.doubt(_NAMES.get(kind, f"`{self.text(node)[:40]}`"))

    def check_structure(self, node: Node) -> None:
        kind, children = node.type, node.children
        for child in children:
            if child.type in ("`", "``", "$`", "&", "((", "[[", "select", ";;") or (
                child.type == "$" and self.source[child.end_byte : child.end_byte + 1] not in b" \t\n"
            ):
                self.doubt(f"`{child.type}`" if "`" not in child.type else msg("backticks"))
        for left, right in pairwise(children):
            gap = self.source[left.end_byte : right.start_byte]
            glued = kind == "command" and not gap and not right.type.endswith("redirect")
            torn = kind in ("concatenation", "variable_assignment") and gap
            blanks = _BLANKS if kind in _ONE_LINE or kind == "unary_expression" else _BLANK_LINES
            if glued or torn or not blanks.fullmatch(gap):
                self.doubt(msg("unusual spacing"))
        if kind == "for_statement" and not self.text(children[1]).islower():
            self.doubt(msg("a loop that sets an environment variable"))

    def collect(self, node: Node, depth: int) -> None:
        commands = self.script.commands
        match node.type:
            case "redirected_statement":
                # The redirections of the last command of a chain are hung on the whole chain.
                last = node.child_by_field_name("body")
                while last and last.type in ("list", "pipeline", "negated_command"):
                    last = last.named_children[-1]
                found = [child for child in node.children if child.type.endswith("_redirect")]
                if last and last.type == "command":
                    self.redirections[last.id] = found
                else:
                    commands.append(self.command([], found))
            case "command":
                commands.append(self.command(node.children, self.redirections.pop(node.id, [])))
                self.prefixes.update(child.id for child in node.children)
            case "variable_assignment" if node.id not in self.prefixes:
                commands.append(Command(assignments=(self.assignment(node),)))
            case "unary_expression" if node.children[0].type == "test_operator":
                commands.append(Command((Word("test"), *map(self.word, node.children))))
            case "for_statement" if value := node.child_by_field_name("value"):
                self.script.loops[self.text(node.children[1])] = self.word(value).text
            case "function_definition":
                name = re.escape(self.text(node.named_children[0]))
                if re.search(rf"(?<![\w-]){name}\s*\|\s*{name}\s*&", self.text(node)):
                    self.script.forks_itself = True
            case "expansion":
                self.backticks(node, depth)
            case "heredoc_redirect":
                parts = {child.type: child for child in node.children}
                if "heredoc_body" in parts and not re.search(r"""['"\\]""", self.text(parts["heredoc_start"])):
                    self.backticks(parts["heredoc_body"], depth)

    def backticks(self, node: Node, depth: int) -> None:
        """Collect the commands in backticks, which tree-sitter does not see in here-documents or in `${x:-…}`."""
        for inner in re.findall(r"(?<!\\)`([^`]*)`", self.text(node)):
            self.script.commands += parse(inner, deeper(depth)).commands

    def assignment(self, node: Node) -> str:
        value = node.child_by_field_name("value")
        return f"{self.text(node.children[0])}={self.word(value).text if value else ''}"

    def command(self, children: list[Node], redirections: list[Node]) -> Command:
        words: list[Word] = []
        assignments: list[str] = []
        reads: list[Word] = []
        writes: list[Word] = []
        appends: list[Word] = []
        stdin = None
        pending = [*children, *redirections][::-1]
        while pending:
            node = pending.pop()
            if node.type == "variable_assignment":
                assignments.append(self.assignment(node))
            elif node.type == "file_redirect":
                operator = next((child.type for child in node.children if not child.is_named), "")
                targets = [self.word(child) for child in node.children_by_field_name("destination")]
                if targets and not operator.endswith("-"):
                    target = targets.pop(0)
                    if not (operator.endswith("&") and target.known and re.fullmatch(r"\d|-", target.text)):
                        (reads if operator == "<" else writes).append(target)
                        if operator.endswith(">>"):
                            appends.append(target)
                # In `sort <a -o b`, tree-sitter takes the later arguments for more targets.
                words += targets
            elif node.type == "heredoc_redirect":
                stdin = "".join(self.text(child) for child in node.children if child.type == "heredoc_body")
                pending += node.children_by_field_name("redirect") + node.children_by_field_name("argument")[::-1]
            elif node.type == "herestring_redirect":
                stdin = self.word(node.children[-1]).text
            elif node.type != "comment":
                words.append(self.word(node.children[0] if node.type == "command_name" and node.children else node))
        return Command(tuple(words), tuple(assignments), tuple(reads), tuple(writes), stdin, appends=tuple(appends))

    def pieces(self, string: Node) -> list[str | Node]:
        """A double-quoted string as its stretches of text and the expansions between them."""
        pieces: list[str | Node] = []
        start = string.start_byte + 1
        for child in string.named_children:
            if child.type != "string_content":
                pieces += [self.source[start : child.start_byte].decode(errors="replace"), child]
                start = child.end_byte
        return [*pieces, self.source[start : string.end_byte - 1].decode(errors="replace")]

    def word(self, node: Node) -> Word:
        self.word_count += 1
        if self.word_count > MAX_WORDS:
            raise UnreadableError(msg("The command has more than {n:,} words. Put it in a script file.", n=MAX_WORDS))
        parts: list[tuple[str, bool]] = []  # Each stretch of text, and whether it is unquoted.
        known = True
        for part in node.children if node.type == "concatenation" else [node]:
            for piece in self.pieces(part) if part.type == "string" else [part]:
                if isinstance(piece, str):
                    parts.append((re.sub(r'\\([\\"`$])', r"\1", piece), False))
                    continue
                text = self.text(piece)
                if piece.type == "raw_string":
                    parts.append((text[1:-1], False))
                elif piece.type in ("word", "number", "test_operator", "$", "==", "=~"):
                    parts += [(bit, index % 2 == 0) for index, bit in enumerate(re.split(r"\\(.)", text))]
                elif text in ("$HOME", "${HOME}"):
                    parts.append((os.path.expanduser("~"), False))
                else:
                    parts.append((text, False))
                    # `<(…)` becomes the name of a pipe, never an option or another file.
                    known = known and node.type == "process_substitution"
        if parts and parts[0][1] and parts[0][0].startswith("~"):
            user, slash, rest = parts[0][0].partition("/")
            home = os.path.expanduser(user)
            parts[:1] = [(home, False), (slash + rest, True)]
            known = known and home != user
        unquoted = "".join(text for text, bare in parts if bare)
        if "[" in unquoted or ("{" in unquoted and ("," in unquoted or ".." in unquoted)):
            known = False
        pattern = None
        if "*" in unquoted or "?" in unquoted:
            pattern = "".join(text if bare else glob.escape(text) for text, bare in parts)
        return Word("".join(text for text, _ in parts), known, pattern)
