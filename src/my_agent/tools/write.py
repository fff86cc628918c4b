"""The `write` tool, which refuses to lose content by accident."""

import os
import re
from collections.abc import Callable, Container
from dataclasses import replace

from my_agent.models.errors import ToolError
from my_agent.models.messages import clean
from my_agent.tools.base import Arguments
from my_agent.tools.documents import kind_of
from my_agent.tools.notebooks import Notebook
from my_agent.tools.write_base import Change, WritingTool, as_lines
from my_agent.workspace.document import Document, Splice
from my_agent.workspace.files import Files

DROPPED_LINES = 30
_ADVICE = "Nothing was written. Use edit to change a part, or write every line of the file."

# What `read`, `bash` and the pipeline put in place of text that they leave out.
_CUT_NOTE = re.compile(
    r"^\[(?:Lines \d+-\d+ of \d+\.|Lines over [\d,]+ characters|The whole result is in |Encoding: \S+, which edit)"
    r"|\[(?:…|\.\.\.) (?:about )?[\d,]+ (?:more characters|\w+ (?:cut|left out) (?:…|\.\.\.))\]"
)
_ASIDE = re.compile(r"\s*(?:#|//|/\*|\*|<!--|--|;|%|\{/\*|\{#|\.\.\.|…|[(\[<（【])")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_OPENS_WITH_ELLIPSIS = re.compile(r"\W*(?:\.\.\.|…) ")
_OTHER_TEXT = re.compile(
    r"\b(?:rest|remain(?:ing|der)|existing|previous|original|other|everything else|all else)\b"
    r"|其[余他它]|剩[余下]|原有|现有|以[下上]|[前后上下]面的?(?:代码|内容|部分|函数|方法|逻辑)?(?:都|均|保持)*(?:不变|省略|同|原样)",
    re.IGNORECASE,
)
_KEPT = re.compile(
    r"\b(?:unchanged|unmodified|untouched|omitted|elided|truncated|snip|brevity|the same|as before|as[- ]is"
    r"|here(?=\W*$)|no changes?|keep (?:all|the rest|everything))\b|不变|省略|同上|同前|原样|未修改",
    re.IGNORECASE,
)
_ONLY_A_PLACEHOLDER = re.compile(
    r"\W*(?:(?:the )?rest of (?:the )?\w+|(?:existing|previous|remaining|unchanged) (?:code|content)|unchanged"
    r"|keep (?:the )?(?:existing|original) (?:code|content|implementation)"
    r"|same as before|(?:code )?omitted(?: for brevity)?|(?:此处)?省略\w*|(?:保持)?不变)\W*",
    re.IGNORECASE,
)
_IN_PROSE = re.compile(
    r"(?:the )?(?:rest|remainder) of (?:the |this )?\w+ (?:is |remains |stays )?(?:unchanged|the same|omitted)"
    r"|(?:其余|剩余|以下|后面)\w{0,6}(?:不变|省略)",
    re.IGNORECASE,
)


class WriteArguments(Arguments):
    path: str
    content: str


class WriteTool(WritingTool[WriteArguments]):
    name = "write"
    description = "Create a file, or replace all of it."

    def __init__(self, files: Files, conceal: Callable[[str], str] = str) -> None:
        super().__init__(files)
        self._conceal = conceal

    def _plan(self, args: WriteArguments) -> Change:
        target = self._files.resolve_writable(args.path)
        new = Document(clean(args.content))
        lines = len(new.text.removesuffix("\n").split("\n")) if new.text else 0
        size = "1 line" if lines == 1 else f"{lines} lines"
        if not os.path.exists(target.path):
            return Change(target, None, None, new, f"Created {target.name} ({size}).")
        # Models put spaces beside Chinese by habit. One that leaves them out may mean a new file.
        has_fewer_spaces = os.path.basename(args.path).count(" ") < target.path.name.count(" ")
        if target.note and has_fewer_spaces and self._files.known_lines(target) is None:
            raise ToolError(f"{args.path} does not exist, but {target.name} does. To replace that, give its name.")
        data = self._files.load(target)
        if kind := kind_of(target.name, data):
            raise ToolError(f"{target.name} is a {kind} file, which text would destroy. Write to another name.")
        old = self._files.decode(data)
        if old.is_binary:
            return Change(target, data, "[binary content]\n", new, f"Replaced {target.name} ({size}).")
        content = as_lines(args.content.removeprefix("\ufeff"))
        if content != old.text and self._files.is_stale(target, data):
            raise ToolError(f"{target.name} has changed since you last saw it. Read it again, or use edit.")
        if any(self._conceal(line) != line for line in set(old.text.split("\n")) - set(content.split("\n"))):
            raise ToolError(f"This would drop secret values of {target.name}, which are hidden from you. Use edit.")
        texts = old.text, content
        if notebook := Notebook.parse(target.name, old.text):
            if not (written := Notebook.parse(target.name, content)):
                raise ToolError(f"That is not a notebook's JSON, so {target.name} is unchanged. Use edit on its cells.")
            texts = notebook.sources, written.sources
        refuse_loss(target.name, *texts, self._files.known_lines(target))
        if "\n" in old.text:
            new = old.spliced([Splice(0, len(old.text), content)])
        else:
            new = replace(old, raw=new.raw.removeprefix("\ufeff"))
        return Change(target, data, old.text, new, f"Replaced {target.name} ({size}).")


def refuse_loss(name: str, old: str, new: str, known: Container[int] | None) -> None:
    """Refuse a write that would lose content. `known` holds hashes of the lines that the model has read."""
    old_lines, new_lines = old.split("\n"), new.split("\n")
    before, after = {line.strip() for line in old_lines}, {line.strip() for line in new_lines}
    lost = [(number, line) for number, line in enumerate(old_lines, 1) if line.strip() and line.strip() not in after]
    added = [line for line in new_lines if line.strip() not in before]
    for line in added:
        if note := _CUT_NOTE.search(line):
            raise ToolError(f"The content holds {note[0]!r}, which is a tool's note and no part of {name}. {_ADVICE}")
        if lost and len(new_lines) < len(old_lines) + len(added) - 1 and _is_placeholder(line):
            raise ToolError(f"{line.strip()!r} would replace {len(lost)} lines of {name}. {_ADVICE}")
    if known is not None:
        unseen = [number for number, line in lost if hash(line) not in known]
    else:
        # After `head` in the shell, say: nearly all of the content is a copy, of a part of the file.
        copied = len(new_lines) - len(added)
        is_excerpt = len(lost) >= DROPPED_LINES and copied >= max(10, 4 * len(added))
        unseen = [number for number, _ in lost] if is_excerpt else []
    if unseen:
        raise ToolError(
            f"This would drop {len(unseen):,} lines of {name} that you have not read whole, first line {unseen[0]}. "
            "Nothing was written. Use edit to change a part. To discard them, read them or delete the file first."
        )


def _is_placeholder(line: str) -> bool:
    line = re.sub(r"^\s*pass\s*(?=#)", "", line)
    if len(line) > 200 or not _ASIDE.match(line):
        return bool(_IN_PROSE.fullmatch(line.strip(" \t\"'.…。")))
    if _ELLIPSIS.search(line) and not re.search(r"\w", line):
        return line.strip() not in ("...", "…")  # Alone, it is Python or YAML.
    if re.match(r"\s*\.\.\.[\w(\[{]", line):  # JavaScript's spread.
        return False
    signs = sum(bool(sign.search(line)) for sign in (_ELLIPSIS, _OTHER_TEXT, _KEPT))
    is_comment = not line.lstrip().startswith("...")  # That is how a doctest goes on.
    return signs >= 2 or bool(_ONLY_A_PLACEHOLDER.fullmatch(line) or (is_comment and _OPENS_WITH_ELLIPSIS.match(line)))
