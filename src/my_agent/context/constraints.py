"""Choosing which of the user's earlier words are kept word for word."""

from my_agent.context.history import Conversation
from my_agent.models.messages import estimate_tokens

SHORT_REQUEST = 1000


def choose(before: Conversation, tokens: int) -> tuple[list[str], list[str]]:
    """What fits in `tokens`, in the order it was said: (standing instructions, whole requests).

    The latest instructions come first, then the request that opened the session, then the latest short requests.
    A message that no analyzer read may hold an instruction, so it comes before others, and a long one is kept too.
    """
    constraints, requests = before.constraints, before.requests
    opening = [request for request in requests[:1] if estimate_tokens(request) <= tokens // 4]
    short = [request for request in (*requests, *before.unread) if len(request) <= SHORT_REQUEST]
    chosen: set[str] = set()
    for text in (*reversed(constraints), *opening, *reversed(short), *reversed(before.unread)):
        if text not in chosen and (cost := estimate_tokens(text) + 1) <= tokens:
            chosen.add(text)
            tokens -= cost
    rules = [text for text in dict.fromkeys(constraints) if text in chosen]
    return rules, [text for text in dict.fromkeys(requests) if text in chosen and text not in rules]
