"""Ignored paths that snapshots record anyway."""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from my_agent.git.run import Git, GitError
from my_agent.workspace.patterns import matches
from my_agent.workspace.skipped_folders import CACHES, DEPENDENCIES, REPOSITORIES
from my_agent.workspace.walk import repository_top


class Watchlist:
    """Relative paths and patterns to record. In a dependency folder, only a pattern that names that folder counts."""

    def __init__(self) -> None:
        self.patterns: tuple[str, ...] = ()
        self._paths: set[str] = set()
        self._folders: set[str] = set()

    def add_patterns(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(dict.fromkeys((*self.patterns, *patterns)))

    def add_path(self, path: str) -> bool:
        """Watch a path, and return whether it is new."""
        new = path not in self._paths
        self._paths.add(path)
        while path := path.rpartition("/")[0]:
            self._folders.add(path)
        return new

    def has_file(self, path: str, dependency: str | None) -> bool:
        return path in self._paths or matches(self._reaching(dependency), path)

    def may_be_in(self, folder: str, dependency: str | None) -> bool:
        return folder in self._folders or any(_may_match_in(p, folder) for p in self._reaching(dependency))

    def _reaching(self, dependency: str | None) -> tuple[str, ...]:
        if dependency is None:
            return self.patterns
        return tuple(p for p in self.patterns if p.startswith("!") or dependency in p.split("/"))


def _may_match_in(pattern: str, folder: str) -> bool:
    if pattern.startswith("!"):
        return False
    if "/" not in pattern.rstrip("/"):
        return True
    for glob, name in zip(pattern.removeprefix("./").strip("/").split("/"), folder.split("/"), strict=False):
        # fnmatch does not know escapes, and looking in vain costs only time.
        if glob == "**" or "\\" in glob:
            return True
        if not (fnmatchcase(name, glob) or fnmatchcase(name, glob.replace("[", "[[]"))):
            return False
    return True


def matches_a_file(pattern: str, root: Path) -> bool:
    """Whether a pattern matches any of the files that snapshots would watch for it."""
    for place, folders, files in os.walk(root):
        inside = "".join(f"{part}/" for part in Path(place).relative_to(root).parts)
        links = [name for name in folders if os.path.islink(f"{place}/{name}")]
        if any(matches([pattern], inside + name) for name in (*files, *links)):
            return True
        skipped = REPOSITORIES | CACHES | DEPENDENCIES.difference(pattern.split("/"))
        folders[:] = [name for name in folders if name not in skipped and _may_match_in(pattern, inside + name)]
    return False


def tracked_though_ignored(root: Path) -> list[str]:
    """Files that were committed in spite of `.gitignore`. To git and to their owner they are not ignored."""
    if repository_top(root):
        with suppress(GitError):
            return Git(root, root).fields("ls-files", "-z", "-ci", "--exclude-per-directory=.gitignore")
    return []
