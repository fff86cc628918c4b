from datetime import datetime

import pytest

from my_agent.models.config import ModelChoice, Price
from my_agent.models.errors import MissingKeyError, UsageError
from my_agent.providers.pricing import price_of
from my_agent.providers.profiles import describe, resolve


def endpoint(variables=None, extra=(), **choice):
    return resolve(ModelChoice(**choice), {"LLM_API_KEY": "k"} if variables is None else variables, 9, extra)


def test_with_nothing_configured_the_model_is_deepseek():
    found = endpoint({"DEEPSEEK_API_KEY": "k"})
    assert (found.provider, found.model, found.base_url) == ("deepseek", "deepseek-flash", "https://api.deepseek.com")
    assert (found.wire, found.context_window, found.key, found.idle_timeout) == ("chat", 1_000_000, "k", 9)


@pytest.mark.parametrize(
    ("base_url", "provider"),
    [
        ("https://api.deepseek.com/v1", "deepseek"),
        ("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "qwen"),
        ("https://api.z.ai/api/coding/paas/v4", "glm"),
        ("https://API.openai.com/v1", "openai"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini"),
        ("https://api.anthropic.com", "anthropic"),
        ("https://openrouter.ai/api/v1", "openrouter"),
        ("https://api.moonshot.cn/v1", "kimi"),
        ("https://api.mistral.ai/v1", "mistral"),
        ("https://shop.openai.azure.com", "azure"),
        ("http://localhost:1234", "lmstudio"),
        ("http://gpu-box:11434/v1", "ollama"),
        ("http://127.0.0.1:8000/v1", "vllm"),
        ("http://[::1]:8080/v1", "llama.cpp"),
        ("http://gateway.example:8080/v1", "generic"),
        ("https://api.deepseek.com.example/v1", "generic"),
    ],
)
def test_the_address_decides_the_provider_whatever_the_model(base_url, provider):
    assert describe(ModelChoice(base_url=base_url, model="claude-opus-5-6")) == (provider, "claude-opus-5-6")


@pytest.mark.parametrize(
    ("model", "provider", "wire", "window"),
    [
        ("qwen3.8-max", "qwen", "chat", 991_808),
        ("GLM-5.3", "glm", "chat", 1_000_000),
        ("gpt-6.2-sol", "openai", "responses", 1_000_000),
        ("gpt-4o", "openai", "chat", 128_000),
        ("gemini-3.8-flash", "gemini", "chat", 1_000_000),
        ("claude-haiku-4-5-20251001", "anthropic", "anthropic", 200_000),
        ("anthropic/claude-opus-5.6", "openrouter", "chat", 1_000_000),
        ("kimi-k3", "kimi", "chat", 1_000_000),
        ("devstral-2512", "mistral", "chat", 128_000),
        ("qwen3:8b", "ollama", "chat", 128_000),
    ],
)
def test_without_an_address_the_model_decides(model, provider, wire, window):
    found = endpoint(model=model)
    assert (found.provider, found.wire, found.context_window) == (provider, wire, window)


def test_what_the_user_sets_wins():
    found = endpoint(provider="OpenAI", wire="text", context_window=9000, parallel_requests=False)
    assert (found.provider, found.wire, found.context_window, found.parallel_requests) == (
        "openai",
        "text",
        9000,
        False,
    )


@pytest.mark.parametrize(
    ("typed", "base_url", "wire"),
    [
        ("https://open.bigmodel.cn/api/paas/v4", "https://open.bigmodel.cn/api/paas/v4", "chat"),
        (" https://x.example/v1/ ", "https://x.example/v1", "chat"),
        ("https://x.example/v4/chat/completions/", "https://x.example/v4", "chat"),
        ("https://x.example", "https://x.example", "chat"),
        ("http://localhost:11434", "http://localhost:11434/v1", "chat"),
        ("https://x.example/v1/responses", "https://x.example/v1", "responses"),
        ("https://x.example/v1/messages", "https://x.example", "anthropic"),
        ("https://api.anthropic.com/v1", "https://api.anthropic.com", "anthropic"),
        ("https://api.deepseek.com/anthropic", "https://api.deepseek.com/anthropic", "anthropic"),
    ],
)
def test_a_base_url_keeps_its_path_but_loses_a_pasted_endpoint(typed, base_url, wire):
    found = endpoint(base_url=typed, model="m")
    assert (found.base_url, found.wire) == (base_url, wire)


@pytest.mark.parametrize(
    "typed", ["localhost:11434", "ftp://x.example", "http://x:port", "http://[::1", "http://me:hunter2@x", "http://a b"]
)
def test_an_unusable_base_url_is_named(typed):
    with pytest.raises(UsageError, match="base_url") as raised:
        endpoint(base_url=typed, model="m")
    assert "hunter2" not in str(raised.value)


def test_an_unknown_provider_needs_an_address_or_an_extension():
    with pytest.raises(UsageError, match=r'"acme" needs base_url.*deepseek, qwen'):
        endpoint(provider="acme", model="m")
    assert endpoint(provider="acme", model="m", base_url="https://x.example/v1").provider == "acme"
    assert endpoint({}, extra={"echo"}, provider="echo").model == "echo"
    assert endpoint({}, extra={"kimi"}, provider="kimi").key == ""


@pytest.mark.parametrize(
    ("path", "model", "kept", "wire"),
    [
        ("/", "gpt-6-astra", "/openai/v1", "responses"),
        ("/openai/v1", "my-deployment", "/openai/v1", "chat"),
        (
            "/openai/deployments/d/chat/completions?api-version=1",
            "gpt-6-luna",
            "/openai/deployments/d?api-version=1",
            "chat",
        ),
    ],
)
def test_azure_uses_responses_where_it_is_served_and_needed(path, model, kept, wire):
    found = endpoint(base_url=f"https://shop.openai.azure.com{path}", model=model)
    assert (found.base_url, found.wire) == (f"https://shop.openai.azure.com{kept}", wire)


def test_a_server_with_no_default_model_asks_for_one():
    with pytest.raises(UsageError, match="LLM_MODEL"):
        endpoint(provider="ollama")


@pytest.mark.parametrize(
    ("choice", "variable"),
    [
        ({}, "DEEPSEEK_API_KEY"),
        ({"model": "glm-5.3"}, "ZAI_API_KEY"),
        ({"model": "m", "base_url": "https://x.example/v1"}, "LLM_API_KEY"),
        ({"model": "m", "base_url": "http://127.0.0.1:9/v1", "api_key": "MINE"}, "MINE"),
    ],
)
def test_a_missing_key_names_its_variable(choice, variable):
    with pytest.raises(MissingKeyError, match=variable):
        endpoint({variable: "  ", "OPENAI_API_KEY": "another"}, **choice)


@pytest.mark.parametrize("base_url", ["http://localhost:11434/v1", "http://127.0.0.1:9/v1", "http://192.168.1.5:81/v1"])
def test_a_server_of_ones_own_needs_no_key(base_url):
    assert endpoint({}, base_url=base_url, model="m").key == ""


def test_the_general_key_wins_and_a_second_usual_name_is_known():
    assert endpoint({"LLM_API_KEY": "a", "MINE": "b"}, api_key="MINE").key_variable == "LLM_API_KEY"
    assert endpoint({"ZHIPUAI_API_KEY": "z"}, provider="glm").key == "z"


@pytest.mark.parametrize("typed", [" sk-abc\r\n", '"sk-abc"', "Bearer sk-abc", "\u3000sk-abc\xa0"])
def test_a_key_is_trimmed(typed):
    assert endpoint({"LLM_API_KEY": typed}).key == "sk-abc"


def test_an_odd_character_in_a_key_is_located_without_showing_the_key():
    with pytest.raises(UsageError, match=r"LLM_API_KEY.*U\+200B at position 10") as raised:
        endpoint({"LLM_API_KEY": "sk-secret\u200bpart"})
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("when", "output"),
    [
        ("2026-12-23T01:00Z", 1.2),
        ("2026-12-23T17:59+08:00", 1.2),
        ("2026-12-23T04:00Z", 0.6),
        ("2026-12-23T10:00Z", 0.6),
        ("2026-12-26T02:00Z", 0.6),
    ],
)
def test_deepseek_costs_half_outside_chinese_working_hours(when, output):
    assert price_of(endpoint(), datetime.fromisoformat(when)).output == output


def test_deepseeks_price_holds_only_at_its_own_address_and_the_users_wins():
    now, price = datetime.now().astimezone(), Price(input=1, output=2)
    assert price_of(endpoint(model="deepseek-flash", base_url="https://x.example"), now) is None
    assert price_of(endpoint(price=price), now) == price


def test_a_local_server_may_be_silent_for_longer_unless_the_user_set_a_limit():
    def limit(own, **choice):
        return resolve(ModelChoice(model="m", **choice), {"LLM_API_KEY": "k"}, own).idle_timeout

    assert limit(None, provider="ollama") == limit(None, base_url="http://10.0.0.7/v1") == 900
    assert (limit(None, provider="glm"), limit(180, provider="ollama")) == (180, 180)
