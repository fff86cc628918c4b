"""The `verify` command."""

import os
import signal
import sys
from argparse import Namespace

from my_agent.app.verification import checked_out, prepare, whole_repository
from my_agent.cli.options import flags_from, settings_of, with_trust_settled
from my_agent.headless import stop_hook
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.view.text import printable


def verify(args: Namespace) -> int:
    if args.hook:
        return _as_hook(args)
    from my_agent.headless.verify import run
    from my_agent.view.github import InertLog

    if args.output == "github":
        sys.stderr = InertLog(sys.stderr.buffer, "utf-8", "backslashreplace", line_buffering=True)
    if args.head:  # Until the run heeds signals itself, this lets the commit's copy be removed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    settings, folder = whole_repository(flags := flags_from(args), args.base, settings_of)
    settings = with_trust_settled(settings, flags)
    with checked_out(settings, args.base, args.head, args.request, folder, args.accept) as (settings, asked):
        return run(settings, asked, args.output or "text")


def _as_hook(args: Namespace) -> int:
    if args.output or args.head:
        raise UsageError(tr("--hook checks the working tree, in a format of its own. Leave out --head and --output."))
    event = stop_hook.read_event()
    if event.cwd and os.path.isdir(event.cwd) and not (args.workspace or args.config):
        os.chdir(event.cwd)
    try:
        settings, folder = whole_repository(flags_from(args), args.base, settings_of)
        return stop_hook.answer(event, settings, prepare(settings, args.base, args.request, folder, args.accept))
    except UsageError as error:
        return stop_hook.tell_user(event, f"my-agent: {printable(str(error))}")
