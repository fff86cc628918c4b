"""The installed packages that checks run with, and whether they have changed."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from my_agent.workspace.skipped_folders import CACHES

# An installer rewrites the first, and Vitest's type check leaves the second inside its own package.
_RECORDS = (".pth", ".tsbuildinfo")


def installed(root: Path) -> dict[str, str]:
    """For each folder of packages, a digest of the names in it. Python's names hold the versions."""
    return {str(folder): _digest(folder) for folder in _folders(root)}


def changed_since(before: Mapping[str, str], when: float) -> list[str]:
    """The folders that changed, of those that existed then: a first installation takes nothing away."""
    return [folder for folder, digest in before.items() if _digest(Path(folder)) != digest or _has_newer(folder, when)]


def _folders(root: Path) -> Iterator[Path]:
    python = shutil.which("python3")
    environments = [root / ".venv", root / "venv", *([Path(python).parents[1]] if python else [])]
    for environment in environments:
        yield from sorted(environment.glob("lib/python*/site-packages"))
    yield from (modules for place in (root, *root.parents) if (modules := place / "node_modules").is_dir())


def _is_packaged(name: str) -> bool:
    """Runners keep caches among the packages, and installers rewrite their own records."""
    return not name.startswith((".", "__editable__")) and name not in CACHES


def _digest(folder: Path) -> str:
    try:
        names = sorted(filter(_is_packaged, os.listdir(folder)))
    except OSError:
        return ""
    return hashlib.sha256(os.fsencode("\0".join(names))).hexdigest()[:16]


def _has_newer(top: str, when: float) -> bool:
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if _is_packaged(name) and not name.endswith(".dist-info")]
        for name in filter(_is_packaged, files):
            try:
                if not name.endswith(_RECORDS) and os.lstat(os.path.join(folder, name)).st_mtime > when:
                    return True
            except OSError:
                return True
    return False
