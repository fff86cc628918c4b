"""What does `verify` say about real commits? Run: python -m benchmarks.real_commits FOLDER [WORD ...]

FOLDER holds a clone of each project in `real_commits.toml`, under the project's name. Commits are checked out in them,
and untracked files are deleted. Words pick the projects whose name contains them all. Needs git, node and Go 1.21.
Each result is kept in FOLDER/results, and a commit that has one is not run again."""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MOST_FALSE_ALARMS = 0.03
MOST_IN_DOUBT = 0.05
TOOLS = Path(sys.executable).parent


@dataclass(frozen=True)
class Sample:
    project: str
    last: str
    count: int
    paths: list[str]
    suite: str
    npm: list[str] = field(default_factory=list)
    changed: dict[str, str] = field(default_factory=dict)


def git(clone: Path, *args: str) -> str:
    return subprocess.run(["git", *args], cwd=clone, check=True, capture_output=True, text=True).stdout


def commits(sample: Sample, clone: Path) -> list[str]:
    return git(clone, "rev-list", "--no-merges", f"-{sample.count}", sample.last, "--", *sample.paths).split()


def install(packages: list[str], clone: Path) -> None:
    """Beside the clone first, so that its own manifest neither adds to them nor changes."""
    if packages and not (clone / "node_modules").exists():
        with tempfile.TemporaryDirectory(dir=clone.parent) as folder:
            quietly = ["--silent", "--ignore-scripts", "--legacy-peer-deps"]
            subprocess.run(["npm", "install", "--prefix", folder, *quietly, *packages], check=True)
            Path(folder, "node_modules").rename(clone / "node_modules")


def verify(sample: Sample, clone: Path, commit: str) -> str:
    install(sample.npm, clone)
    git(clone, "checkout", "--force", "--detach", commit)
    git(clone, "clean", "-fdx", "--exclude=/node_modules")
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.json")
        config.write_text(json.dumps({"event_store": {"directory": "runs"}}))
        command = ["verify", "--base", f"{commit}^", "--suite", sample.suite, "--output", "json", "--config", config]
        own = {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(
            [TOOLS / "my-agent", *command], cwd=clone, env=os.environ | own, capture_output=True, text=True
        )
    if not done.stdout:
        sys.exit(f"{sample.project} {commit}: {done.stderr}")
    return done.stdout


def result_of(sample: Sample, clone: Path, commit: str) -> dict[str, Any]:
    kept = clone.parent / "results" / f"{clone.name}-{commit[:7]}.json"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(verify(sample, clone, commit), "utf-8")
    result: dict[str, Any] = json.loads(kept.read_text("utf-8"))
    return result


def facts(result: dict[str, Any]) -> list[str]:
    proof = result["proof"]
    holds = {
        "finding": result["findings"],
        "proven": proof["level"] == "proven",
        "broken": proof["broken"],
        "check failed": result["reason"] == "check_failed",
        "in doubt": proof.get("doubts"),
        "not known": proof["not_known"],
        "gaps": proof.get("gaps"),
        "not measured": proof.get("unmeasured"),
        "proof lost": proof["fixed"] and proof.get("why") == "tests_miss_the_change",
        str(proof.get("why")): proof.get("why"),
    }
    return [name for name, fact in holds.items() if fact]


def main(folder: Path, words: list[str]) -> int:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["sample"]
    tallies = {"kept": Counter[str](), "changed": Counter[str]()}
    for sample in (Sample(**entry) for entry in listed):
        if not all(word in sample.project for word in words):
            continue
        clone = folder / sample.project.partition("/")[2]
        for commit in commits(sample, clone):
            result = result_of(sample, clone, commit)
            label = "changed" if commit[:7] in sample.changed else "kept"
            tallies[label].update(["commits", *facts(result)])
            print(f"{clone.name} {commit[:7]} {label:7} {', '.join(facts(result))}", flush=True)
            for finding in result["findings"]:
                print(f"    {finding['kind']}: {finding['detail']}")
            for gap in result["proof"].get("gaps", ()):
                print(f"    {gap['kind']}: {gap['path']}:{gap['line']} {gap['detail']}")
            for doubt in result["proof"].get("doubts", ()):
                print(f"    {doubt['kind']}: {doubt['cause']}")
    for label, tally in tallies.items():
        print(f"Expectations {label}: " + ", ".join(f"{fact} {n}" for fact, n in tally.items()))
    kept = tallies["kept"]
    limits = {"finding": MOST_FALSE_ALARMS, "in doubt": MOST_IN_DOUBT}
    return int(not kept or any(kept[fact] > share * kept["commits"] for fact, share in limits.items()))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]) if sys.argv[1:] else __doc__)
