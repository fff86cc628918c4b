"""A run as one self-contained HTML page."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from my_agent.i18n import Sentence, display, tr
from my_agent.models.events import Event, ModelCalled, ModelReplied
from my_agent.models.evidence import FileDiff, Reach
from my_agent.models.messages import Usage
from my_agent.view import items as it
from my_agent.view import summary, text, wording
from my_agent.view.diffs import Row, body_of
from my_agent.view.margins import fill_margin, legend, standing_reach
from my_agent.view.report.graph import draw
from my_agent.view.result import result_of
from my_agent.view.transcript import Transcript

MAX_EXCERPT = 6000
MAX_FILE_ROWS = 1500
MAX_LINE = 2000
MAX_NAMED = 200


class _File:
    def __init__(self, diff: FileDiff, reach: Reach | None) -> None:
        self.path, self.status, self.rows = diff.path, diff.status, body_of(diff.text)
        self.has_margin = fill_margin(self.rows, diff.path, reach)
        self.left_out = max(0, len(self.rows) - MAX_FILE_ROWS)

    def count(self, sign: str) -> int:
        return sum(row.sign == sign for row in self.rows)

    def shown(self) -> list[tuple[Row, list[str]]]:
        """Each row with its text in pieces, of which every second one is what changed in the line."""
        # A carriage return is worth showing only where it differs from line to line.
        crlf = all(row.text.endswith("\r") for row in self.rows if row.sign in "+- ")
        shown = []
        for row in self.rows[:MAX_FILE_ROWS]:
            line = row.text.removesuffix("\r") if crlf else row.text
            line = line if len(line) <= MAX_LINE else line[:MAX_LINE] + "…"
            cuts = [0, *(cut for span in row.changed for cut in span), len(line)]
            shown.append((row, [line[start:end] for start, end in pairwise(cuts)]))
        return shown


def render_report(events: Sequence[Event], diffs: Sequence[FileDiff]) -> str:
    """A run's page. Nothing is redacted here: pass stored events, and redacted diffs."""
    transcript = Transcript.of(events)
    run = transcript.run
    unshown = [item for item in transcript.items if isinstance(item, it.Judgement) and item.repeated]
    shown = [item for item in transcript.items if not isinstance(item, it.Thought) and item not in unshown]
    page = page_environment().get_template("report.html")
    return page.render(
        run=run,
        result=result_of(run),
        began=events[0].time[:16].replace("T", " ") if events else "",
        timeline=shown,
        plans=[item for item in transcript.items if isinstance(item, it.PlanMade | it.Revision)],
        files=[_File(diff, standing_reach(run)) for diff in diffs],
        most=MAX_NAMED,
        judgements=[item for item in shown if isinstance(item, it.Judgement)],
        roles=_usage_by_role(events),
    )


def _usage_by_role(events: Sequence[Event]) -> list[tuple[str, int, Usage]]:
    calls: Counter[str] = Counter(event.data.role for event in events if isinstance(event.data, ModelCalled))
    usage: defaultdict[str, Usage] = defaultdict(Usage, {role: Usage() for role in calls})
    for event in events:
        if isinstance(event.data, ModelReplied):
            usage[event.data.role] += event.data.usage
    return [(role, calls[role], used) for role, used in usage.items()]


def _excerpt(output: str) -> str:
    """Both ends of a long output, since the cause of a failure is usually at one of them."""
    output = display(output).strip("\n")
    if len(output) <= MAX_EXCERPT:
        return output
    gap = tr("… {n} characters left out …", n=f"{len(output) - MAX_EXCERPT:,}")
    return f"{output[: MAX_EXCERPT // 2]}\n{gap}\n{output[-MAX_EXCERPT // 2 :]}"


def page_environment(*packages: str) -> Environment:
    """For a page in the style of a run's. `packages` have further templates."""
    # With no HTML, images or links, a model's Markdown can neither load anything nor disguise an address.
    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    markdown.disable(["image", "link", "autolink", "reference"])
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "my_agent.view.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.printable(value) if type(value) in (str, Sentence) else value,
    )
    environment.globals.update(tr=tr, display=display, draw=draw, legend=legend, wording=wording, summary=summary)
    environment.filters.update(
        markdown=lambda source: Markup(markdown.render(text.printable(source))),
        kind=lambda item: type(item).__name__,
        excerpt=_excerpt,
        one_line=text.one_line,
        spelled_out=text.spelled_out,
        tokens=text.count,
        duration=text.duration,
        dollars=text.dollars,
    )
    return environment
