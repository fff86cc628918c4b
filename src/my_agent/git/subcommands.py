"""What each git subcommand does: one table, which every guard asks.

A subcommand that is not listed is never taken to only read, and gets no credentials.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from my_agent.i18n import msg
from my_agent.shell.folders import resolve
from my_agent.shell.options import first_operand, has_option, operands

Test = Callable[[list[str]], bool]
"""A question about a subcommand's arguments."""

# Options of any subcommand that write a file or start a program, for `reads` and for `plain`.
_NOT_READING = ("output", "ext-diff", "textconv", "filters", "open-files-in-pager", "show-signature", "help")
_NOT_PLAIN = ("upload-pack", "receive-pack", "exec", "config", "template", "separate-git-dir", "no-index")
# Git's own options that are harmless, likewise.
_OWN_READING = ("-C", "--no-pager", "-P", "--no-optional-locks")
_OWN_PLAIN = re.compile(r"(?i)--no-pager|-P|(user\.(name|email)|(commit|tag)\.gpgsign|(color|advice)\.\w+)=.*")
_OWN_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")

_LISTING = re.compile(r"-[arvl]+|--(all|remotes|verbose|list|show-current|no-color|(sort|format)=.*)")
_FILTERS = {"--list", "-l", "--contains", "--merged", "--no-merged", "--points-at"}
_CONFIG_QUERIES = {"--get", "--get-all", "--get-regexp", "--list", "-l"}


def _always(arguments: list[str]) -> bool:
    return True


def _never(arguments: list[str]) -> bool:
    return False


def _with(letters: str, *names: str) -> Test:
    return lambda arguments: has_option(arguments, letters, *names)


def _without(letters: str, *names: str) -> Test:
    return lambda arguments: not has_option(arguments, letters, *names)


def _verb(*verbs: str) -> Test:
    """The first operand is one of these. An empty one stands for none."""
    return lambda arguments: next(iter(operands(arguments)), "") in verbs


def _only_lists(arguments: list[str]) -> bool:
    flags = {argument for argument in arguments if argument.startswith("-")}
    return all(map(_LISTING.fullmatch, flags - _FILTERS)) and (not operands(arguments) or bool(flags & _FILTERS))


def _only_asks(arguments: list[str]) -> bool:
    flags = {argument for argument in arguments if argument.startswith("-")}
    if not arguments or not flags <= {*_CONFIG_QUERIES, "--local", "--show-origin"}:
        return False
    # The shell could turn a pattern into a key and a value.
    is_one_key = len(arguments) == 1 and "." in arguments[0] and not re.search(r"[*?]", arguments[0])
    return is_one_key or arguments[0] in _CONFIG_QUERIES


def _without_values(arguments: list[str], letter: str) -> list[str]:
    """The letters of an attached value are no options: `-e.env` does not hold `-n`."""
    return [re.sub(rf"^(-[a-zA-Z]*?{letter}).+", r"\1", text) for text in arguments]


def _cleans_ignored(arguments: list[str]) -> bool:
    arguments = _without_values(arguments, "e")
    return has_option(arguments, "xX") and not has_option(arguments, "n", "dry-run")


def _overwrites_remote(arguments: list[str]) -> bool:
    arguments = _without_values(arguments, "o")
    forced = has_option(arguments, "fd", "force-with-lease", "delete", "mirror", "prune")
    by_refspec = any(text.startswith(("+", ":")) for text in operands(arguments))
    return (forced or by_refspec) and not has_option(arguments, "n", "dry-run")


def _deletes_unmerged(arguments: list[str]) -> bool:
    is_forced = has_option(arguments, "f", "force")
    return has_option(arguments, "D") or (is_forced and has_option(arguments, "d", "delete"))


class Subcommand(NamedTuple):
    """A row of the table."""

    reads: Test = _never
    """It only reads."""
    plain: Test = _never
    """It starts no program that its arguments name, so it may be given credentials."""
    remote: bool = False
    """It talks to other repositories."""
    signs: str = ""
    """If it can sign, the letters of the options that ask for that."""
    verifies: bool = False
    """It checks signatures."""
    tracks: Test = _never
    """It may write into the repository's settings which branch or address is tracked."""
    rewrites: Literal["switch", "merge", "pull", "pick", "reset", "stash"] | None = None
    """The way in which it changes files all over the working tree."""
    destroys: Test = _never
    """It does what `undo` cannot take back."""
    harm: str = msg("discards git history or saved work")
    """What that is."""


_TABLE = {
    **dict.fromkeys(("status", "diff", "log", "show", "blame", "rev-parse"), Subcommand(reads=_always, plain=_always)),
    **dict.fromkeys(("shortlog", "describe", "ls-files", "ls-tree", "cat-file", "rev-list"), Subcommand(reads=_always)),
    **dict.fromkeys(("merge-base", "show-ref", "for-each-ref", "name-rev", "diff-tree"), Subcommand(reads=_always)),
    "check-ignore": Subcommand(reads=_always),
    "grep": Subcommand(reads=_without("O")),
    "config": Subcommand(reads=_only_asks),
    **dict.fromkeys(("add", "rm", "mv", "restore"), Subcommand(plain=_always)),
    **dict.fromkeys(("commit", "am"), Subcommand(plain=_always, signs="S")),
    **dict.fromkeys(("verify-commit", "verify-tag"), Subcommand(plain=_always, verifies=True)),
    **dict.fromkeys(("switch", "checkout"), Subcommand(plain=_always, tracks=_always, rewrites="switch")),
    **dict.fromkeys(("cherry-pick", "revert"), Subcommand(plain=_always, signs="S", rewrites="pick")),
    "merge": Subcommand(plain=_always, signs="S", rewrites="merge"),
    "rebase": Subcommand(plain=_without("x"), signs="S", rewrites="merge"),
    "reset": Subcommand(
        plain=_always, rewrites="reset", destroys=_with("", "hard"), harm=msg("discards uncommitted work")
    ),
    "tag": Subcommand(reads=_only_lists, plain=_always, signs="suv"),
    "branch": Subcommand(
        reads=_only_lists,
        plain=_always,
        tracks=lambda arguments: bool(operands(arguments)) or "upstream" in " ".join(arguments),
        destroys=_deletes_unmerged,
    ),
    "stash": Subcommand(
        reads=lambda arguments: arguments[:1] in (["list"], ["show"]),  # Options in front make it `stash push`.
        plain=_always,
        rewrites="stash",
        destroys=_verb("drop", "clear"),
    ),
    "worktree": Subcommand(
        reads=_verb("list"),
        plain=_always,
        tracks=_always,
        destroys=lambda arguments: _verb("remove")(arguments) and has_option(arguments, "f", "force"),
    ),
    "fetch": Subcommand(plain=_always, remote=True, tracks=_always),
    "pull": Subcommand(plain=_always, remote=True, signs="S", tracks=_always, rewrites="pull"),
    "push": Subcommand(
        plain=_always,
        remote=True,
        tracks=_always,
        destroys=_overwrites_remote,
        harm=msg("overwrites or deletes remote history"),
    ),
    "clone": Subcommand(plain=_without("uc"), remote=True),
    "ls-remote": Subcommand(plain=_without("u"), remote=True),
    "remote": Subcommand(
        reads=_verb("", "get-url"), plain=_verb("", "show", "update", "prune", "set-head", "get-url"), remote=True
    ),
    "submodule": Subcommand(plain=_verb("", "status", "init", "update", "sync", "add"), remote=True, tracks=_always),
    "lfs": Subcommand(plain=_verb("push", "pull", "fetch"), remote=True, tracks=_always),
    "reflog": Subcommand(reads=_verb("", "show"), destroys=_verb("expire", "delete")),
    "clean": Subcommand(destroys=_cleans_ignored, harm=msg("deletes ignored files")),
    "prune": Subcommand(destroys=_without("n", "dry-run")),
    "gc": Subcommand(destroys=lambda arguments: "--prune=now" in arguments or "--prune=all" in arguments),
    "update-ref": Subcommand(destroys=lambda arguments: "-d" in arguments),
    **dict.fromkeys(("filter-branch", "filter-repo"), Subcommand(destroys=_always)),
}


class GitCall(NamedTuple):
    """The words that follow `git` in a command."""

    own: list[str]
    """Git's own options, which stand before the subcommand."""
    name: str
    arguments: list[str]

    @classmethod
    def parse(cls, words: Sequence[str]) -> "GitCall":
        start = first_operand(words, _OWN_VALUED)
        name, *arguments = words[start:] or [""]
        return cls(list(words[:start]), name, arguments)

    @property
    def subcommand(self) -> Subcommand:
        return _TABLE.get(self.name, Subcommand())

    def folder(self, start: Path) -> Path:
        """Where git works, after any `-C`."""
        for option, value in self._options():
            if option == "-C":
                start = resolve(start, value)
        return start

    def only_reads(self) -> bool:
        if any(option not in _OWN_READING for option, _ in self._options()):
            return False
        return not has_option(self.arguments, "", *_NOT_READING) and self.subcommand.reads(self.arguments)

    def is_plain(self) -> bool:
        own = [value if option == "-c" else option for option, value in self._options() if option != "-C"]
        if not all(map(_OWN_PLAIN.fullmatch, own)):
            return False
        return not has_option(self.arguments, "", *_NOT_PLAIN) and self.subcommand.plain(self.arguments)

    def harm(self) -> str | None:
        """What it does, if `undo` could not take it back."""
        return self.subcommand.harm if self.subcommand.destroys(self.arguments) else None

    def uses_signatures(self, signs_by_default: bool) -> bool:
        if letters := self.subcommand.signs:
            asked = has_option(self.arguments, letters, "gpg-sign", "local-user", "verify")
            return asked or signs_by_default or "gpgsign" in " ".join(self.own).lower()
        return self.subcommand.verifies or bool(re.search("show-signature|%G", " ".join(self.arguments)))

    def _options(self) -> list[tuple[str, str]]:
        """Git's own options, each with the next word if that is its value."""
        words = iter(self.own)
        return [(option, next(words, "") if option in _OWN_VALUED else "") for option in words]
