import re
import subprocess

from my_agent.cli.parser import FLAGS_WITH_VALUE, main_parser, parse
from tests.support.project import COMMAND


def test_the_list_of_flags_that_take_a_value_matches_the_parser():
    usages = re.findall(r"(?m)^  (-.*?)(?:  |$)", main_parser().format_help())
    with_value = [usage for usage in usages if not usage.split()[-1].startswith("-")]
    assert {flag for usage in with_value for flag in re.findall(r"(?<!\S)-[\w-]+", usage)} == set(FLAGS_WITH_VALUE)


def test_a_flags_value_is_not_taken_for_a_command():
    assert parse(["--name", "runs"]).command is None
    assert parse(["--trust", "runs"]).command == "runs"


def test_bash_completes_commands_and_their_options():
    ask = '{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shtab_my_agent; echo "${COMPREPLY[@]}"; }'
    asks = "ask my-agent ver; ask my-agent verify --hea; ask my-agent verify --output g"
    script = f'eval "$("$0" completions bash)"; ask() {ask}; {asks}'
    assert subprocess.check_output(["bash", "-c", script, COMMAND], text=True).split() == ["verify", "--head", "github"]
