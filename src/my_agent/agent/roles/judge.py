"""The independent Judge: its own context, tools that change nothing, and the evidence that it is shown."""

import asyncio

from pydantic import Field

from my_agent.agent import changes, prompt_sections
from my_agent.agent.approval import authorize
from my_agent.agent.checks import as_call
from my_agent.agent.halt import Halt, RefusedError
from my_agent.agent.inquiry import Inquiry
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.context.fitting import clip
from my_agent.copies.copy import reverted_copy
from my_agent.i18n import msg
from my_agent.models.events import ReviewFinished, ReviewStarted
from my_agent.models.evidence import PAGE_CHECK, FileChange, Review
from my_agent.models.states import UNUSABLE, Reason
from my_agent.models.tools import ToolResult, Traits
from my_agent.process.terminal import split_check
from my_agent.proof.generated import is_generated, summary
from my_agent.proof.reach.changed import whole_functions
from my_agent.state.threads import JUDGE
from my_agent.tools.base import Arguments, CallContext, Tool
from my_agent.tools.bash import BashTool, result_of


class ProbeArguments(Arguments):
    command: str
    before: bool = Field(default=False, description="run it on the code as it was before the work")


class ProbeTool(Tool[ProbeArguments]):
    name = "probe"
    description = "Run a shell command or a check in a fresh, throwaway copy of the workspace."
    effect = "read"  # The workspace stays as it is. The command itself is authorized like any other.
    traits = Traits(kind="execute")

    def __init__(self, run: Run) -> None:
        self._run = run

    async def run(self, args: ProbeArguments, context: CallContext) -> ToolResult:
        run, shell = self._run, self._run.services.shell
        allowed = await authorize(run, JUDGE, f"probe_{run.state.seq}", BashTool(shell), as_call(args.command))
        reverted = await changes.between(run, run.state.all_changes) if args.before else []
        async with reverted_copy(run.services.snapshots, reverted) as copy:
            command, keys = allowed.raw["command"], allowed.raw.get("keys")
            command = split_check(command)[0] if PAGE_CHECK.fullmatch(command) else command
            done = await shell.run(command, on_output=context.progress, keys=keys, copy=copy)
        return result_of(done)


async def judge(run: Run) -> None:
    """Commit a verdict, or halt: an error or an unreadable reply is never a pass."""
    run.commit(ReviewStarted())
    try:
        review = await _deliberate(run, await _evidence(run))
    except RefusedError as halt:
        words = (
            "The work could not be reviewed, because the judge's request was refused. A content filter may object to "
            "the diff or a check's output, which are never withheld from a review. If so, give roles.judge another "
            "provider, and resume. {why}"
        )
        raise Halt(Reason.REVIEW_FAILED, msg(words, why=halt)) from None
    except Halt as halt:
        if halt.reason in UNUSABLE:
            raise Halt(Reason.REVIEW_FAILED, msg("The work could not be reviewed. {why}", why=halt)) from None
        raise
    # An id that was not shown may yet be given to a finding that the judge has never seen.
    accepted = tuple(finding.id for finding in run.state.findings if finding.id in review.accepted_findings)
    run.commit(ReviewFinished(**review.model_dump() | {"accepted_findings": accepted}))


def _as_its_requirements_say(review: Review) -> Review:
    unmet = [f"{item.text} {item.evidence}".strip() for item in review.requirements if not item.met]
    if not unmet or review.verdict == "NEEDS_INPUT":
        return review
    issues = review.issues if review.verdict == "REVISE" and review.issues else (*review.issues, *unmet)
    return review.model_copy(update={"verdict": "REVISE", "issues": issues})


async def _deliberate(run: Run, evidence: dict[str, str]) -> Review:
    inquiry = Inquiry(run, JUDGE, prompt("judge"), evidence, [ProbeTool(run)] if run.services.tools.get("bash") else [])
    review = await inquiry.ask(Review, _as_its_requirements_say)
    left_out = [f.id for f in run.state.findings if not (f.accepted_by_user or f.id in review.accepted_findings)]
    if review.verdict != "PASS" or not left_out:
        return review
    run.note("reminder", prompt("left_out", ids=", ".join(left_out)), JUDGE)
    return await inquiry.ask(Review, _as_its_requirements_say)


async def _evidence(run: Run) -> dict[str, str]:
    state = run.state
    changed = await changes.between(run, state.all_changes)
    own = set(state.files_changed)
    elsewhere = " (outside the agent's calls: by the user, or by a background process)"
    working = [state.planner_reads, *(thread for scope, thread in state.threads.items() if scope != JUDGE)]
    return {
        "project_instructions": clip(run.briefing, 8000),
        **prompt_sections.what_was_asked(run),
        "plan": "\n\n".join(prompt_sections.step_text(run, progress.step) for progress in state.steps.values()),
        "steps_taken_out_after_later_messages": "\n\n".join(prompt_sections.step_text(run, s) for s in state.withdrawn),
        # What the executor read matters for an answer; beside a diff it is mostly noise.
        "tool_results": prompt_sections.activity(
            run, working, min(30_000, run.room(JUDGE)), each_look=1000 if changed else 4000
        ),
        "files_changed": prompt_sections.bullets(
            f"{c.status} {c.path}{'' if c.path in own else elsewhere}" for c in changed
        ),
        **(await _change(run, changed) if changed else {}),
        "unverified_diff_of_earlier_requests": (
            await run.services.snapshots.diff(await changes.between(run, await changes.unverified(run)))
        ),
        "checks": prompt_sections.checks_text(state),
        "proof": prompt_sections.proof_text(state) if changed else "",
        "findings": prompt_sections.bullets(
            f"{f.id} [{f.kind}{', user accepts' if f.accepted_by_user else ''}] {prompt_sections.finding_text(f)}"
            for f in state.findings
        ),
        "your_last_review": prompt_sections.bullets(state.review.issues) if state.review else "",
        "candidate": state.answer or ("" if state.kind.may_revise else "(None: someone else made this change.)"),
    }


async def _change(run: Run, changed: list[FileChange]) -> dict[str, str]:
    files = await changes.contents(run, changed)
    generated = {file.path: summary(file) for file in files if is_generated(file)}
    is_test = (await changes.diff_of(run, files)).new.is_test
    written = [file for file in files if file.path not in generated]
    functions = await asyncio.to_thread(lambda: list(map(whole_functions, written)))
    return {
        "diff": await run.services.snapshots.diff([change for change in changed if change.path not in generated]),
        "generated_files_left_out_of_the_diff": prompt_sections.bullets(generated.values()),
        "changed_functions_in_full": "\n\n".join(filter(None, functions)),
        "edited_test_files": prompt_sections.bullets(c.path for c in changed if c.old and is_test(c.path)),
    }
