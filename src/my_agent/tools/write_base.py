"""The base class of the tools that write a file."""

import asyncio
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

from my_agent.models.errors import ToolError
from my_agent.models.messages import clean
from my_agent.models.tools import Detail, Effect, Intent, ToolResult, Traits
from my_agent.tools.base import A, CallContext, Tool
from my_agent.tools.notebooks import Notebook
from my_agent.tools.syntax_check import syntax_note
from my_agent.workspace.diff import unified_diff
from my_agent.workspace.document import Document
from my_agent.workspace.files import MAX_FILE_BYTES, Files, Target, fingerprint


@dataclass(frozen=True)
class Change:
    target: Target
    old_data: bytes | None
    old_text: str | None
    new: Document
    summary: str

    @cached_property
    def data(self) -> bytes:
        # A character that the file has already goes back as the bytes that it came from, whatever they mean.
        added = "".join(set(self.new.text) - set(self.old_text or ""))
        if not (added.isascii() or self.new.is_sure(self.old_data or b"")):
            raise ToolError(
                f"{self.target.name} is unchanged: it is not UTF-8, and {self.new.encoding} is only a guess, so new "
                "characters other than ASCII could damage it. Write ASCII, or ask the user to name its encoding as "
                f'the only one after UTF-8 in the setting tools.encodings, such as ["utf-8", "{self.new.encoding}"].'
            )
        try:
            data = self.new.encode()
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{self.target.name} is saved as {self.new.encoding}, which cannot hold {error.object[error.start]!r}. "
                "Avoid that character, or convert the file to UTF-8 first (iconv)."
            ) from None
        if len(data) > MAX_FILE_BYTES:
            raise ToolError(f"{self.target.name} would have {len(data):,} bytes; the limit is {MAX_FILE_BYTES:,}.")
        return data

    @property
    def diff(self) -> str:
        return "" if self.data == self.old_data else unified_diff(self.target.name, self.old_text, self.new.text)


class WritingTool(Tool[A]):
    """A tool that changes a file. The change is worked out to be approved, and again when it is made."""

    effect: Effect = "write"
    traits = Traits(kind="edit")

    def __init__(self, files: Files) -> None:
        self._files = files

    async def intent(self, args: A) -> Intent:
        return await asyncio.to_thread(self._describe, args)

    async def run(self, args: A, context: CallContext) -> ToolResult:
        writing = asyncio.ensure_future(asyncio.to_thread(self._apply, args))
        try:
            return await asyncio.shield(writing)
        except asyncio.CancelledError:
            # A thread cannot be stopped, and its write must not land after the snapshot that follows this call.
            await asyncio.gather(writing, return_exceptions=True)
            raise

    @abstractmethod
    def _plan(self, args: A) -> Change: ...

    def _describe(self, args: A) -> Intent:
        change = self._plan(args)
        return Intent(
            self.name,
            self.effect,
            subject=change.target.name,
            paths=(change.target.path,),
            diff=change.diff,
            fingerprint=fingerprint(change.old_data),
        )

    def _apply(self, args: A) -> ToolResult:
        change = self._plan(args)
        target, old_data = change.target, change.old_data
        detail, text = Detail(path=target.name, diff=change.diff), change.summary
        if change.data == old_data:
            text = f"{target.name} already has this content; nothing changed."
        else:
            if old_data is not None and target.path.stat().st_nlink > 1:
                text += " Its other hard links keep the old content."
            self._files.save(target, change.data)
        if old_data is None or self._files.known_lines(target) is not None:
            old, new = (_lines(target.name, text) for text in (change.old_text or "", change.new.text))
            self._files.mark_known(target, new - old)
        text += syntax_note(target.name, change.old_text, change.new.text)
        # An edit does not show the model what else has changed in the file.
        if old_data is None or change.data == old_data or not self._files.is_stale(target, old_data):
            self._files.mark_seen(target, change.data)
        return ToolResult(text=target.note + text, detail=detail)


def _lines(name: str, text: str) -> set[str]:
    return set((notebook.sources if (notebook := Notebook.parse(name, text)) else text).split("\n"))


def as_lines(text: str) -> str:
    """The model's text in the form of `Document.text`."""
    return clean(text).replace("\r\n", "\n")
