"""The evidence board: how far the plan is, a tally of the evidence, and the files. The cards have the details."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text
from textual.widgets import Static

from my_agent.i18n import tr
from my_agent.models.results import RunResult
from my_agent.models.states import State
from my_agent.tui.cards.diff import line_counts
from my_agent.tui.cards.parts import Spread, key_hints, marked
from my_agent.view import wording
from my_agent.view.margins import standing_reach
from my_agent.view.result import result_of
from my_agent.view.text import one_line
from my_agent.view.transcript import Transcript

COMPACT_ROWS = 3
BAR_CELLS = 10
MAX_ROWS = 12
_MARKS = {
    "pending": ("○", "muted"),
    "running": ("●", "accent"),
    "in_progress": ("●", "accent"),
    "finished": ("◐", "accent"),
    "failed": ("✗", "bad"),
}
"""For what is not done. The style of what is done depends on the evidence."""


class BoardRow(NamedTuple):
    id: str
    text: str
    status: str
    depends_on: tuple[str, ...]
    attempts: int = 0

    @property
    def done(self) -> bool:
        return self.status in ("completed", "done")


Files = Mapping[str, tuple[int, int] | None]
Section = tuple[str, tuple[BoardRow, ...]]


class Board(Static):
    """The evidence board. Beside the transcript it lists every step and file; below it, only the steps at hand."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._seen: object = None
        self._shown: object = None

    def forget_drawing(self) -> None:
        self._seen = self._shown = None

    def show(self, transcript: Transcript, *, wide: bool, cramped: bool) -> None:
        run = transcript.run
        seen = (transcript, run.run_id, run.seq, transcript.outdated, transcript.files, wide, cramped)
        if seen == self._seen:
            return
        self._seen = seen
        sections = _sections(transcript) if wide or not cramped else []
        if not wide:
            running = not run.finished and run.state is not State.IDLE
            sections = [section for section in sections if running and not all(e.done for e in section[1])][:1]
        result = result_of(run).model_copy(update={"files_changed": tuple(transcript.files)})
        evident = wording.has_evidence(result) and (wide or not cramped)
        stopped = transcript.outdated or (run.finished and result.state is not State.COMPLETED)
        doubt = stopped or result.proof.level == "refuted" or any(not finding.accepted for finding in result.findings)
        tally = _tally(transcript, result, doubt) if evident else None
        # Updating draws it again and may lay the screen out, which most events must not.
        shown = (sections, wide, doubt, tally and tally.markup, dict(transcript.files))
        if shown != self._shown:
            self._shown, self.display = shown, bool(sections or evident)
            rows = [(_in_full if wide else _compact)(*section, "muted" if doubt else "good") for section in sections]
            if tally is not None:
                rows += _beside(tally, transcript.files, doubt) if wide else [_below(tally, transcript.files, doubt)]
            self.update(Group(*rows), layout=not wide)  # Beside the transcript, its size is fixed.


def _tally(transcript: Transcript, result: RunResult, doubt: bool) -> Text:
    proof, reach = result.proof, standing_reach(transcript.run)
    _, tone, words, _ = wording.outdated() if transcript.outdated else wording.outcome(result)
    gaps = reach.gaps if reach and not transcript.outdated else ()
    met = sum(requirement.met for requirement in result.requirements)
    failed = sum(not check.passed for check in result.checks)
    parts = (
        (transcript.run.finished, words, f"{tone}.bold"),
        (proof.broken, tr("{n} broken", n=len(proof.broken)), "bad"),
        (failed and not proof.broken, tr("a check fails"), "bad"),
        (result.findings, tr("Findings: {n}", n=len(result.findings)), "warn"),
        (proof.fixed, tr("{n} fixed", n=len(proof.fixed)), "muted" if doubt else "good"),
        (gaps, tr("{n} not tested", n=len(gaps)), "warn"),
        (proof.still_failing, tr("{n} still failing", n=len(proof.still_failing)), "warn"),
        (result.requirements, tr("{met}/{total} met", met=met, total=len(result.requirements)), "muted"),
    )
    return Text(" · ", "muted").join(Text(text, style) for count, text, style in parts if count)


def _beside(tally: Text, files: Files, doubt: bool) -> Iterator[RenderableType]:
    if tally:
        yield Group(tally, Text())
    if files:
        yield Spread(Text(tr("Files"), "accent.bold"), key_hints(("Ctrl+X", tr("view"))))
    for path, changed in list(files.items())[:MAX_ROWS]:
        yield Spread(Text(one_line(path)), line_counts(*changed, plain=doubt) if changed else Text())
    if len(files) > MAX_ROWS:
        yield Text(tr("and {n} more", n=len(files) - MAX_ROWS), "muted")


def _below(tally: Text, files: Files, doubt: bool) -> RenderableType:
    if not files:
        return Spread(tally)
    known = [counts for counts in files.values() if counts]
    lines = line_counts(*map(sum, zip(*known, strict=True)), plain=doubt) if len(known) == len(files) else Text()
    words = Text.assemble((tr("1 file" if len(files) == 1 else "{n} files", n=len(files)), "muted"), " ", lines)
    return Spread(Text(" · ", "muted").join(filter(None, (tally, words))), key_hints(("Ctrl+X", tr("view"))))


def _sections(transcript: Transcript) -> list[Section]:
    run, sections = transcript.run, []
    if run.plan and not run.finished and run.state is not State.PLANNING:
        steps = (BoardRow(s.step.id, s.step.goal, s.status, s.step.depends_on, s.attempts) for s in run.steps.values())
        sections.append((tr("Plan v{version}", version=run.plan.version), tuple(steps)))
    todos = (BoardRow(todo.id, todo.text, todo.status, todo.depends_on) for todo in transcript.todos)
    return [section for section in (*sections, (tr("To do"), tuple(todos))) if section[1]]


def _heading(title: str, entries: tuple[BoardRow, ...], good: str) -> RenderableType:
    done = sum(entry.done for entry in entries)
    filled = BAR_CELLS * done // len(entries)
    bar = Text.assemble(("━" * filled, good), ("─" * (BAR_CELLS - filled), "faint"), f" {done}/{len(entries)}")
    return Spread(Text(title, "accent.bold"), bar)


def _in_full(title: str, entries: tuple[BoardRow, ...], good: str) -> RenderableType:
    rows: list[RenderableType] = []
    for entry in entries:
        remarks = [marked("↳", "faint", said)] if (said := _remarks(entry)) else []
        rows.append(marked(*_MARKS.get(entry.status, ("✓", good)), Group(_name(entry), *remarks)))
    return Group(_heading(title, entries, good), Text(), *rows, Text())


def _compact(title: str, entries: tuple[BoardRow, ...], good: str) -> RenderableType:
    current = next(index for index, entry in enumerate(entries) if not entry.done)
    near = entries[max(0, min(current, len(entries) - COMPACT_ROWS)) :][:COMPACT_ROWS]
    rows = (marked(*_MARKS.get(row.status, ("✓", good)), Spread(_name(row), _remarks(row))) for row in near)
    return Group(Text(), _heading(title, entries, good), *rows)


def _name(entry: BoardRow) -> Text:
    style = "muted" if entry.done else "" if entry.status == "pending" else "bold"
    return Text.assemble((f"{one_line(entry.id)}: ", "accent"), (one_line(entry.text, 120), style))


def _remarks(entry: BoardRow) -> Text:
    after = entry.depends_on and Text(tr("after {steps}", steps=one_line(", ".join(entry.depends_on), 30)), "muted")
    attempt = entry.attempts > 1 and Text(tr("attempt {n}", n=entry.attempts), "warn")
    return Text(" · ", "muted").join(remark for remark in (after, attempt) if remark)
