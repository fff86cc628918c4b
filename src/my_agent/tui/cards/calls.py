"""Cards for tool calls and checks."""

import json
from collections.abc import Iterator, Sequence

from pydantic_core import from_json
from rich.console import Group, RenderableType
from rich.text import Text

from my_agent.i18n import tr
from my_agent.tui.cards.diff import diff_excerpt, diff_lines
from my_agent.tui.cards.parts import Headline, excerpt, marked, ruled, safe
from my_agent.view import wording
from my_agent.view.items import Call, CallDraft, Check
from my_agent.view.text import duration, one_line

OUTPUT_LINES = 4
DRAFT_LINES = 8
SUBAGENT_ITEMS = 3


def call_card(call: Call, children: Sequence[RenderableType], unfolded: bool) -> RenderableType:
    """The card of a tool call. `children` are the drawings of a subagent's latest items."""
    mark, style, remark = wording.call_status(call)
    subject = call.subject or next(iter(_arguments(call).values()), "")
    title = Text.assemble((one_line(wording.call_name(call)), "bold"), " ", (one_line(subject), "muted"))
    facts = [Text(remark, style)] if remark else []
    if call.seconds >= 0.1:
        facts.append(Text(duration(call.seconds), "muted"))
    body = list(_body(call, children, unfolded))
    head = Headline(title, Text(" ").join(facts))
    return marked(mark, style, Group(head, ruled(Group(*body))) if body else head)


def draft_card(draft: CallDraft) -> RenderableType:
    """The card of a call that is still being written: its path, and its last lines."""
    try:
        written = from_json(draft.text, allow_partial="trailing-strings")
        values = {name: value for name, value in written.items() if isinstance(value, str)}
    except (ValueError, AttributeError):
        values = {}
    title = Text.assemble((one_line(draft.name), "bold"), " ", (one_line(values.pop("path", "")), "muted"))
    lines = next(reversed(values.values()), "").rstrip().split("\n")
    head = Headline(title, Text(tr("writing, line {n}", n=len(lines)) if len(lines) > 1 else tr("writing"), "accent"))
    if not (tail := "\n".join(line[:200] for line in lines[-DRAFT_LINES:])):
        return marked("●", "accent", head)
    return marked("●", "accent", Group(head, ruled(safe(tail, "muted"))))


def check_card(check: Check, unfolded: bool) -> RenderableType:
    result, (mark, style, remark) = check.result, wording.check_status(check)
    if check.skipped is not None:
        return marked(mark, style, safe(remark, style))
    title = Text.assemble((tr("check"), "violet.bold"), " ", one_line(check.command))
    took = f" {duration(result.seconds)}" if result and result.seconds >= 0.1 else ""
    head = Headline(title, Text.assemble((remark, style), (took, "muted")))
    output = result.output if result else check.output
    if not output.strip() or (result and result.passed and not unfolded):
        return marked(mark, style, head)
    shown = excerpt(output, "muted", lines=OUTPUT_LINES, unfolded=unfolded, tail=True)
    return marked(mark, style, Group(head, ruled(shown)))


def _body(call: Call, children: Sequence[RenderableType], unfolded: bool) -> Iterator[RenderableType]:
    result = call.result
    diff = result.detail.diff if result and result.detail else None
    if unfolded and not diff:
        for name, value in _arguments(call).items():
            yield Text.assemble((f"{one_line(name)}: ", "teal"), safe(value))
    if len(call.children) > len(children):
        yield Text(tr("… {n} earlier (Ctrl+O unfolds)", n=len(call.children) - len(children)), "muted")
    yield from children
    if diff:
        yield diff_excerpt(diff_lines(diff), unfolded)
        return
    text = result.text if result else call.output
    went_well = result is not None and result.status == "ok"
    if text.strip() and not (went_well and (children or (call.traits.quiet and not unfolded))):
        tail = call.traits.kind == "execute" or not result
        yield excerpt(text, "muted", lines=OUTPUT_LINES, unfolded=unfolded, tail=tail)


def _arguments(call: Call) -> dict[str, str]:
    try:
        values = json.loads(call.arguments)
        return {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in values.items()}
    except (ValueError, AttributeError, RecursionError):  # Models write what is not a JSON object, too.
        return {tr("arguments"): call.arguments} if call.arguments else {}
