"""Findings for a change between two sets of files."""

from my_agent.proof.findings.collect import find
from my_agent.proof.versions import ChangedFile, Diff
from tests.support.fakes.cases import lay_out


def findings_between(before, after, root, *checks):
    def content(files, path):
        return files[path].encode() if path in files else None

    lay_out(after, root)
    changes = [ChangedFile(path, content(before, path), content(after, path)) for path in before | after]
    return find(Diff(changes, root), checks)


def kinds_of_edit(files, path, old, new, root, *checks):
    assert old in files[path]
    after = files | {path: files[path].replace(old, new)}
    return {finding.kind for finding in findings_between(files, after, root, *checks)}
