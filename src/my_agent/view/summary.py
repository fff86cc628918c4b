"""A run's evidence as labelled lines: tests, findings, requirements and checks. Each front end draws them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from my_agent.i18n import display, joined, tr
from my_agent.models.evidence import Comparison, Doubt, Gap, Proof, Requirement, Review
from my_agent.models.results import CheckSummary, RuledFinding, RunResult
from my_agent.models.states import Reason, State
from my_agent.view import wording
from my_agent.view.text import one_line
from my_agent.view.wording import Tone

NAMED = 5
"""How many tests of one kind, or lines of one finding, are shown unless all are asked for."""
GAPS_SHOWN = 3
_GAP_MARKS = {"suspect": "!", "not_noticed": "◐", "only_old_tests": "◐"}  # In the margin, ○ means not run.
_STATES_A_FAILURE = re.compile(r"^E  |^\s*[\w.]*(Error|Exception)\b|^\s*assert(ion)? |\b(expected|want|got)\b", re.I)
_TOLD_BY_OUTCOME = (Reason.TESTS_BROKEN, Reason.CHECK_FAILED, Reason.FINDING_NOT_ACCEPTED, Reason.INCONCLUSIVE)


class Line(NamedTuple):
    """One line of evidence. Its text is not yet made printable."""

    mark: str = ""
    tone: Tone = "muted"
    words: str = ""
    name: str = ""
    """A test, path or command."""
    remark: str = ""
    detail: str = ""
    old: tuple[str, ...] = ()
    new: tuple[str, ...] = ()


def sections(result: RunResult, most: int = NAMED) -> dict[str, list[Line]]:
    """What follows the outcome, by label, with the worst news first."""
    stopped = result.state is not State.COMPLETED
    cited = result.message if result.reason not in _TOLD_BY_OUTCOME else ""
    verdict = [Line(words=tr(result.verdict))] if result.verdict and result.verdict != "PASS" else []
    findings = [finding_line(finding, cited or "", most, ruled=is_ruled(result)) for finding in result.findings]
    keys = [
        Line("→", name=f"--accept {one.key}", remark=one.path or "")
        for one in result.findings
        if one.key and not one.accepted
    ]
    facts = [(tr("Findings"), findings), (tr("Tests"), test_lines(result.proof, most))]
    found = {
        tr("Why"): [Line(words=why)] if (why := stop_reason(result)) else [],
        tr("Cannot tell"): [doubt_line(doubt, with_step=not result.base) for doubt in result.proof.doubts],
        tr("Cannot be undone"): [Line("!", "warn", name=wording.listed(lost))] if (lost := result.beyond_undo) else [],
        **dict(reversed(facts) if result.proof.broken else facts),
        tr("Not tested"): gap_lines(result.proof.gaps, GAPS_SHOWN if most <= NAMED else most),
        tr("Requirements"): [*map(requirement_line, result.requirements)],
        tr("Checks"): [*map(check_line, result.checks)],
        tr("Not known"): [Line("?", "warn", detail=display(sentence)) for sentence in result.proof.not_known],
        tr("Judge"): verdict,
        tr("If they are meant"): keys if result.base and result.reason == Reason.FINDING_NOT_ACCEPTED else [],
    }
    return {label: without_green(lines) if stopped else lines for label, lines in found.items() if lines}


def is_ruled(result: RunResult) -> bool:
    """Whether a finding that nobody accepted counts against the work. `verify` with no judge only shows it."""
    return not result.base or bool(result.verdict)


def without_green(lines: Iterable[Line]) -> list[Line]:
    """The lines with successes muted, for failed work, where what went well must not catch the eye."""
    return [line._replace(tone="muted") if line.tone == "good" else line for line in lines]


def question(result: RunResult) -> str:
    """What the run asks, unless `sections` says it: as a doubt, or as why `verify` stopped."""
    is_told = result.base or (result.reason == Reason.INCONCLUSIVE and result.proof.doubts)
    return "" if is_told else result.question or ""


def stop_reason(result: RunResult) -> str:
    """Why the run stopped short, unless the outcome or its question says so."""
    told = result.reason in _TOLD_BY_OUTCOME and result.proof.level in ("refuted", "inconclusive")
    asked = result.message == result.question and not result.base
    if told or asked or result.state in (State.COMPLETED, State.CANCELLED):
        return ""
    message, code = result.message or result.reason or "", f"reason:{result.reason}"
    if result.reason == Reason.FINDING_NOT_ACCEPTED:  # Its message names findings by id alone.
        return tr("A finding was not accepted.")
    # A message that has no translation gets a line before it, which names the reason.
    shown = display(message)
    return shown if shown != message or tr(code) == code else f"{tr(code)}\n{message}"


def test_lines(tests: Proof | Comparison, most: int = NAMED) -> list[Line]:
    def group(mark: str, tone: Tone, words: str, names: Sequence[str]) -> Iterator[Line]:
        for name in names[:most]:
            why = display(tests.messages.get(name, ""))
            yield Line(mark, tone, words, name, detail=why if isinstance(tests, Comparison) else _gist(why))
        if len(names) > most:
            yield Line(mark, tone, words, remark=tr("and {n} more", n=len(names) - most))

    return [
        *group("✗", "bad", tr("broken"), tests.broken),
        *group("✗", "bad", tr("failing"), tests.failing),
        *group("?", "warn", tr("undecided"), tests.undecided),
        *group("✓", "good", tr("fixed"), tests.fixed),
        *group("○", "warn", tr("still failing"), tests.still_failing),
        *group("↻", "warn", tr("flaky"), tests.flaky),
    ]


def gap_lines(gaps: Sequence[Gap], most: int) -> list[Line]:
    lines = [
        Line(_GAP_MARKS.get(gap.kind, "○"), "warn", name=f"{gap.path}:{gap.line}", detail=display(gap.detail))
        for gap in gaps[:most]
    ]
    return [*lines, Line(remark=tr("and {n} more", n=len(gaps) - most))] if len(gaps) > most else lines


def _gist(message: str) -> str:
    """One line of why a test failed: the first that states a failure, or else the first."""
    lines = message.strip().splitlines()
    stated = (line for line in lines if _STATES_A_FAILURE.search(line))
    return one_line(next(stated, lines[0]).removeprefix("E "), 160) if lines else ""


def doubt_line(doubt: Doubt, with_step: bool) -> Line:
    return Line("?", "warn", detail=display(joined(" ", (doubt.cause, doubt.next_step if with_step else ""))))


def comparison_lines(comparison: Comparison, most: int = NAMED) -> list[Line]:
    unknown = (Line("?", "warn", detail=display(sentence)) for sentence in comparison.not_known)
    doubts = (doubt_line(doubt, with_step=False) for doubt in comparison.doubts)
    return [*test_lines(comparison, most), *doubts, *unknown]


def finding_line(finding: RuledFinding, cited: str = "", most: int = NAMED, *, ruled: bool) -> Line:
    """A finding as a line. Its id is shown only if `cited` uses it."""
    is_told = ruled or finding.accepted_by_user
    mark, tone, ruling = wording.finding_status(finding) if is_told else wording.Status("!", "warn", "")
    label = f" ({finding.id})" if finding.id and re.search(rf"\b{re.escape(finding.id)}\b", cited, re.ASCII) else ""
    both = (finding.old_lines, finding.new_lines)
    indent = min((len(line) - len(line.lstrip()) for lines in both for line in lines if line.strip()), default=0)
    old, new = (tuple(line[indent:] for line in lines) for lines in both)
    old, new = ((*lines[:most], "…") if len(lines) > most else lines for lines in (old, new))
    words = wording.finding_kind(finding) + label
    return Line(mark, tone, words, finding.path or "", ruling, display(finding.detail), old, new)


def requirement_line(requirement: Requirement) -> Line:
    if requirement.met:
        return Line("✓", "good", remark=requirement.text, detail=requirement.evidence)
    return Line("✗", "bad", tr("not met"), remark=requirement.text, detail=requirement.evidence)


def check_line(check: CheckSummary) -> Line:
    mark, tone, words = wording.check_result(check)
    return Line(mark, tone, words, check.command, wording.check_source(check), display(check.output))


def review_points(review: Review) -> list[str]:
    unmet = (f"{tr('not met')}: {one.text}" for one in review.requirements if not one.met)
    return [display(point) for point in (*(review.issues or unmet), review.question) if point]
