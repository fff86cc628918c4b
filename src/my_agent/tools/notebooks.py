"""Jupyter notebooks (nbformat 4) as the text of their cells, and that text back into a notebook."""

import json
import re
import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from my_agent.models.errors import ToolError

OUTPUT_CHARS = 2000
LEGEND = "[Notebook. edit works on this text, less the outputs. A new line such as `[cell: code]` starts a new cell.]"
_KINDS = ("code", "markdown", "raw")
_HEADER = re.compile(rf"^\[cell(?: (\d+))?: ({'|'.join(_KINDS)})\](?:\n|\Z)", re.MULTILINE)
_OUTPUT_MARK = "[out] "

Cell = dict[str, Any]


class Notebook(NamedTuple):
    source: str
    data: dict[str, Any]

    @classmethod
    def parse(cls, name: str, text: str) -> Self | None:
        """The notebook in a file. None for any other file, and for a broken one, which is read as plain text."""
        if not name.lower().endswith(".ipynb"):
            return None
        try:
            notebook = cls(text, json.loads(text))
            notebook.text(outputs=True)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        return notebook if all(cell["cell_type"] in _KINDS for cell in notebook.data["cells"]) else None

    def text(self, *, outputs: bool) -> str:
        lines = []
        for number, cell in enumerate(self.data["cells"], 1):
            lines += [f"[cell {number}: {cell['cell_type']}]", _source(cell)]
            for shown in _outputs(cell) if outputs else ():
                lines += [_OUTPUT_MARK + line for line in shown.rstrip("\n").split("\n")]
        return "".join(f"{line}\n" for line in lines)

    @property
    def sources(self) -> str:
        return "\n".join(map(_source, self.data["cells"]))

    def without_outputs(self, quoted: str) -> str:
        """The text without the outputs that a model may quote from `read`, which are never edited."""
        if _OUTPUT_MARK in self.text(outputs=False):
            return quoted
        return re.sub(rf"(?m)^{re.escape(_OUTPUT_MARK)}.*\n|\n{re.escape(_OUTPUT_MARK)}.*\Z", "", quoted)

    def with_text(self, text: str) -> str:
        """The notebook's JSON with these cells. A cell that keeps its number keeps its id, metadata and outputs."""
        if any(_HEADER.search(_source(cell)) for cell in self.data["cells"]):
            raise ToolError("a cell holds a line that reads like a cell's header. Change this notebook with a script.")
        before, *pieces = _HEADER.split(text)
        if before.strip():
            raise ToolError("the text must begin with a cell's header, such as `[cell: code]`.")
        old = {str(number): cell for number, cell in enumerate(self.data["cells"], 1)}
        sections = list(zip(pieces[::3], pieces[1::3], (body.removesuffix("\n") for body in pieces[2::3]), strict=True))
        # A model that inserts a cell may give it the number of the next, which is still there unchanged.
        same = {n for n, _, source in sections if n in old and _source(old[n]) == source}
        cells = []
        for number, kind, source in sections:
            kept = number in old and (number not in same or _source(old[number]) == source)
            cells.append(_filled(old.pop(number) if kept else self._new_cell(), kind, source))
        indent = re.match(r"\s*\{\n([ \t]*)", self.source)
        escaped = self.source.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[01])", self.source))
        dumped = json.dumps(self.data | {"cells": cells}, indent=indent[1] if indent else None, ensure_ascii=escaped)
        return dumped + self.source[len(self.source.rstrip()) :]

    def _new_cell(self) -> Cell:
        has_ids = self.data.get("nbformat_minor", 0) >= 5  # Earlier versions forbid them.
        return {"id": secrets.token_hex(4), "metadata": {}} if has_ids else {"metadata": {}}


def _source(cell: Cell) -> str:
    """A cell's text, which the format allows as a string or a list of strings."""
    return "".join(cell["source"]).replace("\r\n", "\n")


def _filled(cell: Cell, kind: str, source: str) -> Cell:
    if cell.get("cell_type") != kind:
        own: Cell = {"execution_count": None, "outputs": []} if kind == "code" else {}
        dropped = ("attachments",) if kind == "code" else ("execution_count", "outputs")
        fields = {"source": [], **cell, **own, "cell_type": kind}
        cell = {key: fields[key] for key in sorted(fields) if key not in dropped}
    if _source(cell) == source:
        return cell
    return cell | {"source": source if isinstance(cell["source"], str) else re.findall(r".*\n|.+", source)}


def _outputs(cell: Cell) -> Iterator[str]:
    for output in cell.get("outputs", ()):
        data = output.get("data", {})
        text = "".join(output.get("text") or data.get("text/plain", ""))
        if output.get("output_type") == "error":
            text = "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
        if len(text) > OUTPUT_CHARS:
            half = OUTPUT_CHARS // 2
            text = f"{text[:half]}\n[… {len(text) - OUTPUT_CHARS:,} more characters]\n{text[-half:]}"
        others = [kind for kind in data if kind.startswith("image/") or not text]
        yield from filter(None, (text, f"({', '.join(others)}, not shown)" if others else ""))
