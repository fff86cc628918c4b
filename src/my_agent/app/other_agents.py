"""Noticing another my-agent at work in the same files, through one locked file for each run that is going."""

import json
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from my_agent.i18n import tr
from my_agent.models.settings import Settings
from my_agent.ports import Warn
from my_agent.workspace.locks import locked


@contextmanager
def at_work(settings: Settings, warn: Warn) -> Iterator[None]:
    """Mark this agent as at work. Warns at once of one that came earlier, and at the end of a later one."""
    folder, met = settings.data_dir / "running", 0
    mark = folder / f"{secrets.token_hex(6)}.json"
    warning = tr(
        "Another my-agent is working in this workspace too. What one changes while the other runs a command counts "
        "as the work of both, so look at `undo --dry-run` before you undo."
    )
    with ExitStack() as held:
        with suppress(OSError):  # A warning is no reason to stop work.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Locked before it has its name, so that nobody takes it for one that a kill left.
            held.enter_context(locked(draft := mark.with_suffix(".new"), create=True))
            draft.write_text(json.dumps({"version": 1, "workspace": str(settings.workspace)}) + "\n")
            draft.rename(mark)
            held.callback(mark.unlink, missing_ok=True)
            met = sum(_meets(other, settings.workspace) for other in folder.glob("*.json") if other != mark)
        if met:
            warn(warning)
        try:
            yield
        finally:
            with suppress(OSError):
                if not met and mark.read_text().endswith("\n\n"):
                    warn(warning)


def _meets(mark: Path, workspace: Path) -> bool:
    """Whether that run is going, in or around this workspace. If so, an empty line in its file tells it of this one."""
    with suppress(OSError, ValueError, KeyError), mark.open("r+") as file:
        with suppress(BlockingIOError), locked(mark, shared=True, wait=0):
            mark.unlink()
            return False
        theirs = Path(json.load(file)["workspace"])
        if theirs.is_relative_to(workspace) or workspace.is_relative_to(theirs):
            file.write("\n")
            return True
    return False
