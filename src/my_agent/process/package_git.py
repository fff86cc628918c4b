"""Git commands that would change files beside a package's workspace.

The sandbox keeps those read-only. Git would move HEAD all the same and exit 0, and the next commit would revert them.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from my_agent.shell.options import git_subcommand, has_option, operands
from my_agent.shell.syntax import UnreadableError, parse
from my_agent.workspace.git import Git, GitError

_NAMED = 3
_UNCOMMITTED = ("status",)


def changes_beside(text: str, root: Path) -> list[str]:
    """Some of the repository's files outside `root` that the command would change. `…` if only running it tells."""
    git, fetched = Git(root, root), False
    with suppress(UnreadableError, GitError):
        prefix = git.text("rev-parse", "--show-prefix")
        for command in parse(text).commands:
            if command.program == "cd" and not _is_in(root, command.arguments):
                break
            own, name, arguments = git_subcommand(command.arguments)
            if command.program != "git" or ("-C" in own and not _is_in(root, own[own.index("-C") + 1 :][:1])):
                continue
            if name == "pull" or (fetched and name in ("merge", "rebase")):
                return ["…"]
            fetched |= name == "fetch"
            for sides in _compared(git, name, arguments):
                with suppress(GitError):  # It names no commit.
                    paths = _uncommitted(git) if sides is _UNCOMMITTED else git.fields(*sides, "--")
                    if beside := [path for path in paths if not path.startswith(prefix)]:
                        return beside[:_NAMED]
    return []


def _uncommitted(git: Git) -> list[str]:
    return [line[3:] for line in git.status(git.filters()) if not line.startswith("?")]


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
        if len(named) == 1 + is_new:
            yield (*trees, "HEAD", named[-1] if is_new or _is_commit(git, named[-1]) else f"origin/{named[-1]}")
    elif name in ("merge", "rebase") and not has_option(arguments, "", "abort", "continue", "skip", "quit"):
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
        yield _UNCOMMITTED
