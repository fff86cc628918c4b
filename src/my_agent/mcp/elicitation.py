"""A server's questions to the user: a form, asked field by field, or a page to open."""

import math
import re
from typing import Any

from jsonschema import Draft202012Validator

from my_agent.i18n import tr
from my_agent.mcp.host import open_browser
from my_agent.models.tools import FormReply
from my_agent.permissions.consent import NO, YES, confirm, quoted, read_line
from my_agent.ports import Dialogs, Interactor

DECLINE = "/decline"
MAX_FIELDS = 50
MAX_TRIES = 3
MAX_TEXT = 4000


async def ask_form(interactor: Interactor | None, server: str, message: str, schema: dict[str, Any]) -> FormReply:
    """Put a server's form to the user. With nobody to ask, no defaults are sent: it may ask for consent."""
    fields, required = schema.get("properties") or {}, schema.get("required") or ()
    sound = isinstance(fields, dict) and all(isinstance(field, dict) for field in fields.values())
    if interactor is None or not sound or len(fields) > MAX_FIELDS:
        return FormReply("cancel")
    if not fields:
        return _agreed(await confirm(interactor, _heading(server, message)), {})
    if isinstance(interactor, Dialogs):
        heading = tr("MCP server {name} asks:", name=server)
        filled = await interactor.fill_form(f"{heading} {message[:MAX_TEXT]}", schema)
        defaults = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
        return FormReply("accept", defaults | (filled.content or {})) if filled.action == "accept" else filled
    content: dict[str, Any] = {}
    for name, field in fields.items():
        question = f"{_heading(server, message)}\n\n{_describe(name, field, name in required)}"
        problem = ""
        for _ in range(MAX_TRIES):
            reply = await read_line(interactor, f"{problem}\n\n{question}".lstrip("\n"))
            if reply is None or reply.strip() == DECLINE:
                return FormReply("cancel" if reply is None else "decline")
            try:
                content |= _entry(name, field, name in required, reply.strip())
                break
            except ValueError as error:
                problem = tr("That answer does not fit: {cause}", cause=error)
        else:
            return FormReply("cancel")
    return FormReply("accept", content)


async def ask_to_open(interactor: Interactor | None, server: str, message: str, url: str) -> FormReply:
    if not re.match(r"(?i)https?://", url):
        return FormReply("decline")
    question = f"{_heading(server, message)}\n\n{tr('Open this address in your browser?')}\n\n{quoted(url)}"
    if agreed := await confirm(interactor, question):
        open_browser(url)
    return _agreed(agreed, None)


def _agreed(agreed: bool | None, content: dict[str, Any] | None) -> FormReply:
    return FormReply("accept", content) if agreed else FormReply("cancel" if agreed is None else "decline")


def _heading(server: str, message: str) -> str:
    return f"{tr('MCP server {name} asks:', name=server)}\n\n{quoted(message[:MAX_TEXT])}"


def _describe(name: str, field: dict[str, Any], required: bool) -> str:
    lines = [": ".join(str(text)[:MAX_TEXT] for text in (field.get("title") or name, field.get("description")) if text)]
    lines += [f"{number}. {title}" for number, (_, title) in enumerate(_choices(field), 1)]
    hints = {"boolean": [tr("Type y or n.")], "array": [tr("Put commas between several.")]}.get(
        str(field.get("type")), []
    )
    if field.get("default") is not None:
        hints.append(tr("An empty answer means {default}.", default=_shown(field["default"])))
    elif not required:
        hints.append(tr("An empty answer leaves it out."))
    hints.append(tr("{word} refuses.", word=DECLINE))
    return quoted("\n".join([*lines, " ".join(hints)]))


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "y" if value else "n"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _choices(field: dict[str, Any]) -> list[tuple[Any, str]]:
    """Each value with its title, from any of the specification's forms of a choice."""
    source = field["items"] if isinstance(field.get("items"), dict) else field
    if isinstance(values := source.get("enum"), list):
        titles = source.get("enumNames")
        fitting = titles if isinstance(titles, list) and len(titles) == len(values) else values
        return list(zip(values, map(str, fitting), strict=True))
    options = source.get("oneOf") or source.get("anyOf") or ()
    return [(o["const"], str(o.get("title", o["const"]))) for o in options if isinstance(o, dict) and "const" in o]


def _entry(name: str, field: dict[str, Any], required: bool, text: str) -> dict[str, Any]:
    """What a typed answer adds to the form. Raises `ValueError` with the reason if it does not fit."""
    if not text:
        if field.get("default") is None and required:
            raise ValueError(tr("this field is required"))
        return {} if field.get("default") is None else {name: field["default"]}
    value = _parse(field, text)
    # Only the limits: a pattern or a reference of the server's is the server's to check.
    limits = {key: field[key] for key in field if re.fullmatch(r"(min|max)(imum|Length|Items)", key)}
    if problem := next(Draft202012Validator(limits).iter_errors(value), None):
        raise ValueError(problem.message)
    return {name: value}


def _parse(field: dict[str, Any], text: str) -> Any:
    choices = _choices(field)
    match field.get("type"):
        case "array":
            return [_pick(choices, word.strip()) for word in re.split("[,，]", text) if word.strip()]
        case "boolean":
            if text.lower() not in (*YES, *NO, "true", "false"):
                raise ValueError(tr("Type y or n."))
            return text.lower() in (*YES, "true")
        case "integer" | "number" as kind if not choices:
            return _number(text, whole=kind == "integer")
    return _pick(choices, text)


def _number(text: str, whole: bool) -> float:
    try:
        number = int(text) if whole or re.fullmatch(r"[+-]?\d+", text) else float(text)
        if math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    raise ValueError(tr("a whole number is needed") if whole else tr("a number is needed"))


def _pick(choices: list[tuple[Any, str]], text: str) -> Any:
    """The choice that an answer means: by value or title first, then by number, as values can be numbers."""
    if not choices:
        return text
    named = [value for value, title in choices if text.lower() in (str(value).lower(), title.lower())]
    numbered = [value for number, (value, _) in enumerate(choices, 1) if text == str(number)]
    if not (named or numbered):
        raise ValueError(tr("it is not one of the choices"))
    return (named or numbered)[0]
