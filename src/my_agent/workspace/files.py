"""Finding, reading and writing the files that the model names."""

import hashlib
import os
import re
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from my_agent.models.errors import ToolError
from my_agent.workspace.atomic import ORDINARY, PRIVATE, copy_attributes, create, drafting
from my_agent.workspace.document import Document
from my_agent.workspace.layout import Layout
from my_agent.workspace.text import without_cjk_spaces

MAX_FILE_BYTES = 64_000_000
MAX_PATH_CHARS = 4096

# macOS puts a narrow space and curly quotes in the names of screenshots, which nobody types.
_AS_TYPED = str.maketrans("\u202f\u00a0\u2018\u2019", "  ''")


class Target(NamedTuple):
    path: Path
    """Absolute, with links resolved."""
    name: str
    """For messages: relative to the workspace, if it is inside."""
    note: str = ""
    """A line for the model, when this is not quite the name that it gave."""


def fingerprint(data: bytes | None) -> str:
    return "absent" if data is None else hashlib.sha256(data).hexdigest()


class Files:
    """The files as tools see them. All methods block, and raise `ToolError` with a message for the model."""

    def __init__(self, layout: Layout, encodings: Sequence[str]) -> None:
        self.layout = layout
        self.confined = True
        """When False, files outside the root may be written, and the policy alone rules on reading hidden ones."""
        self.is_denied: Callable[[Path], bool] = lambda path: False
        """Whether the user's rules deny reading a file. The policy sees only the folder that `grep` searches."""
        self._encodings = tuple(encodings)
        self._seen: dict[Path, str] = {}
        self._known_lines: dict[Path, set[int]] = {}

    def resolve(self, name: str) -> Target:
        """The file that `name` means, whether or not it exists."""
        target = self._resolve(name)
        if (bare := _unquoted(name)) != name and not os.path.lexists(target.path):
            other = self._resolve(bare)
            fits_better = os.path.isdir(other.path.parent) and not os.path.isdir(target.path.parent)
            if fits_better or os.path.lexists(other.path):
                return other
        return target

    def _resolve(self, name: str) -> Target:
        if not name.strip() or "\0" in name or len(name) > MAX_PATH_CHARS:
            raise ToolError(f"A path must have 1 to {MAX_PATH_CHARS} characters, none of them NUL.")
        path, respelled = self.layout.root, False
        with _explained("resolve", name):
            for part in Path(os.path.expanduser(name)).parts:
                spelling = part if os.path.lexists(path / part) else self._spelling_on_disk(path, part)
                respelled |= spelling != part
                path = Path(os.path.realpath(path / spelling))
                # `realpath` gives up at a loop and leaves the rest unresolved.
                if any(map(os.path.islink, (path, *path.parents))):
                    raise ToolError(f"Cannot resolve {name}: its links form a loop.")
        if self.confined and self.layout.is_hidden(path):
            raise ToolError(f"{name} is private: tools may not read or change it.")
        shown = self.layout.show(path)
        if respelled:
            return Target(path, shown, f"[{name} does not exist; used {shown}, which is spelled so on disk.]\n")
        return Target(path, shown)

    def _spelling_on_disk(self, folder: Path, part: str) -> str:
        if re.fullmatch(r"[!-&(-~]*", part) or not os.path.isdir(folder) or self.layout.is_hidden(folder):
            return part
        wanted = _loosely(part)
        twins = sorted(name for name in os.listdir(folder) if _loosely(name) == wanted)
        if len(twins) > 1:
            raise ToolError(f"{part} does not exist, and could mean any of: {', '.join(twins)}. Give the exact name.")
        return twins[0] if twins else part

    def resolve_writable(self, name: str) -> Target:
        target = self.resolve(name)
        path, root = target.path, self.layout.root
        inside = path.is_relative_to(root)
        if self.confined and not inside:
            raise ToolError(f"{name} is outside the workspace ({root}): it leads to {path}. Nothing was written.")
        if self.layout.is_hidden(path) or self.layout.is_own(path):
            raise ToolError(f"{name} is one of the agent's own or private files, which tools may not change.")
        if ".git" in map(str.lower, (path.relative_to(root) if inside else path).parts):
            raise ToolError(f"{name} is inside .git. Use git commands to change a repository.")
        if name.endswith("/"):
            raise ToolError(f"{name} names a folder. Give a file; its folders are made as needed.")
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise ToolError(f"{name} is read-only.")
        return target

    def load(self, target: Target) -> bytes:
        return read_bytes(target.path, target.name)

    def decode(self, data: bytes) -> Document:
        return Document.decode(data, self._encodings)

    def mark_seen(self, target: Target, data: bytes) -> None:
        self._seen[target.path] = fingerprint(data)

    def mark_known(self, target: Target, lines: Iterable[str]) -> None:
        """Record lines that the model has read whole, or written."""
        self._known_lines.setdefault(target.path, set()).update(map(hash, lines))

    def known_lines(self, target: Target) -> set[int] | None:
        """The hashes of the lines that the model knows; None if the model has not read this file."""
        return self._known_lines.get(target.path)

    def is_stale(self, target: Target, data: bytes) -> bool:
        """Whether the model knows another version of this file than `data`."""
        return target.path in self._seen and self._seen[target.path] != fingerprint(data)

    def save(self, target: Target, data: bytes) -> None:
        """Replace the file in one step, keeping its mode, owner and attributes. A failure leaves the old one whole."""
        path = target.path
        with _explained("write", target.name):
            if not os.path.lexists(path.parent):
                path.parent.mkdir(parents=True)
            old = path.stat() if path.exists() else None
            with drafting(path) as draft:
                # The draft of an existing file is private until it has that file's mode.
                create(draft, data, PRIVATE if old else ORDINARY)
                if old:
                    with suppress(OSError):  # Few users may give a file away.
                        os.chown(draft, old.st_uid, old.st_gid)
                    copy_attributes(path, draft)
                    draft.chmod(stat.S_IMODE(old.st_mode))


def read_bytes(path: str | Path, name: str) -> bytes:
    """The whole of a regular file. Others are never opened, since a pipe or device could block or never end."""
    with _explained("read", name):
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{name} is a folder. Use ls to list it.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{name} is a pipe, socket or device, not a regular file.")
        if status.st_size > MAX_FILE_BYTES:
            raise ToolError(
                f"{name} has {status.st_size:,} bytes; the limit is {MAX_FILE_BYTES:,}. Use bash (head, grep, sed)."
            )
        with open(path, "rb", buffering=0) as file:
            return file.readall()


def _unquoted(name: str) -> str:
    """A path as terminals paste a dropped file: in quotes, with backslashes, or as a URL."""
    name = name.strip()
    if len(name) > 2 and name[0] == name[-1] in "'\"":
        return name[1:-1].replace("'\\''", "'")
    return unquote(name[7:]) if name.startswith("file:///") else re.sub(r"\\(\W)", r"\1", name)


def _loosely(name: str) -> str:
    return without_cjk_spaces(unicodedata.normalize("NFC", name).translate(_AS_TYPED))


@contextmanager
def _explained(verb: str, name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"Cannot {verb} {name}: {error.strerror}.") from None
    except UnicodeEncodeError:
        raise ToolError(f"Cannot {verb} {name!a}: it is not a valid file name.") from None
