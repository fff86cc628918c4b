import io

import pytest
from bs4 import BeautifulSoup
from rich.console import Console, Group
from textual.strip import Strip

from my_agent.models import events as ev
from my_agent.models.evidence import Doubt, FileDiff, Gap, Reach
from my_agent.models.states import State
from my_agent.state.reducer import fold
from my_agent.tui.cards.code import selected_text
from my_agent.tui.cards.diff import diff_lines
from my_agent.tui.cards.evidence import summary_card
from my_agent.tui.theme import text_styles
from my_agent.tui.widgets.board import Board
from my_agent.view.diffs import body_of
from my_agent.view.margins import fill_margin, standing_reach
from my_agent.view.report.page import render_report
from my_agent.view.result import result_of
from my_agent.view.transcript import Transcript
from my_agent.workspace.diff import checksum, hunks
from tests.support.outcomes import checked

OLD = "def add(a, b):\n    return a - b\n"
NEW = "def add(a, b):\n    return a + b\n# 注\nRATE = 2\ndef tax(): return 1\n"
GAP = Gap(path="calc.py", line=5, kind="not_run", detail="tax(): no test runs <i>it</i> [/]")
REACH = Reach(
    proves=True,
    functions=("add",),
    gaps=(GAP, *(Gap(path="other.py", line=n, kind="not_noticed", detail=f"gap {n}") for n in (2, 3, 4))),
    lines={"calc.py": {"not_run": (5,), "held": (2,), "run": (4,)}},
    checksums={"calc.py": checksum(["    return a + b", "RATE = 2", "def tax(): return 1"])},
)
DOUBT = Doubt(kind="fails_differently", cause="It fails in another way.", next_step="Look at the failure.")


def diff(new=NEW, path="calc.py"):
    return FileDiff(path=path, status="modified", text=hunks(OLD, new))


def marks_of(file):
    rows = body_of(file.text)
    fill_margin(rows, file.path, REACH)
    return {row.number: row.hold for row in rows if row.hold or row.gaps}


def measured(reach=REACH, **comparison):
    story = checked(**comparison)
    story.add(ev.ReachMeasured(reach=reach))
    return story


def drawn(renderable, width=200):
    console = Console(file=io.StringIO(), width=width, theme=text_styles("dark", colour=False))
    return [Strip(line) for line in console.render_lines(renderable)]


def page(story):
    return BeautifulSoup(render_report(story.events, [diff()]), "html.parser")


def card(story):
    return " ".join(row.text for row in drawn(summary_card(result_of(fold(story.events)), False)))


def board(story):
    shown, widget = [], Board()
    widget.update = lambda content, layout: shown.append(content)
    widget.show(Transcript.of(story.events), wide=True, cramped=False)
    return " ".join(row.text for row in drawn(shown[0]))


def report(story):
    """Without the parts that repeat the evidence in its place: the diff and the timeline."""
    body = page(story).body
    for part in body.select(".file, .timeline"):
        part.decompose()
    return body.get_text(" ")


@pytest.mark.parametrize("new", [NEW, NEW.replace("\n", "\r\n"), "\ufeff" + NEW, NEW.rstrip()])
def test_only_measured_lines_are_marked_however_the_file_was_saved(new):
    assert marks_of(diff(new)) == {2: "held", 4: "run", 5: "not_run"}


@pytest.mark.parametrize(
    "other", [diff("import os\n" + NEW), diff(NEW.replace("+", "*")), diff(NEW[:32]), diff(path="other.py")]
)
def test_another_version_or_file_has_no_margin(other):
    assert not marks_of(other)


def test_a_later_edit_of_any_file_takes_the_marks_away():
    story = measured()
    assert standing_reach(fold(story.events)) and page(story).select(".hold") and "4 not tested" in board(story)
    story.add(ev.ToolStarted(call_id="late", name="edit", subject="test_calc.py", mutating=True))
    assert not page(story).select(".hold, .gap, .legend") and "not tested" not in board(story)


def test_the_terminal_marks_the_new_side_and_copies_only_code():
    rows = drawn(Group(*diff_lines(diff().text, "calc.py", REACH)), 30)
    gutters = ["  1   ", "  2 - ", "● 2 + ", "  3 + ", "◐ 4 + ", "○ 5 + ", "    ↳ ", "      "]
    assert [row.text[:6] for row in rows] == gutters
    assert selected_text([(row, 0, 30) for row in rows[2:]]) == NEW.partition("\n")[2].rstrip()


def test_the_report_marks_the_new_side_and_names_each_mark():
    shown = page(measured())
    marks = {mark.find_parent("tr").select("td")[2].text.strip(): mark["aria-label"] for mark in shown.select(".hold")}
    assert marks == {
        "return a + b": "held by a fixed test",
        "RATE = 2": "only run",
        "def tax(): return 1": "not run by any test",
    }
    assert all(words in shown.select_one(".legend").text for words in marks.values())
    (gap,) = shown.select(".gap")
    assert GAP.detail in gap.text and "def tax" in gap.find_previous_sibling().text


@pytest.mark.parametrize("show", [card, report])
def test_gaps_functions_kinds_and_doubts_are_each_told_once(show):
    proven, missed = measured(fixed=("test_add",)), measured(Reach(why="tests_miss_the_change"))
    doubted = measured(doubts=(DOUBT,))
    proven.finish()
    missed.finish()
    asked = f"{DOUBT.cause} {DOUBT.next_step}"
    doubted.add(ev.QuestionAsked(question=asked))
    doubted.finish(State.NEEDS_INPUT, reason="inconclusive", message=asked)
    for story, expected in (
        (proven, ["calc.py:5", GAP.detail, "holds for add()", "gap 4" if show is report else "and 1 more"]),
        (missed, ["No test runs the change."]),
        (doubted, [DOUBT.cause]),
    ):
        assert [show(story).count(words) for words in expected] == [1] * len(expected)
