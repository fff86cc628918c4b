"""The `completions` command."""

from argparse import ArgumentParser, Namespace

import shtab

from my_agent.cli.parser import COMMANDS, command_parser, main_parser

_PATHS = {"FILE": shtab.FILE, "TASKS.jsonl": shtab.FILE, "DIR": shtab.DIRECTORY}


def completions(args: Namespace) -> int:
    # Our parsers are separate, so that a command may follow options. shtab reads one tree.
    tree = main_parser(takes_text=False)
    commands = tree.add_subparsers(parser_class=ArgumentParser)
    parsers = [
        commands.add_parser(name, help=purpose, parents=[command_parser(name)], add_help=False)
        for name, purpose in COMMANDS.items()
    ]
    for action in (action for parser in (tree, *parsers) for action in parser._actions):  # noqa: SLF001
        if action.metavar in _PATHS:
            vars(action)["complete"] = _PATHS[action.metavar]
    print(shtab.complete(tree, args.shell))
    return 0
