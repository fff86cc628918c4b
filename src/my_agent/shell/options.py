"""Telling a program's options from its operands."""

from collections.abc import Collection, Sequence
from itertools import takewhile


def has_option(arguments: Sequence[str], letters: str = "", *names: str) -> bool:
    """Whether one of these options may be meant, alone, in a cluster such as `-rf`, or abbreviated as `--fo`."""
    for argument in arguments:
        if argument.startswith("--"):
            given = argument[2:].partition("=")[0]
            if given and any(name.startswith(given) for name in names):
                return True
        elif argument.startswith("-") and any(letter in argument for letter in letters):
            return True
    return False


def operands(arguments: Sequence[str]) -> list[str]:
    options = list(takewhile(lambda argument: argument != "--", arguments))
    return [item for item in options if item == "-" or not item.startswith("-")] + list(arguments[len(options) + 1 :])


def first_operand(arguments: Sequence[str], valued: Collection[str] = ()) -> int:
    """Where the leading options end, given those that take the next argument as their value."""
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in valued else 1
    return min(index, len(arguments))
