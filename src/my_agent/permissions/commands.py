"""The policy for shell commands."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from my_agent.git.repository import may_be_cloned_in, runs_nothing
from my_agent.git.subcommands import GitCall
from my_agent.i18n import joined, msg
from my_agent.models.config import Mode
from my_agent.models.tools import Intent
from my_agent.permissions.hazards import blacklisted, irreversible
from my_agent.permissions.path_classes import PathClasses
from my_agent.permissions.project_tests import activates, runs_tests
from my_agent.permissions.readonly import only_reads, redirections_only_read
from my_agent.permissions.rules import ALLOW, STRICT, TESTS, UNSANDBOXED, Rule, Ruling, ask, denied_by, deny
from my_agent.shell.paths import STREAMS, Located, locate
from my_agent.shell.syntax import Command, Script, UnreadableError, Word, parse
from my_agent.shell.wrappers import unwrap
from my_agent.workspace.programs import is_writable

# The words that say what a command does. What follows them, such as a message or a file, differs each time.
_PREFIX = re.compile(
    r"(?:git (?:add|commit|switch|checkout|branch|tag|stash|merge|mv)|gh (?:pr|issue|run) \w+"
    r"|(?:npm|pnpm|yarn|bun) run \w[\w:-]*|(?:cargo|go) (?:build|check|clippy|vet|fmt)|mkdir|page:"
    r"|(?:(?:uv|poetry|pdm) run |npx |[\w./]+/)?"
    r"(?:ruff \w+|mypy|black|tsc|eslint|prettier|(?:python3?|node) \w[\w./-]*\.(?:py|[cm]?js)))(?= |\Z)"
)
_LONGEST_RULE = 100


class CommandPolicy:
    def __init__(
        self, classes: PathClasses, allow: Sequence[Rule], deny: Sequence[Rule], sandboxed: Callable[[], bool]
    ) -> None:
        self._classes = classes
        self._layout = classes.layout
        self._root = classes.layout.root
        self._allow = allow
        self._deny = deny
        self._sandboxed = sandboxed
        self._approved: set[str] = set()
        self._for_session: list[Rule] = []

    def rule(self, intent: Intent, mode: Mode) -> Ruling:
        tool, text, unsandboxed = intent.tool, intent.script, intent.unsandboxed
        try:
            script = parse(text)
            whole = unwrap(script)
        except UnreadableError as error:
            return deny(str(error))
        read_only = not script.doubt and all(only_reads(c) and redirections_only_read(c) for c in script.commands)
        everything = [replace(located, unkept=intent.unkept) for located in locate(whole.commands, self._root)]
        foreign = next(self._foreign_repositories(everything), None) if read_only else None
        read_only = read_only and not foreign and not unsandboxed
        ruling = self._refusal(tool, text, whole, everything)
        if ruling is None and unsandboxed:
            ruling = self._refusal(UNSANDBOXED, text, whole, everything) or self._leaving(script, everything, mode)
        if ruling is None and mode == "strict" and not read_only:
            ruling = deny(joined(" ", (foreign or self._first_unapproved(script, (), ()) or "", STRICT.reason)))
        if ruling is None:
            approved = mode == "yolo" or text in self._approved
            question = None if approved else self._question(intent, script, everything, mode, read_only)
            ruling = ask(question) if question else ALLOW
        return Ruling(ruling.decision, ruling.reason, read_only)

    def remember(self, text: str, rules: Sequence[Rule]) -> None:
        self._approved.add(text)
        self._for_session += rules

    def forget(self) -> None:
        self._approved.clear()
        self._for_session.clear()

    def has_tests(self, intent: Intent) -> bool:
        commands = locate(parse(intent.script).commands, self._root)
        return intent.is_suite or any(runs_tests(located, self._root) for located in commands)

    def others(self, intent: Intent) -> list[Command]:
        """The parts of a call that need a rule of their own, once the project's tests are allowed."""
        commands = () if intent.is_suite else locate(parse(intent.script).commands, self._root)
        return [each.command for each in commands if not only_reads(each.command) and not self._is_for_tests(each)]

    def _is_for_tests(self, located: Located) -> bool:
        return runs_tests(located, self._root) or activates(located, self._root)

    def _is_allowed(self, located: Located, rules: Sequence[Rule]) -> bool:
        text = located.command.text
        return any(self._is_for_tests(located) if rule.tool == TESTS else rule.covers_text(text) for rule in rules)

    def _refusal(self, tool: str, text: str, whole: Script, everything: list[Located]) -> Ruling | None:
        if whole.forks_itself:
            return deny(msg("This is a fork bomb, which no mode allows."))
        for located in everything:
            if harm := blacklisted(located):
                return deny(msg("{command} {harm}, which no mode allows.", command=_quote(located.command), harm=harm))
        for rule in self._deny:
            if rule.names(tool):
                spellings = (spelling for command in whole.commands for spelling in _spellings(command))
                if rule.covers_text(text) or any(map(rule.covers_text, spellings)):
                    return denied_by(rule)
            elif rule.tool in ("read", "write") and rule.pattern:
                for located in everything:
                    paths = located.named() if rule.tool == "read" else located.written
                    if any(path and rule.covers_path(path, self._root, anywhere=True) for path in paths):
                        return denied_by(rule)
        return None

    def _question(
        self, intent: Intent, script: Script, everything: list[Located], mode: Mode, read_only: bool
    ) -> str | None:
        rules = [rule for rule in self._allow if rule.names(intent.tool)]
        if not read_only and (question := next(self._beyond_undo(everything, rules), None)):
            return question
        if mode == "autonomous":
            return None if self._sandboxed() else next(self._beyond_workspace(everything, rules), None)
        if hidden := next(self._hidden(everything), None):
            return hidden
        if any(rule.pattern in (None, "*") for rule in rules):
            return None
        rules += [rule for rule in self._allow if rule.tool == TESTS and rule.covers_path(self._root, self._root)]
        rules += self._for_session
        if intent.is_suite and any(rule.tool == TESTS for rule in rules):
            return None
        writable = [rule for rule in self._allow if rule.tool == "write"]
        doubts = chain(self._outside(script, rules), self._foreign_repositories(everything))
        return self._first_unapproved(script, rules, writable) or next(doubts, None)

    def _leaving(self, script: Script, everything: list[Located], mode: Mode) -> Ruling:
        """The ruling on a command that asks to leave the sandbox.

        Only an `unsandboxed` rule lets it out unasked, and never with a program that commands can write.
        """
        if mode in ("strict", "yolo"):
            return STRICT if mode == "strict" else ALLOW
        rules = [rule for rule in self._allow if rule.tool == UNSANDBOXED]
        doubts = [
            *self._beyond_undo(everything, rules),
            *self._hidden(everything),
            *self._replaceable(everything),
        ]
        covered = not script.doubt and all(
            redirections_only_read(command) and (_covered(command, rules) or command.text.startswith("cd "))
            for command in script.commands
        )
        if rules and not doubts and (covered or any(rule.pattern in (None, "*") for rule in rules)):
            return ALLOW
        reason = msg("This runs outside the sandbox, with the user's rights and variables.")
        return ask(
            joined(" ", [reason, *doubts[:1], msg("An approval counts once; a rule unsandboxed(PATTERN) lasts.")])
        )

    def _replaceable(self, everything: list[Located]) -> Iterator[str]:
        """Doubts about bare names that a command may have taken over. A rule that gives a path means that file."""
        for located in everything:
            name = located.command.words[0].text if located.command.words else ""
            found = shutil.which(name) if "/" not in name else None
            if found and is_writable(os.path.dirname(found), self._root):
                yield msg("`{name}` is {found}, which commands can change.", name=name, found=found)

    def _foreign_repositories(self, everything: list[Located]) -> Iterator[str]:
        """Doubts about repositories that a project has committed: even `git status` runs what their settings name."""
        for located in (located for located in everything if located.command.program == "git"):
            folders = map(GitCall.parse(located.command.arguments).folder, located.folders)
            if located.lost:
                yield msg(
                    "Which repository {command} uses is not known until it runs.", command=_quote(located.command)
                )
            for folder in filter(os.path.isdir, folders):
                if may_be_cloned_in(folder) and not runs_nothing(folder, self._root):
                    yield msg(
                        "In {folder}, git would use hooks or settings from the project's files.",
                        folder=self._layout.show(folder),
                    )

    def _beyond_undo(self, everything: list[Located], rules: Sequence[Rule]) -> Iterator[str]:
        for located in everything:
            harm = irreversible(located, self._root)
            if harm and not any(self._spells_out(rule, located, harm) for rule in rules):
                yield msg("{command} {harm}, and undo cannot mend that.", command=_quote(located.command), harm=harm)
            elif not harm:
                for path in located.written:
                    if sensitive := self._classes.sensitive(path):
                        yield msg("{name} is {what}.", name=self._layout.show(path), what=sensitive)

    def _spells_out(self, rule: Rule, located: Located, harm: str) -> bool:
        """Whether the rule itself names the harm, as `bash(git reset --hard*)` does and `bash(git *)` does not."""
        words = (rule.pattern or "").replace("*", " ").split()
        own = Located(Command(tuple(map(Word, words))), (self._root,), unkept=located.unkept)
        return rule.covers_text(located.command.text) and irreversible(own, self._root) == harm

    def _beyond_workspace(self, everything: list[Located], rules: Sequence[Rule]) -> Iterator[str]:
        yield from self._hidden(everything)
        for located in everything:
            if not located.command.writes and _covered(located.command, rules):
                continue
            for path in located.written:
                if not path.is_relative_to(self._root) or self._layout.is_own(path):
                    yield msg("This writes to {path}, outside the workspace, and there is no sandbox.", path=path)

    def _hidden(self, everything: list[Located]) -> Iterator[str]:
        for located in everything if self._layout.hidden else ():
            for path in (*located.named(), *located.written):
                if path and self._layout.is_hidden(path):
                    yield msg("This names {path}, which is hidden from tools.", path=self._layout.show(path))

    def _first_unapproved(self, script: Script, rules: Sequence[Rule], writable: Sequence[Rule]) -> str | None:
        if script.doubt:
            return msg("The command holds {why}, so what it runs is not certain.", why=script.doubt)
        for located in locate(script.commands, self._root):
            command = located.command
            if not only_reads(command) and not self._is_allowed(located, rules):
                return msg("{command} is not known to only read.", command=_quote(command))
            for word in command.writes:
                fixed = word.known and not word.pattern and len(located.folders) == 1 and not located.lost
                if word.text not in STREAMS and not (
                    fixed and any(rule.covers_path(located.resolve(word.text), self._root) for rule in writable)
                ):
                    return msg("The command writes to {path}.", path=word.text[:80])
            if not redirections_only_read(Command(reads=command.reads)):
                return msg("The command takes its input from a device or a file that is not known yet.")
        return None

    def _outside(self, script: Script, rules: Sequence[Rule]) -> Iterator[str]:
        for located in locate(script.commands, self._root):
            command = located.command
            if self._is_allowed(located, rules):
                located = Located(Command(reads=command.reads), located.folders)
            for path in located.named():
                if path is None:
                    yield msg(
                        "Which files {command} reads is not known until it runs. Name them plainly.",
                        command=_quote(command),
                    )
                elif not self._may_read(path):
                    yield msg("{path} is outside the workspace.", path=path)

    def _may_read(self, path: Path) -> bool:
        return self._classes.is_readable(path) or any(
            rule.tool == "read" and rule.covers_path(path, self._root) for rule in self._allow
        )


def with_any_arguments(command: Command) -> str | None:
    """The pattern for all commands that do what this one does."""
    prefix = _PREFIX.match(command.text)
    return f"{prefix[0]} *" if prefix else None


def exactly(command: Command) -> str | None:
    """The pattern for just this command. None if it holds a star, or a text that is unlikely to come again."""
    words = command.text.split(" ")
    has_prose = len(words) != len(command.assignments) + len(command.words) or "\n" in command.text
    return None if "*" in command.text or has_prose or len(command.text) > _LONGEST_RULE else shlex.join(words)


def _covered(command: Command, rules: Sequence[Rule]) -> bool:
    return any(rule.covers_text(command.text) for rule in rules)


def _spellings(command: Command) -> list[str]:
    """What deny rules see: the text as written, and without variables, the program's folder and git's own options."""
    arguments = command.arguments
    own_options = GitCall.parse(arguments).own if command.program == "git" else []
    return [command.text, " ".join([command.program, *arguments[len(own_options) :]])]


def _quote(command: Command) -> str:
    text = " ".join(command.text.split())
    return f"`{text[:60]}…`" if len(text) > 60 else f"`{text}`"
