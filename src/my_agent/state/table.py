"""The state machine."""

from my_agent.models.states import State

_WORK: dict[State, set[State]] = {
    State.IDLE: {State.ANALYZING, State.PLANNING, State.EXECUTING, State.REVIEWING},
    State.ANALYZING: {State.PLANNING, State.EXECUTING},
    State.PLANNING: {State.EXECUTING},
    State.EXECUTING: {State.MONITORING, State.REVIEWING},
    State.MONITORING: {State.EXECUTING, State.REPLANNING, State.REVIEWING},
    State.REPLANNING: {State.EXECUTING},
    State.REVIEWING: {State.COMPLETED, State.REVISING},
    State.REVISING: {State.REVIEWING},
}
ACTIVE = frozenset(_WORK)
PAUSED = frozenset({State.FAILED, State.NEEDS_INPUT, State.CANCELLED})
"""Any active state may end in one of these, which records the state to go on from."""

TRANSITIONS: dict[State, frozenset[State]] = {
    **{source: frozenset(targets) | PAUSED for source, targets in _WORK.items()},
    **dict.fromkeys(PAUSED, ACTIVE),
    State.COMPLETED: frozenset(),
}
