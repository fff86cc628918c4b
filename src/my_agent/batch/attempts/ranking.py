"""Choosing among attempts at one request: evidence rules some out, and the judge picks from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from my_agent.agent.halt import Halt
from my_agent.agent.prompt_sections import bullets, gaps_text, what_was_asked
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.structured import ask_object, parse
from my_agent.context.fitting import clip
from my_agent.i18n import joined, msg
from my_agent.models.base import Frozen
from my_agent.models.events import Event
from my_agent.models.evidence import FileChange
from my_agent.models.results import RunResult
from my_agent.models.states import State
from my_agent.state.threads import JUDGE

MAX_COMPARED = 8
MAX_DIFF_BYTES = 60_000
_ASSURANCES = ("checked", "reviewed", "unverified")
_STATES = (State.COMPLETED, State.NEEDS_INPUT)


@dataclass(frozen=True)
class Attempt:
    number: int
    result: RunResult
    events: Sequence[Event]
    diff: str
    patch: bytes
    changes: Sequence[FileChange]
    snapshots: Path
    """The store that `changes` refer to."""


class _Choice(Frozen):
    winner: int
    reason: str = ""


def ranked(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts by evidence alone, best first. Among failures a question leads: the user can act on it."""

    def rank(attempt: Attempt) -> tuple[int, ...]:
        result = attempt.result
        return (
            _STATES.index(result.state) if result.state in _STATES else len(_STATES),
            not result.answer,
            len(result.findings),
            result.proof.level != "proven",
            _ASSURANCES.index(result.assurance),
            sum(not check.passed or check.flaky for check in result.checks),
            not attempt.changes,
            len(result.proof.gaps) + len(result.proof.unmeasured),
            len(attempt.diff),
        )

    return sorted(attempts, key=rank)


def survivors(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts worth choosing from. Even an accepted finding rules one out, if another needed none."""
    passed = [attempt for attempt in ranked(attempts) if attempt.result.state == State.COMPLETED]
    return [attempt for attempt in passed if not attempt.result.findings] or passed


async def choose(run: Run, candidates: Sequence[Attempt]) -> tuple[Attempt, str]:
    """The winner, and why. Each candidate is good enough, so a judge that cannot choose fails nothing."""
    by_number = {attempt.number: attempt for attempt in candidates[:MAX_COMPARED]}

    def read(text: str) -> _Choice:
        choice = parse(text, _Choice)
        if choice.winner not in by_number:
            raise ValueError(f"winner must be one of {', '.join(map(str, by_number))}")
        return choice

    texts = {f"attempt_{number}": _evidence(by_number[number]) for number in sorted(by_number)}
    try:
        choice = await ask_object(run, JUDGE, prompt("chooser"), texts | what_was_asked(run), read)
    except Halt as halt:
        return candidates[0], msg("it has the best evidence. {why}", why=halt)
    return by_number[choice.winner], joined(" ", (msg("the judge chose it."), choice.reason.strip()))


def _evidence(attempt: Attempt) -> str:
    result = attempt.result
    parts = {
        "Checks": bullets(f"{check.command}: {'passed' if check.passed else 'FAILED'}" for check in result.checks),
        "Findings": bullets(f"{finding.path or ''} {finding.detail}" for finding in result.findings),
        "Changed code that its tests do not hold": gaps_text(result.proof.gaps),
        "Answer": clip(result.answer or "", 3000),
        "Diff": clip(attempt.diff, MAX_DIFF_BYTES) or "No file changed.",
    }
    return "\n\n".join(f"{name}:\n{text}" for name, text in parts.items() if text)
