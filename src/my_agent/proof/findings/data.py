"""Changes to what tests read: golden files, snapshots and cases."""

import json
import posixpath
import re
from collections.abc import Iterator

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof import test_paths
from my_agent.proof.files import as_text
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.test_data import TABLE_OF_CASES, is_read_by_tests
from my_agent.proof.versions import ChangedFile, Diff
from my_agent.proof.words import first_difference, some

_SNAPSHOT_ENTRY = re.compile(r"^(?=exports\[|# name: )", re.M)
_WORD_OR_SIGN = re.compile(r"\w+|\S")
_MAX_LINES_ALIGNED = 5000


def data_findings(diff: Diff, expected: set[str], understood: set[str], covered: set[str]) -> Iterator[Finding]:
    """`understood` are the files that something else compares. The tests ran with both versions of those `covered`."""
    deleted = []
    for change in diff.changes:
        path, old, new = change.path, as_text(change.old), as_text(change.new)
        if change.old is None or path in understood or not (path in expected or is_read_by_tests(path, diff)):
            continue
        if change.new is None:
            if not _moved(change, diff):
                deleted.append(path)
        elif not _keeps_data(path, old, new) and not (path in covered and _only_grew(old, new)):
            words = msg("In data that tests rely on, {difference}.", difference=_difference(change))
            yield Kind.TEST_DATA_CHANGED.at(path, words)
    if deleted:
        named = some(deleted) if deleted[1:] else deleted[0]
        yield Kind.TEST_DATA_CHANGED.at(deleted[0], msg("{path} was deleted.", path=named))


def _only_grew(old: str, new: str) -> bool:
    now = iter(_WORD_OR_SIGN.findall(new))
    return all(word in now for word in _WORD_OR_SIGN.findall(old))


def _moved(change: ChangedFile, diff: Diff) -> bool:
    """Tests often take every file of a folder, so a file that leaves its fellows behind has not simply moved."""
    folder = posixpath.dirname(change.path)
    for other in diff.changes:
        if other.old is None and other.new == change.old and _role(other.path) == _role(change.path):
            stayed = any(posixpath.dirname(p) == folder and _role(p) == _role(change.path) for p in diff.new.files)
            if posixpath.dirname(other.path) == folder or not stayed:
                return True
    return False


def _role(path: str) -> tuple[str, bool]:
    return posixpath.splitext(path)[1], test_paths.is_test_code(path)


def _keeps_data(path: str, old: str, new: str) -> bool:
    if old == new:
        return True
    if path.endswith((".snap", ".ambr")):
        was, now = ({entry.strip() for entry in _SNAPSHOT_ENTRY.split(text)} for text in (old, new))
        return was <= now
    grows = bool(TABLE_OF_CASES.search(path))
    if not path.endswith(".json"):
        return grows and new.startswith(old.rstrip("\n") + "\n")
    try:
        before, after = json.loads(old), json.loads(new)
        if grows and isinstance(before, list) and isinstance(after, list):
            return set(map(json.dumps, before)) <= set(map(json.dumps, after))
        # A golden file may be compared as text, where layout counts.
        return json.dumps(before) == json.dumps(after) and not test_paths.holds_expectations(path)
    except (ValueError, RecursionError):
        return False


def _difference(change: ChangedFile) -> str:
    if b"\0" in (change.old or b"") + (change.new or b""):
        return msg("binary content changed")
    old, new = (as_text(data).split("\n")[:_MAX_LINES_ALIGNED] for data in (change.old, change.new))
    if old == new:
        return msg("lines after the first {n} changed", n=_MAX_LINES_ALIGNED)
    return first_difference(old, new)
