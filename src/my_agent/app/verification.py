"""What `verify` is to check: the workspace, the change in it, and the commands that test it.

`agent/verification.py` checks it. A package `verify/` for both would hide the function `my_agent.verify`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from my_agent.config.loading import Flags, load_settings
from my_agent.git.change import GitChange, commit_and_base, departures, find_change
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
    isolation: Isolation | None = None
    """Where the workspace is a copy, made to check a commit."""


def whole_repository(
    flags: Flags, base: str | None, load: Callable[[Flags], Settings] = load_settings
) -> tuple[Settings, str]:
    """The settings, and the folder in their workspace from which the command was given.

    A change is the repository's, so from a sub-folder all of it is compared, unless that was named with `-w`
    or has a configuration of its own. What was typed there still means what it means there.
    """
    settings = load(flags)
    here, top = settings.workspace, project_top(settings.workspace)
    if here == top or flags.workspace or _stands_alone(settings, base):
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


def _stands_alone(settings: Settings, base: str | None) -> bool:
    """Whether the workspace has a configuration. One that the change brings must be trusted, or it hides the rest."""
    root, names = settings.workspace, (".my-agent", ".my-agent/config.json")
    if not (root / names[1]).exists():
        return False
    return settings.trusted or None not in (find_change(root, base).old.get(name, True) for name in names)


def _from_top(pattern: str, here: Path, folder: str) -> str:
    is_anchored = "/" in pattern.rstrip("/") and not pattern.startswith("/")
    return f"{folder}/{pattern.removeprefix('./')}" if is_anchored and matches_a_file(pattern, here) else pattern


@contextmanager
def checked_out(
    settings: Settings, base: str | None, head: str | None, request: str | None, folder: str, accept: Sequence[str]
) -> Iterator[tuple[Settings, Verification]]:
    """As `prepare`, or else for the commit `head`: in a copy, unless the workspace is just that."""
    root, top = settings.workspace, project_top(settings.workspace)
    if head is not None:
        head, base = commit_and_base(top, head, base)
    if head is None or not departures(top, head):
        asked = prepare(settings, base, request, folder, accept)
        yield settings, asked._replace(change=asked.change._replace(head=head))
        return
    from my_agent.copies.task import Source, make_copy

    with TemporaryDirectory(prefix="my-agent-", ignore_cleanup_errors=True) as name:
        holder, private = Path(name).resolve(), (settings.runs_dir, settings.data_dir, settings.cache_dir)
        copy = make_copy(Source(top), holder, (*settings.hidden, *private), head=head) / root.relative_to(top)
        if not copy.is_dir():
            raise UsageError(msg("{head} has no folder {folder}.", head=head, folder=root.relative_to(top)))
        settings = replace(settings, workspace=copy)
        isolation = Isolation(root, holder, holder, shares_environment=True)
        yield settings, prepare(settings, base, request, folder, accept)._replace(isolation=isolation)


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
