"""Which model each role calls."""

from collections.abc import Callable, Mapping

from my_agent.models.config import Config, ModelChoice
from my_agent.models.endpoints import Endpoint
from my_agent.models.messages import Role
from my_agent.models.settings import Settings
from my_agent.ports import Model
from my_agent.providers.connect import connect
from my_agent.providers.profiles import OVERRIDING_KEY, resolve
from my_agent.store.redaction import Redactor


def choice_for(config: Config, role: Role, name: str | None = None) -> ModelChoice:
    """A role's model settings. With its own provider or address it inherits none, so no key goes astray."""
    own = config.roles.get(role, ModelChoice()).model_dump(exclude_none=True)
    if model := name or own.get("model") or (config.review.model if role == "judge" else None):
        own["model"] = model
    if "provider" in own or "base_url" in own:
        return ModelChoice.model_validate(own)
    inherited = config.model_dump(include=set(ModelChoice.model_fields))
    if own.get("model", config.model) != config.model:
        del inherited["price"]
    return ModelChoice.model_validate(inherited | own)


class ModelPool:
    """The model for each role. Roles with the same endpoint share one, and so its connections."""

    def __init__(
        self, settings: Settings, providers: Mapping[str, Callable[[Endpoint], Model]], redactor: Redactor
    ) -> None:
        self._providers = providers
        self._redactor = redactor
        self._connected: dict[Endpoint, Model] = {}
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._settings = settings

    def get(self, role: Role, name: str | None = None) -> Model:
        endpoint = self._resolve(role, name)
        if endpoint not in self._connected:
            self._redactor.learn([endpoint.key])
            self._connected[endpoint] = self._providers.get(endpoint.provider, connect)(endpoint)
        return self._connected[endpoint]

    async def aclose(self) -> None:
        for model in self._connected.values():
            await model.aclose()

    def _resolve(self, role: Role, name: str | None) -> Endpoint:
        config, variables = self._settings.config, self._settings.variables
        own = config.roles.get(role)
        if own and (own.provider or own.base_url or own.api_key) and own.api_key != OVERRIDING_KEY:
            variables = {key: value for key, value in variables.items() if key != OVERRIDING_KEY}
        choice = choice_for(config, role, name)
        return resolve(choice, variables, config.requests.idle_timeout, self._providers, self._settings.env_file)
