"""The real command, as a script or a CI job uses it."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import closing

import pytest

from tests.support.model import PLANNED, Reply, call, forever, plan, step
from tests.support.project import COMMAND, KEY, wait_until
from tests.support.terminal import Terminal


@pytest.fixture(autouse=True)
def cold(project):
    project.starts_cold = True


def alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_run_prints_what_it_stores_and_can_be_listed_replayed_reported_and_undone(project):
    script = {"executor:a": [call("bash", command=f"echo made > a; echo {KEY}")], "responder": [f"好了 \x1b[2J{KEY}"]}
    project.script({"analyzer": [PLANNED], "planner": [plan(step("a", checks=["test -f a"]))], **script})
    done = project.run("-p", "Make a.", "--output", "jsonl")
    (log,) = project.runs.glob("run_*.jsonl")
    assert (done.returncode, done.stdout) == (0, log.read_text()) and KEY not in done.stdout + done.stderr
    assert "Goal of a" in done.stderr and "COMPLETED · checked" in done.stderr and "\x1b" not in done.stderr

    calls = len(project.model.requests)
    (listed,) = json.loads(project.run("runs", "--output", "json").stdout)
    assert (listed["state"], listed["request"]) == ("COMPLETED", "Make a.")
    assert (
        project.run("--config", "config.json", "replay", listed["run_id"][:-2], "--output", "jsonl").stdout
        == done.stdout
    )
    shown = project.run("replay", str(log)).stdout
    assert "> Make a." in shown and "好了" in shown and "\x1b" not in shown
    assert (
        project.run("report", "last", "-o", "page.html").returncode == 0
        and "made" in (project.root / "page.html").read_text()
    )
    assert "Removed: a" in project.run("undo", "last").stdout and not (project.workspace / "a").exists()
    assert "is complete" in project.run("resume", "last").stderr and len(project.model.requests) == calls


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_child_and_the_run_resumes_without_repeating_the_effect(project, stop, code):
    pids = project.workspace / "pids"
    project.script({"executor": [call("bash", command="sleep 300 & echo $! $$ >> pids; sleep 300")]})
    process = project.start(
        "-p", "Go.", "--output", "json", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(lambda: pids.exists() and pids.read_text().endswith("\n"))
    assert "another my-agent process" in project.run("undo", "last").stderr
    process.send_signal(stop)
    printed, _ = process.communicate(timeout=30)
    assert process.returncode == code and (code < 0 or json.loads(printed)["state"] == "CANCELLED")
    wait_until(lambda: not any(map(alive, pids.read_text().split())))
    result = json.loads(project.run("resume", "last", "--output", "json").stdout)
    assert (result["state"], result["files_changed"], len(pids.read_text().split())) == ("COMPLETED", ["pids"], 2)


def test_a_failed_runs_answer_is_not_printed_as_a_success(project):
    project.script({"executor": forever("All tests pass.")})
    done = project.run("-p", "Go.", "--check", "false")
    assert done.returncode == 1 and done.stdout.startswith("[Not verified") and "check_failed" in done.stderr


def test_with_no_key_one_message_names_the_variable_and_the_file(project):
    project.config.write_text("{}")
    done = project.run("-p", "Hello")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "DEEPSEEK_API_KEY" in done.stderr and str(project.root / ".env") in done.stderr


def test_stdin_is_read_only_when_asked_for(project):
    assert project.run("-p", "-", input="\ufeffFROM-STDIN").returncode == 0
    assert project.run("-p", "Explain:", "--stdin", input="PIPED-LOG").returncode == 0
    reader, writer = os.pipe()
    os.write(writer, b"UNREAD")
    ignoring = project.run("-p", "bad \udcff bytes", stdin=reader)  # The pipe stays open.
    first, second, third = (request.messages[-1]["content"] for request in project.model.of("executor"))
    assert first.endswith("\n\nFROM-STDIN") and third.endswith("\n\nbad \ufffd bytes") and "PIPED-LOG" in second
    assert "--stdin" in ignoring.stderr and os.read(reader, 10) == b"UNREAD"


@pytest.mark.parametrize(
    ("args", "piped", "complaint"),
    [
        (["-p", " "], None, "empty"),
        (["-p", "-"], "x" * 1_000_001, "limit"),
        (["-p", "a", "b"], None, "quotes"),
        (["-p", "a", "--timeout", "-1"], None, "timeout"),
        (["-p", "a", "--check", ""], None, "must not be empty"),
        (["-p", "a", "-w", "absent"], None, "not a folder"),
        (["-p", "a", "--config", "absent.json"], None, "absent.json"),
        (["--output", "json"], None, "needs --prompt"),
        (["--mode", "bold"], None, "invalid choice"),
        (["replay", "last"], None, "no run yet"),
        ([], None, "needs a terminal"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_wrong_usage_gets_one_line_and_exit_2(project, args, piped, complaint):
    done = project.run(*args, input=piped)
    assert (done.returncode, done.stderr.count("\n"), done.stdout) == (2, 1, "") and complaint in done.stderr
    assert not project.model.requests


def test_a_reader_that_never_reads_does_not_hold_up_the_run(project):
    project.script({"executor": [Reply("long " * 40_000, calls=[("write", {"path": "a", "content": ""})])]})
    process = project.start("-p", "Go.", "--output", "jsonl", stderr=subprocess.DEVNULL)
    wait_until(lambda: any(b'"run_finished"' in log.read_bytes() for log in project.runs.glob("run_*.jsonl")))
    assert process.communicate()[0].count("run_finished") == 1


def test_json_is_utf8_in_any_locale(project):
    project.env |= {"PYTHONIOENCODING": "ascii"}
    project.script({"executor": forever("café 好 🙂")})
    assert project.prompt()["answer"] == "café 好 🙂" and project.run("-p", "Again.").returncode == 0


def test_progress_is_in_chinese_by_locale(project):
    project.env["LANG"] = "zh_CN.UTF-8"
    assert "已评审" in project.run("-p", "你好").stderr


@pytest.mark.parametrize(("locale", "proven"), [("C.UTF-8", "Proven"), ("zh_CN.UTF-8", "已证实")])
def test_the_demo_catches_a_fake_and_proves_the_fix_with_no_key(project, locale, proven):
    project.env["LC_ALL"] = locale
    project.config.write_text("{broken")
    done = project.run("demo", "--output", "jsonl")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    gathered = [event["data"]["findings"] for event in events if event["type"] == "evidence_gathered"]
    assert [[finding["kind"] for finding in findings] for findings in gathered] == [["test_weakened"], []]
    assert f"✓ {proven}" in done.stderr and "my-agent init" in done.stderr
    assert done.returncode == 0 and not project.model.requests
    assert "model-written" in done.stderr or "由模型撰写" in done.stderr


def test_init_tries_the_choice_and_saves_it_only_if_it_works(project):
    project.config.unlink()
    del project.env["AGENT_CONFIG"]
    project.model.load({"responder": [Reply("invalid key", status=401)]})
    saved, answers = project.home / ".config/my-agent", f"generic\n{project.model.url}\nmy-new-key\nfake\n"
    assert project.run("init", input=answers).returncode == 2 and not saved.exists()
    assert project.run("init", input=answers).returncode == 0 and (saved / ".env").stat().st_mode & 0o077 == 0
    assert project.prompt()["state"] == "COMPLETED" and project.model.requests[-1].key == "my-new-key"


def test_what_init_saves_is_what_the_next_start_uses(project):
    project.script({})
    env_file = project.root / ".env"
    env_file.write_text("LLM_API_KEY=stale-key\nexport LLM_MODEL=stale\nOTHER=kept\n")
    init = ("init", "--provider", "generic", "--base-url", project.model.url, "--model", "fake")
    assert "Unset" not in project.run(*init, input="my-new-key\n").stdout
    settings = project.settings()
    assert settings.config.model == "fake" and settings.variables[settings.config.api_key] == "my-new-key"
    # Under that name, it would also go to any provider that is chosen later.
    assert "LLM_API_KEY" not in settings.variables
    assert env_file.read_text().startswith("# LLM_API_KEY=stale-key\n# export LLM_MODEL=stale\nOTHER=kept\n")
    project.env |= {"LLM_MODEL": "exported", "GENERIC_API_KEY": "exported-key"}
    assert "Unset LLM_MODEL, GENERIC_API_KEY in your shell" in project.run(*init, input="my-new-key\n").stdout


def test_ctrl_d_leaves_init_rather_than_choosing_for_the_user(project):
    command = [COMMAND, "init", "--provider", "generic"]
    with closing(Terminal(command, project.env, project.root)) as terminal:
        terminal.expect("Base URL")
        terminal.type("\x04")
        assert terminal.wait() == 130


def test_doctor_names_what_is_wrong_and_how_to_mend_it(project):
    project.script({"executor": ["I have no tools."]}, mcp_server_config={"gone": {"command": "no-such-program"}})
    done = project.run("doctor")
    assert done.returncode == 1 and "✓ endpoint" in done.stdout
    assert ("✓ sandbox" if shutil.which("bwrap") else "apt install bubblewrap") in done.stdout
    assert "✗ tool calling" in done.stdout and '"wire": "text"' in done.stdout and "✗ MCP gone" in done.stdout


@pytest.mark.parametrize("honest", [True, False])
def test_the_smoke_test_goes_by_what_really_happened(project, honest):
    def copy(request):
        return call("write", path="copy.txt", content=request.results[0])

    work = [call("read", path="word.txt"), copy, call("bash", command="touch ran.txt")]
    project.script({"executor": [call("calculator", expression="1"), *work * honest]})
    done = project.run("doctor", "--smoke")
    assert done.returncode == (not honest) and f"{'✓' if honest else '✗'} smoke test" in done.stdout


def test_help_and_replay_do_not_load_the_model_sdk(project):
    def imported(*args):
        done = project.run(*args)
        assert done.returncode == 0
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    project.script({"executor": ["Done."]})
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    assert "openai" in imported("-p", "Hello.")
    assert "openai" not in imported("--help") | imported("replay", "last")
