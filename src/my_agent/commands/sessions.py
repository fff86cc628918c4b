"""Commands that begin, list, open, name and delete sessions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.commands.context import CommandContext, flagged, local_time, quote, unquote
from my_agent.commands.outcome import Choices, CommandOutcome, Option
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.store.sessions import SessionSummary

ID = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')


async def new(app: CommandContext, args: str) -> CommandOutcome:
    app.enter(Session.open(app.runtime, SessionChoice(title=args), app.session.store))
    return CommandOutcome(tr("New session {id}.", id=app.session.id), redraw=True)


async def listing(app: CommandContext, args: str) -> CommandOutcome:
    options = tuple(
        Option(
            summary.title or summary.id,
            f"/resume {quote(summary.id)}",
            tr("{id}, {time}, runs: {runs}", id=summary.id, time=local_time(summary.updated), runs=summary.runs),
            current=summary.id == app.session.id,
            depth=depth,
            delete_command=f"/delete {quote(summary.id)}",
        )
        for summary, depth in _with_forks_under_origins(app.session.store.summaries())
    )
    if not options:
        return CommandOutcome(tr("There are no sessions yet in this workspace."))
    return CommandOutcome(choices=Choices("session", tr("Sessions"), options))


def _with_forks_under_origins(summaries: Sequence[SessionSummary]) -> Iterator[tuple[SessionSummary, int]]:
    """Sessions with each fork under its origin. A family stands where its newest member did."""
    by_id = {summary.id: summary for summary in summaries}
    forks: dict[str | None, dict[str, SessionSummary]] = {}
    for newest in summaries:
        summary: SessionSummary | None = newest
        while summary:
            origin = by_id.get(summary.forked_from or "")
            siblings = forks.setdefault(origin.id if origin else None, {})
            if summary.id in siblings:
                break
            siblings[summary.id] = summary
            summary = origin
    stack = [(root, 0) for root in reversed(forks.get(None, {}).values())]
    while stack:
        summary, depth = stack.pop()
        yield summary, depth
        stack += [(fork, depth + 1) for fork in reversed(forks.get(summary.id, {}).values())]


async def resume(app: CommandContext, args: str) -> CommandOutcome:
    if not args:
        return await listing(app, args)
    ref = unquote(args)
    return _open(app, app.runtime.settings.user, ref if ref == app.session.id else app.session.store.find(ref))


async def switch(app: CommandContext, args: str) -> CommandOutcome:
    match [unquote(word) for word in ID.findall(args)]:
        case []:
            return await listing(app, args)
        case [id]:
            return _open(app, app.runtime.settings.user, id)
        case [user, id] if user:
            return _open(app, user, id)
    raise UsageError(tr("Usage: {usage}", usage="/switch [USER] ID"))


def _open(app: CommandContext, user: str, id: str) -> CommandOutcome:
    runtime, before = app.runtime, app.runtime.settings
    if (user, id) == (before.user, app.session.id):
        return CommandOutcome(tr("This session is already open."))
    # A session that begins here copies the memory of whoever the settings name.
    runtime.reconfigure(replace(before, user=user))
    try:
        choice = SessionChoice("named", id, restore_model=True)
        session = Session.open(runtime, choice, app.session.store.for_user(user))
    except UsageError:
        runtime.reconfigure(before)
        raise
    app.enter(session)
    if session.tree.empty:
        return CommandOutcome(tr("New session {id}.", id=id), redraw=True)
    return CommandOutcome(tr("Opened session {id}: {title}", id=id, title=session.title), redraw=True)


async def rename(app: CommandContext, args: str) -> CommandOutcome:
    if args:
        app.session.rename(args)
    return CommandOutcome(tr("Session {id}: {title}", id=app.session.id, title=app.session.title or tr("no title yet")))


async def delete(app: CommandContext, args: str) -> CommandOutcome:
    sure, ref = flagged("--yes", args)
    if not ref:
        raise UsageError(tr("Usage: {usage}", usage="/delete [--yes] SESSION"))
    store = app.session.store
    id = ref if ref == app.session.id else store.find(unquote(ref))
    if id == app.session.id:
        raise UsageError(tr("The open session cannot be deleted. Open another one first."))
    if not sure:
        tree = store.read(id)
        title = tr("Delete session {id} ({title})? This cannot be undone.", id=id, title=tree.title if tree else "")
        options = (Option(tr("Keep it"), "/sessions"), Option(tr("Delete it"), f"/delete --yes {quote(id)}"))
        return CommandOutcome(choices=Choices("confirm", title, options))
    for run in store.delete(id):
        app.runtime.store.delete(run)
    return CommandOutcome(tr("Deleted session {id}.", id=id))
