"""The workspace's root, and the paths that tools may not read or write."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    """The places that matter in a workspace. All paths are absolute, with links resolved."""

    root: Path
    spill: Path
    """A private folder for output too long to show. Tools may read it; it is made on first use."""
    hidden: tuple[Path, ...] = ()
    """Never read, searched, listed or snapshotted: key files, and a batch's tasks and hidden checks."""
    own: tuple[Path, ...] = ()
    """The agent's logs, snapshots and configuration. Even inside the root they are not written,
    searched or snapshotted."""

    def is_hidden(self, path: Path) -> bool:
        return _is_within(path, self.hidden)

    def is_own(self, path: Path) -> bool:
        return _is_within(path, self.own)

    def show(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)


def folded(name: str) -> str:
    """A name in one spelling for all that a disk may take for it: some ignore case, and how accents are encoded."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFD", name.casefold())


def _is_within(path: Path, places: tuple[Path, ...]) -> bool:
    name = folded(f"{path}/")
    return any(name.startswith(folded(f"{place}/")) for place in places)
