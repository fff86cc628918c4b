"""Editing text in `$VISUAL` or `$EDITOR`."""

import asyncio
import os
import shlex
import tempfile
from pathlib import Path

from textual.app import App, SuspendNotSupported

from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.workspace.programs import search_path
from my_agent.workspace.text import read_text

MAX_BYTES = 8_000_000


async def edit(app: App[int], text: str, name: str = "request.md") -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text(text, encoding="utf-8")
        try:
            # A run goes on meanwhile; the batch keeps it from painting.
            with app.batch_update(), app.suspend():
                status = await _run(editor, path)
        except SuspendNotSupported:
            raise UsageError(tr("This terminal cannot be handed to an editor.")) from None
        app.refresh(layout=True)
        if status:
            raise UsageError(tr("The editor ({editor}) failed: {cause}", editor=editor, cause=status))
        return read_text(path, MAX_BYTES).removesuffix("\n")


async def _run(editor: str, path: Path) -> int | Exception:
    """Run the editor. A failure is returned, since `App.suspend` keeps the terminal after an exception."""
    try:
        variables = os.environ | {"PATH": search_path(Path.cwd())}
        process = await asyncio.create_subprocess_exec(*shlex.split(editor), path, env=variables)
    except (OSError, ValueError) as error:
        return error
    return await process.wait()
