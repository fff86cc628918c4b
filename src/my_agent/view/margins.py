"""The margin of a change: for each measured line, how far the tests hold it."""

from typing import NamedTuple

from my_agent.i18n import display, tr
from my_agent.models.evidence import FileDiff, Hold, Reach
from my_agent.state.run import RunState
from my_agent.view.diffs import Row, rows_of
from my_agent.view.wording import Status
from my_agent.workspace.diff import checksum


class Note(NamedTuple):
    """What stands beside one line."""

    hold: Status | None = None
    gaps: tuple[str, ...] = ()


class Margin(dict[int, Note]):
    """One file's notes, by the line of the new file."""

    def beside(self, row: Row) -> Note:
        return self.get(row.number, Note()) if row.number and row.sign != "-" else Note()


def legend() -> dict[Hold, Status]:
    return {
        "held": Status("●", "good", tr("held by a fixed test")),
        "run": Status("◐", "warn", tr("only run")),
        "not_run": Status("○", "bad", tr("not run by any test")),
    }


def standing_reach(run: RunState) -> Reach | None:
    """What was measured, unless the code or its tests may have changed since."""
    return run.reach if run.checks_are_fresh else None


def margin_of(file: FileDiff, reach: Reach | None) -> Margin:
    """Empty unless the diff shows the very lines that were measured, at the same numbers."""
    if reach is None or file.path not in reach.lines:
        return Margin()
    marks = legend()
    margin = Margin({line: Note(marks[hold]) for hold, lines in reach.lines[file.path].items() for line in lines})
    shown = {row.number: row.text for row in rows_of(file.text) if row.sign in "+ "}
    if checksum(shown.get(line, "") for line in sorted(margin)) != reach.checksums.get(file.path):
        return Margin()
    for gap in reach.gaps:
        if gap.path == file.path:
            hold, gaps = margin.get(gap.line, Note())
            margin[gap.line] = Note(hold, (*gaps, display(gap.detail)))
    return margin
