"""One verification at the command line: progress on stderr, and the result on stdout."""

import asyncio
import io
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Literal

from my_agent.app.bus import Subscription
from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.app.verification import Verification
from my_agent.headless.output import write
from my_agent.headless.progress import Progress
from my_agent.headless.request import attend
from my_agent.i18n import display, tr
from my_agent.models import events as ev
from my_agent.models.results import RunResult
from my_agent.models.settings import Settings
from my_agent.store.sessions import MemorySessionStore
from my_agent.view import github, markdown, wording
from my_agent.view.text import one_line, printable

Output = Literal["text", "json", "markdown", "github"]


def run(settings: Settings, asked: Verification, output: Output) -> int:
    result, code = verified(settings, asked, lambda update: write(sys.stderr, _line(update)))
    if output == "text":
        write(sys.stdout, Progress(sys.stdout).closing(result))
    elif output == "github":
        write(sys.stdout, github.inert(Progress(io.StringIO()).closing(result)))
        write(sys.stdout, "".join(github.annotations(result, settings.workspace, asked.change)))
        _add_to_summary(_markdown(result, asked))
    else:
        write(sys.stdout, f"{result.model_dump_json() if output == 'json' else _markdown(result, asked)}\n")
    return code


def verified(
    settings: Settings, asked: Verification, tell: Callable[[ev.Update], None], unlisted: str = ""
) -> tuple[RunResult, int]:
    """The result and the exit code. `unlisted` names a session that is not stored, so that `-c` passes over it."""
    runtime, choice, store = Runtime(settings, isolation=asked.isolation, servers=False), SessionChoice(), None
    if unlisted:
        choice = SessionChoice("named", unlisted)
        store = MemorySessionStore(settings.workspace, settings.user, runtime.redactor, runtime.warn)

    async def follow(updates: Subscription) -> None:
        async for update in updates:
            tell(update)

    open_session = partial(Session.open, runtime, choice, store)
    return asyncio.run(attend(runtime, open_session, lambda session: session.verify(asked), follow))


def _line(update: ev.Update) -> str:
    match update.data if isinstance(update, ev.Event) else update:
        case ev.CheckStarted(command=command):
            line = f"{tr('check')} {one_line(command)}"
        case ev.SuitesFound(why=why) if why:
            line = display(why)
        case ev.ExtraRunStarted() as started:
            line = f"  {wording.extra_run(started)}"
        case ev.ReviewStarted():
            line = f"{tr('Judge')}…"
        case ev.Warned(text=text) | ev.Notice(text=text):
            line = f"! {display(text)}"
        case _:
            return ""
    return f"{printable(line)}\n"


def _add_to_summary(text: str) -> None:
    try:
        with open(os.environ.get("GITHUB_STEP_SUMMARY") or os.devnull, "a", encoding="utf-8") as file:
            file.write(f"{text}\n")
    except OSError as error:
        write(sys.stderr, f"! {tr('The step summary was not written: {why}', why=error)}\n")


def _markdown(result: RunResult, asked: Verification) -> str:
    advice, base = wording.after_verify(result), f"{markdown.code(asked.change.base)} ({asked.change.commit[:10]})"
    paragraphs = [markdown.run_summary(result), *map(markdown.note, asked.change.left_out)]
    if advice:
        paragraphs.append(markdown.plain(tr("Next: {advice}", advice=advice)))
    return "\n\n".join([*paragraphs, tr("Compared with {base} by `my-agent verify`.", base=base)])
