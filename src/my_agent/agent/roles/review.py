"""The review: checks, protected files and findings, then the judge's verdict."""

from my_agent.agent import changes, prompt_sections
from my_agent.agent.approval import approval_needed
from my_agent.agent.checks import compare_checks, run_final_checks
from my_agent.agent.halt import Halt
from my_agent.agent.prompts import prompt
from my_agent.agent.roles.executor import leave_plan
from my_agent.agent.roles.judge import judge
from my_agent.agent.run import Run
from my_agent.agent.structured import ask_text
from my_agent.context.fitting import clip
from my_agent.i18n import joined, msg
from my_agent.models.events import QuestionAsked, UserHeard
from my_agent.models.evidence import Assurance
from my_agent.models.states import Reason, State
from my_agent.proof.words import some
from my_agent.state.run import CheckState, RunState
from my_agent.state.threads import MAIN, Scope

RETRIES_WITHOUT_GAIN = 3


async def review(run: Run) -> State:
    state = run.state
    leave_plan(run)
    if state.thread().heard < state.monitored and state.answer is None:
        run.commit(UserHeard(count=state.monitored))
    if _more_to_do(state) or not await _facts_hold(run):
        return State.REVISING
    if state.answer is None:
        await _respond(run)
    if not await _hooks_agree(run):
        return State.REVISING
    if run.config.review.enabled and not state.review_stands and not _more_to_do(state):
        await judge(run)
        # A background process may have changed files while the judge was reading.
        if await changes.drifted(run) and not await _facts_hold(run):
            return State.REVISING
    return State.REVISING if _more_to_do(state) else conclude(run)


def assurance(state: RunState) -> Assurance:
    checks = state.standing_checks
    wanted = set(state.wanted_checks) - set(state.skipped_checks)
    all_passed = not any(check.fails for check in checks) and wanted <= set(state.checks)
    if all_passed and state.checks_are_fresh and any(map(_vouches, checks)):
        return "checked"
    vouched = state.review_stands and state.review and state.review.verdict == "PASS" and not state.unaccepted
    return "reviewed" if vouched else "unverified"


def _vouches(check: CheckState) -> bool:
    return check.comparison.vouches if check.comparison else check.result.source == "user"


def _more_to_do(state: RunState) -> bool:
    """After a plan there is no answer until the checks have run. Anywhere else, the executor owes one."""
    main = state.thread()
    awaits_responder = state.plan and state.answer is None and all(entry.pinned for entry in main.entries)
    return (main.answer is None and not awaits_responder) or main.heard < len(state.user_messages)


async def _respond(run: Run) -> None:
    """Write a plan's candidate answer, from the steps' reports and the final checks."""
    texts = prompt_sections.what_was_asked(run) | {
        "plan": prompt_sections.plan_text(run.state),
        "reports": prompt_sections.reports(run.state.steps.values()),
        "final_checks": prompt_sections.checks_text(run.state),
    }
    await ask_text(run, Scope("responder"), prompt("responder"), texts)


async def _facts_hold(run: Run) -> bool:
    """False once failing checks, the want of proof, or gaps have gone back to the executor."""
    state = run.state
    await changes.drifted(run)
    await run_final_checks(run)
    await refuse_protected(run)
    failed = [check for check in state.standing_checks if check.fails and _may_be_mended(check)]
    users = [check.result.command for check in failed if check.result.source == "user"]
    may_retry = _may_retry(run)
    # An executor that could change nothing would only be pressed to get around the denial.
    if users and state.denied and not (may_retry and await changes.between(run, state.segments)):
        raise approval_needed(state, State.REVISING)
    if may_retry and any(_worth_a_retry(state, check) for check in failed):
        failures = "\n\n".join(prompt_sections.sourced_check_text(check.result) for check in failed)
        run.note("check_failed", prompt("check_failed", failures=clip(failures, run.room(MAIN))))
        return False
    await compare_checks(run)
    await changes.gather(run)
    if _lacks_proof(state) and not state.spent.asked_for_proof and not _failure(state):
        facts = f"{prompt_sections.checks_text(state) or 'No check ran.'}\n\n{prompt_sections.proof_text(state)}"
        run.note("proof", prompt("prove", checks=clip(facts, run.room(MAIN))))
        return False
    untested, passes = _untested(state), not any(check.fails for check in state.standing_checks)
    if (state.proof.gaps or untested) and passes and not state.spent.told_of_gaps:
        terms = f"The user requires that tests run all changed code in {some(untested)}. " if untested else ""
        gaps = prompt_sections.gaps_text(state.proof.gaps) or "No test was seen to run it."
        run.note("gaps", prompt("gaps", gaps=gaps, terms=terms))
        return False
    refuse_facts(state)
    return True


async def refuse_protected(run: Run) -> None:
    if touched := await changes.protected_among(run, run.state.all_changes):
        raise Halt(
            Reason.PROTECTED_CHANGED, msg("Protected files changed: {paths}.", paths=", ".join(c.path for c in touched))
        )


def refuse_facts(state: RunState) -> None:
    """Halt for what no judge can accept."""
    if halt := _failure(state):
        raise halt
    if _lacks_proof(state):
        misses = msg("Proof is required, and no fixed test executes the change.")
        nothing = msg("Proof is required, and nothing that fails without the change passes with it.")
        raise Halt(Reason.PROOF_REQUIRED, next(iter(state.page_troubles), misses) if state.proof.fixed else nothing)
    if untested := _untested(state):
        words = msg("Tests must run all changed code, and were not seen to in {files}.", files=some(untested))
        raise Halt(Reason.TESTS_REQUIRED, words)


def _failure(state: RunState) -> Halt | None:
    failed = [check for check in state.standing_checks if check.refutes]
    users = [check.result.command for check in failed if check.result.source == "user"]
    if any(test not in users for test in state.proof.broken):
        return Halt(
            Reason.TESTS_BROKEN, msg("These tests passed before, and now fail: {tests}", tests=some(state.proof.broken))
        )
    if users:
        return Halt(Reason.CHECK_FAILED, msg("Your check still fails: {commands}", commands="; ".join(users)))
    return None


def _lacks_proof(state: RunState) -> bool:
    return state.started.require_proof and not state.is_shown_to_work


def _untested(state: RunState) -> list[str]:
    return state.reach.untested if state.started.require_tested and state.reach else []


def _may_be_mended(check: CheckState) -> bool:
    """It is not the executor's business that a suite which we found cannot run here, unless it hangs only now."""
    hangs_anew = check.result.exit_code is None and check.result.passed_before is not None
    return check.result.source == "user" or not check.is_undecided or hangs_anew


def _may_retry(run: Run) -> bool:
    spent, limit = run.state.spent, run.config.review.max_check_retries
    if limit is not None:
        return spent.check_retries < limit
    return run.state.fewer_fail or spent.check_retries - spent.gains < RETRIES_WITHOUT_GAIN


def _worth_a_retry(state: RunState, check: CheckState) -> bool:
    """A failure that the executor has seen goes back again only after a change."""
    return state.spent.sent_back.get(check.result.command) != state.edits


async def _hooks_agree(run: Run) -> bool:
    objection = (await run.services.hooks.before_finish(run.state.answer or "")).blocked
    if objection is None:
        return True
    if not _may_retry(run):
        raise Halt(Reason.HOOK_BLOCKED, msg("A hook would not let the run finish: {words}", words=objection))
    run.note("hook", prompt("check_failed", failures=f"A hook objects: {objection}"))
    return False


def conclude(run: Run) -> State:
    """What follows from the verdict, if there is one, and from the findings. `verify` ends by it too."""
    state, unaccepted = run.state, run.state.unaccepted
    verdict = state.review if run.config.review.enabled or not state.kind.may_revise else None
    if any(finding.kind == "approval_denied" for finding in unaccepted):
        raise approval_needed(state, State.REVISING)
    if verdict and verdict.verdict == "NEEDS_INPUT":
        question = verdict.question or verdict.summary or msg("The judge needs your decision.")
        if not state.kind.may_revise:
            raise Halt(Reason.QUESTION, question, State.NEEDS_INPUT)
        run.commit(QuestionAsked(question=question))
        return State.REVIEWING
    rejected = verdict is not None and verdict.verdict == "REVISE"
    may_revise = state.kind.may_revise and state.spent.revisions < run.config.review.max_revisions
    if verdict and may_revise and (rejected or unaccepted):
        issues = list(verdict.issues or [verdict.summary or "The request is not met."]) if rejected else []
        issues += [f"Not accepted, so undo or justify it: {prompt_sections.finding_text(f)}" for f in unaccepted]
        run.note("revision", prompt("revision", issues=clip(prompt_sections.bullets(issues), run.room(MAIN))))
        return State.REVISING
    if verdict and rejected:
        why = " ".join(verdict.issues) or verdict.summary
        raise Halt(Reason.REVIEW_REJECTED, msg("The judge did not pass it: {issues}", issues=why))
    if unaccepted:
        raise _not_accepted(state, is_judged=verdict is not None)
    if state.started.require_checks and assurance(state) != "checked":
        raise Halt(
            Reason.CHECKS_REQUIRED, msg("Checks are required, and none vouches for this work. Name one with --check.")
        )
    users = [check.comparison for check in state.standing_checks if check.comparison and check.result.source == "user"]
    if doubts := [d for d in state.proof.doubts if d.kind == "unfinished_request" or any(d in c.doubts for c in users)]:
        raise Halt(Reason.INCONCLUSIVE, joined(" ", (doubts[0].cause, doubts[0].next_step)), State.NEEDS_INPUT)
    return State.COMPLETED


def _not_accepted(state: RunState, is_judged: bool) -> Halt:
    reason, ids = Reason.FINDING_NOT_ACCEPTED, ", ".join(finding.id for finding in state.unaccepted)
    if not state.kind.may_revise:
        return Halt(reason, msg("Are these changes to the tests meant?"), State.NEEDS_INPUT)
    if is_judged:
        return Halt(reason, msg("The judge did not accept these findings: {ids}.", ids=ids))
    words = msg("With review off, nobody can accept these findings: {ids}. To keep them, start a new session.", ids=ids)
    return Halt(reason, words)
