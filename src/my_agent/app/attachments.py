"""`@path` in a message attaches what the `read` or `ls` tool would show of it."""

import os
import re
from collections.abc import Iterator

from my_agent.app.runtime import Runtime
from my_agent.i18n import msg
from my_agent.models.errors import ToolError, UsageError
from my_agent.models.messages import Message, Part, Text
from my_agent.models.tools import Intent, ToolResult
from my_agent.tools.find import LsArguments, LsTool
from my_agent.tools.read import ReadArguments, ReadTool
from my_agent.workspace.files import Files

MAX_ATTACHMENTS = 20
MAX_MENTIONS = 500  # Each is looked for on disk, and a pasted log may hold thousands.
MAX_ENDS = 20
WINDOW_SHARE = 3  # The request is never compacted, so attachments may fill only one part in this many.

# Code is passed over, and so is an @ that follows a Latin word, as in an address. Chinese needs no space before it.
# A terminal pastes a dropped path in single quotes or with backslashes, and leaves a no-break space as it is.
MENTION = re.compile(
    r"""```.*?```|`[^`\n]*`|(?<![A-Za-z0-9_./@\\+-])@"""
    r"""(?:"([^"\n\0]{1,500})"|('(?:[^'\n\0]|'\\''){1,500}')|((?:\\ |[\u202f\u00a0]|[^\s\0]){1,500}))""",
    re.DOTALL,
)
# Where a name may end: at punctuation, or where Chinese follows with no space. A dot before a letter is no such place,
# or `@app.route` would attach the folder `app`.
NAME_END = re.compile(
    r"""[,;:!?)\]}>"'@]|\.(?![A-Za-z0-9_/])|(?<=[A-Za-z0-9_/])[^\x00-\x7f]|[，。；：！？、）」』”]|\Z"""
)
LINES = re.compile(r":([1-9]\d{0,8})-([1-9]\d{0,8})")
FILE_NAME = re.compile(r"[\w ./~\\-]+\.[A-Za-z]\w{0,3}")


async def attach(text: str, runtime: Runtime) -> tuple[Part, ...]:
    """The parts for a message's `@path`s. What cannot be attached is named in a warning, and to the model."""
    mentions = dict.fromkeys(_mentions(text, runtime.files))
    wanted = [(name, lines) for name, lines, exists in mentions if exists]
    if len(wanted) > MAX_ATTACHMENTS:
        raise UsageError(msg("A message attaches at most {n} paths.", n=MAX_ATTACHMENTS))
    if missing := [f"@{name}" for name, _, exists in mentions if not exists]:
        runtime.warn(
            msg("{names} could not be found, and so was not attached.", names=", ".join(missing[:MAX_ATTACHMENTS]))
        )
    if not wanted:
        return ()
    room = runtime.models.get("executor").endpoint.context_window // WINDOW_SHARE
    parts: list[Part] = []
    for name, lines in wanted:
        try:
            seen = await _look(name, lines, runtime)
            message = Message(role="user", parts=(Text(text=f"[Attached: {name}]\n{seen.text}"), *seen.images))
            if message.tokens > room:
                raise ToolError(msg("It does not fit the model's window; the model can read it in parts."))
        except ToolError as error:
            runtime.warn(msg("@{name} was not attached. {why}", name=name, why=error))
            message = Message.user(f"[Not attached: {name}. {error}]")
        room -= message.tokens
        parts += message.parts
    return tuple(parts)


def _mentions(text: str, files: Files) -> Iterator[tuple[str, range | None, bool]]:
    """Each name, the lines asked for, and whether it exists. Of those that don't, only the ones meant as files."""

    def exists(name: str) -> bool:
        if name and os.path.exists(files.layout.root / os.path.expanduser(name)):
            return True
        try:
            return os.path.exists(files.resolve(name).path)
        except ToolError:
            return False

    position = looked_for = 0
    while looked_for < MAX_MENTIONS and (match := MENTION.search(text, position)):
        quoted, word = match[1] or match[2], match[3]
        position = match.end()
        looked_for += bool(quoted or word)
        if quoted and (exists(quoted) or FILE_NAME.fullmatch(quoted.strip("'"))):
            yield quoted, _lines(text, position), exists(quoted)
        elif word:
            names = [word[: end.start()] for end in NAME_END.finditer(word)][:MAX_ENDS]
            # The longest wins, but the full stop of `@src/.` or of a lone `@.` ends a sentence.
            if name := next((name for name in reversed(names) if not name.endswith(".") and exists(name)), None):
                position = match.start(3) + len(name)
                yield name, _lines(text, position), True
            elif FILE_NAME.fullmatch(names[0]):
                yield names[0], None, False


def _lines(text: str, position: int) -> range | None:
    span = LINES.match(text, position)
    return range(int(span[1]), int(span[2]) + 1) if span else None


async def _look(name: str, lines: range | None, runtime: Runtime) -> ToolResult:
    path = runtime.files.resolve(name).path
    if runtime.layout.is_hidden(path):
        raise ToolError(msg("It is private, and never goes to a model."))
    # By naming the file the user has answered whatever the policy would ask; its refusals stand.
    ruling = runtime.policy.rule(Intent(ReadTool.name, "read", name, (path,)), runtime.settings.mode)
    if ruling.decision == "deny":
        raise ToolError(ruling.reason)
    if not any(map(path.is_relative_to, (runtime.layout.root, runtime.layout.spill))):  # It may be from pasted text.
        runtime.warn(msg("@{name} is attached from outside the workspace.", name=name))
    if path.is_dir():
        return await LsTool(runtime.files).look(LsArguments(path=name))
    offset, limit = (lines.start, len(lines)) if lines else (None, None)
    return await ReadTool(runtime.files).look(ReadArguments(path=name, offset=offset, limit=limit))
