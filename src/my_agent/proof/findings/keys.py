"""The key by which a person accepts a finding. It changes when what the finding is about does."""

import hashlib
from collections.abc import Sequence

from my_agent.models.evidence import Finding
from my_agent.proof import test_paths
from my_agent.proof.test_code import is_test_code
from my_agent.proof.versions import Diff


def keys_of(findings: Sequence[Finding], diff: Diff) -> list[str]:
    """A finding quotes only its first edit, so its key covers its whole file, and any test code or data."""
    digests = {change.path: _digest(change) for change in diff.changes} if findings else {}
    relied_on = {p for p in digests if diff.new.is_test(p) or test_paths.is_test_data(p) or is_test_code(p, diff)}
    deleted = {change.path for change in diff.changes if change.new is None}

    def key(finding: Finding) -> str:
        covered = relied_on | {finding.path} if finding.path in digests else set(digests)
        if finding.path in deleted:  # One finding may stand for many deletions.
            covered |= deleted
        return _digest((finding.kind, finding.path, str(finding.detail), sorted(digests[path] for path in covered)))

    return list(map(key, findings))


def _digest(value: object) -> str:
    # Long enough that no two edits can be made to share one, and short enough for a label on GitHub.
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
