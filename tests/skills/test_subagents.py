import pytest

from my_agent.models.errors import ToolError
from my_agent.tools.base import Registry
from my_agent.tools.calculator import CalculatorTool
from my_agent.tools.function import FunctionTool
from tests.support.extensions import call


def define(world, head, path="user/agents/helper.md"):
    world.write(path, f"---\ndescription: Helps.\n{head}\n---\nYou help.\n")


def defined(extensions):
    return {subagent.name: subagent for subagent in extensions.subagents}


async def spawn(subagent, prompt):
    return f"{subagent.name} did {prompt}"


@pytest.mark.parametrize(
    ("head", "tools"),
    [
        ("", None),
        ("tools: '*'", None),
        ("tools: []", ()),
        ("tools: read grep", ("read", "grep")),
        ("tools: Read, Glob, LS, WebFetch", ("read", "find", "ls", "web_fetch")),
        ("tools: [Edit, MultiEdit, Bash, Task]", ("edit", "bash", "task")),
        ("tools:\n- Read\n- mcp__db__run_query\n- mcp__git", ("read", "mcp_db_run_query", "mcp_git_*")),
        ("tools: Read, Write\ndisallowedTools: Write", ("read",)),
    ],
)
async def test_tools_may_be_named_in_our_words_or_claude_code_s(world, head, tools):
    define(world, head)
    assert defined(world.open())["helper"].tools == tools and world.warnings == []


async def test_a_definition_never_gets_more_than_its_author_granted(world):
    define(world, "tools: Read, Bash(git log:*)", "user/agents/narrow.md")
    define(world, "disallowedTools: Write, Edit, Bash", "user/agents/careful.md")
    found = defined(world.open())
    assert found["narrow"].tools == ("read",) and "Bash(git log:*)" in world.warnings[0]
    careful = found["careful"]
    assert careful.grants("read", "read") and not careful.grants("write", "write")
    assert not careful.grants("mcp_files_write", "external")


@pytest.mark.parametrize(("written", "model"), [("sonnet", None), ("inherit", None), ("glm-5.3", "glm-5.3")])
async def test_a_claude_code_model_alias_means_the_configured_model(world, written, model):
    define(world, f"name: named\nmodel: {written}")
    subagent = defined(world.open())["named"]
    assert (subagent.model, subagent.prompt) == (model, "You help.")


async def test_a_project_s_definitions_load_once_trusted_and_replace_the_user_s(world):
    define(world, "model: user")
    define(world, "model: project", "ws/.my-agent/agents/helper.md")
    define(world, "", "ws/.claude/agents/team/other.md")
    untrusted, trusted = defined(world.open()), defined(world.open(trusted=True))
    assert untrusted.keys() == {"general", "explore", "helper"} and untrusted["helper"].model == "user"
    assert "other" in trusted and trusted["helper"].model == "project"


async def test_a_definition_with_no_description_is_reported(world):
    path = world.write("user/agents/mute.md", "You help.")
    world.write("user/agents/README.md", "My agents.")
    assert "mute" not in defined(world.open())
    (warning,) = world.warnings
    assert str(path) in warning


@pytest.mark.parametrize(
    ("agent", "effect"), [(None, "delegate"), ("explore", "read"), ("reader", "read"), ("querier", "delegate")]
)
async def test_only_a_subagent_limited_to_reading_counts_as_a_read(world, agent, effect):
    define(world, "tools: Read, WebSearch", "user/agents/reader.md")
    define(world, "tools: Read, mcp__db__query", "user/agents/querier.md")
    world.open()
    others = [CalculatorTool(), FunctionTool(lambda: "", name="mcp_db_query")]
    task = Registry([*others, *(await world.tools()).values()]).get("task")
    assert (await task.intent(task.arguments(prompt="look", agent=agent))).effect == effect
    assert (await call(task, {"prompt": "look", "agent": agent}, spawn=spawn)).text == f"{agent or 'general'} did look"
    assert "reader: Helps." in task.spec.description


@pytest.mark.parametrize(
    ("arguments", "cause"), [({"prompt": " "}, "empty"), ({"prompt": "x", "agent": "nobody"}, "explore, general")]
)
async def test_a_wrong_call_says_how_to_mend_it(world, arguments, cause):
    world.open()
    with pytest.raises(ToolError, match=cause):
        await call((await world.tools())["task"], arguments, spawn=spawn)
