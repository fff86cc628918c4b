"""Python's bytecode, carried from one copy to the next for as long as a run lasts."""

import os
from contextlib import suppress
from pathlib import Path

from my_agent.workspace.skipped_folders import GENERATED


class Bytecode:
    """That of one side. Python goes by a source's size and second, so here its whole content must be the same."""

    def __init__(self) -> None:
        self._kept: dict[Path, tuple[bytes, bytes]] = {}
        """By its path in the copy, the source of each compiled file, and that file."""

    def lend(self, copy: Path) -> None:
        for name, (text, compiled) in self._kept.items():
            file = copy / name
            with suppress(OSError):
                if file == file.resolve() and _source_of(file).read_bytes() == text:  # A link may lead to the original.
                    file.parent.mkdir(exist_ok=True)
                    file.write_bytes(compiled)

    def take_back(self, copy: Path, began_ns: int) -> None:
        """Keep what was compiled from sources that have not been written since the check began."""
        for folder, folders, _ in os.walk(copy):
            for file in Path(folder).glob("__pycache__/*.pyc") if "__pycache__" in folders else ():
                with suppress(OSError):
                    source = _source_of(file)
                    # A link may lead to what the sandbox hides.
                    are_plain = all(path.is_file() and path == path.resolve() for path in (file, source))
                    if are_plain and source.stat().st_ctime_ns <= began_ns:
                        self._kept[file.relative_to(copy)] = source.read_bytes(), file.read_bytes()
            folders[:] = set(folders) - GENERATED


def _source_of(compiled: Path) -> Path:
    return compiled.parents[1] / f"{compiled.name.partition('.')[0]}.py"
