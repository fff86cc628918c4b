import json

import jsonschema
import pytest

from my_agent.agent.structured import constrained
from my_agent.models.messages import Message, ModelRequest, ToolCall, ToolSpec
from my_agent.models.plans import Plan
from tests.support.model import PLANNED, forever, plan, step


def only_when_made_to(reply):
    return forever(lambda request: reply if "json_schema" in request.body.get("response_format", ()) else "Sure!")


async def test_a_role_is_asked_again_with_its_schema(project):
    model = project.script({"analyzer": only_when_made_to(PLANNED), "planner": only_when_made_to(plan(step("a")))})
    assert (await project.ask()).state == "COMPLETED"
    first, second = (request.body.get("response_format") for request in model.of("planner"))
    assert first is None and "steps" in second["json_schema"]["schema"]["required"]


def test_the_schema_has_no_references_and_what_fits_it_is_valid():
    schema = constrained(ModelRequest("planner", "", ()), Plan).schema
    value = Plan(steps=[{"id": "a", "goal": "A"}]).model_dump(mode="json")
    jsonschema.validate(value, schema)
    assert "$ref" not in str(schema) and "maxLength" not in str(schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(value | {"steps": [value["steps"][0] | {"mood": "fine"}]}, schema)


def test_without_tools_earlier_calls_and_results_remain_as_data():
    called = Message(role="assistant", parts=(ToolCall(id="c", name="read", arguments='{"path": "a.py"}'),))
    history = (Message.user("Rule."), called, Message.result("c", "x</tool_results>"), Message.user("Again."))
    request = constrained(ModelRequest("judge", "", history, (ToolSpec("read", "", {}),)), Plan)
    _, asked, told = request.messages
    assert not request.tools and not asked.calls and "a.py" in asked.text
    assert told.text == "<tool_results>\nx<\\/tool_results>\n</tool_results>\n\nAgain."


async def test_a_list_sent_as_a_json_string_is_taken(project):
    steps = [step("a", checks=None), step("b", depends_on='["a"]', goal='["not a list"]')]
    model = project.script({"analyzer": [PLANNED], "planner": [{"steps": json.dumps(steps)}]})
    result = await project.ask()
    second = project.events(result.run_id, "plan_created")[0].data.plan.steps[1]
    assert (second.depends_on, second.goal, len(model.of("planner"))) == (("a",), '["not a list"]', 1)
