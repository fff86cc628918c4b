"""The `write` tool."""

import os

from my_agent.models.errors import ToolError
from my_agent.models.messages import clean
from my_agent.tools.base import Arguments
from my_agent.tools.content_loss import refuse_loss
from my_agent.tools.documents import kind_of
from my_agent.tools.notebooks import Notebook
from my_agent.tools.write_base import Change, WritingTool, as_lines
from my_agent.workspace.document import Document, Splice


class WriteArguments(Arguments):
    path: str
    content: str


class WriteTool(WritingTool[WriteArguments]):
    name = "write"
    description = "Create a file, or replace all of it."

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
        texts = old.text, content
        if notebook := Notebook.parse(target.name, old.text):
            if not (written := Notebook.parse(target.name, content)):
                raise ToolError(f"That is not a notebook's JSON, so {target.name} is unchanged. Use edit on its cells.")
            texts = notebook.sources, written.sources
        refuse_loss(target.name, *texts, self._files.known_lines(target))
        if "\n" in old.text:
            new = old.spliced([Splice(0, len(old.text), content)])
        else:
            new = Document(new.raw.removeprefix("\ufeff"), old.encoding, old.bom)
        return Change(target, data, old.text, new, f"Replaced {target.name} ({size}).")
