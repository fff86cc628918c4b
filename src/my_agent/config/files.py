"""Reading and changing `config.json` and `.env` as people write them."""

import json
import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from my_agent.i18n import msg
from my_agent.mcp.config import entries_in
from my_agent.models.config import Config
from my_agent.models.errors import UsageError, explain, failing_as
from my_agent.workspace.atomic import replace_file
from my_agent.workspace.envfile import Statement, read_env, statements
from my_agent.workspace.jsonfile import MAX_BYTES, parse_json, read_json
from my_agent.workspace.text import read_text

_VALUE = r""""(?:[^"\\]|\\.)*"|'[^']*'|[\w.+-]+|\{[^{}]*\}"""


def read_config(path: Path) -> dict[str, Any]:
    """The keys that the file sets, with its relative paths made absolute."""
    data = read_json(path)
    data.pop("$schema", None)  # For editors.
    if isinstance(version := data.get("version"), int) and version > 1:
        raise UsageError(msg("{path} has version {version}, which needs a later my-agent.", path=path, version=version))
    if "mcpServers" in data:  # The key under which servers' own instructions give them.
        tables = data.pop("mcpServers"), data.get("mcp_server_config", {})
        if not all(isinstance(table, dict) for table in tables):
            raise UsageError(f"{path}: mcpServers and mcp_server_config must be objects.")
        data["mcp_server_config"] = entries_in(tables[0]) | entries_in(tables[1])
    try:
        return Config.model_validate(data, context={"folder": path.parent}).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise UsageError(msg("{place}: {why}.", place=path, why=explain(error))) from None


def write_config(path: Path, keys: dict[str, Any]) -> None:
    """Set top-level keys in place, so that comments and layout stay. A file that does not parse is left alone."""
    import json5

    text = (read_text(path, MAX_BYTES).strip() if path.exists() else "") or '{\n  "version": 1\n}'
    for key, value in keys.items():
        data, literal = parse_json(text, path), json.dumps(value, ensure_ascii=False)
        if data.get(key) == value:
            continue
        if key in data:
            places = re.finditer(rf"""["']?{key}["']?\s*:\s*({_VALUE})""", text)
        else:
            places, literal = re.finditer(r"\{()", text), f'\n  "{key}": {literal}{"," if data else ""}'
        edits = [text[: place.start(1)] + literal + text[place.end(1) :] for place in places]
        # The first match may lie in a comment or a nested object; the right edit is the one that parses as intended.
        edited = next((edit for edit in edits if json5.parse(edit)[0] == data | {key: value}), None)
        if edited is None:
            raise UsageError(f"Cannot set {key} in {path}; edit the file by hand.")
        text = edited
    _replace(path, text + "\n", path.stat().st_mode if path.exists() else 0o644)


def add_allow_rules(path: Path, rules: Sequence[str]) -> None:
    """Add rules to `permissions.allow`, inside the list if there is one, so that its comments stay."""
    import json5

    text = read_text(path, MAX_BYTES) if path.exists() else ""
    data = parse_json(text, path) if text.strip() else {}
    permissions = data.get("permissions") or {}
    kept = permissions.get("allow") or []
    if not (new := [rule for rule in rules if rule not in kept]):
        return
    wanted = {"permissions": permissions | {"allow": [*new, *kept]}}
    literal = json.dumps(new, ensure_ascii=False)[1:-1] + (", " if kept else "")
    for place in re.finditer(r"""allow["']?\s*:\s*\[""", text):
        if json5.parse(edited := text[: place.end()] + literal + text[place.end() :])[0] == data | wanted:
            _replace(path, edited, path.stat().st_mode)
            return
    write_config(path, wanted)


def read_variables(path: Path, exported: Mapping[str, str]) -> dict[str, str]:
    """The variables of a `.env` file, which need not exist."""
    for statement in _statements(path):
        # The file may be shared with another program, so only a line that looks like one of ours is worth stopping for.
        if statement.value is None and re.match(r"\s*(?:\w+ )?\w*API_KEY", statement.text):
            raise UsageError(msg("{path}, line {n}: write it as NAME=value.", path=path, n=statement.line))
    return read_env(path, exported) if path.is_file() else {}


def write_env(path: Path, variable: str, value: str) -> None:
    """Set one variable. dotenv's `set_key` fails on UTF-16, and leaves a readable file readable."""
    kept = "".join(statement.text for statement in _statements(path) if statement.name != variable)
    _replace(path, f"{kept.rstrip()}\n{variable}={json.dumps(value)}\n".lstrip(), 0o600)


def comment_out(path: Path, variables: Collection[str]) -> None:
    found = _statements(path)
    if any(statement.name in variables for statement in found):
        texts = (textwrap.indent(old.text, "# ") if old.name in variables else old.text for old in found)
        _replace(path, "".join(texts), 0o600)


def _statements(path: Path) -> list[Statement]:
    return list(statements(path)) if path.is_file() else []


def _replace(path: Path, text: str, mode: int) -> None:
    target = path.resolve()
    with failing_as("Cannot save {path}: {why}.", path):
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_file(target, text.encode(), mode)
