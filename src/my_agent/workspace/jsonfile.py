"""JSON files as people write them, with comments and trailing commas."""

import json
from pathlib import Path
from typing import Any

from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.workspace.text import read_text

MAX_BYTES = 256_000


def read_json(path: Path) -> dict[str, Any]:
    return parse_json(read_text(path, MAX_BYTES), path)


def parse_json(text: str, path: Path) -> dict[str, Any]:
    try:
        value = _parse(text) if text.strip() else {}
    except ValueError as error:
        raise UsageError(
            msg("{path} is not valid JSON: {problem}.", path=path, problem=str(error).replace("<string>:", "line "))
        ) from None
    except RecursionError:
        raise UsageError(msg("{path} is nested too deeply.", path=path)) from None
    if not isinstance(value, dict):
        raise UsageError(msg("{path} must hold a JSON object.", path=path))
    return value


def _parse(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=once_each)
    except json.JSONDecodeError:
        import json5  # Far slower, so only for the files that need it.

        return json5.loads(text, object_pairs_hook=once_each)


def once_each(pairs: Any) -> dict[str, Any]:
    """A JSON object, refused if a key repeats, since only its last value would count."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key[:60]!r} is given twice")
        found[key] = value
    return found
