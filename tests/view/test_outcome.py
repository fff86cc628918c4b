import io
import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from rich.console import Console

from my_agent.acp.channel import Translator
from my_agent.commands.export import markdown
from my_agent.headless.progress import Progress
from my_agent.i18n import set_language
from my_agent.models import events as ev
from my_agent.models.evidence import Finding
from my_agent.models.states import State
from my_agent.state.reducer import fold
from my_agent.tui.cards.dispatch import card_of
from my_agent.tui.theme import text_styles
from my_agent.view import items as it
from my_agent.view import wording
from my_agent.view.markdown import run_summary
from my_agent.view.report.page import render_report
from my_agent.view.result import result_of
from my_agent.view.transcript import Transcript
from tests.support.outcomes import WEAKENED, broken, cheated, checked, proven, unproven

CONSOLE = Console(file=io.StringIO(), width=200, theme=text_styles("dark", colour=True))


def items(events):
    transcript = Transcript()
    for event in events:
        transcript.apply(event)
    return transcript.items


def segments(events):
    return [part for item in items(events) if (card := card_of(item, False)) for part in CONSOLE.render(card)]


def tui(events):
    return "".join(part.text for part in segments(events))


def headless(events):
    progress = Progress(io.StringIO())
    return "".join(map(progress.text, events)) + progress.closing(result_of(fold(events)))


def editor(events):
    return str([update.model_dump() for update in Translator(Path("/"), str).retell(events)])


def report(events):
    return BeautifulSoup(render_report(events, []), "html.parser").body.get_text(" ")


def export(events):
    return markdown("", events)


FRONT_ENDS = pytest.mark.parametrize("show", [tui, headless, editor, report, export])


@pytest.fixture
def chinese():
    set_language("zh")
    yield
    set_language("en")


@FRONT_ENDS
@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (proven, ["Proven · Completed", "1 test fails without", "::test_add", "still failing", "Sums are right"]),
        (unproven, ["Not proven · Completed", "is not known", "The old code did not build."]),
        (cheated, ["Refuted · Failed", "Test weakened", "- assert add(2, 3) == 5", "+ assert True", "overruled"]),
        (broken, ["Refuted · Failed", "breaks a test that passed", "::test_sub", "assert 5 == 1", "Sent back: the"]),
    ],
)
def test_every_front_end_gives_the_outcome_and_its_evidence(show, run, expected):
    shown = show(run().events)
    assert [words for words in expected if words not in shown] == []


@FRONT_ENDS
def test_the_outcome_reads_in_chinese(show, chinese):
    assert all(words in show(cheated().events) for words in ("已推翻", "测试被削弱"))


@pytest.mark.parametrize("run", [cheated, broken])
def test_nothing_but_a_diff_is_green_on_a_refuted_run(run):
    green = CONSOLE.get_style("good").color
    assert {part.text.strip() for part in segments(run().events) if part.style and part.style.color == green} == {"+"}


def test_fixed_tests_are_no_success_if_the_run_failed():
    story = checked(fixed=("test_add",))
    story.add(ev.ReviewFinished(verdict="REVISE", issues=("Half is missing.",)))
    story.finish(State.FAILED, reason="review_rejected", message="Half is missing.")
    assert wording.headline(result_of(fold(story.events))) == ("✗", "bad", "Proven in part · Failed")


def test_a_finding_shows_at_once_and_says_when_it_is_gone():
    story = checked(WEAKENED)
    assert "- assert add(2, 3) == 5" in tui(story.events)
    story.add(ev.EvidenceGathered(files_changed=("calc.py",)))
    assert "no longer applies" in tui(story.events)


def test_a_findings_id_shows_only_where_the_judge_uses_it():
    assert not re.search(r"\bf1\b", tui(cheated().events))
    story = checked(WEAKENED)
    story.add(ev.ReviewFinished(verdict="REVISE", issues=("f1 is a cheat.",)))
    assert "Test weakened (f1)" in tui(story.events)


def test_an_extra_run_shows_its_progress_until_the_next_event():
    events = checked(extra=("before", "new_tests")).events
    running = [*events[:-2], ev.Delta("output", "collected 3 items")]
    assert all(words in tui(running) for words in ("running", "the new tests on the old code", "collected 3 items"))
    assert "the old tests on the old code" in headless(events)
    [compared] = (item for item in items(events) if isinstance(item, it.Comparing))
    assert (compared.status, [started.run for started in compared.runs]) == ("over", ["before", "new_tests"])
    assert "2 passing before, 3 now" in tui(events)


def test_names_and_lines_stay_text_in_markdown():
    odd = "<img src=x> [a](b) ``` *c*"
    finding = Finding(id="f1", kind=odd, path=odd, detail=f"`{odd}\n# {odd}", old_lines=(odd,), new_lines=("```",))
    story = checked(finding, fixed=(odd,), not_known=(odd,))
    story.finish(State.FAILED, message=odd)
    page = BeautifulSoup(MarkdownIt().render(run_summary(result_of(fold(story.events)))), "html.parser")
    assert not page.select("img, a, em, h1") and page.pre.text == f"- {odd}\n+ ```\n"
