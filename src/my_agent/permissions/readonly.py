"""Which commands provably only read. Whatever is not listed here does not."""

import re
from collections.abc import Callable

from my_agent.git.subcommands import GitCall
from my_agent.shell.options import first_operand, has_option
from my_agent.shell.paths import STREAMS
from my_agent.shell.syntax import Command, Word

# No argument makes one of these write a file or run a program.
HARMLESS = {
    *(":", "true", "false", "echo", "pwd", "cd", "sleep", "seq", "expr", "basename", "dirname", "realpath", "readlink"),
    *("ls", "cat", "tac", "head", "tail", "wc", "nl", "rev", "cut", "tr", "paste", "join", "comm", "cmp", "column"),
    *("fold", "fmt", "expand", "od", "hexdump", "grep", "egrep", "fgrep", "jq", "stat", "du", "df", "which", "type"),
    *("md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum", "cksum", "uname", "whoami", "id", "nproc"),
}
# The letters and names of the options that do.
_UNLESS = {
    "sort": ("oT", "output", "compress-program", "temporary-directory"),
    "rg": ("z", "pre", "hostname-bin", "search-zip"),
    "fd": ("xXl", "exec", "exec-batch", "list-details"),
    "tree": ("oR", "output"),
    "file": ("CzZp", "compile", "uncompress", "uncompress-noreport", "preserve-date"),
    "diff": ("l", "paginate"),
    "base64": ("o", "output"),
}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir", "-delete", "-fls", "-fprint", "-fprint0", "-fprintf"}
_TELL_VERSION = {"python", "python3", "node", "uv", "git", "gcc", "make", "bash"}


def _sed_grammar() -> re.Pattern[str]:
    """Scripts that only select, print and substitute. Seds differ on a delimiter in brackets, so none may be there."""

    def regex(end: str) -> str:
        return rf"(?:\\.|\[\^?+\]?+(?:\[:\w+:\]|[^\]\[{end}\n])*+\]|[^\\\[{end}\n])*+"

    address = rf"(?:\d+(?:~\d+)?|\$|/{regex('/')}/I?)"
    substitutions = "|".join(rf"s[{end}]{regex(end)}[{end}](?:\\.|[^\\{end}\n])*+[{end}][gpiI\d]*" for end in "/|#,:@")
    selection = rf"(?:{address}(?:,(?:{address}|\+\d+))?)? *+!? *+"
    return re.compile(rf"(?:{selection}(?:\{{|(?:[pdqnN=l}}]|{substitutions}) *+(?:[;\n]|(?=\}})|\Z))\s*+)*+")


_SED_SCRIPT = _sed_grammar()


def only_reads(command: Command) -> bool:
    """Whether the program only reads, with these arguments. `redirections_only_read` answers for the rest."""
    if command.assignments:
        return False
    if not command.words:
        return True
    name, *words = command.words
    program, arguments = name.text, command.arguments
    if not name.known or name.pattern:
        return False
    if program in HARMLESS:
        return True
    if program in ("time", "timeout", "xargs"):
        return _wraps_a_reader(command)
    if program == "printf":
        # `-v` and `%n` set variables.
        return bool(words) and _is_fixed(words[0]) and not re.search(r"^-|%[^a-zA-Z%]*[hjlLtz]*n", arguments[0])
    # From here on options matter, so no argument may turn into one.
    if not all(word.known and not (word.pattern and word.text[0] in "*?-") for word in words):
        return False
    if program in _TELL_VERSION and arguments == ["--version"]:
        return True
    if program in _UNLESS:
        return not has_option(arguments, *_UNLESS[program])
    return program in _JUDGES and _JUDGES[program](command)


def redirections_only_read(command: Command) -> bool:
    # bash opens a connection for `< /dev/tcp/…`.
    return all(word.text in STREAMS for word in command.writes) and all(
        word.text in STREAMS or (word.known and not word.text.startswith("/dev/")) for word in command.reads
    )


def _is_fixed(word: Word) -> bool:
    return word.known and not word.pattern


def _wraps_a_reader(command: Command) -> bool:
    arguments = command.arguments
    start = first_operand(arguments, ("-n", "-I"))
    if command.program == "timeout":  # Its first operand is a time.
        start += 1
    own, inner = command.words[1 : start + 1], Command(command.words[start + 1 :])
    if not inner.words or inner.program in ("cd", "time", "timeout", "xargs") or not all(map(_is_fixed, own)):
        return False
    allowed = {"time": "", "timeout": r"\d+[sm]?", "xargs": r"(?:(?:-0|-r|-n ?\d+|-I ?\{\})(?: |\Z))*"}
    if command.program == "xargs" and inner.program not in HARMLESS:
        return False
    return bool(re.fullmatch(allowed[command.program], " ".join(arguments[:start]))) and only_reads(inner)


def _git(command: Command) -> bool:
    call = GitCall.parse(command.arguments)
    return call.only_reads() and not any(word.pattern for word in command.words[: len(call.own) + 2])


def _sed(command: Command) -> bool:
    scripts, rest = [], []
    words = iter(command.words[1:])
    for word in words:
        if re.fullmatch(r"-[nErsuz]*e", word.text):
            scripts.append(next(words, Word("", known=False)))
        elif not word.text.startswith("-"):
            rest.append(word)
        elif not re.fullmatch(r"-[nErsuz]+|--quiet|--silent|--regexp-extended", word.text):
            return False
        if rest and word is not rest[-1]:
            # BSD sed takes the first operand for the script even if `-e` follows.
            return False
    return all(_is_fixed(script) and _SED_SCRIPT.fullmatch(script.text) for script in scripts or rest[:1])


def _awk(command: Command) -> bool:
    arguments = command.arguments
    start = first_operand(arguments, ("-F", "-v"))
    if start == len(arguments) or not all(map(_is_fixed, command.words[: start + 2])):
        return False
    if not all(text.startswith(("-F", "-v")) for text in arguments if text.startswith("-")):
        return False
    if re.search(r"system|getline|ARGV|SYMTAB|extension|/inet|@|\\\n", " ".join(arguments)):
        return False
    # Output can be redirected only after a `print`.
    return not re.search(r">(?!=)|\|", arguments[start].partition("print")[2].replace("||", ""))


def _at_most_one_file(command: Command) -> bool:
    """Whether `uniq` has at most one operand. It would write to a second."""
    arguments = command.arguments
    return (
        len(arguments) - first_operand(arguments) <= 1
        and all(map(_is_fixed, command.words))
        and "-" not in arguments
        and "--" not in arguments
    )


_JUDGES: dict[str, Callable[[Command], bool]] = {
    "git": _git,
    "sed": _sed,
    "awk": _awk,
    "uniq": _at_most_one_file,
    "find": lambda command: _FIND_ACTIONS.isdisjoint(command.arguments),
    # `-v 'a[$(…)]'` evaluates the subscript.
    "test": lambda command: {"-v", "-R"}.isdisjoint(command.arguments),
    "command": lambda command: command.arguments[:1] == ["-v"],
    "date": lambda command: all(re.fullmatch(r"\+.*|-u|-R|-I[a-z]*", text) for text in command.arguments),
}
