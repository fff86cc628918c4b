"""What does each command cost, at the usual size and ten times it? Run: python -m benchmarks.commands

Figures are CPU seconds of a whole process with its children, through the command line, the library and the interface.
The model is a script on loopback. Exits 1 if a command grows faster than its work."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from tests.support.model import Reply
from tests.support.project import COMMAND, Project
from tests.support.repository import FIXED, commit, start
from tests.support.terminal import Terminal

FILES, EDITS, RUNS = 1000, 15, 30
MOST_GROWTH = 10
ANSWER = "Every file is edited."


def cpu(work: Callable[[], object]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def script(project: Project, edits: int, old: str, new: str) -> None:
    """A run that reads and edits one file in each turn."""
    paths = [f"part{n // 100}/module{n}.py" for n in range(edits)]
    turns = [[("read", {"path": path}), ("edit", {"path": path, "old_text": old, "new_text": new})] for path in paths]
    project.script({"executor": [*(Reply(calls=calls) for calls in turns), ANSWER, ANSWER]}, context_window=1_000_000)


def commands(project: Project, size: int) -> Iterator[tuple[str, Callable[[], object]]]:
    def command(*words: str) -> Callable[[], object]:
        return lambda: project.run(*words).check_returncode()

    def library(code: str) -> Callable[[], object]:
        words = [sys.executable, "-c", f"import my_agent; {code}"]
        return lambda: subprocess.run(words, env=project.env, cwd=project.root, check=True)

    def interface(*words: str, typed: str = "") -> Callable[[], object]:
        def until_the_outcome_shows() -> None:
            with closing(Terminal([COMMAND, *words, *filter(None, [typed])], project.env, project.workspace)) as shown:
                shown.expect("Not proven", seconds=300)

        return until_the_outcome_shows

    for n in range(FILES * size):
        project.file(f"part{n // 100}/module{n}.py", f"FIRST = {n}\n" + "def f(n):\n    return n + 1\n\n\n" * 30)
    start(project)
    library(f"[my_agent.run('Hello.', plan='never') for _ in range({RUNS * size})]")()

    script(project, EDITS * size, "FIRST", "SECOND")
    yield "--prompt", command("--prompt", "Edit them.")
    for words in ("runs", "replay last", "report last -o report.html", "undo last", "redo last"):
        yield words.split()[0], command(*words.split())
    yield "library: replay", library("my_agent.replay()")
    yield "interface: -c", interface("-c")
    script(project, EDITS * size, "SECOND", "THIRD")
    yield "library: run", library("assert my_agent.run('Edit them.').exit_code == 0")
    script(project, EDITS * size, "THIRD", "FOURTH")
    yield "interface: a run", interface("--mode", "autonomous", typed="Edit them.")
    commit(project.workspace)
    project.file("sums.py", FIXED)
    yield "verify", command("verify")
    yield "library: verify", library("assert my_agent.verify().exit_code == 0")


def measure(size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, closing(Project(Path(folder))) as project:
        return {name: cpu(work) for name, work in commands(project, size)}


def main() -> int:
    usual, large = measure(1), measure(10)
    for name in usual:
        print(f"{name:18}{usual[name]:7.2f} s{large[name]:7.2f} s{large[name] / usual[name]:6.1f}×")
    return int(any(large[name] > MOST_GROWTH * usual[name] for name in usual))


if __name__ == "__main__":
    sys.exit(main())
