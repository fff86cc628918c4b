"""The `activate_skill` tool."""

import asyncio

from my_agent.models.errors import ToolError, UsageError
from my_agent.models.tools import ToolResult, Traits
from my_agent.skills.catalog import Skills
from my_agent.tools.base import Arguments, CallContext, Tool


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
