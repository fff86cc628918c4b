import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from my_agent.models import events as ev
from my_agent.models.evidence import CheckResult, Comparison, Finding, Review
from my_agent.models.plans import Plan, PlanDiff, Step
from my_agent.models.results import CheckSummary, RuledFinding, RunResult, RunUsage
from my_agent.models.states import State
from my_agent.models.tools import Detail, PlanDecision, ToolResult, Traits
from my_agent.tui.app import allow_breaks_in_cjk
from my_agent.tui.cards.dispatch import card_of
from my_agent.tui.cards.markdown import GrowingProse, Prose
from my_agent.tui.theme import text_styles
from my_agent.view import items as it

CONSOLE = Console(file=io.StringIO(), theme=text_styles("dark", colour=True))
DOCUMENT = (
    "# Title\n\nSome *text*\nover two lines.\n\n1. one\n\n2. two\n   - inner\n\n```python\n"
    + "".join(f"x{n} = {n}\n" + "\n" * (n % 5 == 0) for n in range(40))
    + "```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n> quoted\n\nThe end."
)


def drawn(renderable, width=78):
    lines = CONSOLE.render_lines(renderable, CONSOLE.options.update(width=width), pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def card(item, unfolded=False, width=78):
    return "\n".join(drawn(card_of(item, unfolded), width))


def items_holding(text):
    step = Step(id="a", goal=text, checks=(text,), depends_on=(text,))
    plan = Plan(goal=text, steps=(step,))
    revised = ev.PlanRevised(plan=plan, mode="PATCH_STEP", reason=text, diff=PlanDiff(changed=("a",)))
    finding = RuledFinding(**Finding(kind="k", path=text, detail=text).model_dump())
    checks = (CheckSummary(command=text, source="user", passed=False),)
    failed = RunResult(
        run_id="r", session_id="s", state=State.FAILED, message=text, checks=checks, findings=(finding,),
        files_changed=(text,),
    )  # fmt: skip
    return [
        it.UserMessage(text), it.Reply(text), it.Thought(text), it.Question(text), it.Note(text, "error"),
        it.Call(text, text, text, status="over", result=ToolResult(text=text), children=[it.Reply(text)]),
        it.Call("bash", output=text),
        it.Check(text, result=CheckResult(command=text, source="user", passed=False, output=text)),
        it.PlanMade(plan, PlanDecision(choice="revise", comment=text)),
        it.Revision(revised, Plan(steps=(Step(id="a", goal="old"),))),
        it.StepAttempt(text, 2, step=text), it.Ruling(ev.StepRuled(decision="retry", reason=text), step=text),
        it.Found(finding), it.Comparing(text, comparison=Comparison(broken=(text,)), status="over"),
        it.Judgement(Review(verdict="REVISE", summary=text, issues=(text,))), it.RunSummary(failed),
    ]  # fmt: skip


@pytest.mark.parametrize("unfolded", [False, True])
def test_outside_text_is_shown_as_it_is_on_every_card(unfolded):
    for item in items_holding("[/tmp] [k=1,j=2] :smile: \x1b[2J[b"):
        shown = card(item, unfolded, width=140)
        assert "[/tmp] [k=1,j=2] :smile: [b" in shown, item
        assert "\x1b" not in shown, item


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.text("[]/b\\`#|>-* \n\t\r\x1b中👩\u0301", min_size=1, max_size=60), st.integers(4, 60))
def test_no_card_is_wider_than_its_room(text, width):
    for item in items_holding(text):
        assert max(map(cell_len, drawn(card_of(item, True), width)), default=0) <= width


@pytest.mark.parametrize("piece", [3, 300])
def test_markdown_drawn_as_it_grows_equals_the_whole(piece):
    growing = GrowingProse(drawn, "")
    for end in range(0, len(DOCUMENT), piece):
        growing.lines(DOCUMENT[:end])
    assert growing.lines(DOCUMENT) == drawn(Prose(DOCUMENT))


def test_a_growing_code_block_is_not_drawn_again_from_its_start():
    sizes = []
    growing = GrowingProse(lambda prose: sizes.append(len(lines := drawn(prose))) or lines, "")
    for lines in range(0, 200, 4):
        growing.lines("```\n" + "code\n" * lines)
    assert max(sizes) < 20


def test_markdown_keeps_angle_brackets_and_shows_where_a_link_goes():
    assert card(it.Reply("A List<String> in [the docs](https://example.org)")).strip() == (
        "A List<String> in the docs (https://example.org)"
    )


def test_code_is_highlighted():
    segments = [s for line in CONSOLE.render_lines(Prose("```python\nreturn 'x'\n```")) for s in line]
    colours = {s.text: s.style.color for s in segments}
    assert (colours["return"], colours["x"]) == (CONSOLE.get_style("violet").color, CONSOLE.get_style("good").color)


def test_chinese_fills_its_lines_and_no_line_opens_with_punctuation():
    allow_breaks_in_cjk()
    lines = drawn(Prose("在 workspace 中" + "创建一个游戏，并且验证它。" * 8), 30)
    assert all(cell_len(line) >= 26 for line in lines[:-1])
    assert not [line for line in lines if line[0] in "，。"]


def test_long_output_is_folded_to_its_end():
    result = ToolResult(text="\n".join(f"row {n}." for n in range(50)), detail=Detail(exit_code=2))
    call = it.Call("bash", '{"command": "make"}', traits=Traits(kind="execute"), status="over", result=result)
    assert "row 0." not in card(call)
    assert all(words in card(call) for words in ("✗ bash make", "exit 2", "46 more lines", "row 49."))
    assert "row 0." in card(call, unfolded=True)


def test_a_compaction_unfolds_to_its_digest():
    compaction = ev.Compaction(digest="What came before")
    squeeze = it.Compaction(
        ev.Compacted(method="summary", compaction=compaction, tokens_before=90_000, tokens_after=800)
    )
    assert "90.0k → 800" in card(squeeze)
    assert ("What came before" in card(squeeze), "What came before" in card(squeeze, True)) == (False, True)


def test_a_revision_shows_its_reason_and_what_changed():
    before = Plan(steps=(Step(id="a", goal="keep", checks=("old check",)), Step(id="b", goal="dropped")))
    after = Plan(version=2, steps=(Step(id="a", goal="keep", checks=("new check",)), Step(id="c", goal="fresh")))
    diff = PlanDiff(added=("c",), removed=("b",), changed=("a",))
    shown = card(it.Revision(ev.PlanRevised(plan=after, mode="FULL_REPLAN", reason="no such API", diff=diff), before))
    for words in ("Plan v2", "no such API", "- b: dropped", "+ c: fresh", "- check: old check", "+ check: new check"):
        assert words in shown


def test_the_closing_card_gives_evidence_time_and_cost():
    result = RunResult(
        run_id="r", session_id="s", state=State.COMPLETED, verdict="PASS", assurance="checked", seconds=75,
        checks=(CheckSummary(command="pytest", source="user", passed=True),), files_changed=("a.py",),
        findings=(RuledFinding(kind="k", path="t.py", detail="lost an assertion", accepted=True),),
        usage=RunUsage(model_calls=4, cost=0.5),
    )  # fmt: skip
    shown = card(it.RunSummary(result))
    for words in ("Not proven", "passed  pytest", "t.py", "lost an assertion", "accepted", "a.py", "1m 15s", "$0.5000"):
        assert words in shown


def test_one_huge_line_is_cut_and_a_long_paragraph_is_wrapped():
    assert 5 < len(card(it.UserMessage("word " * 200_000)).split("\n")) < 15
    assert card(it.Call("bash", output="x" * 50_000 + "END")).count("\n") < 10
