"""Whether D begins with the whole of B, as it does when new tests are appended to the file that runs last."""

import ast
import warnings
from itertools import dropwhile

from my_agent.proof.compare.four_runs import short_name
from my_agent.proof.runners.results import Results
from my_agent.proof.split import Split


def appended_tests(split: Split, d: Results) -> list[str]:
    """The new tests, if they ran after all others and loading them runs nothing. Otherwise empty."""
    if not (d.in_order and len(split.touched) == 1 and (path := min(split.touched)).endswith(".py")):
        return []
    names = _added_functions(split.diff.old.text(path), split.diff.new.text(path)) if path in split.tests else set()

    def is_old(test: str) -> bool:
        return d.files.get(test) != path or short_name(test) not in names

    last = list(dropwhile(is_old, d.tests))
    return [] if any(map(is_old, last)) else last


def _added_functions(old: str, new: str) -> set[str]:
    """The names of the plain test functions that `new` adds. Empty if it differs in anything else."""
    try:
        with warnings.catch_warnings(action="ignore"):
            before, after = ast.parse(old), ast.parse(new)
    except (SyntaxError, ValueError, RecursionError):
        return set()
    names = set()
    for body in (after.body, *(node.body for node in after.body if isinstance(node, ast.ClassDef))):
        for node in [node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]:
            heading = (part for each in (node.args, node.returns) if each for part in ast.walk(each))
            is_plain = not node.decorator_list and not any(isinstance(part, ast.Call) for part in heading)
            if is_plain and node.name.startswith("test") and node.name not in old:
                body.remove(node)
                names.add(node.name)
    return names if ast.dump(before) == ast.dump(after) else set()
