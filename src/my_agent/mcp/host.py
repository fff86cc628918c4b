"""What MCP servers need from the application around them."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from my_agent.ports import Interactor, Warn
from my_agent.workspace.programs import search_path


class Host(NamedTuple):
    warn: Warn
    interactor: Callable[[], Interactor | None]
    """Looked up at each question, since a front end may attach after the servers have started."""
    learn_secrets: Callable[[Iterable[str]], None]
    tokens_dir: Path
    log_dir: Path | None
    """With none, a server's stderr goes to a file that vanishes."""


def open_browser(url: str) -> None:
    """Open a URL through `$BROWSER` or the desktop, in a process whose output stays off the screen."""
    program = [sys.executable, "-I", "-c", "import sys, webbrowser; webbrowser.open(sys.argv[1])", url]
    env = {name: value for name, value in os.environ.items() if name != "TERM"}  # With TERM, Python would try lynx.
    env["PATH"] = search_path(Path.cwd())
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(program, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    threading.Thread(target=process.wait, daemon=True).start()
