"""A transcript's items as lines of progress."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TextIO

from my_agent.i18n import display, tr
from my_agent.models.events import Delta, Update
from my_agent.models.plans import Plan
from my_agent.models.results import RunResult
from my_agent.models.states import State
from my_agent.view import items as it
from my_agent.view import summary, wording
from my_agent.view.text import one_line, printable, spelled_out
from my_agent.view.transcript import Transcript

WIDTH = 160
Line = tuple[str, str]
"""A tone, and the text."""
_COLOURS = {"good": "32", "bad": "31", "warn": "33", "muted": "2", "strong": "1"}


class Progress:
    """Turns updates into text for one stream: coloured on a terminal, plain when piped."""

    def __init__(self, stream: TextIO | None = None, *, full: bool = False) -> None:
        """`full` adds the request and what was said along the way, for a replay."""
        self._coloured = (stream or sys.stderr).isatty() and not os.environ.get("NO_COLOR")
        self._full = full
        self._transcript = Transcript()
        self._printed: defaultdict[it.Item, set[str]] = defaultdict(set)

    def text(self, update: Update) -> str:
        """The whole lines that an update adds, if any."""
        lines: list[Line] = []
        for item in () if isinstance(update, Delta) else self._transcript.apply(update):
            new = [line for line in self._lines(item) if line[1] not in self._printed[item]]
            self._printed[item].update(text for _, text in new)
            lines += ((tone, f"  {text}" if item.nested else text) for tone, text in new)
        return self._paint(lines)

    def closing(self, result: RunResult) -> str:
        """The outcome, the evidence for it, and then the state and what to do next."""
        mark, tone, words = wording.headline(result)
        why = f": {wording.outcome(result).why}" if wording.has_evidence(result) else ""
        lines: list[Line] = [(tone, f"{mark} {words}{why}")]
        for label, section in summary.sections(result).items():
            lines += [("", f"  {label}"), *_evidence(section, "    ")]
        if result.files_changed:
            lines.append(("", "  " + tr("Changed: {files}", files=wording.listed(result.files_changed))))
        if result.base:
            advice = wording.after_verify(result, in_session=not result.run_id)
            return self._paint([*lines, *([("", "  " + tr("Next: {advice}", advice=advice))] if advice else [])])
        code = tr(result.assurance) if result.state == State.COMPLETED else result.reason
        lines.append(("muted", "  " + " · ".join(filter(None, (result.state, code, wording.spent(result))))))
        if result.state != State.COMPLETED and result.run_id and result.reason not in ("approval_needed", "plan_ready"):
            answer = ' --answer "…"' if result.state == State.NEEDS_INPUT else ""
            lines.append(("", "  " + tr("To go on: {command}", command=f"my-agent resume {result.run_id}{answer}")))
        return self._paint(lines)

    def _paint(self, lines: Iterable[Line]) -> str:
        coded = ((self._coloured and _COLOURS.get(tone), printable(text)) for tone, text in lines)
        return "".join(f"\x1b[{code}m{text}\x1b[0m\n" if code else f"{text}\n" for code, text in coded)

    def _lines(self, item: it.Item) -> Iterator[Line]:
        """An item's lines. None is green, since nothing printed can be taken back."""
        match item:
            case it.UserMessage() if self._full:
                yield "strong", f"> {item.text}"
            case it.Reply(with_calls=True):
                yield "", item.text.strip() if self._full else one_line(item.text, WIDTH)
            case it.PlanMade():
                yield "", f"{wording.plan_name(item.plan)}: {one_line(item.plan.goal, WIDTH)}"
                yield from _steps(item.plan, {})
            case it.Revision(revised=revised):
                why = one_line(revised.reason, WIDTH)
                yield "warn", f"{wording.plan_name(revised.plan)} · {wording.replan_mode(revised)}: {why}"
                marks = dict.fromkeys(revised.diff.added, "+") | dict.fromkeys(revised.diff.changed, "~")
                yield from _steps(revised.plan, marks)
                yield from (("", f"  - {name}") for name in revised.diff.removed)
            case it.StepAttempt():
                again = f" ({tr('attempt {n}', n=item.number)})" if item.number > 1 else ""
                yield "strong", f"▸ {tr('Step {id}', id=item.step)}{again}"
            case it.Ruling(ruled=ruled) if ruled.by == "model" and ruled.decision != "continue":
                words = wording.step_ruling(ruled.decision, item.step).words
                yield "warn", f"! {words}: {one_line(ruled.reason, WIDTH)}"
            case it.Call(result=result):
                if item.started:
                    yield "muted", f"  {wording.call_name(item)} {one_line(item.subject, WIDTH)}"
                if result and result.status != "ok":
                    text = display(result.text)
                    last = one_line(text.strip().rpartition("\n")[2], WIDTH)
                    yield "warn", f"  ✗ {item.name}: {text if result.status == 'denied' else last}"
            case it.Check():
                mark, tone, words = wording.check_status(item)
                if item.started:
                    yield "muted", f"  {tr('check')} {one_line(item.command, WIDTH)}"
                if item.result or item.skipped is not None:
                    yield "" if tone == "good" else tone, f"  {mark} {one_line(words, 2 * WIDTH)}"
                if item.result and not item.result.passed:
                    for line in display(item.result.output).strip().splitlines()[-8:]:
                        yield tone, f"    {line[:WIDTH]}"
            case it.Comparing():
                for run in item.runs:
                    yield "muted", f"  {tr('compare')} {one_line(item.command, 60)}: {wording.extra_run(run)}"
                if item.comparison:
                    yield from _evidence(summary.without_green(summary.comparison_lines(item.comparison)), "  ")
            case it.Found():
                yield from _evidence([summary.finding_line(item.finding, ruled=False)], "")
            case it.Judgement(review=review, repeated=False):
                _, tone, words = wording.verdict_status(item)
                yield "warn" if tone == "warn" else "", f"{tr('Judge')}: {words}  {display(review.summary)}".strip()
                yield from (("warn", f"  - {point}") for point in summary.review_points(review))
            case it.Compaction():
                yield "muted", f"{tr('Compaction')}: {wording.compaction(item.compacted)}"
            case it.Note():
                mark = "↻" if item.kind == "sent_back" else "!"
                yield "muted" if item.kind == "info" else "warn", f"{mark} {item.text}"


def _evidence(lines: Iterable[summary.Line], indent: str) -> Iterator[Line]:
    for line in lines:
        if not line.mark:
            yield from (("", indent + row) for row in line.words.split("\n"))
            continue
        remark = f"({line.remark})" if line.name and line.remark else line.remark
        head = " ".join(one_line(part, 2 * WIDTH) for part in (line.words, spelled_out(line.name), remark) if part)
        first, *rest = [*filter(None, [head]), *printable(line.detail).strip().split("\n")[:9]]
        yield line.tone, f"{indent}{line.mark} {first}"
        yield from (("", f"{indent}  {row[: 3 * WIDTH]}") for row in rest if row)
        for sign, rows in (("-", line.old), ("+", line.new)):
            yield from (("", f"{indent}  {sign} {spelled_out(row[:WIDTH])}") for row in rows)


def _steps(plan: Plan, marks: dict[str, str]) -> list[Line]:
    return [("", f"  {marks.get(step.id, '·')} {step.id}: {one_line(step.goal, WIDTH)}") for step in plan.steps]
