import asyncio
import importlib.util
import locale
import os
import py_compile
import signal
import subprocess
import sys
import tracemalloc

import pytest

from my_agent.models.config import ShellOptions
from my_agent.models.errors import ToolError
from my_agent.process import spill
from tests.support.workbench import is_alive, until

# One child stays in the group, one leads a group, one a session, and one is orphaned.
FAMILY = """
sleep 60 & echo $! >> pids
timeout 60 sleep 60 & echo $! >> pids
setsid sleep 60 & echo $! >> pids
(sleep 60 & echo $! >> pids)
echo $$ >> pids; touch ready
"""
DAEMON = "(setsid sleep 60 >/dev/null 2>&1 & echo $! >> pids);"
AGENT = """
import asyncio, sys
from pathlib import Path
from my_agent.models.config import Sandboxing, ShellOptions
from my_agent.workspace.layout import Layout
from my_agent.process.shell import Sandbox, Shell, Spill

layout = Layout(Path.cwd(), Path.cwd() / "spill")
sandbox = Sandbox(layout, Sandboxing(enabled=sys.argv[1] == "True"))
asyncio.run(Shell(layout, ShellOptions(), sandbox, Spill(layout, str)).run(sys.argv[2]))
"""
both_ways = pytest.mark.parametrize("confined", [True, False], ids=["sandboxed", "bare"])


def survivors(bench):
    pids = (bench.root / "pids").read_text().split()
    assert pids
    return [pid for pid in pids if is_alive(pid)]


@both_ways
async def test_output_and_errors_come_in_order_with_the_exit_code(bench, confined):
    done = await bench.shell(confined=confined).run("pwd; echo 你好 >&2; echo three > /dev/stderr; exit 3")
    assert (done.output, done.exit_code, done.timed_out) == (f"{bench.root}\n你好\nthree\n", 3, False)


async def test_death_by_a_signal_reads_as_it_does_in_a_shell(bench):
    assert (await bench.shell().run("kill -9 $$")).exit_code == 137


async def test_a_closed_pipe_ends_its_writer_quietly(bench):
    assert (await bench.shell().run("yes | head -1")).output == "y\n"


async def test_output_is_streamed_while_the_command_runs(bench):
    seen = []

    def show(text):
        seen.append(text)
        (bench.root / "seen").touch()

    command = r"printf 'one \xe4\xbd'; until [ -e seen ]; do sleep 0.02; done; printf '\xa0 two'"
    await bench.shell().run(command, on_output=show, timeout=20)
    assert seen == ["one ", "你 two"]


async def test_commands_run_side_by_side_without_mixing(bench):
    shell = bench.shell()
    results = await asyncio.gather(*(shell.run(f"sleep 0.0{9 - n}; echo {n}; exit {n}") for n in range(10)))
    assert [(done.output, done.exit_code) for done in results] == [(f"{n}\n", n) for n in range(10)]


@both_ways
async def test_a_background_child_outlives_the_call_but_not_the_shell(bench, confined):
    shell = bench.shell(confined=confined)
    done = await shell.run(f"{DAEMON} {FAMILY} echo ok", timeout=20)
    assert (done.output, done.exit_code, len(survivors(bench))) == ("ok\n", 0, 5)
    await shell.aclose()
    assert not survivors(bench)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
async def test_a_process_whose_main_thread_has_exited_is_ended_too(bench):
    code = "import ctypes, threading, time; threading.Thread(target=time.sleep, args=(60,)).start()"
    shell = bench.shell()
    done = await shell.run(f"{sys.executable} -c '{code}; ctypes.CDLL(None).pthread_exit(0)' & echo $!")
    threads = f"/proc/{int(done.output)}/task"
    await until(lambda: not is_alive(int(done.output)))
    assert len(os.listdir(threads)) == 2
    await shell.aclose()
    assert not os.path.exists(threads)


async def test_what_a_command_leaves_running_can_still_print_and_be_read(bench):
    shell = bench.shell()
    done = await shell.run("(until [ -e go ]; do sleep 0.02; done; echo later) &")
    (bench.root / "go").touch()
    await shell.jobs[done.job].wait(20)
    assert (await shell.read(done.job)).output == "later\n"


@both_ways
async def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(bench, confined):
    shell = bench.shell(ShellOptions(timeout=1), confined=confined)
    bystander = await shell.start("sleep 60")
    done = await shell.run(f"{FAMILY} echo partial; sleep 60 | cat")
    assert (done.output, done.exit_code, done.timed_out) == ("partial\n", None, True)
    assert not survivors(bench) and bystander.running


async def test_a_command_is_asked_to_stop_and_then_made_to(bench):
    shell = bench.shell()
    job = await shell.start("trap 'echo asked' TERM; echo $$ > pids; while :; do sleep 0.2; done")
    await until((bench.root / "pids").exists)
    await shell.stop(job.id)
    assert "asked" in (await shell.read(job.id)).output and job.exit_code == 137 and not survivors(bench)


async def test_cancelling_ends_the_whole_tree(bench):
    task = asyncio.create_task(bench.shell().run(f"{FAMILY} sleep 60"))
    await until((bench.root / "ready").exists)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not survivors(bench)


@both_ways
async def test_nothing_outlives_an_agent_that_is_killed(bench, confined):
    with subprocess.Popen(
        [sys.executable, "-c", AGENT, str(confined), f"{DAEMON} {FAMILY} sleep 60"], cwd=bench.root
    ) as agent:
        try:
            await until((bench.root / "ready").exists)
            assert len(survivors(bench)) == 6
        finally:
            agent.send_signal(signal.SIGKILL)
    await until(lambda: not survivors(bench))


async def test_the_shell_recovers_when_a_command_kills_its_parent(bench):
    shell = bench.shell()
    done = await shell.run("echo $$ > pids; sleep 0.3; kill -9 $PPID; sleep 60", timeout=20)
    assert done.exit_code is None and "unexpectedly" in done.output
    await until(lambda: not survivors(bench))
    assert (await shell.run("echo again")).output == "again\n"


async def test_nothing_waits_for_a_person(bench, monkeypatch):
    monkeypatch.setenv("EDITOR", "sleep 60")
    bench.sh(
        "git init -q; git config user.name t; git config user.email t@example.com; git config core.editor 'sleep 60'"
    )
    bench.sh("touch a; git add a")
    done = await bench.shell().run(
        "cat; read -r line || echo no-input; (: </dev/tty) || echo no-tty; git commit", timeout=20
    )
    assert done.exit_code == 1 and all(word in done.output for word in ("no-input", "no-tty", "empty commit message"))


@pytest.mark.parametrize("flood", ["yes", "cat /dev/zero"], ids=["lines", "one-line"])
async def test_a_flood_is_held_in_bounded_memory(bench, flood):
    streamed = []
    tracemalloc.start()
    try:
        done = await bench.shell().run(
            f"echo START; {flood} | head -c 200000000; echo; echo END", on_output=streamed.append
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert done.output.startswith("START\n") and "\nEND\n" in done.output and "200,000,011 bytes" in done.output
    assert len(done.output) < 25_000 and peak < 60_000_000 and sum(map(len, streamed)) < 10_000_000
    assert done.spill.stat().st_size < spill.MAX_CHARACTERS and done.spill.read_text().endswith("END\n")


async def test_the_spill_file_holds_the_middle_redacted(bench):
    done = await bench.shell().run("seq 20000; echo s3cret; seq 20000")
    assert "20000\n[redacted]\n1\n" in done.spill.read_text() and str(done.spill) in done.output
    assert done.spill.stat().st_mode & 0o077 == 0


def test_spill_files_are_capped_in_size_and_number(bench):
    store = spill.Spill(bench.layout(), str)
    first = store.save("word " * spill.MAX_CHARACTERS)
    assert spill.MAX_CHARACTERS * 0.9 < first.stat().st_size < spill.MAX_CHARACTERS + 100
    kept = {store.save("x") for _ in range(spill.MAX_FILES)}
    assert set(first.parent.iterdir()) == kept


def test_a_cut_never_leaves_half_a_word():
    shown = spill.shorten("sk-0123456789 " * 1000, 1000, 1000)
    assert {word for word in shown.split() if "sk" in word or "789" in word} == {"sk-0123456789"}


async def test_output_is_decoded_as_the_locale_says(bench, monkeypatch):
    monkeypatch.setattr(locale, "getpreferredencoding", lambda _: "cp936")
    bench.write({"text": "找不到文件".encode("gbk")})
    assert (await bench.shell().run("cat text")).output == "找不到文件"


async def test_commands_see_toolchain_variables_and_no_secrets(bench, monkeypatch):
    passed = [
        "JAVA_HOME",
        "https_proxy",
        "LC_TIME",
        "CI",
        "SSL_CERT_FILE",
        "GIT_AUTHOR_NAME",
        "APP_PORT",
        "NAMED_TOKEN",
    ]
    withheld = ["DB_NAME", "LLM_API_KEY", "UV_PUBLISH_TOKEN", "npm_config__auth", "APP_SECRET", "BASH_ENV"]
    for name in passed + withheld:
        monkeypatch.setenv(name, "C")
    bench.write({".env": "FROM_FILE=C\n"})
    done = await bench.shell(ShellOptions(env=("APP_*", "NAMED_TOKEN"))).run("env")
    assert {line[:-2] for line in done.output.splitlines() if line.endswith("=C")} - {"LANG", "LC_ALL"} == set(passed)


@pytest.mark.parametrize(
    ("command", "cause"), [("echo a\0b", "null byte"), ("#" * 200_000, "limit of 128,000")], ids=["null", "long"]
)
async def test_a_command_that_cannot_start_says_why(bench, command, cause):
    done = await bench.shell().run(command)
    assert done.exit_code is None and cause in done.output


async def test_a_command_near_the_size_limit_runs(bench):
    assert (await bench.shell().run(f"printf %s {'好' * 40_000} | wc -c")).output.strip() == "120000"


async def test_a_workspace_that_has_gone_is_named(bench):
    bench.root.rmdir()
    done = await bench.shell().run("true")
    assert done.exit_code is None and str(bench.root) in done.output


async def test_a_job_is_read_in_pieces_and_stopped(bench):
    shell = bench.shell()
    job = await shell.start(f"echo one; {FAMILY} wait")
    await until(lambda: (bench.root / "ready").exists() and job.process.capture.total)
    assert [(await shell.read(job.id)).output for _ in range(2)] == ["one\n", ""] and job.running
    await shell.stop(job.id)
    assert not job.running and not survivors(bench)
    with pytest.raises(ToolError, match="no job '7'"):
        await shell.stop("7")


async def test_an_edit_of_the_same_size_and_second_is_what_a_check_runs(bench):
    bench.write({"calc.py": "value = 1\n"})
    shell, check = bench.shell(), f"{sys.executable} -S -c 'import calc; print(calc.value)'"
    await shell.run(check)
    bench.sh("cp -p calc.py old; echo 'value = 2' > calc.py; touch -r old calc.py")
    assert (await shell.run(check, keep_bytecode=True)).output == "1\n"
    assert (await shell.run(check)).output == "2\n"


async def test_planted_bytecode_does_not_run_and_dependencies_keep_theirs(bench):
    bench.write({"pkg/calc.py": "value = 'planted'\n", "env/pyvenv.cfg": "", "env/lib/__pycache__/a.pyc": ""})
    source = str(bench.root / "pkg/calc.py")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(source, importlib.util.cache_from_source(source), invalidation_mode=unchecked)
    bench.write({"pkg/calc.py": "value = 'real'\n"})
    done = await bench.shell().run(f"{sys.executable} -S -c 'import pkg.calc; print(pkg.calc.value)'")
    assert done.output == "real\n" and os.path.exists(bench.root / "env/lib/__pycache__/a.pyc")


async def test_extra_variables_go_over_the_usual_ones_for_one_command(bench):
    shell = bench.shell()
    assert shell.variables("model")["PAGER"] == "cat"
    assert (await shell.run("echo $PAGER $ONCE", env={"PAGER": "less", "ONCE": "1"})).output == "less 1\n"
    assert (await shell.run("echo $PAGER $ONCE")).output == "cat\n"


async def test_the_users_commands_get_their_variables_and_a_missed_one_is_named(bench, monkeypatch):
    for name in ("APP_SETTINGS", "APP_TOKEN", "DB_PASS", "GIT_DIR"):
        monkeypatch.setenv(name, name.lower())
    shell, show = bench.shell(), "echo $APP_SETTINGS $APP_TOKEN $DB_PASS $GIT_DIR"
    assert [(await shell.run(show, by=by)).output for by in ("user", "model")] == ["app_settings\n", "\n"]
    for by, name in (("model", "APP_SETTINGS"), ("user", "APP_TOKEN")):
        output = (await shell.run(f'test -n "${name}"', by=by)).output
        assert name in output and "shell.env" in output
