import pytest

from my_agent.agent import gateway
from my_agent.models.config import Requests
from tests.support.model import Reply, call, forever


async def test_the_default_retries_of_a_rate_limit_outlast_a_minute(project):
    scale = 100
    project.script(
        {"executor": forever(Reply("slow down", status=429))}, requests={"retry_delay": Requests().retry_delay / scale}
    )
    result = await project.ask(plan="never")
    assert sum(event.data.delay for event in project.events(result.run_id, "model_retrying")) * scale > 60


@pytest.mark.parametrize(
    ("status", "headers", "state"),
    [
        (429, {"Retry-After": "3600"}, "FAILED"),
        (500, {"x-should-retry": "false"}, "FAILED"),
        (429, {"retry-after-ms": "10"}, "COMPLETED"),
    ],
)
async def test_the_server_may_say_whether_to_try_again(project, monkeypatch, status, headers, state):
    monkeypatch.setattr(gateway, "MAX_DELAY", 0.01)
    project.script({"executor": [Reply("no", status=status, headers=headers)]}, requests={"max_retries": 1})
    assert (await project.ask(plan="never")).state == state


@pytest.mark.parametrize(
    "lost", [Reply("I will look.", finish="tool_calls"), '{"name": "ls", "arguments": {}}\nThe folder is empty.']
)
async def test_a_call_that_did_not_arrive_is_asked_for_again_and_is_never_the_answer(project, lost):
    model = project.script({"executor": [lost, lost, call("ls"), "Empty."]})
    assert (await project.ask(plan="never")).answer == "Empty."
    assert "through the tool interface" in model.of("executor")[2].text
    project.script({"executor": forever(lost)})
    result = await project.ask(plan="never")
    assert result.state == "FAILED"
