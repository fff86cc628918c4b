"""Which untouched test files may owe their results to the changed tests, and so belong in B and C."""

import posixpath
import re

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
        changed = set(old.text(path).split("\n")) ^ set(new.text(path).split("\n"))
        reaching = set(filter(_REACHES_OUT.search, changed))
        if path.endswith(".go") and (reaching or old.has(path)):  # A package is one program, and shares its helpers.
            affected |= {f for f in (a.files | d.files).values() if posixpath.dirname(f) == posixpath.dirname(path)}
        # A file with no tests may be one that the runner loads into every process.
        elif reaching and not (a.isolated and d.isolated and DEFINES_A_TEST.search(old.text(path) + new.text(path))):
            for side, run in ((old, a), (new, d)):
                if not (run.in_order and _only_tests_run(reaching, path, side.text(path))):
                    return None
                order = [run.files[test] for test in run.tests]
                affected.update(order[order.index(path) :] if path in order else ())
    return affected - split.tests


def _only_tests_run(lines: set[str], path: str, text: str) -> bool:
    """Whether these lines lie in Python tests that nothing else names. Then loading the file runs none of them."""
    file, named = outline(path, text), re.findall(r"(?<!def )\btest\w*", text)
    tests = (f for f in (file.functions if file else ()) if f.name not in named and _PLAIN_TEST.match(f.node.text()))
    inside = {number for test in tests for number in test.span}
    return all(number in inside for number, line in enumerate(text.split("\n"), 1) if line in lines)
