"""Choosing a provider, a key and a model for the first time."""

import os
from dataclasses import replace

from my_agent.config.files import comment_out, write_env
from my_agent.config.loading import save_setting
from my_agent.i18n import tr
from my_agent.models.config import ModelChoice
from my_agent.models.errors import ModelError, UsageError
from my_agent.models.messages import Message, ModelRequest
from my_agent.models.settings import Settings
from my_agent.providers.connect import connect
from my_agent.providers.profiles import OVERRIDING_KEY, PROFILES, resolve

TRIAL_SECONDS = 30
GENERIC_KEY = "GENERIC_API_KEY"
"""Saved as `LLM_API_KEY`, a key would also go to every provider that is chosen later."""


def _keys(provider: str, key: str, model: str, base_url: str | None) -> dict[str, str | None]:
    variable = GENERIC_KEY if provider == "generic" else PROFILES[provider].key_variable
    return {
        "provider": provider,
        "model": model.strip() or None,
        "base_url": (base_url or "").strip() or None,
        "api_key": variable if key.strip() else None,
    }


async def try_choice(settings: Settings, provider: str, key: str, model: str, base_url: str | None = None) -> None:
    """Make one small call. Raise UsageError with the cause if it fails."""
    choice = ModelChoice.model_validate(_keys(provider, key, model, base_url))
    variables = {choice.api_key: key} if choice.api_key else settings.variables
    connected = connect(resolve(choice, variables, TRIAL_SECONDS))
    request = ModelRequest("responder", "Reply with one word.", (Message.user("Ready?"),), thinking="off")
    try:
        await connected.complete(request, lambda _kind, _text: None)
    except ModelError as error:
        raise UsageError(str(error)) from None
    finally:
        await connected.aclose()


def save_choice(settings: Settings, provider: str, key: str, model: str, base_url: str | None = None) -> Settings:
    keys = _keys(provider, key, model, base_url)
    save_setting(settings, **keys)
    if variable := keys["api_key"]:
        write_env(settings.env_file, variable, key.strip())
        settings = replace(settings, variables={**settings.variables, variable: key.strip()})
    config = settings.config.model_copy(update=keys)
    rivals = _rivals(config)
    comment_out(settings.env_file, rivals)
    return replace(settings, config=config, variables={k: v for k, v in settings.variables.items() if k not in rivals})


def caveat(saved: Settings) -> str:
    """A warning about exported variables that will override the saved choice at the next start, or nothing."""
    names = (*_rivals(saved.config), *filter(None, [saved.config.api_key]))
    found = ", ".join(name for name in names if os.environ.get(name, "") not in ("", saved.variables.get(name)))
    return found and tr("Unset {names} in your shell, or the next start will not use this choice.", names=found)


def _rivals(choice: ModelChoice) -> tuple[str, ...]:
    """The variables that win over the file."""
    names = ["LLM_BASE_URL", "LLM_MODEL", "MINI_AGENT_MODEL"]
    if choice.provider == "glm":
        names.append("GLM_MODEL")
    if choice.api_key:
        names.append(OVERRIDING_KEY)
    return tuple(names)
