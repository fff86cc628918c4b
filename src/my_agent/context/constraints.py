"""Choosing which of the user's earlier words are kept word for word."""

from collections.abc import Sequence

from my_agent.models.messages import estimate_tokens

SHORT_REQUEST = 1000


def choose(constraints: Sequence[str], requests: Sequence[str], tokens: int) -> tuple[list[str], list[str]]:
    """What fits in `tokens`, in the order it was said: (standing instructions, whole requests).

    The latest instructions come first, then the request that opened the session, then the latest short requests.
    """
    opening = [request for request in requests[:1] if estimate_tokens(request) <= tokens // 4]
    short = [request for request in requests if len(request) <= SHORT_REQUEST or request in opening]
    chosen: set[str] = set()
    for text in (*reversed(constraints), *opening, *reversed(short)):
        if text not in chosen and (cost := estimate_tokens(text) + 1) <= tokens:
            chosen.add(text)
            tokens -= cost
    rules = [text for text in dict.fromkeys(constraints) if text in chosen]
    return rules, [text for text in dict.fromkeys(short) if text in chosen and text not in rules]
