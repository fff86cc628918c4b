"""What `verify` is to check: the workspace, the change in it, and the commands that test it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from my_agent.config.loading import Flags, load_settings
from my_agent.git.change import GitChange, commit_and_base, find_change
from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.process.mounts import Isolation
from my_agent.proof.discovery.candidates import in_folder
from my_agent.proof.discovery.packages import Packages
from my_agent.proof.versions import Version
from my_agent.snapshots.watchlist import matches_a_file
from my_agent.workspace.walk import project_top


class Verification(NamedTuple):
    change: GitChange
    start: str | None
    """The folder from which to look for the project's suites, where the user named no check."""
    request: str | None
    """With one, the judge rules too."""
    accept: Sequence[str] = ()
    """The keys of findings that a person accepts."""


def whole_repository(flags: Flags, load: Callable[[Flags], Settings] = load_settings) -> tuple[Settings, str]:
    """The settings, and the folder in their workspace from which the command was given.

    A change is the repository's, so from a sub-folder all of it is compared, unless that was named with `-w`
    or has a configuration of its own. What was typed there still means what it means there.
    """
    settings = load(flags)
    here, top = settings.workspace, project_top(settings.workspace)
    if here == top or flags.workspace or (here / ".my-agent" / "config.json").exists():
        return settings, "."
    folder = here.relative_to(top).as_posix()
    moved = replace(
        flags,
        workspace=top,
        checks=tuple(in_folder(folder, command) for command in flags.checks),
        suites=tuple(in_folder(folder, command) for command in flags.suites),
        protect=tuple(_from_top(pattern, here, folder) for pattern in flags.protect),
    )
    return load(moved), folder


def _from_top(pattern: str, here: Path, folder: str) -> str:
    is_anchored = "/" in pattern.rstrip("/") and not pattern.startswith("/")
    return f"{folder}/{pattern.removeprefix('./')}" if is_anchored and matches_a_file(pattern, here) else pattern


@contextmanager
def checked_out(
    settings: Settings, base: str | None, head: str | None
) -> Iterator[tuple[Settings, str | None, Isolation | None]]:
    """The settings, base and isolation for checking the commit `head`: in a copy, unless the workspace is just that."""
    if head is None:
        yield settings, base, None
        return
    root, top = settings.workspace, project_top(settings.workspace)
    present = find_change(top, None)
    commit, base = commit_and_base(top, head, base)
    if present.commit == commit and not (present.old or present.apart):
        yield settings, base, None
        return
    from my_agent.copies.task import copy_at

    with TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True) as folder:
        holder, private = Path(folder).resolve(), (settings.runs_dir, settings.data_dir, settings.cache_dir)
        copy = copy_at(top, commit, holder, (*settings.hidden, *private)) / root.relative_to(top)
        if not copy.is_dir():
            raise UsageError(msg("{head} has no folder {folder}.", head=head, folder=root.relative_to(top)))
        yield replace(settings, workspace=copy), base, Isolation(root, holder, holder, shares_environment=True)


def prepare(
    settings: Settings, base: str | None, request: str | None, folder: str = ".", accept: Sequence[str] = ()
) -> Verification:
    """Find the change and its checks, blocking. Raises `UsageError` if there is no old code, or no check."""
    root, config = settings.workspace, settings.config
    change = find_change(root, base)
    if config.checks or config.suites or not (change.old or change.apart):
        return Verification(change, None, request, accept)
    old = Version(root, {path: committed and committed.data for path, committed in change.old.items()})
    if request is None and not Packages(old, Version(root, {}), [*change.old, *change.apart]).first(folder):
        problem = msg("No tests were found in {folder}. Name the command that runs them with --suite CMD.", folder=root)
        raise UsageError(problem)
    return Verification(change, folder, request, accept)
