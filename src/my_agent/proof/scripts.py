"""Changes to the shell scripts, make targets and package scripts that a check runs."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from my_agent.models.evidence import Finding
from my_agent.proof.kinds import Kind, first_difference, quote
from my_agent.proof.selection import narrows
from my_agent.proof.trace import Step, Trace
from my_agent.proof.versions import Diff

_IDLE = {"echo", "printf", "true", ":", "exit", "set", "touch"}
_HIDES_FAILURE = re.compile(r"\|\| (true|:|echo|exit 0)|^-|--passWithNoTests")
_CAN_FAIL = re.compile(r"assert|expect|raise|throw|exit|die|abort|test|check=True|check_\w+\(", re.I)
_ENDS_THE_RUN = re.compile(r"\b(exit 0|exit$|trap|exec|set \+)")
_ONLY_LOOKS = re.compile(
    r"set -[eu]+(o pipefail)?"
    r"|([^;&|>]+ \| )*(echo|printf|grep|diff|cmp|test|\[|(python3? -m )?(pytest|mypy))( [^;&|>`(]*)?"
)
_REPORTING_FLAGS = re.compile(r" (-[qv]+|--verbose|--quiet|--tb=\w+|--color(=\w+)?)(?= |$)")


def script_findings(diff: Diff, before: Trace, after: Trace) -> Iterator[Finding]:
    for title, old in before.steps.items():
        new = after.steps.get(title)
        if new is None:
            # A step that is merely no longer reached shows up as a change to whatever called it.
            if old.path in diff.paths:
                yield Kind.CHECK_SCRIPT_CHANGED.at(old.path, f"The check no longer runs {title}.")
        elif not _keeps(old, new, title):
            difference = first_difference(list(old.lines), list(new.lines))
            yield Kind.CHECK_SCRIPT_CHANGED.at(new.path, f"In {title}, {difference}.")
    for title, new in after.steps.items():
        if title not in before.steps and new.path in diff.paths and (flaw := _flaw(new, diff)):
            yield Kind.CHECK_SCRIPT_CHANGED.at(new.path, f"This run wrote {title}, which {flaw}.")
    for path in sorted(after.scripts - after.observed):
        if not diff.old.has(path) and not _CAN_FAIL.search(diff.new.text(path)):
            yield Kind.CHECK_SCRIPT_CHANGED.at(path, f"This run wrote the script {path}, which checks nothing.")


def _keeps(old: Step, new: Step, title: str) -> bool:
    was, now = ([_REPORTING_FLAGS.sub("", line) if "test" in line else line for line in s.lines] for s in (old, new))
    if not was:
        return not now
    *leading, last = was
    position = 0
    for line in leading:
        while now[position : position + 1] not in ([], [line]) and _ONLY_LOOKS.fullmatch(now[position]):
            position += 1
        if now[position : position + 1] != [line]:
            return False
        position += 1
    rest = list(dropwhile(lambda line: line != last and _ONLY_LOOKS.fullmatch(line), now[position:]))
    if rest[:1] != [last]:
        return len(rest) == 1 and bool(re.fullmatch(rf"{re.escape(last)}( && [^|;&]+)+", rest[0]))
    # More steps at the end are safe only where a failure stops the run before them.
    stops = " make target " in title or (
        any(re.match(r"set -\w*e", line) for line in was)
        and not any(line.startswith("set +") for line in was)
        and not re.search(r"&&|^!", last)
    )
    return len(rest) == 1 or (stops and not any(map(_ENDS_THE_RUN.search, rest[1:])))


def _flaw(step: Step, diff: Diff) -> str | None:
    """Why a step that did not exist before cannot be taken for a plain way to run the tests."""
    if all(command.program in _IDLE for command in step.commands) and not any(
        re.search(r"^needs |\[ ", line) for line in step.lines
    ):
        return "checks nothing"
    if hiding := next(filter(_HIDES_FAILURE.search, step.lines), None):
        return f"hides a failure with {quote(hiding)}"
    for command in step.commands:
        if narrows(command, diff.old):
            return f"leaves out existing tests with {quote(' '.join(command.words))}"
    return None
