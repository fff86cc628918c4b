"""Questions to the user that are neither the model's nor about a tool call."""

from my_agent.i18n import tr
from my_agent.ports import Dialogs, Interactor, LineReader

YES = ("y", "yes", "是")
NO = ("n", "no", "否")


async def confirm(interactor: Interactor | None, question: str) -> bool | None:
    """The user's yes or no. None if there is nobody to ask, or the answer is neither."""
    if interactor is None:
        return None
    if isinstance(interactor, Dialogs):
        return await interactor.confirm(question)
    reply = (await read_line(interactor, f"{question}\n\n{tr('Type y or n.')}") or "").strip().lower()
    return reply in YES if reply in YES + NO else None


async def read_line(interactor: Interactor, question: str) -> str | None:
    return await (interactor.read_line if isinstance(interactor, LineReader) else interactor.answer)(question)


def quoted(text: str) -> str:
    """Outside text as an indented block, which Markdown shows as it is, with control characters written out."""
    lines = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in text.split("\n"))
    return "\n".join(f"    {line}" for line in lines)
