"""A throwaway workspace with a real shell and real snapshots."""

import asyncio
import contextlib
import os
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest

from my_agent.copies.copy import reverted_copy
from my_agent.models.config import Sandboxing, ShellOptions, SnapshotOptions
from my_agent.models.evidence import Segment
from my_agent.process.sandbox import Sandbox
from my_agent.process.shell import Shell
from my_agent.process.spill import Spill
from my_agent.snapshots.store import Snapshots
from my_agent.workspace.layout import Layout

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


class Workbench:
    def __init__(self, folder: Path):
        self.folder, self.root, self.home = folder, folder / "ws", folder / "home"
        self.root.mkdir()
        self.home.mkdir()
        self.warnings = []
        self._open = []

    def layout(self, root=None, hidden=(), own=()):
        return Layout(root or self.root, self.folder / "spill", tuple(hidden), tuple(own))

    def shell(self, options=None, sandboxing=None, confined=True, **places):
        layout = self.layout(**places)
        spill = Spill(layout, lambda text: text.replace("s3cret", "[redacted]"))
        shell = Shell(layout, options or ShellOptions(), Sandbox(layout, sandboxing or Sandboxing()), spill)
        shell.confined = confined
        self._open.append(shell)
        return shell

    def snapshots(self, options=None, **places):
        made = Snapshots(
            self.layout(**places), self.folder / "store", options or SnapshotOptions(), self.warnings.append
        )
        self._open.append(made)
        return made

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def sh(self, script, cwd=None):
        """Run a command as the user would, outside the agent."""
        identity = {
            f"GIT_{who}_{what}": "t@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
        }
        variables = {"PATH": os.environ["PATH"], "HOME": str(self.home), **identity}
        done = subprocess.run(["bash", "-ec", script], cwd=cwd or self.root, env=variables, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    async def segment(self, snapshots, script):
        before = await snapshots.take()
        self.sh(script)
        return Segment(before=before, after=await snapshots.take(before))

    async def call(self, snapshots, script):
        """The segment that undo gets for a command: one between full snapshots."""
        before = await snapshots.take(ignored=True)
        first = snapshots.full[before]
        script() if callable(script) else self.sh(script)
        after = await snapshots.take(before, ignored=True)
        return Segment(before=first, after=snapshots.full[after])

    async def changes(self, snapshots, *scripts):
        return await snapshots.changes([await self.segment(snapshots, script) for script in scripts])

    async def aclose(self):
        for part in self._open:
            await part.aclose()


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    made = Workbench(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(made.home))
    for name in ("XDG_CACHE_HOME", "UV_CACHE_DIR", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"):
        monkeypatch.delenv(name, raising=False)
    yield made
    await made.aclose()


@contextlib.asynccontextmanager
async def copied(snapshots, changes=()):
    """The folder of a check's copy."""
    async with reverted_copy(snapshots, changes) as copy:
        yield copy.path


def picture(root: Path):
    """Every name below `root`, with its mode and its bytes or target."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = (mode, content)
    return found


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


async def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        await asyncio.sleep(0.02)
