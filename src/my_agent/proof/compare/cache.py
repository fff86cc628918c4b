"""Outcomes of checks, kept on disk by the content that they ran on, so that one request's D is the next one's A."""

import contextlib
import hashlib
import json
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from my_agent.proof.compare.outcome import CheckOutcome
from my_agent.workspace.atomic import replace_file

VERSION = 2
KEEP_SECONDS = 12 * 3600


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
            if file.stat().st_mtime > time.time() - KEEP_SECONDS:
                return _codec().validate_json(file.read_bytes())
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
        return self._folder / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
