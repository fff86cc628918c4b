"""The commands that only the terminal interface carries out."""

import asyncio
import io
import secrets
from dataclasses import dataclass
from pathlib import Path

from rich.cells import set_cell_size

from my_agent.commands.controller import Controller
from my_agent.commands.outcome import Choices, CommandOutcome, Option
from my_agent.config.loading import save_setting
from my_agent.config.onboarding import caveat
from my_agent.i18n import set_language, tr
from my_agent.models.errors import UsageError
from my_agent.providers.connect import preload
from my_agent.tui.app import WANTS_DEMO, WANTS_SET_UP, AgentApp
from my_agent.tui.editor import edit
from my_agent.tui.screens.chat import ChatScreen
from my_agent.tui.screens.picker import Picker
from my_agent.tui.screens.setup import set_up
from my_agent.tui.widgets.transcript import RunView
from my_agent.view.text import printable

MAX_SIDE = 2000
"""Providers scale larger pictures down, or refuse them."""
MAX_PNG_BYTES = 3_000_000


@dataclass
class InterfaceCommands:
    """The interface's own commands, each a method of the same name. One with nothing to say returns None."""

    _screen: ChatScreen
    _controller: Controller
    _run_view: RunView

    async def login(self, _: str = "") -> CommandOutcome:
        if self._screen.launch.demo:  # What was saved here would go with the demo's folder.
            self._screen.app.exit(WANTS_SET_UP)
            return CommandOutcome()
        chosen = await set_up(self._screen.app, self._controller.runtime.settings)
        if chosen is None:
            return CommandOutcome(tr("Nothing was set up. /login brings this back."))
        if chosen == "demo":
            self._screen.app.exit(WANTS_DEMO)
            return CommandOutcome()
        self._controller.runtime.reconfigure(chosen)
        if warning := caveat(chosen):
            self._controller.runtime.warn(warning)
        await asyncio.to_thread(preload)
        return CommandOutcome(tr("{model} answered, and is now your model.", model=self._controller.runtime.model_name))

    async def copy(self, _: str) -> None:
        if (answer := self._run_view.transcript.last_answer) is None:
            raise UsageError(tr("There is no answer to copy yet."))
        self._screen.app.copy_to_clipboard(printable(answer))

    async def editor(self, _: str) -> None:
        composer = self._screen.composer
        composer.recall(await edit(self._screen.app, composer.draft))

    async def search(self, words: str) -> CommandOutcome:
        composer = self._screen.composer
        if not (entries := composer.entries.newest_first()):
            return CommandOutcome(tr("There is no earlier input yet."))
        choices = Choices("run", tr("Earlier input"), tuple(Option(entry, entry) for entry in entries))
        if entry := await Picker(choices, search=words).ask(self._screen.app):
            composer.recall(entry)
        return CommandOutcome()

    async def paste(self, _: str) -> CommandOutcome:
        if (path := await asyncio.to_thread(paste_image, self._controller.runtime.layout.spill)) is None:
            return CommandOutcome(tr("The clipboard holds no image. Paste text with your terminal's own key."))
        self._screen.composer.add_image(path)
        return CommandOutcome()

    async def fold(self, _: str) -> None:
        self._run_view.view.toggle_folds()

    async def cycle_thinking(self, _: str) -> None:
        self._controller.cycle_thinking()

    async def keys(self, _: str) -> CommandOutcome:
        keys = {
            "Enter, Ctrl+S": tr("Send; during a run, steer it"),
            "Shift+Enter, Ctrl+J": tr("Add a line; so does \\ before Enter"),
            "Esc, Ctrl+C": tr("Cancel the run; when idle, twice to quit"),
            "Ctrl+D": tr("Leave, if the input is empty"),
            "↑ ↓": tr("Earlier input"),
            "Ctrl+F": tr("Search earlier input"),
            "Ctrl+V": tr("Paste an image from the clipboard"),
            "Tab": tr("Complete a /command or an @file; during a run, queue"),
            "Ctrl+U": tr("Clear the input"),
            "Ctrl+G": tr("Write the request in your editor"),
            "Ctrl+Y": tr("Copy the last answer"),
            "Ctrl+X": tr("View the changes, and undo one file or all"),
            "Ctrl+O": tr("Fold or unfold all cards; a click does it for one"),
            "PgUp PgDn Home End": tr("Scroll"),
            "Shift+Tab, Ctrl+T": tr("Change the thinking level"),
            "Ctrl+P": tr("Choose a model"),
            "Ctrl+R": tr("Choose a session"),
            "Ctrl+L": tr("Clear the screen and start a new session"),
        }
        return CommandOutcome("\n".join(set_cell_size(key, 22) + action for key, action in keys.items()))

    async def theme(self, name: str) -> CommandOutcome:
        names = {"auto": tr("As the terminal is"), "dark": tr("Dark"), "light": tr("Light")}
        outcome = self._set_appearance("theme", name, tr("Theme"), names)
        if name and isinstance(app := self._screen.app, AgentApp):
            app.use_theme(name)
        return outcome

    async def language(self, name: str) -> CommandOutcome:
        names = {"auto": tr("As the locale says"), "en": "English", "zh": "简体中文"}
        outcome = self._set_appearance("language", name, tr("Language"), names)
        if name and isinstance(app := self._screen.app, AgentApp):
            set_language(name)
            app.repaint()
        return outcome

    def _set_appearance(self, key: str, value: str, title: str, names: dict[str, str]) -> CommandOutcome:
        """Set and save the theme or the language. With no value, offer the choices."""
        settings = self._controller.runtime.settings
        if not value:
            now = getattr(settings.config.ui, key)
            options = (Option(label, f"/{key} {name}", current=name == now) for name, label in names.items())
            return CommandOutcome(choices=Choices("mode", title, tuple(options)))
        if value not in names:
            raise UsageError(tr("Choose one of: {names}", names=", ".join(names)))
        ui = settings.config.ui.model_copy(update={key: value})
        self._controller.configure(ui=ui)
        try:
            save_setting(settings, ui=ui.model_dump(exclude_unset=True))
        except UsageError as error:  # The choice still holds until the end.
            return CommandOutcome(str(error), error=True)
        return CommandOutcome()


def paste_image(folder: Path) -> Path | None:
    """Save the clipboard's image in this folder. None if it holds none. This blocks."""
    from PIL import Image, ImageGrab

    try:
        if not isinstance(image := ImageGrab.grabclipboard(), Image.Image):
            return None
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        image.save(data := io.BytesIO(), kind := "png")
        if data.tell() > MAX_PNG_BYTES:
            image.convert("RGB").save(data := io.BytesIO(), kind := "jpeg", quality=85)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"pasted-{secrets.token_hex(4)}.{kind}"
        path.write_bytes(data.getvalue())
    except NotImplementedError:
        raise UsageError(tr("Pasting an image needs wl-paste or xclip. Or attach its file with @path.")) from None
    except (OSError, Image.DecompressionBombError) as error:
        raise UsageError(tr("Cannot paste the image: {cause}", cause=error)) from None
    return path
