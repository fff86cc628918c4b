"""A batch's totals, and the HTML page that links each run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from my_agent.batch.results import LOG, PAGE, PATCH, Row
from my_agent.batch.tasks import file_stem
from my_agent.models.messages import clean
from my_agent.models.states import State
from my_agent.view.report.page import page_environment
from my_agent.workspace.atomic import ORDINARY, replace_file


@dataclass(frozen=True)
class Rate:
    count: int
    of: int

    @property
    def percent(self) -> str:
        return f"{self.count / self.of:.0%}" if self.of else "–"


class Summary:
    def __init__(self, ids: Sequence[str], rows: Mapping[str, Row], spent: float) -> None:
        self.rows = [rows[id] for id in ids if id in rows]
        self.not_run = [id for id in ids if id not in rows]
        self.total = len(ids)
        self.completed = self.count(State.COMPLETED)
        self.cost = spent if spent or any(row.cost is not None for row in self.rows) else None
        self.left = len(self.not_run) + sum(not row.finished for row in self.rows)
        """The tasks that another start would run."""
        graded = [row for row in self.rows if row.solved is not None]
        self.solved = Rate(sum(row.solved is True for row in graded), len(graded))
        claimed = [row for row in graded if row.state == State.COMPLETED]
        self.false_successes = Rate(sum(row.false_success for row in claimed), len(claimed))

    def count(self, state: State) -> int:
        return sum(row.state == state for row in self.rows)


def write_page(folder: Path, title: str, summary: Summary) -> None:
    def link(id: str, ending: str) -> str | None:
        path = folder / (name := f"{file_stem(id)}{ending}")
        return name if path.is_file() and path.stat().st_size else None

    template = page_environment("my_agent.batch").get_template("batch.html")
    page = template.render(title=clean(title), summary=summary, link=link, State=State, LOG=LOG, PAGE=PAGE, PATCH=PATCH)
    replace_file(folder / "index.html", page.encode(), ORDINARY)
