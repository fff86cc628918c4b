"""Results test by test from one run of a check, which runs as typed."""

import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from my_agent.proof.runners import cargo, go, gradle, journals, maven, node, python, python_fallback
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.junit import ConfiguredReports
from my_agent.proof.runners.model import Results, merge
from my_agent.proof.runners.tally import plain
from my_agent.proof.runners.variables import Variables


class Recorder:
    """Make one just before the check starts, run the check with `environment`, then `read` its output.

    `root` is the folder where the check runs, and `seen_as` the path at which a sandbox shows it that folder.
    `scratch` is an empty folder that the check can write to, at the same path inside and out.
    `junit` holds globs of reports. `only` holds test files to narrow the run to, which a runner may ignore.
    """

    def __init__(
        self,
        command: str,
        root: Path,
        scratch: Path,
        junit: Sequence[str] = (),
        only: Collection[str] = (),
        seen_as: Path | None = None,
    ) -> None:
        self._run = CheckRun(command, root, scratch, seen_as or root, time.time_ns())
        self._reports = ConfiguredReports(self._run, junit)
        self._only = only

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """The variables to add or change. The user's own values of them are kept."""
        variables = Variables(base)
        for runner in (python, python_fallback, node, go, cargo):
            runner.prepare(self._run, variables)
        journals.prepare(self._run, variables, self._only)
        return variables.changed

    def read(self, output: str) -> Results | None:
        """`output` is all of stdout and stderr, merged. None if no known runner was seen."""
        output = plain(output)
        readers = (journals, python_fallback, node, go, cargo, maven, gradle)
        parts = [part for reader in readers for part in reader.read(self._run, output)]
        parts += self._reports.read()
        return merge(parts) if parts else None
