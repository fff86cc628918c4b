import pytest

from my_agent.models.config import Permissions
from my_agent.models.errors import ToolError
from my_agent.permissions.policy import Policy
from my_agent.tools.base import CallContext
from my_agent.tools.bash import BashTool, JobsTool
from tests.support import workbench

bench = workbench.bench


async def call(tool, progress=lambda _: None, **arguments):
    args = tool.arguments(**arguments)
    await tool.intent(args)
    return await tool.run(args, CallContext(progress, spawn=None))


async def test_a_command_gives_its_output_and_streams_it(bench):
    tool, streamed = BashTool(bench.shell()), []
    result = await call(tool, streamed.append, command="echo hi")
    assert (result.text, result.status, result.detail.exit_code, streamed) == ("hi", "ok", 0, ["hi\n"])
    assert (await call(tool, command="true")).text == "(no output)"


@pytest.mark.parametrize("background", [False, True])
async def test_a_failure_is_an_error_with_its_exit_code(bench, background):
    shell = bench.shell()
    await shell.run("true")
    result = await call(BashTool(shell), command="echo broken; exit 4", background=background)
    assert (result.text, result.status) == ("broken\n[Exit code 4]", "error")


async def test_a_timeout_says_what_to_do(bench):
    result = await call(BashTool(bench.shell()), command="echo so far; sleep 60", timeout=1)
    assert result.status == "error" and result.text.startswith("so far\n[Timed out") and "background" in result.text


@workbench.needs_bubblewrap
@pytest.mark.parametrize("command", ["touch ~/a", "git config user.name t"])
async def test_a_write_that_the_sandbox_refused_is_explained(bench, command):
    bench.sh("git init -q")
    assert "[The sandbox " in (await call(BashTool(bench.shell()), command=command)).text


async def test_options_that_are_filled_in_but_empty_mean_nothing(bench):
    result = await call(BashTool(bench.shell()), command="test -t 0 || echo plain", keys="", timeout=0)
    assert result.text == "plain"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"command": " "}, "empty"), ({"timeout": 120_000}, "in seconds"), ({"background": True, "keys": "q"}, "keys")],
)
async def test_senseless_arguments_are_refused_with_the_cause(bench, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await call(BashTool(bench.shell()), **{"command": "true", **arguments})


async def test_keys_drive_a_terminal_program(bench):
    result = await call(BashTool(bench.shell()), command="read -rp 'Sure? ' x; echo got $x", keys="y<enter>")
    assert result.text == "Sure? y\ngot y\n[Exit code 0]"


async def test_the_policy_rules_on_what_is_typed_into_a_shell(bench):
    tool, policy = BashTool(bench.shell()), Policy(bench.layout(), Permissions(), [], lambda: True)

    async def decision(command, keys):
        return policy.rule(await tool.intent(tool.arguments(command=command, keys=keys)), "autonomous").decision

    assert await decision("bash", "git reset --hard<enter>") == "ask"
    assert await decision("python game.py", "<up>'(q") == "allow"


async def test_a_background_job_is_listed_read_and_stopped(bench):
    shell = bench.shell()
    bash, jobs = BashTool(shell), JobsTool(shell)
    assert (await call(jobs, action="list")).text == "No background jobs."
    command = "until [ -e go ]; do sleep 0.02; done; echo listening; sleep 60"
    started = await call(bash, command=command, background=True)
    assert (started.status, started.detail.job) == ("ok", "1")
    assert (await call(jobs, action="list")).text == f"Job 1 (running): {command}"
    (bench.root / "go").touch()
    assert (await call(jobs, action="read", id=1)).text.endswith("\nlistening")
    assert (await call(jobs, action="stop", id="1")).text.startswith("Job 1 (exit code 143)")
    with pytest.raises(ToolError, match="Jobs: 1"):
        await call(jobs, action="read", id="2")


async def test_only_stopping_a_job_is_more_than_reading(bench):
    jobs = JobsTool(bench.shell())
    effects = [(await jobs.intent(jobs.arguments(action=action))).effect for action in ("list", "read", "stop")]
    assert effects == ["read", "read", "session"]
