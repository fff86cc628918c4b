"""Tool calls, checks and plans as the protocol's tool calls."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import schema
from pydantic_core import from_json

from my_agent.acp.messages import SessionUpdate
from my_agent.i18n import display, tr
from my_agent.models.events import ApprovalRequested, PlanRevised
from my_agent.models.plans import Plan
from my_agent.view import summary, wording
from my_agent.view.diffs import rows_of
from my_agent.view.items import Call, Check, Comparing, PlanMade, Revision
from my_agent.view.markdown import bullets, code, evidence, fenced, plain
from my_agent.view.text import one_line, spelled_out

Content = schema.ContentToolCallContent | schema.FileEditToolCallContent
Shown = Call | Check | Comparing | PlanMade | Revision


class Calls:
    def __init__(self, folder: Path, redact: Callable[[str], str]) -> None:
        self._folder = folder
        self._redact = redact
        self._sent: dict[Shown, dict[str, Any]] = {}

    def show(self, item: Shown) -> Iterator[SessionUpdate]:
        """The update for an item: its status, with the fields that the editor does not have yet."""
        fields, sent = self._fields(item), self._sent.get(item, {})
        self._sent[item] = fields
        if new := {name: value for name, value in fields.items() if sent.get(name) != value}:
            update = schema.ToolCallProgress if sent else schema.ToolCallStart
            yield update(tool_call_id=item.id, **new | {"status": fields["status"]})

    def to_ask(self, item: Shown, request: ApprovalRequested | None = None) -> schema.ToolCallUpdate:
        """The call as it is put to the user, with control characters written out so that nothing is hidden."""
        fields = self._fields(item) | {"status": "pending"}
        self._sent[item] = fields
        if request:
            content: list[Content] = [_text(plain(request.reason))] if request.reason else []
            if request.diff:
                content += self._diff(request.subject, spelled_out(request.diff))
            elif whole := request.command or request.subject:
                content.append(_text(fenced(spelled_out(whole))))
            fields["content"] = content
        return schema.ToolCallUpdate(tool_call_id=item.id, **fields)

    def _fields(self, item: Shown) -> dict[str, Any]:
        if isinstance(item, PlanMade | Revision):
            return _plan(item)
        if isinstance(item, Call):
            fields = self._call(item)
        else:
            fields = _check(item) if isinstance(item, Check) else _comparing(item)
        if item.status != "over":
            fields["status"] = "in_progress" if item.started else "pending"
        if item.output:
            fields["content"] = [_text(fenced(self._redact(item.output)))]
        return fields

    def _call(self, call: Call) -> dict[str, Any]:
        given = _raw_input(call.arguments or "{}")
        arguments = given if isinstance(given, dict) else {}
        path, subject, result = arguments.get("path"), call.subject, call.result
        fields: dict[str, Any] = {"kind": call.traits.kind, "raw_input": given}
        if isinstance(path, str) and call.traits.kind in ("read", "edit", "search"):
            offset = arguments.get("offset")
            fields["locations"] = self._locations(path, offset if isinstance(offset, int) else None)
            subject = subject or path
        if result:
            content: list[Content] = [_text(fenced(result.text))]
            if (detail := result.detail) and detail.path and detail.diff and result.status == "ok":
                content = self._diff(detail.path, detail.diff)
                fields["locations"] = self._locations(detail.path, next((h.line for h in hunks_of(detail.diff)), None))
            images = (schema.ImageContentBlock(data=i.base64, mime_type=i.media_type) for i in result.images)
            fields["content"] = [*content, *(schema.ContentToolCallContent(content=image) for image in images)]
        title = f"{wording.call_name(call)} {subject}"
        if call.nested:
            title = f"{tr('subagent')}: {title}"
        status = "completed" if result and result.status == "ok" else "failed"
        return fields | {"title": one_line(spelled_out(title)), "status": status}

    def _diff(self, name: str, diff: str) -> list[Content]:
        cut = omission(diff)
        return [*diff_content(self._absolute(name), diff), *([_text(plain(cut))] if cut else [])]

    def _locations(self, name: str, line: int | None) -> list[schema.ToolCallLocation]:
        return [schema.ToolCallLocation(path=self._absolute(name), line=line if line and 0 < line < 2**31 else None)]

    def _absolute(self, name: str) -> str:
        return os.path.normpath(self._folder / os.path.expanduser(name.replace("\0", "")))


def _text(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def _check(check: Check) -> dict[str, Any]:
    fields: dict[str, Any] = {"title": f"{tr('check')} {one_line(spelled_out(check.command))}", "kind": "execute"}
    if check.status == "over":
        output = [fenced(check.result.output)] if check.result and check.result.output.strip() else []
        fields["content"] = [*map(_text, (plain(wording.check_status(check).words), *output))]
    return fields | {"status": "completed" if check.result and check.result.passed else "failed"}


def _comparing(item: Comparing) -> dict[str, Any]:
    title, compared = f"{tr('compare')} {one_line(spelled_out(item.command), 100)}", item.comparison
    if item.status == "running":
        return {"title": f"{title}: {wording.extra_run(item.runs[-1])}", "kind": "execute"}
    told = (wording.before_and_after(compared), evidence(summary.comparison_lines(compared))) if compared else ()
    status = "failed" if compared and compared.broken else "completed"
    return {"title": title, "kind": "execute", "content": [*map(_text, filter(None, told))], "status": status}


def _plan_steps(plan: Plan, revised: PlanRevised | None = None) -> str:
    diff = revised.diff if revised else None
    marks = dict.fromkeys(diff.added, tr("added")) | dict.fromkeys(diff.changed, tr("changed")) if diff else {}
    lines = []
    for step in plan.steps:
        mark = f" ({marks[step.id]})" if step.id in marks else ""
        checks = "".join(f"\n  - {tr('check')} {code(check)}" for check in step.checks)
        lines.append(f"{plain(step.id)}: {plain(step.goal)}{mark}{checks}")
    return bullets([*lines, *(f"{plain(id)} ({tr('removed')})" for id in (diff.removed if diff else ()))])


def _plan(item: PlanMade | Revision) -> dict[str, Any]:
    revised = item.revised if isinstance(item, Revision) else None
    about = f"{wording.replan_mode(revised)}: {display(revised.reason)}" if revised else item.plan.goal
    return {
        "title": one_line(f"{wording.plan_name(item.plan)} · {about}"),
        "kind": "think",
        "content": [_text(_plan_steps(item.plan, revised))],
        "status": "failed" if item.decision and item.decision.choice != "accept" else "completed",
    }


def _raw_input(arguments: str) -> object:
    """A call's arguments; as text if an editor could not read them: NaN, half a surrogate pair, deep nesting."""
    try:
        return from_json(arguments, allow_inf_nan=False)
    except ValueError:
        return arguments


@dataclass
class Hunk:
    old: str = ""
    new: str = ""
    line: int | None = None
    """Where its first change is."""


def hunks_of(diff: str) -> list[Hunk]:
    hunks: list[Hunk] = []
    before = ""
    for row in rows_of(diff):
        if row.sign == "@":
            hunks.append(Hunk())
        elif hunks and row.sign != "#":
            hunk = hunks[-1]
            if row.sign != "+":
                hunk.old += f"{row.text}\n"
            if row.sign != "-":
                hunk.new += f"{row.text}\n"
            if hunk.line is None and row.sign != " ":
                hunk.line = row.number
        elif hunks and row.text.startswith("\\"):  # "\ No newline at end of file" is about the row before it.
            hunk = hunks[-1]
            hunk.old = hunk.old if before == "+" else hunk.old.removesuffix("\n")
            hunk.new = hunk.new if before == "-" else hunk.new.removesuffix("\n")
        before = row.sign
    return hunks


def diff_content(path: str, diff: str) -> Iterator[schema.FileEditToolCallContent]:
    """The protocol's diffs, one for each hunk, since the log holds no whole files."""
    created = diff.startswith("--- /dev/null\n")
    for hunk in hunks_of(diff) or ([Hunk()] if created else []):
        yield schema.FileEditToolCallContent(path=path, old_text=None if created else hunk.old, new_text=hunk.new)


def omission(diff: str) -> str:
    """The note at the end of a diff that was too long to keep whole."""
    last = diff.rstrip("\n").rpartition("\n")[2]
    return last if last.startswith("[") else ""
