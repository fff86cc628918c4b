"""The ignored files in a workspace that may have been built from a change."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from my_agent.proof import test_paths
from my_agent.proof.files import Files
from my_agent.proof.runners.base import NATIVE
from my_agent.workspace.layout import Layout
from my_agent.workspace.skipped_folders import BUILT, GENERATED, is_environment, is_tagged_cache
from my_agent.workspace.walk import walk

_COMPILED = (".so", ".dylib", ".pyd", ".node", ".a", ".o", ".wasm", ".class", ".jar")
_NOT_STATE = (*_COMPILED, ".log")
_EXTENSION = re.compile(r"\.(so|dylib|pyd|node|bundle)$")
_ELF_AND_MACH_O = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
# What an installer or a person writes, whatever the code says.
_NOT_BUILT = re.compile(r"(^|/)(\.env[^/]*|_?version\.py|[^/]*\.(egg-info|dist-info)/.*)$")
_SETTINGS = re.compile(r"\.(toml|ini|cfg|ya?ml|properties)$|(^|/)\.env")


def built_from(layout: Layout, changed: Collection[str], since: float) -> list[str]:
    """Compiled files, what lies in a folder of build output, and whatever was written since the old code was."""
    sources = [path for path in changed if not (test_paths.is_prose(path) or test_paths.is_test_code(path))]
    if not sources:
        return []
    # Python is compiled only module by module.
    stems = {PurePosixPath(path).stem for path in sources} if all(p.endswith(".py") for p in sources) else None

    def may_be_built(path: str) -> bool:
        if path.endswith(_COMPILED):
            return stems is None or PurePosixPath(path).name.partition(".")[0] in stems
        is_output = not (BUILT - {"vendor"}).isdisjoint(path.split("/")[:-1])
        return not _NOT_BUILT.search(path) and (is_output or _written(layout.root / path) >= since)

    return sorted(path for path in _ignored(layout) if path not in changed and may_be_built(path))


def stale_builds(layout: Layout, changed: Collection[str]) -> list[str]:
    """The extensions and programs that were compiled before these files last changed."""
    if not (times := [_written(layout.root / path) for path in changed if NATIVE.search(path)]):
        return []
    own = (path for path in _ignored(layout) if "vendor" not in path.split("/"))
    older = (path for path in own if _written(layout.root / path) < max(times))
    return sorted(path for path in older if _EXTENSION.search(path) or _is_program(layout.root / path))


def written_since(layout: Layout, since: float) -> list[str]:
    return sorted(path for path in _ignored(layout) if _written(layout.root / path) >= since)


def left_by_tests(layout: Layout, project: Files, since: float) -> list[str]:
    """The ignored files that tests may have written since then: those that the project names, less build output."""
    written = set(written_since(layout, since))
    data = (path for path in written if BUILT.isdisjoint(path.split("/")[:-1]) and not path.endswith(_NOT_STATE))
    if not (paths := [PurePosixPath(path) for path in sorted(data) if not _NOT_BUILT.search(path)]):
        return []
    own = [path for path in project.files if test_paths.is_code(path) or _SETTINGS.search(path)]
    own = [path for path in own if path not in written or _NOT_BUILT.search(path)]
    folders = {up for folder in set(map(posixpath.dirname, own)) for up in PurePosixPath(folder, "_").parents}

    @cache
    def is_named(name: str) -> bool:
        """As part of a path. The pattern starts with the name, which makes the search quick."""
        word = re.escape(name)
        part = re.compile(rf"""(?m){word}((?<=["'`/}}=]{word})|(?<=[=:] {word}))(["'`/]|$)""")
        return any(part.search(project.text(path)) for path in own)

    def names(path: PurePosixPath) -> list[str]:
        return [up.name for up in path.parents if up not in folders][-1:] or [path.suffix or path.name, path.name]

    return [str(path) for path in paths if any(map(is_named, names(path)))]


def _is_program(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK | os.X_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) in _ELF_AND_MACH_O


def _written(path: Path) -> float:
    with suppress(OSError):
        return path.lstat().st_mtime
    return 0


def _ignored(layout: Layout) -> Iterator[str]:
    """Without dependencies and caches."""
    seen = set(walk(layout, layout.root))
    for folder, folders, files in os.walk(layout.root):
        here = Path(folder)
        is_apart = is_environment({*folders, *files}) or is_tagged_cache(files) or layout.is_own(here)
        if here != layout.root and (is_apart or layout.is_hidden(here)):
            folders.clear()
            continue
        folders[:] = [name for name in folders if name not in GENERATED]
        for path in (here / name for name in files if name not in GENERATED):
            if str(path) not in seen and not path.is_symlink():
                yield path.relative_to(layout.root).as_posix()
