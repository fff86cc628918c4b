"""A session's selectors in the editor: the model, its thinking and the mode."""

from acp import schema

from my_agent.commands import options
from my_agent.commands.controller import Controller
from my_agent.commands.outcome import CommandOutcome
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.providers.profiles import describe

USUAL = "default"


class Selectors:
    """A session's selectors. Each offers the choices of the slash command that has its id."""

    def __init__(self, app: Controller) -> None:
        self._app = app
        self._models: dict[str, schema.SessionConfigSelectOption] = {}

    async def list_models(self) -> None:
        """Ask the provider, which can be slow. Until then only the model in use is offered."""
        self._models = {option.value: option for option in _offered(await options.model(self._app, ""))}

    async def current(self) -> list[schema.SessionConfigOptionSelect]:
        settings = self._app.runtime.settings
        provider, model = describe(settings.config)
        in_use = schema.SessionConfigSelectOption(value=f"{provider}:{model}", name=model, description=provider)
        self._models.setdefault(in_use.value, in_use)
        usual = schema.SessionConfigSelectOption(value=USUAL, name=tr("The model's default"))
        thinking = [usual, *_offered(await options.thinking(self._app, ""))]
        # An editor that shows these ignores `modes`, so the mode is among them.
        return [
            _select("mode", tr("Mode"), "mode", settings.mode, _offered(await options.mode(self._app, ""))),
            _select("model", tr("Model"), "model", in_use.value, list(self._models.values())),
            _select("thinking", tr("Thinking"), "thought_level", settings.config.thinking or USUAL, thinking),
        ]

    async def choose(self, id: str, value: object) -> None:
        """Set the model or the thinking. Raises `UsageError` unless the value is on offer and can be used."""
        offered = next((selector.options for selector in await self.current() if selector.id == id), [])
        if value not in [getattr(option, "value", None) for option in offered]:
            raise UsageError(tr("The option {id!r} has no choice {value!r}.", id=id[:80], value=str(value)[:200]))
        if value == USUAL:
            self._app.configure(thinking=None)
        elif (outcome := await self._app.handle(f"/{id} {value}")).error:
            raise UsageError(outcome.text)


def _offered(menu: CommandOutcome) -> list[schema.SessionConfigSelectOption]:
    return [
        schema.SessionConfigSelectOption(value=c.command.partition(" ")[2], name=c.label, description=c.detail or None)
        for c in (menu.choices.options if menu.choices else ())
    ]


def _select(
    id: str, name: str, category: str, value: str, offered: list[schema.SessionConfigSelectOption]
) -> schema.SessionConfigOptionSelect:
    return schema.SessionConfigOptionSelect(id=id, name=name, category=category, current_value=value, options=offered)
