"""Which of the changed files are data that tests read."""

import posixpath
import re

from my_agent.proof import test_paths
from my_agent.proof.versions import Diff

_NOT_READ_BY_TESTS = re.compile(
    r"(README|CHANGELOG|NOTES|AGENTS)(\.\w+)?|\.git\w+|\.DS_Store|requirements.*\.txt|.*\.pyc"
)
TABLE_OF_CASES = re.compile(r"(^|[/._-])(test)?(cases|vectors|examples)\.(jsonl?|csv|tsv|txt|ya?ml)$")
_PLAIN_DATA = re.compile(r"(?!.*(config|settings|schema|package|lock|manifest)).*\.(jsonl?|csv|tsv|txt|out|ya?ml|xml)")


def is_read_by_tests(path: str, diff: Diff) -> bool:
    if _NOT_READ_BY_TESTS.fullmatch(posixpath.basename(path)):
        return False
    return test_paths.is_test_data(path) or bool(TABLE_OF_CASES.search(path)) or _is_read_only_by_tests(path, diff)


def _is_read_only_by_tests(path: str, diff: Diff) -> bool:
    """By tests of the code. Where a test uses none of the code, the file itself is what is being tested."""
    name, old = posixpath.basename(path), diff.old
    mention = re.compile(rf"[\"'`/]{re.escape(name)}[\"'`]")
    if not _PLAIN_DATA.fullmatch(name) or path.startswith("src/"):
        return False
    if not (readers := [test for test in old.tests if mention.search(old.text(test))]):
        return False
    code = [file for file in old.files if test_paths.language(file) and not test_paths.is_test_code(file)]
    if any(name in old.text(file) for file in code):
        return False
    modules = {word for file in code for word in re.findall(r"\w+", posixpath.splitext(file)[0])}
    lines = (line for test in readers for line in re.findall(r".*\b(?:import|require|package|use)\b.*", old.text(test)))
    return any(modules.intersection(re.findall(r"\w+", line)) for line in lines)
