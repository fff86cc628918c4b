"""The conversation itself: in the terminal interface, in the plain chat, in an editor, or as one request."""

import asyncio
import fcntl
import os
import stat
import sys
import termios
from argparse import Namespace
from contextlib import suppress

from my_agent.app.session_choice import SessionChoice
from my_agent.cli.options import flags_from, in_worktree, settings_for_work, tell
from my_agent.cli.parser import parse
from my_agent.i18n import msg, tr
from my_agent.models.config import Appearance
from my_agent.models.errors import UsageError
from my_agent.models.messages import MAX_REQUEST_BYTES
from my_agent.models.settings import Settings
from my_agent.workspace.text import decode


def start(args: Namespace) -> int:
    with in_worktree(args):
        return _interface(args) if args.prompt is None else _one_request(args)


def _interface(args: Namespace) -> int:
    if given := [flag for flag in ("output", "stdin", "attempts") if getattr(args, flag)]:
        raise UsageError(msg("--{flag} needs --prompt.", flag=given[0]))
    need_terminal()
    settings = settings_for_work(args, interactive=True)
    from my_agent.tui.app import WANTS_DEMO, WANTS_SET_UP
    from my_agent.tui.screens.chat import Launch, run_chat

    launch = Launch(settings, _choice(args, settings), " ".join(args.text) or None, pick_session=args.resume == "")
    while (code := run_chat(launch)) == WANTS_DEMO:
        from my_agent.cli.demo import watch

        if (code := watch(settings.config.ui)) != WANTS_SET_UP:
            break
    return code


def chat(args: Namespace) -> int:
    from my_agent.headless.chat import Chat

    settings = settings_for_work(args, interactive=True)
    if args.resume == "":
        raise UsageError(msg("Name the session after --resume, or use /sessions in the chat."))
    return asyncio.run(Chat(settings).run(_choice(args, settings)))


def demo(args: Namespace) -> int:
    from my_agent.cli.demo import banner, temporary_settings, watch

    if not args.output and sys.stdin.isatty() and sys.stdout.isatty():
        from my_agent.tui.app import WANTS_SET_UP

        code = watch(Appearance())
        return start(parse([])) if code == WANTS_SET_UP else code
    from my_agent.app.runtime import Runtime
    from my_agent.demo.recorded import recording
    from my_agent.headless.request import run_request

    with temporary_settings(Appearance()) as settings:
        request = recording()["request"]
        tell(f"{banner()}\n> {request}")
        code = run_request(Runtime(settings), SessionChoice(), request, args.output or "text")
    tell(tr("That was the demo. `my-agent init` sets up a model of your own."))
    return code


def acp(args: Namespace) -> int:
    if args.login:
        from my_agent.cli.init import init

        return init(args)
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        raise UsageError(msg("`my-agent acp` is for an editor to start: its stdin and stdout must be pipes."))
    from my_agent.acp.agent import serve
    from my_agent.headless.request import on_stop_signals

    async def until_stopped() -> int:
        stop = asyncio.Event()
        with on_stop_signals(stop.set) as received:
            await serve(flags_from(args, interactive=True), stop)
        return 128 + received[0] if received else 0

    return asyncio.run(until_stopped())


def need_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(msg("The interface needs a terminal. Use --prompt TEXT, or `my-agent chat`."))


def _choice(args: Namespace, settings: Settings) -> SessionChoice:
    restore = not args.model and "LLM_MODEL" not in settings.variables
    if args.session is not None:
        return SessionChoice("named", args.session, args.name, restore)
    if args.resume:
        return SessionChoice("resume", args.resume, args.name, restore)
    return SessionChoice("continue" if args.continue_ else "new", None, args.name, restore)


def _one_request(args: Namespace) -> int:
    from my_agent.app.runtime import Runtime
    from my_agent.headless.request import run_request

    if args.text:
        raise UsageError(msg("Unexpected {word!r} after --prompt. Put the whole request in quotes.", word=args.text[0]))
    if args.resume == "":
        raise UsageError(msg("With --prompt, name the session after --resume, or use --continue."))
    settings = settings_for_work(args)
    reads_stdin = args.stdin or args.prompt == "-"
    piped = _read_stdin() if reads_stdin else ""
    text, piped = (piped, "") if args.prompt == "-" else (args.prompt, piped)
    told = reads_stdin or _mention_ignored_input()
    if several := (args.attempts or 1) > 1:
        from my_agent.batch.attempts.runner import attempting

        runtime = attempting(settings, args.attempts)
    else:
        runtime = Runtime(settings)
    # An unfinished run would go on alone, with no attempts.
    code = run_request(runtime, _choice(args, settings), text, args.output or "text", piped, afresh=several)
    if not told:  # The other end of the pipe may have been slower to start than we were.
        _mention_ignored_input()
    return code


def _read_stdin() -> str:
    data = sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_REQUEST_BYTES:
        problem = "The piped input is larger than the limit of {n:,} bytes. Name a file instead."
        raise UsageError(msg(problem, n=MAX_REQUEST_BYTES))
    return decode(data, "The piped input")


def _mention_ignored_input() -> bool:
    """Say if piped input goes unread. It only looks: in a `while read` loop the input is the shell's."""
    with suppress(OSError):  # Nothing waits in /dev/null, which cannot be asked.
        if not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4))):
            tell(tr("! The piped input is ignored. Add --stdin to use it."))
            return True
    return False
