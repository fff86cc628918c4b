"""Following a workspace whose folder was renamed. Sessions, snapshots and memory are filed under its path."""

import json
import os
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.store.jsonl import JsonlWriter, read_lines
from my_agent.store.names import file_name
from my_agent.workspace.atomic import replace_file

_MAX_WITNESSES = 100
_LOG = "renames.log"


def remember(settings: Settings) -> None:
    """Record where the workspace's folder is now."""
    with suppress(OSError, ValueError, KeyError):
        file, path = _record(settings, settings.workspace), str(settings.workspace)
        known = json.loads(file.read_bytes()) if file.exists() else {}
        users = {*(known["users"] if known.get("path") == path else ()), settings.user}
        record = {"v": 1, "path": path, "users": sorted(users), "witnesses": sorted(_witnesses(settings.workspace))}
        if record != known:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(file, json.dumps(record).encode())


def follow(settings: Settings) -> None:
    """If the workspace was last seen under another path, file what it had there under its new one."""
    with suppress(OSError, ValueError, KeyError, UsageError):
        known = json.loads((file := _record(settings, settings.workspace)).read_bytes())
        old, new = known["path"], str(settings.workspace)
        if old == new or _witnesses(settings.workspace).isdisjoint(known["witnesses"]):
            return
        if os.path.exists(old) and os.path.realpath(old) != new and _record(settings, Path(old)).exists():
            return  # Another folder has been worked in there since.
        with closing(JsonlWriter(settings.runs_dir / _LOG)) as log:
            for user in known["users"]:
                for session in (settings.runs_dir / "sessions" / file_name(old, user)).glob("*.jsonl"):
                    _move(session, session.parent.with_name(file_name(new, user)) / session.name)
            for folder, ending in (("snapshots", ""), ("memory/projects", ".md")):
                _move(*(settings.data_dir / folder / (file_name(path) + ending) for path in (old, new)))
            log.append(json.dumps({"v": 1, "old": old, "new": new, "time": datetime.now(UTC).isoformat()}).encode())
        replace_file(file, json.dumps(known | {"path": new}).encode())


def place_now(runs_dir: Path, workspace: str, time: str) -> str:
    """The path of the folder that was at `workspace` at that time."""
    with suppress(OSError, ValueError, KeyError):
        for rename in map(json.loads, read_lines(runs_dir / _LOG)):
            if rename["old"] == workspace and time < rename["time"]:
                workspace, time = rename["new"], rename["time"]
    return workspace


def _record(settings: Settings, folder: Path) -> Path:
    """A rename keeps a folder's inode. The number of its device can differ after a restart."""
    return settings.data_dir / "workspaces" / f"{folder.stat().st_ino}.json"


def _witnesses(workspace: Path) -> set[str]:
    """What tells this folder from a later one, which often gets the inode of a deleted one. One match is enough."""
    found = (path.lstat() for path in (workspace, *islice(workspace.iterdir(), _MAX_WITNESSES)))
    return {f"{status.st_ino}-{status.st_mtime_ns}" for status in found}


def _move(source: Path, target: Path) -> None:
    """What an earlier folder at the new path has left there is kept under another name."""
    if source.exists():
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if target.exists():
            target.rename(target.with_name(f"{target.name}.{os.urandom(4).hex()}"))
        source.rename(target)
