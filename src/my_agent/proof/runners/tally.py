"""Results as a reader gathers them."""

from collections import Counter

from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.model import Results, Status
from my_agent.workspace.text import without_escapes

_MESSAGE_LENGTH = 300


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
        self._unloaded: set[str] = set()
        self.complete = True
        self.stopped_early = False
        self.unnamed = 0

    def add(self, name: str, status: Status, file: str | None = None, message: str = "") -> None:
        # A lone surrogate, which a JavaScript title may hold, could not be written to a log.
        test_id = name = self._run.portable(name).encode(errors="backslashreplace").decode()
        while test_id in self._tests:
            self._uses[name] += 1
            test_id = f"{name} #{self._uses[name] + 1}"
        self._tests[test_id] = status
        if file:
            self._files[test_id] = file
        if status == "failed":
            self._explain(test_id, message)

    def not_loaded(self, unit: str, message: str = "") -> None:
        self._unloaded.add(unit)
        self._explain(unit, message)

    def results(self) -> Results:
        unloaded = frozenset(self._unloaded)
        return Results(
            self._tests, self._files, self._messages, unloaded, self.complete, self.stopped_early, self.unnamed
        )

    def _explain(self, key: str, message: str) -> None:
        if short := " ".join(self._run.portable(plain(message[: 10 * _MESSAGE_LENGTH])).split()):
            self._messages[key] = short[:_MESSAGE_LENGTH].encode(errors="backslashreplace").decode()
