"""Memory across sessions: one Markdown file for each user, and one for each project."""

import os
import re
from pathlib import Path
from typing import Literal

from my_agent.i18n import msg
from my_agent.models.errors import UsageError, failing_as
from my_agent.models.messages import clean
from my_agent.models.settings import Settings
from my_agent.ports import Warn
from my_agent.store.jsonl import lock_path
from my_agent.store.names import file_name
from my_agent.store.redaction import Redactor, secrets_in
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.locks import locked
from my_agent.workspace.text import read_text

Scope = Literal["user", "project"]
SCOPES: tuple[Scope, ...] = ("user", "project")
VERSION = 1
MAX_BYTES = 16_000
MAX_FILE_BYTES = 4 * MAX_BYTES  # Room for UTF-16, and for a person who writes more than the tool may.
LOCK_SECONDS = 10
MARKER = re.compile(r"<!-- *my-agent memory v(\d{1,9}) *-->\n*")


class Memory:
    def __init__(self, settings: Settings, redact: Redactor | None = None) -> None:
        self._settings = settings
        self._redact = redact or Redactor(secrets_in(settings.variables))

    def path(self, scope: Scope) -> Path:
        owner = self._settings.user if scope == "user" else str(self._settings.workspace)
        return self._settings.data_dir / "memory" / f"{scope}s" / f"{file_name(owner)}.md"

    def read(self, scope: Scope) -> str:
        path = self.path(scope)
        text = read_text(path, MAX_FILE_BYTES) if os.path.exists(path) else ""
        if (marker := MARKER.search(text)) and int(marker[1]) > VERSION:
            raise UsageError(f"{path} was written by a later my-agent.")
        return MARKER.sub("", text).strip()

    def copy(self, warn: Warn) -> str:
        """Both memories, as a session gives them to the model."""
        sections = []
        for scope in SCOPES:
            try:
                if text := self.read(scope):
                    sections.append(f"# Memory about the {scope}\n\n{text}")
            except UsageError as error:
                warn(msg("{why} This memory is left out.", why=error))
        return "\n\n".join(sections)

    def write(self, scope: Scope, text: str, replaces: str | None = None) -> None:
        """Add an entry, or put it in place of the one line that holds `replaces`. Empty text removes that line."""
        if not self._settings.persist:
            raise UsageError("Nothing is saved under --no-session. The session scope still works.")
        path = self.path(scope)
        with failing_as("Cannot write {path}: {why}.", path), locked(lock_path(path), create=True, wait=LOCK_SECONDS):
            old = self.read(scope)
            new = _edited(old, " ".join(self._redact(clean(text)).split()), (replaces or "").strip())
            if len(new.encode()) > max(MAX_BYTES, len(old.encode())):
                raise UsageError(f"The {scope} memory is full ({MAX_BYTES:,} bytes). Replace or forget entries.")
            replace_file(path.resolve(), f"<!-- my-agent memory v{VERSION} -->\n\n{new}\n".encode())


def _edited(memory: str, text: str, replaces: str) -> str:
    lines = memory.split("\n") if memory else []
    entry = f"- {text.removeprefix('- ')}"
    if not replaces:
        return memory if entry in lines else "\n".join([*lines, entry])
    found = [n for n, line in enumerate(lines) if replaces in line]
    found = [n for n in found if lines[n].removeprefix("- ") == replaces.removeprefix("- ")][:1] or found
    if len(found) != 1:
        raise UsageError(f"`replaces` must match one line, and it matches {len(found)}. The memory:\n{memory}")
    lines[found[0] : found[0] + 1] = [entry] if text else []
    return "\n".join(lines)
