"""The change in a workspace since a commit, as git sees it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from my_agent.git.run import Blob, Git, GitError, as_blob
from my_agent.i18n import joined, msg
from my_agent.models.errors import UsageError
from my_agent.workspace.skipped_folders import CACHES, DEPENDENCIES
from my_agent.workspace.walk import repository_top

_NAMED = 5
_MOST_HELD = 32_000_000
_NAMES_A_PROGRAM = re.compile(
    r"core\.(sshcommand|gitproxy|askpass|alternaterefscommand)|credential\.(.*\.)?helper|remote\..*\.(uploadpack|vcs)"
    r"|protocol\.(.*\.)?allow"
)


class Committed(NamedTuple):
    """A changed file as the commit has it."""

    blob: Blob
    data: bytes
    crlf: bool | None
    """Whether the file had CRLF on disk where the blob has LF. None if it is taken to be as the file is now."""
    pieces: Callable[[], Iterator[bytes]] | None = None
    """Gives all of a large file, of which `data` is only the start."""


class GitChange(NamedTuple):
    base: str
    """As the user named it, or `HEAD`."""
    commit: str
    old: Mapping[str, Committed | None]
    """Each changed file as the commit has it, by its path in the workspace."""
    left_out: tuple[str, ...] = ()
    """Sentences about changes that cannot be taken back in a copy."""
    trusts_modes: bool = True
    """False on a disk whose executable bits git ignores."""
    apart: tuple[str, ...] = ()
    """The paths that `left_out` is about."""
    head: str | None = None
    """The commit to be judged, where the user's working tree stands in for it."""


def find_change(root: Path, base: str | None) -> GitChange:
    """The uncommitted change or, with `base`, all since the merge base with it. Raises `UsageError`."""
    git = _git_in(root)
    try:
        prefix, commit = git.text("rev-parse", "--show-prefix"), _merge_base(git, base)
        try:
            return _change(git, prefix, base, commit)
        except GitError:
            if not any(key.endswith((".promisor", ".partialclone")) for key in git.configuration()):
                raise
        _fetch_old_files(git, commit)
        return _change(git, prefix, base, commit)
    except GitError as error:
        raise UsageError(msg("git could not read the repository: {why}", why=error)) from None


def _git_in(root: Path) -> Git:
    if repository_top(root) is None:
        problem = msg(
            "{folder} is not in a git repository, so there is no old code to compare with. "
            "Run this inside one, or name one with -w.",
            folder=root,
        )
        raise UsageError(problem)
    return Git(root, root)


def _fetch_old_files(git: Git, commit: str) -> None:
    """A partial clone lacks them until a diff asks for them. That is left to the user if it could start a program."""
    own = git.configuration("--local", "--includes") | git.configuration("--worktree", "--includes")
    why = next(filter(_NAMES_A_PROGRAM.fullmatch, own), "")
    try:
        if not why:
            git.write("diff", "--shortstat", "--no-renames", "--no-ext-diff", "--no-textconv", commit, "HEAD", "--")
            return
    except GitError as error:
        why = str(error)
    problem = msg(
        "This partial clone lacks the old files, and they were not fetched ({why}). "
        "Run `{command}`, which fetches them.",
        why=why,
        command=f"git diff --stat {commit[:12]}",
    )
    raise UsageError(problem)


def commit_and_base(root: Path, head: str, base: str | None) -> tuple[str, str]:
    """The commit `head`, and a name of its base that holds in any checkout. With no `base`, that is its parent."""
    git = _git_in(root)
    commit, other = _named(git, head), _named(git, base or f"{head}^")
    return commit, other if base is None or re.search("HEAD|@", base) else base


def departures(root: Path, commit: str) -> list[str]:
    """What keeps the working tree from being just this commit."""
    present = find_change(root, None)
    return [*present.old, *present.apart] if present.commit == commit else ["HEAD"]


def _named(git: Git, name: str) -> str:
    if commit := git.commit(name):
        return commit
    advice = _if_shallow(git) or msg("Fetch it, or name one that `git branch -a` lists.")
    raise UsageError(joined(" ", (msg("git knows no commit named {base}.", base=name), advice)))


def _if_shallow(git: Git) -> str:
    advice = msg("This clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`.")
    return advice if git.text("rev-parse", "--is-shallow-repository") == "true" else ""


def _merge_base(git: Git, base: str | None) -> str:
    if not (head := git.commit("HEAD")):
        raise UsageError(msg("This git repository has no commit yet. Commit the old code first."))
    if base is None:
        return head
    other = _named(git, base)
    try:
        # During a merge the files already hold both sides.
        merging = git.text("rev-parse", "--revs-only", "MERGE_HEAD").split()
        return git.text("merge-base", other, head, *merging)
    except GitError:
        advice = _if_shallow(git) or msg("Name the branch that this one started from.")
        raise UsageError(joined(" ", (msg("HEAD and {base} have no commit in common.", base=base), advice))) from None


def _change(git: Git, prefix: str, base: str | None, commit: str) -> GitChange:
    config = git.configuration()
    status = git.status(filters := config.filters())
    every = {line[3:] for line in status if not _is_incidental(line[3:], untracked=line.startswith("?"))}
    if base:
        names = git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", commit, "HEAD", "--")
        every.update(name for name in names if not _is_incidental(name, untracked=False))
    every.update(prefix + path for path in _changed_unseen(git))
    if not every:
        return GitChange(base or "HEAD", commit, {})
    paths = {name.removeprefix(prefix) for name in every if name.startswith(prefix)}
    skipped = (line[2:] for line in git.fields("ls-files", "-t", "-z") if line.startswith("S "))
    absent = [path for path in skipped if path in paths and not os.path.lexists(git.folder / path)]
    paths.difference_update(absent)
    blobs = git.blobs(commit, paths)
    asked = os.fsencode("".join(f"{path}\0" for path in blobs))
    answers = git.fields("check-attr", "-z", "--stdin", "filter", "text", "eol", stdin=asked)
    attributes = {answers[at]: answers[at + 2 : at + 9 : 3] for at in range(0, len(answers), 9)}
    apart = {path for path, (name, _, _) in attributes.items() if name in filters}
    apart |= {path for path in paths if (path in blobs and not blobs[path]) or (git.folder / path / ".git").exists()}
    outside = [name for name in every if not name.startswith(prefix)]
    left_out = {
        "These changes lie outside the workspace, and were not compared: {names}": outside,
        "These changes lie outside the sparse checkout, and were not compared: {names}": absent,
        "These are submodules or pass through a git filter, and were not compared: {names}": list(apart),
    }
    converts = config.is_on("core.autocrlf")
    if converts:
        usual = "lf" if config.last("core.autocrlf", "") == "input" else "crlf"
    else:
        usual = config.last("core.eol", "lf")
    sizes = cache(partial(_sizes_on_disk, git))

    def has_crlf(path: str, blob: Blob, data: bytes) -> bool | None:
        _, text, eol = attributes[path]
        is_text = text != "unset" and (converts or {text, eol} != {"unspecified"})
        if not is_text or b"\r" in data or b"\0" in data:
            return False
        if (size := sizes().get((blob.id, path))) in (len(data), len(data) + data.count(b"\n")):
            return size != len(data)
        checked_out = usual if eol == "unspecified" else eol
        return None if os.path.lexists(git.folder / path) else checked_out == "crlf"

    def committed(path: str, blob: Blob, data: bytes) -> Committed:
        pieces = partial(git.pieces, blob.id) if len(data) == _MOST_HELD else None
        return Committed(blob, data, has_crlf(path, blob, data), pieces)

    with git.blob_reader(_MOST_HELD) as read:
        old = {
            path: committed(path, blob, read(blob.id)) if (blob := blobs.get(path)) else None
            for path in sorted(paths - apart)
        }
    notes = (msg(words, names=_some(names)) for words, names in left_out.items() if names)
    return GitChange(
        base or "HEAD",
        commit,
        old,
        tuple(notes),
        config.is_on("core.filemode", True),
        tuple(sorted({*outside, *absent, *apart})),
    )


def _changed_unseen(git: Git) -> Iterator[str]:
    """The changed paths that `status` passes over: submodules with edits, and files that git is told not to look at."""
    with git.blob_reader() as read:
        for line in git.fields("ls-files", "-v", "--stage", "-z"):
            facts, _, path = line.partition("\t")
            tag, mode, id, _ = facts.split()
            place = git.folder / path
            if as_blob(mode, id) is None:
                inner = Git(place, git.root)
                if (place / ".git").exists() and inner.status(inner.configuration().filters()):
                    yield path
            elif tag == "S" or tag.islower():
                # A sparse checkout lacks the files that it skips.
                is_deleted = tag == "h" and not os.path.lexists(place)
                if is_deleted or (place.is_file() and not place.is_symlink() and place.read_bytes() != read(id)):
                    yield path


def _sizes_on_disk(git: Git) -> dict[tuple[str, str], int]:
    """By blob and path, each file's size when git last found it unchanged.

    Git does not promise this format, but nothing else tells which line endings a file really had:
    `cat-file --filters` gives only those that a new checkout would have.
    """
    listing = git.text("ls-files", "--stage", "--debug", "-z")
    entries = re.findall(r"^\d+ (\w+) 0\t([^\0]+)\0(?:  .*\n)*?  size: (\d+)", listing, re.MULTILINE)
    return {(id, path): int(size) for id, path, size in entries}


def _is_incidental(path: str, untracked: bool) -> bool:
    """Whether this is in a cache, or in dependencies or another repository that nobody has added."""
    parts = path.split("/")
    return not CACHES.isdisjoint(parts) or (untracked and (not parts[-1] or not DEPENDENCIES.isdisjoint(parts)))


def _some(names: list[str]) -> str:
    return ", ".join(sorted(names)[:_NAMED]) + (", …" if len(names) > _NAMED else "")
