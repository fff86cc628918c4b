"""A batch in the terminal: progress on stderr, and the summary on stdout."""

import contextlib
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

from my_agent.batch.results import Row
from my_agent.batch.summary import Rate, Summary
from my_agent.i18n import tr
from my_agent.models.states import State
from my_agent.view.text import dollars, duration, printable

MAX_ROWS = 30


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on: a reader that has gone away, as `head` does, is no reason to stop a batch."""
        self.quiet = True


class Display:
    """A batch's progress: a bar on a terminal, and elsewhere the same figures on each task's line."""

    def __init__(self, total: int) -> None:
        self._console = _Console(stderr=True)
        columns = BarColumn(bar_width=24), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, auto_refresh=False, transient=True)
        self._line = self._bar.add_task("", total=total)
        self._total = total
        self._done = self._skipped = self._completed = 0
        self._began = time.monotonic()

    @contextlib.contextmanager
    def live(self, earlier: Collection[Row]) -> Iterator[None]:
        self._done = self._skipped = len(earlier)
        self._completed = sum(row.state == State.COMPLETED for row in earlier)
        if earlier:
            self._say(Text(tr("Finished before, and skipped: {count}", count=len(earlier)), "dim"))
        with self._bar if self._console.is_terminal else contextlib.nullcontext():
            yield

    def warn(self, text: str) -> None:
        self._say(Text(f"! {printable(text)}", "yellow"))

    def update(self, running: int, spent: float) -> None:
        if self._console.is_terminal:
            words = self._figures(spent, tr("{count} running", count=running))
            with contextlib.suppress(OSError):
                self._bar.update(self._line, completed=self._done, description=words, refresh=True)

    def finished(self, row: Row, spent: float) -> None:
        self._done += 1
        self._completed += row.state == State.COMPLETED
        line = Text.assemble(_mark(row), f" {row.id}  ", _outcome(row))
        if row.solved is not None:
            line.append(f", {_grade(row)}")
        if not self._console.is_terminal:
            line.append(f"  [{self._figures(spent)}]")
        self._say(line)

    def conclude(self, summary: Summary, out: Path, capped: bool) -> None:
        console = _Console(highlight=False, markup=False, emoji=False)
        with contextlib.suppress(OSError):
            if summary.rows:
                console.print(_tasks(summary), "")
            console.print(_totals(summary), "")
            if summary.left and capped:
                console.print(tr("Left to do: {count}. Raise --max-cost to go on.", count=summary.left))
            elif summary.left:
                console.print(tr("Left to do: {count}. Run the same command again to go on.", count=summary.left))
            console.print(printable(str(out / "index.html")), soft_wrap=True)

    def _figures(self, spent: float, *more: str) -> str:
        done, total = self._done, self._total
        figures = [f"{done}/{total}", f"✓ {self._completed}", f"✗ {done - self._completed}", *more]
        if spent:
            figures.append(dollars(spent))
        if self._skipped < done < total:
            left = (time.monotonic() - self._began) / (done - self._skipped) * (total - done)
            figures.append(tr("about {time} left", time=duration(left)))
        return " · ".join(figures)

    def _say(self, line: Text) -> None:
        with contextlib.suppress(OSError):
            self._console.print(line, soft_wrap=True)


def _is_good(row: Row) -> bool:
    return row.state == State.COMPLETED and not row.false_success


def _mark(row: Row) -> Text:
    return Text("✓", "green") if _is_good(row) else Text("✗", "red")


def _outcome(row: Row) -> str:
    return f"{row.state} ({row.reason})" if row.reason else row.state


def _grade(row: Row) -> str:
    if row.solved is None:
        return ""
    return tr("solved") if row.solved else tr("false success") if row.false_success else tr("not solved")


def _tasks(summary: Summary) -> Table:
    """The table of tasks. Of a long batch, those that went wrong come first."""
    rows = summary.rows if len(summary.rows) <= MAX_ROWS else sorted(summary.rows, key=_is_good)[:MAX_ROWS]
    graded = bool(summary.solved.of)
    table = Table(box=None, pad_edge=False)
    for heading in ("", tr("Task"), tr("Outcome")):
        table.add_column(heading, overflow="fold")
    if graded:
        table.add_column(tr("Hidden checks"), overflow="fold")
    for heading in (tr("Cost"), tr("Time")):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        outcome = Text(_outcome(row))
        if not row.finished:
            outcome.append(f"\n{row.message}", "dim")
        cost = "–" if row.cost is None else dollars(row.cost)
        grade = [_grade(row)] if graded else []
        table.add_row(_mark(row), Text(row.id), outcome, *grade, cost, duration(row.seconds))
    if more := len(summary.rows) - len(rows):
        table.add_row("", f"… +{more}")
    return table


def _totals(summary: Summary) -> Table:
    table = Table.grid(padding=(0, 2))

    def add_rate(name: str, rate: Rate) -> None:
        table.add_row(name, f"{rate.count}/{rate.of} ({rate.percent})")

    add_rate(tr("Completed"), Rate(summary.completed, summary.total))
    for name, count in (
        (tr("Failed"), summary.count(State.FAILED)),
        (tr("Needs your input"), summary.count(State.NEEDS_INPUT)),
        (tr("Not run"), len(summary.not_run)),
    ):
        if count:
            table.add_row(name, str(count))
    if summary.solved.of:
        add_rate(tr("Solve rate"), summary.solved)
        add_rate(tr("False-success rate"), summary.false_successes)
    table.add_row(tr("Cost"), "–" if summary.cost is None else dollars(summary.cost))
    return table
