"""Truncating text, and wrapping it in tags so that a model can tell data from instructions."""

import re
from collections.abc import Mapping
from itertools import dropwhile

from my_agent.models.messages import BYTES_PER_TOKEN

_AFTER_A_READ = ("[Lines ", "[The project's instructions")


def clip(text: str, limit: int) -> str:
    """At most about `limit` bytes: the head and the tail, which hold a command's purpose and its outcome."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    half = max(1, limit // 2)
    head, tail = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return f"{head}\n[... {len(text) - len(head) - len(tail):,} characters cut ...]\n{tail}"


def clip_result(tool: str, text: str, limit: int) -> str:
    """As `clip`. But a `read` has no line numbers, so it keeps its first lines, and says where to go on."""
    data = text.encode(errors="replace")
    lines = data[:limit].decode(errors="ignore").split("\n")[:-1] if tool == "read" and len(data) > limit else []
    count = len(list(dropwhile(lambda line: re.fullmatch(r"\[.*\]", line), lines)))  # Notes come first.
    if not count or any(line.startswith(_AFTER_A_READ) for line in lines):
        return clip(text, limit)
    first = int(["1", *re.findall(r"^\[Lines (\d+)-", text, re.MULTILINE)][-1])
    return "\n".join([*lines, f"[Lines {first}-{first + count - 1} fit here. Continue with offset={first + count}.]"])


def fit(texts: Mapping[str, str], limit: int) -> dict[str, str]:
    """The texts in `limit` bytes together. Short ones stay whole, and long ones split the rest evenly."""
    sizes, granted = {name: len(text.encode(errors="replace")) for name, text in texts.items()}, {}
    for index, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        granted[name] = min(sizes[name], max(0, limit) // (len(sizes) - index))
        limit -= granted[name]
    return {name: clip(text, granted[name]) for name, text in texts.items()}


def sections(tokens: int, **texts: str) -> str:
    """Each text that is not empty, in a tag of its name, together cut to `tokens`."""
    fitted = fit({name: text for name, text in texts.items() if text}, tokens * BYTES_PER_TOKEN)
    for name in texts:
        # A file or a command's output must not be able to close its own section and open another.
        fitted = {key: text.replace(f"</{name}>", f"<\\/{name}>") for key, text in fitted.items()}
    return "\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in fitted.items())
