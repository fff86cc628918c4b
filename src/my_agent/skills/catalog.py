"""Agent Skills: found by their frontmatter at start, and read in full only when used."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.ports import Warn
from my_agent.skills.frontmatter import read_document
from my_agent.skills.plugins import Plugin

MAX_DEPTH = 4
MAX_FOLDERS = 2000
MAX_DESCRIPTION = 1024
MAX_LISTED_FILES = 50

_MANIFEST = "SKILL.md"
_NAME = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(-[a-z0-9]+)*")


def bundled_folder() -> Path:
    """The folder of the bundled skills: inside this package in a wheel, beside `src` in a checkout."""
    here = Path(__file__).resolve().parent
    return here / "bundled" if (here / "bundled").is_dir() else here.parents[2] / "skills"


class Skill(NamedTuple):
    name: str
    description: str
    file: Path
    offered: bool = True
    """False for one that only the user may start."""
    plugin_root: Path | None = None

    @property
    def folder(self) -> Path:
        return self.file.parent


class Skills:
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._skills: dict[str, Skill] = {}
        self._seen: set[Path] = set()
        self._activated: dict[str, str] = {}

    def __iter__(self) -> Iterator[Skill]:
        return iter(self._skills.values())

    def get(self, name: str) -> Skill | None:
        """A skill by name. A plugin's is `plugin:name`, and has the bare name too if no earlier skill has."""
        bare = (skill for skill in self if skill.plugin_root and skill.name.partition(":")[2] == name)
        return self._skills.get(name) or next(bare, None)

    def scan(self, place: Path, plugin: Plugin | None = None) -> None:
        """Add the skills in or under a folder. Of two with one name, the one found first stays."""
        for file in self._manifests(place):
            if file in self._seen:
                continue
            self._seen.add(file)
            try:
                skill = self._read(file, plugin)
            except UsageError as error:
                self._warn(msg("Skill skipped. {why}", why=error))
                continue
            kept = self.get(skill.name) or self._skills.setdefault(skill.name, skill)
            # People keep a copy of one skill for each of their agents, and replace bundled ones on purpose.
            if kept.description != skill.description and not file.is_relative_to(bundled_folder()):
                self._warn(f"Skill skipped. {file} has the same name as {kept.file}.")

    def prompt_section(self) -> str:
        lines = [f"- {skill.name}: {skill.description}" for skill in self if skill.offered]
        return "\n".join(["Skills (when one fits, call activate_skill first):", *lines]) if lines else ""

    def activate(self, skill: Skill) -> str:
        """The skill's instructions and the names of its files. Raises `UsageError` if it cannot be read."""
        if skill.name not in self._activated:
            body = read_document(skill.file).body.replace("${CLAUDE_SKILL_DIR}", str(skill.folder))
            if skill.plugin_root:
                body = body.replace("${CLAUDE_PLUGIN_ROOT}", str(skill.plugin_root))
            self._activated[skill.name] = f"Skill: {skill.name}\n\n{body}{_file_list(skill)}"
        return self._activated[skill.name]

    def _read(self, file: Path, plugin: Plugin | None) -> Skill:
        document = read_document(file)
        description = document.text("description")
        if not description:
            raise UsageError(f"{file} has no `description` in its frontmatter.")
        if len(description) > MAX_DESCRIPTION:
            self._warn(f"{file}: the description was cut to {MAX_DESCRIPTION:,} characters.")
        # A name is typed after `/skill:`, where a space would end it.
        name = (document.text("name") or file.parent.name).replace(" ", "-")
        if not _NAME.fullmatch(name):
            self._warn(f"{file}: loaded as {name!r}, but a name should be 1-64 lowercase letters, digits and hyphens.")
        offered = document.text("disable-model-invocation").lower() != "true"
        if plugin and not name.startswith(f"{plugin.name}:"):
            name = f"{plugin.name}:{name}"
        return Skill(name, description[:MAX_DESCRIPTION], file, offered, plugin.root if plugin else None)

    def _manifests(self, place: Path) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                self._warn(f"Cannot look for skills in {error.filename}: {error.strerror}.")

        for count, (folder, inner, files) in enumerate(os.walk(place, onerror=unreadable, followlinks=True)):
            if count == MAX_FOLDERS:
                self._warn(f"Stopped looking for skills in {place} after {MAX_FOLDERS:,} folders.")
                return
            manifest = next((name for name in sorted(files) if name.lower() == _MANIFEST.lower()), None)
            if manifest:
                yield Path(folder).resolve() / manifest
            deeper = not manifest and len(Path(folder).relative_to(place).parts) < MAX_DEPTH
            inner[:] = sorted(filter(_worth_entering, inner)) if deeper else []


def _worth_entering(name: str) -> bool:
    return not name.startswith(".") and name not in ("node_modules", "__pycache__")


def _files(skill: Skill) -> Iterator[str]:
    for folder, inner, files in os.walk(skill.folder):
        inner[:] = sorted(filter(_worth_entering, inner))
        for name in sorted(filter(_worth_entering, files)):
            if (path := Path(folder, name)) != skill.file:
                yield path.relative_to(skill.folder).as_posix()


def _file_list(skill: Skill) -> str:
    names = list(islice(_files(skill), MAX_LISTED_FILES + 1))
    if not names:
        return ""
    if len(names) > MAX_LISTED_FILES:
        names[-1] = "(and more)"
    return f"\n\nThe skill's paths are relative to {skill.folder}, which holds:\n" + "\n".join(names)
