"""The commands that work on stored runs."""

import asyncio
import json
import sys
from argparse import Namespace
from contextlib import aclosing, closing
from dataclasses import replace
from pathlib import Path

from my_agent.cli.options import settings_for_work, settings_from, tell
from my_agent.cli.start import need_terminal
from my_agent.headless import output
from my_agent.i18n import msg, tr
from my_agent.models.errors import UsageError, failing_as
from my_agent.models.events import Event, RunStarted
from my_agent.models.evidence import FileDiff
from my_agent.models.settings import Settings
from my_agent.state.reducer import fold
from my_agent.store.events import JsonlEventStore
from my_agent.store.redaction import Redactor, secrets_in
from my_agent.store.renames import place_now
from my_agent.view.diffs import split_patch
from my_agent.view.text import printable


def runs(args: Namespace) -> int:
    settings = settings_from(args)
    rows = [
        {
            "run_id": run.run_id,
            "session_id": run.started.session_id,
            "time": run.time,
            "state": run.finished.state if run.finished else None,
            "reason": run.finished.reason if run.finished else None,
            "request": " ".join(run.started.request[:400].split())[:80],
        }
        for run in JsonlEventStore(settings.runs_dir).runs(settings.workspace, settings.user)
    ]
    if args.output in ("json", "jsonl"):
        lines = [json.dumps(record, ensure_ascii=False) for record in ([rows] if args.output == "json" else rows)]
    else:
        lines = [printable(f"{row['run_id']}  {row['state'] or 'unfinished':11}  {row['request']}") for row in rows]
        lines = lines or [tr("No runs yet in {workspace}.", workspace=settings.workspace)]
    output.write(sys.stdout, "".join(f"{line}\n" for line in lines))
    return 0


def replay(args: Namespace) -> int:
    settings, events = _stored(args)
    if args.tui:
        need_terminal()
        from my_agent.app.runtime import Runtime
        from my_agent.tui.app import AgentApp
        from my_agent.tui.screens.replay import ReplayScreen

        async def show() -> int:
            async with aclosing(Runtime(replace(settings, workspace=Path(_workspace(settings, events))))) as runtime:
                return await AgentApp(settings.config.ui, ReplayScreen(events, runtime)).run_in_terminal()

        return asyncio.run(show())
    output.replay(events, args.output or "text")
    return 0


def resume(args: Namespace) -> int:
    from my_agent.app.runtime import Runtime
    from my_agent.headless.request import resume_run

    found, events = _stored(args)
    settings = replace(settings_for_work(_where_it_ran(args, found, events)), runs_dir=found.runs_dir)
    return resume_run(Runtime(settings), events[0].run_id, args.answer, args.mode, args.output or "text")


def undo(args: Namespace) -> int:
    """`undo` or `redo`, as the command says."""
    from my_agent.app.runtime import Runtime
    from my_agent.app.session import Session
    from my_agent.view.restores import restore_report

    found, events = _stored(args)
    state, again = fold(events), args.command == "redo"
    settings = replace(settings_from(_where_it_ran(args, found, events)), runs_dir=found.runs_dir)

    async def put_back() -> int:
        async with aclosing(Runtime(settings)) as runtime:
            with closing(Session.of_run(runtime, state.run_id)) as session:
                result = await (session.redo if again else session.undo)(state, dry_run=args.dry_run)
                print(printable(restore_report(result, redo=again, dry_run=args.dry_run)))
        return 1 if result.kept else 0

    return asyncio.run(put_back())


redo = undo


def report(args: Namespace) -> int:
    from my_agent.app.changes import diffs_of
    from my_agent.app.runtime import Runtime
    from my_agent.batch.results import diff_beside
    from my_agent.view.report.page import render_report

    settings, events = _stored(args)
    state = fold(events)

    async def diffs() -> list[FileDiff]:
        async with aclosing(Runtime(replace(settings, workspace=Path(_workspace(settings, events))))) as runtime:
            try:
                return await diffs_of(runtime, state)
            except UsageError as error:
                tell(f"! {error}")
                return []

    log = Path(args.run) if args.run.endswith(".jsonl") else JsonlEventStore(settings.runs_dir).path(state.run_id)
    patch = diff_beside(log)
    changed = asyncio.run(diffs()) if patch is None else split_patch(Redactor(secrets_in(settings.variables))(patch))
    page = render_report(events, changed)
    with failing_as("Cannot write {path}: {why}.", args.out):
        Path(args.out).write_text(page, encoding="utf-8")
    print(args.out)
    return 0


def _stored(args: Namespace) -> tuple[Settings, list[Event]]:
    """The stored run that RUN names, which may also be the path of a log from a batch or a CI job."""
    settings = settings_from(args)
    store = JsonlEventStore(settings.runs_dir, lambda text: tell(f"! {text}"))
    if not args.run.endswith(".jsonl"):
        to_undo = args.command in ("undo", "redo")
        events = store.replay(store.resolve(args.run, settings.workspace, settings.user, to_undo=to_undo))
    elif args.command in ("replay", "report"):
        events = store.read(Path(args.run))
    else:  # A log from elsewhere names a workspace, checks and a mode that its reader never chose.
        problem = msg("`{command}` takes a run's id, not a file. `my-agent runs` lists them.", command=args.command)
        raise UsageError(problem)
    if not events or not isinstance(events[0].data, RunStarted):
        raise UsageError(f"The log of {args.run} does not begin with a run_started event.")
    return settings, events


def _where_it_ran(args: Namespace, settings: Settings, events: list[Event]) -> Namespace:
    return Namespace(**vars(args) | {"workspace": _workspace(settings, events), "user": fold(events[:1]).started.user})


def _workspace(settings: Settings, events: list[Event]) -> str:
    return place_now(settings.runs_dir, fold(events[:1]).started.workspace, events[0].time)
