import os
import pty
import signal
import subprocess

import pytest

from tests.support.chatting import Held, last_seen
from tests.support.model import PLANNED, call, plan, step
from tests.support.project import wait_until


def test_piped_lines_are_requests_commands_and_numbered_choices(project):
    project.script({"executor": ["ANSWER \x1b]0;title\x07one", "ANSWER two"]})
    lines = [
        "\ufeff/name Cats",
        "My cat\\",
        "is BISCUIT.",
        "/new",
        "/sessions",
        "9",
        "1",
        "Who?",
        "/oops",
        "/exit",
        "NEVER",
    ]
    done = project.run("chat", input="\r\n".join(lines))
    assert done.returncode == 0
    assert "ANSWER one\n" in done.stdout and "ANSWER two\n" in done.stdout and "1. Cats" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert "not one of the options" in done.stderr and "no command /oops" in done.stderr
    assert "My cat\\nis BISCUIT." in last_seen(project) and "NEVER" not in last_seen(project)


def test_plans_approvals_and_questions_are_answered_in_line(project):
    writes = [call("write", path=f"{name}.txt", content=name) for name in "abc"]
    script = {"executor:s": [*writes, call("ask_user", question="Which colour?")]}
    model = project.script({"analyzer": [PLANNED], "planner": [plan(step("old")), plan(step("s"))], **script})
    done = project.run("chat", input="Build it.\nFEWER steps\ny\ny\nWRONG name\na\nBLUE\n")
    assert sorted(path.name for path in project.workspace.iterdir()) == ["a.txt", "c.txt"]
    assert "Goal of old" in done.stdout and "+a" in done.stdout and "Which colour?" in done.stdout
    assert "FEWER steps" in model.of("planner")[1].text
    assert "WRONG name" in last_seen(project) and "BLUE" in last_seen(project)
    assert "COMPLETED" in done.stderr


def test_a_rule_can_be_saved(project):
    project.script({"executor": [call("bash", command="mkdir a"), "Done."]})
    assert "r: Saves bash(mkdir *)" in project.run("chat", input="Go.\nr\n").stdout
    assert (project.workspace / "a").is_dir() and "bash(mkdir *)" in project.config.read_text()


@pytest.mark.parametrize("rest", ["", "/exit\n"])
def test_when_the_input_ends_nothing_is_approved(project, rest):
    project.script({"executor": [call("write", path="a.txt", content="A")]})
    done = project.run("chat", input=f"Write.\n{rest}")
    assert done.returncode == 0 and "Approval needed" in done.stdout and not list(project.workspace.iterdir())


def test_a_script_in_another_encoding_is_refused(project):
    with project.file("script.txt", "你好\n".encode("gbk")).open() as script:
        done = project.run("chat", stdin=script)
    assert done.returncode == 2 and "not UTF-8" in done.stderr and project.model.requests == []


def test_on_a_terminal_typing_steers_and_ctrl_c_cancels_only_the_run(project):
    def logged(text):
        return lambda: any(text in path.read_text() for path in project.runs.glob("run_*"))

    held = Held()
    project.script({"executor": [held, "FINISHED"]})
    keyboard, terminal = pty.openpty()
    process = project.start("chat", stdin=terminal)
    os.write(keyboard, b"Work.\n")
    wait_until(held.asked.is_set)
    os.write(keyboard, b"Use TABS.\n")
    wait_until(logged("Use TABS."))
    process.send_signal(signal.SIGINT)
    assert any("next message goes on" in line for line in process.stderr)
    os.write(keyboard, "继续\n".encode())
    assert any("FINISHED" in line for line in process.stdout)
    os.write(keyboard, b"\x04")
    assert process.wait(30) == 0
    os.close(keyboard)
    os.close(terminal)
    assert "Use TABS." in last_seen(project) and len(list(project.runs.glob("run_*"))) == 1


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_a_script_for_good(project, number, code):
    held = Held()
    project.script({"executor": [held]})
    process = project.start("chat", stdin=subprocess.PIPE)
    process.stdin.write("Work.\nNEVER\n")
    process.stdin.flush()
    wait_until(held.asked.is_set)
    process.send_signal(number)
    assert process.wait(30) == code
    assert "CANCELLED" in process.stderr.read() and "NEVER" not in last_seen(project)
