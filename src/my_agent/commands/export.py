"""`/export`. The branch comes from the logs, so it is already redacted."""

import os
from collections.abc import Iterator, Sequence

from my_agent.commands.context import CommandContext, unquote
from my_agent.commands.outcome import CommandOutcome
from my_agent.i18n import tr
from my_agent.models.errors import UsageError, failing_as
from my_agent.models.events import Event
from my_agent.store.codec import encode
from my_agent.store.names import file_name
from my_agent.view import items, summary, wording
from my_agent.view.markdown import code, evidence, judgement, note, plain, run_summary
from my_agent.view.text import one_line
from my_agent.view.transcript import Transcript


async def export(app: CommandContext, args: str) -> CommandOutcome:
    session = app.session
    name = unquote(args) or f"session-{file_name(session.id)[:12]}.md"
    if not name.lower().endswith((".md", ".jsonl")) or "\0" in name:
        raise UsageError(tr("Give a file name that ends in .md or .jsonl."))
    path = app.runtime.settings.workspace / os.path.expanduser(name)
    if not (events := session.events()):
        return CommandOutcome(tr("This session has no requests yet."))
    if name.lower().endswith(".md"):
        content = markdown(app.runtime.redactor(session.title), events).encode()
    else:
        content = b"".join(encode(event) + b"\n" for event in events)
    if os.path.lexists(path):
        raise UsageError(tr("{path} exists already. Give another name.", path=path))
    with failing_as("Cannot write {path}: {why}.", path), path.open("xb") as file:
        file.write(content)
    return CommandOutcome(tr("Wrote {path}.", path=path))


def markdown(title: str, events: Sequence[Event]) -> str:
    transcript = Transcript.of(events)
    return "\n\n".join([f"# {title}", *(block for item in transcript.items for block in _blocks(item))]) + "\n"


def _blocks(item: items.Item) -> Iterator[str]:
    match item:
        case items.UserMessage():
            yield from (f"## {tr('You')}", item.text)
        case items.Reply() | items.Question():
            yield from (f"## {tr('Agent')}", item.text)
        case items.PlanMade() | items.Revision():
            yield "\n".join(f"{number}. {one_line(step.goal, 500)}" for number, step in enumerate(item.plan.steps, 1))
        case items.Call():
            yield f"> {code(one_line(f'{item.name} {item.subject}'))}: {wording.call_status(item).words or 'ok'}"
        case items.Check():
            yield f"> {code(item.command)}: {plain(wording.check_status(item).words)}"
        case items.Comparing() if item.comparison and (lines := summary.comparison_lines(item.comparison)):
            yield evidence(lines)
        case items.Found():
            yield evidence([summary.finding_line(item.finding, item.cited, ruled=False)])
        case items.Note(kind="sent_back"):
            yield note(item.text)
        case items.Judgement():
            yield judgement(item)
        case items.RunSummary(result=result):
            yield from (run_summary(result), f"> {result.state} ({result.reason or result.assurance}), {result.run_id}")
