"""The `edit` tool."""

from contextlib import suppress

from pydantic import Field

from my_agent.models.errors import ToolError
from my_agent.tools.base import Arguments
from my_agent.tools.edit.matching import find_splices, line_at
from my_agent.tools.notebooks import Notebook
from my_agent.tools.write_base import Change, WritingTool, as_lines
from my_agent.workspace.document import Document, Splice
from my_agent.workspace.files import MAX_FILE_BYTES


class Edit(Arguments):
    old_text: str
    new_text: str
    replace_all: bool | None = None


class EditArguments(Arguments):
    path: str
    old_text: str | None = None
    new_text: str | None = None
    replace_all: bool | None = None
    edits: list[Edit] | None = Field(default=None, description="Or several; all or none")

    def as_list(self) -> list[Edit]:
        if self.edits and not (self.old_text or self.new_text or self.replace_all):
            return self.edits
        if self.edits or self.old_text is None or self.new_text is None:
            raise ToolError("Give either old_text and new_text, or edits.")
        return [Edit(old_text=self.old_text, new_text=self.new_text, replace_all=self.replace_all)]


class EditTool(WritingTool[EditArguments]):
    name = "edit"
    description = "Replace old_text, which must occur once unless replace_all."

    def _plan(self, args: EditArguments) -> Change:
        edits = args.as_list()
        target = self._files.resolve_writable(args.path)
        if self._files.is_denied(target.path):
            raise ToolError(f"The user's rules deny reading {target.name}, which an edit would do.")
        data = self._files.load(target)
        old = self._files.decode(data)
        if old.is_binary:
            raise ToolError(f"{target.name} is a binary file, which edit cannot change.")
        if not _is_lossless(old, data):
            raise ToolError(
                f"{target.name} fits no encoding in the setting tools.encodings, so an edit would damage it."
            )
        new, summaries = old, []
        for number, edit in enumerate(edits, 1):
            try:
                new, summary = _applied(edit, new, target.name)
            except ToolError as error:
                which = f"edit {number} of {len(edits)} failed, so none was made: " if len(edits) > 1 else ""
                raise ToolError(f"{target.note}{target.name} is unchanged: {which}{error}") from None
            summaries.append(summary)
        return Change(target, data, old.text, new, "\n".join(dict.fromkeys(summaries)))


def _applied(edit: Edit, old: Document, name: str) -> tuple[Document, str]:
    """The document after one edit, and what to tell the model."""
    old_text, new_text, replace_all = as_lines(edit.old_text), as_lines(edit.new_text), bool(edit.replace_all)
    if old_text == new_text:
        raise ToolError("old_text and new_text are the same.")
    if notebook := Notebook.parse(name, old.text):
        new = old.spliced([Splice(0, len(old.text), _edit_cells(notebook, old_text, new_text, replace_all))])
        return new, f"Edited the cells of {name}. Their outputs are those of the last run."
    splices, loose = find_splices(old.text, old_text, new_text, replace_all)
    if len(splices) * len(new_text) > MAX_FILE_BYTES:
        raise ToolError(f"it would grow past the limit of {MAX_FILE_BYTES:,} bytes.")
    new = old.spliced(splices)
    if new == old:
        raise ToolError("to change only whitespace, quote old_text exactly.")
    line = line_at(old.text, splices[0].start)
    where = f"at line {line}" if len(splices) == 1 else f"in {len(splices)} places, from line {line}"
    fitted = " old_text differed in whitespace; new_text was indented to fit the file." if loose else ""
    return new, f"Edited {name} {where}.{fitted}"


def _edit_cells(notebook: Notebook, old_text: str, new_text: str, replace_all: bool) -> str:
    def edited(text: str, old: str, new: str) -> str:
        return Document(text).spliced(find_splices(text, old, new, replace_all)[0]).text

    cells = notebook.text(outputs=False)
    try:
        changed = edited(cells, notebook.without_outputs(old_text), notebook.without_outputs(new_text))
    except ToolError:
        if not old_text or old_text in cells or old_text not in notebook.source:
            raise
        # It quotes the JSON: metadata, or a line that grep showed.
        if not Notebook.parse(".ipynb", raw := edited(notebook.source, old_text, new_text)):
            raise ToolError("this would break the notebook's JSON. Quote a cell as read shows it.") from None
        return raw
    return notebook.with_text(changed)


def _is_lossless(document: Document, data: bytes) -> bool:
    with suppress(UnicodeEncodeError):
        return document.encode() == data
    return False
