"""Which model each role calls, and changing it while the agent runs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

from my_agent.models.config import Config, ModelChoice, Price
from my_agent.models.endpoints import Endpoint
from my_agent.models.messages import Role
from my_agent.models.settings import Settings
from my_agent.ports import Model
from my_agent.providers.connect import connect
from my_agent.providers.profiles import OVERRIDING_KEY, PROFILES, describe, resolve
from my_agent.store.redaction import Redactor

ENDPOINT_KEYS = tuple(key for key in ModelChoice.model_fields if key != "thinking")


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
        self.use(settings)

    def use(self, settings: Settings) -> None:
        self._settings = settings
        self._endpoint_of = cache(self._resolve)  # A turn asks six times.

    def get(self, role: Role, name: str | None = None) -> Model:
        endpoint = self._endpoint_of(role, name)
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


class ModelSwitch:
    """Changes of model within a session. Each provider keeps its own address, key and model names."""

    def __init__(self, providers: Mapping[str, Callable[[Endpoint], Model]]) -> None:
        self._providers = providers
        self._left: dict[str, Settings] = {}
        self._prices: dict[tuple[str, str], Price | None] = {}

    @property
    def visited(self) -> list[tuple[str, str]]:
        """The providers that were in use earlier, each with its model."""
        return [describe(settings.config) for settings in self._left.values()]

    def parse(self, config: Config, text: str) -> tuple[str, str]:
        """Read `PROVIDER:MODEL`, `PROVIDER:` for its default model, or a name as `--model` would take it."""
        provider, colon, model = text.partition(":")
        if colon and provider in {*PROFILES, *self._providers, *self._left, describe(config)[0]}:
            return provider, model
        return describe(config.model_copy(update={"model": text}))

    def switch(self, now: Settings, provider: str, model: str) -> Settings:
        """Change to another model. Raises `UsageError` if it cannot be used."""
        current = describe(now.config)
        self._prices[current] = now.config.price
        known = {**self._left, current[0]: now}
        variables = {name: value for name, value in now.variables.items() if name != OVERRIDING_KEY}
        if then := known.get(provider):
            own = {key: getattr(then.config, key) for key in (*ENDPOINT_KEYS, "roles", "review")}
            config = now.config.model_copy(update=own)
            variables |= {name: value for name, value in then.variables.items() if name == OVERRIDING_KEY}
        else:
            config = with_no_provider(now.config)
        if model and model != describe(config)[1]:
            config = config.model_copy(update={"model": model, "price": self._prices.get((provider, model))})
        if describe(config)[0] != provider:
            config = config.model_copy(update={"provider": provider, "model": model or config.model})
        resolve(config, variables, config.requests.idle_timeout, self._providers)
        self._left = {name: settings for name, settings in known.items() if name != provider}
        return replace(now, config=config, variables=variables)


def with_no_provider(config: Config) -> Config:
    """The configuration without its provider's settings. A role with its own provider or address stays."""
    roles = {role: choice for role, choice in config.roles.items() if choice.provider or choice.base_url}
    review = config.review if "judge" in roles else config.review.model_copy(update={"model": None})
    return config.model_copy(update={**dict.fromkeys(ENDPOINT_KEYS), "roles": roles, "review": review})
