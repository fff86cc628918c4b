"""A project's files as text, by their paths from its top."""

import os
import posixpath
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

import webencodings

from my_agent.workspace.skipped_folders import BUILT, INSTALLED

MAX_FILE_BYTES = 2_000_000
MAX_FILES_LISTED = 100_000


def as_text(data: bytes | None) -> str:
    # Escaping keeps two files that differ only in undecodable bytes different.
    text: str = webencodings.decode(data or b"", "utf-8", "backslashreplace")[0]
    return text.replace("\r\n", "\n")


def join(*parts: str) -> str:
    """A path as the workspace names it; the root is `.`."""
    return posixpath.normpath(posixpath.join(*parts))


def within(path: str, folder: str) -> bool:
    return folder in (".", "", path) or path.startswith(folder + "/")


def is_installed(path: str) -> bool:
    return not INSTALLED.isdisjoint(path.split("/")[:-1])


def is_passed_over(folder_name: str) -> bool:
    """Whether runners leave a folder of this name out when they look for tests."""
    return folder_name.startswith(".") or folder_name in INSTALLED or folder_name in BUILT


class Files:
    """The files on disk, with some of them replaced or (None) taken away."""

    def __init__(self, root: Path, overlay: Mapping[str, bytes | None]) -> None:
        self.root = root
        self._overlay = overlay
        self._texts: dict[str, str] = {}

    def has(self, path: str) -> bool:
        if path in self._overlay:
            return self._overlay[path] is not None
        return not path.startswith(("/", "../")) and os.path.isfile(self.root / path)

    def has_folder(self, path: str) -> bool:
        return os.path.isdir(self.root / path) or any(within(name, path) and self.has(name) for name in self._overlay)

    def names(self, folder: str = ".") -> list[str]:
        """Of the files and folders directly in it."""
        on_disk = os.listdir(self.root / folder) if os.access(f"{self.root / folder}/", os.R_OK) else []
        laid = {posixpath.basename(p): p for p in self._overlay if (posixpath.dirname(p) or ".") == folder}
        return sorted(name for name in {*on_disk, *laid} if name not in laid or self.has(laid[name]))

    def below(self, folder: str) -> Self:
        inner = {posixpath.relpath(path, folder): data for path, data in self._overlay.items() if within(path, folder)}
        return type(self)(self.root / folder, inner)

    def text(self, path: str) -> str:
        """Empty for a file that is missing or unreadable."""
        if path not in self._texts:
            self._texts[path] = as_text(self._overlay[path] if path in self._overlay else self._read(path))
        return self._texts[path]

    def _read(self, path: str) -> bytes | None:
        if not self.has(path):
            return None
        try:
            with (self.root / path).open("rb") as file:
                return file.read(MAX_FILE_BYTES)
        except OSError:
            return None

    @cached_property
    def files(self) -> list[str]:
        """The project's own files. This walks the workspace, so it is asked for only when tests are touched."""
        found = {path for path in self._overlay if not is_installed(path)}
        for folder, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if not is_passed_over(name))
            prefix = os.path.relpath(folder, self.root).replace(os.sep, "/")
            found.update(join(prefix, name) for name in names)
            if len(found) > MAX_FILES_LISTED:
                break
        return sorted(path for path in found if self._overlay.get(path, b"") is not None)
