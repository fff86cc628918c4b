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


class Tally(Results):
    """For one run of one runner, in which a name that comes again is another test."""

    def __init__(self, run: CheckRun) -> None:
        super().__init__()
        self._run = run
        self._uses: Counter[str] = Counter()

    def add(
        self, name: str, status: Status, file: str | None = None, message: str = "", trace: str = "", parent: str = ""
    ) -> None:
        """`trace` is any text that names the lines at which it failed. `parent` is the id of a subtest's test."""
        test_id = name = self._clean(name)
        while test_id in self.tests:
            self._uses[name] += 1
            test_id = f"{name} #{self._uses[name] + 1}"
        self.tests[test_id] = status
        if file:
            self.files[test_id] = file
        if parent:
            self.parents[test_id] = self._clean(parent)
        if status == "failed":
            self._explain(test_id, message, self._lines_named(file, trace) if file else [])

    def not_loaded(self, unit: str, message: str = "") -> None:
        self.unloaded |= {unit}
        self._explain(unit, message, [])

    def _clean(self, text: str) -> str:
        # A lone surrogate, which a JavaScript title may hold, could not be written to a log.
        return self._run.portable(text).encode(errors="backslashreplace").decode()

    def _explain(self, key: str, message: str, lines: list[str]) -> None:
        if message := " ".join(self._clean(plain(message[:_CAUSE_LENGTH])).split()):
            self.messages[key] = message[:_MESSAGE_LENGTH]
        self.causes[key] = "\n".join([message, *lines])

    def _lines_named(self, file: str, trace: str) -> list[str]:
        """Their text, which unlike their numbers is the same when lines are added above."""
        numbers = re.findall(rf'(?<!\w){re.escape(posixpath.basename(file))}(?:", line |:)(\d{{1,9}})', plain(trace))
        lines = self._run.text(file).split("\n") if numbers else []
        return [lines[n - 1].strip() for n in dict.fromkeys(map(int, numbers)) if 0 < n <= len(lines)]
