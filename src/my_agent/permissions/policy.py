"""The permission policy: whether a call runs, asks or is refused."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from my_agent.i18n import joined, msg
from my_agent.models.config import Mode, Permissions
from my_agent.models.errors import UsageError
from my_agent.models.tools import Intent
from my_agent.permissions.commands import CommandPolicy, exactly, with_any_arguments
from my_agent.permissions.path_classes import PathClasses
from my_agent.permissions.rules import (
    ALLOW,
    STRICT,
    TESTS,
    UNSANDBOXED,
    Rule,
    Ruling,
    ask,
    denied_by,
    deny,
    read_rules,
    strictest,
)
from my_agent.shell.syntax import parse
from my_agent.workspace.layout import Layout
from my_agent.workspace.patterns import matches


class Policy:
    def __init__(
        self, layout: Layout, permissions: Permissions, readable: Sequence[Path], sandboxed: Callable[[], bool]
    ) -> None:
        self._layout = layout
        self._classes = PathClasses(layout, readable)
        self._allow = read_rules(permissions.allow, "allow")
        self._deny = read_rules(permissions.deny, "deny")
        self._commands = CommandPolicy(self._classes, self._allow, self._deny, sandboxed)
        self._approved: set[tuple[str, str]] = set()

    def rule(self, intent: Intent, mode: Mode, protect: Sequence[str] = ()) -> Ruling:
        if intent.effect == "execute":
            return self._commands.rule(intent, mode)
        rule = next((rule for rule in self._deny if self._denies(rule, intent)), None)
        ruling = denied_by(rule) if rule else self._rule_on_effect(intent, mode, protect)
        return Ruling(ruling.decision, ruling.reason, read_only=intent.effect in ("read", "network"))

    def shows_secrets(self, path: Path) -> bool:
        """Whether a rule lets the model see the secret values in this file."""
        rules = (rule for rule in self._allow if rule.tool == "secrets")
        return any(rule.covers_path(path, self._layout.root) for rule in rules)

    def remember(self, intent: Intent) -> None:
        """Approve calls like this one for the rest of the session. This only ever turns "ask" into "allow"."""
        if intent.unsandboxed:
            return
        if intent.effect == "execute":
            self._commands.remember(intent.script, read_rules(self._alike(intent), "allow"))
        elif intent.effect in ("read", "write") and intent.paths:
            self._approved.update(self._path_scope(intent, path) for path in intent.paths)
        else:
            self._approved.add(_tool_scope(intent))

    def session_covers(self, intent: Intent) -> str:
        """What `remember` would allow, in words. Empty if it would allow nothing."""
        if intent.unsandboxed:
            return ""
        if intent.effect == "execute":
            covered = [f"`{prefix}`" for prefix in map(with_any_arguments, self._commands.others(intent)) if prefix]
            covered += [msg("the project's tests")] if self._commands.has_tests(intent) else []
            if covered:
                return msg("Allows this command, and {others}, until the session ends.", others=joined(", ", covered))
            return msg("Allows this exact command until the session ends.")
        if intent.effect in ("read", "write") and intent.paths:
            if any(not self._path_scope(intent, path)[1] for path in intent.paths):
                return msg("Allows edits to all ordinary files of the workspace until the session ends.")
            paths = ", ".join(map(self._layout.show, intent.paths))
            if intent.effect == "read":
                return msg("Allows reading {paths}, and all below, until the session ends.", paths=paths)
            return msg("Allows edits to {paths} until the session ends.", paths=paths)
        if host := _tool_scope(intent)[1]:
            return msg("Allows {tool} for {host} until the session ends.", tool=intent.tool, host=host)
        return msg("Allows every call of {tool} until the session ends.", tool=intent.tool)

    def rules_for(self, intent: Intent, mode: Mode, protect: Sequence[str] = ()) -> tuple[str, ...]:
        """The allow rules that would let this call run unasked. Empty where no narrow rule does."""
        rules, known = tuple(dict.fromkeys(self._propose(intent))), len(self._allow)
        try:
            self.allow(rules)
            return rules if self.rule(intent, mode, protect).decision == "allow" else ()
        except UsageError:
            return ()
        finally:
            del self._allow[known:]

    def allow(self, rules: Sequence[str]) -> None:
        self._allow += read_rules(rules, "allow")  # In place: the policy for commands holds the same list.

    def _propose(self, intent: Intent) -> list[str]:
        """Rules that might allow this call. A saved rule holds in every project, so a path in it is absolute."""
        if intent.effect == "execute":
            if intent.unsandboxed:
                parts = (command for command in parse(intent.script).commands if command.program != "cd")
                return [f"{UNSANDBOXED}({pattern})" for pattern in map(exactly, parts) if pattern]
            parts = (command for command in self._commands.others(intent) if not with_any_arguments(command))
            return [*self._alike(intent), *(f"{intent.tool}({pattern})" for pattern in map(exactly, parts) if pattern)]
        if intent.effect in ("read", "write") and intent.paths:
            places = intent.paths if intent.effect == "read" else (self._layout.root,)
            below = "/**" if intent.effect == "write" else ""
            return [f"{intent.effect}({_literal(place)}{below})" for place in places]
        if (host := _tool_scope(intent)[1]) and (address := re.match(r"https?://[\w.:-]+(?=/|\Z)", intent.subject)):
            return [f"{intent.tool}({address[0]}/*)"]
        return [] if host else [intent.tool]

    def _alike(self, intent: Intent) -> list[str]:
        """The rules that allow commands like these, with other arguments."""
        tests = [f"{TESTS}({_literal(self._layout.root)})"] if self._commands.has_tests(intent) else []
        prefixes = map(with_any_arguments, self._commands.others(intent))
        return [*tests, *(f"{intent.tool}({prefix})" for prefix in prefixes if prefix)]

    def forget(self) -> None:
        self._approved.clear()
        self._commands.forget()

    def _denies(self, rule: Rule, intent: Intent) -> bool:
        if not rule.is_for(intent):
            return False
        if intent.paths:
            return any(rule.covers_path(path, self._layout.root, anywhere=True) for path in intent.paths)
        return rule.covers_text(intent.subject)

    def _rule_on_effect(self, intent: Intent, mode: Mode, protect: Sequence[str]) -> Ruling:
        if intent.effect in ("session", "delegate"):
            return ALLOW
        if intent.effect == "read":
            return strictest(self._read(intent, path, mode) for path in intent.paths)
        if mode == "strict":
            return STRICT
        if intent.effect == "write" and intent.paths:
            return strictest(self._write(intent, path, mode, protect) for path in intent.paths)
        if mode != "yolo" and any(map(self._layout.is_hidden, intent.paths)):
            return deny(msg("This names a file that is hidden from tools."))
        if mode != "review" or _tool_scope(intent) in self._approved:
            return ALLOW
        if any(rule.is_for(intent) and rule.covers_text(intent.subject) for rule in self._allow):
            return ALLOW
        words = "{tool} uses the network." if intent.effect == "network" else "{tool} may change things."
        return ask(msg(words, tool=intent.tool))

    def _read(self, intent: Intent, path: Path, mode: Mode) -> Ruling:
        if mode == "yolo":
            return ALLOW
        if self._layout.is_hidden(path):
            return deny(msg("{name} is hidden from tools. Go on without it.", name=self._layout.show(path)))
        if self._classes.is_readable(path) or self._allows(intent, path):
            return ALLOW
        if any(("read", str(place)) in self._approved for place in (path, *path.parents)):
            return ALLOW
        return ask(msg("{path} is outside the workspace.", path=path))

    def _write(self, intent: Intent, path: Path, mode: Mode, protect: Sequence[str]) -> Ruling:
        name, inside = self._layout.show(path), path.is_relative_to(self._layout.root)
        if inside and matches(protect, name):
            return deny(msg("{name} is protected (--protect) and must stay unchanged for this whole run.", name=name))
        if mode == "yolo":
            return ALLOW
        if self._layout.is_hidden(path):
            return deny(msg("{name} is hidden from tools. Go on without it.", name=name))
        if not inside:
            return deny(msg("{name} is outside the workspace. Write inside {root}.", name=name, root=self._layout.root))
        sensitive = self._classes.sensitive(path)
        if self._layout.is_own(path) and not sensitive:
            return deny(
                msg(
                    "{name} belongs to the agent's own records, or to the user's login, and cannot be written.",
                    name=name,
                )
            )
        if self._path_scope(intent, path) in self._approved:
            return ALLOW
        if sensitive:
            return ask(msg("{name} is {what}.", name=name, what=sensitive))
        return (
            ALLOW if mode == "autonomous" or self._allows(intent, path) else ask(msg("This changes {name}.", name=name))
        )

    def _allows(self, intent: Intent, path: Path) -> bool:
        return any(rule.is_for(intent) and rule.covers_path(path, self._layout.root) for rule in self._allow)

    def _path_scope(self, intent: Intent, path: Path) -> tuple[str, str]:
        ordinary_write = intent.effect == "write" and not self._classes.sensitive(path)
        return intent.effect, "" if ordinary_write else str(path)


def _literal(path: Path) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", path.as_posix())


def _tool_scope(intent: Intent) -> tuple[str, str]:
    """The tool, and for one that fetches an address, the host."""
    try:
        host = urlsplit(intent.subject).netloc if intent.effect == "network" else ""
    except ValueError:
        host = intent.subject
    return f"tool {intent.tool}", host
