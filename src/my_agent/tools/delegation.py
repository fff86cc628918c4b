"""The tools that hand work to a subagent or a skill: `task` and `activate_skill`."""

import asyncio
from collections.abc import Iterable

from my_agent.models.errors import ToolError, UsageError
from my_agent.models.tools import Intent, Subagent, ToolResult, Traits
from my_agent.skills.catalog import Skills
from my_agent.skills.subagents import DEFAULT
from my_agent.tools.base import Arguments, CallContext, Tool


class TaskArguments(Arguments):
    prompt: str
    agent: str | None = None


class TaskTool(Tool[TaskArguments]):
    name = "task"
    effect = "delegate"
    traits = Traits(kind="think")
    for_subagents = False

    def __init__(self, subagents: Iterable[Subagent]) -> None:
        self._subagents = {subagent.name: subagent for subagent in subagents}
        listed = "".join(f"\n{name}: {subagent.description}" for name, subagent in self._subagents.items())
        self.description = f"Delegate to a subagent, which sees only the prompt. Agents:{listed}"

    async def intent(self, args: TaskArguments) -> Intent:
        subagent = self._choose(args)
        subject = f"{subagent.name}: {' '.join(args.prompt.split())}"
        only_reads = all(tool.effect in ("read", "network") for tool in self.peers if tool.is_granted(subagent))
        return Intent(self.name, "read" if only_reads else "delegate", subject=subject)

    async def run(self, args: TaskArguments, context: CallContext) -> ToolResult:
        return ToolResult(text=await context.spawn(self._choose(args), args.prompt))

    def _choose(self, args: TaskArguments) -> Subagent:
        if not args.prompt.strip():
            raise ToolError("The prompt is empty. Say what the subagent should do and report.")
        name = args.agent or DEFAULT
        if name in self._subagents:
            return self._subagents[name]
        # A plugin's agent is `plugin:name`. Two of one bare name may have different tools, so neither is guessed.
        namesakes = [known for known in self._subagents if known.partition(":")[2] == name]
        if len(namesakes) > 1:
            raise ToolError(f"Several plugins have an agent {name!r}. Name one of: {', '.join(namesakes)}.")
        if not namesakes:
            raise ToolError(f"There is no agent {name!r}. The agents are: {', '.join(self._subagents)}.")
        return self._subagents[namesakes[0]]


class SkillArguments(Arguments):
    name: str


class ActivateSkillTool(Tool[SkillArguments]):
    name = "activate_skill"
    description = "Load a skill."
    effect = "read"
    traits = Traits(quiet=True)

    def __init__(self, skills: Skills) -> None:
        self._skills = skills

    async def run(self, args: SkillArguments, context: CallContext) -> ToolResult:
        skill = self._skills.get(args.name)
        if skill is None:
            offered = ", ".join(skill.name for skill in self._skills if skill.offered) or "none"
            raise ToolError(f"There is no skill {args.name!r}. The skills are: {offered}.")
        if not skill.offered:
            command = skill.name if skill.plugin_root else f"skill:{skill.name}"
            raise ToolError(f"Only the user can start this skill, with /{command}.")
        try:
            return ToolResult(text=await asyncio.to_thread(self._skills.activate, skill))
        except UsageError as error:
            raise ToolError(str(error)) from None
