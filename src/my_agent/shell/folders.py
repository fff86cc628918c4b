"""Following `cd`: the folder that each command of a script runs in."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from my_agent.shell.syntax import Command, Word

_MAX_FOLDERS = 16


def destination(command: Command) -> Word:
    """Where a `cd` leads. It is not `known` if only running it tells, as with `cd -`."""
    if not command.arguments:
        return Word(os.path.expanduser("~"))
    last = command.words[-1]
    return Word(last.text, known=last.known and not last.pattern and not last.text.startswith("-"))


def resolve(folder: Path, text: str) -> Path:
    # No longer path can be opened, and resolving one is slow.
    return Path(os.path.realpath(folder / text[:4096]))


class ExpectedFolder:
    """The working folder if every `cd` succeeds. It goes by the text alone, so the folders need not exist."""

    def __init__(self, start: str) -> None:
        self._stacks: dict[tuple[int, ...], tuple[str, ...]] = {(): (start,)}
        """By subshell: the working folder, and then those that `popd` goes back to."""

    def of(self, command: Command) -> str:
        return self._stack(command)[0]

    def follow(self, command: Command, reached: str | None = None) -> bool:
        """Take in the script's next command, and say whether it changes the folder: to `reached`, if that is known."""
        if command.program not in ("cd", "pushd", "popd"):
            return False
        here, *saved = self._stack(command)
        reached = reached or os.path.normpath(os.path.join(here, destination(command).text))
        if command.program == "cd":
            stack = [reached, *saved]
        elif command.program == "popd":
            stack = saved or [here]
        else:
            stack = [reached, here, *saved] if command.arguments else [*saved[:1], here, *saved[1:]]
        self._stacks[command.subshells] = tuple(stack)
        return True

    def _stack(self, command: Command) -> tuple[str, ...]:
        around = (command.subshells[:count] for count in range(len(command.subshells), -1, -1))
        return next(self._stacks[shells] for shells in around if shells in self._stacks)


def possible_folders(commands: Iterable[Command], root: Path) -> Iterator[tuple[tuple[Path, ...], bool]]:
    """For each command, the folders that it may run in, since any `cd` before it may have failed or been skipped.

    The likeliest comes first. The second value is True once a `cd` could not be followed.
    """
    with_links, expected, lost = [root], ExpectedFolder(str(root)), False
    real = cache(lambda folder: resolve(root, str(folder)))
    said = ""
    for command in commands:
        here = Path(expected.of(command))
        yield tuple(dict.fromkeys(map(real, (here, *with_links)))), lost
        moves = command.program in ("cd", "pushd")
        likeliest = [*entered(command, here), here][0] if moves else here
        # A missing folder is entered if an earlier command, such as `mkdir`, names it. Any other may have made it too.
        if moves and not os.path.isdir(likeliest) and likeliest.name not in said:
            likeliest, lost = here, True
        said += "" if moves else command.text
        expected.follow(command, str(likeliest))
        if moves and len(with_links) < _MAX_FOLDERS:
            reached = [place for folder in with_links for place in entered(command, folder)]
            with_links = list(dict.fromkeys([*reached, *with_links]))
            lost = lost or not reached or len(with_links) >= _MAX_FOLDERS


def entered(command: Command, folder: Path) -> list[Path]:
    """Where a `cd` from this folder may lead, the likeliest first. Empty if only running it tells."""
    target = destination(command)
    if not target.known:
        return []
    # `cd` removes `..` before it follows links. If that leads nowhere, it starts from the folder's real place.
    as_typed = Path(os.path.normpath(folder / target.text))
    real = resolve(folder, os.path.normpath(resolve(folder, ".") / target.text))
    return [as_typed, real] if os.path.isdir(as_typed) and "-P" not in command.arguments else [real, as_typed]
