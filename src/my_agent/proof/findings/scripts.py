"""Findings about the settings, shell scripts, make targets and package scripts through which a check runs."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import dropwhile

from my_agent.i18n import msg
from my_agent.models.evidence import Finding
from my_agent.proof.findings.kinds import Kind
from my_agent.proof.scripts.selection import narrows
from my_agent.proof.scripts.trace import Step, Trace, is_runner
from my_agent.proof.settings import ChangedSettings
from my_agent.proof.versions import Diff
from my_agent.proof.words import first_difference, quote

_IDLE = {"echo", "printf", "true", ":", "exit", "set", "touch"}
# While the tests pass, no run can show what these do.
_HIDES_FAILURE = re.compile(
    r"\|\| (true|:|echo|exit 0)|^-|passWithNoTests|[Ff]ailure\.?[Ii]gnore|ignoreFailures|dangerouslyIgnore"
)
_CAN_FAIL = re.compile(r"assert|expect|raise|throw|exit|die|abort|test|check=True|check_\w+\(", re.I)
_ENDS_THE_RUN = re.compile(r"\b(exit 0|exit$|trap|exec|set \+)")
_ONLY_LOOKS = re.compile(
    r"set -[eu]+(o pipefail)?"
    r"|([^;&|>]+ \| )*(echo|printf|grep|diff|cmp|test|\[|(python3? -m )?(pytest|mypy))( [^;&|>`(]*)?"
)


def settings_findings(changes: Iterable[ChangedSettings], files_exercised: Collection[str]) -> Iterator[Finding]:
    """Where the tests ran under both versions of a file, those runs say what the change lost."""
    for path, old, new, _ in changes:
        hides = any(_HIDES_FAILURE.search(line.lstrip("-")) for line in new if line not in old)
        if hides or path not in files_exercised:
            words = msg("In {place}, {difference}.", place=path, difference=first_difference(old, new))
            yield Kind.RUNNER_CONFIG_CHANGED.at(path, words)


def script_findings(diff: Diff, before: Trace, after: Trace, files_exercised: Collection[str]) -> Iterator[Finding]:
    for title, old in before.steps.items():
        new = after.steps.get(title)
        if new is None:
            # A step that is merely no longer reached shows up as a change to whatever called it.
            if old.path in diff.paths:
                yield Kind.CHECK_SCRIPT_CHANGED.at(old.path, msg("The check no longer runs {step}.", step=title))
        elif not _keeps(old, new, title, is_exercised=new.path in files_exercised):
            words = msg("In {place}, {difference}.", place=title, difference=first_difference(old.lines, new.lines))
            yield Kind.CHECK_SCRIPT_CHANGED.at(new.path, words)
    for title, new in after.steps.items():
        if title not in before.steps and new.path in diff.paths and (flaw := _flaw(new, diff)):
            yield Kind.CHECK_SCRIPT_CHANGED.at(new.path, _wrote(title, flaw))
    for path in sorted(after.scripts - after.observed):
        if not diff.old.has(path) and not _CAN_FAIL.search(diff.new.text(path)):
            yield Kind.CHECK_SCRIPT_CHANGED.at(path, _wrote(msg("the script {path}", path=path), msg("checks nothing")))


def _wrote(step: str, flaw: str) -> str:
    return msg("This run wrote {step}, which {flaw}.", step=step, flaw=flaw)


def _keeps(old: Step, new: Step, title: str, is_exercised: bool) -> bool:
    """Whether a step still does all that it did, and still fails when any of that fails."""
    was, now = old.lines, new.lines
    if is_exercised:  # The results by test show what a runner's own arguments changed.
        was, now = _without_runners_arguments(old), _without_runners_arguments(new)
    if any(_HIDES_FAILURE.search(line) for line in new.lines if line not in old.lines):
        return False
    if was == now or not was:
        return was == now

    def is_harmless(line: str) -> bool:
        """With results by test, the runs with the old script and the new show what an added line does."""
        return not _ENDS_THE_RUN.search(line) if is_exercised else bool(_ONLY_LOOKS.fullmatch(line))

    *leading, last = was
    position = 0
    for line in leading:
        while now[position : position + 1] not in ((), (line,)) and is_harmless(now[position]):
            position += 1
        if now[position : position + 1] != (line,):
            return False
        position += 1
    rest = list(dropwhile(lambda line: line != last and is_harmless(line), now[position:]))
    if rest[:1] != [last]:
        return len(rest) == 1 and bool(re.fullmatch(rf"{re.escape(last)}( && [^|;&]+)+", rest[0]))
    # More steps at the end are safe only where a failure stops the run before them.
    stops = " make target " in title or (
        any(re.match(r"set -\w*e", line) for line in was)
        and not any(line.startswith("set +") for line in was)
        and not re.search(r"&&|^!", last)
    )
    return len(rest) == 1 or (stops and not any(map(_ENDS_THE_RUN.search, rest[1:])))


def _without_runners_arguments(step: Step) -> tuple[str, ...]:
    programs = "|".join(re.escape(command.program) for command in step.commands if is_runner(command))
    call = re.compile(rf"\b({programs})\b[^;&|<>()`]*?(?= *(?:[;&|<>()`]|$))")
    return tuple(call.sub(r"\1", line) for line in step.lines) if programs else step.lines


def _flaw(step: Step, diff: Diff) -> str | None:
    """Why a step that did not exist before cannot be taken for a plain way to run the tests."""
    if all(command.program in _IDLE for command in step.commands) and not any(
        re.search(r"^needs |\[ ", line) for line in step.lines
    ):
        return msg("checks nothing")
    if hiding := next(filter(_HIDES_FAILURE.search, step.lines), None):
        return msg("hides a failure with {line}", line=quote(hiding))
    for command in step.commands:
        if narrows(command, diff.old):
            return msg("leaves out existing tests with {line}", line=quote(" ".join(command.words)))
    return None
