"""Reading the journals that the hooks in `hooks/` write from inside a runner.

A journal is a file of JSON lines for one run of one runner. Each has an `event`:
`start` (runner), `test` (file, name, subtest, status, message, trace), `listed` (file, name),
`unloaded` (file, name, message) and `end` (stopped_early, isolated, can_list).
"""

import json
import posixpath
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status, Tally
from my_agent.proof.runners.variables import Variables

HOOKS = Path(__file__).with_name("hooks")


class _Entry(BaseModel):
    event: Literal["start", "test", "listed", "unloaded", "end"]
    runner: str = ""
    file: str = ""
    name: str = ""
    module: str = ""
    """What stands for the file in an id, if the file is outside the workspace."""
    status: Status = "failed"
    message: str = ""
    trace: str = ""
    subtest: str = ""
    stopped_early: bool = False
    isolated: bool = False
    can_list: bool = False


def prepare(run: CheckRun, variables: Variables) -> None:
    (run.scratch / "journals").mkdir(exist_ok=True)
    files = [str(run.seen_as / path) for path in run.options.files]
    settings = asdict(run.options) | {"added": variables.added, "files": files}
    (run.scratch / "settings.json").write_text(json.dumps(settings))


def count(run: CheckRun, runner: str) -> int:
    return len(list(run.scratch.glob(f"journals/{runner}-*")))


def read(run: CheckRun) -> Iterator[Results]:
    for path in sorted(run.scratch.glob("journals/*")):
        if path.is_file():
            yield _read(run, path)


def _read(run: CheckRun, path: Path) -> Results:
    tally, listed, runner, ended = Tally(run), Tally(run), "", False
    for line in path.read_bytes().splitlines():
        try:
            entry = _Entry.model_validate(json.loads(line.decode(errors="replace")))
        except ValueError:
            tally.complete = False
            continue
        file = run.relative(entry.file) if entry.file else None
        if entry.event == "start":
            runner, tally.in_order = entry.runner, entry.runner in ("pytest", "unittest")
        elif entry.event == "test":
            test = _test_id(runner, file, entry)
            name, parent = (f"{test}[{entry.subtest}]", test) if entry.subtest else (test, "")
            tally.add(name, entry.status, file, entry.message, entry.trace, parent)
        elif entry.event == "listed":
            listed.add(_test_id(runner, file, entry), "skipped", file or entry.file or entry.module)
        elif entry.event == "unloaded":
            tally.not_loaded(file or entry.module or posixpath.basename(entry.file), entry.message)
        else:
            ended, tally.stopped_early, tally.can_list = True, entry.stopped_early, entry.can_list
            if entry.isolated:
                tally.isolate_each_file()
    tally.listed = listed.files
    tally.complete &= ended
    return tally


def _test_id(runner: str, file: str | None, entry: _Entry) -> str:
    place = file or entry.module or posixpath.basename(entry.file)
    if runner == "unittest" and file and file.endswith(".py"):
        place = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return {"pytest": "::", "unittest": "."}.get(runner, " > ").join(filter(None, (place, entry.name)))
