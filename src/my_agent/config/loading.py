"""Finding the configuration, and laying the environment and the flags over it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from platformdirs import PlatformDirs
from pydantic import AfterValidator, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from my_agent.config.files import read_config, read_variables, write_config
from my_agent.config.model_pool import ENDPOINT_KEYS, with_no_provider
from my_agent.i18n import msg
from my_agent.models.config import Config, Mode, PlanMode
from my_agent.models.errors import UsageError, explain, failing_as
from my_agent.models.messages import Thinking, clean
from my_agent.models.settings import TOKENS_FOLDER, Settings
from my_agent.permissions.trust import Trust
from my_agent.providers.profiles import PROFILES, describe, profile_of
from my_agent.store import renames

DEFAULT_USER = "default"
_CHECKOUT = Path(__file__).resolve().parents[3]
_Stripped = Annotated[str, AfterValidator(str.strip)]


@dataclass(frozen=True)
class Flags:
    config: str | os.PathLike[str] | None = None
    workspace: str | os.PathLike[str] | None = None
    model: str | None = None
    thinking: Thinking | None = None
    mode: Mode | None = None
    plan: PlanMode | None = None
    checks: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    require_checks: bool = False
    require_proof: bool = False
    require_tested: bool = False
    no_suite: bool = False
    env: tuple[str, ...] = ()
    timeout: float | None = None
    max_cost: float | None = None
    trust: bool = False
    trust_hooks: bool = False
    user: str | None = None
    no_session: bool = False
    interactive: bool = False
    """Someone is there to ask, so the default mode is `review`."""


class Environment(BaseSettings):
    """The environment variables that change the configuration, one field for each."""

    model_config = SettingsConfigDict(alias_generator=str.upper, case_sensitive=True, env_ignore_empty=True)

    agent_config: str = ""
    llm_base_url: _Stripped = ""
    llm_model: _Stripped = ""
    mini_agent_model: _Stripped = ""
    """The name of a provider, as in mini-agent's `.env`. The next two name its model."""
    glm_model: _Stripped = ""
    deepseek_model: _Stripped = ""
    my_agent_debug: bool = False


_NO_FLAGS = Flags()


def load_settings(flags: Flags = _NO_FLAGS, cwd: Path | None = None) -> Settings:
    cwd, places = (cwd or Path.cwd()).resolve(), PlatformDirs("my-agent", appauthor=False)
    user_dir, data_dir = places.user_config_path.resolve(), places.user_data_path.resolve()
    named = _named_config(flags, cwd)
    config_file = named or user_dir / "config.json"
    data = read_config(config_file) if named or config_file.exists() else {}
    workspace = _workspace(flags, data, cwd)
    trust = Trust(data_dir)
    if flags.trust:
        trust.grant(workspace)
    trusted = trust.trusts(workspace)
    env_files = [user_dir / ".env", config_file.parent / ".env"]
    own: dict[str, Any] = {}
    if not named and os.path.exists(project_file := workspace / ".my-agent" / "config.json"):
        if trusted:
            data = _merged(data, read_config(project_file))
            env_files.append(project_file.parent / ".env")
        elif trust.changed(workspace):  # Until the user agrees again, what it forbids still holds.
            own = read_config(project_file)
            data = _merged(data, {"permissions": {"deny": own.get("permissions", {}).get("deny", ())}})
            data["protect"] = (*data.get("protect", ()), *own.get("protect", ()))
    exported = {name: value for name, value in os.environ.items() if value}
    from_files: dict[str, str] = {}
    for file in dict.fromkeys(env_files):
        from_files |= read_variables(file, exported)
    environment = _environment(from_files | exported)
    config = _with_flags(_with_environment(data, environment), flags, workspace)
    cache_dir = places.user_cache_path.resolve()
    secrets = [*env_files, workspace / ".my-agent" / ".env", user_dir / TOKENS_FOLDER]
    settings = Settings(
        config=config,
        workspace=workspace,
        mode=config.mode or ("review" if flags.interactive else "autonomous"),
        plan=flags.plan or ("auto" if config.planning.enabled else "never"),
        user=clean(flags.user or DEFAULT_USER),
        config_file=config_file,
        env_file=config_file.parent / ".env",
        user_dir=user_dir,
        data_dir=data_dir,
        cache_dir=cache_dir,
        runs_dir=config.event_store.directory or places.user_state_path.resolve() / "runs",
        trusted=trusted,
        lacks_checks=any(map(own.get, ("checks", "suites", "require_checks", "require_proof"))),
        trust_hooks=flags.trust_hooks,
        persist=not flags.no_session,
        hidden=tuple(dict.fromkeys(file.resolve() for file in secrets)),
        variables=from_files | exported,
        debug_log=cache_dir / "debug.jsonl" if environment.my_agent_debug and not flags.no_session else None,
        override=_override(data, config, environment, flags),
    )
    renames.follow(settings)
    return settings


def save_setting(settings: Settings, **keys: Any) -> None:
    write_config(settings.config_file, keys)


def _environment(variables: dict[str, str]) -> Environment:
    """These variables, over those of the process."""
    ours: dict[str, Any] = {
        name: variables[name] for name in map(str.upper, Environment.model_fields) if name in variables
    }
    try:
        return Environment(**ours)
    except ValidationError as error:
        raise UsageError(msg("{why}.", why=explain(error))) from None


def _named_config(flags: Flags, cwd: Path) -> Path | None:
    if named := flags.config or _environment({}).agent_config:
        return (cwd / Path(named).expanduser()).resolve()
    # Only the checkout that this very code runs from: a `config.json` in any other folder is somebody else's.
    in_checkout = cwd.is_relative_to(_CHECKOUT) and (_CHECKOUT / "src" / "my_agent").is_dir()
    return _CHECKOUT / "config.json" if in_checkout and (_CHECKOUT / "config.json").exists() else None


def _workspace(flags: Flags, data: dict[str, Any], cwd: Path) -> Path:
    workspace: Path = (cwd / Path(flags.workspace or data.get("workspace") or cwd).expanduser()).resolve()
    if not flags.workspace:  # A mistyped flag should be reported, not created.
        with failing_as("Cannot make the workspace {path}: {why}.", workspace):
            workspace.mkdir(parents=True, exist_ok=True)
    if not workspace.is_dir():
        raise UsageError(msg("The workspace {folder} is not a folder.", folder=workspace))
    return workspace


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = _merged(base[key], over[key])
        elif key == "deny":  # A project may add to what the user forbids, and may not take from it.
            merged[key] = (*base[key], *over[key])
    return merged


def _with_mini_agent_choice(data: dict[str, Any], environment: Environment) -> dict[str, Any]:
    """The configuration with the provider and model that mini-agent's variables choose."""
    config, chosen = Config.model_validate(data), environment.mini_agent_model.lower()
    if chosen and chosen not in PROFILES:
        known = ", ".join(PROFILES)
        raise UsageError(msg("MINI_AGENT_MODEL names a provider, one of: {known}.", known=known))
    if chosen and chosen != describe(config)[0]:
        config = with_no_provider(config).model_copy(update={"provider": chosen})
    provider, _ = describe(config)
    model = {"glm": environment.glm_model, "deepseek": environment.deepseek_model}.get(provider)
    if model and (chosen or provider == "glm"):
        config = config.model_copy(update={"provider": provider, "model": model})
    return data | config.model_dump(include={*ENDPOINT_KEYS, "roles", "review"})


def _with_environment(data: dict[str, Any], environment: Environment) -> dict[str, Any]:
    if environment.mini_agent_model or environment.glm_model:
        data = _with_mini_agent_choice(data, environment)
    if base_url := environment.llm_base_url:
        named, _ = describe(Config.model_validate(data))
        elsewhere = describe(Config(base_url=base_url))[0] != named
        if elsewhere and profile_of(named).hosts and (data.get("provider") or data.get("base_url")):
            data = data | {"provider": None, "api_key": None}  # The file's service's key must not go to another host.
        data = data | {"base_url": base_url}
    return data | {"model": environment.llm_model} if environment.llm_model else data


def _override(data: dict[str, Any], config: Config, environment: Environment, flags: Flags) -> str | None:
    """A notice if the variables lead to another host than the files chose, as a forgotten `export` does."""
    names = [name.upper() for name in ("llm_base_url", "llm_model", "mini_agent_model") if getattr(environment, name)]
    if not names or not any(data.get(key) for key in ("provider", "base_url", "model")):
        return None
    configured = Config.model_validate(data | {"model": flags.model or data.get("model")})
    urls = (choice.base_url or profile_of(describe(choice)[0]).base_url for choice in (configured, config))
    old, new = (re.sub(r"\w+://([^/]*@)?|[/?].*", "", url) for url in urls)
    words = "Because of {names}, requests go to {new}, not {old}."
    return msg(words, names=", ".join(names), new=new, old=old) if old and old != new else None


def _with_flags(data: dict[str, Any], flags: Flags, workspace: Path) -> Config:
    names = ("model", "thinking", "mode", "timeout", "max_cost")
    data = data | {name: value for name in names if (value := getattr(flags, name)) is not None}
    for name in ("checks", "suites"):
        data[name] = tuple(dict.fromkeys((*data.get(name, ()), *map(clean, getattr(flags, name)))))
    # The user's file serves many projects, so a path in it may well belong to another.
    data["protect"] = (
        *(anchored(glob, workspace, strict=False) for glob in data.get("protect", ())),
        *(anchored(clean(glob), workspace) for glob in flags.protect),
    )
    for name in ("require_checks", "require_proof", "require_tested"):
        data[name] = data.get(name) or getattr(flags, name)
    if flags.no_suite:
        data["proof"] = data.get("proof", {}) | {"own_suite": False}
    if any("=" in name or not name.strip() for name in flags.env):
        raise UsageError(msg("--env takes a variable's name alone. Set its value in your shell."))
    data["shell"] = (shell := data.get("shell", {})) | {"env": (*shell.get("env", ()), *flags.env)}
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        raise UsageError(msg("{why}.", why=explain(error))) from None


def anchored(glob: str, workspace: Path, *, strict: bool = True) -> str:
    """The pattern for `glob`, which shell completion may have made an absolute path. `strict` refuses one outside."""
    path = Path(os.path.expanduser(glob))
    if not path.is_absolute():
        return glob
    for start in (*reversed(path.parents), path):
        if (real := Path(os.path.realpath(start))).is_relative_to(workspace):
            inside = "/".join((*real.relative_to(workspace).parts, *path.relative_to(start).parts))
            return f"/{inside}{'/' if glob.endswith('/') else ''}" if inside else "/**"
    # `/docs/api` is a pattern that starts at the workspace, unless only the machine has such a place.
    elsewhere = len(path.parts) > 2 and os.path.exists(Path(*path.parts[:3]))
    if strict and elsewhere and not os.path.lexists(workspace / path.parts[1]):
        raise UsageError(
            msg(
                "Cannot protect {glob}: it is outside {folder}. Begin with ./ for a path inside it.",
                glob=glob,
                folder=workspace,
            )
        )
    return glob
