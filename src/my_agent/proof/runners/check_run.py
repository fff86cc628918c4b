"""One run of a check as its runners see it: its folders, the scripts that it names, and what is asked of them."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from my_agent.workspace.skipped_folders import CACHES, DEPENDENCIES, REPOSITORIES, is_environment, is_tagged_cache

_PASSED_OVER = CACHES | DEPENDENCIES | REPOSITORIES


@dataclass(frozen=True)
class Options:
    """What is asked of the runners, besides results. One that cannot do a thing runs as typed."""

    files: tuple[str, ...] = ()
    """Run only the tests in these files."""
    names: tuple[str, ...] = ()
    """Of those, only the test functions of these names."""
    lists_the_rest: bool = False
    """Name the tests that this leaves out."""
    keep_going: bool = False
    """Do not stop at a failure."""
    forgive: bool = False
    """Exit with 0 though tests fail, so that the rest of the command runs."""
    afresh: bool = False
    """Take no result from a cache."""
    seed: int = 0
    """For a runner that shuffles its tests, and was given no seed."""
    one_failure: bool = False
    """Only whether a test fails is of interest, so the rest need not run."""


@dataclass(frozen=True)
class CheckRun:
    scripts: str
    """The command, with the recipes and scripts that it may run. A hint for what to set up, never a result."""
    options: Options
    root: Path
    scratch: Path
    seen_as: Path
    started_ns: int

    @cached_property
    def _spellings(self) -> list[str]:
        both = (self.seen_as, self.root)
        return sorted({spell(path) for path in both for spell in (os.path.abspath, os.path.realpath)}, key=len)[::-1]

    @cached_property
    def _root_in_text(self) -> re.Pattern[str]:
        return re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, self._spellings))})(/|(?![\w.-]))")

    def relative(self, path: str) -> str | None:
        """An absolute path as the command saw it, from the workspace's top. None if it is elsewhere."""
        path = posixpath.normpath(path)
        for root in self._spellings:
            if f"{path}/".startswith(f"{root}/"):
                return path[len(root) + 1 :] or "."
        return None

    def portable(self, text: str) -> str:
        """Without the workspace's own path, which differs in a copy."""
        return self._root_in_text.sub(lambda found: "" if found[1] else ".", text)

    def text(self, path: str) -> str:
        """A file of the workspace, or nothing if it cannot be read."""
        try:
            file = self.root / path
            return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
        except (OSError, ValueError):
            return ""

    def folders_with(self, *patterns: str) -> list[str]:
        """The workspace's own folders that hold such a file, or with a final slash such a folder. Parents first."""
        wanted = re.compile("|".join(map(fnmatch.translate, patterns)))
        return [folder for folder, names in self._walk() if any(map(wanted.match, names))]

    def file_ending(self, ending: str) -> str | None:
        """The file that a runner names from a folder that it does not tell. None unless just one fits."""
        ending = posixpath.normpath(ending)
        if not ending.startswith(("/", "../")) and self.has_file(ending):
            return ending
        paths = self._by_name.get(posixpath.basename(ending), [])
        fitting = [path for path in paths if path.endswith(f"/{ending}")]
        return fitting[0] if len(fitting) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for folder, names in self._walk():
            for name in names:
                paths.setdefault(name, []).append(f"{folder}/{name}")
        return paths

    def _walk(self) -> Iterator[tuple[str, list[str]]]:
        for folder, folders, files in os.walk(self.root):
            if folder != str(self.root) and (is_environment({*folders, *files}) or is_tagged_cache(files)):
                folders.clear()
                continue
            yield Path(folder).relative_to(self.root).as_posix(), [*files, *(f"{name}/" for name in folders)]
            folders[:] = sorted(name for name in folders if name not in _PASSED_OVER)

    def has_file(self, path: str) -> bool:
        return os.path.isfile(self.root / path)

    @property
    def wrote_any(self) -> bool:
        """Whether it wrote a file of the workspace, other than in a cache or among the dependencies."""
        files = ((at, name) for at, names in self._walk() for name in names if not name.endswith("/"))
        return any(self.wrote(self.root / at / name) for at, name in files)

    def wrote(self, file: Path) -> bool:
        return os.path.isfile(file) and file.stat().st_mtime_ns > self.started_ns
