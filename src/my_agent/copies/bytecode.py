"""Python's bytecode, carried from one copy to the next for as long as a run lasts."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from my_agent.workspace.skipped_folders import GENERATED


class Bytecode:
    """Python goes by a source's size and second. Here its whole content must be the same, and its time need not."""

    def __init__(self) -> None:
        self._kept: dict[Path, dict[bytes, bytes]] = defaultdict(dict)
        """By its path in the copy, each compiled file for each content that its source has had."""

    def lend(self, copy: Path) -> None:
        for name, versions in self._kept.items():
            file, source = copy / name, _source_of(copy / name)
            with suppress(OSError):
                # A link may lead to the original.
                if file == file.resolve() and (compiled := versions.get(source.read_bytes())):
                    file.parent.mkdir(exist_ok=True)
                    file.write_bytes(_dated(compiled, source))

    def take_back(self, copy: Path, began_ns: int) -> None:
        """Keep what was compiled from sources that have not been written since the check began."""
        for folder, folders, _ in os.walk(copy):
            for file in Path(folder).glob("__pycache__/*.pyc") if "__pycache__" in folders else ():
                with suppress(OSError):
                    source = _source_of(file)
                    # A link may lead to what the sandbox hides.
                    are_plain = all(path.is_file() and path == path.resolve() for path in (file, source))
                    is_unwritten = are_plain and source.stat().st_ctime_ns <= began_ns
                    if is_unwritten and (compiled := file.read_bytes()) == _dated(compiled, source):
                        self._kept[file.relative_to(copy)][source.read_bytes()] = compiled
            folders[:] = set(folders) - GENERATED


def _source_of(compiled: Path) -> Path:
    return compiled.parents[1] / f"{compiled.name.partition('.')[0]}.py"


def _dated(compiled: bytes, source: Path) -> bytes:
    """With this source's time in its header, unless its flags say that it holds a hash there (PEP 552)."""
    seconds = (int(source.stat().st_mtime) % 2**32).to_bytes(4, "little")
    return compiled if any(compiled[4:8]) else compiled[:8] + seconds + compiled[12:]
