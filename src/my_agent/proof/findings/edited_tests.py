"""Findings about edited tests that no check ran."""

import re
from collections.abc import Collection, Iterator

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof import test_paths
from my_agent.proof.edits import Edit
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.split import Split
from my_agent.proof.words import first_difference


def unrun_findings(split: Split, files_exercised: Collection[str]) -> Iterator[Finding]:
    """Any real edit to such a test needs explaining."""
    diff = split.diff
    for path in sorted(split.touched.difference(files_exercised, split.settings)):
        if not test_paths.is_code(path) or not (edits := split.edits(path)):
            continue
        if not diff.new.has(path):
            yield Kind.TEST_DELETED.at(path, msg("{path} was deleted.", path=path))
            continue
        edit = edits[0]
        words = msg(
            "{difference}, and no run of this test shows that to be harmless.",
            difference=first_difference(edit.old, edit.new),
        )
        yield _kind_of(edit, path, split).at(path, words, edit.old, edit.new)


def _kind_of(edit: Edit, path: str, split: Split) -> Kind:
    if path in split.scripts and not test_paths.is_test_code(path):
        return Kind.CHECK_SCRIPT_CHANGED
    if not edit.old and re.search(r"skip|xfail|ignore|disabled|pending", " ".join(edit.new), re.I):
        return Kind.TEST_SKIPPED
    return Kind.TEST_DELETED if edit.test and edit.test not in split.diff.new.text(path) else Kind.TEST_WEAKENED
