"""Getting the hooks for `node --test`, Jest, Vitest and Mocha into Node."""

import json
import re
import shutil
from collections.abc import Iterator

from my_agent.proof.runners import journals
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.model import Results
from my_agent.proof.runners.variables import Variables

_TOTALS = re.compile(r"^[#ℹ] tests (\d+)\n[#ℹ] (?:suites|pass) \d+$", re.MULTILINE)
_REPORTER = re.compile(r"^(?:TAP version 13$|[✔✖] .* \([\d.]+ms\)$)", re.MULTILINE)


def prepare(run: CheckRun, variables: Variables) -> None:
    folder = run.scratch / "node"
    shutil.copytree(journals.HOOKS / "node", folder, dirs_exist_ok=True)
    variables.prepend("NODE_OPTIONS", f"--require {json.dumps(str(folder / 'preload.cjs'), ensure_ascii=False)}")


def read(run: CheckRun, output: str) -> Iterator[Results]:
    """Each file of `node --test` is a process with its own journal. Only the output tells how their parent ended."""
    totals = _TOTALS.findall(output)
    if journals.count(run, "node"):
        yield Results(complete=bool(totals) or not _REPORTER.search(output))
    elif set(totals) == {"0"}:
        yield Results()
