"""Listing the workspace's files, less those that are ignored."""

import os
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from my_agent.workspace.layout import Layout, folded
from my_agent.workspace.patterns import Rules, is_ignored, read_rules
from my_agent.workspace.programs import holds_home
from my_agent.workspace.skipped_folders import GENERATED


def list_files(layout: Layout, start: Path | None = None) -> Iterator[Path]:
    """The regular files below `start`, in order of name. A folder given as `start` is entered even if it is ignored."""
    return map(Path, walk(layout, start or layout.root))


def walk(layout: Layout, start: Path) -> Iterator[str]:
    """`list_files` without the cost of a `Path` for each file: absolute names, with forward slashes."""
    if _is_withheld(layout, start):
        return
    withheld = {folded(place.as_posix()) for place in (*layout.hidden, *layout.own)}
    stack = [_enter(as_folder(start), _inherited(layout, start))]
    while stack:
        folder, rules, entries = stack[-1]
        for entry in entries:
            path = folder + entry.name
            if entry.name in GENERATED or folded(path) in withheld:
                continue
            if entry.is_dir(follow_symlinks=False):
                if not is_ignored(rules, entry.name + "/", path + "/"):
                    stack.append(_enter(path + "/", rules))
                    break
            elif not is_ignored(rules, entry.name, path) and (
                entry.is_file(follow_symlinks=False) or _leads_to_a_visible_file(layout, start, path)
            ):
                yield path
        else:
            stack.pop()


def as_folder(path: Path) -> str:
    return path.as_posix().removesuffix("/") + "/"


def _is_withheld(layout: Layout, path: Path) -> bool:
    return not path.is_relative_to(layout.spill) and (layout.is_hidden(path) or layout.is_own(path))


def _leads_to_a_visible_file(layout: Layout, start: Path, link: str) -> bool:
    # Reading elsewhere takes the policy's consent, which covered only the folder that is searched.
    target = Path(os.path.realpath(link))
    inside = target.is_relative_to(layout.root) or target.is_relative_to(start)
    return inside and not _is_withheld(layout, target) and not os.path.islink(target) and os.path.isfile(target)


def repository_top(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if os.path.exists(f"{place}/.git")), None)


def project_top(root: Path) -> Path:
    """The top of the repository of which the workspace is a part. One that holds the home folder is no project."""
    top = repository_top(root)
    return root if top is None or holds_home(top) else top


def rules_above(root: Path) -> list[Rules]:
    """The ignore rules of the repository around the workspace, unless they leave the whole workspace out."""
    if (top := repository_top(root)) is None or top == root:
        return []
    rules = _rules_down(top, root, [], restart=False)
    # `/workspace/*` ignores not the folder, but whatever is in it.
    return [] if is_ignored(rules, "\0", as_folder(root) + "\0") else rules


def _inherited(layout: Layout, start: Path) -> list[Rules]:
    """The rules that hold at `start`. If they ignore it, it was asked for in spite of them."""
    if not start.is_relative_to(layout.root):
        return []
    return _rules_down(layout.root, start, rules_above(layout.root), restart=True)


def _rules_down(top: Path, bottom: Path, rules: list[Rules], restart: bool) -> list[Rules]:
    """The rules that `bottom` inherits. An ignored folder drops them, and with `restart` they begin again below."""
    folder = as_folder(top)
    for name in bottom.relative_to(top).parts:
        rules = read_rules(folder) + rules
        folder += name + "/"
        if is_ignored(rules, name + "/", folder):
            if not restart:
                return []
            rules = []
    return rules


def _enter(folder: str, rules: list[Rules]) -> tuple[str, list[Rules], Iterator[os.DirEntry[str]]]:
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=attrgetter("name"))
    except OSError:
        entries = []
    return folder, read_rules(folder) + rules, iter(entries)
