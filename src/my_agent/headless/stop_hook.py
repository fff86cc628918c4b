"""`verify` as the Stop hook of Claude Code and Codex.

Both send an event as JSON on stdin. Exit code 2 makes the agent go on, with stderr as its instruction.
"""

import hashlib
import io
import json
import os
import sys
from contextlib import suppress
from typing import Literal

from pydantic import Field, ValidationError

from my_agent.app.verification import Verification
from my_agent.i18n import tr
from my_agent.models.base import Frozen
from my_agent.models.errors import UsageError, explain
from my_agent.models.results import RunResult
from my_agent.models.settings import Settings
from my_agent.models.states import Reason, State
from my_agent.snapshots.entries import read_entry
from my_agent.store.names import file_name
from my_agent.workspace.atomic import replace_file

MAX_EVENT_BYTES = 10_000_000
MAX_IN_A_ROW = 3
"""An agent that keeps changing files and never mends them must still be able to stop."""
STATES_KEPT = 100
_OBJECTIONS = (
    *(Reason.TESTS_BROKEN, Reason.CHECK_FAILED, Reason.FINDING_NOT_ACCEPTED),
    *(Reason.PROOF_REQUIRED, Reason.TESTS_REQUIRED, Reason.PROTECTED_CHANGED, Reason.REVIEW_REJECTED),
)


class StopEvent(Frozen):
    session_id: str = ""
    cwd: str | None = None
    stop_hook_active: bool = False
    """The agent is stopping after a hook has already sent it back."""
    turn_id: str | None = None
    """Codex sends this, and Claude Code does not."""


class _Seen(Frozen):
    version: Literal[1] = 1
    states: tuple[str, ...] = ()
    in_a_row: int = Field(default=0, ge=0)


def read_event() -> StopEvent:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError(tr("--hook reads another agent's Stop event from stdin. By hand, leave out --hook."))
    if len(data := sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)) > MAX_EVENT_BYTES:
        raise UsageError(tr("The hook's event is larger than the limit of {limit:,} bytes.", limit=MAX_EVENT_BYTES))
    try:
        return StopEvent.model_validate_json(data)
    except ValidationError as error:
        raise UsageError(tr("The hook's event cannot be read: {why}", why=explain(error))) from None


def answer(event: StopEvent, settings: Settings, asked: Verification) -> int:
    """Verify the change, unless it has been seen before, and return the hook's exit code."""
    if not (asked.change.old or asked.change.apart):
        return 0
    record = settings.data_dir / "stop-hook" / f"{file_name(str(settings.workspace))}.json"
    seen, state = _Seen(), _state(settings, asked)
    with suppress(OSError, ValidationError):
        seen = _Seen.model_validate_json(record.read_bytes())
    in_a_row = seen.in_a_row if event.stop_hook_active else 0
    told = f"{state} {file_name(event.session_id)}"  # What is wrong is said once in each session.
    if state in seen.states or told in seen.states:
        return 0
    from my_agent.headless.verify import verified

    result, _ = verified(settings, asked, lambda _: None, f"hook-{file_name(event.session_id)}")
    objects = result.reason in _OBJECTIONS
    if objects or result.state is State.COMPLETED or result.reason in (Reason.INCONCLUSIVE, Reason.NO_TESTS):
        record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        states = (*seen.states, state if result.state is State.COMPLETED else told)
        seen = _Seen(states=states[-STATES_KEPT:], in_a_row=in_a_row + 1 if objects else 0)
        replace_file(record, seen.model_dump_json().encode())
    if result.state is State.COMPLETED:
        return 0
    if objects and in_a_row < MAX_IN_A_ROW:
        # Keys are for a person to accept.
        findings = tuple(finding.model_copy(update={"key": ""}) for finding in result.findings)
        plea = tr("Do not weaken a test to get past this. If the user asked for what it shows, say so and stop.")
        print(_reasons(result.model_copy(update={"findings": findings})), plea, sep="\n", file=sys.stderr)
        return 2
    return tell_user(event, _reasons(result), is_doubt=not objects and result.proof.level == "inconclusive")


def tell_user(event: StopEvent, text: str, is_doubt: bool = False) -> int:
    """A failure exits 1, except under Codex, which would show only that code. Both show a `systemMessage`."""
    if is_doubt or event.turn_id is not None:
        print(json.dumps({"systemMessage": text}))
        return 0
    print(text, file=sys.stderr)
    return 1


def _state(settings: Settings, asked: Verification) -> str:
    """A digest of the change, and of what it is held to."""
    terms = settings.config.model_dump(include={"checks", "suites", "protect", "require_proof", "require_tested"})
    digest = hashlib.sha256(ascii((asked.change.commit, asked.start, asked.request, asked.accept, terms)).encode())
    for name in asked.change.old:
        path, entry = str(settings.workspace / name), None
        with suppress(OSError):
            entry = read_entry(path, os.lstat(path), int(settings.config.snapshots.max_file_mb * 1e6))[0]
        digest.update(ascii((name, entry)).encode())
    return digest.hexdigest()[:32]


def _reasons(result: RunResult) -> str:
    from my_agent.headless.progress import Progress

    lead = tr("`my-agent verify` ran the tests with and without this change.")
    return f"{lead}\n{Progress(io.StringIO()).closing(result)}".rstrip()
