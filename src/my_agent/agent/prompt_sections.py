"""Prompt sections that describe a run to the roles that do not share the executor's history."""

import asyncio
import shutil
from collections.abc import Iterable, Mapping, Sequence

from my_agent.agent.environment import browser_note, outline
from my_agent.agent.run import Run
from my_agent.agent.withholding import Withholding
from my_agent.context.constraints import choose
from my_agent.context.fitting import clip, fit
from my_agent.models.evidence import CheckResult, Comparison, Finding, Gap
from my_agent.models.messages import Part, Text
from my_agent.models.plans import Step
from my_agent.process.terminal import as_typed
from my_agent.proof.discovery.candidates import how_tests_run
from my_agent.state.run import RunState, StepState
from my_agent.state.threads import Thread, without_timings
from my_agent.workspace.text import without_escapes

TESTS_NAMED = 30
EARLIER_TOKENS = 1200
PROGRAMS = ("python", "python3", "pytest", "uv", "node", "npm", "go", "cargo", "java", "mvn", "gcc", "make", "git")


def bullets(lines: Iterable[object]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def what_was_asked(run: Run, withholding: Withholding | None = None) -> dict[str, str]:
    """Sections that every role gets. The request comes last, where a model weighs it most."""
    withholding, started = withholding or Withholding(run), run.state.started
    before, attached = withholding.conversation(), [*started.preamble, *map(_attached, started.attachments)]
    rules, requests = choose(before, EARLIER_TOKENS)
    if before.requests and before.requests[-1] not in requests:
        requests.append(clip(before.requests[-1], 2000))
    return {
        "earlier_requests": bullets(requests),
        "last_answer": clip(withholding.text(before.answer), 3000),
        "standing_instructions": bullets([*rules, *before.facts, *run.state.facts]),
        "attached": clip("\n\n".join(map(withholding.text, attached)), 12_000),
        "request": started.request,
        "later_messages": bullets(run.state.user_messages),
    }


def _attached(part: Part) -> str:
    return part.text if isinstance(part, Text) else "(an image, which the executor can see)"


async def project(run: Run, lines: int) -> dict[str, str]:
    layout, started = run.services.layout, run.state.started
    files, tests = await asyncio.to_thread(lambda: (outline(layout, lines), how_tests_run(layout.root)))
    browser = await asyncio.to_thread(browser_note, layout)
    required = "The run cannot complete unless at least one check passes." if started.require_checks else ""
    return {
        "project_instructions": clip(run.briefing, 8000),
        "workspace": f"The root is {layout.root}; paths and commands start there. It holds:\n{files}",
        "installed": ", ".join(f"{name} {'yes' if shutil.which(name) else 'no'}" for name in PROGRAMS),
        "how_tests_run": "\n".join([*tests, browser, required]).strip(),
        "user_checks": bullets(run.state.user_checks),
        "protected_files": f"Any change to these is refused:\n{bullets(started.protect)}" if started.protect else "",
    }


def step_text(run: Run, step: Step) -> str:
    state, readers = run.state, run.services.tools.file_readers()
    lists = {
        "Preconditions": step.preconditions,
        "Done when": step.completion_criteria,
        "Checks": [_in_words(check) for check in state.as_corrected(step.checks)],
        "Tools (others that change anything are refused)": (
            () if step.allowed_tools is None else [", ".join(dict.fromkeys([*step.allowed_tools, *readers]))]
        ),
    }
    return "\n".join([f"{step.id}: {step.goal}", *(f"{k}:\n{bullets(v)}" for k, v in lists.items() if v)])


def _in_words(check: str) -> str:
    """A check in words, since a model would paste our `pty[…]:` form into the shell."""
    command, keys = as_typed(check)
    return command if keys is None else f"{command}  (in a terminal, typing: {keys or 'nothing'})"


def plan_text(state: RunState) -> str:
    return bullets(f"{id_} [{progress.status}]: {progress.step.goal}" for id_, progress in state.steps.items())


def plan_in_full(state: RunState) -> str:
    lines = []
    for progress in state.steps.values():
        step = progress.step.model_copy(update={"checks": tuple(state.as_corrected(progress.step.checks))})
        status = "to be ruled on" if progress.status == "finished" else progress.status
        lines.append(f"[{status}] {step.model_dump_json(exclude_defaults=True)}")
    return "\n".join(lines)


def reports(steps: Iterable[StepState]) -> str:
    return "\n\n".join(f"## {progress.step.id}\n{progress.result}" for progress in steps if progress.result)


def check_text(check: CheckResult) -> str:
    comparison = check.comparison or Comparison()
    if check.passed and not comparison.broken:
        flaky = " (flaky: it had just failed, with no change in between)" if check.flaky else ""
        if comparison.still_failing and check.exit_code:
            return f"$ {check.command}\nPASSED{flaky}: no test fails that did not fail before."
        return f"$ {check.command}\nPASSED{flaky}\n{clip(check.output, 2000)}".strip()
    ending = "did not finish" if check.exit_code is None else f"exit {check.exit_code}"
    if not (comparison.by_test and (comparison.broken or comparison.failing or comparison.undecided)):
        return f"$ {check.command}\nFAILED ({ending}). {_before(check)}\n{clip(check.output, 6000)}".strip()
    lines = [f"$ {check.command}", f"FAILED ({ending})."]
    for title, tests in (
        ("Broken: these passed before and now fail", comparison.broken),
        ("Failing", comparison.failing),
        (f"Undecided ({' '.join(doubt.cause for doubt in comparison.doubts)})", comparison.undecided),
    ):
        if tests:
            lines.append(f"{title}:\n{_tests(tests, comparison.messages)}")
    if comparison.still_failing:
        lines.append(f"{len(comparison.still_failing)} other tests failed before the run too.")
    # A suite's old failures are not the executor's business, and the output is mostly about them.
    if not (check.suite and comparison.still_failing and comparison.messages):
        lines.append(clip(check.output, 6000))
    return "\n".join(lines).strip()


def _tests(tests: Sequence[str], messages: Mapping[str, str] | None = None) -> str:
    named = (f"{test}: {messages[test]}" if messages and test in messages else test for test in tests[:TESTS_NAMED])
    more = [f"and {len(tests) - TESTS_NAMED} more"] if len(tests) > TESTS_NAMED else []
    return bullets([*named, *more])


def finding_text(finding: Finding) -> str:
    lines = [*(f"  - {line}" for line in finding.old_lines), *(f"  + {line}" for line in finding.new_lines)]
    return "\n".join([f"{finding.path or ''} {finding.detail}".strip(), *lines])


def gaps_text(gaps: Sequence[Gap]) -> str:
    return _tests([f"{gap.path}:{gap.line} {gap.detail}" for gap in gaps])


def proof_text(state: RunState) -> str:
    proof = state.proof
    compared = [check.comparison for check in state.standing_checks if check.comparison]
    lists = {
        "Fixed (fail without the change, pass with it)": proof.fixed,
        "Of those, on the old code these only failed to load or build, which shows less": [
            test for comparison in compared for test in comparison.only_unloaded
        ],
        "The changed functions that the fixed tests enter": proof.functions,
        "Failed before the run too": proof.still_failing,
        "Flaky": proof.flaky,
        "Inconclusive, so that something may have broken": [doubt.cause for doubt in proof.doubts],
        "Deleted, renamed or only renumbered, and would still pass; see that new tests take their place": [
            test for comparison in compared for test in comparison.replaced
        ],
        "Not known": proof.not_known,
    }
    lines = [] if proof.fixed else ["Unproven: nothing that ran fails without the change and passes with it."]
    if proof.fixed and state.reach and not state.reach.proves:
        lines.append("Unproven: what fails without the change does not execute the changed code.")
    elif proof.why == "no_code_changed":
        lines.append("No code changed, so there is nothing to prove.")
    lines += [f"{title}:\n{_tests(tests)}" for title, tests in lists.items() if tests]
    if proof.gaps:
        lines.append(f"Gaps (changed code that the tests do not hold):\n{gaps_text(proof.gaps)}")
    if compared:
        lines.append(f"Tests passing: {proof.passing}")
    return "\n".join(lines)


def _before(check: CheckResult) -> str:
    if check.passed_before is not False:
        return "Before this run it passed." if check.passed_before else ""
    if not check.output_before or without_timings(check.output_before) == without_timings(check.output):
        return "Before this run it failed in the same way."
    return f"Before this run it failed too, with:\n{clip(check.output_before, 2000)}\nNow:"


def sourced_check_text(check: CheckResult) -> str:
    origin = "The project's own tests" if check.suite else "A check that a model proposed"
    origin = "The user's check" if check.source == "user" else f"{origin}, run by the runtime"
    return f"{origin}:\n{check_text(check)}"


def checks_text(state: RunState) -> str:
    ran = [sourced_check_text(check.result) for check in state.standing_checks]
    return "\n\n".join(ran + [f"$ {command}\nNOT RUN: {why}" for command, why in state.skipped_checks.items()])


def activity(run: Run, threads: Iterable[Thread], limit: int, each_look: int = 4000) -> str:
    """Tool calls and their results in order, with none of the model's reasoning. Past `limit`, the oldest go."""
    entries = sorted((entry for thread in threads for entry in thread.entries), key=lambda entry: entry.seq)
    messages = Withholding(run).shown(entry.message for entry in entries)
    calls = {call.id: call for message in messages for call in message.calls}
    done = [(calls[message.call_id], message.text) for message in messages if message.call_id in calls]
    looks = {tool.name for tool in run.services.tools if tool.effect == "read" and tool.traits.quiet}
    recent = done[-max(1, limit // 400) :]
    texts = {
        call.id: f"> {call.name} {clip(call.arguments, 600)}\n"
        + clip(without_escapes(text), each_look if call.name in looks else 4000)
        for call, text in recent
    }
    left_out = [f"({len(done) - len(recent)} earlier calls are left out)"] if len(recent) < len(done) else []
    return "\n\n".join([*left_out, *fit(texts, limit).values()])
