"""The folders that hold copies: among the user's data, since every sandbox may write the temp and cache folders."""

import contextlib
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from my_agent.git.repository import find_repository
from my_agent.models.errors import UsageError
from my_agent.workspace.locks import locked
from my_agent.workspace.programs import temp_folders
from my_agent.workspace.removal import remove

_YOUNG_SECONDS = 60


@dataclass(frozen=True)
class WorkDir:
    """The folder of one run: its copy of the workspace, and its own records."""

    folder: Path

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def records(self) -> Path:
        return self.folder / "records"

    @property
    def snapshots(self) -> Path:
        return self.folder / "snapshots"

    def log(self) -> bytes:
        return b"".join(path.read_bytes() for path in self.records.glob("run_*.jsonl"))


@contextlib.contextmanager
def new_workdir(data_dir: Path) -> Iterator[WorkDir]:
    copies = data_dir / "copies"
    try:
        copies.mkdir(parents=True, exist_ok=True)
        _sweep(copies)
        workdir = WorkDir(Path(tempfile.mkdtemp(prefix="", dir=copies)))
    except OSError as error:
        raise UsageError(f"Cannot make a copy in {copies}: {error.strerror}.") from None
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


def guards_for(workspaces: Iterable[Path]) -> tuple[Path, ...]:
    """Sandboxes may write the temp folders. An original in one is guarded from the top, so that many need one mount."""
    places = {place for folder in workspaces for place in (folder, *find_repository(folder).folders)}
    temp = temp_folders()
    tops = (next((above for above in (place, *place.parents) if above.parent in temp), None) for place in places)
    return tuple(sorted({top for top in tops if top}))
