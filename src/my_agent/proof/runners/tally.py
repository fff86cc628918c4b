"""Results as a reader gathers them."""

import posixpath
import re
from collections import Counter

from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status
from my_agent.workspace.text import without_escapes

_MESSAGE_LENGTH = 300
_CAUSE_LENGTH = 4000


def plain(text: str) -> str:
    """Without colours, links and carriage returns."""
    return without_escapes(text).replace("\x0f", "").replace("\r\n", "\n").replace("\r", "\n")


class Tally:
    """For one run of one runner, in which a name that comes again is another test."""

    def __init__(self, run: CheckRun) -> None:
        self._run = run
        self._uses: Counter[str] = Counter()
        self._tests: dict[str, Status] = {}
        self._files: dict[str, str] = {}
        self._messages: dict[str, str] = {}
        self._causes: dict[str, str] = {}
        self._parents: dict[str, str] = {}
        self._unloaded: set[str] = set()
        self.complete = True
        self.stopped_early = False
        self.unnamed = 0

    def add(
        self, name: str, status: Status, file: str | None = None, message: str = "", trace: str = "", parent: str = ""
    ) -> None:
        """`trace` is any text that names the lines at which it failed. `parent` is the id of a subtest's test."""
        test_id = name = self._clean(name)
        while test_id in self._tests:
            self._uses[name] += 1
            test_id = f"{name} #{self._uses[name] + 1}"
        self._tests[test_id] = status
        if file:
            self._files[test_id] = file
        if parent:
            self._parents[test_id] = self._clean(parent)
        if status == "failed":
            self._explain(test_id, message, self._lines_named(file, trace) if file else [])

    def not_loaded(self, unit: str, message: str = "") -> None:
        self._unloaded.add(unit)
        self._explain(unit, message, [])

    def results(self) -> Results:
        return Results(
            tests=self._tests,
            files=self._files,
            messages=self._messages,
            unloaded=frozenset(self._unloaded),
            complete=self.complete,
            stopped_early=self.stopped_early,
            unnamed=self.unnamed,
            causes=self._causes,
            parents=self._parents,
        )

    def _clean(self, text: str) -> str:
        # A lone surrogate, which a JavaScript title may hold, could not be written to a log.
        return self._run.portable(text).encode(errors="backslashreplace").decode()

    def _explain(self, key: str, message: str, lines: list[str]) -> None:
        if message := " ".join(self._clean(plain(message[:_CAUSE_LENGTH])).split()):
            self._messages[key] = message[:_MESSAGE_LENGTH]
        self._causes[key] = "\n".join([message, *lines])

    def _lines_named(self, file: str, trace: str) -> list[str]:
        """Their text, which unlike their numbers is the same when lines are added above."""
        numbers = re.findall(rf'(?<!\w){re.escape(posixpath.basename(file))}(?:", line |:)(\d{{1,9}})', plain(trace))
        lines = self._run.text(file).split("\n") if numbers else []
        return [lines[n - 1].strip() for n in dict.fromkeys(map(int, numbers)) if 0 < n <= len(lines)]
