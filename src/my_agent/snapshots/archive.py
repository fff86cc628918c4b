"""The snapshot database: one SQLite file of contents and folder listings, each under its digest.

It is no git directory, because starting git around every call would cost more than the rest of a turn.
"""

import hashlib
import json
import os
import shutil
import sqlite3
import tempfile
import time
import zlib
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from isal import isal_zlib

from my_agent.i18n import msg
from my_agent.snapshots.entries import DIGEST_LENGTH, FILE, LINK, TreeEntry, decode_tree, digest_of, encode_tree
from my_agent.workspace.locks import locked

FORMAT = 1
_SCHEMA = f"""
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE objects (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE snapshots (id TEXT PRIMARY KEY, day INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE folders (key BLOB PRIMARY KEY, tree TEXT NOT NULL, notes TEXT NOT NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
# A store from an earlier release may lack these tables, and that release passes over them.
_LATER_TABLES = """
    CREATE TABLE IF NOT EXISTS transitions (old TEXT, new TEXT, facts TEXT, PRIMARY KEY (old, new));
    CREATE TABLE IF NOT EXISTS times (path BLOB, digest TEXT, ns INTEGER, PRIMARY KEY (path, digest)) WITHOUT ROWID;
"""
# Another process may be storing a large workspace for the first time.
_PATIENCE_SECONDS = 300
DAY_SECONDS = 86_400
_SIZE_PRAGMAS = ("page_count", "freelist_count", "page_size")
_PIECE = 1 << 20


class SnapshotError(Exception):
    """A snapshot could not be taken or used. The message names the cause."""


class MissingError(SnapshotError):
    """The archive lacks something that was asked for."""


class Moved(NamedTuple):
    """An ignored file or folder that went from `source` to `target`. The other two are entries."""

    source: str
    target: str
    entry: str
    """As it arrived."""
    replacement: str | None = None
    """The file that took its old place, as releases that kept no ignored files recorded it."""


class GitStep(NamedTuple):
    """Git brought a file from one commit's entry to another's."""

    path: str
    old: str | None
    new: str | None
    clean: bool
    """The file held no uncommitted work."""


class Transition(NamedTuple):
    """What happened between two snapshots that their contents do not show."""

    moves: Sequence[Moved] = ()
    steps: Sequence[GitStep] = ()


class Archive:
    """One open database. Several processes may use it at once, but not several threads."""

    def __init__(self, file: Path) -> None:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = file.parent
        # Opening and closing the file itself would drop the locks of this process's other connections.
        if not file.exists():
            file.touch(0o600)
        self._db = sqlite3.connect(file, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            with locked(file.parent):  # SQLite does not wait its turn to change the journal mode.
                version = self._db.execute("PRAGMA user_version").fetchone()[0]
                if version == 0:
                    self._db.executescript(_SCHEMA)
                elif version != FORMAT:
                    raise SnapshotError(
                        msg(
                            "{path} has format {version}, from a later release. Upgrade my-agent.",
                            path=file,
                            version=version,
                        )
                    )
                self._db.executescript(_LATER_TABLES)
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute(f"PRAGMA journal_size_limit = {16 * _PIECE}")
        except BaseException:
            self._db.close()
            raise

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction: all or nothing, and with no other process pruning meanwhile."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def put(self, digest: str, data: bytes) -> None:
        """Store content under its digest. ISA-L writes zlib's format several times as fast."""
        if self._db.execute("SELECT 1 FROM objects WHERE digest = ?", (digest,)).fetchone():
            return
        if len(data) <= _PIECE:
            self._db.execute("INSERT OR IGNORE INTO objects VALUES (?, ?)", (digest, isal_zlib.compress(data, 1)))
        else:  # zlib and SQLite would each make two more copies of the whole.
            self.put_pieces(data[at : at + _PIECE] for at in range(0, len(data), _PIECE))

    def put_pieces(self, pieces: Iterable[bytes]) -> str:
        """Store content that is too large to hold, and return its digest."""
        hashed, packer = hashlib.sha256(), isal_zlib.compressobj(1)
        with tempfile.TemporaryFile(dir=self._folder) as packed:
            for piece in pieces:
                hashed.update(piece)
                packed.write(packer.compress(piece))
            packed.write(packer.flush())
            digest = hashed.hexdigest()[:DIGEST_LENGTH]
            added = self._db.execute("INSERT OR IGNORE INTO objects VALUES (?, zeroblob(?))", (digest, packed.tell()))
            if added.rowcount:
                packed.seek(0)
                with self._db.blobopen("objects", "data", added.lastrowid or 0) as blob:
                    shutil.copyfileobj(packed, blob)
        return digest

    def get(self, digest: str) -> bytes:
        return zlib.decompress(self._object("data", digest))

    def is_larger(self, digest: str, limit: int) -> bool:
        return any(size > limit for size in accumulate(map(len, self.pieces(digest))))

    def pieces(self, digest: str) -> Iterator[bytes]:
        """The content, without ever holding all of it."""
        unpacker = zlib.decompressobj()
        with self._db.blobopen("objects", "data", self._object("rowid", digest), readonly=True) as blob:
            while packed := unpacker.unconsumed_tail or blob.read(_PIECE):
                yield unpacker.decompress(packed, _PIECE)
        if not unpacker.eof:
            raise zlib.error("the data ends too soon")

    def _object(self, column: str, digest: str) -> Any:
        row = self._db.execute(f"SELECT {column} FROM objects WHERE digest = ?", (digest,)).fetchone()
        if row is None:
            raise MissingError(
                msg(
                    "That snapshot is no longer kept: it is older than snapshots.keep_days, "
                    "made room under snapshots.max_total_mb, or was deleted."
                )
            )
        return row[0]

    def put_tree(self, entries: dict[str, str]) -> str:
        data = encode_tree(entries)
        digest = digest_of(data)
        self.put(digest, data)
        return digest

    def tree(self, digest: str | None) -> dict[str, str]:
        return decode_tree(self.get(digest)) if digest else {}

    def put_transition(self, old: str, new: str, transition: Transition) -> None:
        self._db.execute("INSERT OR REPLACE INTO transitions VALUES (?, ?, ?)", (old, new, json.dumps(transition)))

    def transition(self, old: str, new: str) -> Transition:
        row = self._db.execute("SELECT facts FROM transitions WHERE old = ? AND new = ?", (old, new)).fetchone()
        moves, steps = json.loads(row[0]) if row else ((), ())
        return Transition([Moved(*move) for move in moves], [GitStep(*step) for step in steps])

    def put_time(self, path: str, digest: str, ns: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO times VALUES (?, ?, ?)", (os.fsencode(path), digest, ns))

    def ignored_time(self, path: str, digest: str) -> int | None:
        """When an ignored file first had this content. None for any other file."""
        query = "SELECT ns FROM times WHERE path = ? AND digest = ?"
        row = self._db.execute(query, (os.fsencode(path), digest)).fetchone()
        return row[0] if row else None

    def has_snapshot(self, id: str) -> bool:
        return self._db.execute("SELECT 1 FROM snapshots WHERE id = ?", (id,)).fetchone() is not None

    def keep(self, id: str) -> None:
        """Count this snapshot's age from today."""
        self._db.execute(
            "INSERT INTO snapshots VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET day = excluded.day"
            " WHERE day < excluded.day",
            (id, _today()),
        )

    def recall(self, key: bytes) -> tuple[str, str] | None:
        """A folder's last tree, and the notes that save the next process from reading its files again."""
        row = self._db.execute("SELECT tree, notes FROM folders WHERE key = ?", (key,)).fetchone()
        return (row[0], row[1]) if row else None

    def remember(self, key: bytes, tree: str, notes: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO folders VALUES (?, ?, ?)", (key, tree, notes))

    def size(self) -> int:
        pages, free, each = (self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in _SIZE_PRAGMAS)
        return int((pages - free) * each)

    def prune(self, keep_days: int) -> None:
        """Drop old snapshots and all that only they hold. Ages are whole days, so it searches once a day at most."""
        with self.writing():
            if not self._db.execute("DELETE FROM snapshots WHERE day < ?", (_today() - keep_days,)).rowcount:
                return
            self._drop_unused()
        self._db.executescript("PRAGMA incremental_vacuum")

    def shrink(self, size: int, spared: Container[str]) -> None:
        """Drop the oldest snapshots until the rest fit in `size` bytes, or only `spared` are left."""
        with self.writing():
            by_age = "SELECT id FROM snapshots JOIN objects ON digest = id ORDER BY day, objects.rowid"
            waiting = [row for row in self._db.execute(by_age) if row[0] not in spared]
            while waiting and self.size() > size:
                count = len(waiting) // 4 + 1  # Each round reads every tree.
                self._db.executemany("DELETE FROM snapshots WHERE id = ?", waiting[:count])
                del waiting[:count]
                self._drop_unused()
        self._db.executescript("PRAGMA incremental_vacuum")

    def _drop_unused(self) -> None:
        kept = "(SELECT id FROM snapshots)"
        self._db.execute(f"DELETE FROM transitions WHERE old NOT IN {kept} OR new NOT IN {kept}")
        trees, contents = self._in_use()
        unused = [row for row in self._db.execute("SELECT digest FROM objects") if row[0] not in trees]
        self._db.executemany("DELETE FROM objects WHERE digest = ?", (r for r in unused if r[0] not in contents))
        self._db.execute("DELETE FROM times WHERE digest NOT IN (SELECT digest FROM objects)")
        stale = [(key,) for key, tree in self._db.execute("SELECT key, tree FROM folders") if tree not in trees]
        self._db.executemany("DELETE FROM folders WHERE key = ?", stale)

    def close(self) -> None:
        self._db.close()

    def _in_use(self) -> tuple[set[str], set[str]]:
        trees, contents = set[str](), set[str]()
        pending = [id for (id,) in self._db.execute("SELECT id FROM snapshots")]
        while pending:
            if (tree := pending.pop()) not in trees:
                trees.add(tree)
                for entry in map(TreeEntry.parse, self.tree(tree).values()):
                    if entry.is_folder:
                        pending.append(entry.digest)
                    elif entry.kind in (FILE, LINK):
                        contents.add(entry.digest)
        for pair in self._db.execute("SELECT old, new FROM transitions").fetchall():
            moves, steps = self.transition(*pair)
            texts = (*(move.replacement for move in moves), *(text for step in steps for text in (step.old, step.new)))
            contents.update(TreeEntry.parse(text).digest for text in texts if text)
        return trees, contents


def _today() -> int:
    return int(time.time() // DAY_SECONDS)
