"""Outcomes of checks, kept on disk by the content that they ran on, so that no later call makes A again."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.version import VERSION as RELEASE
from my_agent.workspace.atomic import replace_file

VERSION = 4
KEEP_SECONDS = 7 * 24 * 3600
_KEEP_OTHERS_SECONDS = 12 * 3600
"""For an outcome that is no pass, whose cause is likelier to lie outside the files."""
_TOOLS = ("python3", "node", "bun", "go", "cargo", "cc", "cmake", "java", "dotnet", "ruby", "php", "perl")
_PACKAGE_LISTS = (".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity", ".yarn-state.yml")
_NAMES_THE_CALL = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|INPUT|CI|GITLAB|BUILDKITE|CIRCLE|SSH|TMUX|VSCODE|PRE_COMMIT)_.*"
    r"|.*(SESSION_ID|_PID)|TMUX|INVOCATION_ID|JOURNAL_STREAM|HOSTNAME|WINDOWID"
)
"""Variables that differ in each CI job or terminal."""


def machine(root: Path, variables: Mapping[str, str]) -> object:
    """What a check's result may depend on besides the project's files and the names of its packages."""
    tools = filter(None, (shutil.which(name, path=variables.get("PATH")) for name in _TOOLS))
    lists = (root / "node_modules" / name for name in _PACKAGE_LISTS)
    return (
        sorted((name, value) for name, value in variables.items() if not _NAMES_THE_CALL.fullmatch(name)),
        [(os.path.realpath(tool), os.path.getsize(tool)) for tool in tools],
        [hashlib.sha256(file.read_bytes()).hexdigest() for file in lists if os.path.isfile(file)],
    )


@cache
def _codec() -> TypeAdapter[CheckOutcome]:
    return TypeAdapter(CheckOutcome)


class OutcomeCache:
    """Losing it costs only time, so no failure here is an error."""

    def __init__(self, folder: Path, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._folder = folder / f"v{VERSION}"

    def get(self, key: object) -> CheckOutcome | None:
        file = self._file(key)
        with contextlib.suppress(OSError, ValidationError):
            age, outcome = time.time() - file.stat().st_mtime, _codec().validate_json(file.read_bytes())
            if age < (KEEP_SECONDS if outcome.is_green else _KEEP_OTHERS_SECONDS):
                return outcome
        return None

    def put(self, key: object, outcome: CheckOutcome) -> None:
        with contextlib.suppress(OSError, ValueError):
            text = _codec().dump_json(outcome).decode()
            if self._redact(text) != text:  # A secret is never stored, and a redacted name would be another test's.
                return
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self._file(key), text.encode())
            for file in self._folder.iterdir():
                if file.stat().st_mtime < time.time() - KEEP_SECONDS:
                    file.unlink()

    def _file(self, key: object) -> Path:
        return self._folder / hashlib.sha256(json.dumps([RELEASE, key]).encode()).hexdigest()[:32]
