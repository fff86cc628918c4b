"""Editing a request, or a plan as YAML, in `$VISUAL` or `$EDITOR`."""

import asyncio
import os
import shlex
import tempfile
from collections.abc import Collection
from pathlib import Path

import yaml
from pydantic import ValidationError
from textual.app import App, SuspendNotSupported

from my_agent.i18n import tr
from my_agent.models.errors import UsageError, explain
from my_agent.models.plans import Plan, Step, validate
from my_agent.workspace.programs import search_path
from my_agent.workspace.text import read_text

MAX_BYTES = 8_000_000


async def edit(app: App[int], text: str, name: str = "request.md") -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text(text, encoding="utf-8")
        try:
            # A run goes on meanwhile; the batch keeps it from painting.
            with app.batch_update(), app.suspend():
                status = await _run(editor, path)
        except SuspendNotSupported:
            raise UsageError(tr("This terminal cannot be handed to an editor.")) from None
        app.refresh(layout=True)
        if status:
            raise UsageError(tr("The editor ({editor}) failed: {cause}", editor=editor, cause=status))
        return read_text(path, MAX_BYTES).removesuffix("\n")


async def _run(editor: str, path: Path) -> int | Exception:
    """Run the editor. A failure is returned, since `App.suspend` keeps the terminal after an exception."""
    try:
        variables = os.environ | {"PATH": search_path(Path.cwd())}
        process = await asyncio.create_subprocess_exec(*shlex.split(editor), path, env=variables)
    except (OSError, ValueError) as error:
        return error
    return await process.wait()


def plan_to_text(plan: Plan) -> str:
    hint = tr("Edit, save and close. A step needs an id and a goal, and may have:")
    optional = ", ".join(name for name, field in Step.model_fields.items() if not field.is_required())
    data = plan.model_dump(mode="json", exclude_defaults=True, exclude={"version"})
    return f"# {hint}\n# {optional}\n" + yaml.safe_dump(data, allow_unicode=True, sort_keys=False, width=10_000)


def plan_from_text(text: str, version: int, max_steps: int, tools: Collection[str]) -> Plan:
    try:
        data = yaml.load(text, yaml.BaseLoader)  # Every value is text: a check may be `true`.
        plan = Plan.model_validate(data or {})
        keys = {key for step in data["steps"] for key in step} - {*Step.model_fields}
        if unknown := sorted(keys | data.keys() - {"goal", "steps"}):
            raise ValueError(tr("unknown key {key}", key=unknown[0]))
        validate(plan.steps, max_steps, tools)
    except (yaml.YAMLError, ValueError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else " ".join(str(error).split())
        raise UsageError(tr("The edited plan cannot be used: {cause}. Your text is kept.", cause=cause)) from None
    return plan.model_copy(update={"version": version})
