"""What a run that has met a limit still owes the user: its checks, and what is done and what is left."""

from contextlib import suppress

from my_agent.agent import changes, prompt_sections
from my_agent.agent.budgets import time_limit
from my_agent.agent.checks import compare_checks, run_final_checks
from my_agent.agent.halt import Halt
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.structured import ask_text
from my_agent.i18n import joined, msg
from my_agent.state.threads import Scope

ACTIVITY_BYTES = 24_000


async def wind_up(run: Run, halt: Halt) -> Halt:
    """Check the work as it stands, and add an account of it to the halt. No budget is passed for that."""
    account = _listed(run)
    with suppress(Halt):
        async with time_limit(run):
            if run.state.segments:
                await changes.drifted(run)
                await run_final_checks(run)
                await compare_checks(run)
            threads = [thread for scope, thread in run.state.threads.items() if scope.role == "executor"]
            texts = prompt_sections.what_was_asked(run) | {
                "steps_and_todos": account,
                "tool_results": prompt_sections.activity(run, threads, ACTIVITY_BYTES),
                "checks": prompt_sections.checks_text(run.state),
            }
            # The summarizer's words join no history, where a resume would take them for the answer.
            account = await ask_text(run, Scope("summarizer"), prompt("stopped"), texts)
    return Halt(halt.reason, joined("\n", (str(halt), account)), halt.state, halt.resume_to)


def _listed(run: Run) -> str:
    """The plan's steps and the todos, which can be told when no model call is left."""
    items = [(progress.step.goal, progress.status == "completed") for progress in run.state.steps.values()]
    items += [(todo.text, todo.status == "done") for todo in run.state.todos or ()]
    return joined(
        "\n", (msg("Done: {item}", item=text) if done else msg("Left: {item}", item=text) for text, done in items)
    )
