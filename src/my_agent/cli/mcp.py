"""`my-agent mcp login` and `logout`."""

import asyncio
from argparse import Namespace
from contextlib import aclosing

from my_agent.cli.options import settings_for_work, tell
from my_agent.extensions.discovery import Extensions
from my_agent.i18n import tr
from my_agent.view.text import printable


def mcp(args: Namespace) -> int:
    warnings: list[str] = []
    extensions = Extensions(settings_for_work(args, interactive=True), warnings.append)
    for warning in warnings:  # Those that follow would only say that the server needs a login.
        tell(f"! {warning}")
    print(printable(asyncio.run(_act(extensions, args))))
    return 0


async def _act(extensions: Extensions, args: Namespace) -> str:
    async with aclosing(extensions):
        server = extensions.mcp.named(args.server)
        if args.action == "logout":
            return await server.log_out()
        await server.log_in([scope for given in args.scopes for scope in given.split()], tell)
        return tr("Logged in to {name}.", name=server.name)
