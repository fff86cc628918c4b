"""Results test by test from one run of a check, which runs as typed."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from my_agent.proof import test_paths
from my_agent.proof.runners import journals
from my_agent.proof.runners.check_run import CheckRun, Options
from my_agent.proof.runners.junit import ConfiguredReports
from my_agent.proof.runners.results import Results, merge, plain
from my_agent.proof.runners.table import RUNNERS
from my_agent.proof.runners.variables import Variables
from my_agent.proof.scripts.trace import Trace
from my_agent.proof.versions import Version


class Recorder:
    """Make one just before the check starts, run the check with `environment`, then `read` its output.

    `root` is the folder where the check runs, and `seen_as` the path at which a sandbox shows it that folder.
    `scratch` is an empty folder that the check can write to, at the same path inside and out.
    `junit` holds globs of reports.
    """

    def __init__(
        self,
        command: str,
        root: Path,
        scratch: Path,
        junit: Sequence[str] = (),
        options: Options | None = None,
        seen_as: Path | None = None,
    ) -> None:
        project = Version(root, {})
        named = sorted(path for path in Trace([command], project, usual=False).sought if not test_paths.language(path))
        scripts = "\n".join([command, *(text for text in map(project.text, named) if "\0" not in text)])
        self._run = CheckRun(scripts, options or Options(), root, scratch, seen_as or root, time.time_ns())
        self._reports = ConfiguredReports(self._run, junit)

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """The variables to add or change. The user's own values of them are kept."""
        variables = Variables(base)
        for runner in RUNNERS:
            runner.prepare(self._run, variables)
        journals.prepare(self._run, variables)
        return variables.changed

    def read(self, output: str) -> Results | None:
        """`output` is all of stdout and stderr, merged. None if no known runner was seen."""
        output = plain(output)
        parts = [*journals.read(self._run), *(part for runner in RUNNERS for part in runner.read(self._run, output))]
        parts += self._reports.read()
        results = merge(parts) if parts else None
        if results and results.apart and (self._run.options.files or self._run.wrote_any):
            results.apart = ()  # Through a file, a test can reach those of another process.
        return results
