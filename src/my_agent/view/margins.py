"""The margin of a change: for each measured line, how far the tests hold it."""

from my_agent.i18n import display, tr
from my_agent.models.evidence import Hold, Reach
from my_agent.state.run import RunState
from my_agent.view.diffs import Row
from my_agent.view.wording import Status
from my_agent.workspace.diff import checksum


def legend() -> dict[Hold, Status]:
    return {
        "held": Status("●", "good", tr("held by a fixed test")),
        "run": Status("◐", "warn", tr("only run")),
        "not_run": Status("○", "bad", tr("not run by any test")),
    }


def standing_reach(run: RunState) -> Reach | None:
    """What was measured, unless the code or its tests may have changed since."""
    return run.reach if run.checks_are_fresh else None


def fill_margin(rows: list[Row], path: str, reach: Reach | None) -> bool:
    """Mark one file's rows, if they show the very lines that were measured, at the same numbers. Say whether so."""
    if reach is None or path not in reach.lines:
        return False
    new = {row.number: row for row in rows if row.sign in "+ "}
    holds = {line: hold for hold, lines in reach.lines[path].items() for line in lines}
    if holds.keys() - new.keys() or checksum(new[line].text for line in sorted(holds)) != reach.checksums.get(path):
        return False
    for line, hold in holds.items():
        new[line].hold = hold
    for gap in reach.gaps:
        if gap.path == path and gap.line in new:
            new[gap.line].gaps += (display(gap.detail),)
    return True
