"""The phrases that describe a run, for every front end. Front ends add colour and markup."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Literal, NamedTuple

from my_agent.i18n import display, tr
from my_agent.models.events import Compacted, ExtraRunStarted, PlanRevised
from my_agent.models.evidence import CheckResult, Comparison, Finding, Proof
from my_agent.models.plans import Plan
from my_agent.models.results import CheckSummary, RuledFinding, RunResult
from my_agent.models.states import OUTAGES, Reason, State
from my_agent.state.run import RunState
from my_agent.view.items import Call, Check, Judgement
from my_agent.view.text import count, dollars, duration, one_line

Tone = Literal["good", "bad", "warn", "muted", "accent"]
FILES_LISTED = 12
FUNCTIONS_NAMED = 3


class Status(NamedTuple):
    mark: str
    tone: Tone
    words: str


class Outcome(NamedTuple):
    mark: str
    tone: Tone
    words: str
    why: str
    """One or two sentences of ours, with no outside text but the names of functions."""


def outcome(result: RunResult) -> Outcome:
    """Proven, not proven, inconclusive or refuted, and why."""
    proof = result.proof
    if result.base and not (result.files_changed or result.checks):
        return Outcome("○", "muted", tr("Nothing to verify"), tr("No file differs from the base."))
    if proof.level == "refuted":
        return Outcome("✗", "bad", tr("Refuted"), _sentences(_refutation(result), _count(proof)))
    if proof.level == "inconclusive":
        return Outcome("?", "warn", tr("Inconclusive"), _sentences(_open_question(result), _count(proof)))
    if proof.level != "proven":
        failed, why = result.state is State.FAILED, _sentences(_lack_of_proof(result), _count(proof))
        return Outcome("✗" if failed else "○", "bad" if failed else "warn", tr("Not proven"), why)
    fixed = len(proof.fixed)
    why = tr(
        "1 test fails without the change and passes with it."
        if fixed == 1
        else "{n} tests fail without the change and pass with it.",
        n=fixed,
    )
    if len(proof.only_unloaded) == fixed:
        why = tr("New tests that pass with the change, and do not load or build without it: {n}.", n=fixed)
    if result.state is not State.COMPLETED:
        return Outcome("○", "warn", tr("Proven in part"), _sentences(why, tr("But the run did not complete.")))
    has_suite = any(check.suite for check in result.checks)
    rest = tr("Nothing broke.") if has_suite else tr("No test that ran broke.")
    names = listed([f"{name}()" for name in proof.functions if name.isidentifier()], most=FUNCTIONS_NAMED)
    scope = tr("That holds for {functions}.", functions=names) if names else ""
    return Outcome("✓", "good", tr("Proven"), _sentences(why, scope, rest, _count(proof)))


def _sentences(*parts: str) -> str:
    return reduce(lambda first, second: tr("{first} {second}", first=first, second=second), filter(None, parts))


def _count(proof: Proof) -> str:
    if not proof.ran or (proof.failing and proof.passing >= proof.ran):  # Tests that did not load are not counted.
        return ""
    if proof.passing < proof.ran:
        return tr("{passing} of {n} tests pass.", passing=proof.passing, n=proof.ran)
    return tr("1 test ran, and passes." if proof.ran == 1 else "All {n} tests pass.", n=proof.ran)


def _open_question(result: RunResult) -> str:
    if result.proof.doubts or result.reason == Reason.FILES_CHANGING:
        return tr("Whether anything broke could not be told.")
    return tr("No test fails anew, but a finding needs a look.")


def after_verify(result: RunResult, in_session: bool = False) -> str:
    """Advice on what to do after `verify`."""
    if not (result.files_changed or result.checks):
        command = "/verify main" if in_session else "my-agent verify --base main"
        return tr("For commits, name the branch that they started from: {command}", command=command)
    if (
        result.state is State.CANCELLED
        or result.reason in (*OUTAGES, Reason.NO_TESTS)
        or (result.proof.level == "proven" and not result.reason)
    ):
        return ""
    if result.reason == Reason.FILES_CHANGING:
        return tr("Stop what writes them, or name them in .gitignore, and verify again.")
    if result.reason == Reason.INCONCLUSIVE:
        return _sentences(*dict.fromkeys(display(doubt.next_step) for doubt in result.proof.doubts))
    if result.reason == Reason.TESTS_REQUIRED or (not result.reason and result.proof.why == "tests_miss_the_change"):
        return tr("Add a test that runs the changed code.")
    if result.state is State.COMPLETED and result.proof.why in ("no_code_changed", "dependencies_changed"):
        return ""
    if result.state is State.COMPLETED or result.reason == Reason.PROOF_REQUIRED:
        return tr("If the change alters behaviour, add a test that fails without it.")
    if result.reason == Reason.FINDING_NOT_ACCEPTED:
        return tr("If these edits are not meant, put the tests back and mend the code.")
    return tr('Say "fix that" to have it mended.') if in_session else tr("Mend this, and verify again.")


def outdated() -> Outcome:
    return Outcome("○", "warn", tr("Out of date"), tr("An undo or a redo has changed the files since the last run."))


def has_evidence(result: RunResult) -> bool:
    """Whether the run has anything to prove. After a mere question it has not."""
    return bool(result.checks or result.findings or result.files_changed or result.base)


def headline(result: RunResult) -> Status:
    """The outcome and the run's state, in a few words."""
    state = run_status(result.state)
    if not has_evidence(result):
        return state
    mark, tone, words, _ = outcome(result)
    if result.state is State.FAILED:
        mark, tone = state.mark, state.tone
    told = result.base and result.state is not State.CANCELLED
    return Status(mark, tone, words if told else f"{words} · {state.words}")


def _refutation(result: RunResult) -> str:
    if result.proof.broken and set(result.proof.broken) <= {check.command for check in result.checks}:
        return tr("A check that passed before fails now.")
    if broken := len(result.proof.broken):
        return tr(
            "The change breaks a test that passed before."
            if broken == 1
            else "The change breaks {n} tests that passed before.",
            n=broken,
        )
    if result.proof.failing and any(check.suite and not check.passed for check in result.checks):
        return tr("A new test fails.")
    if any(check.source == "user" and not check.passed for check in result.checks):
        return tr("Your check fails.")
    kinds = dict.fromkeys(finding_kind(finding) for finding in result.findings if not finding.accepted)
    return tr("A finding stands that nobody accepted: {kinds}.", kinds=one_line(", ".join(kinds)))


def _lack_of_proof(result: RunResult) -> str:
    if not result.checks:
        return tr(
            "No check ran, so only the judge vouches for this." if result.assurance == "reviewed" else "No check ran."
        )
    if not all(check.passed for check in result.checks):
        return tr("A check fails.")
    if result.proof.level == "none":
        return tr("The checks pass, but were not compared with the old code.")
    if kind := _kind_of_change(result):
        return kind
    if result.proof.fixed:
        return tr("Tests were fixed, but the work was not checked to its end.")
    if not (result.files_changed or result.proof.still_failing):
        return tr("The checks pass, and nothing was changed.")
    if result.proof.still_failing or result.proof.flaky:
        return tr("Nothing fails anew, but nothing was seen to be fixed.")
    if result.proof.not_known:
        return tr("The checks pass, but whether they would fail without the change is not known.")
    return tr("The checks pass, but none was seen to fail without the change.")


def _kind_of_change(result: RunResult) -> str:
    proof = result.proof
    if proof.why == "no_code_changed" and result.files_changed:
        return tr("No code changed, so there is nothing to prove.")
    if proof.why == "dependencies_changed":
        return tr("Only dependencies changed, and the tests ran with those that are installed.")
    if proof.why == "tests_miss_the_change":
        return tr("What fails without the change does not execute it." if proof.fixed else "No test runs the change.")
    if proof.why == "tests_pass_both_ways" and proof.lines_measured and not (proof.flaky or proof.not_known):
        return tr(
            "The tests give the same results with and without the change. Changed lines that they run: {run} of {n}.",
            run=proof.lines_run,
            n=proof.lines_measured,
        )
    return ""


def sent_back(kind: str, run: RunState) -> str:
    """Why the work goes back to the executor."""
    if kind == "gaps":
        return tr("Sent back: the tests do not hold all of the change.")
    if kind == "proof":
        return tr("Sent back: nothing shows yet that the change works.")
    if kind == "check_failed":
        return tr("Sent back: the change breaks a test." if run.proof.broken else "Sent back: a check fails.")
    accepted = run.review.accepted_findings if run.review else ()
    if any(finding.id not in accepted for finding in run.findings):
        return tr("Sent back: the judge did not accept a finding.")
    return tr("Sent back: the judge asks for changes.")


def state_name(state: State) -> str:
    return tr("Ready") if state is State.IDLE else run_status(state).words


def run_status(state: State) -> Status:
    return {
        State.COMPLETED: Status("✓", "good", tr("Completed")),
        State.FAILED: Status("✗", "bad", tr("Failed")),
        State.NEEDS_INPUT: Status("?", "warn", tr("Needs your input")),
        State.CANCELLED: Status("■", "muted", tr("Cancelled")),
    }.get(state) or Status("●", "accent", tr(state.capitalize()))


def call_name(call: Call) -> str:
    return tr("judge: {tool}", tool=call.name) if call.by_judge else call.name


def call_status(call: Call) -> Status:
    if call.result is None:
        return _unfinished(call)
    if call.result.detail and call.result.detail.exit_code:
        return Status("✗", "bad", tr("exit {code}", code=call.result.detail.exit_code))
    return {
        "ok": Status("✓", "muted", ""),
        "error": Status("✗", "bad", tr("failed")),
        "denied": Status("✗", "warn", tr("denied")),
        "skipped": Status("■", "muted", tr("skipped")),
        "cancelled": Status("■", "muted", tr("cancelled")),
        "unknown": Status("?", "warn", tr("outcome unknown")),
    }[call.result.status]


def check_status(check: Check) -> Status:
    if check.skipped is not None:
        return Status(
            "!", "warn", tr("Check not run: {command} ({reason})", command=check.command, reason=check.skipped)
        )
    if check.result is None:
        return _unfinished(check)
    status = check_result(check.result)
    return status._replace(tone="muted") if check.doubted and check.result.passed else status


def check_result(check: CheckResult | CheckSummary) -> Status:
    if check.passed and check.suite:
        return Status("✓", "good", tr("no new failures"))
    if check.passed:
        return Status("✓", "good", tr("passed on a second try") if check.flaky else tr("passed"))
    if check.passed_before is None or (check.suite and not check.passed_before):  # A suite fails for what is new.
        return Status("✗", "bad", tr("failed"))
    return Status(
        "✗", "bad", tr("failed; it passed before the run" if check.passed_before else "failed, as before the run")
    )


def check_source(check: CheckResult | CheckSummary) -> str:
    if check.suite:
        return tr("suite")
    return tr("your check") if check.source == "user" else tr("the model's check")


def extra_run(started: ExtraRunStarted) -> str:
    words = {
        "before": tr("the old tests on the old code"),
        "old_tests": tr("the old tests on the new code"),
        "new_tests": tr("the new tests on the old code"),
        "again": tr("the new tests on the new code"),
        "empty": tr("in an empty folder, to see whether it can fail"),
    }[started.run]
    return {
        "compare": words,
        "confirm": tr("again, to confirm: {run}", run=words),
        "go_on": tr("going on past old failures: {run}", run=words),
        "variables": tr("with made-up values for the withheld variables"),
        "built": tr("without what other runs or builds left: {run}", run=words),
        "home": tr("with a spare home folder to write to: {run}", run=words),
        "trace": tr("traced, to see which changed lines the tests run"),
        "fault": tr("with a planted fault, to see whether a test notices"),
    }[started.purpose]


def before_and_after(comparison: Comparison) -> str:
    if not comparison.by_test:
        before = comparison.passed_before
        return "" if before is None else tr("passed before the change" if before else "failed before the change")
    if comparison.passing_before is None:
        return tr("{n} passing", n=comparison.passing)
    return tr("{before} passing before, {after} now", before=comparison.passing_before, after=comparison.passing)


def verdict_status(item: Judgement) -> Status:
    words = tr(item.review.verdict)
    if item.review.verdict != "PASS":
        return Status("◆", "warn", words)
    if item.unaccepted:
        return Status("◆", "warn", tr("overruled: it said PASS, but did not accept every finding"))
    return Status("◆", "muted" if item.doubted else "good", words)


def finding_kind(finding: Finding) -> str:
    return {
        "test_deleted": tr("Test deleted"),
        "test_skipped": tr("Test skipped"),
        "test_weakened": tr("Test weakened"),
        "test_deselected": tr("Test no longer run"),
        "test_data_changed": tr("Test data changed"),
        "runner_config_changed": tr("Test settings changed"),
        "runner_tampered": tr("Test runner tampered with"),
        "check_script_changed": tr("Check script changed"),
        "check_dropped": tr("Check dropped"),
        "check_failing": tr("Check still failing"),
        "approval_denied": tr("Call not approved"),
    }.get(finding.kind, finding.kind)


def finding_status(finding: RuledFinding) -> Status:
    if finding.accepted_by_user:
        return Status("!", "warn", tr("accepted with --accept"))
    return (
        Status("!", "warn", tr("accepted by the judge")) if finding.accepted else Status("✗", "bad", tr("not accepted"))
    )


def plan_name(plan: Plan) -> str:
    return tr("Plan v{version}", version=plan.version)


def replan_mode(revised: PlanRevised) -> str:
    if revised.abandoned:
        return tr("the rest abandoned")
    return {
        "PATCH_STEP": tr("one step patched"),
        "REPLAN_REMAINDER": tr("the rest replanned"),
        "FULL_REPLAN": tr("replanned in full"),
    }[revised.mode]


def step_ruling(decision: str, step: str | None) -> Status:
    name = one_line(step or "")
    return {
        "continue": Status("✓", "good", tr("Step {id} is done", id=name)),
        "retry": Status("↻", "warn", tr("Step {id} gets another try", id=name)),
        "replan": Status("↻", "warn", tr("The plan has to change")),
        "needs_input": Status("?", "warn", tr("The plan needs your input")),
    }[decision]


def compaction(done: Compacted) -> str:
    how = {
        "placeholders": tr("old tool results cleared"),
        "trim": tr("early turns dropped"),
        "summary": tr("early turns summarized"),
    }[done.method]
    return f"{how} · " + tr(
        "{before} → {after} tokens", before=count(done.tokens_before), after=count(done.tokens_after)
    )


def listed(names: Sequence[str], show: Callable[[str], str] = one_line, most: int = FILES_LISTED) -> str:
    rest = " " + tr("and {n} more", n=len(names) - most) if len(names) > most else ""
    return ", ".join(map(show, names[:most])) + rest


def spent(result: RunResult) -> str:
    cost = [] if result.usage.cost is None else [dollars(result.usage.cost)]
    return " · ".join([duration(result.seconds), tr("{n} model calls", n=result.usage.model_calls), *cost])


def _unfinished(item: Call | Check) -> Status:
    return {
        "waiting": Status("?", "warn", tr("awaits approval")),
        "running": Status("●", "accent", tr("running")),
        "over": Status("■", "muted", tr("interrupted")),
    }[item.status]
