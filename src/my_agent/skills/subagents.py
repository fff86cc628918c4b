"""Subagents defined in Markdown, in our own words or in Claude Code's."""

from collections.abc import Sequence
from pathlib import Path

from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.models.tools import Subagent
from my_agent.ports import Warn
from my_agent.skills.catalog import MAX_DESCRIPTION
from my_agent.skills.frontmatter import markdown_files, read_document

DEFAULT = "general"
BUILT_IN = Path(__file__).with_name("agents")

CLAUDE_TOOLS = {
    "Agent": "task",
    **{name: name.lower() for name in ("Read", "Write", "Edit", "Bash", "Grep", "LS", "Task")},
    "Glob": "find",
    "NotebookRead": "read",
    "MultiEdit": "edit",
    "NotebookEdit": "edit",
    "BashOutput": "jobs",
    "KillBash": "jobs",
    "KillShell": "jobs",
    "WebFetch": "web_fetch",
    "WebSearch": "web_search",
    "TodoWrite": "todo",
    "Skill": "activate_skill",
}
"""Claude Code's names for our tools. Of several for one tool, the first is the usual one."""
# These choose among Anthropic's models, and mean nothing to whichever provider is configured.
_CLAUDE_MODELS = frozenset({"inherit", "haiku", "sonnet", "opus", "fable"})


def read_subagents(place: Path, warn: Warn, plugin_root: Path | None = None) -> list[Subagent]:
    found = []
    for file in markdown_files(place):
        try:
            found.append(_read(file, warn, plugin_root))
        except UsageError as error:
            warn(msg("Subagent skipped. {why}", why=error))
    return found


def _read(file: Path, warn: Warn, plugin_root: Path | None) -> Subagent:
    document = read_document(file)
    description = document.text("description")
    if not description:
        raise UsageError(f"{file} has no `description` in its frontmatter.")
    model = document.text("model")
    refused = tuple(_our_name(name.partition("(")[0]) for name in document.names("disallowedTools"))
    return Subagent(
        name=document.text("name") or file.stem,
        description=description[:MAX_DESCRIPTION],
        prompt=document.body.replace("${CLAUDE_PLUGIN_ROOT}", str(plugin_root)) if plugin_root else document.body,
        tools=None if document.text("tools") in ("", "*") else _tools(document.names("tools"), refused, file, warn),
        refused=refused,
        model=None if model.lower() in _CLAUDE_MODELS else model or None,
    )


def _tools(names: Sequence[str], refused: Sequence[str], file: Path, warn: Warn) -> tuple[str, ...]:
    # Dropping the qualifier of `Bash(git log:*)` would grant more than its author did.
    if qualified := [name for name in names if "(" in name and _our_name(name.partition("(")[0]) != "task"]:
        warn(f"{file}: a tool cannot be limited to some arguments, so these are left out: {', '.join(qualified)}.")
    granted = (_our_name(name) for name in names if "(" not in name)
    return tuple(dict.fromkeys(name for name in granted if name not in refused))


def _our_name(name: str) -> str:
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return f"mcp_{server}_{tool or '*'}"
    return CLAUDE_TOOLS.get(name, name)
