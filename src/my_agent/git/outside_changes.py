"""Git commands that would change files beside a package's workspace.

The sandbox keeps those read-only. Git would move HEAD all the same and exit 0, and the next commit would revert them.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from my_agent.git.run import Git, GitError
from my_agent.git.subcommands import GitCall
from my_agent.shell.folders import ExpectedFolder
from my_agent.shell.options import has_option, operands
from my_agent.shell.syntax import UnreadableError, parse

_NAMED = 3
_UNCOMMITTED = ("status",)
_UNTRACKED_TOO = ("status", "untracked")
_CHANGES_NO_FILE = {"--abort", "--continue", "--skip", "--quit", "--dry-run", "--help"}


def changes_beside(text: str, root: Path) -> list[str]:
    """Some of the repository's files outside `root` that the command would change. `…` if only running it tells."""
    git, folder, earlier = Git(root, root), ExpectedFolder(str(root)), set[str]()
    with suppress(UnreadableError, GitError):
        prefix = git.text("rev-parse", "--show-prefix")
        for command in parse(text).commands:
            if folder.follow(command) or command.program != "git":
                continue
            call = GitCall.parse(command.arguments)
            if not _CHANGES_NO_FILE.isdisjoint(call.arguments):
                continue
            if not _is_in(git, call.folder(Path(folder.of(command)))):
                continue
            if call.subcommand.rewrites == "pull" or (call.subcommand.rewrites == "merge" and "fetch" in earlier):
                return ["…"]
            for sides in () if _goes_back(call, earlier) else _compared(git, call):
                with suppress(GitError):  # It names no commit.
                    if beside := [path for path in _listed(git, sides) if not path.startswith(prefix)]:
                        return beside[:_NAMED]
            earlier.add(_action(call))
    return []


def _action(call: GitCall) -> str:
    _, name, arguments = call
    if name == "stash":
        return "stash " + "".join(operands(_without_message(arguments))[:1] or ["push"])
    return "switch" if name == "checkout" and "--" not in arguments else name


def _goes_back(call: GitCall, earlier: set[str]) -> bool:
    """Whether it takes back a step of the same script, which has been examined already."""
    action, named = _action(call), operands(call.arguments)
    if action in ("stash pop", "stash apply"):
        return len(named) == 1 and not earlier.isdisjoint(("stash push", "stash save"))
    return action == "switch" and named == ["-"] and action in earlier


def _listed(git: Git, sides: Sequence[str]) -> list[str]:
    if sides not in (_UNCOMMITTED, _UNTRACKED_TOO):
        return git.fields(*sides, "--")
    status = git.status(git.configuration().filters())
    return [line[3:] for line in status if sides is _UNTRACKED_TOO or not line.startswith("?")]


def _is_in(git: Git, folder: Path) -> bool:
    """Whether this folder belongs to the workspace's repository."""
    question = ("rev-parse", "--absolute-git-dir")
    with suppress(GitError):
        return folder == git.folder or Git(folder, git.root).text(*question) == git.text(*question)
    return False


def _without_message(arguments: Sequence[str]) -> list[str]:
    valued = re.compile(r"-[a-z]*m|--message")
    return [word for last, word in pairwise(["", *arguments]) if not valued.fullmatch(last)]


def _compared(git: Git, call: GitCall) -> Iterator[Sequence[str]]:
    """Git commands that list what this one would change."""
    way, arguments = call.subcommand.rewrites, call.arguments
    named = [
        "@{-1}" if word == "-" else word
        for word in operands(_without_message(arguments) if call.name in ("stash", "merge") else arguments)
    ]
    trees = ("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--end-of-options")
    if way == "switch" and "--" not in arguments[:-1]:
        is_new = has_option(arguments, "bBcC", "create", "force-create")
        is_attached = any(re.match(r"-[bBcC].|--[\w-]*create=", word) for word in arguments)
        if len(named) == (2 if is_new and not is_attached else 1):
            yield (*trees, "HEAD", named[-1] if is_new or git.commit(named[-1]) else f"origin/{named[-1]}")
    elif way == "merge":
        yield from ((*trees[:-1], "--merge-base", trees[-1], "HEAD", target) for target in named or ["@{upstream}"])
    elif way == "pick":
        yield from ((*trees, target) for target in named)
    elif way == "reset" and has_option(arguments, "", "hard", "keep", "merge"):
        yield from (_UNCOMMITTED, *((*trees, "HEAD", target) for target in named))
    elif way == "stash" and named[:1] in (["pop"], ["apply"]):
        entry = "".join(named[1:2]) or "0"
        entry = f"stash@{{{entry}}}" if entry.isdigit() else entry
        yield (*trees, f"{entry}^", entry)
    elif way == "stash" and (named in ([], ["push"]) or named[0] == "save"):
        options = _without_message(arguments)
        if has_option(options, "S", "staged"):
            yield ("diff-index", "--cached", "-z", "--name-only", "HEAD")
        else:
            yield _UNTRACKED_TOO if has_option(options, "ua", "include-untracked", "all") else _UNCOMMITTED
