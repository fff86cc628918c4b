"""The table of providers, and resolving a model choice against it. A provider on a known wire is one row."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from my_agent.i18n import msg
from my_agent.models.config import ModelChoice, Wire
from my_agent.models.endpoints import Endpoint
from my_agent.models.errors import MissingKeyError, UsageError
from my_agent.models.messages import Thinking
from my_agent.providers.addresses import host_of, is_loopback, is_nearby, shown, tidy, url_for
from my_agent.providers.families import family_of
from my_agent.providers.workarounds import Workaround

OVERRIDING_KEY = "LLM_API_KEY"
IDLE_SECONDS = 180
LOCAL_IDLE_SECONDS = 900  # Ollama sends a call only when it is whole, and a long prompt may be read on a CPU.

ThinkingFields = Callable[[Thinking, str], dict[str, Any]]
"""The request fields for a thinking level, given the model's name."""

_THREE_EFFORTS = {"minimal": "low", "low": "low", "medium": "high", "high": "high", "max": "max"}
_COMMON_EFFORTS = {"off": "none", "minimal": "low", "low": "low", "medium": "medium", "high": "high", "max": "high"}
THINKING_BUDGETS = {"minimal": 1024, "low": 4096, "medium": 8192, "high": 16_384, "max": 30_000}


def _deepseek_thinking(level: Thinking, model: str) -> dict[str, Any]:
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "enabled"}, "reasoning_effort": _THREE_EFFORTS[level]}


def _glm_thinking(level: Thinking, model: str) -> dict[str, Any]:
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    # Reasoning that is kept across turns leaves the cached prefix intact.
    return {"thinking": {"type": "enabled", "clear_thinking": False}, "reasoning_effort": _THREE_EFFORTS[level]}


def _kimi_thinking(level: Thinking, model: str) -> dict[str, Any]:
    # K3 takes an effort and K2 a switch. The two together are refused.
    if level != "off" and not model.startswith("kimi-k2"):
        return {"reasoning_effort": _THREE_EFFORTS[level]}
    return {"thinking": {"type": "disabled" if level == "off" else "enabled"}}


def _mistral_thinking(level: Thinking, model: str) -> dict[str, Any]:
    return {"reasoning_effort": "none" if level in ("off", "minimal") else "high"}


def _qwen_thinking(level: Thinking, model: str) -> dict[str, Any]:
    if level in ("off", "max"):
        return {"enable_thinking": level == "max"}
    return {"enable_thinking": True, "thinking_budget": THINKING_BUDGETS[level]}


def openai_thinking(level: Thinking, model: str) -> dict[str, Any]:
    # Each model takes a subset of the efforts. `xhigh` came with GPT-5.2.
    if level == "max" and re.match(r"gpt-(6|5\.[2-9])", model):
        return {"reasoning_effort": "xhigh"}
    return _effort(level, model)


def _effort(level: Thinking, model: str) -> dict[str, Any]:
    return {"reasoning_effort": _COMMON_EFFORTS[level]}


def _openrouter_thinking(level: Thinking, model: str) -> dict[str, Any]:
    return {"reasoning": {"effort": _COMMON_EFFORTS[level]}}


def _template_thinking(level: Thinking, model: str) -> dict[str, Any]:
    """A switch in the model's own chat template, which has no levels."""
    return {"chat_template_kwargs": {"thinking" if "deepseek" in model.lower() else "enable_thinking": level != "off"}}


def _generic_thinking(level: Thinking, model: str) -> dict[str, Any]:
    """The fields for a thinking level on an unknown server. "off" has no common word, so it sends none."""
    return {} if level == "off" else _effort(level, model)


class Profile(NamedTuple):
    name: str
    title: str
    base_url: str
    key_variable: str
    default_model: str
    other_key_variables: tuple[str, ...] = ()
    hosts: str | None = None
    """Matches the host names of its service."""
    models: str | None = None
    """Matches the start of its models' names."""
    local: bool = False
    """The user runs it, so it needs no key and is known by its port."""
    parallel_requests: bool = True
    wire: Wire = "chat"
    thinking: ThinkingFields = _generic_thinking
    json_mode: bool = True
    key_header: str | None = None
    """A header that also carries the key."""
    base_path: str = ""
    """For a service with one host for each customer: the path to add to a bare one. Responses is served there too."""
    workarounds: Workaround = Workaround.NONE
    """Those that it is known to need. Others are learned from its refusals."""
    marks_cache: bool = False
    """It caches Claude's prompts only up to a message with `cache_control`."""
    reports_cost: bool = False
    """Its `usage.cost` is in US dollars."""
    holds_back_calls: bool = False
    """It is silent while it writes a call, unless it gets `tool_stream`."""
    short_replies: bool = False
    """With thinking off, its default limit on a reply is too low for a long file."""


_ROWS = (
    Profile(
        "deepseek", "DeepSeek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash",
        hosts=r"api\.deepseek\.com", models="deepseek", thinking=_deepseek_thinking,
        workarounds=Workaround.ALWAYS_REASONING | Workaround.NO_SCHEMA, short_replies=True,
    ),
    Profile(
        "qwen", "Qwen", "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", "qwen3.7-plus",
        hosts=r"(.+\.)?dashscope[\w-]*\.aliyuncs\.com", models="qwen|qwq", thinking=_qwen_thinking, json_mode=False,
    ),
    Profile(
        "glm", "GLM", "https://open.bigmodel.cn/api/paas/v4", "ZAI_API_KEY", "glm-5.3",
        ("ZHIPUAI_API_KEY", "GLM_API_KEY"), hosts=r"open\.bigmodel\.cn|api\.z\.ai", models="glm",
        thinking=_glm_thinking, holds_back_calls=True,
    ),
    Profile(
        "openai", "OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.1-terra",
        hosts=r"(.+\.)?api\.openai\.com", models=r"gpt-\d|o\d", wire="responses", thinking=openai_thinking,
        workarounds=Workaround.COMPLETION_TOKENS | Workaround.PLAIN_IDS,
    ),
    Profile(
        "gemini", "Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY",
        "gemini-3.8-flash", hosts=r"generativelanguage\.googleapis\.com", models="gemini", thinking=_effort,
        workarounds=Workaround.ALWAYS_SIGNATURE,
    ),
    Profile(
        "anthropic", "Anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5-6",
        hosts=r"api\.anthropic\.com", models="claude", wire="anthropic", json_mode=False,
        workarounds=Workaround.PLAIN_IDS,
    ),
    Profile(
        "openrouter", "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto",
        hosts=r"(.+\.)?openrouter\.ai", thinking=_openrouter_thinking, json_mode=False, reports_cost=True,
        marks_cache=True, workarounds=Workaround.PLAIN_IDS,
    ),
    Profile(
        "kimi", "Kimi", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k3", ("KIMI_API_KEY",),
        hosts=r"api\.moonshot\.(ai|cn)", models="kimi|moonshot", thinking=_kimi_thinking,
        workarounds=Workaround.ALWAYS_REASONING,
    ),
    Profile(
        "mistral", "Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-medium-3-5",
        hosts=r"(api|codestral)\.mistral\.ai", models="(mi|dev|code|mini|magi)stral", thinking=_mistral_thinking,
        workarounds=Workaround.ALTERNATING_ROLES | Workaround.SHORT_IDS | Workaround.NO_REASONING,
    ),
    Profile(
        "azure", "Azure OpenAI", "", "AZURE_OPENAI_API_KEY", "",
        hosts=r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com", thinking=openai_thinking,
        key_header="api-key", base_path="/openai/v1", workarounds=Workaround.PLAIN_IDS,
    ),
    Profile(
        "ollama", "Ollama", "http://localhost:11434/v1", OVERRIDING_KEY, "",
        local=True, parallel_requests=False, thinking=_effort,
    ),
    Profile("vllm", "vLLM", "http://localhost:8000/v1", OVERRIDING_KEY, "", local=True, thinking=_template_thinking),
    Profile(
        "llama.cpp", "llama.cpp", "http://localhost:8080/v1", OVERRIDING_KEY, "default",
        local=True, parallel_requests=False, thinking=_template_thinking,
    ),
    Profile(
        "lmstudio", "LM Studio", "http://localhost:1234/v1", OVERRIDING_KEY, "",
        local=True, parallel_requests=False, json_mode=False,
    ),
    Profile("generic", "Other (OpenAI-compatible)", "", OVERRIDING_KEY, "", json_mode=False),
)  # fmt: skip

PROFILES = {profile.name: profile for profile in _ROWS}


def profile_of(provider: str) -> Profile:
    return PROFILES.get(provider, PROFILES["generic"])


def describe(choice: ModelChoice) -> tuple[str, str]:
    """The provider's name and the model's. The model's is empty if there is no default to fall back on."""
    provider = _provider_of(choice)
    return provider, (choice.model or profile_of(provider).default_model).strip()


def resolve(
    choice: ModelChoice,
    variables: Mapping[str, str],
    idle_timeout: float | None,
    extra_providers: Collection[str] = (),
    env_file: Path | None = None,
) -> Endpoint:
    """Fill every gap in `choice`. `extra_providers` are those that extensions serve, which need no URL or key."""
    provider, model = describe(choice)
    profile, extra = profile_of(provider), provider in extra_providers
    base_url, wire_of_url = tidy(choice.base_url) if choice.base_url else (profile.base_url, None)
    if not base_url and not extra:
        known = ", ".join([*PROFILES, *extra_providers])
        unknown = "" if provider in PROFILES else f", since it is not one of {known}"
        raise UsageError(f'Provider "{provider}" needs base_url (or LLM_BASE_URL){unknown}.')
    if not model and not extra:
        raise UsageError(msg('No model is named for {url}: set "model", LLM_MODEL or --model.', url=shown(base_url)))

    family = family_of(model)
    # Responses is needed only to carry reasoning, and more gateways speak Chat Completions.
    usual_wire = "chat" if profile.wire == "responses" and not family.thinks else profile.wire
    wire = choice.wire or wire_of_url or usual_wire
    if wire == "anthropic":  # Its paths begin with the version, where those of the others end with it.
        base_url = re.sub(r"/v1(?=$|\?)", "", base_url)
    elif base_url and not urlsplit(base_url).path:
        usual_path = profile.base_path or urlsplit(profile.base_url).path
        base_url = url_for(base_url, "/v1" if profile.wire == "anthropic" else usual_path)
    if family.tools_or_reasoning and not choice.wire and profile.base_path and base_url.endswith(profile.base_path):
        wire = "responses"

    key_variable, key = _find_key(choice, profile, variables)
    may_be_open = extra or (profile.name == "generic" and is_nearby(base_url))
    if not (key or profile.local or (may_be_open and choice.api_key is None)):
        place = env_file or msg("the .env file beside your configuration")
        raise MissingKeyError(
            msg(
                "No API key for {model}: set {name} in the environment or in {path}, or run `my-agent init`.",
                model=model,
                name=key_variable,
                path=place,
            )
        )
    return Endpoint(
        provider=provider,
        wire=wire,
        model=model or provider,
        base_url=base_url,
        key_variable=key_variable,
        key=key,
        context_window=choice.context_window or family.context_window,
        max_output_tokens=choice.max_output_tokens,
        price=choice.price,
        parallel_requests=profile.parallel_requests if choice.parallel_requests is None else choice.parallel_requests,
        idle_timeout=idle_timeout or (LOCAL_IDLE_SECONDS if profile.local or is_nearby(base_url) else IDLE_SECONDS),
        window_is_set=choice.context_window is not None,
    )


def _provider_of(choice: ModelChoice) -> str:
    if choice.provider:
        return choice.provider.lower() if choice.provider.lower() in PROFILES else choice.provider
    if choice.base_url:
        url, _ = tidy(choice.base_url)
        return next((profile.name for profile in _ROWS if _serves(profile, url)), "generic")
    model = (choice.model or "").strip().lower()
    if "/" in model:
        return "openrouter"
    if ":" in model:
        return "ollama"
    return next((profile.name for profile in _ROWS if profile.models and re.match(profile.models, model)), "deepseek")


def _serves(profile: Profile, url: str) -> bool:
    if not profile.local:
        return bool(profile.hosts and re.fullmatch(profile.hosts, host_of(url)))
    # Ollama's port is its own. On another machine the others could be anything.
    return urlsplit(url).port == urlsplit(profile.base_url).port and (profile.name == "ollama" or is_loopback(url))


def _find_key(choice: ModelChoice, profile: Profile, variables: Mapping[str, str]) -> tuple[str, str]:
    """The variable that holds the key, and the key; or the variable that should hold it, and nothing."""
    wanted = choice.api_key or profile.key_variable
    for variable in (OVERRIDING_KEY, wanted, *(() if choice.api_key else profile.other_key_variables)):
        key = variables.get(variable, "").strip().strip("\"'").removeprefix("Bearer ").strip()
        if odd := re.search(r"[^!-~]", key):
            raise UsageError(
                msg(
                    "{name} holds a character that no API key has (U+{code:04X} at position {n}). Copy the key again.",
                    name=variable,
                    code=ord(odd[0]),
                    n=odd.start() + 1,
                )
            )
        if key:
            return variable, key
    return wanted, ""
