"""Logs for a bug report, kept out of the user's terminal: tracebacks, and the debug log."""

import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple


class Logs(NamedTuple):
    """The files to append to, and the redactor that all text passes first."""

    errors: Path | None = None
    debug: Path | None = None
    redact: Callable[[str], str] = str


_NO_LOGS = Logs()
logs: ContextVar[Logs] = ContextVar("logs", default=_NO_LOGS)


def log_failure(what: str, **facts: object) -> Path | None:
    """Log the exception that is being handled. Returns the file, if one was written."""
    return _append(logs.get().errors, what, exc_info=True, **facts)


def log_debug(what: str, **facts: object) -> None:
    """Add a record to the debug log, if that is on."""
    _append(logs.get().debug, what, pid=os.getpid(), **facts)


def _append(path: Path | None, what: str, **facts: object) -> Path | None:
    if path is None:
        return None
    import structlog

    processors: list[structlog.typing.Processor] = [
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        lambda _logger, _method, record: {key: _redacted(value) for key, value in record.items()},
        structlog.processors.JSONRenderer(),
    ]
    with suppress(OSError):  # A log that cannot be written must not stop the work.
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        with open(descriptor, "a", encoding="utf-8") as file:
            os.fchmod(descriptor, 0o600)
            structlog.wrap_logger(structlog.WriteLogger(file), processors).info(what, v=1, **facts)
        return path
    return None


def _redacted(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return value if isinstance(value, int | float | None) else logs.get().redact(str(value))
