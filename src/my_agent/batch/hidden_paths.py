"""Paths that batch tasks may not read."""

from collections.abc import Collection
from pathlib import Path

from my_agent.batch.tasks import TaskFile
from my_agent.git.repository import find_repository
from my_agent.models.errors import UsageError
from my_agent.workspace.programs import temp_folders

FEW_SECRETS = 50
MAX_SECRETS = 1000
"""Each is a mount, and bubblewrap takes only so many."""


def secrets_of(file: TaskFile, out: Path, data_dir: Path) -> tuple[Path, ...]:
    """The task file, hidden files, the history of any repository that holds one of them, and the results."""
    needed = {*workspaces_of(file), *temp_folders(), Path.home().resolve(), data_dir}
    hidden = {place for task in file.tasks for place in file.hidden_places(task)}
    for place in (out, *hidden):
        if inner := next((folder for folder in needed if folder.is_relative_to(place)), None):
            raise UsageError(f"{place} is hidden from the tasks, but they need {inner}. Give it a folder of its own.")
    if len(hidden) > FEW_SECRETS:
        hidden = _gathered(hidden, needed)
    if len(hidden) > MAX_SECRETS:
        raise UsageError(
            f"Hidden files lie in more than {MAX_SECRETS:,} places. Keep them in one folder that holds nothing else."
        )
    hidden.add(file.path)
    histories = {folder for place in hidden for folder in find_repository(place).folders}
    return tuple(sorted({out, *hidden, *histories}))


def workspaces_of(file: TaskFile) -> set[Path]:
    return {folder for task in file.tasks if (folder := file.source(task).folder)}


def _gathered(places: set[Path], needed: Collection[Path]) -> set[Path]:
    """A folder that holds nothing else stands for all that is in it."""
    while True:
        parents = {place.parent for place in places} - set(needed)
        full = {folder for folder in parents if places.issuperset(folder.iterdir())}
        if not full:
            return places
        places = {place for place in places if place.parent not in full} | full
