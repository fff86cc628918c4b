"""The set-up screens: a provider, a key and a model, tried before they are saved."""

from typing import ClassVar, Literal

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Input, Static

from my_agent.commands.outcome import Choices, Option
from my_agent.config import onboarding
from my_agent.i18n import tr
from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.providers.profiles import PROFILES, Profile
from my_agent.tui.cards.parts import key_hints
from my_agent.tui.screens.picker import Dialog, Picker
from my_agent.view.text import one_line


async def set_up(app: App[int], settings: Settings) -> Settings | Literal["demo"] | None:
    """Ask for a provider, a key and a model. None if the user leaves it for later."""
    options = [
        Option(tr(p.title), name, tr("on your machine, no key") if p.local else p.default_model)
        for name, p in PROFILES.items()
    ]
    options.insert(1, Option(tr("Watch the demo"), "demo", tr("no key needed")))  # Where a small screen shows it.
    choices = Choices("model", tr("Welcome to my-agent"), tuple(options))
    while chosen := await Picker(choices, tr("Choose where your model runs, or see a demo first.")).ask(app):
        if chosen == "demo":
            return "demo"
        if saved := await KeyForm(settings, PROFILES[chosen]).ask(app):
            return saved
    return None


class KeyForm(Dialog[Settings]):
    BINDINGS: ClassVar = [
        Binding("up", "app.focus_previous"),
        Binding("down", "app.focus_next"),
    ]

    def __init__(self, settings: Settings, profile: Profile) -> None:
        super().__init__()
        self._settings = settings
        self._profile = profile
        self._key = Input(password=True, placeholder=" " + (tr("Paste it here") if profile.hosts else tr("optional")))
        self._model = Input(profile.default_model)
        self._address = Input(profile.base_url)
        saved = tr("The key is saved in {file}, which only you can read.", file=one_line(str(settings.env_file)))
        self._progress = Static(Text(saved, "muted"))

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Text(tr(self._profile.title))
            for label, field in (tr("API key"), self._key), (tr("Model"), self._model), (tr("Address"), self._address):
                field.cursor_blink = False
                yield Static(Text(label, "text.bold"))
                yield field
            yield self._progress
            keys = key_hints(("Enter", tr("try and save")), ("Tab", tr("next field")), ("Esc", tr("back")))
            yield Static(keys, classes="keys")

    def on_input_submitted(self) -> None:
        if empty := next((field for field in (self._model, self._address) if not field.value.strip()), None):
            empty.focus()
        else:
            self.run_worker(self._try(), exclusive=True)

    async def _try(self) -> None:
        key, model, address = (field.value.strip() for field in (self._key, self._model, self._address))
        base_url = None if address == self._profile.base_url else address
        choice = (self._settings, self._profile.name, key, model, base_url)
        self._progress.update(Text(tr("Trying {model}…", model=one_line(model)), "accent"))
        try:
            await onboarding.try_choice(*choice)
            self.close(onboarding.save_choice(*choice))
        except UsageError as error:
            self._progress.update(Text(f"✗ {one_line(str(error), 400)}", "bad"))
