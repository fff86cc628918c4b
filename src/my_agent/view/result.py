"""A run's state as the result object."""

from collections.abc import Callable
from typing import Any

from my_agent.i18n import edited
from my_agent.models.evidence import CheckResult, Comparison, Proof
from my_agent.models.messages import clean
from my_agent.models.plans import Plan
from my_agent.models.results import CheckSummary, RuledFinding, RunResult, RunUsage
from my_agent.models.states import State
from my_agent.state.run import RunState
from my_agent.store.redaction import redact_data

LAST_LINES = 6


def result_of(run: RunState, redact: Callable[[str], str] = str) -> RunResult:
    """The result object. With the store's redactor, a live run gives the same one as its replay."""

    def shown(text: str | None) -> str | None:
        return text and redact(text)

    def redacted(value: Any) -> Any:
        if isinstance(value, dict):
            return {redacted(key): redacted(inner) for key, inner in value.items()}
        if isinstance(value, tuple):
            return tuple(map(redacted, value))
        return edited(redact(value), clean) if isinstance(value, str) else value

    accepted = [finding.id for finding in run.findings if finding.accepted_by_user]
    accepted += run.review.accepted_findings if run.review else ()
    return RunResult(
        run_id=run.run_id,
        session_id=run.started.session_id,
        state=run.state,
        reason=run.reason,
        message=shown(run.message),
        answer=shown(run.answer),
        question=shown(run.question) if run.state == State.NEEDS_INPUT else None,
        verdict=run.review.verdict if run.review else None,
        assurance=run.assurance,
        checks=tuple(
            CheckSummary(
                command=redact(check.command),
                source=check.source,
                passed=check.passed,
                flaky=check.flaky,
                passed_before=comparison and comparison.passed_before,
                suite=check.suite,
                output="" if run.kind.may_revise else redact(_unexplained(check, comparison)),
            )
            for check, comparison in ((standing.result, standing.comparison) for standing in run.standing_checks)
        ),
        findings=tuple(RuledFinding(**redacted(f.model_dump()), accepted=f.id in accepted) for f in run.findings),
        proof=Proof(**redacted(run.proof.model_dump())),
        requirements=redacted(run.review.model_dump()["requirements"]) if run.review else (),
        plan=run.plan and Plan.model_validate(redact_data(run.plan.model_dump(mode="json"), redact)),
        files_changed=tuple(map(redact, run.files_changed)),
        beyond_undo=tuple(map(redact, run.beyond_undo)),
        usage=RunUsage(model_calls=run.model_calls, **run.usage.model_dump()),
        seconds=round(run.seconds, 3),
        base=run.started.base,
    )


def _unexplained(check: CheckResult, comparison: Comparison | None) -> str:
    if check.passed or (comparison and comparison.messages):
        return ""
    return edited(check.output, lambda text: "\n".join(text.strip().splitlines()[-LAST_LINES:]))
