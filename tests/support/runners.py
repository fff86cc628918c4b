"""Running a real test runner under a recorder."""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from my_agent.proof.recorder import Recorder


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text).lstrip("\n"))


def base_environment(**extra):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHONPATH"))}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**inherited, "PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **extra}


def run(root, command, environment):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["bash", "-c", command], cwd=root, env=environment, text=True, errors="replace", **pipes)


def record(root, command, files=None, variables=None, scratch=None, **options):
    """The results and the finished process."""
    write(root, files or {})
    base = base_environment(**variables or {})
    with tempfile.TemporaryDirectory(prefix="scratch ") as temporary:
        recorder = Recorder(command, root, Path(scratch or temporary), **options)
        process = run(root, command, base | recorder.environment(base))
        return recorder.read(process.stdout), process
