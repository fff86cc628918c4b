"""The names of a run's states, and of the reasons it can stop short."""

from enum import StrEnum


class State(StrEnum):
    IDLE = "IDLE"
    ANALYZING = "ANALYZING"
    PLANNING = "PLANNING"
    EXECUTING = "EXECUTING"
    MONITORING = "MONITORING"
    REPLANNING = "REPLANNING"
    REVIEWING = "REVIEWING"
    REVISING = "REVISING"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    NEEDS_INPUT = "NEEDS_INPUT"
    CANCELLED = "CANCELLED"


class Reason(StrEnum):
    PROVIDER_UNAVAILABLE = "provider_unavailable"
    PROVIDER_AUTH = "provider_auth"
    PROVIDER_BILLING = "provider_billing"
    PROVIDER_REJECTED = "provider_rejected"
    CONTEXT_OVERFLOW = "context_overflow"
    BAD_REPLY = "bad_reply"
    CALL_BUDGET = "call_budget"
    ITERATION_BUDGET = "iteration_budget"
    REPLAN_BUDGET = "replan_budget"
    TOKEN_BUDGET = "token_budget"
    COST_BUDGET = "cost_budget"
    TIMEOUT = "timeout"
    NO_PROGRESS = "no_progress"
    TOOLS_FAILING = "tools_failing"
    CHECK_FAILED = "check_failed"
    CHECKS_REQUIRED = "checks_required"
    TESTS_BROKEN = "tests_broken"
    PROOF_REQUIRED = "proof_required"
    TESTS_REQUIRED = "tests_required"
    INCONCLUSIVE = "inconclusive"
    NO_TESTS = "no_tests"
    FILES_CHANGING = "files_changing"
    PROTECTED_CHANGED = "protected_changed"
    FINDING_NOT_ACCEPTED = "finding_not_accepted"
    REVIEW_REJECTED = "review_rejected"
    REVIEW_FAILED = "review_failed"
    HOOK_BLOCKED = "hook_blocked"
    QUESTION = "question"
    APPROVAL_NEEDED = "approval_needed"
    PLAN_READY = "plan_ready"
    PLAN_REFUSED = "plan_refused"
    CANCELLED = "cancelled"
    SNAPSHOT_FAILED = "snapshot_failed"
    NOT_APPLIED = "not_applied"
    SETUP_FAILED = "setup_failed"
    CRASHED = "crashed"
    INTERNAL_ERROR = "internal_error"


BUDGETS = frozenset(
    {
        Reason.CALL_BUDGET,
        Reason.ITERATION_BUDGET,
        Reason.REPLAN_BUDGET,
        Reason.TOKEN_BUDGET,
        Reason.COST_BUDGET,
        Reason.TIMEOUT,
    }
)
OUTAGES = frozenset(
    {Reason.PROVIDER_UNAVAILABLE, Reason.PROVIDER_AUTH, Reason.PROVIDER_BILLING, Reason.PROVIDER_REJECTED}
)
GOING_NOWHERE = frozenset({Reason.NO_PROGRESS, Reason.TOOLS_FAILING})
UNUSABLE = frozenset({Reason.BAD_REPLY, Reason.PROVIDER_REJECTED, Reason.CONTEXT_OVERFLOW})
"""This request gets no usable reply, though another may."""
