"""The configuration file's schema and defaults. Paths are absolute once `config.loading` has read them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationInfo

from my_agent.models.base import Frozen
from my_agent.models.messages import Role, Thinking

Mode = Literal["review", "autonomous", "strict", "yolo"]
PlanMode = Literal["auto", "always", "never", "only"]
Wire = Literal["chat", "responses", "anthropic", "text"]
HookPoint = Literal["user_input", "before_model", "before_tool", "after_tool", "before_finish"]


def _variable_name(name: str) -> str:
    # Keys such as `gsk_Ab12…` are valid identifiers too, but no variable is that long and that random.
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or re.search(r"(?=[^_]*[a-z])(?=[^_]*\d)[^_]{20}", name):
        raise ValueError("must name an environment variable, such as DEEPSEEK_API_KEY; put the key itself in .env")
    return name


def _from_folder(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"], path.expanduser()).resolve() if info.context else path


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


Location = Annotated[Path, AfterValidator(_from_folder)]
Filled = Annotated[str, AfterValidator(_not_blank)]


class Section(Frozen):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Price(Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)


class ModelChoice(Section):
    """Which model to call and where. What is left out comes from the provider's profile."""

    provider: str | None = None
    model: Filled | None = None
    base_url: str | None = None
    api_key: Annotated[str, AfterValidator(_variable_name)] | None = None
    wire: Wire | None = None
    thinking: Thinking | None = None
    context_window: int | None = Field(default=None, ge=2048)
    max_output_tokens: PositiveInt | None = None
    price: Price | None = None
    parallel_requests: bool | None = None


class Requests(Section):
    idle_timeout: PositiveFloat | None = None
    max_retries: NonNegativeInt = 4
    retry_delay: float = Field(default=0.5, ge=0)


class Planning(Section):
    enabled: bool = True
    max_model_calls: PositiveInt = 1000
    max_steps: PositiveInt = 8
    max_step_iterations: PositiveInt = 300
    max_step_attempts: PositiveInt | None = None
    """None goes on while fewer tests fail each time."""
    max_local_replans: NonNegativeInt = 2
    max_full_replans: NonNegativeInt = 1


class Reviewing(Section):
    enabled: bool = True
    max_revisions: NonNegativeInt = 1
    max_check_retries: NonNegativeInt | None = None
    """None goes on while fewer tests fail each time."""
    model: str | None = None
    check_timeout: PositiveFloat = 900


class Proving(Section):
    own_suite: bool = True
    """Where the user names no check, a run that changes code gets the project's own tests."""
    extra_runs: bool = True
    """Off for checks with side effects: each then runs only as it must, on the work itself."""
    max_seconds: PositiveFloat = 900
    """For all the extra runs of one review."""
    max_faults: NonNegativeInt | None = None
    """How many may be planted in the changed code, each in a run of its own."""
    junit: tuple[Filled, ...] = ()
    """Globs of the JUnit XML reports that checks write."""


class EventStore(Section):
    enabled: bool = True
    directory: Location | None = None


class Skills(Section):
    directories: tuple[Location, ...] = ()


class Permissions(Section):
    allow: tuple[Filled, ...] = ()
    deny: tuple[Filled, ...] = ()


class Sandboxing(Section):
    enabled: bool = True
    network: bool = True
    writable: tuple[Location, ...] = ()
    readable: tuple[Location, ...] = ()
    """Credentials that every command may read."""


class ShellOptions(Section):
    timeout: PositiveFloat = 120
    env: tuple[str, ...] = ()
    """Names or globs of further variables that commands may see."""


class SnapshotOptions(Section):
    max_file_mb: PositiveFloat = 50
    keep_days: PositiveInt = 30
    max_total_mb: PositiveFloat = 5000


class ToolOptions(Section):
    disabled: tuple[str, ...] = ()
    encodings: tuple[str, ...] = ("utf-8", "gb18030", "cp1252")


class Web(Section):
    allow_private: bool = False
    search_url: str | None = None
    """A SearXNG instance; without one, searches go through the ddgs library."""
    weather_url: str = "https://api.open-meteo.com/v1/forecast"
    geocoding_url: str = "https://geocoding-api.open-meteo.com/v1/search"


class HookCommand(Section):
    command: Filled
    tools: str = "*"
    timeout: PositiveFloat = 30


class Appearance(Section):
    language: Literal["auto", "en", "zh"] = "auto"
    theme: Literal["auto", "dark", "light"] = "auto"
    bell: bool = True


class Config(ModelChoice):
    # Defaults are constructed, since validating them would build each section's validator a second time.
    version: Literal[1] = 1
    roles: dict[Role, ModelChoice] = Field(default_factory=dict)
    requests: Requests = Field(default_factory=Requests.model_construct)
    workspace: Location | None = None
    mode: Mode | None = None
    max_iterations: PositiveInt = 500
    max_idle_turns: PositiveInt = 150
    max_tokens: PositiveInt | None = 50_000_000
    """What bounds the cost by default, since the price is seldom known."""
    max_cost: PositiveFloat | None = None
    timeout: PositiveFloat | None = None
    checks: tuple[Filled, ...] = ()
    suites: tuple[Filled, ...] = ()
    protect: tuple[Filled, ...] = ()
    require_checks: bool = False
    require_proof: bool = False
    require_tested: bool = False
    proof: Proving = Field(default_factory=Proving.model_construct)
    planning: Planning = Field(default_factory=Planning.model_construct)
    review: Reviewing = Field(default_factory=Reviewing.model_construct)
    event_store: EventStore = Field(default_factory=EventStore.model_construct)
    permissions: Permissions = Field(default_factory=Permissions.model_construct)
    sandbox: Sandboxing = Field(default_factory=Sandboxing.model_construct)
    shell: ShellOptions = Field(default_factory=ShellOptions.model_construct)
    snapshots: SnapshotOptions = Field(default_factory=SnapshotOptions.model_construct)
    tools: ToolOptions = Field(default_factory=ToolOptions.model_construct)
    web: Web = Field(default_factory=Web.model_construct)
    skills: Skills = Field(default_factory=Skills.model_construct)
    plugins: tuple[Location, ...] = ()
    extensions: tuple[Location, ...] = ()
    hooks: dict[HookPoint, tuple[HookCommand, ...]] = Field(default_factory=dict)
    mcp_server_config: dict[str, Any] = Field(default_factory=dict)
    ui: Appearance = Field(default_factory=Appearance.model_construct)
