"""The evidence board: plan, tests before and after, requirements, findings, files and verdict."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.text import Text
from textual.widgets import Static

from my_agent.i18n import tr
from my_agent.models.evidence import Gap
from my_agent.models.results import RunResult
from my_agent.models.states import State
from my_agent.tui.cards.diff import line_counts
from my_agent.tui.cards.evidence import evidence_lines
from my_agent.tui.cards.parts import Spread, key_hints, marked
from my_agent.view import summary, wording
from my_agent.view.items import Judgement
from my_agent.view.margins import standing_reach
from my_agent.view.result import result_of
from my_agent.view.text import one_line
from my_agent.view.transcript import Transcript

COMPACT_ROWS = 3
BAR_CELLS = 10
LISTED = 3
MAX_ROWS = 12
NAME_CHARACTERS = 28
_OUTER_NAME = re.compile(r"[^\s\[]*?::|.*? > |\w+\.(?=[A-Za-z_])")
_MARKS = {
    "pending": ("○", "muted"),
    "running": ("●", "accent"),
    "in_progress": ("●", "accent"),
    "finished": ("◐", "accent"),
    "failed": ("✗", "bad"),
}


@dataclass(frozen=True)
class BoardRow:
    id: str
    text: str
    status: str
    depends_on: tuple[str, ...]
    attempts: int = 0

    @property
    def done(self) -> bool:
        return self.status in ("completed", "done")


Section = tuple[str, tuple[BoardRow, ...]]


class Board(Static):
    """The evidence board. Beside the transcript it lists everything; below it, the steps at hand and a summary."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._seen: object = None
        self._shown: object = None

    def forget_drawing(self) -> None:
        self._seen = self._shown = None

    def show(self, transcript: Transcript, *, wide: bool, cramped: bool) -> None:
        run = transcript.run
        if (seen := (transcript, run.run_id, run.seq, transcript.outdated, wide, cramped)) == self._seen:
            return
        self._seen = seen
        sections = _sections(transcript) if wide or not cramped else []
        if not wide:
            running = not run.finished and run.state is not State.IDLE
            sections = [section for section in sections if running and not all(e.done for e in section[1])][:1]
        result = result_of(run).model_copy(update={"files_changed": tuple(transcript.files)})
        evident = wording.has_evidence(result) and (wide or not cramped)
        facts = (result.model_dump(exclude={"usage", "seconds", "answer"}), dict(transcript.files), run.finished)
        # Updating lays the screen out again, which most events must not.
        standing = (run.standing_checks, run.checks_are_fresh, run.review_stands, transcript.outdated)
        shown = (sections, wide, evident and (facts, standing))
        if shown != self._shown:
            self._shown, self.display = shown, bool(sections or evident)
            good = "muted" if _in_doubt(transcript, result) else "good"
            rows = [(_in_full if wide else _compact)(*section, good) for section in sections]
            if evident and wide:
                rows = [*_outcome(transcript, result), *rows, *_evidence(transcript, result)]
            elif evident:
                rows.append(_in_one_line(transcript, result))
            self.update(Group(*rows))


def _in_doubt(transcript: Transcript, result: RunResult) -> bool:
    stopped = transcript.outdated or (transcript.run.finished and result.state is not State.COMPLETED)
    return stopped or result.proof.level == "refuted" or any(not finding.accepted for finding in result.findings)


def _outcome(transcript: Transcript, result: RunResult) -> Iterator[RenderableType]:
    if transcript.run.finished:
        usual = (*wording.headline(result), wording.outcome(result).why)
        mark, tone, words, why = wording.outdated() if transcript.outdated else usual
        yield marked(mark, tone, Group(Text(words, f"{tone}.bold"), Text(why)))
        yield Text()


def _evidence(transcript: Transcript, result: RunResult) -> Iterator[RenderableType]:
    run, doubt = transcript.run, _in_doubt(transcript, result)
    counts = (wording.before_and_after(check.comparison) if check.comparison else "" for check in run.standing_checks)
    checks = [
        summary.check_line(check)._replace(remark="", detail=count)
        for check, count in zip(result.checks, counts, strict=True)
    ]
    ruled = (run.finished or run.review_stands) and summary.is_ruled(result)
    findings = (summary.finding_line(one, ruled=ruled) for one in result.findings)
    tests = (line._replace(name=_short(line.name)) for line in summary.test_lines(result.proof, LISTED))
    parts = {
        tr("Cannot tell"): [summary.doubt_line(one, with_step=False) for one in result.proof.doubts],
        tr("Tests"): [*checks, *tests],
        tr("Not tested"): summary.gap_lines(_gaps(transcript), LISTED),
        tr("Requirements"): [summary.requirement_line(one)._replace(detail="") for one in result.requirements],
        tr("Findings"): [line._replace(detail="", old=(), new=()) for line in findings],
    }
    for title, lines in parts.items():
        if lines:
            yield Text(title, "accent.bold")
            yield evidence_lines((summary.without_green(lines) if doubt else lines)[:MAX_ROWS])
            yield _rest(len(lines))
    if files := transcript.files:
        yield Spread(Text(tr("Files"), "accent.bold"), key_hints(("Ctrl+X", tr("view"))))
        for path, changed in list(files.items())[:MAX_ROWS]:
            yield Spread(Text(one_line(path)), line_counts(*changed, plain=doubt) if changed else Text())
        yield _rest(len(files))
    if run.review and run.review_stands:
        _, tone, words = wording.verdict_status(Judgement(run.review, len(run.unaccepted), doubt))
        yield Group(Text(tr("Verdict"), "accent.bold"), Text(words, tone))


def _gaps(transcript: Transcript) -> tuple[Gap, ...]:
    """None once the files have changed, since a gap names its line."""
    reach = standing_reach(transcript.run)
    return reach.gaps if reach and not transcript.outdated else ()


def _short(test: str) -> str:
    """A test's name, without its file and classes if it is long. The transcript gives those."""
    name = test
    while len(name) > NAME_CHARACTERS and (outer := _OUTER_NAME.match(name)):
        name = name[outer.end() :]
    return test if name == test else f"…{name}"


def _rest(rows: int) -> Text:
    return Text(tr("and {n} more", n=rows - MAX_ROWS) + "\n" if rows > MAX_ROWS else "", "muted")


def _in_one_line(transcript: Transcript, result: RunResult) -> RenderableType:
    proof, doubt = result.proof, _in_doubt(transcript, result)
    _, tone, words, _ = wording.outdated() if transcript.outdated else wording.outcome(result)
    parts = [Text(words, f"{tone}.bold")] if transcript.run.finished else []
    met = sum(requirement.met for requirement in result.requirements)
    failed = sum(not check.passed for check in result.checks)
    for count, text, style in (
        (proof.broken, tr("{n} broken", n=len(proof.broken)), "bad"),
        (failed and not proof.broken, tr("a check fails"), "bad"),
        (result.findings, tr("Findings: {n}", n=len(result.findings)), "warn"),
        (proof.fixed, tr("{n} fixed", n=len(proof.fixed)), "muted" if doubt else "good"),
        (gaps := _gaps(transcript), tr("{n} not tested", n=len(gaps)), "warn"),
        (proof.still_failing, tr("{n} still failing", n=len(proof.still_failing)), "warn"),
        (result.requirements, tr("{met}/{total} met", met=met, total=len(result.requirements)), "muted"),
    ):
        parts += [Text(text, style)] if count else []
    if files := transcript.files:
        known = [counts for counts in files.values() if counts]
        lines = line_counts(*map(sum, zip(*known, strict=True)), plain=doubt) if len(known) == len(files) else Text()
        words = tr("1 file" if len(files) == 1 else "{n} files", n=len(files))
        parts.append(Text.assemble((words, "muted"), " ", lines))
    return Spread(Text(" · ", "muted").join(parts), key_hints(("Ctrl+X", tr("view"))) if files else Text())


def _sections(transcript: Transcript) -> list[Section]:
    run, sections = transcript.run, []
    if run.plan:
        steps = (BoardRow(s.step.id, s.step.goal, s.status, s.step.depends_on, s.attempts) for s in run.steps.values())
        sections.append((tr("Plan v{version}", version=run.plan.version), tuple(steps)))
    todos = (BoardRow(todo.id, todo.text, todo.status, todo.depends_on) for todo in transcript.todos)
    return [section for section in (*sections, (tr("To do"), tuple(todos))) if section[1]]


def _mark(entry: BoardRow, good: str) -> tuple[str, str]:
    """The mark for a status. `good` is the style of what is done."""
    return ("✓", good) if entry.done else _MARKS[entry.status]


def _heading(title: str, entries: tuple[BoardRow, ...], good: str) -> RenderableType:
    done = sum(entry.done for entry in entries)
    filled = BAR_CELLS * done // len(entries)
    bar = Text.assemble(("━" * filled, good), ("─" * (BAR_CELLS - filled), "faint"), f" {done}/{len(entries)}")
    return Spread(Text(title, "accent.bold"), bar)


def _in_full(title: str, entries: tuple[BoardRow, ...], good: str) -> RenderableType:
    rows: list[RenderableType] = []
    for entry in entries:
        remarks = [marked("↳", "faint", said)] if (said := _remarks(entry)) else []
        rows.append(marked(*_mark(entry, good), Group(_name(entry), *remarks)))
    return Group(_heading(title, entries, good), Text(), *rows, Text())


def _compact(title: str, entries: tuple[BoardRow, ...], good: str) -> RenderableType:
    current = next(index for index, entry in enumerate(entries) if not entry.done)
    near = entries[max(0, min(current, len(entries) - COMPACT_ROWS)) :][:COMPACT_ROWS]
    rows = (marked(*_mark(entry, good), Spread(_name(entry), _remarks(entry))) for entry in near)
    return Group(Text(), _heading(title, entries, good), *rows)


def _name(entry: BoardRow) -> Text:
    style = "muted" if entry.done else "" if entry.status == "pending" else "bold"
    return Text.assemble((f"{one_line(entry.id)}: ", "accent"), (one_line(entry.text, 120), style))


def _remarks(entry: BoardRow) -> Text:
    after = [Text(tr("after {steps}", steps=one_line(", ".join(entry.depends_on), 30)), "muted")]
    attempt = [Text(tr("attempt {n}", n=entry.attempts), "warn")]
    return Text(" · ", "muted").join((after if entry.depends_on else []) + (attempt if entry.attempts > 1 else []))
