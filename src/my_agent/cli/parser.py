"""The argument parsers. This imports nothing heavy, so that `--help` is instant."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import Any, NoReturn

from my_agent.i18n import tr
from my_agent.version import VERSION

COMMANDS = {
    "verify": "run the tests with and without a change; needs no key",
    "runs": "list this workspace's runs",
    "replay": "show a run again; calls no model and runs no tool",
    "resume": "go on with a killed, cancelled, failed or waiting run",
    "undo": "put back the files that a run changed",
    "redo": "take an undo back",
    "report": "write a run as one HTML page",
    "batch": "run many tasks, each in a copy of its workspace",
    "chat": "a plain line-by-line conversation",
    "init": "choose a provider, a key and a model",
    "doctor": "check the set-up and say how to mend it",
    "demo": "watch a recorded run; needs no key",
    "acp": "serve an editor over the Agent Client Protocol",
    "completions": "print the script that completes these commands in a shell",
    "mcp": "log in to an MCP server, or out",
}
_COMPLAINTS = (
    "argument {name}: expected one argument",
    "argument {name}: invalid choice: {value} (choose from {choices})",
    "argument {name}: invalid {type} value: {value}",
    "argument {name}: not allowed with argument {other}",
    "argument {name}: {value} is not a whole number from 1 to 1024",
    "the following arguments are required: {words}",
    "unrecognized arguments: {words}",
)


def _epilog() -> str:
    commands = "".join(f"  {name:13}{tr(purpose)}\n" for name, purpose in COMMANDS.items())
    codes = tr("exit codes: 0 completed, 1 failed, 2 wrong usage, 3 needs input, 130 cancelled")
    return f"{tr('commands (see `my-agent COMMAND --help`):')}\n{commands}\n{codes}"


class _Help(RawDescriptionHelpFormatter):
    """Translates headings and the help of each option, argparse's own among them."""

    def add_usage(self, usage: str | None, actions: Any, groups: Any, prefix: str | None = None) -> None:
        super().add_usage(usage, actions, groups, tr("usage: ") if prefix is None else prefix)

    def start_section(self, heading: str | None) -> None:
        super().start_section(heading and tr(heading))

    def _split_lines(self, text: str, width: int) -> list[str]:
        if (words := tr(text)).isascii():
            return super()._split_lines(words, width)
        lines = [""]  # argparse counts characters, and a Chinese one is two cells wide.
        for piece in re.findall(r"[!-~]+|.[，。；、）]?", words):
            if lines[-1] and sum(2 - c.isascii() for c in lines[-1] + piece) > width:
                lines.append("")
            lines[-1] += piece
        return [line.strip() for line in lines]


def _translated(complaint: str) -> str:
    """One of argparse's complaints in the user's language. It comes as finished text, with no template."""
    for template in _COMPLAINTS:
        if found := re.fullmatch(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.*)", re.escape(template)), complaint):
            return tr(template, **found.groupdict())
    return complaint


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        words = tr("{problem}. See `{command} --help`.", problem=_translated(message), command=self.prog)
        # To another agent, a hook's exit code 2 is an objection.
        self.exit(1 if "--hook" in sys.argv else 2, f"my-agent: {words}\n")


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to 1024")
    return int(text)


def _place(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("configuration").add_argument
    add("--config", metavar="FILE", help="the configuration file")
    add("-w", "--workspace", metavar="DIR", help="the folder to work in")
    add("--trust", action="store_true", help="from now on, load this project's own configuration, skills and servers")
    add("--trust-hooks", action="store_true", help="from now on, run the project's and plugins' Claude Code hooks")
    add("--user", metavar="ID", help="keep sessions and memory apart under this name")


def _checks(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what must hold").add_argument
    add("--check", action="append", dest="checks", default=[], metavar="CMD", help="must exit 0; repeatable")
    add("--suite", action="append", dest="suites", default=[], metavar="CMD", help="no test may fail anew; repeatable")
    add("--protect", action="append", default=[], metavar="GLOB", help="these files must end unchanged; repeatable")
    add("--require-checks", action="store_true", help="complete only with assurance `checked`")
    add("--require-proof", action="store_true", help="complete only if something fails without the change")
    add("--require-tested", action="store_true", help="complete only if tests run all changed code")
    add("--env", action="append", default=[], metavar="NAME", help="let commands see this variable; repeatable")


def _work(parser: ArgumentParser) -> None:
    _checks(parser)
    add = parser.add_argument_group("how to work").add_argument
    add("--no-suite", action="store_true", help="do not run the project's own tests after a change")
    add("--plan", choices=["auto", "always", "never", "only"], help="whether to plan first")
    add("--mode", choices=["review", "autonomous", "strict", "yolo"], help="what runs unasked")
    add("-m", "--model", metavar="NAME", help="the model to call")
    add("--thinking", choices=["off", "minimal", "low", "medium", "high", "max"], help="how hard the model thinks")
    add("--timeout", type=float, metavar="SECONDS", help="the most time that a run may take")
    add("--max-cost", type=float, metavar="USD", help="stop once this much is spent")


def _session(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("sessions")
    add = group.add_mutually_exclusive_group().add_argument
    add("-c", "--continue", action="store_true", dest="continue_", help="go on with the latest session")
    add("-r", "--resume", nargs="?", const="", metavar="SESSION", help="open a session, or pick one")
    add("--session", metavar="ID", help="open this session, or begin it")
    add("--new-session", action="store_true", help="begin a new session (the default)")
    add("--no-session", action="store_true", help="keep nothing of the conversation on disk")
    group.add_argument("-n", "--name", metavar="TITLE", help="name the session")


def _output(parser: ArgumentParser) -> None:
    parser.add_argument("--output", choices=["text", "json", "jsonl"], help="what goes to stdout (default: text)")


def main_parser(takes_text: bool = True) -> ArgumentParser:
    parser = _Parser(
        prog="my-agent",
        usage="my-agent [TEXT] | --prompt TEXT | COMMAND  [options]",
        description=tr('A terminal coding agent whose "done" means checked.'),
        epilog=_epilog(),
        formatter_class=_Help,
        allow_abbrev=False,
    )
    if takes_text:
        parser.add_argument("text", nargs="*", metavar="TEXT", help="a first request for the terminal interface")
    parser.add_argument("-p", "--prompt", metavar="TEXT", help="run one request with no interface; `-` reads stdin")
    parser.add_argument("--stdin", action="store_true", help="add piped input to the request")
    parser.add_argument("--attempts", type=_count, metavar="N", help="try N times side by side; apply the best")
    parser.add_argument("--worktree", metavar="NAME", help="work in a git worktree and branch of this name")
    parser.add_argument("--version", action="version", version=f"my-agent {VERSION}")
    for options in (_output, _work, _session, _place):
        options(parser)
    return parser


def command_parser(name: str) -> ArgumentParser:
    parser = _Parser(prog=f"my-agent {name}", description=tr(COMMANDS[name]), formatter_class=_Help, allow_abbrev=False)
    add = parser.add_argument
    if name in ("replay", "resume", "undo", "redo", "report"):
        add("run", metavar="RUN", help="an id, a unique prefix, or `last`")
    if name in ("runs", "replay", "resume", "demo"):
        _output(parser)
    match name:
        case "verify":
            add("--base", metavar="REF", help="check all since the merge base with REF, not only what is uncommitted")
            add("--head", metavar="REF", help="check this commit, not the working tree")
            add("--accept", action="append", default=[], metavar="KEY", help="accept this finding; repeatable")
            add("--request", metavar="TEXT", help="also have the judge rule on whether the change does this")
            add("-m", "--model", metavar="NAME", help="the model to call")
            add("--output", choices=["text", "json", "markdown", "github"], help="what goes to stdout (default: text)")
            add("--hook", action="store_true", help="act as the Stop hook of Claude Code or Codex")
            _checks(parser)
        case "replay":
            add("--tui", action="store_true", help="play it in the terminal interface")
        case "resume":
            add("--answer", metavar="TEXT", help="what to tell the agent")
        case "undo" | "redo":
            add("--dry-run", action="store_true", help="only say what would happen")
        case "report":
            add("-o", "--out", required=True, metavar="FILE", help="the page to write")
        case "batch":
            add("tasks", metavar="TASKS.jsonl", help="one task a line")
            add("--out", required=True, metavar="DIR", help="for results, patches and logs")
            add("--jobs", type=_count, metavar="N", help="how many tasks run at once")
            add("--scheduler", metavar="ADDRESS", help="run them on this Dask cluster")
        case "init":
            add("--provider", metavar="NAME", help="do not ask for the provider")
            add("-m", "--model", metavar="NAME", help="do not ask for the model")
            add("--base-url", metavar="URL", help="an address other than the provider's usual one")
        case "doctor":
            add("--smoke", action="store_true", help="have the model read a file, write one and run a command")
            add("-m", "--model", metavar="NAME", help="the model to try")
        case "mcp":
            add("action", choices=["login", "logout"], help="a login goes through $BROWSER")
            add("server", metavar="NAME", help="the server's name in the configuration")
            add("--scope", action="append", dest="scopes", default=[], help="also ask for this scope; repeatable")
        case "acp":
            add("--login", action="store_true", help="do as `my-agent init` does; an editor adds this to sign you in")
            parser.set_defaults(provider=None, base_url=None)
        case "completions":
            add("shell", choices=["bash", "zsh", "fish"], help="the shell to write it for")
        case "chat":
            _session(parser)
    if name in ("resume", "batch", "chat", "acp"):
        _work(parser)
    if name not in ("demo", "completions"):
        _place(parser)
    return parser


def parse(arguments: Sequence[str]) -> Namespace:
    """The parsed arguments. A command may come after options, as in `my-agent --config FILE runs`."""
    parser = main_parser()
    valued = {flag for action in parser._actions if action.nargs != 0 for flag in action.option_strings}  # noqa: SLF001
    words = enumerate(zip(["", *arguments], arguments, strict=False))
    at = next((n for n, (before, word) in words if not word.startswith("-") and before not in valued), None)
    if at is None or arguments[at] not in COMMANDS or "--" in arguments[:at]:
        return parser.parse_args(arguments, Namespace(command=None))
    rest = [*arguments[:at], *arguments[at + 1 :]]
    return command_parser(arguments[at]).parse_args(rest, Namespace(command=arguments[at]))
