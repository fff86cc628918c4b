"""Which untouched test files may owe their results to the changed tests, and so belong in B and C."""

import ast
import posixpath
import re
import warnings
from contextlib import suppress

from my_agent.proof.runners.results import Results
from my_agent.proof.split import Split
from my_agent.proof.syntax.outline import outline
from my_agent.proof.test_code import DEFINES_A_TEST

# What lets one test file change the outcome of another in the same process.
_REACHES_OUT = re.compile(
    r"\w\.\w+ *=(?!=)|\] *=(?!=)|setattr|patch|mock|environ|global|sys\.|\.only|exit|func (init|TestMain)\b", re.I
)
_PLAIN_TEST = re.compile(r"(async )?def test\w*\([^()=]*\)( -> None)?:")


def affected_files(split: Split, a: Results, d: Results) -> set[str] | None:
    """None if any may. Only test files were touched, and each test's file is known."""
    old, new, affected = split.diff.old, split.diff.new, set[str]()
    for path in split.tests:
        before, after = (_without_own_items(path, side.text(path)) for side in (old, new))
        reaching = set(filter(_REACHES_OUT.search, set(before.split("\n")) ^ set(after.split("\n"))))
        if path.endswith(".go") and (reaching or old.has(path)):  # A package is one program, and shares its helpers.
            affected |= {f for f in (a.files | d.files).values() if posixpath.dirname(f) == posixpath.dirname(path)}
        # A file with no tests may be one that the runner loads into every process.
        elif reaching and not (a.isolated and d.isolated and DEFINES_A_TEST.search(before + after)):
            for text, run in ((before, a), (after, d)):
                if not (run.in_order and _only_tests_run(reaching, path, text)):
                    return None
                order = [run.files[test] for test in run.tests]
                affected.update(order[order.index(path) :] if path in order else ())
    return affected - split.tests


def _without_own_items(path: str, text: str) -> str:
    """The text, less the `=` of each `cache[key] = value` that fills a literal made above. A class may share state."""
    lines = text.split("\n")
    with suppress(SyntaxError, ValueError, RecursionError, IndexError), warnings.catch_warnings(action="ignore"):
        for function in ast.walk(ast.parse(text if path.endswith(".py") else "")):
            own = set[str]()
            for statement in function.body if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) else ():
                names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
                own -= {name.id for name in names if isinstance(name.ctx, ast.Store)}
                match statement:
                    case ast.Assign([ast.Name(name)], ast.Dict() | ast.List()):
                        own.add(name)
                    case ast.Assign([ast.Subscript(ast.Name(name))]) if name in own:
                        lines[statement.lineno - 1] = re.sub(r"\] *=", "],", lines[statement.lineno - 1], count=1)
    return "\n".join(lines)


def _only_tests_run(lines: set[str], path: str, text: str) -> bool:
    """Whether these lines lie in Python tests that nothing else names. Then loading the file runs none of them."""
    file, named = outline(path, text), re.findall(r"(?<!def )\btest\w*", text)
    tests = (f for f in (file.functions if file else ()) if f.name not in named and _PLAIN_TEST.match(f.node.text()))
    inside = {number for test in tests for number in test.span}
    return all(number in inside for number, line in enumerate(text.split("\n"), 1) if line in lines)
