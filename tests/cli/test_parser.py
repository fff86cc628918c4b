import subprocess

from my_agent.cli.parser import parse
from tests.support.project import COMMAND


def test_a_flags_value_is_not_taken_for_a_command():
    assert parse(["--name", "runs"]).command is None
    assert parse(["--trust", "runs"]).command == "runs"


def test_bash_completes_commands_and_their_options():
    ask = '{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shtab_my_agent; echo "${COMPREPLY[@]}"; }'
    asks = "ask my-agent ver; ask my-agent verify --hea; ask my-agent verify --output g"
    script = f'eval "$("$0" completions bash)"; ask() {ask}; {asks}'
    assert subprocess.check_output(["bash", "-c", script, COMMAND], text=True).split() == ["verify", "--head", "github"]
