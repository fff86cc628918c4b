"""The entry point."""

import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from my_agent.cli.parser import parse
from my_agent.i18n import set_language

# A command is a function of its name, in a module of its name or the one given here, imported only when it runs.
_MODULES = dict.fromkeys(("replay", "resume", "undo", "redo", "report"), "runs")
_MODULES |= dict.fromkeys(("chat", "demo", "acp"), "start")


def main(arguments: Sequence[str] | None = None) -> int:
    set_language("auto")  # Until the configuration is read.
    args = parse(sys.argv[1:] if arguments is None else arguments)
    if sys.platform == "win32":
        from my_agent.models.errors import NEEDS_WSL

        print(f"my-agent: {NEEDS_WSL}", file=sys.stderr)
        return 2
    # Start-up makes some 125,000 objects and no garbage, so the collector's first pass comes after it.
    gc.set_threshold(200_000, 20, 100)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000, 20, 100))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # JSON is UTF-8 whatever the locale; text is in the terminal's encoding.
            is_json = stream is sys.stdout and getattr(args, "output", None) in ("json", "jsonl")
            stream.reconfigure(encoding="utf-8" if is_json else None, errors="backslashreplace")
    try:
        from my_agent.models.errors import UsageError
        from my_agent.view.text import printable

        try:
            name = args.command or "start"
            return int(getattr(import_module(f"my_agent.cli.{_MODULES.get(name, name)}"), name)(args))
        except UsageError as error:
            print(f"my-agent: {printable(str(error))}", file=sys.stderr)
            return 1 if getattr(args, "hook", False) else 2
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()  # The process is about to end; sweeping the heap first is wasted time.
