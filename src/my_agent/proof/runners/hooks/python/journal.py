"""Writing what a runner does, line by line, so that a crash loses nothing."""

import contextlib
import functools
import json
import os
from json import dumps

# Bound now, since tests replace these with mocks and fake file systems.
from os import close, getpid, urandom, write
from os import open as open_file
from typing import Any

_SCRATCH = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND

with open(os.path.join(_SCRATCH, "settings.json")) as _file:
    SETTINGS = json.load(_file)
_real_path = functools.lru_cache(maxsize=None)(os.path.realpath)
_WANTED_FILES = set(map(_real_path, SETTINGS["files"]))


class Journal:
    running = False
    """While true, any other runner in this process was started by a test, and does not count."""
    used = False

    def __init__(self, runner: str) -> None:
        Journal.running = Journal.used = True
        self._process = getpid()
        self._path = os.path.join(_SCRATCH, "journals", f"{runner}-{urandom(8).hex()}")
        self._removed = _remove_additions()
        self.write("start", runner=runner)

    def write(self, event: str, **fields: Any) -> None:
        if getpid() != self._process:
            return
        try:
            descriptor = open_file(self._path, _APPEND, 0o644)
            try:
                write(descriptor, (dumps(dict(fields, event=event)) + "\n").encode())
            finally:
                close(descriptor)
        except OSError:
            # The tests go on, and a journal without its end is read as incomplete.
            self._process = 0

    def close(self, reached_end: bool, stopped_early: bool, can_list: bool = False) -> None:
        if reached_end:
            self.write("end", stopped_early=stopped_early, can_list=can_list)
        Journal.running = False
        # A script may go on to start another runner.
        for name, (ours, users) in self._removed.items():
            if os.environ.get(name) == users:
                os.environ[name] = ours

    def discard(self) -> None:
        self.close(reached_end=False, stopped_early=False)
        with contextlib.suppress(OSError):
            os.unlink(self._path)


def is_wanted(file: str, name: str = "") -> bool:
    """Whether a narrowed run includes this file or test. A name may have a class before, and parameters after."""
    function = name.partition("[")[0].rpartition(".")[2]
    return _real_path(file) in _WANTED_FILES and (not (name and SETTINGS["names"]) or function in SETTINGS["names"])


def is_marked_skipped(*parts: Any) -> bool:
    """Whether a test's class or function has one of unittest's decorators that skip it, or expect it to fail."""
    marks = "__unittest_skip__", "__unittest_expecting_failure__"
    return any(getattr(part, mark, False) for part in parts for mark in marks)


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"[:20_000]
    except Exception:
        return type(error).__name__


def _remove_additions() -> Any:
    """Tests, and the runners that they start, see the environment as the user set it."""
    before = dict(os.environ)
    for name, piece, separator in SETTINGS["added"]:
        padded = separator + os.environ.get(name, "") + separator
        rest = padded.replace(separator + piece + separator, separator)
        if rest == separator:
            del os.environ[name]
        elif rest != padded:
            os.environ[name] = rest[1:-1]
    return {name: (value, os.environ.get(name)) for name, value in before.items() if os.environ.get(name) != value}
