"""What does `verify` cost, in direct runs of the suite? Run: python -m benchmarks.cost FOLDER [--rounds N] [NAME ...]

FOLDER holds clones of projects in `cost.toml`, each under its name and with what its tests need installed.
Commits are checked out in them. Figures are CPU, with every descendant's, so this needs Linux."""

import argparse
import contextlib
import ctypes
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import median
from typing import NamedTuple

TARGETS = {"notes": 1.3, "fix": 3.0, "kept": 2.0}
COMMAND = Path(sys.executable).with_name("my-agent")
PR_SET_CHILD_SUBREAPER = 36


class Sample(NamedTuple):
    project: str
    commit: str
    suite: str


def timed(command: list[str], clone: Path, variables: dict[str, str]) -> tuple[float, str]:
    """The CPU seconds of a command that must succeed, and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=clone, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:  # Orphans count only once they are waited for.
            pass
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{clone.name}: {command} exited with {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def run_directly(sample: Sample, clone: Path, variables: dict[str, str]) -> float:
    """As the commit's author would, with warm caches and its files just saved."""
    listing = ["git", "diff", "-z", "--name-only", "--diff-filter=d", "HEAD^", "HEAD"]
    for name in timed(listing, clone, variables)[1].split("\0")[:-1]:
        (clone / name).touch()
    return timed(["bash", "-c", sample.suite], clone, variables)[0]


def one_round(sample: Sample, clone: Path, variables: dict[str, str]) -> dict[str, float]:
    """Each `verify` starts as on a new CI machine, with at most the kept results."""
    seconds, direct = {}, []
    with tempfile.TemporaryDirectory() as home:
        data = Path(home, "my-agent")

        def verify(kind: str, level: str, *flags: str) -> None:
            for folder in data.glob("*/"):
                if (kind, folder.name) != ("kept", "outcomes"):
                    shutil.rmtree(folder)
            command = [str(COMMAND), "verify", "--suite", sample.suite, "--output", "json", *flags]
            seconds[kind], output = timed(command, clone, variables | {"XDG_DATA_HOME": home, "XDG_STATE_HOME": home})
            proof = json.loads(output)["proof"]
            if proof["level"] != level or proof.get("unmeasured"):
                sys.exit(f"{clone.name}: {kind} should be {level}, with its gaps measured: {proof}")

        direct.append(run_directly(sample, clone, variables))
        note = clone / "A-NOTE.md"
        try:
            note.write_text("A note.\n")
            verify("notes", "unproven")
        finally:
            note.unlink()
        verify("fix", "proven", "--base", "HEAD^")
        verify("kept", "proven", "--base", "HEAD^")
        direct.append(run_directly(sample, clone, variables))
    return {"direct": median(direct)} | {kind: seconds[kind] / median(direct) for kind in TARGETS}


def measure(sample: Sample, clone: Path, rounds: int) -> dict[str, float]:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for commit in (f"{sample.commit}^", sample.commit):  # Whoever makes a change has built the code before it.
        subprocess.run(["git", "checkout", "--quiet", "--force", "--detach", commit], cwd=clone, check=True)
        run_directly(sample, clone, variables)
    each = [one_round(sample, clone, variables) for _ in range(rounds)]
    return {kind: median(figures[kind] for figures in each) for kind in each[0]}


def row(name: str, figures: dict[str, float]) -> str:
    direct = f"{figures['direct']:6.1f} s" if "direct" in figures else ""
    return f"{name:16}{direct:8}" + "".join(f"{figures[kind]:7.2f}×" for kind in TARGETS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_intermixed_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["sample"]
    print(f"{'':16}{'direct':>8}" + "".join(f"{kind:>8}" for kind in TARGETS))
    measured = []
    for sample in (Sample(**entry) for entry in listed):
        clone = args.folder.resolve() / sample.project.partition("/")[2]
        if clone.is_dir() and (not args.names or clone.name in args.names):
            measured.append(measure(sample, clone, args.rounds))
            print(row(clone.name, measured[-1]), flush=True)
    if not measured:
        sys.exit(f"{args.folder} holds no such clone.")
    medians = {kind: median(figures[kind] for figures in measured) for kind in TARGETS}
    print(row("median", medians), row("target", TARGETS), sep="\n")
    return int(any(medians[kind] > target for kind, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
