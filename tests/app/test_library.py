import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

import my_agent
from tests.support.model import Reply, call

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/library.md").read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("number", "replies", "printed"),
    [
        (0, [call("write", path="hello.txt", content="hello")], "COMPLETED checked ('hello.txt',)"),
        (
            1,
            [call("stock", item="tea"), call("bash", command="git push"), "12 left."],
            "stock ok\nbash denied\n12 left.",
        ),
        (2, [], "run_started"),
    ],
)
def test_the_examples_in_the_docs_run(project, number, replies, printed):
    assert len(EXAMPLES) == 3
    my_agent.run("An earlier run.")
    project.script({"executor": replies})
    done = subprocess.run([sys.executable, "-c", EXAMPLES[number]], env=project.env, capture_output=True, text=True)
    assert printed in done.stdout, done.stderr


async def test_an_agent_remembers_and_a_replay_gives_the_same_result(project):
    async with my_agent.Agent(checks="true") as agent:
        await agent.run("The word is QUINCE.")
        result = await agent.run("Which word?")
    assert "QUINCE" in project.model.of("executor")[-1].text and my_agent.replay().result == result
    assert [check.command for check in result.checks] == ["true"]


async def test_a_callers_timeout_cancels_the_run_and_is_raised(project):
    project.script({"executor": [Reply("late", delay=60)]})
    async with my_agent.Agent() as agent:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(agent.run("Go."), 1)
    assert my_agent.replay().result.state == my_agent.State.CANCELLED


async def test_leaving_a_stream_early_cancels_its_run(project):
    project.script({"executor": [Reply("late", delay=60)]})
    async with my_agent.Agent() as agent:
        async for _ in agent.stream("Go."):
            break
    assert my_agent.replay().result.state == my_agent.State.CANCELLED


def test_a_wrong_option_is_named(project):
    with pytest.raises(TypeError, match="chekcs"):
        my_agent.run("Go.", chekcs=["true"])
    with pytest.raises(my_agent.UsageError, match="mode"):
        my_agent.run("Go.", mode="bold")
