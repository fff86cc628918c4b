"""The task file: one task a line, all checked before any runs."""

import hashlib
import json
import os
import re
import unicodedata
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal
from urllib.parse import quote, unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, ValidationError

from my_agent.config.loading import anchored
from my_agent.copies.task import Source
from my_agent.i18n import joined, msg
from my_agent.models.config import Filled, Section
from my_agent.models.errors import UsageError, explain
from my_agent.models.messages import MAX_REQUEST_BYTES, clean
from my_agent.workspace.jsonfile import once_each
from my_agent.workspace.text import read_text

MAX_FILE_BYTES = 200_000_000
MAX_HIDDEN_BYTES = 100_000_000
MAX_ID_BYTES = 200
MAX_PROBLEMS_SHOWN = 20
_URL = re.compile(r"(https?|ssh|git)://[^-]|\w[\w.-]*@[\w.-]+:")


def file_stem(id: str) -> str:
    """What a task's files are named after. A `/` makes a folder."""
    return re.sub(r'[\\:*?"<>|]', lambda found: quote(found[0]), id)


def _file_name(id: str) -> str:
    # A folder must not take the name of another task's file, or of the batch's own.
    unsafe = re.search(r"(^|/)([-. /]|$)|[. ](/|$)|(?i:\.(patch|jsonl|html)/)", id)
    if unsafe or not id.isprintable() or len(file_stem(id).encode()) > MAX_ID_BYTES:
        raise ValueError(
            f"{id[:60]!r} is no safe file name; use at most {MAX_ID_BYTES} bytes of letters, digits and `_-./`, "
            "and begin each part with a letter or a digit"
        )
    return id


def _request(prompt: str) -> str:
    if len(prompt.encode()) > MAX_REQUEST_BYTES:
        raise ValueError(f"is larger than the limit of {MAX_REQUEST_BYTES:,} bytes")
    return prompt


def _revision(name: str) -> str:
    if name.startswith(("-", "+")) or ":" in name:
        raise ValueError("must name a commit, a branch or a tag")
    return name


def _inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError("must be a path inside the workspace")
    return name


Words = Annotated[Filled, AfterValidator(clean)]


class Inline(Section):
    text: Annotated[str, AfterValidator(clean)]


class Task(Section):
    v: Literal[1] = 1
    id: Annotated[str, BeforeValidator(lambda id: str(id) if type(id) is int else id), AfterValidator(_file_name)]
    prompt: Annotated[Filled, AfterValidator(clean), AfterValidator(_request)]
    workspace: Words | None = None
    revision: Annotated[Words, AfterValidator(_revision)] | None = None
    checks: tuple[Words, ...] = ()
    protect: tuple[Words, ...] = ()
    timeout: PositiveFloat | None = None
    hidden_checks: tuple[Words, ...] = ()
    hidden_files: dict[Annotated[Words, AfterValidator(_inside)], Words | Inline] = Field(default_factory=dict)
    """By its place in the workspace: a file or folder to copy there, or its text."""

    @property
    def digest(self) -> str:
        """A hash that changes when the task is edited."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


class TaskFile:
    """A file of tasks. Paths in it start at its own folder."""

    def __init__(self, path: Path, usual_workspace: Path) -> None:
        self.path = path.resolve()
        self.tasks: list[Task] = []
        self._usual_workspace = usual_workspace
        problems: list[str] = []
        first_use: dict[str, int] = {}
        text = read_text(path, MAX_FILE_BYTES)
        if re.match(r"\s*\[\s*\{", text):
            raise UsageError(f"{path}, line 1: this is a JSON array. Write one task a line, as `jq -c '.[]'` does.")
        for number, line in enumerate(text.split("\n"), 1):
            if not line.strip():
                continue
            try:
                task = _parse(line)
                # Some file systems ignore case, and how an accent is encoded.
                name = unicodedata.normalize("NFC", file_stem(task.id)).casefold()
                if (first := first_use.setdefault(name, number)) != number:
                    raise ValueError(f"the id {task.id!r} is already used on line {first}")
                self._check_places(task)
                self.protect(task)
                self.tasks.append(task)
            except (UsageError, ValueError, OSError, RuntimeError) as error:
                problems.append(f"{path}, line {number}: {error}")
        if len(problems) > MAX_PROBLEMS_SHOWN:
            problems[MAX_PROBLEMS_SHOWN:] = [f"… and {len(problems) - MAX_PROBLEMS_SHOWN:,} more lines"]
        if problems or not self.tasks:
            raise UsageError(joined("\n", problems) or msg("{path} holds no task.", path=path))

    def source(self, task: Task) -> Source:
        place, revision = task.workspace, task.revision
        if place and _URL.match(place):
            return Source(url=place, revision=revision or "HEAD")
        if place and place.startswith("file://"):
            place, revision = unquote(urlsplit(place).path), revision or "HEAD"
        folder = self._place(place) if place else self._usual_workspace
        bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
        return Source(folder=folder, revision=revision or ("HEAD" if bare else None))

    def protect(self, task: Task) -> tuple[str, ...]:
        folder = self.source(task).folder
        return tuple(anchored(glob, folder) for glob in task.protect) if folder else task.protect

    def hidden_places(self, task: Task) -> list[Path]:
        return [self._place(given) for given in task.hidden_files.values() if isinstance(given, str)]

    def hidden_files(self, task: Task) -> dict[str, tuple[bytes, int]]:
        """The content and mode of each, by its place in the workspace."""
        named = task.hidden_files.items()
        files = {name: (given.text.encode(), 0o644) for name, given in named if isinstance(given, Inline)}
        return files | {name: (file.read_bytes(), file.stat().st_mode & 0o777) for name, file in self._on_disk(task)}

    def _on_disk(self, task: Task) -> list[tuple[str, Path]]:
        found = []
        for name, given in task.hidden_files.items():
            if isinstance(given, str):
                place = self._place(given)
                files = filter(Path.is_file, [place, *place.rglob("*")])
                found += [(str(name / file.relative_to(place)), file) for file in files]
        return found

    def _place(self, name: str) -> Path:
        return (self.path.parent / Path(name).expanduser()).resolve()

    def _check_places(self, task: Task) -> None:
        source = self.source(task)
        if source.folder and not source.folder.is_dir():
            raise ValueError(f"workspace: {source.folder} is neither a folder nor a git URL")
        if source.folder and task.revision and not any((source.folder / n).exists() for n in (".git", "objects")):
            raise ValueError(f"revision: {source.folder} is not the root of a git repository")
        if source.url and re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", source.url):
            raise ValueError("workspace: the URL holds a credential; leave that to git's credential helper or to SSH")
        if task.hidden_files and not task.hidden_checks:
            raise ValueError("hidden_files are of no use without hidden_checks")
        for place in self.hidden_places(task):
            if not os.access(place, os.R_OK):
                raise ValueError(f"hidden_files: {place} does not exist, or cannot be read")
            if source.folder and source.folder.is_relative_to(place):
                raise ValueError(f"hidden_files: {place} holds the workspace itself")
        if sum(file.stat().st_size for _, file in self._on_disk(task)) > MAX_HIDDEN_BYTES:
            raise ValueError(f"hidden_files are larger than the limit of {MAX_HIDDEN_BYTES:,} bytes")


def _parse(line: str) -> Task:
    try:
        # Files joined with `cat` have a byte order mark in the middle.
        record = json.loads(line.removeprefix("\ufeff"), object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        raise ValueError(f"this is not valid JSON ({error.msg}, column {error.colno}); a task takes one line") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError('a task is an object such as {"id": "one", "prompt": "…"}')
    try:
        return Task.model_validate({key: value for key, value in record.items() if value is not None})
    except ValidationError as error:
        raise ValueError(explain(error).replace("a valid tuple", "a list")) from None
