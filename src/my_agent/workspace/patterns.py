"""Globs and `.gitignore` rules.

pathspec matches the patterns of `--protect` and of permission rules. It tries each rule on each whole path, which is
too slow for walking a large tree, so there globs become expressions that can be joined and mostly look at names only.
"""

import os
import re
import warnings
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import webencodings
from pathspec import GitIgnoreSpec

from my_agent.i18n import msg
from my_agent.models.errors import ToolError, UsageError

MAX_IGNORE_BYTES = 1_000_000
MAX_ALTERNATIVES = 256

_TOKEN = re.compile(r"\\.|\*+|\[[!^]?+\]?+[^\]]*\]|.", re.DOTALL)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def _translate(glob: str) -> str:
    """An expression for the whole of a relative path. Only `**` crosses a slash."""
    *folders, name = glob.split("/")
    leading = "".join("(?:[^/]+/)*" if folder == "**" else _segment(folder) + "/" for folder in folders)
    return leading + ("[^/]+(?:/[^/]+)*" if name == "**" else _segment(name))


def _segment(glob: str) -> str:
    pieces = [""]
    for token in _TOKEN.findall(glob):
        if token.startswith("*"):
            pieces.append("")
        else:
            pieces[-1] += _character(token)
    first, *others = pieces
    # Atomic groups keep a glob with many stars from backtracking without end.
    middle = "".join(f"(?>[^/]*?{piece})" for piece in others[:-1])
    return "(?=[^/])" + first + middle + (f"[^/]*{others[-1]}" if others else "")


def _character(token: str) -> str:
    if token == "?":
        return "[^/]"
    if not token.startswith("[") or token == "[":
        return re.escape(token[-1])
    negated = token[1] in "!^"
    ranges = re.findall(r"(.)(?:-(.))?", token[1 + negated : -1], re.DOTALL)
    members = "".join(f"{re.escape(low)}-{re.escape(max(low, high))}" for low, high in ranges)
    return f"[^/{members}]" if negated else f"[{members}]"


def _expand(glob: str) -> list[str]:
    waiting, plain = [glob], []
    while waiting:
        current = waiting.pop()
        if braces := _BRACES.search(current):
            waiting += [current[: braces.start()] + part + current[braces.end() :] for part in braces[1].split(",")]
        else:
            plain.append(current)
        if len(waiting) + len(plain) > MAX_ALTERNATIVES:
            raise ToolError(f"The glob has more than {MAX_ALTERNATIVES} alternatives.")
    return plain


def selector(glob: str) -> Callable[[str], bool]:
    """A test of relative paths: a glob with no slash matches a name at any depth, and `{a,b}` gives a choice."""
    choices = []
    for choice in _expand(glob):
        for reading in {choice, _brackets_as_text(choice)}:
            anchored = reading if "/" in reading else f"**/{reading}"
            choices.append(_translate(anchored.removeprefix("./") + ("**" if reading.endswith("/") else "")))
        choices.append(f"(?:.*/)?{re.escape(choice)}" if "/" not in choice else re.escape(choice))
    expression = re.compile("|".join(choices))
    return lambda path: expression.fullmatch(path) is not None


class Rules(NamedTuple):
    """Neighbouring lines of one `.gitignore` that all ignore, or all bring back. A folder ends in a slash."""

    ignores: bool
    names: re.Pattern[str]
    paths: re.Pattern[str]
    base: int
    """How much of an absolute path is the folder that holds the `.gitignore`."""


def is_ignored(rules: list[Rules], name: str, path: str) -> bool:
    for group in rules:
        if group.names.fullmatch(name) or group.paths.fullmatch(path, group.base):
            return group.ignores
    return False


def read_rules(folder: str) -> list[Rules]:
    """The rules of a folder's `.gitignore`. The last line comes first, since it overrules the others."""
    source = folder + ".gitignore"
    if not (os.path.isfile(source) and os.access(source, os.R_OK)):
        return []
    with open(source, "rb") as file:
        return _parse_rules(file.read(MAX_IGNORE_BYTES), len(folder))


@lru_cache(maxsize=32)
def _parse_rules(data: bytes, base: int) -> list[Rules]:
    text = webencodings.decode(data, "utf-8")[0]
    lines = [line if line.endswith("\\ ") else line.rstrip(" ") for line in re.split(r"\r?\n", text)]
    rules = []
    written = [line for line in reversed(lines) if line and not line.startswith("#")]
    for negated, group in groupby(written, key=lambda line: line.startswith("!")):
        names: list[str] = []
        paths: list[str] = []
        for line in group:
            glob = line.removeprefix("!").removesuffix("/")
            expression = _translate(glob.removeprefix("/")) + ("/" if line.endswith("/") else "/?")
            (paths if "/" in glob else names).append(expression)
        rules.append(Rules(not negated, re.compile("|".join(names)), re.compile("|".join(paths)), base))
    return rules


@lru_cache(maxsize=64)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    return GitIgnoreSpec.from_lines(line for pattern in patterns for line in _readings(pattern)).match_file


def _readings(pattern: str) -> list[str]:
    """The lines that a pattern stands for: itself as a glob, and the path that it spells."""
    sign = "!" if pattern.startswith("!") else ""
    # People type `./src/a.py`, which as an ignore rule matches nothing.
    glob = re.sub(r"^\./", "/", pattern.removeprefix(sign))
    lines = [sign + glob, sign + _brackets_as_text(glob)]
    try:
        with warnings.catch_warnings(action="error", category=FutureWarning):
            GitIgnoreSpec.from_lines(lines[:1])
    except (ValueError, re.error, FutureWarning):
        if "[" not in glob:
            raise
        del lines[0]  # `[post-id]` and `[[...all]]` are no valid sets of characters.
    spelled = re.sub(r"[\\\[\]*?!# ]", r"\\\g<0>", sign + glob)
    return list(dict.fromkeys([*lines, spelled] if re.search(r"^[!#]|\\| $", pattern) else lines))


def _brackets_as_text(glob: str) -> str:
    """The glob with its brackets escaped. Routes such as `app/[id]/page.tsx` are names, though they read as globs."""
    return re.sub(r"(\\.)|[\[\]]", lambda found: found[1] or "\\" + found[0], glob)


def matches(patterns: Iterable[str], relative_path: str) -> bool:
    wanted = tuple(patterns)
    return bool(wanted) and _matcher(wanted)(relative_path)


def protecting(patterns: Iterable[str], root: Path) -> tuple[str, ...]:
    """The patterns, and for one that names a link, its target: that is where a write through it lands."""
    found = []
    for pattern in patterns:
        try:
            _matcher((pattern,))
            named = root / pattern.lstrip("/")
            real = Path(os.path.realpath(named))
        except (ValueError, re.error):
            problem = msg("Cannot protect {glob!r}: it is not a valid pattern, as in .gitignore.", glob=pattern)
            raise UsageError(problem) from None
        if ".." in pattern.split("/"):
            raise UsageError(f"Cannot protect {pattern!r}: a pattern starts at the workspace, {root}, and has no `..`.")
        found.append(pattern)
        if real != named and root in real.parents:
            found.append(f"/{real.relative_to(root).as_posix()}")
    return tuple(found)
