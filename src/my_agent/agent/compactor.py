"""Compacting a history to fit the model's window, by the cheapest method that is enough."""

from collections.abc import Sequence
from typing import Literal

from my_agent.agent.halt import Halt
from my_agent.agent.prompt_sections import bullets
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.structured import ask_text
from my_agent.agent.withholding import Withholding
from my_agent.context.compaction import index_of, is_enclosure, shown, tail_start, tokens_of, transcript
from my_agent.context.constraints import choose
from my_agent.context.fitting import clip, sections
from my_agent.context.history import executor_entries, open_todos
from my_agent.i18n import msg
from my_agent.models.events import Compacted, Compaction
from my_agent.models.messages import BYTES_PER_TOKEN, Message
from my_agent.models.states import UNUSABLE
from my_agent.state.threads import Scope, ThreadEntry

# Shares of the room that a history has.
TARGET = 0.55
TAIL = 0.2
STANDING = 0.2
SUMMARY = 0.1
MAX_SUMMARY_TOKENS = 3000
_NONE = Compaction()


async def history(run: Run, scope: Scope, room: int) -> list[Message]:
    """What the model is to see, compacted first if it needs more than `room` tokens."""
    messages = in_sight(run, scope)
    if tokens_of(messages) > room and (compacted := await compact(run, scope, room)):
        run.commit(compacted, scope)
        # A folder's instructions came in a result that may be gone now, so the next call there brings them again.
        run.told -= {told for told in run.told if told[0] == scope}
        messages = in_sight(run, scope)
    return messages


def in_sight(run: Run, scope: Scope) -> list[Message]:
    """A history as its last compaction left it."""
    return shown(_entries(run, scope), _compaction(run, scope))


def _entries(run: Run, scope: Scope) -> list[ThreadEntry]:
    thread = run.state.thread(scope)
    if scope.role != "executor":
        return thread.entries
    return [*run.conversation.entries, *executor_entries(run.state, thread)]


def _compaction(run: Run, scope: Scope) -> Compaction:
    return run.state.thread(scope).compaction or (run.conversation.compaction if scope.role == "executor" else _NONE)


async def compact(run: Run, scope: Scope, room: int, focus: str | None = None) -> Compacted | None:
    """Compact a history. A `focus`, even an empty one, means that the user asked, and gets a summary."""
    entries, current = _entries(run, scope), _compaction(run, scope)
    if not entries:
        return None
    before = tokens_of(shown(entries, current))
    tail = int(TAIL * (room if focus is None else min(room, before)))
    cut = tail_start(entries, tail, index_of(entries, current.dropped_before))
    boundary = entries[cut].id

    def outcome(method: Literal["placeholders", "trim", "summary"], compaction: Compaction) -> Compacted:
        after = tokens_of(shown(entries, compaction))
        return Compacted(
            method=method, compaction=compaction, tokens_before=before, tokens_after=after, role=scope.role
        )

    cleared = current.model_copy(update={"cleared_before": boundary, "made_after": entries[-1].id, "clip": None})
    trimmed = cleared.model_copy(update={"trimmed_before": boundary})
    if any(_notes(run, scope).values()):  # The calls that made them are about to go.
        digest = _digest(run, scope, room, current.summary, dropping=current.dropped_before is not None)
        trimmed = trimmed.model_copy(update={"digest": digest})
    for cheap in (outcome("placeholders", cleared), outcome("trim", trimmed)):
        if focus is None and cheap.tokens_after <= TARGET * room:
            return cheap
    best = outcome("trim", trimmed)
    if any(not entry.pinned for entry in entries[max(0, index_of(entries, current.dropped_before)) : cut]):
        best = outcome("summary", await _summarised(run, scope, entries[: cut + 1], current, trimmed, room, focus))
    if best.tokens_after > room * (1 + TARGET) / 2:
        results = sum(entry.message.role == "tool" for entry in entries[cut:])
        enclosures = sum(is_enclosure(part) for m in shown(entries, best.compaction) for part in m.parts)
        if enclosures:
            run.warn(msg("Attached files or commands' output do not fit the window, so the model sees them cut short."))
        each = int(TAIL * room * BYTES_PER_TOKEN) // max(1, results + enclosures)
        best = outcome(best.method, best.compaction.model_copy(update={"clip": max(200, each)}))
    return best if best.tokens_after < before or focus is not None else None


async def _summarised(
    run: Run,
    scope: Scope,
    through_boundary: Sequence[ThreadEntry],
    current: Compaction,
    trimmed: Compaction,
    room: int,
    focus: str | None,
) -> Compaction:
    *old, boundary = through_boundary
    fresh = old[max(0, index_of(old, current.dropped_before)) :]
    tokens = min(MAX_SUMMARY_TOKENS, int(SUMMARY * room))
    texts = {
        "earlier_summary": current.summary,
        "conversation": transcript(Withholding(run, scope).shown(entry.message for entry in fresh)),
        "focus": focus or "",
    }
    try:
        system = prompt("summarizer", words=max(50, tokens // 2))
        summary = await ask_text(run, scope._replace(role="summarizer"), system, texts)
    except Halt as halt:
        if focus is not None or halt.reason not in UNUSABLE:
            raise
        run.warn(msg("No summary could be written, so old turns were dropped. {why}", why=halt))
        summary = current.summary
    summary = clip(summary, tokens * BYTES_PER_TOKEN)
    digest = _digest(run, scope, room, summary, dropping=True)
    kept = tuple(entry.id for entry in old if entry.pinned)
    return trimmed.model_copy(
        update={"dropped_before": boundary.id, "kept": kept, "digest": digest, "summary": summary}
    )


def _digest(run: Run, scope: Scope, room: int, summary: str, *, dropping: bool) -> str:
    """What stands in for the turns that are gone. All but the summary is word for word."""
    words = _users_words(run, room) if dropping and scope.role == "executor" else {}
    return prompt("digest", sections=sections(room, **words, **_notes(run, scope), summary=summary))


def _users_words(run: Run, room: int) -> dict[str, str]:
    before = Withholding(run).conversation()
    rules, requests = choose(before, int(STANDING * room))
    if not set(rules).issuperset(before.constraints):
        run.warn(
            msg("Your standing instructions no longer all fit the window; the oldest are now only in the summary.")
        )
    return {"standing_instructions": bullets(rules), "earlier_requests": bullets(requests)}


def _notes(run: Run, scope: Scope) -> dict[str, str]:
    if scope.role != "executor":
        return {}
    facts = [*run.conversation.facts, *run.state.facts]
    return {"session_facts": bullets(facts), "todos": bullets(open_todos(run.todos))}
