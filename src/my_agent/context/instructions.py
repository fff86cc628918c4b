"""Loading instruction files: AGENTS.md, or else CLAUDE.md, with the files that they import."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.ports import Warn
from my_agent.process.credentials import credential_paths
from my_agent.workspace.document import Document
from my_agent.workspace.layout import Layout
from my_agent.workspace.text import read_bytes
from my_agent.workspace.walk import project_top

NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
MAX_BYTES = 100_000
MAX_IMPORTS, MAX_DEPTH = 30, 5
_CODE = re.compile(r"^[ \t]*(```+|~~~+).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.M | re.S)
_IMPORT = re.compile(r"(?<![\w@./-])@(?=((?:\\ |[^\s，。；：）])+))", re.ASCII)
_BEFORE_CHINESE = re.compile(r"(.*?\.[A-Za-z0-9]+)[^\x00-\x7f].*")


class Instructions:
    def __init__(
        self,
        user_dir: Path,
        layout: Layout,
        warn: Warn,
        encodings: Sequence[str],
        trusted: bool = False,
        is_denied: Callable[[Path], bool] = lambda _: False,
        original: Path | None = None,
    ) -> None:
        """If the workspace is a copy of `original`, the folders beside it are links into that project."""
        self._user_dir = user_dir
        self._layout = layout
        self._top = project_top(layout.root)
        self._tops = [self._top, *([project_top(original)] if original else [])]
        self._warn = warn
        self._encodings = encodings
        self._trusted = trusted
        self._is_denied = is_denied
        self._reported: set[str] = set()

    def text(self) -> str:
        """The user's own instructions, then the project's, from the top of its repository down to the workspace."""
        root = self._layout.root
        above = [folder for folder in reversed(root.parents) if folder.is_relative_to(self._top)]
        parts = [f"# The user's instructions ({path.name})\n\n{text}" for path, text in self._in([self._user_dir])]
        for path, text in self._in([*above, root]):
            parts.append(f"# The project's instructions ({os.path.relpath(path, root)})\n\n{text}")
        return "\n\n".join(parts)

    def nested(self, paths: Sequence[Path]) -> list[tuple[str, str]]:
        """The name and text of each file below the root that governs one of `paths`, outermost first."""
        root = self._layout.root
        folders = {folder for path in paths for folder in (path, *path.parents) if root in folder.parents}
        return [(self._layout.show(path), text) for path, text in self._in(sorted(folders))]

    def _in(self, folders: Sequence[Path]) -> Iterator[tuple[Path, str]]:
        for folder in folders:
            path = next((folder / name for name in NAMES if os.path.isfile(folder / name)), None)
            if path and (text := self._with_imports(path, folder == self._user_dir, {path.resolve()}, 0)):
                yield path, text

    def _with_imports(self, path: Path, is_users: bool, seen: set[Path], depth: int) -> str:
        try:
            if depth or not is_users:
                self._check_target(path, anywhere=is_users or (self._trusted and depth > 0))
            document = Document.decode(read_bytes(path, MAX_BYTES), self._encodings)
            if document.is_binary:
                raise UsageError(f"{path} is not text.")
        except UsageError as error:
            self._report(msg("{why} Its instructions are left out.", why=error))
            return ""
        parts = [document.text.strip()]
        for name, target in _imports(parts[0], path.parent):
            if target in seen:
                continue
            if depth == MAX_DEPTH or len(seen) > MAX_IMPORTS:
                self._report(f"{path} imports past the limit of {MAX_IMPORTS} files, {MAX_DEPTH} deep.")
                break
            seen.add(target)
            if text := self._with_imports(target, is_users, seen, depth + 1):
                parts.append(f"## From {name}\n\n{text}")
        return "\n\n".join(parts)

    def _check_target(self, path: Path, anywhere: bool) -> None:
        """Refuse a link or import by which a cloned project would send private files to the model."""
        target = path.resolve()
        private = self._layout.is_hidden(target) or ".git" in target.parts or target.suffix == ".env"
        private = private or any(map(target.is_relative_to, credential_paths(self._layout.root)))
        if private or target.name.startswith(".env") or self._is_denied(target):
            raise UsageError(f"{path} leads to a file that is private or hidden from tools.")
        if not (anywhere or any(map(target.is_relative_to, self._tops))):
            raise UsageError(f"{path} leads outside the project, which only an import in a trusted one may.")

    def _report(self, text: str) -> None:
        if text not in self._reported:
            self._reported.add(text)
            self._warn(text)


def _imports(text: str, folder: Path) -> Iterator[tuple[str, Path]]:
    """The files that a text imports with `@`. A word that names no file is only a mention."""
    for word in _IMPORT.findall(_CODE.sub("", text)):
        names = (
            name.replace("\\ ", " ") for name in (word, word.rstrip(".,;:!?)*_"), _BEFORE_CHINESE.sub(r"\1", word))
        )
        if name := next((name for name in names if os.path.isfile(folder / os.path.expanduser(name))), None):
            yield name, (folder / os.path.expanduser(name)).resolve()
