"""All the findings of a change: those that the runs of its checks showed, and those read from its diff."""

import re
from collections.abc import Collection, Iterator, Sequence

from my_agent.i18n import msg
from my_agent.models.evidence import Comparison, Finding
from my_agent.proof import test_paths
from my_agent.proof.edits import Edit
from my_agent.proof.findings.data import data_findings
from my_agent.proof.findings.examples import example_findings
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.findings.scripts import script_findings, settings_findings
from my_agent.proof.findings.tampering import runner_findings
from my_agent.proof.scripts.trace import Trace
from my_agent.proof.settings import changed_settings
from my_agent.proof.split import Split
from my_agent.proof.versions import Diff
from my_agent.proof.words import first_difference, one_line

MAX_FINDINGS = 25


def find(diff: Diff, checks: Sequence[str], compared: Sequence[Comparison] = ()) -> list[Finding]:
    """Always in the same order. Their ids are left empty."""
    shown = [finding for comparison in compared for finding in comparison.findings]
    exercised = {path for comparison in compared for path in comparison.files_exercised} | {f.path or "" for f in shown}
    every = [*shown, *(_findings(diff, checks, exercised) if diff.changes else ())]
    found = list({(f.kind, f.path, f.detail): f for f in every}.values())
    if len(found) <= MAX_FINDINGS:
        return found
    shown, rest = found[: MAX_FINDINGS - 1], found[MAX_FINDINGS - 1 :]
    paths = one_line(", ".join(dict.fromkeys(finding.path or "" for finding in rest)), 360)
    return [
        *shown,
        Kind(rest[0].kind).at(None, msg("There are {n} more findings, in {paths}.", n=len(rest), paths=paths)),
    ]


def _findings(diff: Diff, checks: Sequence[str], exercised: set[str]) -> Iterator[Finding]:
    before, after = Trace(checks, diff.old), Trace(checks, diff.new)
    steps = {step.path for step in before.steps.values()}
    yield from runner_findings(diff, before)
    yield from settings_findings(changed_settings(diff, Trace(checks, diff.old, usual=not checks).commands), exercised)
    yield from script_findings(diff, before, after, exercised)
    yield from _unrun_findings(Split(diff, *checks), exercised | steps)
    yield from data_findings(diff, before.expected, before.scripts | steps, exercised)
    yield from example_findings(diff, before.commands)


def _unrun_findings(split: Split, files_exercised: Collection[str]) -> Iterator[Finding]:
    """Findings about edited tests that no check ran. Any real edit to one needs explaining."""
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
    if path in split.scripts and not split.diff.new.is_test(path):
        return Kind.CHECK_SCRIPT_CHANGED
    if not edit.old and re.search(r"skip|xfail|ignore|disabled|pending", " ".join(edit.new), re.I):
        return Kind.TEST_SKIPPED
    return Kind.TEST_DELETED if edit.test and edit.test not in split.diff.new.text(path) else Kind.TEST_WEAKENED
