"""Commands for side questions, the queue, compaction, cost, todos, memory and replay."""

from datetime import datetime
from itertools import islice

from my_agent.commands.context import CommandContext, local_time
from my_agent.commands.outcome import Choices, CommandOutcome, Option
from my_agent.context.compaction import tokens_of
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.models.messages import Usage
from my_agent.state.run import RunState
from my_agent.store.memory import SCOPES, Memory
from my_agent.store.session_tree import SideCall
from my_agent.tools import todo
from my_agent.view.text import count, dollars, one_line

LISTED_RUNS = 200


async def ask(app: CommandContext, args: str) -> CommandOutcome:
    if not args:
        raise UsageError(tr("Usage: {usage}", usage="/ask QUESTION"))

    async def answer() -> CommandOutcome:
        return CommandOutcome(await app.session.ask(args), markdown=True)

    return await (answer() if app.session.running else app.occupy(answer))


async def follow_up(app: CommandContext, args: str) -> CommandOutcome:
    queue = app.session.follow_ups
    if args == "clear":
        queue.clear()
    elif args and not app.session.running:
        return await app.request(await app.expand(args))
    elif args:
        queue.append(await app.expand(args))
    lines = [f"{number}. {one_line(text)}" for number, text in enumerate(queue, 1)]
    return CommandOutcome("\n".join([tr("Queued:"), *lines]) if lines else tr("Nothing is queued."))


async def compact(app: CommandContext, args: str) -> CommandOutcome:
    async def shorten() -> CommandOutcome:
        done = await app.session.compact(args)
        if done:
            before, after = count(done.tokens_before), count(done.tokens_after)
            text = tr("Compacted from about {before} to {after} tokens.", before=before, after=after)
        else:
            text = tr("There is nothing to compact.")
        whole = tr("The unfinished request is kept whole, so that it can go on.") if app.session.unfinished else ""
        return CommandOutcome(f"{text} {whole}".strip())

    return await app.occupy(shorten)


async def history(app: CommandContext, args: str) -> CommandOutcome:
    tree, messages = app.session.tree, app.session.conversation.messages()
    numbers = {run: number for number, run in enumerate(tree.nodes, 1)}
    lines = [f"#{numbers[node.run]} {node.label}" for node, _ in tree.branch(tree.head, tree.head_seq)]
    size = tr(
        "Requests: {requests}. Messages that the model sees: {messages}, about {tokens} tokens.",
        requests=len(lines),
        messages=len(messages),
        tokens=count(tokens_of(messages)),
    )
    return CommandOutcome("\n".join([*lines, size]))


async def cost(app: CommandContext, args: str) -> CommandOutcome:
    """The session's cost, with its abandoned branches, and without the runs that a fork took over."""
    session = app.session
    own = (session.reader.state(node.run) for node in session.tree.nodes.values() if node.until is None)
    spent: list[RunState | SideCall] = [*filter(None, own), *session.tree.side_calls]
    lines = [_spent(tr("Session"), sum(s.model_calls for s in spent), sum((s.usage for s in spent), Usage()))]
    if last := session.state:
        lines.append(_spent(tr("Last run"), last.model_calls, last.usage))
    return CommandOutcome("\n".join(lines))


def _spent(what: str, calls: int, usage: Usage) -> str:
    return tr(
        "{what}: {calls} model calls, {input} tokens in ({cached} cached), {output} out, {cost}",
        what=what,
        calls=calls,
        input=count(usage.input_tokens),
        cached=count(usage.cached_tokens),
        output=count(usage.output_tokens),
        cost=tr("price unknown") if usage.cost is None and calls else dollars(usage.cost or 0),
    )


async def todos(app: CommandContext, args: str) -> CommandOutcome:
    return CommandOutcome(todo.show(app.session.conversation.todos) or tr("The todo list is empty."))


async def memory(app: CommandContext, args: str) -> CommandOutcome:
    memory = Memory(app.runtime.settings, app.runtime.redactor)
    if args:
        word, _, text = args.partition(" ")
        scope = next((scope for scope in SCOPES if scope == word), None)
        if scope is None or not text.strip():
            raise UsageError(tr("Usage: {usage}", usage="/memory [user|project TEXT]"))
        memory.write(scope, text)
        return CommandOutcome(tr("Saved in {path}. New sessions start with it.", path=memory.path(scope)))
    titles = {"user": tr("Your memory"), "project": tr("The project's memory")}
    sections = [f"{titles[scope]} ({memory.path(scope)})\n{memory.read(scope) or tr('(empty)')}" for scope in SCOPES]
    if facts := app.session.conversation.facts:
        sections.append("\n- ".join([tr("This session's facts"), *facts]))
    return CommandOutcome("\n\n".join(sections))


async def runs(app: CommandContext, args: str) -> CommandOutcome:
    settings, options = app.runtime.settings, []
    for run in islice(app.runtime.store.runs(settings.workspace, settings.user), LISTED_RUNS):
        ending = run.finished.state if run.finished else tr("unfinished")
        detail = f"{run.run_id}, {local_time(datetime.fromisoformat(run.time).timestamp())}, {ending}"
        current = run.run_id == app.session.tree.head
        options.append(Option(one_line(run.started.request, 80), f"/replay {run.run_id}", detail, current))
    if not options:
        return CommandOutcome(tr("There are no runs yet in this workspace."))
    return CommandOutcome(choices=Choices("run", tr("Runs"), tuple(options)))


async def replay(app: CommandContext, args: str) -> CommandOutcome:
    if not args:
        return await runs(app, args)
    store, settings = app.runtime.store, app.runtime.settings
    run_id = store.resolve(args, settings.workspace, settings.user)
    if (opened := app.session.reader.state(run_id, 0)) and opened.started.user != settings.user:
        raise UsageError(tr("Run {id} is another user's.", id=run_id))
    return CommandOutcome(replay=tuple(store.replay(run_id)))
