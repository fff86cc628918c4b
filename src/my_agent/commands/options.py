"""Commands that choose the model, its thinking and the permission mode."""

import asyncio
from typing import Literal, TypeVar, get_args

from my_agent.commands.context import CommandContext, flagged
from my_agent.commands.outcome import Choices, CommandOutcome, Option
from my_agent.config.loading import save_setting
from my_agent.config.model_pool import ENDPOINT_KEYS
from my_agent.i18n import display, tr
from my_agent.models.config import Mode
from my_agent.models.errors import ModelError, UsageError
from my_agent.models.messages import Thinking
from my_agent.providers.catalog import list_models
from my_agent.providers.profiles import PROFILES, describe

T = TypeVar("T", bound=str)
LISTING_SECONDS = 10
MAX_NAME = 200
SAVE = "--save"


async def model(app: CommandContext, args: str) -> CommandOutcome:
    save, name = flagged(SAVE, args)
    if args in ("", "--refresh"):
        return await _models(app, refresh=bool(args))
    if name.startswith("-") or len(name) > MAX_NAME or len(name.split()) > 1:
        raise UsageError(tr("Usage: {usage}", usage="/model [--save] [PROVIDER:]NAME, /model --refresh"))
    if name:
        app.switch_model(*app.models.parse(app.runtime.settings.config, name))
        app.session.model_changed(*describe(app.runtime.settings.config))
    provider, model = describe(app.runtime.settings.config)
    text = tr("Model: {model} ({provider})", model=model, provider=provider)
    if not save:
        return CommandOutcome(text)
    # A null takes the old provider's value out of the file.
    keys = app.runtime.settings.config.model_dump(mode="json", include=set(ENDPOINT_KEYS), exclude_unset=True)
    return _saved(app, text, **dict.fromkeys(ENDPOINT_KEYS) | keys)


async def _models(app: CommandContext, refresh: bool) -> CommandOutcome:
    settings, current, note = app.runtime.settings, describe(app.runtime.settings.config), ""
    try:
        async with asyncio.timeout(LISTING_SECONDS):
            names = await list_models(app.runtime.models.get("executor"), settings.cache_dir, refresh)
    except (ModelError, UsageError, TimeoutError) as error:
        cause = app.runtime.redactor(str(error)) or tr("It did not answer in time.")
        names, note = [], tr("The provider's list of models is not available. {cause}", cause=cause)
    keyed = [
        (profile.name, profile.default_model)
        for profile in PROFILES.values()
        if profile.hosts and profile.name != current[0] and settings.variables.get(profile.key_variable)
    ]
    pairs = dict.fromkeys([current, *((current[0], name) for name in names), *app.models.visited, *keyed])
    options = tuple(
        Option(m, f"/model {p}:{m}", p, current=(p, m) == current, save_command=f"/model {SAVE} {p}:{m}")
        for p, m in pairs
    )
    return CommandOutcome(note, choices=Choices("model", tr("Model"), options))


async def thinking(app: CommandContext, args: str) -> CommandOutcome:
    save, word = flagged(SAVE, args)
    levels: tuple[Thinking, ...] = get_args(Thinking)
    if not word:
        return _menu("thinking", tr("Thinking"), dict.fromkeys(levels, ""), app.runtime.settings.config.thinking)
    level = _one_of(levels, word)
    app.configure(thinking=level)
    text = tr("Thinking: {level}", level=level)
    return _saved(app, text, thinking=level) if save else CommandOutcome(text)


def mode_meanings() -> dict[Mode, str]:
    return {
        "strict": tr("Reading only"),
        "review": tr("Asks before anything that changes things"),
        "autonomous": tr("Writes in the workspace and runs sandboxed commands unasked"),
        "yolo": tr("Everything but the blacklist, with no sandbox"),
    }


async def mode(app: CommandContext, args: str) -> CommandOutcome:
    save, word = flagged(SAVE, args)
    modes = mode_meanings()
    if not word:
        return _menu("mode", tr("Mode"), modes, app.runtime.settings.mode)
    mode = _one_of(tuple(modes), word)
    app.session.set_mode(mode)
    text = tr("Mode: {mode}. {meaning}.", mode=mode, meaning=modes[mode])
    return _saved(app, text, mode=mode) if save else CommandOutcome(text)


def _menu(kind: Literal["thinking", "mode"], title: str, details: dict[T, str], current: T | None) -> CommandOutcome:
    options = tuple(
        Option(value, f"/{kind} {value}", detail, current=value == current, save_command=f"/{kind} {SAVE} {value}")
        for value, detail in details.items()
    )
    return CommandOutcome(choices=Choices(kind, title, options))


def _one_of(values: tuple[T, ...], word: str) -> T:
    for value in values:
        if value == word.lower():
            return value
    raise UsageError(tr("{word} is not one of: {values}", word=repr(word[:80]), values=", ".join(values)))


def _saved(app: CommandContext, text: str, **keys: object) -> CommandOutcome:
    try:
        save_setting(app.runtime.settings, **keys)
    except UsageError as error:
        return CommandOutcome(f"{text}\n{display(error)}", error=True)
    return CommandOutcome(text + "\n" + tr("Saved as the default in {path}.", path=app.runtime.settings.config_file))
