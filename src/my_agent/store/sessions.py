"""Session logs: one small file for each session, in a folder for each workspace and user."""

import copy
import json
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from my_agent.i18n import msg
from my_agent.models.errors import UsageError, os_reason
from my_agent.models.messages import clean
from my_agent.ports import Warn
from my_agent.store.events import MemoryLog, RunLog
from my_agent.store.jsonl import BusyError, JsonlWriter, lock_path, read_lines
from my_agent.store.names import file_name
from my_agent.store.redaction import Redactor, redact_data
from my_agent.store.session_tree import Began, Entry, SessionTree

VERSION = 1
# Ids are looked up again, so they are stored as they are.
FREE_TEXT = ("memory", "title", "label", "text", "compaction")
_ENTRY = TypeAdapter[Entry](Entry)


class SessionSummary(NamedTuple):
    id: str
    title: str
    runs: int
    forked_from: str | None
    updated: float


class SessionLog:
    """One open session. Entries wait in memory until it holds something, so that an empty one leaves no file."""

    def __init__(self, store: "SessionStore", tree: SessionTree, writer: RunLog | None, stored: bool) -> None:
        self.tree = tree
        self._store = store
        self._writer = writer
        self._waiting: list[Entry] = [] if stored else [tree.began]
        self._stored = stored
        self._closed = False

    def add(self, entry: Entry) -> None:
        if self._closed:
            raise UsageError(f"Session {self.tree.began.id} is closed.")
        self.tree.apply(entry)
        self._waiting.append(entry)
        if self._stored or not self.tree.empty:
            self._writer = self._writer or self._store.lock(self.tree.began.id)
            self._stored = True
            while self._waiting:
                self._writer.append(self._store.encode(self._waiting.pop(0)))

    def close(self) -> None:
        if self._writer and not self._closed:
            with closing(self._writer):
                if not self._stored:
                    self._store.remove(self.tree.began.id)
        self._closed = True


class SessionStore:
    """The sessions of one user in one workspace."""

    def __init__(self, runs_dir: Path, workspace: Path, user: str, redact: Redactor, warn: Warn) -> None:
        self._root = runs_dir / "sessions"
        self._workspace = workspace
        self._user = user
        self._redact = redact
        self._warn = warn

    @property
    def directory(self) -> Path:
        return self._root / file_name(str(self._workspace), self._user)

    def for_user(self, user: str) -> Self:
        other = copy.copy(self)
        other._user = user  # noqa: SLF001 - our own class
        return other

    def path(self, id: str) -> Path:
        return self.directory / f"{file_name(id)}.jsonl"

    def new(self, began: Began) -> SessionLog:
        """A new session, for an id that nobody else can know."""
        return SessionLog(self, SessionTree(began), None, stored=False)

    def open(self, began: Began) -> SessionLog:
        """Lock the session with this id and read it; if there is none, it begins so."""
        writer = self.lock(began.id)
        try:
            tree = self.read(began.id)
        except UsageError:
            writer.close()
            raise
        return SessionLog(self, tree or SessionTree(began), writer, stored=tree is not None)

    def lock(self, id: str) -> RunLog:
        try:
            return JsonlWriter(self.path(id))
        except BusyError:
            raise BusyError(
                f"Session {id} is open in another my-agent process. Close it there, or start a new session."
            ) from None

    def read(self, id: str) -> SessionTree | None:
        return self._read(self.path(id), id)

    def summaries(self) -> list[SessionSummary]:
        """The sessions, newest first."""
        found = []
        for path in self._logs():
            try:
                if (tree := self._read(path)) and (began := tree.began).id:
                    title, updated = self._redact(tree.title), self._updated(path)
                    found.append(SessionSummary(began.id, title, len(tree.nodes), began.forked_from, updated))
            except FileNotFoundError:
                pass  # Another process has just deleted it.
            except UsageError as error:
                self._warn(str(error))
        return sorted(found, key=lambda summary: -summary.updated)

    def find(self, ref: str) -> str:
        """The id of the session that has this id, this title, or an id that begins so."""
        if self.read(ref):
            return ref
        summaries = self.summaries() if ref else []
        found = [s.id for s in summaries if s.title == ref] or [s.id for s in summaries if s.id.startswith(ref)]
        if not found:
            problem = msg("There is no session {name!r} for this user in {folder}.", name=ref, folder=self._workspace)
            raise UsageError(problem)
        if len(found) > 1:
            raise UsageError(
                msg(
                    "{name!r} matches {n} sessions, such as {one} and {other}.",
                    name=ref,
                    n=len(found),
                    one=found[0],
                    other=found[1],
                )
            )
        return found[0]

    def delete(self, id: str) -> set[str]:
        """Delete a session, and return those of its runs that no other session is built on."""
        with closing(self.lock(id)):
            tree = self.read(id)
            others = (self._read(path) for path in self._logs() if path != self.path(id))
            unused = set(tree.nodes if tree else ()) - {run for other in others if other for run in other.nodes}
            self.remove(id)
        (self.directory / "index").unlink(missing_ok=True)  # Releases up to 0.2.0 kept every title there too.
        return unused

    def remove(self, id: str) -> None:
        """Delete a session's files. The caller holds its lock."""
        self.path(id).unlink(missing_ok=True)
        lock_path(self.path(id)).unlink(missing_ok=True)

    def encode(self, entry: Entry) -> bytes:
        data = entry.model_dump(mode="json", exclude_none=True)
        data |= {key: redact_data(data[key], self._redact) for key in FREE_TEXT if key in data}
        return clean(json.dumps({"v": VERSION, **data}, ensure_ascii=False, separators=(",", ":"))).encode()

    def _read(self, path: Path, id: str = "") -> SessionTree | None:
        """A session's tree, from its log. `id` lets one whose first line is damaged open all the same."""
        try:
            decoded = [_decode(line, path) for line in read_lines(path)]
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UsageError(msg("Cannot read {path}: {why}.", path=path, why=os_reason(error))) from None
        entries = [entry for entry in decoded if entry]
        if len(entries) < len(decoded):
            self._warn(f"Skipped {len(decoded) - len(entries)} damaged line(s) in {path}.")
        if not entries:
            return None
        tree = SessionTree(entries[0] if isinstance(entries[0], Began) else Began(id=id, date=""))
        for entry in entries:
            tree.apply(entry)
        return tree

    def _logs(self) -> list[Path]:
        return list(self.directory.glob("*.jsonl"))

    def _updated(self, path: Path) -> float:
        return path.stat().st_mtime


class MemorySessionStore(SessionStore):
    """A session store with nothing on disk: sessions last as long as the process."""

    def __init__(self, workspace: Path, user: str, redact: Redactor, warn: Warn) -> None:
        super().__init__(Path(), workspace, user, redact, warn)
        self._trees: dict[Path, tuple[SessionTree, float]] = {}

    def new(self, began: Began) -> SessionLog:
        return self.open(began)

    def open(self, began: Began) -> SessionLog:
        log = super().open(began)
        self._trees[self.path(began.id)] = (log.tree, time.time())
        return log

    def lock(self, id: str) -> RunLog:
        return MemoryLog(maxlen=0)

    def remove(self, id: str) -> None:
        self._trees.pop(self.path(id), None)

    def _updated(self, path: Path) -> float:
        return self._trees[path][1]

    def _read(self, path: Path, id: str = "") -> SessionTree | None:
        return self._trees[path][0] if path in self._trees else None

    def _logs(self) -> list[Path]:
        return [path for path, (tree, _) in self._trees.items() if path.parent == self.directory and not tree.empty]


def _decode(line: bytes, path: Path) -> Entry | None:
    try:
        record = json.loads(line)
        if record["v"] > VERSION:
            raise UsageError(f"{path} was written by a later my-agent. Upgrade to open this session.")
        return _ENTRY.validate_python(record)
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
