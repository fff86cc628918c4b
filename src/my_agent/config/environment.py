"""The environment variables that change the configuration."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from my_agent.i18n import msg
from my_agent.models.errors import UsageError, explain

_Stripped = Annotated[str, AfterValidator(str.strip)]


class Environment(BaseSettings):
    """One field for each variable. The process's environment wins over the arguments, which come from `.env` files."""

    model_config = SettingsConfigDict(alias_generator=str.upper, case_sensitive=True, env_ignore_empty=True)

    agent_config: str = ""
    llm_base_url: _Stripped = ""
    llm_model: _Stripped = ""
    mini_agent_model: _Stripped = ""
    """The name of a provider, as in mini-agent's `.env`. The next two name its model."""
    glm_model: _Stripped = ""
    deepseek_model: _Stripped = ""
    my_agent_debug: bool = False

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def read_environment(from_files: Mapping[str, str]) -> Environment:
    """The process's environment, over the variables of the `.env` files."""
    ours: dict[str, Any] = {
        name: from_files[name] for name in map(str.upper, Environment.model_fields) if name in from_files
    }
    try:
        return Environment(**ours)
    except ValidationError as error:
        raise UsageError(msg("{why}.", why=explain(error))) from None
