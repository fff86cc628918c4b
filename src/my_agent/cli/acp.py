"""`my-agent acp`: serve an editor over stdin and stdout."""

import asyncio
import os
import stat
from argparse import Namespace

from my_agent.cli.options import flags_from
from my_agent.config.loading import Flags
from my_agent.headless.request import on_stop_signals
from my_agent.i18n import msg
from my_agent.models.errors import UsageError


def acp(args: Namespace) -> int:
    if args.login:
        from my_agent.cli.init import init

        return init(args)
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        raise UsageError(msg("`my-agent acp` is for an editor to start: its stdin and stdout must be pipes."))
    return asyncio.run(_serve(flags_from(args, interactive=True)))


async def _serve(flags: Flags) -> int:
    from my_agent.acp.agent import serve

    stop = asyncio.Event()
    with on_stop_signals(stop.set) as received:
        await serve(flags, stop)
    return 128 + received[0] if received else 0
