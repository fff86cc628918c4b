"""Git commands that would change files beside a package's workspace.

The sandbox keeps those read-only. Git would move HEAD all the same and exit 0, and the next commit would revert them.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from my_agent.git.run import Git, GitError, filters_in
from my_agent.shell.options import git_subcommand, has_option, operands
from my_agent.shell.syntax import UnreadableError, parse

_NAMED = 3
_UNCOMMITTED = ("status",)
_UNTRACKED_TOO = ("status", "untracked")
_CHANGES_NO_FILE = ("abort", "continue", "skip", "quit", "dry-run", "help")


def changes_beside(text: str, root: Path) -> list[str]:
    """Some of the repository's files outside `root` that the command would change. `…` if only running it tells."""
    git, earlier = Git(root, root), set[str]()
    with suppress(UnreadableError, GitError):
        prefix = git.text("rev-parse", "--show-prefix")
        for command in parse(text).commands:
            if command.program == "cd" and not _is_in(root, command.arguments):
                break
            own, name, arguments = git_subcommand(command.arguments)
            if command.program != "git" or ("-C" in own and not _is_in(root, own[own.index("-C") + 1 :][:1])):
                continue
            if any(word.removeprefix("--") in _CHANGES_NO_FILE for word in arguments if word.startswith("--")):
                continue
            if name == "pull" or ("fetch" in earlier and name in ("merge", "rebase")):
                return ["…"]
            for sides in () if _goes_back(name, arguments, earlier) else _compared(git, name, arguments):
                with suppress(GitError):  # It names no commit.
                    if beside := [path for path in _listed(git, sides) if not path.startswith(prefix)]:
                        return beside[:_NAMED]
            earlier.add(_action(name, arguments))
    return []


def _action(name: str, arguments: Sequence[str]) -> str:
    if name == "stash":
        return "stash " + "".join(operands(_without_message(arguments))[:1] or ["push"])
    return "switch" if name == "checkout" and "--" not in arguments else name


def _goes_back(name: str, arguments: Sequence[str], earlier: set[str]) -> bool:
    """Whether it takes back a step of the same script, which has been examined already."""
    action, named = _action(name, arguments), operands(arguments)
    if action in ("stash pop", "stash apply"):
        return len(named) == 1 and not earlier.isdisjoint(("stash push", "stash save"))
    return action == "switch" and named == ["-"] and action in earlier


def _listed(git: Git, sides: Sequence[str]) -> list[str]:
    if sides not in (_UNCOMMITTED, _UNTRACKED_TOO):
        return git.fields(*sides, "--")
    status = git.status(filters_in(git.settings()))
    return [line[3:] for line in status if sides is _UNTRACKED_TOO or not line.startswith("?")]


def _is_in(root: Path, arguments: Sequence[str]) -> bool:
    """Whether this folder belongs to the workspace's repository."""
    folder = root / os.path.expanduser(arguments[0]) if arguments else Path.home()
    with suppress(GitError):
        here, there = (Git(place, root).text("rev-parse", "--absolute-git-dir") for place in (root, folder))
        return here == there
    return False


def _is_commit(git: Git, name: str) -> bool:
    with suppress(GitError):
        return bool(git.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"))
    return False


def _without_message(arguments: Sequence[str]) -> list[str]:
    valued = re.compile(r"-[a-z]*m|--message")
    return [word for last, word in zip(["", *arguments], arguments, strict=False) if not valued.fullmatch(last)]


def _compared(git: Git, name: str, arguments: Sequence[str]) -> Iterator[Sequence[str]]:
    """Git commands that list what this one would change."""
    named = [
        "@{-1}" if word == "-" else word
        for word in operands(_without_message(arguments) if name in ("stash", "merge") else arguments)
    ]
    trees = ("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--end-of-options")
    if name in ("switch", "checkout") and "--" not in arguments[:-1]:
        is_new = has_option(arguments, "bBcC", "create", "force-create")
        is_attached = any(re.match(r"-[bBcC].|--[\w-]*create=", word) for word in arguments)
        if len(named) == 1 + (is_new and not is_attached):
            yield (*trees, "HEAD", named[-1] if is_new or _is_commit(git, named[-1]) else f"origin/{named[-1]}")
    elif name in ("merge", "rebase"):
        yield from ((*trees[:-1], "--merge-base", trees[-1], "HEAD", target) for target in named or ["@{upstream}"])
    elif name in ("cherry-pick", "revert"):
        yield from ((*trees, target) for target in named)
    elif name == "reset" and has_option(arguments, "", "hard", "keep", "merge"):
        yield from (_UNCOMMITTED, *((*trees, "HEAD", target) for target in named))
    elif name == "stash" and named[:1] in (["pop"], ["apply"]):
        entry = "".join(named[1:2]) or "0"
        entry = f"stash@{{{entry}}}" if entry.isdigit() else entry
        yield (*trees, f"{entry}^", entry)
    elif name == "stash" and (named in ([], ["push"]) or named[0] == "save"):
        options = _without_message(arguments)
        if has_option(options, "S", "staged"):
            yield ("diff-index", "--cached", "-z", "--name-only", "HEAD")
        else:
            yield _UNTRACKED_TOO if has_option(options, "ua", "include-untracked", "all") else _UNCOMMITTED
