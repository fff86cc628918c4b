"""Commands that move in the session tree, fork it, and show, undo or redo a run's changes."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from my_agent.app.changes import diffs_of
from my_agent.app.session import Session
from my_agent.commands.context import CommandContext, flagged
from my_agent.commands.outcome import Changes, Choices, CommandOutcome, Option
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.models.events import Position
from my_agent.models.evidence import FileDiff
from my_agent.state.run import RunState
from my_agent.store.session_tree import Node
from my_agent.view.margins import standing_reach
from my_agent.view.markdown import fenced
from my_agent.view.restores import restore_report
from my_agent.view.text import spelled_out

START = "0"


async def tree(app: CommandContext, args: str) -> CommandOutcome:
    def move(to: Position | None) -> str:
        app.session.move(to)
        return tr("The next request starts from this point.")

    if not args:
        return _points(app.session, "/tree", tr("Go back to the end of which request?"))
    return await _go_back(app.session, "/tree", args, move)


async def fork(app: CommandContext, args: str) -> CommandOutcome:
    if not args:
        return _points(app.session, "/fork", tr("Fork at the end of which request?"))
    return await _go_back(app.session, "/fork", args, lambda at: _enter(app, app.session.fork(at)))


async def clone(app: CommandContext, args: str) -> CommandOutcome:
    return CommandOutcome(_enter(app, app.session.clone()), redraw=True)


def _enter(app: CommandContext, fork: Session) -> str:
    origin = app.session.id
    app.enter(fork)
    return tr("Now in session {id}, forked from {origin}.", id=fork.id, origin=origin)


async def _go_back(session: Session, command: str, args: str, go: Callable[[Position | None], str]) -> CommandOutcome:
    """Move the head back. If the runs left behind changed files, ask first what is to become of those."""
    restore, args = flagged("--restore", args)
    keep, point = flagged("--keep", args)
    target = _position(session, point)
    staying = {node.run for node, _ in session.tree.branch(target.run, target.seq)} if target else set()
    left = [] if keep else list(_changing_runs(session, but=staying))
    if left and not restore:
        options = (
            Option(tr("Go back, and put the files back too"), f"{command} --restore {point}"),
            Option(tr("Go back, and leave the files as they are"), f"{command} --keep {point}"),
        )
        title = tr("Runs after that point that changed files: {count}", count=len(left))
        return CommandOutcome(choices=Choices("confirm", title, options))
    report = "\n".join([restore_report(await session.undo(state)) for state in left])
    return CommandOutcome(f"{go(target)}\n{report}".strip(), redraw=True)


async def diff(app: CommandContext, args: str) -> CommandOutcome:
    last = app.session.state
    # The viewer marks what is undone, and the board has offered this run's files.
    is_offered = last and (not last.kind.may_revise or (app.front_end == "tui" and _changed_files(last)))
    if args == "all":
        segments = [segment for run in reversed([*_changing_runs(app.session)]) for segment in run.segments]
        state: RunState | None = RunState(segments=segments)
    else:
        state = last if is_offered and not args else _chosen_run(app.session, args)
    if state is None or not (files := await diffs_of(app.runtime, state)):
        return CommandOutcome(tr("No run has changes to show."))
    if app.front_end != "tui":
        patch = "".join(file.text for file in files).replace("\r\n", "\n")
        return CommandOutcome(fenced(spelled_out(patch), "diff"), markdown=True)
    if args == "all":
        return CommandOutcome(changes=Changes("", tuple(files), (), frozenset(), undoable=False))
    return CommandOutcome(changes=await _changes(app, state, files))


async def undo_viewed(app: CommandContext, changes: Changes, path: str | None) -> CommandOutcome:
    """Undo one file or all, for the change viewer. The outcome holds the changes as they then stand."""
    app.require_idle("undo")
    if (state := _chosen_run(app.session, changes.run)) is None:
        return CommandOutcome(tr("No run has changes to undo."))
    result = await app.session.undo(state, [path] if path else ())
    return CommandOutcome(restore_report(result), changes=await _changes(app, state, changes.files))


async def _changes(app: CommandContext, state: RunState, files: Sequence[FileDiff]) -> Changes:
    undone, is_undone = frozenset[str](), state.run_id in app.session.tree.redoable
    if is_undone and not app.session.running:
        left = await app.session.undo(state, dry_run=True)
        standing = {*left.restored, *left.kept, *(name for move in left.moved for name in (move.source, move.target))}
        undone = frozenset(file.path for file in files) - standing
    # To undo one file, such as a test, can change what holds the lines of another.
    reach = None if is_undone or app.session.tree.restored_since else standing_reach(state)
    return Changes(state.run_id, tuple(files), state.findings, undone, state.kind.may_revise, reach)


async def undo(app: CommandContext, args: str) -> CommandOutcome:
    dry_run, point = _dry_run(args)
    state = _chosen_run(app.session, point)
    if state is None or not _changed_files(state):
        return CommandOutcome(tr("No run has changes to undo."))
    return CommandOutcome(restore_report(await app.session.undo(state, dry_run=dry_run), dry_run=dry_run))


async def redo(app: CommandContext, args: str) -> CommandOutcome:
    dry_run, point = _dry_run(args)
    point = point or next(reversed(app.session.tree.redoable), "")
    if not (state := _chosen_run(app.session, point) if point else None):
        return CommandOutcome(tr("There is nothing to redo."))
    return CommandOutcome(restore_report(await app.session.redo(state, dry_run=dry_run), redo=True, dry_run=dry_run))


def _dry_run(args: str) -> tuple[bool, str]:
    """Whether `--dry-run` is among the arguments, and the rest of them."""
    words = args.split()
    return "--dry-run" in words, " ".join(word for word in words if word != "--dry-run")


def _chosen_run(session: Session, point: str) -> RunState | None:
    if not point:
        return next(_changing_runs(session), None)
    at = _position(session, point)
    return session.reader.state(at.run, at.seq) if at else None


def _changing_runs(session: Session, but: Iterable[str] = ()) -> Iterator[RunState]:
    """The runs on the current branch whose changes still stand, newest first."""
    tree = session.tree
    passed_over = tree.undone.union(but)
    for node, seq in reversed(tree.branch(tree.head, tree.head_seq)):
        if node.run not in passed_over and (state := session.reader.state(node.run, seq)) and _changed_files(state):
            yield state


def _changed_files(state: RunState) -> bool:
    """Whether a run changed files, or may have in a call that a kill cut short."""
    return bool(state.undoable) or state.mid_mutation


def _position(session: Session, point: str) -> Position | None:
    """The end of the run that a point names, by its request's number or its id."""
    if point == START:
        return None
    nodes = session.tree.nodes
    node = nodes.get(point) or {str(n): node for n, node in enumerate(nodes.values(), 1)}.get(point)
    if node is None:
        raise UsageError(tr("There is no point {point} in this session. /tree lists them.", point=point))
    events = session.reader.events(node.run, node.until)
    return Position(run=node.run, seq=events[-1].seq if events else 0)


def _points(session: Session, command: str, title: str) -> CommandOutcome:
    tree = session.tree
    if not tree.nodes:
        return CommandOutcome(tr("This session has no requests yet."))
    numbers = {run: number for number, run in enumerate(tree.nodes, 1)}
    options = [Option(tr("The start"), f"{command} {START}", current=tree.head is None)]
    for node, depth in _outline(tree.nodes):
        detail = f"#{numbers[node.run]} {node.run}" + (" " + tr("(undone)") if node.run in tree.undone else "")
        options.append(Option(node.label, f"{command} {numbers[node.run]}", detail, node.run == tree.head, depth))
    return CommandOutcome(choices=Choices("point", title, tuple(options)))


def _outline(nodes: dict[str, Node]) -> Iterator[tuple[Node, int]]:
    """The tree in order. A run's newest child carries on its line; older ones come before it, indented."""
    children: dict[str | None, list[Node]] = {}
    for node in nodes.values():
        children.setdefault(node.parent.run if node.parent and node.parent.run in nodes else None, []).append(node)

    def below(run: str | None, depth: int) -> list[tuple[Node, int]]:
        return [(child, depth + bool(n)) for n, child in enumerate(reversed(children.get(run, [])))]

    stack = below(None, 0)
    while stack:
        node, depth = stack.pop()
        yield node, depth
        stack += below(node.run, depth)
