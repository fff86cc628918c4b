"""The user's allow and deny rules (`TOOL` or `TOOL(PATTERN)`), and the policy's rulings."""

import os
import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.models.tools import Intent
from my_agent.workspace.patterns import matches

UNSANDBOXED = "unsandboxed"
"""The kind of rule that lets a command out of the sandbox."""
TESTS = "tests"
"""The kind of rule that lets a project's tests run. Its pattern is the project's folder."""
_FORM = re.compile(r"([\w*.-]+)(?:\((.+)\))?")


class Rule(NamedTuple):
    source: str
    tool: str
    pattern: str | None

    def names(self, tool: str) -> bool:
        return _fits(tool.lower(), self.tool)

    def is_for(self, intent: Intent) -> bool:
        """Whether the rule is about this tool. `read` and `write` stand for every tool that does so to files."""
        return self.names(intent.tool) or (bool(intent.paths) and self.tool == intent.effect)

    def covers_text(self, text: str) -> bool:
        # With the space, `git log *` covers a bare `git log`.
        return self.pattern is None or _fits(text, self.pattern) or _fits(text + " ", self.pattern)

    def covers_path(self, path: Path, root: Path, *, anywhere: bool = False) -> bool:
        """Whether the pattern matches. Outside the workspace only an absolute one counts, unless `anywhere`."""
        inside = path.is_relative_to(root)
        if self.pattern is None:
            return inside or anywhere
        names = [path.relative_to(root).as_posix()] if inside else []
        if self.pattern.startswith("/") or (anywhere and not inside):
            names.append(path.as_posix().lstrip("/"))
        slash = "/" if os.path.isdir(path) else ""
        return any(matches([self.pattern], name + slash) for name in names)


class Ruling(NamedTuple):
    decision: Literal["allow", "ask", "deny"]
    reason: str = ""
    read_only: bool = False
    """The call provably changes nothing, whatever the mode and the decision."""


def ask(reason: str) -> Ruling:
    return Ruling("ask", reason)


def deny(reason: str) -> Ruling:
    return Ruling("deny", reason)


def denied_by(rule: Rule) -> Ruling:
    return deny(msg("The user's rule {rule} denies this. Do not try it another way.", rule=rule.source))


def strictest(rulings: Iterable[Ruling]) -> Ruling:
    return max(rulings, key=lambda ruling: ("allow", "ask", "deny").index(ruling.decision), default=ALLOW)


ALLOW = Ruling("allow")
STRICT = deny(msg("Strict mode allows only reading local files. The user can choose another with --mode."))


def read_rules(texts: Iterable[str], key: str) -> list[Rule]:
    rules = []
    for text in texts:
        try:
            rules.append(_read(text.strip()))
        except (ValueError, re.error) as error:
            raise UsageError(
                msg("permissions.{key}: cannot use the rule {rule!r}: {problem}.", key=key, rule=text, problem=error)
            ) from None
    return rules


def _read(text: str) -> Rule:
    form = _FORM.fullmatch(text)
    if not form or (form[2] and form[2].isspace()):
        raise ValueError("write TOOL or TOOL(PATTERN), such as bash(uv run pytest*) or write(docs/**)")
    tool = "write" if form[1].lower() == "edit" else form[1].lower()
    if form[2] is None:
        return Rule(text, tool, None)
    pattern = form[2].strip()
    if tool in ("bash", UNSANDBOXED):
        return Rule(text, tool, _command_pattern(pattern))
    if pattern.startswith(("!", "#")):
        raise ValueError(f"a pattern cannot start with {pattern[0]}")
    pattern = os.path.expanduser(pattern)
    matches([pattern], "")  # Raises if it is no valid pattern.
    return Rule(text, tool, pattern)


def _command_pattern(pattern: str) -> str:
    words = shlex.split(pattern)
    if re.search(r"[;&|<>]", re.sub(r"""\\.|'[^']*'|"[^"]*\"""", "", pattern)):
        raise ValueError("a rule describes one command, with no chain, pipe or redirection; write a rule for each part")
    return " ".join(map(os.path.expanduser, words))


def _fits(text: str, pattern: str) -> bool:
    """Whether the text matches a pattern in which `*` is the only wildcard."""
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))
