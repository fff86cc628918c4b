"""Programs that run other programs, such as `sudo`, `env` and `bash -c`, and the commands inside them."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from my_agent.shell.options import first_operand
from my_agent.shell.syntax import Command, Script, Word, deeper, parse

SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "su"}
_IN_THE_SAME_SHELL = {"eval", "command", "builtin", "time"}
# Each wrapper, with those of its options that take a value.
_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "xargs": "-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file",
    "timeout": "-k -s --kill-after --signal",
    "flock": "-w -E",
    "nice": "-n --adjustment",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "exec": "-a",
    "watch": "-n --interval",
    "xvfb-run": "-n -s -e -f --server-num --server-args",
    **dict.fromkeys(("c8", "nyc"), "-r --reporter"),
    "bunx": "-p --package",
    "npx": "-p --package",
    "uvx": "-p --python --from --with",
    "uv run": "-p --python --with --project --directory --group --extra --package --env-file",
    **dict.fromkeys(("command", "builtin", "eval", "nohup", "setsid", "busybox", "coproc", "cross-env"), ""),
    **dict.fromkeys(("poetry run", "pipx run", "pdm run", "pipenv run", "hatch run"), ""),
    **dict.fromkeys(("bundle exec", "pnpm exec", "yarn exec", "python -m", "python3 -m"), ""),
    "npm exec": "-p --package",
}


def unwrap(script: Script, depth: int = 0) -> Script:
    """The script with each command followed by those that it visibly runs."""
    whole = Script(doubt=script.doubt, forks_itself=script.forks_itself)
    for before, command in pairwise([Command(), *script.commands]):
        whole.commands.append(command)
        for inner in (*inside(command), *_fed(before, command)):
            below = deeper(depth)
            found = unwrap(parse(inner, below) if isinstance(inner, str) else Script([inner]), below)
            shell = (*command.subshells, -len(whole.commands))  # No place in the text has a negative number.
            for ran in found.commands:
                stays = command.program in _IN_THE_SAME_SHELL and not ran.subshells
                whole.commands.append(ran._replace(subshells=command.subshells if stays else shell + ran.subshells))
            whole.forks_itself |= found.forks_itself
    return whole


def inside(command: Command) -> Iterator[Command | str]:
    """What this command visibly runs: commands, and scripts that are still to be parsed."""
    program, arguments = command.program, command.arguments
    if program in SHELLS:
        flag = next((i for i, text in enumerate(arguments) if re.fullmatch(r"-[a-z]*c[a-z]*", text)), None)
        if flag is not None:
            rest = arguments[flag + 1 :]
            yield from rest[first_operand(rest) :][:1]
        elif command.stdin:
            yield command.stdin
    elif program == "find":
        words = iter(command.words)
        for word in words:
            if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
                yield Command(tuple(takewhile(lambda word: word.text not in (";", "+"), words)))
    elif program == "command" and arguments[:1] in (["-v"], ["-V"]):
        return
    elif program in _WRAPPERS:
        yield from _wrapped(command, program)
    elif arguments and f"{program} {arguments[0]}" in _WRAPPERS:
        yield from _wrapped(command, f"{program} {arguments[0]}")


def _fed(lister: Command, command: Command) -> Iterator[Command]:
    """What `xargs` runs, spelt with the files that are visibly piped into it."""
    for inner in inside(command) if command.program == "xargs" and lister.captured else ():
        if isinstance(inner, Command) and lister.program == "find":
            yield Command((*lister.words, Word("-exec"), *inner.words))
        elif isinstance(inner, Command) and lister.program in ("ls", "echo", "printf"):
            yield Command((*inner.words, *(word for word in lister.words[1:] if not word.text.startswith("-"))))


def _wrapped(command: Command, wrapper: str) -> Iterator[Command | str]:
    words = command.words[len(wrapper.split()) :]
    texts = [word.text for word in words]
    start = first_operand(texts, _WRAPPERS[wrapper].split())
    if wrapper in ("timeout", "flock"):  # Their first operand is a time or a file.
        start += 1
    if wrapper in ("eval", "watch") or (wrapper == "env" and "-S" in texts[:start]):
        yield " ".join(texts[start:])
        return
    if wrapper == "flock" and texts[start : start + 1] in (["-c"], ["--command"]):
        yield from texts[start + 1 : start + 2]
        return
    while start < len(texts) and re.match(r"\w+=", texts[start]):
        start += 1
    if words[start:]:
        yield Command(words[start:], stdin=command.stdin)
