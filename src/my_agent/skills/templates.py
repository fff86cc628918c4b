"""Prompt templates: `/name args` sends the Markdown file `name.md` with its arguments filled in."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings
from my_agent.skills.frontmatter import markdown_files, read_document

# $10 and $1.50 are money.
PLACEHOLDER = re.compile(r"\$(?:ARGUMENTS\[(?P<index>\d{1,4})\]|ARGUMENTS\b|@|(?P<digit>\d)(?!\d|[.,]\d))")
# Not shlex: the apostrophe in "don't" and the backslashes of a Windows path are ordinary text.
WORD = re.compile(r"""\"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


class Template(NamedTuple):
    path: Path
    for_claude: bool = False
    """It is one of Claude Code's commands."""
    plugin_root: Path | None = None

    def description(self) -> str:
        try:
            document = read_document(self.path)
        except UsageError as error:
            return str(error)
        return document.text("description") or document.body.partition("\n")[0][:80]

    def expand(self, args: str) -> str:
        """The template's text with its arguments. Those that it has no place for go at the end.

        Claude Code once counted from `$1` and now counts from `$0`, so a command of its that uses `$0` gets that.
        """
        body = read_document(self.path).body
        zero = self.for_claude and any(match["digit"] == "0" for match in PLACEHOLDER.finditer(body))
        text, filled = _fill(body, args, first_digit=0 if zero else 1)
        if self.plugin_root:
            text = text.replace("${CLAUDE_PLUGIN_ROOT}", str(self.plugin_root))
        if self.for_claude and re.search(r"(?<!\S)!`[^`\n]+`", body):
            # Claude Code would run these itself. Left to the model, they pass the same permissions as any command.
            text += "\n\nEach !`command` above stands for that command's output: run it first."
        return text if filled else f"{text}\n\n{args}".strip()


def fill_skill(text: str, args: str) -> str:
    """Fill in `$ARGUMENTS` and `$ARGUMENTS[N]`. In a skill, `$1` is far more often a shell's or awk's."""
    text, filled = _fill(text, args, first_digit=None)
    return text if filled else f"{text}\n\n{args or 'Follow this skill.'}"


def _fill(text: str, args: str, first_digit: int | None) -> tuple[str, bool]:
    values, filled = words(args), False

    def value(match: re.Match[str]) -> str:
        nonlocal filled
        if not match[0].startswith("$ARGUMENTS") and (first_digit is None or int(match["digit"] or 1) < first_digit):
            return match[0]
        filled = True
        if not (match["index"] or match["digit"]):
            return args
        at = int(match["index"]) if match["index"] else int(match["digit"]) - (first_digit or 0)
        return "".join(values[at : at + 1])

    return PLACEHOLDER.sub(value, text), filled


def find_templates(settings: Settings) -> dict[str, Template]:
    """Templates by name. The project's win over the user's, and in each place ours over Claude Code's.

    Namesakes in one place go by their folders too, as `frontend:test`. The topmost keeps the bare name.
    """
    home = Path(settings.variables.get("HOME") or Path.home())
    folders = [(home / ".claude/commands", True), (settings.user_dir / "prompts", False)]
    if settings.trusted:
        folders += [(settings.workspace / ".claude/commands", True), (settings.workspace / ".my-agent/prompts", False)]
    found: dict[str, Template] = {}
    for folder, for_claude in folders:
        stems = Counter(path.stem for path in markdown_files(folder))
        for path in sorted(markdown_files(folder), key=lambda path: -len(path.parts)):
            above = path.relative_to(folder).parts[:-1] if stems[path.stem] > 1 else ()
            for name in (path.stem, ":".join((*above, path.stem))):
                found["-".join(name.split())] = Template(path, for_claude)
    return found


def words(args: str) -> list[str]:
    """Split at spaces; quotes keep words together."""
    return ["".join(groups) for groups in WORD.findall(args)]
