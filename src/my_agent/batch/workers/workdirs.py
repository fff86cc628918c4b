"""The folders that hold copies: among the user's data, since every sandbox may write the temp and cache folders."""

import contextlib
import io
import tarfile
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from my_agent.copies.task import Source, make_copy
from my_agent.git.repository import find_repository
from my_agent.models.errors import UsageError, failing_as
from my_agent.models.settings import Settings
from my_agent.process.credentials import credentials_in
from my_agent.workspace.locks import locked
from my_agent.workspace.programs import temp_folders
from my_agent.workspace.removal import remove

MAX_ARCHIVE_BYTES = 500_000_000
_YOUNG_SECONDS = 60


class WorkDir:
    """The folder of one run: its copy of the workspace, and its own records."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = folder / "work"
        self.records = folder / "records"
        self.snapshots = folder / "snapshots"

    def log(self) -> bytes:
        return b"".join(path.read_bytes() for path in self.records.glob("run_*.jsonl"))


@contextlib.contextmanager
def new_workdir(data_dir: Path) -> Iterator[WorkDir]:
    copies = data_dir / "copies"
    with failing_as("Cannot make a copy in {path}: {why}.", copies):
        copies.mkdir(parents=True, exist_ok=True)
        _sweep(copies)
        workdir = WorkDir(Path(tempfile.mkdtemp(prefix="", dir=copies)))
    with locked(workdir.folder, wait=0):
        try:
            workdir.records.mkdir()
            yield workdir
        finally:
            remove(workdir.folder)


def _sweep(copies: Path) -> None:
    """Remove what a power cut left. A young folder may be about to be claimed."""
    for folder in copies.iterdir():
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - _YOUNG_SECONDS:
                with locked(folder, wait=0):
                    remove(folder)


def withheld(settings: Settings, source: Source, secret: Collection[Path]) -> list[Path]:
    """What no copy gets: the batch's secrets, key files, and the records of other runs."""
    records = (settings.runs_dir, settings.cache_dir, settings.data_dir)
    folder = source.folder
    keys = [folder / ".my-agent" / ".env", *credentials_in(folder)] if folder else []
    return [p for p in (*secret, *settings.hidden, *keys, *records) if not (folder and folder.is_relative_to(p))]


def pack(source: Source, settings: Settings, secret: Collection[Path]) -> bytes:
    """A copy as an archive, for a worker on another machine."""
    packed = io.BytesIO()

    def within_limit(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if packed.tell() + member.size > MAX_ARCHIVE_BYTES:
            raise UsageError(
                f"{source.folder} is larger than the {MAX_ARCHIVE_BYTES // 10**6} MB that can be sent to a worker. "
                "Name a git URL instead."
            )
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with (
        new_workdir(settings.data_dir) as workdir,
        tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive,
    ):
        archive.add(
            make_copy(source, workdir.work, withheld(settings, source, secret), alone=True), ".", filter=within_limit
        )
    return packed.getvalue()


def guards_for(workspaces: Iterable[Path]) -> tuple[Path, ...]:
    """The folders to keep read-only for originals that lie in a temp folder, which sandboxes may write.

    Each is guarded from the top, so that many need one mount.
    """
    places = {place for folder in workspaces for place in (folder, *find_repository(folder).folders)}
    temp = temp_folders()
    tops = (next((above for above in (place, *place.parents) if above.parent in temp), None) for place in places)
    return tuple(sorted({top for top in tops if top}))
