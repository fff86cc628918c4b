"""Cards for evidence: comparisons, findings, the judge's verdict and the run's summary."""

from collections.abc import Iterable, Iterator

from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.text import Text

from my_agent.i18n import tr
from my_agent.models.results import RunResult
from my_agent.models.states import BUDGETS, OUTAGES, Reason, State
from my_agent.tui.cards.parts import MAX_UNFOLDED_LINES, Hanging, Headline, boxed, excerpt, marked, ruled, safe
from my_agent.view import summary, wording
from my_agent.view.items import Comparing, Found, Judgement
from my_agent.view.text import one_line, spelled_out

DETAIL_LINES = 4


def evidence_line(line: summary.Line, unfolded: bool = False) -> RenderableType:
    parts = [
        Text(one_line(line.words), line.tone),
        Text(one_line(spelled_out(line.name), 400)),
        Text(one_line(line.remark, 400), "muted" if line.name else ""),
    ]
    if not line.mark:
        return excerpt(line.words or line.remark, "", lines=6, unfolded=unfolded)
    rows: list[RenderableType] = [head] if (head := Text("  ").join(part for part in parts if part)) else []
    if line.detail:
        rows.append(excerpt(line.detail, "muted", lines=DETAIL_LINES, unfolded=unfolded))
    for sign, style, texts in (("-", "bad", line.old), ("+", "warn", line.new)):
        rows += (marked(sign, style, Text(spelled_out(text[:400]).expandtabs(4), style)) for text in texts)
    return marked(line.mark, line.tone, Group(*rows))


def evidence_lines(lines: Iterable[summary.Line], unfolded: bool = False) -> RenderableType:
    return Group(*(evidence_line(line, unfolded) for line in lines))


def comparing_card(item: Comparing, unfolded: bool) -> RenderableType | None:
    if not (item.runs or item.comparison):
        return None
    title = Text.assemble((tr("compare"), "violet.bold"), " ", one_line(item.command))
    if item.status == "running":
        now = ruled(Text(wording.extra_run(item.runs[-1]), "accent"))
        tail = [ruled(excerpt(item.output, "muted", lines=2, unfolded=False, tail=True))] if item.output.strip() else []
        return marked("●", "accent", Group(Headline(title, Text(tr("running"), "accent")), now, *tail))
    lines = summary.comparison_lines(item.comparison, _most(unfolded)) if item.comparison else []
    if not (lines or item.runs):
        return None
    head = Group(Headline(title, Text(wording.before_and_after(item.comparison) if item.comparison else "", "muted")))
    runs = [ruled(Text(wording.extra_run(run), "muted")) for run in item.runs if unfolded]
    shown = evidence_lines(summary.without_green(lines) if item.doubted else lines, unfolded)
    return marked("◇", "violet", Group(head, *runs, shown))


def finding_card(item: Found, unfolded: bool) -> RenderableType:
    line = summary.finding_line(item.finding, item.cited, _most(unfolded), ruled=item.finding.accepted)
    if item.gone:
        detail = line.detail if unfolded else ""
        line = line._replace(mark="!", tone="warn", remark=tr("no longer applies"), detail=detail)
    return evidence_line(line, unfolded)


def review_card(item: Judgement) -> RenderableType:
    _, tone, words = wording.verdict_status(item)
    head = Text.assemble((tr("Judge"), "violet.bold"), " ", (words, tone), "  ", safe(item.review.summary, "muted"))
    points = (marked("•", "warn", safe(point)) for point in summary.review_points(item.review))
    return marked("◆", "violet", Group(head, *points))


def summary_card(result: RunResult, unfolded: bool) -> RenderableType:
    mark, tone, words = wording.headline(result)
    title, spent = Text(f"{mark} {words}", f"{tone}.bold"), wording.spent(result)
    if result.state is State.COMPLETED and not (wording.has_evidence(result) or result.beyond_undo):
        unjudged = "" if result.verdict else f" · {tr(result.assurance)}"
        return Text.assemble(title, (f"{unjudged} · {spent}", "muted"))
    rows = list(_rows(result, unfolded))
    width = max((cell_len(label) for label, _ in rows), default=0) + 2
    lead = [Text(wording.outcome(result).why, "bold")] if wording.has_evidence(result) else []
    body = (Hanging(Text(set_cell_size(label, width), "muted"), value) for label, value in rows)
    return boxed(title, tone, *lead, *body, foot=Text(spent, "muted"))


def _most(unfolded: bool) -> int:
    return MAX_UNFOLDED_LINES // 4 if unfolded else summary.NAMED


def _rows(result: RunResult, unfolded: bool) -> Iterator[tuple[str, RenderableType]]:
    if question := summary.question(result):
        yield tr("Question"), safe(question, "bold")
    for label, lines in summary.sections(result, _most(unfolded)).items():
        yield label, evidence_lines(lines, unfolded)
    if files := result.files_changed:
        names = wording.listed(files, most=len(files) if unfolded else wording.FILES_LISTED)
        yield tr("Files"), Text(names)
    if advice := _next_step(result):
        yield tr("Next"), Text(advice)


def _next_step(result: RunResult) -> str:
    if result.base:
        return wording.after_verify(result, in_session=True)
    changes = tr("/diff shows the changes, and /undo takes them back.") if result.files_changed else ""
    if result.state is State.COMPLETED:
        unproven = result.files_changed and result.proof.level != "proven"
        return tr("For proof, ask for a test that fails without this change.") if unproven else ""
    if result.state is State.NEEDS_INPUT:
        return tr("Type your answer to go on.")
    if result.reason == Reason.PROVIDER_AUTH:
        return tr("/login sets another key.")
    if result.reason == Reason.CONTEXT_OVERFLOW:
        return tr("/compact shortens the history, and /new starts afresh.")
    if result.reason in BUDGETS:
        return tr("Send a message to go on with a new budget.")
    if result.reason in OUTAGES:
        return tr("Send a message to try again, or change the model with /model.")
    advice = tr("Send a message to go on.") if result.state is State.CANCELLED else tr("Say what to try instead.")
    return tr("{first} {second}", first=advice, second=changes).strip()
