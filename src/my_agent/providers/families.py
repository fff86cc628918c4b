"""Model capabilities and context windows, by model name."""

import re
from typing import NamedTuple


class Family(NamedTuple):
    pattern: str
    context_window: int = 128_000
    vision: bool = True
    """When in doubt images are sent, and left out once the server refuses them."""
    thinks: bool = True
    always_thinks: bool = False
    """It refuses to have thinking turned off."""
    tools_or_reasoning: bool = False
    """Over Chat Completions it takes one or the other."""


_MILLION = 1_000_000

# The first match counts.
_FAMILIES = (
    Family(r"deepseek-(v4[\d.]*-)?flash", _MILLION),
    Family(r"deepseek-v4", _MILLION, vision=False),
    Family(r"deepseek-(chat|reasoner|r1|v3)", vision=False),
    Family(r"glm-[\d.]+v"),
    Family(r"glm-5\.3(?!-flash)", _MILLION, vision=False, always_thinks=True),
    Family(r"glm-5\.[3-9]", _MILLION, always_thinks=True),
    Family(r"glm-5\.2", _MILLION, vision=False),
    Family(r"glm-(5|4\.7)", 200_000, vision=False),
    Family(r"glm-4-", vision=False, thinks=False),
    Family(r"kimi-k3", _MILLION, always_thinks=True),
    Family(r"kimi-k2(\.7|-thinking)", 256_000, always_thinks=True),
    Family(r"kimi-k2\.", 256_000),
    Family(r"qwq|qwen.*-thinking", always_thinks=True),
    Family(r"qwen3\.[5-9]-(max|plus|flash|omni-flash)", 991_808),
    Family(r"qwen.*-coder", vision=False, thinks=False),
    Family(r"gpt-(6(\.\d+)?-astra|6\.\d+-sol)", _MILLION, always_thinks=True, tools_or_reasoning=True),
    Family(r"gpt-5\.4-(mini|nano)", 400_000, tools_or_reasoning=True),
    Family(r"gpt-5\.[1-3]", 400_000),
    Family(r"gpt-(6|5\.[4-9])", _MILLION, tools_or_reasoning=True),
    Family(r"gpt-5", 400_000, always_thinks=True),
    Family(r"gpt-4\.1", _MILLION, thinks=False),
    Family(r"gpt-[34]", thinks=False),
    Family(r"o[134]\b", 200_000, always_thinks=True),
    Family(r"gemini-2\.5-flash", _MILLION),
    Family(r"gemini-", _MILLION, always_thinks=True),
    Family(r"claude-(fable|mythos|(opus|sonnet)-5[-.][5-9])", _MILLION, always_thinks=True),
    Family(r"claude-[a-z]+-(5|4[-.][6-9]\b)", _MILLION),
    Family(r"claude-", 200_000),
    Family(r""),
)


def family_of(model: str) -> Family:
    name = model.lower().rpartition("/")[2]  # Routers put the maker in front: `openai/gpt-6-luna`.
    return next(family for family in _FAMILIES if re.match(family.pattern, name))
