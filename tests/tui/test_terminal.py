import os
import re
import signal
import termios
import time
from contextlib import closing, suppress

import pytest

from tests.support.model import call
from tests.support.project import COMMAND, wait_until
from tests.support.terminal import Terminal

KITTY_KEYS_ON, LEAVE_ALTERNATE_SCREEN = b"\x1b[>25u", b"\x1b[?1049l"


def start(project, *args, **env):
    return closing(Terminal([COMMAND, *args], project.env | env, project.root))


def last_state(project):
    (log,) = project.runs.glob("run_*.jsonl")
    return project.states(log.stem.removeprefix("run_"))[-1]


def test_early_keys_are_kept_the_editor_gets_the_terminal_and_the_exit_is_clean(project):
    project.script({"executor": ["\x1b]0;title\x07ANSWER"]})
    editor = 'sh -c \'echo IN-EDITOR; read words; echo " $words" >> "$0"\''
    with start(project, EDITOR=editor) as terminal:
        terminal.type("早早")
        terminal.expect("早早")
        terminal.type("\x07")
        terminal.expect("IN-EDITOR")
        terminal.type("edited\r")
        terminal.expect("早早 edited")
        terminal.type("\r")
        terminal.expect("PASS")
        terminal.expect("send", since=terminal.output.rindex(b"steer"))
        terminal.type("\x03\x03")
        assert terminal.wait() == 0
        assert termios.tcgetattr(terminal.master) == terminal.modes_before
    assert "早早 edited" in project.model.of("executor")[0].text
    assert b"my-agent --resume " in terminal.output.rpartition(LEAVE_ALTERNATE_SCREEN)[2]
    assert KITTY_KEYS_ON not in terminal.output
    assert b"\x1b]0;" not in terminal.output


@pytest.mark.parametrize(("encoding", "shown"), [("utf-8", "\ufffd"), ("gbk", "中文")])
def test_input_is_read_in_the_terminals_encoding_and_no_byte_loses_the_draft(project, encoding, shown):
    with start(project, PYTHONIOENCODING=encoding) as terminal:
        terminal.type("FIRST")
        terminal.expect("FIRST")
        os.write(terminal.master, "中文".encode("gbk") + b"\xff LAST")
        terminal.expect("LAST")
        terminal.type("\r")
        terminal.expect("PASS")
    assert re.search(f"FIRST{shown}.* LAST", project.model.of("executor")[0].text)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_cancels_the_run_and_leaves_no_child(project, ending):
    project.script({"executor": [call("bash", command="echo $$ > pid; while echo tick$?; do sleep 0.01; done")]})
    with start(project, "--mode", "yolo", "Go.") as terminal:
        terminal.expect("tick0")
        if ending == signal.SIGHUP:
            terminal.hang_up()
            wait_until(lambda: terminal.process.poll() is not None)
        else:
            terminal.process.terminate()
            terminal.wait()
            assert LEAVE_ALTERNATE_SCREEN in terminal.output
        assert terminal.process.returncode == 128 + ending
    assert last_state(project) == "CANCELLED"
    with pytest.raises(ProcessLookupError):
        os.kill(int((project.workspace / "pid").read_text()), 0)


def test_it_ends_when_the_terminal_goes_well_before_the_signal_comes(project):
    project.script(
        {"executor": [call("bash", command="for n in $(seq 9999); do echo tick$n | tee ticks; sleep 0.01; done")]}
    )
    shell = ["sh", "-c", 'trap "" HUP; "$@"; touch ended', "sh", COMMAND, "--mode", "yolo", "Go."]
    with closing(Terminal(shell, project.env, project.root)) as terminal:
        try:
            terminal.expect("tick")
            terminal.hang_up()
            time.sleep(1)
            os.killpg(terminal.process.pid, signal.SIGHUP)
            wait_until((project.root / "ended").exists)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(terminal.process.pid, signal.SIGKILL)
    assert last_state(project) == "CANCELLED"


def test_an_unknown_session_is_one_message_on_a_restored_terminal(project):
    with start(project, "--resume", "no-such-session") as terminal:
        assert terminal.wait() == 2
    assert b"no-such-session" in terminal.output.rpartition(LEAVE_ALTERNATE_SCREEN)[2]
    assert b"Traceback" not in terminal.output


def test_a_replay_needs_no_model_and_closes_with_q(project):
    project.script({"executor": ["THE-ANSWER"]})
    project.prompt()
    calls = len(project.model.requests)
    with start(project, "replay", "last", "--tui") as terminal:
        terminal.expect("THE-ANSWER")
        terminal.type("q")
        assert terminal.wait() == 0
    assert len(project.model.requests) == calls


def test_the_demo_leads_back_to_the_set_up_that_it_was_chosen_in(project):
    project.script({}, api_key="ABSENT_API_KEY")
    with start(project) as terminal:
        terminal.expect("Watch the demo")
        terminal.type("\x1b[B\r")
        terminal.expect("Splitting a bill")
        terminal.type("\x03")
        terminal.expect("That was the demo")
        since = len(terminal.output)
        terminal.type("\r")
        terminal.expect("Welcome to my-agent", since)
    assert not project.model.requests
