"""Slash commands in an editor."""

from acp import schema

from my_agent.commands.controller import Controller
from my_agent.commands.outcome import CommandOutcome, Option
from my_agent.i18n import display, tr
from my_agent.view.markdown import bullets, code, fenced, plain
from my_agent.view.text import one_line

MAX_LISTED = 100


def offered(app: Controller) -> list[schema.AvailableCommand]:
    takes_text = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=tr("arguments, if any")))
    return [
        schema.AvailableCommand(name=name, description=one_line(description), input=takes_text)
        for name, description in app.commands().items()
    ]


def markdown(outcome: CommandOutcome) -> str:
    """An editor has no picker for choices, so each is shown with the command that chooses it."""
    text = display(outcome.text).rstrip()
    if text and not outcome.markdown:
        text = fenced(text) if "\n" in text else f"{'✗ ' * outcome.error}{plain(text)}"
    if not (choices := outcome.choices):
        return text
    more = ["…"] * (len(choices.options) > MAX_LISTED)
    listed = bullets([*map(_option, choices.options[:MAX_LISTED]), *more])
    return "\n\n".join(filter(None, (text, f"**{plain(choices.title)}**", listed)))


def _option(option: Option) -> str:
    label = "" if option.command.endswith(option.label) else option.label
    words = filter(None, (label, option.detail, tr("[current]") if option.current else ""))
    return f"{code(option.command)} {plain(' · '.join(words))}".rstrip()
