"""Changes to a request that some servers need, and the refusals that call for each."""

import re
from enum import Flag, auto


class Workaround(Flag):
    NONE = 0
    TOOLS_WITHOUT_THINKING = auto()
    COMPLETION_TOKENS = auto()
    """The output limit is called `max_completion_tokens`."""
    ALTERNATING_ROLES = auto()
    """A user message never follows a tool result or another user message."""
    SHORT_IDS = auto()
    """A call's id is nine letters or digits."""
    PLAIN_IDS = auto()
    ALWAYS_REASONING = auto()
    """Every assistant message has `reasoning_content`, if only a blank one."""
    NO_REASONING = auto()
    """Reasoning goes back only if it is signed."""
    ALWAYS_SIGNATURE = auto()
    """Every turn with calls has a thought signature, if only the placeholder."""
    NO_CACHE_MARKS = auto()
    NO_EAGER_INPUT = auto()
    NO_SCHEMA = auto()
    """JSON mode stands in for a schema."""
    NO_JSON_MODE = auto()


_JSON = r"response_format|json[ _](object|mode|schema)|text\.format|output_config\.format"
_REFUSALS = {
    Workaround.TOOLS_WITHOUT_THINKING: r"tools with reasoning|reasoning_effort to .?none",
    Workaround.COMPLETION_TOKENS: r"max_tokens.*max_completion_tokens",
    Workaround.ALTERNATING_ROLES: r"unexpected role|roles must alternate|message_order",
    Workaround.SHORT_IDS: r"call id.*length (of )?9",
    Workaround.PLAIN_IDS: r"tool_(use|calls?)\S*[._]id.*(too long|match pattern)",
    Workaround.ALWAYS_REASONING: r"reasoning_content.*(passed back|missing)|missing.*reasoning_content",
    Workaround.NO_REASONING: (
        r"^(?=.*\b(messages|assistant)\b)(?=.*\breasoning(_content)?\b).*(not permitted|unsupported|unknown)"
        r"|\bsignature\b|not persisted|item with id|input\[\d+\]\.(id|encrypted)"
    ),
    Workaround.ALWAYS_SIGNATURE: r"thought_signature",
    Workaround.NO_CACHE_MARKS: r"cache_control",
    Workaround.NO_EAGER_INPUT: r"eager_input_streaming",
    Workaround.NO_SCHEMA: _JSON,
    Workaround.NO_JSON_MODE: _JSON,
}


def called_for(refusal: str) -> list[Workaround]:
    return [workaround for workaround, words in _REFUSALS.items() if re.search(words, refusal, re.IGNORECASE)]
