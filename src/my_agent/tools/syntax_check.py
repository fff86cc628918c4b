"""Telling the model at once when it leaves JSON, TOML, YAML or Python unparsable."""

import ast
import json
import re
import sys
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePath

import json5
import yaml

MAX_CHARS = 1_000_000
MAX_COMMENTED_CHARS = 50_000  # The parser that takes comments is slow.
_TAKES_COMMENTS = re.compile(r"\.jsonc$|[jt]sconfig[^/]*$|(^|/)\.(vscode|devcontainer|eslintrc)|deno\.json$")


def syntax_note(name: str, old: str | None, new: str) -> str:
    """A line to add to the result, or nothing. The write stands, since it may be the first of several."""
    suffix = PurePath(name).suffix.lower()
    if suffix not in _PARSERS or len(new) > MAX_CHARS:
        return ""
    language, parser = _PARSERS[suffix]
    if language == "JSON" and (_TAKES_COMMENTS.search(name) or re.search(r"^\s*/[/*]", old or "", re.MULTILINE)):
        parser = _commented_json
    if (problem := _problem(parser, new)) is None:
        return ""
    before = " It did not parse before either." if old and len(old) <= MAX_CHARS and _problem(parser, old) else ""
    return f"\n[{name} is not valid {language}: {problem}.{before}]"


def _problem(parser: Callable[[str], object], text: str) -> str | None:
    try:
        parser(text)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except ValueError as error:
        return " ".join(str(error).split())[:300]
    except (RecursionError, MemoryError):  # Too deep for the parser, which says nothing about the file.
        pass
    return None


def _python(text: str) -> None:
    with warnings.catch_warnings(action="ignore"):  # They would land on the user's terminal.
        ast.parse(text)


def _commented_json(text: str) -> None:
    if len(text) <= MAX_COMMENTED_CHARS:
        json5.loads(text)


def _yaml(text: str) -> None:
    try:
        for _ in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            pass
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>",', "at")) from None


_PARSERS: dict[str, tuple[str, Callable[[str], object]]] = {
    **dict.fromkeys((".json", ".jsonc", ".ipynb"), ("JSON", json.loads)),
    **dict.fromkeys((".yaml", ".yml"), ("YAML", _yaml)),
    **dict.fromkeys((".py", ".pyi"), (f"Python {sys.version_info.major}.{sys.version_info.minor}", _python)),
    ".toml": ("TOML", tomllib.loads),
}
