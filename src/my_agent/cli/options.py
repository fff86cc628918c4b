"""From parsed arguments to settings."""

import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace

from my_agent.config.loading import Flags, load_settings
from my_agent.copies.worktree import open_worktree, redirect_variables
from my_agent.i18n import set_language, tr
from my_agent.models.settings import Settings
from my_agent.permissions.trust import Trust, project_files
from my_agent.view.text import printable
from my_agent.workspace.walk import project_top


def tell(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)


def flags_from(args: Namespace, interactive: bool = False) -> Flags:
    given = {field.name: getattr(args, field.name) for field in fields(Flags) if hasattr(args, field.name)}
    given |= {name: tuple(given.get(name, ())) for name in ("checks", "suites", "protect", "env")}
    return Flags(**given, interactive=interactive)


def settings_from(args: Namespace) -> Settings:
    return settings_of(flags_from(args))


def settings_of(flags: Flags) -> Settings:
    settings = load_settings(flags)
    set_language(settings.config.ui.language)
    redirect_variables(settings.workspace)
    return settings


def settings_for_work(args: Namespace, interactive: bool = False) -> Settings:
    """The settings, after asking about a project's untrusted files, or saying that they are left out."""
    return with_trust_settled(settings_of(flags := flags_from(args, interactive)), flags)


@contextmanager
def in_worktree(args: Namespace) -> Iterator[None]:
    """Turn the arguments to the worktree that they name, if any, and on leaving say how to merge it."""
    if args.worktree is None:
        yield
        return
    from my_agent.proof.discovery.environment import poetry_environment

    main = settings_from(args)
    # Poetry would give the new path an empty environment. An active one is copied.
    if not os.environ.get("VIRTUAL_ENV") and (found := poetry_environment(main.workspace)):
        os.environ.update(VIRTUAL_ENV=str(found), PATH=os.pathsep.join([f"{found}/bin", *os.get_exec_path()]))
    args.workspace = open_worktree(main.workspace, args.worktree)
    args.trust |= Trust(main.data_dir).trusts(main.workspace, args.workspace)
    folder, branch = shlex.quote(str(project_top(args.workspace))), shlex.quote(args.worktree)
    try:
        yield
    finally:
        words = tr("The work is in {folder}. To merge it, and then remove that folder:", folder=folder)
        commit = f"git -C {folder} add -A && git -C {folder} commit"
        tell(f"{words}\n  {commit}\n  git merge {branch} && git worktree remove {folder}")


def with_trust_settled(settings: Settings, flags: Flags) -> Settings:
    if settings.trusted or not (found := project_files(settings.workspace)):
        return settings
    names = ", ".join(path.relative_to(settings.workspace).as_posix() for path in found)
    if changed := Trust(settings.data_dir).changed(settings.workspace):
        tell(tr("! Changed since you trusted this project: {names}", names=", ".join(changed)))
    if flags.interactive and sys.stdin.isatty():
        tell(tr("This project brings its own {names}, which can run commands. Trust it? [y/N] ", names=names), end="")
        if sys.stdin.readline().strip().lower() in ("y", "yes", "是"):
            return load_settings(replace(flags, trust=True))
        return replace(settings, lacks_checks=False)
    tell(tr("! Not loaded until you pass --trust: {names}", names=names))
    return settings
