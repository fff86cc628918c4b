"""Model calls outside a run: manual compaction, and side questions."""

from my_agent.agent import prompt_sections
from my_agent.agent.compactor import compact
from my_agent.agent.halt import Halt
from my_agent.agent.prompts import prompt
from my_agent.agent.run import Run
from my_agent.agent.structured import ask_text
from my_agent.context.compaction import transcript
from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.models.events import Compacted
from my_agent.state.run import RunState
from my_agent.state.threads import MAIN, Scope


async def summarise(run: Run, focus: str) -> Compacted | None:
    try:
        compacted = await compact(run, MAIN, run.room(MAIN), focus)
    except Halt as halt:
        raise UsageError(msg("No summary could be written. {why}", why=halt)) from None
    return compacted if compacted and compacted.method == "summary" else None


async def answer_aside(run: Run, going: RunState | None, question: str) -> str:
    texts = {"conversation": transcript(run.conversation.messages())}
    if going:
        texts |= {
            "current_request": going.started.request,
            "plan": prompt_sections.plan_text(going),
            "work_so_far": prompt_sections.activity(run, going.threads.values(), 20_000),
        }
    try:
        return await ask_text(run, Scope("responder"), prompt("aside"), texts | {"question": question})
    except Halt as halt:
        raise UsageError(str(halt)) from None
