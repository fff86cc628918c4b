"""The whole command in large workspaces: python -m benchmarks.large_workspaces [PART ...]

The parts are write, memory, progress, size, verify and copies. Linux only. Exits 1 if one misses its target.
"""

import argparse
import asyncio
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from my_agent.app.runtime import Runtime
from my_agent.copies.copy import reverted_copy
from tests.support.model import call
from tests.support.project import Project
from tests.support.repository import commit, git

FILES, WRITES, ROUNDS, SOURCE_BYTES = 20_000, 100, 5, 8000
PEAK_MB, SILENT_SECONDS, TOTAL_MB = 150, 3.0, 100
ROOMY = {"max_iterations": 999, "context_window": 200_000, "planning": {"max_model_calls": 999}}


def fill(project: Project, files: int, size: int = 0) -> None:
    """Each file is one line, and then `size` bytes of real source."""
    source = Path(argparse.__file__).read_bytes()
    for number in range(files):
        content = f"VALUE = {number}\n".encode() + source[number * 10 :][:size]
        project.file(f"part{number // 400}/unit{number // 20}/file{number}.py", content)
    time.sleep(0.1)


def cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cpu(project: Project, *args: str, input: str | None = None) -> float:
    before = cpu_of_children()
    done = project.run(*args, input=input)
    assert done.returncode == 0, done.stdout + done.stderr
    return cpu_of_children() - before


def cpu_of_writes(project: Project, count: int, label: str) -> float:
    calls = [call("write", path=f"{label}{number}.txt", content=f"{number}\n") for number in range(count)]
    project.script({"executor": calls}, **ROOMY)
    seconds = cpu(project, "--prompt", "Write the files.")
    assert len(list(project.workspace.glob(f"{label}*"))) == count
    return seconds


def write(project: Project) -> bool:
    for size in (0, FILES):
        fill(project, size)
        cpu_of_writes(project, 1, f"warm{size}-")
        extra = cpu_of_writes(project, WRITES + 1, f"many{size}-") - cpu_of_writes(project, 1, f"one{size}-")
        print(f"CPU of a turn with one `write`, among {size:,} files: {extra / WRITES * 1000:.1f} ms")
    return True


def memory(project: Project) -> bool:
    peaks = []
    for kind, source in (("binary", "cat /dev/urandom"), ("text", "base64 /dev/urandom")):
        command = f"for n in $(seq 20); do {source} | head -c 25000000 > {kind}$n.dat; done"
        project.script({"executor": [call("bash", command=command, timeout=600)]})
        process, peak = project.start("-p", "Make the data."), 0
        while process.poll() is None:
            # Not ru_maxrss, which starts from this process's own peak.
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0]) if "VmHWM:" in status else peak
            time.sleep(0.01)
        assert process.returncode == 0 and len(list(project.workspace.glob(f"{kind}*"))) == 20
        peaks.append(peak * 1024 / 1e6)
        print(f"Peak memory when a command makes 20 {kind} files of 25 MB: {peaks[-1]:.0f} MB, target {PEAK_MB}")
    return max(peaks) < PEAK_MB


def progress(project: Project) -> bool:
    for number in range(24):
        project.file(f"data/part{number}.csv", os.urandom(12_500_000).hex())
    began = []

    def first_turn(_):
        began.append(time.monotonic())
        return call("write", path="a.txt", content="a")

    project.script({"executor": [first_turn]})
    process = project.start("-p", "Write a.txt.")
    told = [(time.monotonic() - began[0], line.strip()) for line in process.stderr if "data/" in line]
    assert process.wait() == 0
    for seconds, line in told:
        print(f"Beside 600 MB of data, after {seconds:.1f} s: {line}")
    return (told[0][0] if told else time.monotonic() - began[0]) < SILENT_SECONDS


def size(project: Project) -> bool:
    largest = 0.0
    for number in range(12):
        name = f"project{number // 4}"
        (project.root / name).mkdir(exist_ok=True)
        executor = [call("bash", command="head -c 30000000 /dev/urandom > data")]
        project.script({"executor": executor}, workspace=name, snapshots={"max_total_mb": TOTAL_MB})
        assert project.prompt()["files_changed"] == ["data"]
        stored = (project.settings().data_dir / "snapshots").glob("*/*")
        largest = max(largest, sum(path.stat().st_size for path in stored) / 1e6)
    print(f"Snapshots after 12 runs of 30 MB in 3 workspaces: at most {largest:.0f} MB, limit {TOTAL_MB}")
    return largest <= TOTAL_MB


def verify(project: Project) -> bool:
    """The check is one `grep`, which fails on the old code, so nearly all that is measured is `verify` itself."""

    def once(label: str) -> float:
        project.file("part0/unit0/file0.py", f"VALUE = 'new {label}'\n")
        return cpu(project, "verify", "--check", "grep -q new part0/unit0/file0.py")

    git(project.workspace, "init -q")
    medians = []
    for size in (0, SOURCE_BYTES):
        fill(project, 5000, size)
        project.file("part0/unit0/file0.py", "VALUE = 0\n")
        time.sleep(1)  # Git reads again each file that is as new as its index.
        commit(project.workspace)
        idle = statistics.median(cpu(project, "verify", "--hook", input="{}") for _ in range(ROUNDS))
        rounds = []
        for number in range(ROUNDS):
            (home := project.root / f"home-{size}-{number}").mkdir()
            project.env["HOME"] = str(home)
            first, later, before = once("first"), once("later"), cpu_of_children()
            subprocess.run(["cp", "-a", *project.workspace.glob("part*"), home], check=True)
            rounds.append((first, later, cpu_of_children() - before))
        first, later, plain_copy = map(statistics.median, zip(*rounds, strict=True))
        print(f"CPU of verify among 5,000 files of {f'{size:,} bytes' if size else 'one line'}:")
        print(f"  {first:.2f} s the first time, then {later:.2f} s (target 1 s)")
        print(f"  `cp -a` {plain_copy:.2f} s; idle hook {idle:.2f} s")
        medians.append(later)
    return max(medians) < 1


def copies(project: Project) -> bool:
    async def measure() -> tuple[list[float], list[float]]:
        snapshots, copies = [], []
        async with Runtime(project.settings()) as runtime:
            await runtime.snapshots.take()
            for number in range(ROUNDS + 1):
                project.file("part0/unit0/file0.py", f"VALUE = 'new {number}'\n")
                began = time.perf_counter()
                await runtime.snapshots.take()
                snapshots.append((between := time.perf_counter()) - began)
                async with reverted_copy(runtime.snapshots, []):
                    copies.append(time.perf_counter() - between)
        return snapshots, copies

    fill(project, 50_000)
    snapshots, copies = asyncio.run(measure())
    snapshot, later = statistics.median(snapshots[1:]), statistics.median(copies[1:])
    print(f"A copy of 50,000 files: {copies[0]:.1f} s the first time, then {later:.2f} s", end="; ")
    print(f"a snapshot {snapshot:.2f} s; {later / snapshot:.1f}x (target 6)")
    return later <= 6 * snapshot


def main(names: list[str]) -> int:
    parts = {part.__name__: part for part in (write, memory, progress, size, verify, copies)}
    met = []
    for name in names or parts:
        with tempfile.TemporaryDirectory() as folder, closing(Project(Path(folder))) as project:
            os.environ["HOME"] = str(project.home)
            met.append(parts[name](project))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
